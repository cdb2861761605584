package state

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"lakehouse.example/ingest/internal/value/column"
)

func sampleColumns(copies int) []*column.Vector {
	columns := column.NewAll(sampleFields)
	for range copies {
		readRow(columns, sampleRow())
		for _, v := range columns {
			v.AppendNull()
		}
	}
	return columns
}

func TestPackedRowsComeBack(t *testing.T) {
	for _, copies := range []int{0, 1, mostAlike} {
		columns := sampleColumns(copies)
		again := column.NewAll(sampleFields)
		u := unpacker{rest: new(packer).pack(nil, columns)}
		u.unpack(again, -1)
		if u.isBroken || len(u.rest) > 0 || again[0].Len != columns[0].Len {
			t.Fatalf("%d copies of a row are not unpacked", copies)
		}
		for row := range columns[0].Len {
			if !bytes.Equal(appendRow(nil, again, row), appendRow(nil, columns, row)) {
				t.Fatalf("row %d differs", row)
			}
		}
	}
}

func TestPackedNumbersOfEveryWidthComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for bits := range 65 {
		for _, least := range []int64{math.MinInt64, -1, 1 << 40} {
			var numbers []int64
			for range 1 + random.IntN(50) {
				numbers = append(numbers, least+int64(random.Uint64()>>(64-bits)))
			}
			u := unpacker{rest: packNumbers(nil, numbers)}
			if got := u.numbers(len(numbers)); !slices.Equal(got, numbers) || len(u.rest) > 0 {
				t.Fatalf("%v came back as %v", numbers, got)
			}
		}
	}
}

// FuzzUnpack reads any bytes as packed columns. What it accepts must have rows that can be read.
func FuzzUnpack(f *testing.F) {
	f.Add(new(packer).pack(nil, sampleColumns(2)))
	f.Fuzz(func(t *testing.T, packed []byte) {
		columns := column.NewAll(sampleFields)
		u := unpacker{rest: packed}
		u.unpack(columns, -1)
		if u.isBroken {
			return
		}
		for row := range columns[0].Len {
			if rest, ok := readRow(column.NewAll(sampleFields), appendRow(nil, columns, row)); !ok || len(rest) > 0 {
				t.Fatalf("row %d is not read back", row)
			}
		}
	})
}
