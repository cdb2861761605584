package expr

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// numberCast converts among numbers, booleans, timestamps as seconds, and intervals as their smallest unit.
func numberCast(from, to schema.Type) kernel {
	switch {
	case from.Kind.IsInterval():
		return perRow(fromInterval)
	case to.Kind.IsInterval():
		return perRow(toInterval)
	case from.Kind == schema.Timestamp:
		return perRow(fromTimestamp)
	case to.Kind == schema.Timestamp:
		return perRow(toTimestamp)
	case from.Kind.IsFloating():
		return perRow(func(s *step) error { return s.putConvertedFloat(s.float(0)) })
	case from.Kind == schema.Decimal:
		return perRow(func(s *step) error { return s.putConvertedDecimal(s.decimal(0)) })
	case to.Kind == schema.Double:
		return intsToDoubles
	default:
		return perRow(func(s *step) error { return s.putConvertedInt(s.long(0)) })
	}
}

func intsToDoubles(s *step) {
	out := s.allocate().Floats
	for i, value := range s.args[0].Ints[:len(out)] {
		out[i] = float64(value)
	}
}

// wrap keeps the low bits of a value that a kind has room for, with their sign.
func wrap(value int64, kind schema.Kind) int64 {
	spare := 64 - bitSize(kind)
	return value << spare >> spare
}

// putWhole adds the result of a cast to an integer or an interval, if it fits.
func (s *step) putWhole(value int64, ok bool) error {
	if ok && wrap(value, s.node.Type.Kind) == value {
		return s.putLong(value)
	}
	return sparkError("CAST_OVERFLOW", "%s does not fit in %s; use try_cast to get null instead", s.show(0), typeName(s.node.Type))
}

// putFitted adds a decimal result, if it fits.
func (s *step) putFitted(value decimal128.Num, ok bool) error {
	if !ok {
		return decimalOverflow(s)
	}
	return s.putDecimal(value)
}

func decimalOverflow(s *step) error {
	what := s.showCall()
	if s.node.Op == "cast" {
		what = s.show(0)
	}
	return sparkError("NUMERIC_VALUE_OUT_OF_RANGE", "%s does not fit in %s%s", what, s.node.Type, tryAdvice(s.node.Op))
}

func (s *step) putConvertedInt(value int64) error {
	switch t := s.node.Type; t.Kind {
	case schema.Boolean:
		return s.putBool(value != 0)
	case schema.Float:
		return s.putFloat(float64(float32(value)))
	case schema.Decimal:
		return s.putFitted(decimal.Rescale(decimal128.FromI64(value), 0, t.Precision, t.Scale))
	default:
		return s.putWhole(value, true)
	}
}

func (s *step) putConvertedFloat(value float64) error {
	switch t := s.node.Type; {
	case t.Kind == schema.Boolean:
		return s.putBool(value != 0)
	case t.Kind.IsFloating():
		return s.putFloat(narrowed(value, t.Kind))
	case t.Kind == schema.Decimal && !isFinite(value):
		return nil
	case t.Kind == schema.Decimal:
		return s.putFitted(decimal.FromFloat(value, t.Precision, t.Scale))
	default:
		return s.putWhole(saturate(value), math.Abs(value) <= 1<<63)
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

func (s *step) putConvertedDecimal(value decimal128.Num, scale int) error {
	switch t := s.node.Type; {
	case t.Kind == schema.Boolean:
		return s.putBool(value.Sign() != 0)
	case t.Kind.IsFloating():
		return s.putFloat(decimal.ToFloat(value, scale, bitSize(t.Kind)))
	case t.Kind == schema.Decimal:
		return s.putFitted(decimal.Rescale(value, scale, t.Precision, t.Scale))
	case t.Kind < schema.Long && s.args[0].Type.Precision > mostDigitsInLong:
		// Spark takes a wide decimal through a DOUBLE, which rounds 0.999999999999999999 up.
		return s.putConvertedFloat(decimal.ToFloat(value, scale, 64))
	default:
		return s.putWhole(decimal.ToInt(value, scale))
	}
}

func fromTimestamp(s *step) error {
	if s.node.Type.Kind.IsIntegral() {
		return s.putWhole(datetime.FloorDiv(s.long(0), datetime.MicrosPerSecond), true)
	}
	if t := s.node.Type; t.Kind == schema.Decimal {
		return s.putFitted(decimal.Rescale(decimal128.FromI64(s.long(0)), 6, t.Precision, t.Scale))
	}
	return s.putConvertedFloat(float64(s.long(0)) / 1e6)
}

func toTimestamp(s *step) error {
	switch kind := s.args[0].Type.Kind; {
	case kind == schema.Decimal:
		value, scale := s.decimal(0)
		micros, _ := decimal.Round(value, scale, schema.MaxPrecision, 6, decimal.Down)
		whole, ok := decimal.ToInt(micros, 0)
		return s.putWhole(whole, ok && decimal.Fits(value, min(scale+13, schema.MaxPrecision)))
	case kind.IsFloating() && !isFinite(s.float(0)):
		return invalidInput(s)
	case kind.IsFloating():
		return s.putConvertedFloat(s.float(0) * 1e6)
	}
	micros, ok := multiplyExact(s.long(0), datetime.MicrosPerSecond)
	if !ok {
		micros = saturate(float64(s.long(0)) * 1e6)
	}
	return s.putLong(micros)
}

func smallestUnit(t schema.Type) schema.Unit {
	_, to := t.Units()
	return to
}

// wholeUnits drops the part of an interval that is shorter than the type's smallest unit.
func wholeUnits(value int64, t schema.Type) int64 {
	if unit := smallestUnit(t); unit != schema.Second {
		return value - value%unit.Size()
	}
	return value
}

func fromInterval(s *step) error {
	unit, to := smallestUnit(s.args[0].Type), s.node.Type
	switch {
	case to.Kind.IsInterval():
		return s.putLong(wholeUnits(s.long(0), to))
	case to.Kind == schema.Decimal && unit == schema.Second:
		return s.putConvertedDecimal(decimal128.FromI64(s.long(0)), 6)
	default:
		return s.putConvertedInt(s.long(0) / unit.Size())
	}
}

func toInterval(s *step) error {
	unit := smallestUnit(s.node.Type)
	if s.args[0].Type.Kind != schema.Decimal {
		return s.putWhole(multiplyExact(s.long(0), unit.Size()))
	}
	return s.putWhole(scaleByDecimal(decimal.Multiply, unit.Size(), s, 0))
}
