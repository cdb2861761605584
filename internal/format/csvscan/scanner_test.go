package csvscan_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func dialect(types ...schema.Type) csvscan.Dialect {
	d := csvscan.Dialect{Cells: cell.Options{Zone: time.UTC}}
	for i, t := range types {
		d.Declared = append(d.Declared, schema.Field{Name: string(rune('a' + i)), Type: t})
	}
	return d
}

var text = schema.Of(schema.String)

// FuzzAgainstEncodingCSV has encoding/csv write rows, and reads them back as their bytes arrive.
func FuzzAgainstEncodingCSV(f *testing.F) {
	f.Add("plain", "with,comma", "a \"quote\"", "two\nlines", 7)
	f.Add("\"", " space ", "\r\n", "", 1)
	f.Fuzz(func(t *testing.T, a, b, c, d string, arrived int) {
		want := [][]string{{"1", a, b}, {"2", c, d}}
		var written bytes.Buffer
		err := csv.NewWriter(&written).WriteAll(append([][]string{{"a", "b", "c"}}, want...))
		if err != nil || !utf8.Valid(written.Bytes()) {
			t.Skip()
		}
		format, data := dialect(text, text, text), written.Bytes()
		format.Quote = new(`"`)
		layout, err := format.Sniff(data, true)
		if err != nil {
			t.Fatal(err)
		}
		scanner := csvscan.New(format, format.Declared)
		columns := column.NewAll(format.Declared)
		scanner.SetLayout(layout)
		data = data[layout.Start:]
		for i, cells := range want {
			row, taken := layout.Split(data, true)
			_, early := layout.Split(data[:max(0, min(arrived, len(data)))], false)
			if early != 0 && early != taken {
				t.Fatalf("a row of %d bytes is cut after %d", taken, early)
			}
			if err := scanner.Append(columns, i, row); err != nil {
				t.Fatal(err)
			}
			got := []string{string(columns[0].BytesAt(i)), string(columns[1].BytesAt(i)), string(columns[2].BytesAt(i))}
			if !slices.Equal(got, cells) {
				t.Errorf("the row is %q, want %q", got, cells)
			}
			data = data[taken:]
		}
	})
}

// FuzzAnyBytes checks that each row is either added whole or not at all.
func FuzzAnyBytes(f *testing.F) {
	f.Add([]byte("Title\n\nc;A;b\n2024-01-01;\"x\"\"\";1,5\n\"open;;\n;;\n"))
	f.Add([]byte("sep=|\r\nx|1|2024-01-01 10:00"))
	f.Add([]byte(`"\\\"\x\\",1,2024-01-01`))
	f.Fuzz(func(t *testing.T, data []byte) {
		format := dialect(text, schema.DecimalOf(9, 2), schema.Of(schema.Timestamp))
		format.Backslashes = len(data)%2 == 0
		layout, err := format.Sniff(data, true)
		if err != nil {
			return
		}
		scanner := csvscan.New(format, format.Declared)
		columns := column.NewAll(format.Declared)
		rows := 0
		scanner.SetLayout(layout)
		for data = data[layout.Start:]; len(data) > 0; {
			row, taken := layout.Split(data, true)
			if taken == 0 {
				t.Fatalf("%q is left over", data)
			}
			data = data[taken:]
			if scanner.Append(columns, rows, row) == nil {
				scanner.AppendUndeclared(nil)
				rows++
			}
			if slices.ContainsFunc(columns, func(v *column.Vector) bool { return v.Len != rows }) {
				t.Fatalf("the columns differ in length after %q", row)
			}
		}
	})
}

// orders returns a function that decodes 1,000 rows of six cells, about 85 bytes each.
func orders(t testing.TB) func() {
	format := dialect(text, schema.Of(schema.Timestamp), text, schema.Of(schema.Long), schema.DecimalOf(12, 2),
		schema.Of(schema.Double))
	var rows [][]byte
	for n := range 1000 {
		rows = append(rows,
			fmt.Appendf(nil, `order-%010d,2024-03-09T10:00:%02d.123Z,"store, %d",%d,%d.%02d,%d.5`, n, n%60, n, n*7919,
				n, n%100, n))
	}
	scanner := csvscan.New(format, format.Declared)
	columns := column.NewAll(format.Declared)
	return func() {
		column.ResetAll(columns)
		for i, row := range rows {
			if err := scanner.Append(columns, i, row); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestValidRowsDoNotAllocate(t *testing.T) {
	if allocations := testing.AllocsPerRun(5, orders(t)); allocations != 0 {
		t.Errorf("%v allocations for a block, want none", allocations)
	}
}

func BenchmarkThousandRows(b *testing.B) {
	decode := orders(b)
	for b.Loop() {
		decode()
	}
}
