package debezium_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/debezium"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// reading is a reader with all its columns. The first of the row's is the key.
type reading struct {
	*debezium.Reader
	fields  []schema.Field
	columns []*column.Vector
}

func newReading(t testing.TB, ddl string, changes spec.Changes, cells cell.Options) *reading {
	t.Helper()
	data, err := sql.ParseSchema(ddl)
	if err != nil {
		t.Fatal(err)
	}
	if cells.Zone == nil {
		cells.Zone = time.UTC
	}
	changes.Key = []string{data[0].Name}
	table, err := debezium.NewTable(data, &changes, cells)
	if err != nil {
		t.Fatal(err)
	}
	r := &reading{fields: slices.Concat(data, table.Metadata())}
	r.columns = column.NewAll(r.fields)
	named := map[string]*column.Vector{}
	for i, field := range r.fields {
		named[field.Name] = r.columns[i]
	}
	r.Reader = table.NewReader(data, r.columns[:len(data)], named)
	return r
}

// read returns the named columns of the rows that an event adds, or its error.
func (r *reading) read(event string, names ...string) string {
	first := r.columns[0].Len
	if _, err := r.Append([]byte(event)); err != nil {
		return "error: " + err.Error()
	}
	var values []string
	for row := first; row < r.columns[0].Len; row++ {
		object := render.AppendJSONRow(nil, r.fields, r.columns, row)
		for name, value := range jsonscan.Items(object) {
			if slices.Contains(names, name) {
				values = append(values, string(value))
			}
		}
	}
	return strings.Join(values, " ")
}

// expect takes an error that merely contains what follows "error: ".
func expect(t *testing.T, input, got, want string) {
	t.Helper()
	mention, wantsError := strings.CutPrefix(want, "error: ")
	if got != want && (!wantsError || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, mention)) {
		t.Errorf("%s\n got %s\nwant %s", input, got, want)
	}
}

func TestOperations(t *testing.T) {
	r := newReading(t, "id INT, v STRING NOT NULL", spec.Changes{}, cell.Options{})
	for _, c := range [][2]string{
		{`{"before":null,"after":{"id":1,"v":"a"},"op":"c"}`, `1 "a" "upsert"`},
		{`{"op":"r","after":{"v":"b","id":2}}`, `2 "b" "snapshot"`},
		{` { "before": {"id": 2, "v": "b"}, "after": {"id": 2, "v": "c"}, "op": "u" } `, `2 "c" "upsert"`},
		{`{"before":{"id":2,"v":""},"after":null,"op":"d"}`, `2 null "delete"`},
		{`{"before":{"id":2,"v":null},"after":{"id":"x"},"op":"d"}`, `2 null "delete"`},
		{`{"before":{"id":1},"after":{"id":3,"v":"a"},"op":"u"}`, `3 "a" "upsert" 1 null "delete"`},
		{`{"before":{"id":null},"after":{"id":3,"v":"a"},"op":"u"}`, `3 "a" "upsert"`},
		{`{"before":null,"after":null,"op":"t"}`, `null null "truncate"`},
		{`{"schema":null,"payload":{"after":{"id":4,"v":"a"},"op":"c"}}`, `4 "a" "upsert"`},
		{`{"payload":{"after":{"id":5,"v":"a"},"op":"c"},"schema":{"type":"struct"}}`, `5 "a" "upsert"`},
		{`{"op":"m","message":{"prefix":"p"}}`, ``},
		{`{"ts_ms":1}`, ``},
		{`{"schema":{"type":"struct"},"payload":{"ts_ms":1}}`, ``},
		{`{"status":"END","id":"571:53195832","event_count":2,"data_collections":[]}`, ``},
		{`{"source":{},"databaseName":"shop","ddl":"DROP TABLE t"}`, ``},
		{`null`, ``},
		{`{"schema":null,"payload":null}`, ``},
		{`{"op":"x","after":{"id":1,"v":"a"}}`, `error: unknown op "x"`},
		{`{"op":"u","after":null}`, `error: no row in after`},
		{`{"op":"d","before":null}`, `error: no key in before`},
		{`{"op":"d","before":{"id":"x"}}`, `error: column id: "x" is not a valid INT`},
		{`{"op":"c","after":{"id":1}}`, `error: column v: it is null or missing`},
		{`{"op":"c","after":"{\"id\":1}"}`, `error: MongoDB`},
		{`{"id":1,"v":"a","ts_ms":5}`, `error: it has no op; if it is a flattened one`},
		{`{"after":{"id":1,"v":"a"}}`, `error: it has no op`},
		{`{"op":"c","after":{"id":1,"v":"a}}`, `error: invalid JSON at byte 35`},
		{`{"op":"c","after":{"id":1,"v":"a"}}}`, `error: expected the end of the record`},
		{`[]`, `error: no Debezium event`},
		{`{"after":{"id":6,"v":"z"},"op":"c"}`, `6 "z" "upsert"`},
	} {
		expect(t, c[0], r.read(c[0], "id", "v", spec.ChangeType), c[1])
	}
}

func wrapped(field, value string) string {
	const event = `{"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":[` +
		`{"type":"int32","field":"id"},{%s,"field":"v"}]}]},"payload":%s}`
	return fmt.Sprintf(event, field, bare(value))
}

func bare(value string) string { return `{"after":{"id":1,"v":` + value + `},"op":"u"}` }

func TestValuesThatASchemaDescribes(t *testing.T) {
	const (
		cents    = `"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
		variable = `"name":"io.debezium.data.VariableScaleDecimal"`
		millis   = `"name":"io.debezium.time.Timestamp"`
		micros   = `"name":"io.debezium.time.MicroTimestamp"`
		zoned    = `"name":"io.debezium.time.ZonedTimestamp"`
		date     = `"name":"io.debezium.time.Date"`
	)
	berlin, _ := time.LoadLocation("Europe/Berlin")
	for _, c := range [][4]string{
		{"DECIMAL(12,2)", cents, `"/w=="`, `-0.01`},
		{"DECIMAL(12,2)", cents, `"\/w=="`, `-0.01`},
		{"DECIMAL(12,2)", cents, `"AIA="`, `1.28`},
		{"DECIMAL(12,2)", cents, `"1234"`, `-26588.24`},
		{"DECIMAL(12,2)", cents, `12.5`, `12.50`},
		{"DECIMAL(38,2)", cents, `"tMSzV6V5O4X2dd3AAAAAAQ=="`, `-999999999999999999999999999999999999.99`},
		{"DECIMAL(12,4)", cents, `"/w=="`, `-0.0100`},
		{"DECIMAL(3,2)", cents, `"A+g="`, `error: "10.00" is not a valid DECIMAL(3,2)`},
		{"DECIMAL(12,2)", cents, `"1.5"`, `error: not base64`},
		{"DOUBLE", cents, `"/w=="`, `-0.01`},
		{"STRING", cents, `"/w=="`, `"-0.01"`},
		{"ARRAY<DECIMAL(5,2)>", `"items":{` + cents + `}`, `["/w==",null]`, `[-0.01,null]`},
		{"DECIMAL(12,2)", `"type":"string"`, `"1234"`, `1234.00`},
		{"DECIMAL(12,3)", variable, `{"scale":1,"value":"/w=="}`, `-0.100`},
		{"STRING", variable, `{"scale":-2,"value":"AQ=="}`, `"100"`},
		{"DECIMAL(12,3)", variable, `{"value":"/w=="}`, `error: not a valid DECIMAL`},
		{"TIMESTAMP_NTZ", millis, `-1500`, `"1969-12-31T23:59:58.500000"`},
		{"TIMESTAMP_NTZ", micros, `-1500`, `"1969-12-31T23:59:59.998500"`},
		{"TIMESTAMP_NTZ", `"name":"io.debezium.time.NanoTimestamp"`, `-1500`, `"1969-12-31T23:59:59.999998"`},
		{"TIMESTAMP", micros, `0`, `"1969-12-31T23:00:00.000000Z"`},
		{"TIMESTAMP", micros, `9223372036825200000`, `"9999-12-31T23:59:59.999000Z"`},
		{"TIMESTAMP_NTZ", millis, `-9223372036832400000`, `"0001-01-01T00:00:00.000000"`},
		{"TIMESTAMP_NTZ", micros, `-9223372036854775808`, `"0001-01-01T00:00:00.000000"`},
		{"DATE", date, `2146033979`, `"9999-12-31"`},
		{"TIMESTAMP", millis, `9223372036825200000000`, `error: not a valid TIMESTAMP`},
		{"TIMESTAMP", millis, `92233720368252000`, `error: out of range`},
		{"DATE", micros, `-1`, `"1969-12-31"`},
		{"STRING", micros, `1500`, `"1970-01-01 00:00:00.0015"`},
		{"BIGINT", micros, `1500`, `1500`},
		{"TIMESTAMP", zoned, `"1969-12-31T23:59:59.25Z"`, `"1969-12-31T23:59:59.250000Z"`},
		{"TIMESTAMP", zoned, `"-infinity"`, `"0001-01-01T00:00:00.000000Z"`},
		{"DATE", date, `-1`, `"1969-12-31"`},
		{"STRING", date, `19000`, `"2022-01-08"`},
		{"STRING", `"name":"io.debezium.time.MicroTime"`, `45296500000`, `"12:34:56.5"`},
		{"STRING", `"name":"io.debezium.time.Time"`, `-90000000`, `"-25:00:00"`},
		{"VARIANT", `"name":"io.debezium.data.Json"`, `"{\"a\": [1]}"`, `{"a":[1]}`},
		{"VARIANT", `"name":"io.debezium.data.Json"`, `"__debezium_unavailable_value"`, `null`},
		{"BOOLEAN", `"type":"int16"`, `1`, `true`},
		{"BOOLEAN", `"type":"int16"`, `2`, `error: not a valid BOOLEAN`},
	} {
		r := newReading(t, "id INT, v "+c[0], spec.Changes{}, cell.Options{Zone: berlin})
		for range 2 { // The second time, the schema is known.
			expect(t, c[0]+" "+c[2], r.read(wrapped(c[1], c[2]), "v"), c[3])
		}
	}
}

func TestEachEventIsReadByItsOwnSchema(t *testing.T) {
	r := newReading(t, "id INT, v DECIMAL(9,3)", spec.Changes{}, cell.Options{})
	for _, scale := range []int{1, 1, 2, 1, 3} {
		field := fmt.Sprintf(`"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d"}`, scale)
		expect(t, field, r.read(wrapped(field, `"AQ=="`), "v"), []string{1: "0.100", "0.010", "0.001"}[scale])
	}
}

func TestBareValuesAreNeverGuessed(t *testing.T) {
	precise := spec.Changes{DecimalHandling: "precise"}
	digits := spec.Changes{DecimalHandling: "string"}
	in := func(unit string) spec.Changes { return spec.Changes{TimeUnits: map[string]string{"V": unit}} }
	for _, c := range []struct {
		declared    string
		changes     spec.Changes
		value, want string
	}{
		{"DECIMAL(12,2)", spec.Changes{}, `"/w=="`, `-0.01`},
		{"DECIMAL(12,2)", spec.Changes{}, `"-0.01"`, `-0.01`},
		{"DECIMAL(12,2)", spec.Changes{}, `-0.01`, `-0.01`},
		{"DECIMAL(12,2)", spec.Changes{}, `{"scale":1,"value":"/w=="}`, `-0.10`},
		{"DECIMAL(12,2)", spec.Changes{}, `"1234"`, `error: set changes.decimal_handling`},
		{"DECIMAL(12,2)", spec.Changes{}, `"NAN"`, `error: not a valid DECIMAL`},
		{"DECIMAL(2,2)", spec.Changes{}, `"ZA=="`, `error: the database's precision and scale`},
		{"DECIMAL(12,2)", precise, `"1234"`, `-26588.24`},
		{"DECIMAL(12,2)", precise, `"12.5"`, `error: check changes.decimal_handling`},
		{"DECIMAL(12,2)", digits, `"1234"`, `1234.00`},
		{"DATE", spec.Changes{}, `-1`, `"1969-12-31"`},
		{"DATE", spec.Changes{}, `1700000000000`, `error: out of range for a count of days`},
		{"TIMESTAMP", spec.Changes{}, `1700000000000001`, `"2023-11-14T22:13:20.000001Z"`},
		{"TIMESTAMP", spec.Changes{}, `0`, `"1970-01-01T00:00:00.000000Z"`},
		{"TIMESTAMP", spec.Changes{}, `"2023-11-14T22:13:20Z"`, `"2023-11-14T22:13:20.000000Z"`},
		{"TIMESTAMP", spec.Changes{}, `1700000000000`, `error: set changes.time_units to {v: micros}`},
		{"TIMESTAMP", spec.Changes{}, `"1700000000000"`, `error: ambiguous`},
		{"TIMESTAMP", spec.Changes{}, `-1500`, `error: ambiguous`},
		{"TIMESTAMP", spec.Changes{}, `1700000000000000000`, `error: set changes.time_units for v`},
		{"TIMESTAMP", in("millis"), `-1500`, `"1969-12-31T23:59:58.500000Z"`},
		{"TIMESTAMP", in("millis"), `1700000000000000`, `error: outside the years 1 to 9999`},
		{"TIMESTAMP", in("micros"), `-1500`, `"1969-12-31T23:59:59.998500Z"`},
		{"ARRAY<TIMESTAMP>", in("nanos"), `[1700000000000000000]`, `["2023-11-14T22:13:20.000000Z"]`},
	} {
		r := newReading(t, "id INT, v "+c.declared, c.changes, cell.Options{})
		expect(t, c.declared+" "+c.value, r.read(bare(c.value), "v"), c.want)
	}
	r := newReading(t, "id INT, v TIMESTAMP", spec.Changes{}, cell.Options{EpochUnit: time.Millisecond})
	expect(t, "epoch_millis", r.read(bare("1"), "v"), `"1970-01-01T00:00:00.001000Z"`)
}

func TestPlaceholdersNeverReachAColumn(t *testing.T) {
	const text, base64 = `"__debezium_unavailable_value"`, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`
	numbers := strings.ReplaceAll(fmt.Sprintf("%d", []byte(text[1:len(text)-1])), " ", ",")
	for _, c := range [][2]string{
		{"STRING", text}, {"STRING NOT NULL", text}, {"BINARY", base64}, {"STRING", base64},
		{"ARRAY<STRING>", "[" + text + "]"}, {"STRING", "[" + text + "]"}, {"ARRAY<BINARY>", "[" + base64 + "]"},
		{"ARRAY<INT>", numbers}, {"ARRAY<DOUBLE>", numbers}, {"STRING", numbers}, {"VARIANT", text},
		{"VARIANT", numbers},
		{"ARRAY<STRING>", `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`},
		{"MAP<STRING,STRING>", "{" + text + ":" + text + "}"},
	} {
		r := newReading(t, "id INT, v "+c[0], spec.Changes{}, cell.Options{})
		expect(t, c[0]+" "+c[1], r.read(bare(c[1]), "v", spec.ChangeUnchanged), `null ["v"]`)
	}
	r := newReading(t, "id STRING, v STRING", spec.Changes{UnavailableValue: "hex:3f3f"}, cell.Options{})
	expect(t, "its own", r.read(bare(`"??"`), "v", spec.ChangeUnchanged), `null ["v"]`)
	expect(t, "the usual", r.read(bare(text), "v", spec.ChangeUnchanged), text+` null`)
	expect(t, "a key", r.read(`{"op":"u","after":{"id":"??"}}`), `error: REPLICA IDENTITY`)
}

func TestPositionsOrderAsTheLogDoes(t *testing.T) {
	for _, ascending := range [][]string{
		{`"lsn":9`, `"lsn":255`, `"lsn":256`, `"lsn":"9000000000"`},
		{
			`"file":"b.999999","pos":9,"row":5`, `"file":"b.999999","pos":256,"row":0`, `"file":"b.1000000","pos":4`,
		},
		{
			`"commit_lsn":"00000027:00000758:0005","change_lsn":"00000027:00000758:0004"`,
			`"commit_lsn":"00000027:00000ac0:0001","change_lsn":"00000027:00000010:0002"`,
		},
	} {
		r := newReading(t, "id INT", spec.Changes{}, cell.Options{})
		positions := r.columns[schema.Index(r.fields, spec.ChangePosition)]
		for i, place := range ascending {
			event := `{"op":"c","after":{"id":1},"ts_ms":7,"source":{"ts_ms":1500,` + place + `}}`
			expect(t, place, r.read(event, spec.ChangeTime), `"1970-01-01T00:00:01.500000Z"`)
			if positions.IsNull(i) || i > 0 && bytes.Compare(positions.BytesAt(i-1), positions.BytesAt(i)) >= 0 {
				t.Errorf("%s does not come after the one before it", place)
			}
		}
		unknown := `{"op":"r","after":{"id":1},"source":{"lsn":null}}`
		expect(t, unknown, r.read(unknown, spec.ChangePosition, spec.ChangeTime), "null null")
	}
}

func TestNoChangeOfACompressedTransactionLooksOlderThanAnother(t *testing.T) {
	r := newReading(t, "id INT", spec.Changes{}, cell.Options{})
	const event = `{"op":"u","after":{"id":1},"source":{"file":"b.000001","pos":9,"row":%d}}`
	first := r.read(fmt.Sprintf(event, 5), spec.ChangePosition)
	expect(t, "the next statement's first row", r.read(fmt.Sprintf(event, 0), spec.ChangePosition), first)
}

// FuzzEvents holds a reader that has seen other events to the answer of a new one, and to its columns' lengths.
func FuzzEvents(f *testing.F) {
	const ddl = "id INT, v DECIMAL(9,2), at TIMESTAMP, tags ARRAY<STRING>, day DATE, s STRING"
	const cents = `"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1"}`
	f.Add(wrapped(cents, `"AQ=="`), wrapped(cents, `{"scale":2,"value":"/w=="}`))
	f.Add(bare(`"1.5"`), `{"before":{"id":2},"after":{"id":1,"at":1700000000000000,"tags":["a"],"day":3},"op":"u"}`)
	f.Add(`{"op":"t"}`, `{"before":{"id":2},"op":"d","source":{"file":"a.1","pos":4,"ts_ms":5}}`)
	f.Fuzz(func(t *testing.T, earlier, event string) {
		used := newReading(t, ddl, spec.Changes{}, cell.Options{})
		names := schema.Names(used.fields)
		used.read(earlier)
		_ = used.AppendTombstone([]byte(earlier)) // Either outcome must leave whole rows.
		got := used.read(event, names...)
		if want := newReading(t, ddl, spec.Changes{}, cell.Options{}).read(event, names...); got != want {
			t.Errorf("got %s, and a new reader gives %s", got, want)
		}
		isAccepted := !strings.HasPrefix(got, "error: ")
		if isAccepted && !json.Valid([]byte(event)) && jsonscan.Check([]byte(event)) != nil {
			t.Errorf("it is not JSON, and gave %s", got)
		}
		for i, v := range used.columns {
			if v.Len != used.columns[0].Len {
				t.Errorf("%s has %d rows, and id %d", names[i], v.Len, used.columns[0].Len)
			}
		}
	})
}

func BenchmarkEvents(b *testing.B) {
	const event = `{"before":null,"after":{"id":1234567,"customer":"c-48213","status":"shipped","amount":"AeJA",` +
		`"placed":1700000000123456,"note":"leave it at the door"},"source":{"version":"3.7.1.Final",` +
		`"connector":"postgresql","name":"shop","ts_ms":1700000000123,"snapshot":"false","db":"shop",` +
		`"sequence":"[\"24023119\",\"24023128\"]","ts_us":1700000000123456,"ts_ns":1700000000123456000,` +
		`"schema":"public","table":"orders","txId":555,"lsn":24023128,"xmin":null},"transaction":null,"op":"u",` +
		`"ts_ms":1700000000456,"ts_us":1700000000456789,"ts_ns":1700000000456789000}`
	described := `{"schema":{"fields":[` + strings.Repeat(`{"type":"string","optional":true,"field":"f"},`, 60) +
		`{}]},"payload":` + event + "}"
	for name, text := range map[string]string{"bare": event, "wrapped": described} {
		b.Run(name, func(b *testing.B) {
			r := newReading(b, "id BIGINT, customer STRING, status STRING, amount DECIMAL(12,2), "+
				"placed TIMESTAMP, note STRING", spec.Changes{}, cell.Options{})
			record := append([]byte(text), make([]byte, 2*jsonscan.Padding)...)[:len(text)]
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := r.Append(record); err != nil {
					b.Fatal(err)
				}
				if r.columns[0].Len == 4096 {
					column.ResetAll(r.columns)
					r.Reset()
				}
			}
		})
	}
}
