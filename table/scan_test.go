package table_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/table"
)

// edges are, for each type, values that statistics are apt to get wrong.
var edges = map[string][]string{
	"BIGINT":        {"-9223372036854775808", "0", "9007199254740992", "9007199254740993"},
	"DOUBLE":        {"-Infinity", "-0.0", "0", "0.1", "Infinity", "NaN"},
	"FLOAT":         {"0.1", "0.3", "NaN"},
	"DECIMAL(12,2)": {"-0.01", "0.10", "9999999999.99"},
	"DECIMAL(38,10)": {"0.0000000001", "1234567890123456789012345678.0000000001",
		"1234567890123456789012345678.0000000002"},
	"DATE": {"0001-01-01", "1969-12-31", "9999-12-31"},
	"TIMESTAMP": {"1969-12-31 23:59:59.999999Z", "2025-03-01 23:59:59.807Z", "2025-03-01 23:59:59.807126Z",
		"9999-12-31 23:59:59.999999Z"},
	"BOOLEAN": {"false", "true"},
	"STRING": {"a", "é", strings.Repeat("x", 32), strings.Repeat("x", 32) + "😀",
		strings.Repeat("x", 32) + "\U0010FFFFz"},
}

func TestSkippingFilesLosesNoRow(t *testing.T) {
	for kind, texts := range edges {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) {
			x := deltatest.New(t)
			x.Columns = fmt.Sprintf("v %s, s STRUCT<v: %[1]s>", kind)
			x.Options.PartitionBy = rapid.SampledFrom([][]string{nil, nil, {"v"}}).Draw(t, "partitions")
			rows := []string{`{}`, `{"s":{}}`}
			for _, text := range texts {
				rows = append(rows, fmt.Sprintf(`{"v":"%s","s":{"v":"%[1]s"}}`, text))
			}
			for _, file := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(rows), 1, 2), 1, 3).Draw(t, "files") {
				x.Append(file...)
			}
			test := rapid.Custom(func(t *rapid.T) string {
				form := rapid.SampledFrom([]string{"# = ?", "# < ?", "# <= ?", "# > ?", "? <= #", "# IN (?, NULL)",
					"NOT # = ?", "# IS NULL", "# IS NOT NULL"})
				value := fmt.Sprintf("CAST('%s' AS %s)", rapid.SampledFrom(texts).Draw(t, "value"), kind)
				return strings.NewReplacer("#", rapid.SampledFrom([]string{"v", "s.v"}).Draw(t, "column"), "?",
					value).Replace(form.Draw(t, "form"))
			})
			where := strings.Join(rapid.SliceOfN(test, 1, 2).Draw(t, "tests"),
				rapid.SampledFrom([]string{" AND ", " OR "}).Draw(t, "joint"))
			got, err := x.Read(table.ScanOptions{Where: where})
			x.Must(err)
			// No file is skipped for a condition inside a function.
			want, err := x.Read(table.ScanOptions{Where: "coalesce(" + where + ", false)"})
			x.Must(err)
			if !slices.Equal(got, want) {
				t.Fatalf("%s gives %v, want %v", where, got, want)
			}
		}))
	}
}

func TestAScanOpensOnlyFilesThatMayMatch(t *testing.T) {
	x := deltatest.New(t)
	x.Columns, x.Options.PartitionBy = "k STRING, n INT, s STRUCT<at: TIMESTAMP>", []string{"k"}
	for n := range 5 {
		x.Append(fmt.Sprintf(`{"k":"a","n":%d,"s":{"at":"2025-03-01 0%[1]d:00:00Z"}}`, n), `{"k":"b"}`)
	}
	for where, want := range map[string]int{
		"k = 'b'": 5, "n = 3": 1, "n > 2L OR n < 1": 3, "k = 'b' AND n IS NOT NULL": 0, "n IN (1, 9)": 1,
		"n BETWEEN 1 AND 2":             2,
		"s.at >= '2025-03-01 03:30:00'": 1,
	} {
		reads := countReads(x)
		rows, err := x.Read(table.ScanOptions{Where: where, Columns: []string{"K"}})
		x.Must(err)
		if *reads != want || len(rows) != want {
			t.Errorf("%s opened %d files for %v, want %d", where, *reads, rows, want)
		}
	}
}

func TestBadScansAreRefused(t *testing.T) {
	x := deltatest.New(t)
	_, err := x.Read(table.ScanOptions{})
	deltatest.WantRefusal(t, err, "no Delta table", deltatest.Location)
	x.Append(pair("a", 1))
	_, err = x.Read(table.ScanOptions{Columns: []string{"kk"}})
	deltatest.WantRefusal(t, err, `no column "kk"`)
	_, err = x.Read(table.ScanOptions{Where: "m > 1"})
	deltatest.WantRefusal(t, err, "in the condition m > 1")
	name := x.Names("part")[0]
	x.Must(x.Folder.Put(x.Ctx, name, []byte("PAR1")))
	_, err = x.Read(table.ScanOptions{})
	deltatest.WantRefusal(t, err, name, "not a whole Parquet file")
}
