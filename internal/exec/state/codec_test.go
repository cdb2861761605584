package state

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

var sampleFields = []schema.Field{
	{Name: "n", Type: schema.Of(schema.Long)}, {Name: "x", Type: schema.Of(schema.Double)},
	{Name: "d", Type: schema.DecimalOf(38, 2)},
	{Name: "l", Type: schema.ArrayOf(schema.StructOf(schema.Field{Name: "s", Type: schema.Of(schema.String)}))},
}

func sampleRow() []byte {
	columns := column.NewAll(sampleFields)
	columns[0].AppendInt(math.MinInt64)
	columns[1].AppendFloat(math.Copysign(0, -1))
	columns[2].AppendDecimal(decimal128.FromI64(-5))
	element := columns[3].Children[0]
	element.Children[0].AppendString("é")
	element.CloseStruct()
	element.AppendNull()
	columns[3].CloseList()
	return appendRow(nil, columns, 0)
}

func TestStoredRowsAndHeadersKeepTheirBytes(t *testing.T) {
	const want = "ffffffffffffffffff01" + "8001" + "0901" + "02" + "0002c3a9" + "8000"
	if got := hex.EncodeToString(sampleRow()); got != want {
		t.Errorf("a row is stored as %s, want %s", got, want)
	}
	if got := hex.EncodeToString(appendFields(nil,
		sampleFields[:3])); got != "03016e050000000178080000000164062602"+"00" {
		t.Errorf("a header is stored as %s", got)
	}
}

func TestEveryKindHasANumberInAHeader(t *testing.T) {
	for kind := range schema.Struct + 1 {
		if !slices.Contains(storedKinds, kind) {
			t.Errorf("add %s to the end of storedKinds", kind)
		}
	}
}

func FuzzNumbersKeepTheirOrder(f *testing.F) {
	f.Add(int64(-1), int64(0))
	f.Add(int64(255), int64(256))
	f.Add(int64(math.MaxInt64), int64(math.MinInt64))
	f.Fuzz(func(t *testing.T, a, b int64) {
		first, second := AppendNumber(nil, a), AppendNumber(nil, b)
		if bytes.Compare(first, second) != cmp.Compare(a, b) || readNumber(first) != a {
			t.Errorf("%d is %x, and %d is %x", a, first, b, second)
		}
	})
}

// FuzzRow reads any bytes as a header and a row. What it accepts must be written and read again unchanged.
func FuzzRow(f *testing.F) {
	f.Add(appendFields(nil, sampleFields), sampleRow())
	f.Fuzz(func(t *testing.T, header, row []byte) {
		fields, err := parseHeader(header)
		if err != nil {
			return
		}
		columns := column.NewAll(fields)
		if _, ok := readRow(columns, row); !ok {
			return
		}
		written := appendRow(nil, columns, 0)
		if rest, ok := readRow(columns, written); !ok || len(rest) > 0 ||
			!bytes.Equal(appendRow(nil, columns, 1), written) {
			t.Errorf("%x was written as %x, which is not read back", row, written)
		}
	})
}
