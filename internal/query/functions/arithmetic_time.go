package functions

import (
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func isTemporal(k schema.Kind) bool { return isDatetime(k) || k.IsInterval() }

// typeTemporal casts a pair of operands, of which one is a time or an interval, and returns the type of
// the result. It puts a time before what is added to it, and an interval before its factor.
func (o operation) typeTemporal(b *expr.Binding, pair []*expr.Node) (schema.Type, bool) {
	left, right := pair[0].Type.Kind, pair[1].Type.Kind
	if o == add && isDatetime(right) || o == add && right == schema.String || o == multiply && right.IsInterval() {
		pair[0], pair[1], left, right = pair[1], pair[0], right, left
	}
	untyped := right == schema.String || right == schema.Null
	bothAreTimes := isDatetime(right) || isTimestamp(left) && !right.IsInterval() || left == schema.Date && untyped
	switch {
	case o == multiply || o == divide:
		if untyped {
			pair[1] = b.Cast(pair[1], doubleType)
		}
		return schema.Of(left), left.IsInterval() && pair[1].Type.Kind.IsNumeric()
	case o == integerDivide:
		_, ok := expr.CommonType(pair[0].Type, pair[1].Type)
		return longType, ok && b.Unify(pair).Kind.IsInterval()
	case o > divide:
		return nullType, false
	case o == subtract && bothAreTimes:
		return typeTimeDifference(b, pair)
	case isDatetime(left) || left == schema.String:
		return o.typeMovedTime(b, pair)
	default:
		t, ok := expr.CommonType(pair[0].Type, pair[1].Type)
		return t, ok && expr.SameType(b.Unify(pair), t)
	}
}

func typeTimeDifference(b *expr.Binding, pair []*expr.Node) (schema.Type, bool) {
	t, ok := expr.CommonType(pair[0].Type, pair[1].Type)
	if !ok {
		return t, false
	}
	if pair[0].Type.Kind == schema.TimestampNTZ || pair[1].Type.Kind == schema.TimestampNTZ {
		t = ntzType
	}
	pair[0], pair[1] = b.Cast(pair[0], t), b.Cast(pair[1], t)
	if t.Kind == schema.Date {
		return schema.IntervalOf(schema.Day, schema.Day), true
	}
	return schema.Of(schema.DayTimeInterval), true
}

func (o operation) typeMovedTime(b *expr.Binding, pair []*expr.Node) (schema.Type, bool) {
	left, by := pair[0].Type.Kind, pair[1].Type
	switch {
	case by.Kind == schema.DayTimeInterval &&
		(left == schema.String || left == schema.Date && smallestUnit(by) != schema.Day):
		pair[0] = b.Cast(pair[0], timestampType)
	case by.Kind == schema.Null && o == add:
		pair[1] = b.Cast(pair[1], schema.Of(schema.DayTimeInterval))
		return o.typeMovedTime(b, pair)
	case left == schema.Date && !by.Kind.IsInterval():
		if by.Kind != schema.Null && (!by.Kind.IsIntegral() || by.Kind == schema.Long) {
			return dateType, false
		}
		pair[1] = b.Cast(pair[1], intType)
	case left == schema.String || !by.Kind.IsInterval():
		return nullType, false
	}
	return pair[0].Type, true
}

// temporal returns the row function for operands that typeTemporal has cast.
func (o operation) temporal(left, right schema.Kind) expr.RowFunc {
	sign := int64(1)
	if o == subtract {
		sign = -1
	}
	switch {
	case left.IsInterval():
		return o.scaleInterval
	case left == right:
		return timeDifference
	case left == schema.Date && right == schema.YearMonthInterval:
		return func(s *expr.Step) error { return putExact(s, datetime.AddMonths(s.Long(0), sign*s.Long(1)), true) }
	case left == schema.Date && right == schema.DayTimeInterval:
		return func(s *expr.Step) error { return putExact(s, s.Long(0)+sign*(s.Long(1)/datetime.MicrosPerDay), true) }
	case left == schema.Date:
		return func(s *expr.Step) error { return putExact(s, s.Long(0)+sign*s.Long(1), true) }
	case right == schema.YearMonthInterval:
		return func(s *expr.Step) error {
			micros, ok := addMonths(s.Long(0), sign*s.Long(1), zoneOf(s, s.Node.Type))
			return putTimestamp(s, micros, ok)
		}
	default:
		return func(s *expr.Step) error {
			micros, ok := addDayTime(s.Long(0), sign*s.Long(1), zoneOf(s, s.Node.Type))
			return putTimestamp(s, micros, ok)
		}
	}
}

// zoneOf returns the zone in which values of a type are read: the job's for TIMESTAMP, and otherwise none.
func zoneOf(s *expr.Step, t schema.Type) *time.Location {
	if t.Kind == schema.Timestamp {
		return s.Zone()
	}
	return time.UTC
}

// civilTime returns the date and the time of day of a date or timestamp argument.
func civilTime(s *expr.Step, arg int) (days, clock int64) {
	switch s.Args[arg].Type.Kind {
	case schema.Timestamp:
		return datetime.Split(s.Long(arg), s.Zone())
	case schema.Date:
		return s.Long(arg), 0
	default:
		return datetime.Split(s.Long(arg), time.UTC)
	}
}

func putTimestamp(s *expr.Step, micros int64, ok bool) error {
	if !ok {
		return sparkError("DATETIME_OVERFLOW", "%s is outside the range of %s", s.ShowCall(), s.Node.Type)
	}
	return s.PutLong(micros)
}

// moveToDate keeps an instant's time of day, and its offset if that time comes twice on the new date.
func moveToDate(micros, days, clock int64, zone *time.Location) (int64, bool) {
	local, ok := datetime.Combine(days, clock)
	moved, fits := addExact(local, datetime.FromLocalNear(local, micros, zone)-local)
	return moved, ok && fits
}

func addMonths(micros, months int64, zone *time.Location) (int64, bool) {
	days, clock := datetime.Split(micros, zone)
	return moveToDate(micros, datetime.AddMonths(days, months), clock, zone)
}

// addDayTime adds the whole days of an interval on the calendar, and the rest as elapsed time.
func addDayTime(micros, interval int64, zone *time.Location) (int64, bool) {
	wholeDays := interval / datetime.MicrosPerDay
	if wholeDays != 0 && zone != time.UTC {
		days, clock := datetime.Split(micros, zone)
		moved, ok := moveToDate(micros, days+wholeDays, clock, zone)
		sum, fits := addExact(moved, interval%datetime.MicrosPerDay)
		return sum, ok && fits
	}
	return addExact(micros, interval)
}

// timeDifference subtracts what the clocks read, so that a day with a clock change is still one day.
func timeDifference(s *expr.Step) error {
	endDays, endClock := civilTime(s, 0)
	startDays, startClock := civilTime(s, 1)
	result, ok := datetime.Combine(endDays-startDays, endClock-startClock)
	return putExact(s, result, ok)
}

func (o operation) scaleInterval(s *expr.Step) error {
	if !s.Args[1].Type.Kind.IsFloating() {
		factor, _ := exactValue(s, 1)
		if o == divide && factor.Sign() == 0 {
			return o.byZero(s)
		}
		result, ok := scaleByDecimal(decimalFuncs[o], s.Long(0), s, 1)
		return putExact(s, result, ok)
	}
	scaled := float64(s.Long(0)) * s.Float(1)
	if o == divide && s.Float(1) == 0 {
		return o.byZero(s)
	} else if o == divide {
		scaled = float64(s.Long(0)) / s.Float(1)
	}
	return putExact(s, int64(math.Round(scaled)), scaled >= math.MinInt64 && scaled < 1<<63)
}

// exactValue reads an integer or decimal argument as a decimal.
func exactValue(s *expr.Step, arg int) (value decimal128.Num, scale int) {
	if s.Args[arg].Type.Kind == schema.Decimal {
		return s.Decimal(arg)
	}
	return decimal128.FromI64(s.Long(arg)), 0
}

// scaleByDecimal multiplies or divides value by an argument of s, to the nearest whole number.
func scaleByDecimal(compute decimalFunc, value int64, s *expr.Step, arg int) (int64, bool) {
	factor, scale := exactValue(s, arg)
	scaled, ok := compute(decimal128.FromI64(value), 0, factor, scale, schema.MaxPrecision, 0)
	whole, fits := decimal.ToInt(scaled, 0)
	return whole, ok && fits
}
