package aggregate

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// exactSum is 192 bits wide, so adding never fails and its order never
// matters. Only a result can overflow.
type exactSum struct {
	low, middle uint64
	high        int64
	count       int64
}

func (s *exactSum) add(low, middle uint64, high, count int64) {
	var carry uint64
	s.low, carry = bits.Add64(s.low, low, 0)
	s.middle, carry = bits.Add64(s.middle, middle, carry)
	s.high += high + int64(carry)
	s.count += count
}

func (s *exactSum) total() (total decimal128.Num, fits bool) {
	return decimal128.New(int64(s.middle), s.low), s.high == int64(s.middle)>>63
}

// exactSummer sums or averages integers, intervals and decimals.
type exactSummer struct {
	cells[exactSum]
	input   schema.Type
	average bool
	// try gives null where the result overflows.
	try bool
}

func (s *exactSummer) add(groups, rows []int32, args []*column.Vector, _ int64) {
	sums := s.cells
	if s.input.Kind == schema.Decimal {
		values := args[0].Decimals
		for i, group := range groups {
			value := values[rows[i]]
			sums[group].add(value.LowBits(), uint64(value.HighBits()), value.HighBits()>>63, 1)
		}
		return
	}
	values := args[0].Ints
	for i, group := range groups {
		value := values[rows[i]]
		sums[group].add(uint64(value), uint64(value>>63), value>>63, 1)
	}
}

func (s *exactSummer) stateType() schema.Type {
	// The scale is in the type, so that sums at another scale are not taken for these.
	low := schema.DecimalOf(schema.MaxPrecision, s.input.Scale)
	return schema.StructOf(field("low", low), field("high", longType), field("count", longType))
}

func (s *exactSummer) merge(groups, rows []int32, states *column.Vector) {
	lows := states.Children[0].Decimals
	highs := states.Children[1].Ints
	counts := states.Children[2].Ints
	for i, group := range groups {
		row := rows[i]
		s.cells[group].add(lows[row].LowBits(), uint64(lows[row].HighBits()), highs[row], counts[row])
	}
}

func (s *exactSummer) export(groups []int32, states *column.Vector) {
	lows, highs, counts := states.Children[0], states.Children[1], states.Children[2]
	for _, group := range groups {
		sum := &s.cells[group]
		lows.AppendDecimal(decimal128.New(int64(sum.middle), sum.low))
		highs.AppendInt(sum.high)
		counts.AppendInt(sum.count)
	}
	states.Len += len(groups)
}

func (s *exactSummer) result(groups []int32, out *column.Vector) error {
	for _, group := range groups {
		sum := &s.cells[group]
		switch {
		case sum.count > 0 && s.appendResult(sum, out):
		case sum.count == 0 || s.try:
			out.AppendNull()
		default:
			return fmt.Errorf(
				"[ARITHMETIC_OVERFLOW] the result does not fit %s; use try_sum or try_avg to get null instead",
				out.Type)
		}
	}
	return nil
}

func (s *exactSummer) appendResult(sum *exactSum, out *column.Vector) bool {
	total, fits := sum.total()
	switch {
	case !fits:
		return false
	case out.Layout == column.FloatLayout:
		out.AppendFloat(decimal.ToFloat(total, 0, 64) / float64(sum.count))
		return true
	case s.average:
		total, fits = s.mean(total, sum.count, out.Type)
	}
	if out.Layout == column.DecimalLayout {
		fits = fits && decimal.Fits(total, out.Type.Precision)
		if fits {
			out.AppendDecimal(total)
		}
		return fits
	}
	value := int64(total.LowBits())
	fitsMonths := out.Type.Kind != schema.YearMonthInterval || value == int64(int32(value))
	fits = fits && total.HighBits() == value>>63 && fitsMonths
	if fits {
		out.AppendInt(value)
	}
	return fits
}

func (s *exactSummer) mean(total decimal128.Num, count int64, to schema.Type) (decimal128.Num, bool) {
	// Spark averages short decimals in doubles, which decides how ties round.
	const doubleDigits = 15
	if to.Kind == schema.Decimal && to.Precision <= doubleDigits {
		mean := decimal.ToFloat(total, 0, 64) / float64(count) / math.Pow10(s.input.Scale)
		return decimal.FromFloat(mean, to.Precision, to.Scale)
	}
	return decimal.Divide(total, s.input.Scale, decimal128.FromI64(count), 0, schema.MaxPrecision, to.Scale)
}

type floatSum struct {
	total float64
	count int64
}

// floatSummer sums or averages doubles.
type floatSummer struct {
	cells[floatSum]
	average bool
}

func (s *floatSummer) add(groups, rows []int32, args []*column.Vector, _ int64) {
	sums, values := s.cells, args[0].Floats
	for i, group := range groups {
		sums[group].total += values[rows[i]]
		sums[group].count++
	}
}

func (*floatSummer) stateType() schema.Type {
	return schema.StructOf(field("total", doubleType), field("count", longType))
}

func (s *floatSummer) merge(groups, rows []int32, states *column.Vector) {
	totals, counts := states.Children[0].Floats, states.Children[1].Ints
	for i, group := range groups {
		s.cells[group].total += totals[rows[i]]
		s.cells[group].count += counts[rows[i]]
	}
}

func (s *floatSummer) export(groups []int32, states *column.Vector) {
	totals, counts := states.Children[0], states.Children[1]
	for _, group := range groups {
		totals.AppendFloat(s.cells[group].total)
		counts.AppendInt(s.cells[group].count)
	}
	states.Len += len(groups)
}

func (s *floatSummer) result(groups []int32, out *column.Vector) error {
	for _, group := range groups {
		sum := s.cells[group]
		switch {
		case sum.count == 0:
			out.AppendNull()
		case s.average:
			out.AppendFloat(sum.total / float64(sum.count))
		default:
			out.AppendFloat(sum.total)
		}
	}
	return nil
}
