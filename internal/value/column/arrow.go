package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakehouse.example/ingest/internal/value/schema"
)

// ToRecord wraps vectors of the given length as a batch. The batch shares their
// memory, which the collector owns, so it needs no Release.
func ToRecord(arrowSchema *arrow.Schema, vectors []*Vector, rows int) arrow.RecordBatch {
	arrays := make([]arrow.Array, len(vectors))
	for i, v := range vectors {
		arrays[i] = array.MakeFromData(v.arrowData(arrowSchema.Field(i).Type))
	}
	return array.NewRecordBatch(arrowSchema, arrays, int64(rows))
}

func (v *Vector) arrowData(dataType arrow.DataType) arrow.ArrayData {
	if v.Type.Kind == schema.Null {
		return array.NewNull(v.Len).Data()
	}
	validity, nulls := v.validity()
	buffers := []*memory.Buffer{validity}
	var children []arrow.ArrayData
	switch v.Layout {
	case BytesLayout:
		buffers = append(buffers, buffer(v.Offsets), memory.NewBufferBytes(v.Bytes))
	case ListLayout:
		buffers = append(buffers, buffer(v.Offsets))
		element := dataType.(arrow.ListLikeType).Elem()
		if v.Type.Kind == schema.Map {
			entries := Vector{
				Type: schema.Of(schema.Struct), Layout: StructLayout, Len: v.Children[0].Len, Children: v.Children,
			}
			children = append(children, entries.arrowData(element))
		} else {
			children = append(children, v.Children[0].arrowData(element))
		}
	case StructLayout:
		for i, child := range v.Children {
			children = append(children, child.arrowData(dataType.(*arrow.StructType).Field(i).Type))
		}
	default:
		buffers = append(buffers, v.fixedWidthValues())
	}
	return array.NewData(dataType, v.Len, buffers, children, nulls, 0)
}

func (v *Vector) validity() (bitmap *memory.Buffer, nulls int) {
	if !slices.Contains(v.Nulls, true) {
		return nil, 0
	}
	bits := slices.Repeat([]byte{0xff}, (v.Len+7)/8)
	for i, null := range v.Nulls {
		if null {
			bitutil.ClearBit(bits, i)
			nulls++
		}
	}
	return memory.NewBufferBytes(bits), nulls
}

func (v *Vector) fixedWidthValues() *memory.Buffer {
	switch v.Type.Kind {
	case schema.Boolean:
		bits := make([]byte, (v.Len+7)/8)
		for i, value := range v.Ints {
			bitutil.SetBitTo(bits, i, value != 0)
		}
		return memory.NewBufferBytes(bits)
	case schema.Byte:
		return buffer(convert[int8](v.Ints))
	case schema.Short:
		return buffer(convert[int16](v.Ints))
	case schema.Int, schema.Date, schema.YearMonthInterval:
		return buffer(convert[int32](v.Ints))
	case schema.Float:
		return buffer(convert[float32](v.Floats))
	case schema.Double:
		return buffer(v.Floats)
	case schema.Decimal:
		return buffer(v.Decimals)
	default:
		return buffer(v.Ints)
	}
}

func buffer[T arrow.FixedWidthType](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(values))
}

type number interface {
	int8 | int16 | int32 | int64 | float32 | float64
}

func convert[To, From number](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}

// FromRecord views a batch's columns, whose types are those of fields, as
// vectors. They share the batch's memory: read them, do not change them.
func FromRecord(fields []schema.Field, record arrow.RecordBatch) []*Vector {
	vectors := make([]*Vector, len(fields))
	for i, field := range fields {
		vectors[i] = FromArrow(field.Type, record.Column(i))
	}
	return vectors
}

// FromArrow is FromRecord for one array.
func FromArrow(t schema.Type, values arrow.Array) *Vector {
	n := values.Len()
	if n == 0 || t.Kind == schema.Null {
		v := New(t)
		v.AppendNulls(n)
		return v
	}
	v := &Vector{Type: t, Layout: LayoutOf(t.Kind), Len: n}
	data := values.Data()
	switch values := values.(type) {
	case *array.Struct:
		for i, field := range t.Fields {
			v.Children = append(v.Children, FromArrow(field.Type, values.Field(i)))
		}
	case *array.Map:
		v.Offsets = arrow.GetOffsets[int32](data, 1)
		v.Children = []*Vector{FromArrow(t.Fields[0].Type, values.Keys()), FromArrow(t.Fields[1].Type, values.Items())}
	case *array.List:
		v.Offsets = arrow.GetOffsets[int32](data, 1)
		v.Children = []*Vector{FromArrow(t.Element(), values.ListValues())}
	case *array.String, *array.Binary, array.ExtensionArray:
		v.Offsets = arrow.GetOffsets[int32](data, 1)
		if content := data.Buffers()[2]; content != nil {
			v.Bytes = content.Bytes()
		}
	case *array.Boolean:
		v.Ints = make([]int64, n)
		for i := range n {
			if values.Value(i) {
				v.Ints[i] = 1
			}
		}
	default:
		v.viewFixedWidth(data)
	}
	if values.NullN() > 0 {
		for i := n - 1; i >= 0; i-- {
			if values.IsNull(i) {
				v.SetNull(i)
			}
		}
	}
	return v
}

func (v *Vector) viewFixedWidth(data arrow.ArrayData) {
	switch v.Type.Kind {
	case schema.Byte:
		v.Ints = convert[int64](arrow.GetValues[int8](data, 1))
	case schema.Short:
		v.Ints = convert[int64](arrow.GetValues[int16](data, 1))
	case schema.Int, schema.Date, schema.YearMonthInterval:
		v.Ints = convert[int64](arrow.GetValues[int32](data, 1))
	case schema.Float:
		v.Floats = convert[float64](arrow.GetValues[float32](data, 1))
	case schema.Double:
		v.Floats = arrow.GetValues[float64](data, 1)
	case schema.Decimal:
		v.Decimals = arrow.GetValues[decimal128.Num](data, 1)
	default:
		v.Ints = arrow.GetValues[int64](data, 1)
	}
}
