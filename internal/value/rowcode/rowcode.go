// Package rowcode writes rows as bytes, for state that finds a row by its value. Checkpoints hold
// these bytes, so their form is fixed. It does not depend on the width of an integer.
package rowcode

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
)

// Append appends row i of each vector, so that Read gives back the very same values. Unlike a grouping
// key, it tells 0.0 from -0.0.
func Append(dst []byte, vectors []*column.Vector, i int) []byte {
	for _, v := range vectors {
		dst = AppendValue(dst, v, i)
	}
	return dst
}

// Null is what AppendValue writes for a null of any type.
const Null byte = 0

// AppendValue is Append for one vector.
func AppendValue(dst []byte, v *column.Vector, i int) []byte {
	if v.IsNull(i) {
		return append(dst, Null)
	}
	switch v.Layout {
	case column.IntLayout:
		return binary.AppendVarint(append(dst, 1), v.Ints[i])
	case column.FloatLayout:
		return binary.LittleEndian.AppendUint64(append(dst, 1), floatBits(v.Floats[i]))
	case column.DecimalLayout:
		dst = binary.AppendVarint(append(dst, 1), int64(v.Decimals[i].LowBits()))
		return binary.AppendVarint(dst, v.Decimals[i].HighBits())
	case column.BytesLayout:
		value := v.BytesAt(i)
		return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
	case column.ListLayout:
		start, end := v.Span(i)
		dst = binary.AppendUvarint(dst, uint64(end-start)+1)
		for element := start; element < end; element++ {
			dst = Append(dst, v.Children, element)
		}
		return dst
	default:
		return Append(append(dst, 1), v.Children, i)
	}
}

// floatBits gives every NaN one form, since processors differ in which they compute.
func floatBits(f float64) uint64 {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return math.Float64bits(f)
}

// Read adds the row at the start of code to the vectors, and returns the rest.
func Read(vectors []*column.Vector, code []byte) []byte {
	for _, v := range vectors {
		code = ReadValue(v, code)
	}
	return code
}

// ReadValue is Read for one vector.
func ReadValue(v *column.Vector, code []byte) []byte {
	head, width := binary.Uvarint(code)
	code = code[width:]
	if head == uint64(Null) {
		v.AppendNull()
		return code
	}
	switch v.Layout {
	case column.IntLayout:
		value, width := binary.Varint(code)
		v.AppendInt(value)
		return code[width:]
	case column.FloatLayout:
		v.AppendFloat(math.Float64frombits(binary.LittleEndian.Uint64(code)))
		return code[8:]
	case column.DecimalLayout:
		low, lowWidth := binary.Varint(code)
		high, highWidth := binary.Varint(code[lowWidth:])
		v.AppendDecimal(decimal128.New(high, uint64(low)))
		return code[lowWidth+highWidth:]
	case column.BytesLayout:
		v.AppendBytes(code[:head-1])
		return code[head-1:]
	case column.ListLayout:
		for range head - 1 {
			code = Read(v.Children, code)
		}
		v.CloseList()
		return code
	default:
		v.CloseStruct()
		return Read(v.Children, code)
	}
}

// AppendWindow is AppendValue for a struct of two times.
func AppendWindow(dst []byte, start, end int64) []byte {
	dst = binary.AppendVarint(append(dst, 1, 1), start)
	return binary.AppendVarint(append(dst, 1), end)
}
