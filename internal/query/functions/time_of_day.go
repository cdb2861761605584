package functions

import (
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

func timeOfDayFunctions() []*expr.Function {
	const units = "The unit is 'HOUR', 'MINUTE', 'SECOND', 'MILLISECOND' or 'MICROSECOND'."
	return []*expr.Function{
		{
			Signature: "current_time(digits INT = 6)",
			Typing:    typeCurrentTime,
			Varies:    expr.ByBatch,
			Row: func(s *expr.Step) error {
				_, clock := datetime.Split(s.Now(), s.Zone())
				return s.PutLong(datetime.TruncateClock(clock, s.Node.Type.Precision))
			},
			Summary: "The time of day of current_timestamp.",
		},
		{
			Signature: "make_time(hour INT, minute INT, second DECIMAL(16,6)) TIME",
			Row:       makeClock,
			Summary:   "That time of day.",
		},
		{
			Signature: "to_time(text STRING, pattern PATTERN?) TIME",
			Typing:    typeToTime,
			Prepare:   keeping(toClock),
			Summary:   "A time of day read by the pattern, or else cast.",
		},
		{
			Signature: "try_to_time(text STRING, pattern PATTERN?) TIME",
			Typing:    typeToTime,
			Prepare:   keeping(toClock),
			Lenient:   true,
			Summary:   "to_time, or null if the text does not fit.",
		},
		{
			Signature: "time_trunc(unit STRING, time TIME)",
			Typing: func(_ *expr.Binding, n *expr.Node) *expr.Node {
				n.Type = n.Args[1].Type
				return n
			},
			Prepare: withClockUnit(func(s *expr.Step, unit int64) int64 { return s.Long(1) - s.Long(1)%unit }),
			Summary: "The start of the unit. " + units,
		},
		{
			Signature: "time_diff(unit STRING, start TIME, end TIME) BIGINT",
			Prepare:   withClockUnit(func(s *expr.Step, unit int64) int64 { return (s.Long(2) - s.Long(1)) / unit }),
			Summary:   "The whole units from start to end.",
		},
	}
}

func typeCurrentTime(b *expr.Binding, n *expr.Node) *expr.Node {
	digits, isConstant := n.Args[0].Constant()
	if !isConstant || digits.IsNull(0) || uint64(digits.Ints[0]) > schema.TimeDigits {
		return b.Failf(n.Pos, "the digits of current_time must be a constant from 0 to %d", schema.TimeDigits)
	}
	n.Type = schema.TimeOf(int(digits.Ints[0]))
	return n
}

func makeClock(s *expr.Step) error {
	clock, ok := clockOf(s, 0)
	if seconds, _ := s.Decimal(2); !ok || int64(seconds.LowBits()) == datetime.MicrosPerMinute {
		return noSuchTime(s)
	}
	return s.PutLong(clock)
}

func toClock(s *expr.Step, patterns *memo[*datetime.Pattern]) error {
	parse := datetime.ParseClock
	if len(s.Args) > 1 {
		pattern, err := patterns.get(s.Bytes(1), datetime.CompilePattern)
		if err != nil {
			return err
		}
		parse = pattern.ParseClock
	}
	clock, ok := parse(s.Bytes(0))
	if !ok {
		return sparkError("CANNOT_PARSE_TIME", "%s is no time of day; use try_to_time to get null instead",
			s.ShowCall())
	}
	return s.PutLong(clock)
}

// withClockUnit gives compute the microseconds in the unit that the first argument names.
func withClockUnit(compute func(s *expr.Step, unit int64) int64) func(*expr.Node) expr.RowFunc {
	return keeping(func(s *expr.Step, units *memo[datetime.Unit]) error {
		unit, err := units.get(s.Bytes(0), truncationUnit)
		if err != nil || unit >= datetime.Day {
			return sparkError("INVALID_PARAMETER_VALUE.TIME_UNIT",
				"%s is not HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND", s.Show(0))
		}
		return s.PutLong(compute(s, unit.Micros()))
	})
}

// typeClock is typeTemporal for a pair of which one is a time of day.
func (o operation) typeClock(b *expr.Binding, pair []*expr.Node) (schema.Type, bool) {
	if o == add && pair[0].Type.Kind != schema.Time {
		pair[0], pair[1] = pair[1], pair[0]
	}
	if o == add && pair[1].Type.Kind == schema.Null {
		pair[1] = b.Cast(pair[1], schema.Of(schema.DayTimeInterval))
	}
	moved, by := pair[0].Type, pair[1].Type
	if moved.Kind == schema.Time && by.Kind == schema.DayTimeInterval {
		if smallestUnit(by) == schema.Second {
			moved = timeType
		}
		return moved, o == add || o == subtract
	}
	common, ok := expr.CommonType(moved, by)
	return schema.IntervalOf(schema.Hour, schema.Second), ok && o == subtract && b.Unify(pair).Kind == common.Kind
}

func (o operation) moveClock(s *expr.Step) error {
	by := s.Long(1)
	if o == subtract {
		by = -by
	}
	moved, fits := addExact(s.Long(0), by)
	if s.Node.Type.Kind == schema.Time && (!fits || moved < 0 || moved >= datetime.MicrosPerDay) {
		return sparkError("DATETIME_OVERFLOW", "%s is on another day", s.ShowCall())
	}
	return s.PutLong(moved)
}

// typeMadeTimestamp takes the six fields of a time, or a date and a time of day. A zone may follow either.
func typeMadeTimestamp(b *expr.Binding, n *expr.Node) *expr.Node {
	wanted := []schema.Type{dateType, timeType}
	if len(n.Args) > len(wanted)+1 {
		wanted = []schema.Type{intType, intType, intType, intType, intType, schema.DecimalOf(16, 6)}
	}
	zones := int(bit(n.Type.Kind == schema.Timestamp))
	if len(n.Args) == 1 && zones == 1 {
		n.Args = append(n.Args, expr.IntConstant(timeType, 0, n.Pos))
	}
	if len(n.Args) < len(wanted) || len(n.Args) > len(wanted)+zones {
		return b.Failf(n.Pos, "%s cannot take %d arguments; write it as %s", n.Op, len(n.Args), n.Function.Syntax)
	}
	for i, t := range wanted {
		n.Args[i] = b.Coerce(n.Args[i], t)
	}
	if zone := len(wanted); zone < len(n.Args) {
		n.Args[zone] = b.Coerce(n.Args[zone], stringType)
		b.CheckText(n.Args[zone], checkWith(datetime.LoadZone))
	}
	return n
}
