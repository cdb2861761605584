// Package column holds the vectors that decoders fill and kernels loop over.
//
// A Vector is an Arrow array that can grow, shrink and be reused. Its 64-bit
// values, decimals, offsets and bytes are Arrow's own buffers, so ToRecord and
// FromRecord share them. Narrower numbers are held at 64 bits and nulls as a
// byte each, so that one kernel serves every width; those alone are copied.
package column

import (
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/poison"
	"lakehouse.example/ingest/internal/value/schema"
)

// Layout says which of a Vector's slices hold its values.
type Layout uint8

// The layouts.
const (
	// IntLayout is for booleans (0 or 1), integers, dates (days), timestamps and
	// day-time intervals (microseconds), year-month intervals (months) and VOID.
	IntLayout Layout = iota
	// FloatLayout is for DOUBLE, and for FLOAT already rounded to 32 bits.
	FloatLayout
	// DecimalLayout holds unscaled values.
	DecimalLayout
	// BytesLayout is for strings, binary and variants: row i is Bytes[Offsets[i]:Offsets[i+1]].
	BytesLayout
	// ListLayout is for arrays and maps: row i is rows Offsets[i] to Offsets[i+1]
	// of each child. An array has one child; a map has its keys and its values.
	ListLayout
	// StructLayout has a child for each field, each as long as the vector and
	// null wherever the struct is.
	StructLayout
)

// LayoutOf returns the layout for a kind.
func LayoutOf(kind schema.Kind) Layout {
	switch kind {
	case schema.Float, schema.Double:
		return FloatLayout
	case schema.Decimal:
		return DecimalLayout
	case schema.String, schema.Binary, schema.Variant, schema.CalendarInterval:
		return BytesLayout
	case schema.Array, schema.Map:
		return ListLayout
	case schema.Struct:
		return StructLayout
	default:
		return IntLayout
	}
}

// Vector is one column of a chunk. A null row has a slot, whose value means nothing.
type Vector struct {
	Type   schema.Type
	Layout Layout
	Len    int
	// Nulls marks the null rows. It may be shorter than Len: the rows past its end are not null.
	Nulls    []bool
	Ints     []int64
	Floats   []float64
	Decimals []decimal128.Num
	Offsets  []int32
	Bytes    []byte
	Children []*Vector
}

// New returns an empty vector.
func New(t schema.Type) *Vector {
	v := &Vector{Type: t, Layout: LayoutOf(t.Kind)}
	if v.Layout == BytesLayout || v.Layout == ListLayout {
		v.Offsets = []int32{0}
	}
	v.Children = NewAll(t.Fields)
	return v
}

// NewAll returns an empty vector for each field.
func NewAll(fields []schema.Field) []*Vector {
	vectors := make([]*Vector, len(fields))
	for i, field := range fields {
		vectors[i] = New(field.Type)
	}
	return vectors
}

// IsNull reports whether row i is null.
func (v *Vector) IsNull(i int) bool { return i < len(v.Nulls) && v.Nulls[i] }

// MayHaveNulls is false when it is certain that no row is null.
func (v *Vector) MayHaveNulls() bool { return len(v.Nulls) > 0 }

// IsTrue reports whether row i of a boolean vector is neither false nor null.
func (v *Vector) IsTrue(i int) bool { return v.Ints[i] != 0 && !v.IsNull(i) }

// BytesAt returns row i of a string or binary vector, without copying it.
func (v *Vector) BytesAt(i int) []byte { return v.Bytes[v.Offsets[i]:v.Offsets[i+1]] }

// Span returns the child rows that make up row i of an array or map.
func (v *Vector) Span(i int) (start, end int) { return int(v.Offsets[i]), int(v.Offsets[i+1]) }

// SetNull makes row i null, and with it a struct's fields.
func (v *Vector) SetNull(i int) {
	missing := i + 1 - len(v.Nulls)
	if missing > 0 {
		v.Nulls = append(v.Nulls, make([]bool, missing)...)
	}
	v.Nulls[i] = true
	if v.Layout == StructLayout {
		for _, child := range v.Children {
			child.SetNull(i)
		}
	}
}

// Reset empties the vector and keeps its memory.
func (v *Vector) Reset() { v.Truncate(0) }

// Truncate keeps the first n rows. It also drops a row that was begun and never closed.
func (v *Vector) Truncate(n int) {
	if poison.Enabled {
		v.poisonFrom(n)
	}
	v.Len = n
	v.Nulls = v.Nulls[:min(n, len(v.Nulls))]
	switch v.Layout {
	case IntLayout:
		v.Ints = v.Ints[:n]
	case FloatLayout:
		v.Floats = v.Floats[:n]
	case DecimalLayout:
		v.Decimals = v.Decimals[:n]
	case BytesLayout:
		v.Offsets = v.Offsets[:n+1]
		v.Bytes = v.Bytes[:v.Offsets[n]]
	case ListLayout:
		v.Offsets = v.Offsets[:n+1]
		n = int(v.Offsets[n])
	case StructLayout:
	}
	for _, child := range v.Children {
		child.Truncate(n)
	}
}

// poisonFrom overwrites the rows from n on, but not those of the children.
func (v *Vector) poisonFrom(n int) {
	poison.Fill(v.Nulls[min(n, len(v.Nulls)):], true)
	switch v.Layout {
	case IntLayout:
		poison.Ints(v.Ints[n:])
	case FloatLayout:
		poison.Fill(v.Floats[n:], poison.Int)
	case DecimalLayout:
		poison.Fill(v.Decimals[n:], decimal128.FromI64(poison.Int))
	case BytesLayout:
		poison.Bytes(v.Bytes[v.Offsets[n]:])
		poison.Ints(v.Offsets[n+1:])
	case ListLayout:
		poison.Ints(v.Offsets[n+1:])
	case StructLayout:
	}
}

// ErrTooLarge says that a vector has outgrown its 32-bit offsets.
var ErrTooLarge = errors.New("one column would hold over 2 GiB of text, or over 2^31 elements, which is the limit")

// CheckSize returns ErrTooLarge if the vector has outgrown its offsets. Appending is always safe, but such a vector
// cannot be read, only Reset. Whoever appends an amount that nothing else bounds checks it afterwards.
func (v *Vector) CheckSize() error {
	if len(v.Bytes) > math.MaxInt32 || v.Layout == ListLayout && v.Children[0].Len > math.MaxInt32 {
		return ErrTooLarge
	}
	for _, child := range v.Children {
		if err := child.CheckSize(); err != nil {
			return err
		}
	}
	return nil
}

// Size returns the bytes that the rows take.
func (v *Vector) Size() int {
	values := 8*len(v.Ints) + 8*len(v.Floats) + 16*len(v.Decimals) + len(v.Bytes)
	return len(v.Nulls) + 4*len(v.Offsets) + values + SizeOf(v.Children)
}

// SizeOf adds up the sizes of vectors.
func SizeOf(vectors []*Vector) int {
	size := 0
	for _, v := range vectors {
		size += v.Size()
	}
	return size
}

// ResetAll resets each of vectors.
func ResetAll(vectors []*Vector) {
	for _, v := range vectors {
		v.Reset()
	}
}

// NormalizeFloat gives every NaN one bit pattern and turns -0 into 0, as Spark does for keys.
func NormalizeFloat(f float64) float64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.NaN()
	default:
		return f
	}
}

// RangeSize returns about how many bytes rows start to end take.
func (v *Vector) RangeSize(start, end int) int {
	size := 8 * (end - start)
	if v.Layout == BytesLayout || v.Layout == ListLayout {
		start, end = int(v.Offsets[start]), int(v.Offsets[end])
	}
	if v.Layout == BytesLayout {
		size += end - start
	}
	for _, child := range v.Children {
		size += child.RangeSize(start, end)
	}
	return size
}
