package render_test

import (
	"math"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
)

func value(t *testing.T, text string) *column.Vector {
	t.Helper()
	parsed, err := sql.ParseExpr(text)
	if err != nil {
		t.Fatal(err)
	}
	n, err := (&expr.Binder{Functions: functions.Catalog()}).Bind(parsed)
	if err != nil {
		t.Fatal(err)
	}
	v, _ := n.Constant()
	return v
}

func TestTextAndJSON(t *testing.T) {
	zone := time.FixedZone("+02:00", 2*60*60)
	for _, c := range []struct{ sql, text, json, sparkJSON string }{
		{"-0.050", "-0.050", "-0.050", "-0.050"},
		{"0.00000001", "0.00000001", "0.00000001", "1E-8"},
		{"double('NaN')", "NaN", `"NaN"`, `"NaN"`},
		{`'é"\\\n\u0001'`, "é\"\\\n\x01", `"é\"\\\n\u0001"`, `"é\"\\\n\u0001"`},
		{"X'6162'", "ab", `"YWI="`, `"YWI="`},
		{
			"TIMESTAMP '1969-12-31 23:59:59.2501'", "1970-01-01 01:59:59.2501", `"1969-12-31T23:59:59.250100Z"`,
			`"1970-01-01T01:59:59.250+02:00"`,
		},
		{
			"struct(array(1, NULL) AS a, int(NULL) AS b)", "{[1, null], null}", `{"a":[1,null],"b":null}`,
			`{"a":[1,null]}`,
		},
		{"map(1, DATE '2024-02-29')", "{1 -> 2024-02-29}", `{"1":"2024-02-29"}`, `{"1":"2024-02-29"}`},
		{"INTERVAL -90 MINUTES", "INTERVAL '-90' MINUTE", `"INTERVAL '-90' MINUTE"`, `"INTERVAL '-90' MINUTE"`},
	} {
		v, spark := value(t, c.sql), render.SparkJSON(zone)
		got := [3]string{
			string(render.AppendText(nil, v, 0, zone)), string(render.AppendJSON(nil, v, 0)),
			string(spark.Append(nil, v, 0)),
		}
		if want := [3]string{c.text, c.json, c.sparkJSON}; got != want {
			t.Errorf("%s prints as %q, want %q", c.sql, got, want)
		}
	}
}

func TestFloatsPrintAsInJava(t *testing.T) {
	for f, want := range map[float64]string{
		1: "1.0", 0.001: "0.001", 0.00099: "9.9E-4", 9999999: "9999999.0", 1e7: "1.0E7", -1.25e100: "-1.25E100",
		math.SmallestNonzeroFloat64: "4.9E-324", math.Inf(-1): "-Infinity",
	} {
		if got := render.AppendFloat([]byte("1."), f, 64)[2:]; string(got) != want {
			t.Errorf("%v prints as %s, want %s", f, got, want)
		}
	}
}
