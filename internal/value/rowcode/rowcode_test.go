package rowcode

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

var (
	longType, textType = schema.Of(schema.Long), schema.Of(schema.String)
	pairType           = schema.StructOf(
		schema.Field{Name: "a", Type: textType}, schema.Field{Name: "b", Type: longType})
	types = []schema.Type{
		longType, textType, schema.Of(schema.Double), schema.DecimalOf(38, 2), pairType,
		schema.ArrayOf(textType), schema.ArrayOf(schema.ArrayOf(pairType)),
	}
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func appendRandom(random *rand.Rand, v *column.Vector) {
	number := pick[int64](random, math.MinInt64, -256, -1, 0, 1, 255, 256, math.MaxInt64)
	switch {
	case random.IntN(6) == 0:
		v.AppendNull()
	case v.Layout == column.IntLayout:
		v.AppendInt(number)
	case v.Layout == column.FloatLayout:
		v.AppendFloat(pick(random, math.Inf(-1), -1.5, math.Copysign(0, -1), 0, 5e-324, 2, math.Inf(1), -math.NaN()))
	case v.Layout == column.DecimalLayout:
		v.AppendDecimal(decimal128.New(pick[int64](random, -1, 0, 1), uint64(number)))
	case v.Layout == column.BytesLayout:
		v.AppendString(pick(random, "", "\x00", "\x00\x00", "\x00\x01", "\x01", "a", "a\x00", "ab", "é"))
	case v.Layout == column.ListLayout:
		for range random.IntN(3) {
			appendRandom(random, v.Children[0])
		}
		v.CloseList()
	default:
		for _, child := range v.Children {
			appendRandom(random, child)
		}
		v.CloseStruct()
	}
}

func eachRandomVector(visit func(v *column.Vector)) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, t := range types {
		v := column.New(t)
		for range 150 {
			appendRandom(random, v)
		}
		visit(v)
	}
}

func TestReadGivesBackWhatWasAppended(t *testing.T) {
	eachRandomVector(func(v *column.Vector) {
		var code []byte
		for row := range v.Len {
			code = AppendValue(code, v, row)
		}
		read := column.New(v.Type)
		for row := range v.Len {
			code = ReadValue(read, code)
			if got, want := render.AppendJSON(nil, read, row), render.AppendJSON(nil, v, row); !bytes.Equal(got, want) {
				t.Fatalf("%s: read %s, want %s", v.Type, got, want)
			}
		}
	})
}

func TestBytesSortAsTheirValuesWhateverFollows(t *testing.T) {
	eachRandomVector(func(v *column.Vector) {
		for _, order := range []Order{{}, {Descending: true}, {NullsLast: true}, {true, true}} {
			for pair := range v.Len * v.Len {
				i, j := pair/v.Len, pair%v.Len
				want := column.Compare(v, i, v, j)
				if hasNull := v.IsNull(i) || v.IsNull(j); hasNull && order.NullsLast || !hasNull && order.Descending {
					want = -want
				}
				got := bytes.Compare(append(order.Append(nil, v, i), 0xff), append(order.Append(nil, v, j), 0))
				if got != cmp.Or(want, 1) {
					t.Fatalf("%v: %s against %s gives %d", order, render.AppendJSON(nil, v, i),
						render.AppendJSON(nil, v, j), got)
				}
			}
		}
	})
}

func TestTheStoredFormsAreFixed(t *testing.T) {
	row := column.NewAll([]schema.Field{
		{Type: longType}, {Type: schema.Of(schema.Double)}, {Type: schema.DecimalOf(5, 2)},
		{Type: schema.ArrayOf(textType)},
	})
	row[0].AppendInt(-2)
	row[1].AppendFloat(1)
	row[2].AppendDecimal(decimal128.FromI64(-3))
	row[3].Children[0].AppendString("a\x00")
	row[3].Children[0].AppendNull()
	row[3].CloseList()
	var ordered []byte
	for _, v := range row {
		ordered = Order{}.Append(ordered, v, 0)
	}
	for got, want := range map[string]string{
		hex.EncodeToString(Append(nil, row, 0)): "0103" + "01000000000000f03f" + "010501" + "0303610000",
		hex.EncodeToString(ordered): "017ffffffffffffffe" + "01bff0000000000000" +
			"017ffffffffffffffffffffffffffffffd" + "01" + "01016100010000" + "0100" + "00",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
