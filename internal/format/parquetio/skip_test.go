package parquetio_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

func TestReadingAroundPositionsGivesTheirRows(t *testing.T) {
	const rows = 1<<20 + 100_000
	fields := []schema.Field{
		{Name: "n", Type: schema.Of(schema.Long)}, {Name: "word", Type: schema.Of(schema.String)},
		{Name: "list", Type: schema.ArrayOf(schema.Of(schema.Long))},
	}
	written := column.NewAll(fields)
	for row := range int64(rows) {
		written[0].AppendInt(row)
		if row%7 == 0 {
			written[0].SetNull(int(row))
		}
		written[1].AppendString([]string{"a", "bc", ""}[row%3])
		if row%11 == 0 {
			written[2].Children[0].AppendInt(row)
			written[2].Children[0].AppendInt(-row)
		}
		written[2].CloseList()
	}
	var stored bytes.Buffer
	writer, err := parquetio.NewWriter(&stored, fields, "")
	if err != nil || writer.Write(written, 0, rows) != nil || writer.Close() != nil {
		t.Fatal("cannot write", err)
	}
	file, err := parquetio.Open(bytes.NewReader(stored.Bytes()), int64(stored.Len()))
	if err != nil || file.RowGroups() != 2 {
		t.Fatal("want two row groups", err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{0, 5, 300} {
		positions := []int64{1<<20 - 1, 1 << 20, rows - 1}
		for range count {
			positions = append(positions, random.Int64N(rows))
		}
		positions = slices.Compact(slices.Sorted(slices.Values(positions)))
		rest, read := positions, 0
		for chunk, err := range file.ReadAround(fields, positions) {
			if err != nil {
				t.Fatal(err)
			}
			read += chunk.Rows
			for ; len(rest) > 0 && rest[0] < chunk.First+int64(chunk.Rows); rest = rest[1:] {
				got := render.AppendJSONRow(nil, fields, chunk.Columns, int(rest[0]-chunk.First))
				if want := render.AppendJSONRow(nil, fields, written, int(rest[0])); !bytes.Equal(got, want) {
					t.Fatalf("row %d is %s, want %s", rest[0], got, want)
				}
			}
		}
		if len(rest) > 0 || count <= 5 && read > 10_000 {
			t.Errorf("missed %v, and read %d rows", rest, read)
		}
	}
}
