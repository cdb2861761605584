package variant

import (
	"encoding/binary"
	"math"
	"strings"
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"
	encoding "github.com/parquet-go/parquet-go/variant"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// Builder makes one variant after another, from calls in the order of its JSON.
type Builder struct {
	*encoding.Builder
	names encoding.MetadataBuilder
}

// NewBuilder returns a builder for one goroutine.
func NewBuilder() *Builder {
	b := new(Builder)
	b.Builder = encoding.NewBuilderWithMetadata(&b.names)
	return b
}

var builders = sync.Pool{New: func() any { return NewBuilder() }}

// AppendPart adds a part of a variant to a vector, with only the names that it uses.
func AppendPart(v *column.Vector, part Value) {
	b := builders.Get().(*Builder)
	defer builders.Put(b)
	b.Copy(part)
	_ = b.Put(v) // What was sound stays so.
}

// Put adds the value to a vector, unless it is not a sound one. Either way, the next value begins.
func (b *Builder) Put(v *column.Vector) error {
	defer b.Reset()
	value, err := b.Bytes()
	if err == nil {
		v.Bytes = append(b.names.AppendTo(v.Bytes), value...)
		v.CloseBytes()
	}
	return err
}

// Reset drops a value that was begun.
func (b *Builder) Reset() {
	b.Builder.Reset()
	b.names.Reset()
}

// text is for a call that copies what it keeps.
func text(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// Name begins an object's member.
func (b *Builder) Name(name []byte) { b.Field(validText(name)) }

// Text adds a string. Bytes that are not UTF-8 become U+FFFD.
func (b *Builder) Text(value []byte) { b.String(validText(value)) }

func validText(data []byte) string { return strings.ToValidUTF8(text(data), "\uFFFD") }

// Long adds an integer in as few bytes as hold it.
func (b *Builder) Long(n int64) {
	switch {
	case n >= math.MinInt8 && n <= math.MaxInt8:
		b.Int8(int8(n))
	case n >= math.MinInt16 && n <= math.MaxInt16:
		b.Int16(int16(n))
	case n >= math.MinInt32 && n <= math.MaxInt32:
		b.Int32(int32(n))
	default:
		b.Int64(n)
	}
}

// Decimal adds a decimal in as few bytes as hold it.
func (b *Builder) Decimal(unscaled decimal128.Num, scale int) {
	const in4Bytes, in8Bytes = 9, 18
	switch {
	case scale <= in4Bytes && decimal.Fits(unscaled, in4Bytes):
		b.Decimal4(int32(unscaled.LowBits()), byte(scale))
	case scale <= in8Bytes && decimal.Fits(unscaled, in8Bytes):
		b.Decimal8(int64(unscaled.LowBits()), byte(scale))
	default:
		var digits [16]byte
		binary.LittleEndian.PutUint64(digits[:], unscaled.LowBits())
		binary.LittleEndian.PutUint64(digits[8:], uint64(unscaled.HighBits()))
		b.Decimal16(digits, byte(scale))
	}
}

// Whole adds a value of one of the kinds that [Value.Int] returns.
func (b *Builder) Whole(kind Kind, n int64) {
	switch kind {
	case Boolean:
		b.Bool(n != 0)
	case Date:
		b.Date(int32(n))
	case Timestamp:
		b.Timestamp(n)
	case TimestampNTZ:
		b.TimestampNTZ(n)
	case TimeOfDay:
		b.Time(n)
	case TimestampNanos:
		b.TimestampNanos(n)
	case TimestampNTZNanos:
		b.TimestampNTZNanos(n)
	default:
		b.Long(n)
	}
}

// Copy adds a value from another variant.
func (b *Builder) Copy(v Value) {
	switch kind := v.Kind(); kind {
	case Null:
		b.Null()
	case Double:
		b.Double(v.Float())
	case Float:
		b.Float(float32(v.Float()))
	case Decimal:
		b.Decimal(v.storedDecimal())
	case Binary:
		b.Binary(v.Bytes())
	case String:
		b.String(text(v.Bytes()))
	case UUID:
		b.UUID(uuid.UUID(v.Bytes()))
	case Object:
		b.BeginObject()
		for name, member := range v.Parts() {
			b.Field(text(name))
			b.Copy(member)
		}
		b.EndObject()
	case Array:
		b.BeginArray()
		for _, element := range v.Parts() {
			b.Copy(element)
		}
		b.EndArray()
	default:
		b.Whole(kind, v.Int())
	}
}

var wholeKinds = [...]Kind{
	schema.Boolean: Boolean, schema.Byte: Long, schema.Short: Long, schema.Int: Long, schema.Long: Long,
	schema.Date: Date, schema.Timestamp: Timestamp, schema.TimestampNTZ: TimestampNTZ,
}

// Row adds a row of a vector that holds no interval. A struct, and a map with strings for keys, is an object.
func (b *Builder) Row(v *column.Vector, row int) {
	switch kind := v.Type.Kind; {
	case v.IsNull(row):
		b.Null()
	case kind == schema.Double:
		b.Double(v.Floats[row])
	case kind == schema.Float:
		b.Float(float32(v.Floats[row]))
	case kind == schema.Decimal:
		b.Decimal(v.Decimals[row], v.Type.Scale)
	case kind == schema.String:
		b.Text(v.BytesAt(row))
	case kind == schema.Binary:
		b.Binary(v.BytesAt(row))
	case kind == schema.Variant:
		b.Copy(Of(v.BytesAt(row)))
	case kind.IsNested():
		b.nestedRow(v, row)
	default:
		b.Whole(wholeKinds[kind], v.Ints[row])
	}
}

func (b *Builder) nestedRow(v *column.Vector, row int) {
	switch v.Type.Kind {
	case schema.Array:
		b.BeginArray()
		for i, end := v.Span(row); i < end; i++ {
			b.Row(v.Children[0], i)
		}
		b.EndArray()
	case schema.Map:
		b.BeginObject()
		for i, end := v.Span(row); i < end; i++ {
			b.Name(v.Children[0].BytesAt(i))
			b.Row(v.Children[1], i)
		}
		b.EndObject()
	default:
		b.BeginObject()
		for i, field := range v.Type.Fields {
			b.Field(field.Name)
			b.Row(v.Children[i], row)
		}
		b.EndObject()
	}
}
