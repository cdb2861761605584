package rowcode

import (
	"bytes"
	"encoding/binary"
	"math"

	"lakehouse.example/ingest/internal/value/column"
)

// Order is a direction of sorting. The zero Order is that of column.Compare.
type Order struct{ Descending, NullsLast bool }

// Append appends bytes that compare as row i of v sorts. Equal values give equal bytes, and the
// bytes of one value never begin those of another, so that more may follow. They cannot be read back.
func (o Order) Append(dst []byte, v *column.Vector, i int) []byte {
	if v.IsNull(i) {
		if o.NullsLast {
			return append(dst, math.MaxUint8)
		}
		return append(dst, 0)
	}
	start := len(dst)
	dst = appendAscending(dst, v, i)
	if o.Descending {
		for j := start; j < len(dst); j++ {
			dst[j] = ^dst[j]
		}
	}
	return dst
}

const signBit = 1 << 63

// AppendTime appends eight bytes that compare as t does.
func AppendTime(dst []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t)^signBit)
}

// TimeSize is how many bytes AppendTime appends.
const TimeSize = 8

// ReadTime returns the time at the start of code.
func ReadTime(code []byte) int64 { return int64(binary.BigEndian.Uint64(code) ^ signBit) }

func appendAscending(dst []byte, v *column.Vector, i int) []byte {
	if v.IsNull(i) {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	switch v.Layout {
	case column.IntLayout:
		return AppendTime(dst, v.Ints[i])
	case column.FloatLayout:
		bits := math.Float64bits(column.NormalizeFloat(v.Floats[i]))
		if bits&signBit != 0 {
			return binary.BigEndian.AppendUint64(dst, ^bits)
		}
		return binary.BigEndian.AppendUint64(dst, bits|signBit)
	case column.DecimalLayout:
		return binary.BigEndian.AppendUint64(AppendTime(dst, v.Decimals[i].HighBits()), v.Decimals[i].LowBits())
	case column.BytesLayout:
		return appendEscaped(dst, v.BytesAt(i))
	case column.ListLayout:
		start, end := v.Span(i)
		for element := start; element < end; element++ {
			dst = appendChildren(append(dst, 1), v, element)
		}
		return append(dst, 0)
	default:
		return appendChildren(dst, v, i)
	}
}

func appendChildren(dst []byte, v *column.Vector, i int) []byte {
	for _, child := range v.Children {
		dst = appendAscending(dst, child, i)
	}
	return dst
}

// appendEscaped ends text with two zeros, and follows each zero within it by a higher byte.
func appendEscaped(dst, text []byte) []byte {
	for {
		before, after, hasZero := bytes.Cut(text, []byte{0})
		dst = append(dst, before...)
		if !hasZero {
			return append(dst, 0, 0)
		}
		dst, text = append(dst, 0, 1), after
	}
}
