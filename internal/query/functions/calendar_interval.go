package functions

import (
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func calendarIntervalFunctions() []*expr.Function {
	const parts = "(years INT = 0, months INT = 0, weeks INT = 0, days INT = 0, hours INT = 0, minutes INT = 0, " +
		"seconds DECIMAL(18,6) = 0)"
	return []*expr.Function{
		{
			Signature:     "make_interval" + parts,
			Typing:        returning(schema.Of(schema.CalendarInterval)),
			Row:           makeInterval,
			NamesDefaults: true,
			Summary: "An interval of months, days and time, to add to a time or to another. No sink " +
				"can hold one.",
		},
		{
			Signature:     "try_make_interval" + parts,
			Typing:        returning(schema.Of(schema.CalendarInterval)),
			Row:           makeInterval,
			NamesDefaults: true,
			Lenient:       true,
			Summary:       "make_interval, or null if it overflows.",
		},
	}
}

func makeInterval(s *expr.Step) error {
	seconds, _ := s.Decimal(6)
	micros, _ := decimal.ToInt(seconds, 0) // Eighteen digits fit, even with the hours and minutes.
	micros += s.Long(4)*datetime.MicrosPerHour + s.Long(5)*datetime.MicrosPerMinute
	years, weeks := 12*s.Long(0), 7*s.Long(2)
	fits := years == int64(int32(years)) && weeks == int64(int32(weeks))
	return putSpan(s, datetime.Span{Months: years + s.Long(1), Days: weeks + s.Long(3), Micros: micros}, fits)
}

func putSpan(s *expr.Step, span datetime.Span, fits bool) error {
	if !fits || span.Months != int64(int32(span.Months)) || span.Days != int64(int32(span.Days)) {
		return sparkError("ARITHMETIC_OVERFLOW", "%s is too long for an interval", s.ShowCall())
	}
	return s.PutAppended(span.AppendStored(s.Out.Bytes))
}

// typeCalendar is typeTemporal for a pair of which one is a calendar interval.
func (o operation) typeCalendar(b *expr.Binding, pair []*expr.Node) (schema.Type, bool) {
	if o == add && pair[1].Type.Kind != schema.CalendarInterval {
		pair[0], pair[1] = pair[1], pair[0]
	}
	if pair[0].Type.Kind == schema.String {
		pair[0] = b.Cast(pair[0], timestampType)
	}
	moved := pair[0].Type
	isMovable := isDatetime(moved.Kind) || moved.Kind == schema.CalendarInterval
	return moved, isMovable && (o == add || o == subtract) && pair[1].Type.Kind == schema.CalendarInterval
}

// moveBySpan adds the months, then the days, and then the time.
func (o operation) moveBySpan(s *expr.Step) error {
	by := datetime.SpanOf(s.Bytes(1))
	if o == subtract {
		by = datetime.Span{Months: -by.Months, Days: -by.Days, Micros: -by.Micros}
	}
	switch s.Node.Type.Kind {
	case schema.CalendarInterval:
		span := datetime.SpanOf(s.Bytes(0))
		micros, fits := addExact(span.Micros, by.Micros)
		return putSpan(s, datetime.Span{Months: span.Months + by.Months, Days: span.Days + by.Days, Micros: micros},
			fits)
	case schema.Date:
		if by.Micros != 0 {
			return sparkError("INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION",
				"a DATE moves by whole days; CAST it to TIMESTAMP")
		}
		return putExact(s, datetime.AddMonths(s.Long(0), by.Months)+by.Days, true)
	default:
		zone := zoneOf(s, s.Node.Type)
		micros, monthsFit := addMonths(s.Long(0), by.Months, zone)
		days, clock := datetime.Split(micros, zone)
		micros, daysFit := moveToDate(micros, days+by.Days, clock, zone)
		micros, fits := addExact(micros, by.Micros)
		return putTimestamp(s, micros, monthsFit && daysFit && fits)
	}
}
