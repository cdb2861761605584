package parquetio

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/value/column"
)

// Stats describes the values of one column.
type Stats struct {
	Path  []string
	Nulls int64
	// Min and Max hold one row each, in Spark's order, where NaN is highest. They are nil without values.
	Min, Max *column.Vector
}

// HasNaN reports whether any value is NaN.
func (s *Stats) HasNaN() bool {
	return s.Max != nil && s.Max.Layout == column.FloatLayout && math.IsNaN(s.Max.Floats[0])
}

// observe widens the bounds to rows from to to of v, none of which is null.
func (s *Stats) observe(v *column.Vector, from, to int) {
	var low, high int
	switch v.Layout {
	case column.IntLayout:
		least, greatest := v.Ints[from], v.Ints[from]
		for _, value := range v.Ints[from:to] {
			least, greatest = min(least, value), max(greatest, value)
		}
		both := &column.Vector{Type: v.Type, Len: 2, Ints: []int64{least, greatest}}
		s.include(both, 0, both, 1)
		return
	case column.FloatLayout:
		low, high = extremes(v.Floats[from:to])
	case column.BytesLayout:
		low, high = extremeBytes(v, from, to)
	default:
		values := v.Decimals[from:to]
		for i, value := range values {
			if value.Less(values[low]) {
				low = i
			} else if value.Greater(values[high]) {
				high = i
			}
		}
	}
	s.include(v, from+low, v, from+high)
}

// extremes returns the places of the least and the greatest value. A NaN is the greatest, and ends the search.
func extremes(values []float64) (low, high int) {
	least, greatest := values[0], values[0]
	for i, value := range values {
		switch {
		case value < least:
			least, low = value, i
		case value > greatest:
			greatest, high = value, i
		case math.IsNaN(value):
			return low, i
		}
	}
	return low, high
}

func extremeBytes(v *column.Vector, from, to int) (low, high int) {
	least, greatest := v.BytesAt(from), v.BytesAt(from)
	floor := column.HeadOf(v.Bytes, v.Offsets[from], v.Offsets[from+1])
	ceiling := floor
	for row := from + 1; row < to; row++ {
		head := column.HeadOf(v.Bytes, v.Offsets[row], v.Offsets[row+1])
		if isBelow(floor, head)&isBelow(head, ceiling) == 1 {
			continue
		}
		if value := v.BytesAt(row); bytes.Compare(value, greatest) > 0 {
			greatest, ceiling, high = value, head, row-from
		} else if bytes.Compare(value, least) < 0 {
			least, floor, low = value, head, row-from
		}
	}
	return low, high
}

// isBelow returns 1 or 0.
func isBelow(a, b column.Head) uint64 {
	_, borrow := bits.Sub64(a.Low, b.Low, 0)
	_, borrow = bits.Sub64(a.High, b.High, borrow)
	return borrow
}

func (s *Stats) include(lows *column.Vector, low int, highs *column.Vector, high int) {
	if s.Min == nil {
		s.Min, s.Max = column.New(lows.Type), column.New(lows.Type)
	}
	if s.Min.Len == 0 || column.Compare(lows, low, s.Min, 0) < 0 {
		s.Min.Reset()
		s.Min.AppendRow(lows, low)
	}
	if s.Max.Len == 0 || column.Compare(highs, high, s.Max, 0) > 0 {
		s.Max.Reset()
		s.Max.AppendRow(highs, high)
	}
}

// footerBounds returns the bounds as a footer holds them. With a NaN there are
// none, since readers that sort it highest would skip its row group.
func (s *Stats) footerBounds(element *format.SchemaElement) (low, high []byte) {
	const longest = 512
	switch {
	case s.Min == nil || s.HasNaN() || len(s.Min.Bytes) > longest || len(s.Max.Bytes) > longest:
		return nil, nil
	case s.Min.Layout == column.BytesLayout:
		return append([]byte{}, s.Min.Bytes...), append([]byte{}, s.Max.Bytes...)
	case s.Min.Layout == column.FloatLayout:
		// The format wants a zero bound to cover both zeros.
		if s.Min.Floats[0] == 0 {
			s.Min.Floats[0] = math.Copysign(0, -1)
		}
		s.Max.Floats[0] = column.NormalizeFloat(s.Max.Floats[0])
	}
	return appendPlain(nil, element, s.Min, 0, 1), appendPlain(nil, element, s.Max, 0, 1)
}
