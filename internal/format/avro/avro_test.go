package avro_test

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/query/sql"
)

func record(fields string) string {
	return `{"type": "record", "name": "R", "fields": [` + fields + `]}`
}

func field(definition string) string { return record(`{"name": "v", "type": ` + definition + `}`) }

const (
	ping = `{"type": "record", "name": "Ping", "fields": [{"name": "n", "type": "int"}]}`
	pong = `{"type": "record", "name": "Pong", "fields": [{"name": "s", "type": "string"}]}`
)

// A resolution has no reader's schema if wanted is empty, and the columns of its newest schema if ddl is.
type resolution struct{ written, wanted, ddl, message, want string }

var resolutions = map[string]resolution{
	"a default that is not of the first branch": {
		written: record(`{"name": "v", "type": ["string", "null"], "default": null}`), message: "\x02",
		want: `{"v":null}`,
	},
	"odd names and a comment": {
		written: `/* A licence. */ {"type": "record", "name": "1", "namespace": "my-shop",
			"doc": "http://a", "fields": [
			{"name": "a \"b\"", "type": {"type": "enum", "name": "E", "symbols": ["x-y"]}},
			{"name": "c", "type": {"type": "my-shop.E"}, "default": 5}]}`,
		message: "\x00\x00", want: `{"a \"b\"":"x-y","c":"x-y"}`,
	},
	"a comment that ends with CR": {written: "// A note.\r" + field(`"int"`), message: "\x02", want: `{"v":1}`},
	"an invalid logical type": {
		written: field(`{"type": "bytes", "logicalType": "decimal", "precision": 1, "scale": 2}`),
		message: "\x02a", want: `{"v":"YQ=="}`,
	},
	"a union at the top": {written: `[` + ping + `,` + pong + `]`, message: "\x02\x02a", want: `{"member1":{"s":"a"}}`},
	"its fields declared": {
		written: `[` + ping + `,` + pong + `]`, ddl: "n INT, s STRING", message: "\x02\x02a", want: `{"s":"a"}`,
	},
	"null at the top":     {written: `["null",` + ping + `]`, message: "\x00", want: `{}`},
	"a string at the top": {written: `"string"`, message: "\x02a", want: `{"value":"a"}`},
	"defaults": {
		written: record(``), wanted: record(`{"name": "a", "type": ["string", "null"], "default": null},
			{"name": "b", "type": {"type": "int", "logicalType": "date"}, "default": 1},
			{"name": "c", "type": {"type": "map", "values": "bytes"}, "default": {"k": "\u00ff"}},
			{"name": "d", "type": ` + ping + `, "default": {"n": 2}}, {"name": "e", "type": "int", "default": "no"}`),
		ddl:  "a STRING, b DATE, c MAP<STRING, BINARY>, d STRUCT<n: INT>, e INT",
		want: `{"a":null,"b":"1970-01-02","c":{"k":"/w=="},"d":{"n":2}}`,
	},
	"a job that keeps the old name": {
		written: record(`{"name": "total", "aliases": ["amount"], "type": "int"}`), ddl: "amount INT",
		message: "\x02", want: `{"amount":1}`,
	},
	"a job that has both names": {
		written: field(`"int"`), wanted: record(`{"name": "w", "aliases": ["v"], "type": "int"}`), ddl: "v INT, w INT",
		message: "\x02", want: `{"w":1,"v":1}`,
	},
	"a time of day": {
		written: field(`{"type": "int", "logicalType": "time-millis"}`), ddl: "v TIME", message: "\x02",
		want: `{"v":"00:00:00.001"}`,
	},
	"bytes declared as text": {written: field(`"bytes"`), ddl: "v STRING", message: "\x02a", want: `{"v":"a"}`},
	"text declared as bytes": {written: field(`"string"`), ddl: "v BINARY", message: "\x02a", want: `{"v":"YQ=="}`},
	"branches reordered": {
		written: field(`["int", "string"]`), wanted: field(`["string", "boolean", "long"]`),
		message: "\x00\x02", want: `{"v":{"member2":1}}`,
	},
	"a branch that the reader lacks": {
		written: field(`["int", ` + ping + `]`), wanted: field(`["int", "string"]`),
		message: "\x02\x02", want: `{"v":"a new branch, Ping"}`,
	},
	"a unit that changed": {
		written: field(`{"type": "long", "logicalType": "timestamp-millis"}`),
		wanted:  field(`{"type": "long", "logicalType": "timestamp-micros"}`),
		message: "\x02", want: `{"v":"1970-01-01 00:00:00.001Z"}`,
	},
	"a record inside itself": {
		written: field(`["null", "R"]`), message: "\x02\x02\x00", want: `{"v":{"v":{"v":null}}}`,
	},
}

func (r resolution) reader() (*avro.Reader, error) {
	written, err := avro.Parse(r.written)
	if err != nil {
		return nil, err
	}
	target := avro.Target{Columns: written.Fields()}
	if r.wanted != "" {
		target.Schema, err = avro.Parse(r.wanted)
		if err != nil {
			return nil, err
		}
		target.Columns = target.Schema.Fields()
	}
	if r.ddl != "" {
		target.Columns, err = sql.ParseSchema(r.ddl)
	}
	return avro.NewReader(written, target), err
}

func TestResolution(t *testing.T) {
	for name, c := range resolutions {
		t.Run(name, func(t *testing.T) {
			reader, err := c.reader()
			if err != nil {
				t.Fatal(err)
			}
			got, err := reader.AppendJSON(nil, []byte(c.message))
			if err != nil || string(got) != c.want {
				t.Errorf("got %s and the error %v, want %s", got, err, c.want)
			}
		})
	}
}

func TestOnlyAnOlderSymbolGivesWayToTheDefault(t *testing.T) {
	written, _ := avro.Parse(`{"type": "enum", "name": "E", "symbols": ["NEW"]}`)
	wanted, _ := avro.Parse(`{"type": "enum", "name": "E", "symbols": ["OTHER"], "default": "OTHER"}`)
	for outdated, want := range map[bool]string{false: `{"value":"OTHER"}`, true: `{"value":"NEW"}`} {
		target := avro.Target{Schema: wanted, Outdated: outdated, Columns: wanted.Fields()}
		got, err := avro.NewReader(written, target).AppendJSON(nil, []byte{0})
		if err != nil || string(got) != want {
			t.Errorf("got %s and the error %v, want %s", got, err, want)
		}
	}
}

// FuzzResolution checks that any two schemas turn any message into an object, or refuse it.
func FuzzResolution(f *testing.F) {
	for _, c := range resolutions {
		f.Add(c.written, c.wanted, []byte(c.message))
	}
	f.Fuzz(func(t *testing.T, written, wanted string, message []byte) {
		reader, err := resolution{written: written, wanted: wanted}.reader()
		if err != nil {
			return
		}
		got, err := reader.AppendJSON(nil, message)
		finite := bytes.ReplaceAll(bytes.ReplaceAll(got, []byte("NaN"), []byte("0")), []byte("Infinity"), []byte("0"))
		if err == nil && !json.Valid(finite) {
			t.Errorf("%s is not JSON", got)
		}
	})
}

// FuzzContainer checks that a file which is read whole gives whole lines.
func FuzzContainer(f *testing.F) {
	const marker = "0123456789abcdef"
	f.Add([]byte("Obj\x01\x02\x16avro.schema\x0a\"int\"\x00" + marker + "\x04\x04\x02\x04" + marker))
	f.Fuzz(func(t *testing.T, file []byte) {
		container, err := avro.OpenContainer(bytes.NewReader(file), avro.Target{})
		if err != nil {
			return
		}
		const enough = 1 << 20
		lines, err := io.ReadAll(io.LimitReader(container, enough))
		if err == nil && len(lines) > 0 && len(lines) < enough && !bytes.HasSuffix(lines, []byte("\n")) {
			t.Errorf("the last line of %q is cut short", lines)
		}
	})
}
