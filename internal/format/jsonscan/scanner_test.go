package jsonscan_test

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

func parseSchema(t testing.TB, ddl string) []schema.Field {
	t.Helper()
	fields, err := sql.ParseSchema(ddl)
	if err != nil {
		t.Fatal(err)
	}
	return fields
}

func newScanner(declared, wanted []schema.Field) *jsonscan.Scanner {
	return jsonscan.New(declared, wanted, cell.Options{Zone: time.UTC})
}

func TestValues(t *testing.T) {
	for _, c := range []struct{ kind, value, want string }{
		{"STRING", `"a\"\\\/\n\u00e9\ud83d\ude00"`, `"a\"\\/\né😀"`},
		{"STRING", `"\ud83d"`, "\"\ufffd\""},
		{"STRING", `1.50`, `"1.50"`},
		{"STRING", `{"a": [1]}`, `"{\"a\": [1]}"`},
		{"BINARY", `"aGk="`, `"aGk="`},
		{"BIGINT", `-9223372036854775808`, `-9223372036854775808`},
		{"BIGINT", `9007199254740993.0`, `9007199254740993`},
		{"BIGINT", `""`, `null`},
		{"INT", `1e3`, `1000`},
		{"TINYINT", `"-128"`, `-128`},
		{"DOUBLE", `-0`, `-0.0`},
		{"DOUBLE", `0.1234567890123456789`, `0.12345678901234568`},
		{"DOUBLE", `NaN`, `"NaN"`},
		{"FLOAT", `0.1`, `0.1`},
		{"DECIMAL(5,2)", `1.005`, `1.01`},
		{"DECIMAL(5,2)", `-999.99`, `-999.99`},
		{"DECIMAL(38,20)", `123456789012345678.5`, `123456789012345678.50000000000000000000`},
		{"BOOLEAN", `"TRUE"`, `true`},
		{"DATE", `"2024-02-29"`, `"2024-02-29"`},
		{"DATE", `20240229`, `"2024-02-29"`},
		{"TIMESTAMP", `"2024-03-09T10:00:00.1234567+05:30"`, `"2024-03-09T04:30:00.123456Z"`},
		{"TIMESTAMP", `1709978400.25`, `"2024-03-09T10:00:00.250000Z"`},
		{"ARRAY<INT>", `[ 1 , null ]`, `[1,null]`},
		{"MAP<INT, STRING>", `{"1": "a", "2": "b", "1": "c"}`, `{"2":"b","1":"c"}`},
		{"STRUCT<a: INT, b: INT>", `{"B": 2, "c": {}}`, `{"a":null,"b":2}`},
		{"STRUCT<a: INT>", `{"A": 1, "a": 2, "a ": 3}`, `{"a":2}`},
		{"STRUCT<a: ARRAY<INT>>", `{"a": [1, 2], "a": [3]}`, `{"a":[3]}`},

		{"BIGINT", `9223372036854775808`, ""},
		{"INT", `1.5`, ""},
		{"INT", `true`, ""},
		{"TINYINT", `128`, ""},
		{"DECIMAL(5,2)", `1000`, ""},
		{"DECIMAL(5,2)", `999.995`, ""},
		{"DOUBLE", `"0x10"`, ""},
		{"BOOLEAN", `1`, ""},
		{"BINARY", `"hi!"`, ""},
		{"DATE", `"2023-02-29"`, ""},
		{"TIMESTAMP", `"2024-03-09T24:30:00Z"`, ""},
		{"TIMESTAMP", `1709978400000000000`, ""},
		{"ARRAY<INT>", `[1, "a"]`, ""},
		{"ARRAY<INT>", `1`, ""},
		{"STRUCT<a: INT>", `[]`, ""},
		{"STRUCT<a: INT NOT NULL>", `{}`, ""},
	} {
		fields := parseSchema(t, "first STRING, v "+c.kind)
		columns := column.NewAll(fields)
		err := newScanner(fields, fields).Append(columns, 0, []byte(`{"first":"a","v":`+c.value+`}`))
		switch {
		case c.want == "" &&
			(err == nil || !strings.Contains(err.Error(), "column v") ||
				column.SizeOf(columns) != column.SizeOf(column.NewAll(fields))):
			t.Errorf("%s as %s: the error is %v, and the columns hold %d rows", c.value, c.kind, err, columns[0].Len)
		case c.want == "":
		case err != nil:
			t.Errorf("%s as %s: %v", c.value, c.kind, err)
		case string(render.AppendJSON(nil, columns[1], 0)) != c.want:
			t.Errorf("%s as %s is %s, want %s", c.value, c.kind, render.AppendJSON(nil, columns[1], 0), c.want)
		}
	}
}

func TestAnUnwantedFieldMayHaveAnyType(t *testing.T) {
	wanted := parseSchema(t, "s STRUCT<b: INT>")
	scanner := newScanner(parseSchema(t, "n INT, s STRUCT<a: INT, b: INT>"), wanted)
	columns := column.NewAll(wanted)
	if err := scanner.Append(columns, 0, []byte(`{"n":"x","s":{"a":[],"b":2,"c":3}}`)); err != nil {
		t.Fatal(err)
	}
	row := render.AppendJSONRow(nil, wanted, columns, 0)
	rest := scanner.AppendUndeclared(nil)
	if string(row) != `{"s":{"b":2}}` || string(rest) != `{"s":{"c":3}}` {
		t.Errorf("the row is %s, and undeclared are %s", row, rest)
	}
}

func TestNestingLimit(t *testing.T) {
	for _, ddl := range []string{"a STRING", "b STRING", "a ARRAY<ARRAY<STRING>>"} {
		fields := parseSchema(t, ddl)
		for depth, valid := range map[int]bool{
			jsonscan.MaxDepth: true, jsonscan.MaxDepth + 1: false, 1_000_000: false,
		} {
			record := `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
			err := newScanner(fields, fields).Append(column.NewAll(fields), 0, []byte(record))
			if (err == nil) != valid {
				t.Errorf("%s, %d deep: the error is %v", ddl, depth, err)
			}
		}
	}
}

func TestEverNewKeys(t *testing.T) {
	fields := parseSchema(t, "n INT")
	scanner := newScanner(fields, fields)
	columns := column.NewAll(fields)
	for n := range 3000 {
		record := `{"key` + strconv.Itoa(n) + `":1,` + strings.Repeat(" ", n%300) + `"n":` + strconv.Itoa(n) + "}"
		err := scanner.Append(columns, n, []byte(record))
		if err != nil || columns[0].Ints[n] != int64(n) {
			t.Fatalf("record %d: %v", n, err)
		}
	}
}

// beyondJSON matches what the scanner reads on purpose and encoding/json does not.
var beyondJSON = regexp.MustCompile(`'|NaN|Infinity|INF`)

// FuzzAgainstEncodingJSON reads a record after another, which has taught the scanner its keys.
func FuzzAgainstEncodingJSON(f *testing.F) {
	seeds := []string{
		`{"s":"a","i":1,"d":1.5,"b":true,"l":[1,2],"o":{"s":"x"},"other":null}`,
		` { "s" : "\u00e9\ud83d\ude00 é\n", "other": [{"a": -1e-3}, false, "\\"], ` +
			`"d": -0.0, "i": 123456789012345678 } `,
		`{"a rather long key, longer than two words":12,"i":-9223372036854775808,"d":1E400,"s":"","s":"twice"}`,
		`{}`, `{"s":"a",}`, `{"i":01}`, `{"other":1.}`, `{"other":tru}`, `{"s":"` + "\xff\t" + `"}`, `[]`,
		`{"o":{"s":null},"o":{}}`,
	}
	for i, seed := range seeds {
		f.Add([]byte(seeds[i/2]), []byte(seed))
		f.Add([]byte(seed), []byte(seed[:len(seed)-1]))
	}
	fields := parseSchema(f, "s STRING, i BIGINT, d DOUBLE, b BOOLEAN, l ARRAY<BIGINT>, o STRUCT<s: STRING>")
	f.Fuzz(func(t *testing.T, earlier, record []byte) {
		valid := json.Valid(record) && utf8.Valid(record) && bytes.TrimSpace(record)[0] == '{'
		comparable := !beyondJSON.Match(record) &&
			bytes.Count(record, []byte("["))+bytes.Count(record, []byte("{")) <= jsonscan.MaxDepth
		// The record is read in place, and what follows it would complete it.
		inPlace := append(bytes.Clone(record), "\n\"}"+strings.Repeat("}", jsonscan.Padding)...)[:len(record)]
		syntax := newScanner(fields, nil)
		_ = syntax.Append(nil, 0, earlier)
		err := syntax.Append(nil, 0, inPlace)
		if comparable && (err == nil) != valid {
			t.Fatalf("valid is %t, and the error is %v", valid, err)
		}

		scanner := newScanner(fields, fields)
		columns := column.NewAll(fields)
		row := 0
		if scanner.Append(columns, row, earlier) == nil {
			row++
		}
		err = scanner.Append(columns, row, record)
		for _, v := range columns {
			if (v.Len == row) != (err != nil) {
				t.Fatalf("a column grew from %d to %d rows, and the error is %v", row, v.Len, err)
			}
		}
		if err != nil || !comparable {
			return
		}
		undeclared := scanner.AppendUndeclared(nil)
		if len(undeclared) > 0 && !json.Valid(undeclared) {
			t.Errorf("the undeclared fields are %s", undeclared)
		}
		var object map[string]json.RawMessage
		if err := json.Unmarshal(record, &object); err != nil {
			t.Fatal(err)
		}
		for i, field := range fields {
			value, ok := object[field.Name]
			if ok && !agrees(columns[i], row, value) {
				t.Errorf("%s is read as %s", value, render.AppendJSON(nil, columns[i], row))
			}
		}
	})
}

// agrees is true also for values that encoding/json does not convert.
func agrees(v *column.Vector, row int, value json.RawMessage) bool {
	if string(value) == "null" {
		return v.IsNull(row)
	}
	switch v.Type.Kind {
	case schema.String:
		return holds(value, func(want string) bool { return string(v.BytesAt(row)) == want })
	case schema.Long:
		return holds(value, func(want int64) bool { return v.Ints[row] == want })
	case schema.Double:
		return holds(value,
			func(want float64) bool { return math.Float64bits(v.Floats[row]) == math.Float64bits(want) })
	case schema.Boolean:
		return holds(value, func(want bool) bool { return v.IsTrue(row) == want })
	case schema.Array:
		return holds(value, func(want []json.RawMessage) bool {
			start, end := v.Span(row)
			for i := 0; i < len(want) && end-start == len(want); i++ {
				if !agrees(v.Children[0], start+i, want[i]) {
					return false
				}
			}
			return end-start == len(want)
		})
	default:
		return holds(value, func(want map[string]json.RawMessage) bool {
			return want["s"] == nil || agrees(v.Children[0], row, want["s"])
		})
	}
}

func holds[T any](value json.RawMessage, check func(T) bool) bool {
	var want T
	return json.Unmarshal(value, &want) != nil || check(want)
}
