package functions

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// numberCast converts among numbers, booleans, times as seconds, and intervals as their smallest unit.
func numberCast(from, to schema.Type) expr.Kernel {
	switch {
	case from.Kind.IsInterval():
		return expr.PerRow(fromInterval)
	case to.Kind.IsInterval():
		return expr.PerRow(toInterval)
	case from.Kind == schema.Timestamp || from.Kind == schema.Time:
		return expr.PerRow(fromTimestamp)
	case to.Kind == schema.Timestamp:
		return expr.PerRow(toTimestamp)
	case from.Kind.IsFloating():
		return expr.PerRow(func(s *expr.Step) error { return putConvertedFloat(s, s.Float(0)) })
	case from.Kind == schema.Decimal:
		return expr.PerRow(func(s *expr.Step) error {
			value, scale := s.Decimal(0)
			return putConvertedDecimal(s, value, scale)
		})
	case to.Kind == schema.Double:
		return intsToDoubles
	default:
		return expr.PerRow(func(s *expr.Step) error { return putConvertedInt(s, s.Long(0)) })
	}
}

func intsToDoubles(s *expr.Step) {
	out := s.Allocate().Floats
	for i, value := range s.Args[0].Ints[:len(out)] {
		out[i] = float64(value)
	}
}

// wrap keeps the low bits of a value that a kind has room for, with their sign.
func wrap(value int64, kind schema.Kind) int64 {
	spare := 64 - bitSize(kind)
	return value << spare >> spare
}

// putWhole adds the result of a cast to an integer or an interval, if it fits.
func putWhole(s *expr.Step, value int64, ok bool) error {
	if ok && wrap(value, s.Node.Type.Kind) == value {
		return s.PutLong(value)
	}
	return sparkError("CAST_OVERFLOW", "%s does not fit in %s; use try_cast to get null instead",
		s.Show(0), expr.TypeName(s.Node.Type))
}

// putFitted adds a decimal result, if it fits.
func putFitted(s *expr.Step, value decimal128.Num, ok bool) error {
	if !ok {
		return decimalOverflow(s)
	}
	return s.PutDecimal(value)
}

func decimalOverflow(s *expr.Step) error {
	what := s.ShowCall()
	if s.Node.Op == "cast" {
		what = s.Show(0)
	}
	return sparkError("NUMERIC_VALUE_OUT_OF_RANGE", "%s does not fit in %s%s", what, s.Node.Type, tryAdvice(s.Node.Op))
}

func putConvertedInt(s *expr.Step, value int64) error {
	t := s.Node.Type
	switch t.Kind {
	case schema.Boolean:
		return s.PutBool(value != 0)
	case schema.Float:
		return s.PutFloat(float64(float32(value)))
	case schema.Decimal:
		fitted, ok := decimal.Rescale(decimal128.FromI64(value), 0, t.Precision, t.Scale)
		return putFitted(s, fitted, ok)
	default:
		return putWhole(s, value, true)
	}
}

func putConvertedFloat(s *expr.Step, value float64) error {
	t := s.Node.Type
	switch {
	case t.Kind == schema.Boolean:
		return s.PutBool(value != 0)
	case t.Kind.IsFloating():
		return s.PutFloat(narrowed(value, t.Kind))
	case t.Kind == schema.Decimal && !isFinite(value):
		return nil
	case t.Kind == schema.Decimal:
		fitted, ok := decimal.FromFloat(value, t.Precision, t.Scale)
		return putFitted(s, fitted, ok)
	default:
		return putWhole(s, saturate(value), math.Abs(value) <= 1<<63)
	}
}

// narrowed rounds a result to 32 bits if it is a FLOAT.
func narrowed(value float64, kind schema.Kind) float64 {
	if kind == schema.Float {
		return float64(float32(value))
	}
	return value
}

// saturate cuts towards zero as Java does: to the nearest end of the range, and NaN to zero.
func saturate(value float64) int64 {
	switch {
	case math.IsNaN(value):
		return 0
	case value >= 1<<63:
		return math.MaxInt64
	default:
		return int64(max(value, math.MinInt64))
	}
}

const mostDigitsInLong = 18

func putConvertedDecimal(s *expr.Step, value decimal128.Num, scale int) error {
	t := s.Node.Type
	switch {
	case t.Kind == schema.Boolean:
		return s.PutBool(value.Sign() != 0)
	case t.Kind.IsFloating():
		return s.PutFloat(decimal.ToFloat(value, scale, bitSize(t.Kind)))
	case t.Kind == schema.Decimal:
		fitted, ok := decimal.Rescale(value, scale, t.Precision, t.Scale)
		return putFitted(s, fitted, ok)
	case t.Kind < schema.Long && s.Args[0].Type.Precision > mostDigitsInLong:
		// Spark takes a wide decimal through a DOUBLE, which rounds 0.999999999999999999 up.
		return putConvertedFloat(s, decimal.ToFloat(value, scale, 64))
	default:
		whole, ok := decimal.ToInt(value, scale)
		return putWhole(s, whole, ok)
	}
}

func fromTimestamp(s *expr.Step) error {
	if s.Node.Type.Kind.IsIntegral() {
		return putWhole(s, datetime.FloorDiv(s.Long(0), datetime.MicrosPerSecond), true)
	}
	t := s.Node.Type
	if t.Kind == schema.Decimal {
		fitted, ok := decimal.Rescale(decimal128.FromI64(s.Long(0)), 6, t.Precision, t.Scale)
		return putFitted(s, fitted, ok)
	}
	return putConvertedFloat(s, float64(s.Long(0))/1e6)
}

func toTimestamp(s *expr.Step) error {
	kind := s.Args[0].Type.Kind
	switch {
	case kind == schema.Decimal:
		value, scale := s.Decimal(0)
		micros, _ := decimal.Round(value, scale, schema.MaxPrecision, 6, decimal.Down)
		whole, ok := decimal.ToInt(micros, 0)
		return putWhole(s, whole, ok && decimal.Fits(value, min(scale+13, schema.MaxPrecision)))
	case kind.IsFloating() && !isFinite(s.Float(0)):
		return invalidInput(s)
	case kind.IsFloating():
		return putConvertedFloat(s, s.Float(0)*1e6)
	}
	micros, ok := multiplyExact(s.Long(0), datetime.MicrosPerSecond)
	if !ok {
		micros = saturate(float64(s.Long(0)) * 1e6)
	}
	return s.PutLong(micros)
}

func smallestUnit(t schema.Type) schema.Unit {
	_, to := t.Units()
	return to
}

// wholeUnits drops the part of an interval that is shorter than the type's smallest unit.
func wholeUnits(value int64, t schema.Type) int64 {
	unit := smallestUnit(t)
	if unit != schema.Second {
		return value - value%unit.Size()
	}
	return value
}

func fromInterval(s *expr.Step) error {
	unit, to := smallestUnit(s.Args[0].Type), s.Node.Type
	switch {
	case to.Kind.IsInterval():
		return s.PutLong(wholeUnits(s.Long(0), to))
	case to.Kind == schema.Decimal && unit == schema.Second:
		return putConvertedDecimal(s, decimal128.FromI64(s.Long(0)), 6)
	default:
		return putConvertedInt(s, s.Long(0)/unit.Size())
	}
}

func toInterval(s *expr.Step) error {
	unit := smallestUnit(s.Node.Type)
	if s.Args[0].Type.Kind != schema.Decimal {
		whole, ok := multiplyExact(s.Long(0), unit.Size())
		return putWhole(s, whole, ok)
	}
	whole, ok := scaleByDecimal(decimal.Multiply, unit.Size(), s, 0)
	return putWhole(s, whole, ok)
}
