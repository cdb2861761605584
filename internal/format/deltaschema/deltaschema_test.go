package deltaschema_test

import (
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/value/column"
)

const nestedSchema = `{"type":"struct","fields":[{"name":"a b","type":{"type":"map","keyType":"string","valueType":` +
	`{"type":"array","elementType":"decimal(38,10)","containsNull":false},"valueContainsNull":true},` +
	`"nullable":false,"metadata":{"id":9007199254740993}}]}`

func FuzzSchema(f *testing.F) {
	f.Add(nestedSchema)
	f.Add(`{"type":"struct","fields":[{"name":"s","type":{"type":"struct"}},{"name":"v","type":"void"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		fields, err := deltaschema.Parse(text)
		if err != nil {
			return
		}
		formatted := deltaschema.Format(fields)
		again, err := deltaschema.Parse(formatted)
		if err != nil || deltaschema.Format(again) != formatted || text == nestedSchema && formatted != text {
			t.Errorf("formatted as %s: %v", formatted, err)
		}
	})
}

func TestPartitionValues(t *testing.T) {
	for _, c := range []struct{ kind, read, written string }{
		{"TIMESTAMP", "2024-01-31 10:00:00", "2024-01-31T10:00:00.000000Z"},
		{"TIMESTAMP", "2024-01-31T11:00:00.5+01:00", "2024-01-31T10:00:00.500000Z"},
		{"TIMESTAMP_NTZ", "1969-12-31 23:59:59.999999", "1969-12-31 23:59:59.999999"},
		{"DATE", "0001-01-01", "0001-01-01"},
		{"DECIMAL(20,10)", "-1E-10", "-0.0000000001"},
		{"BOOLEAN", "TRUE", "true"},
		{"DOUBLE", "-Infinity", "-Infinity"},
		{"TINYINT", "128", ""},
		{"DATE", "soon", ""},
	} {
		kind, err := sql.ParseType(c.kind)
		if err != nil {
			t.Fatal(err)
		}
		got, v := "", column.New(kind)
		if deltaschema.AppendValue(v, c.read) {
			got = deltaschema.PartitionValue(v, 0)
		}
		if got != c.written {
			t.Errorf("%s %s is written %q, want %q", c.kind, c.read, got, c.written)
		}
	}
}

func TestStatistics(t *testing.T) {
	long := strings.Repeat("é", 32)
	for _, c := range []struct{ columns, rows, want string }{
		{
			"ts TIMESTAMP", `{"ts":"2025-03-01T23:59:59.807126Z"},{}`,
			`{"numRecords":2,"minValues":{"ts":"2025-03-01T23:59:59.807Z"},` +
				`"maxValues":{"ts":"2025-03-01T23:59:59.808Z"},"nullCount":{"ts":1}}`,
		},
		{"s STRING", `{"s":"` + long + `z"}`, `{"numRecords":1,"minValues":{"s":"` + long + `"},"maxValues":{"s":"` +
			long + "\U0010FFFF" + `"},"nullCount":{"s":0}}`},
		{"n INT, x DOUBLE", `{"n":1,"x":1},{"x":"NaN"}`, `{"numRecords":2,"nullCount":{"n":1,"x":0}}`},
		{
			"s STRUCT<a: STRUCT<n: BIGINT>, l: ARRAY<INT>>, b BINARY",
			`{"s":{"a":{"n":9007199254740993},"l":[null]},"b":"AA=="},{}`,
			`{"numRecords":2,"minValues":{"s":{"a":{"n":9007199254740993}}},` +
				`"maxValues":{"s":{"a":{"n":9007199254740993}}},` +
				`"nullCount":{"s":{"a":{"n":1},"l":1},"b":1}}`,
		},
	} {
		x := deltatest.New(t)
		x.Columns = c.columns
		x.Append(c.rows)
		if got := slices.Collect(x.Latest().Files())[0].Stats; got != c.want {
			t.Errorf("%s:\n%s, want\n%s", c.columns, got, c.want)
		}
	}
}

func TestBoundsThatOtherWritersCutShortAreWidened(t *testing.T) {
	fields, err := sql.ParseSchema("ts TIMESTAMP, s STRING, x DOUBLE, d DECIMAL(38,10), absent INT")
	if err != nil {
		t.Fatal(err)
	}
	layout, err := deltaschema.NewLayout(deltaschema.Format(fields), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	const bounds = `{"ts":"2025-03-01T23:59:59.807Z","s":"abc","x":1,"d":1234567890123456800}`
	for place, held := range []string{"2025-03-01T23:59:59.807999Z", "abcd", "NaN", "1234567890123456789", "5"} {
		v := column.New(fields[place].Type)
		extent := layout.ExtentOf([]int{place})(nil, `{"numRecords":1,"minValues":`+bounds+`,"maxValues":`+bounds+`}`)
		if !deltaschema.AppendValue(v, held) || !extent.Overlaps(v, 0, 0) || !extent.MayHaveNull {
			t.Errorf("the file would be skipped for %s", held)
		}
	}
}
