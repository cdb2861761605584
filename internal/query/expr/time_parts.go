package expr

import (
	"errors"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// anyTimestamp is the type of an argument that keeps its zone, or its lack of one.
const anyTimestamp = "TIMESTAMP|TIMESTAMP_NTZ"

func timePartFunctions() []*function {
	ofDate := func(name, aliases string, part func(time.Time) int, summary string) *function {
		return &function{signature: name + "(date DATE) INT", aliases: aliases, summary: summary,
			row: func(s *step) error { return s.putInt(part(datetime.Civil(s.long(0)))) }}
	}
	ofClock := func(name string, unit int64, summary string) *function {
		return &function{signature: name + "(ts " + anyTimestamp + ") INT", summary: summary, row: func(s *step) error {
			_, clock := s.civil(0)
			return s.putLong(clock / unit % 60)
		}}
	}
	return []*function{
		ofDate("year", "", time.Time.Year, "The year."),
		ofDate("quarter", "", func(t time.Time) int { return int(t.Month()+2) / 3 }, "The quarter, 1 to 4."),
		ofDate("month", "", func(t time.Time) int { return int(t.Month()) }, "The month, 1 to 12."),
		ofDate("day", "dayofmonth", time.Time.Day, "The day of the month."),
		ofDate("dayofyear", "", time.Time.YearDay, "The day of the year, from 1."),
		ofDate("dayofweek", "", func(t time.Time) int { return int(t.Weekday()) + 1 }, "1 for Sunday to 7 for Saturday."),
		ofDate("weekday", "", func(t time.Time) int { return int(t.Weekday()+6) % 7 }, "0 for Monday to 6 for Sunday."),
		ofDate("weekofyear", "", func(t time.Time) int { _, week := t.ISOWeek(); return week }, "The ISO week, 1 to 53."),
		{signature: "dayname(date DATE) STRING", summary: "Mon to Sun.",
			row: func(s *step) error { return s.putString(datetime.Civil(s.long(0)).Weekday().String()[:3]) }},
		{signature: "monthname(date DATE) STRING", summary: "Jan to Dec.",
			row: func(s *step) error { return s.putString(datetime.Civil(s.long(0)).Month().String()[:3]) }},
		ofClock("hour", datetime.MicrosPerHour, "The hour, 0 to 23."),
		ofClock("minute", datetime.MicrosPerMinute, "The minute."),
		ofClock("second", datetime.MicrosPerSecond, "The whole second."),
		{signature: "date_part(field STRING, source)", aliases: "datepart extract", typing: typeDatePart, prepare: datePart,
			summary: "The YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DOW, DOW_ISO, DOY, HOUR, MINUTE or SECOND (with its fraction) " +
				"of a time, or a field of an interval; also `extract(field FROM source)`."},
		{signature: "date_trunc(unit STRING, ts TIMESTAMP) TIMESTAMP", row: truncateTimestamp,
			summary: "The start of the year, quarter, month, week, day, hour, minute, second or millisecond; null for another unit."},
		{signature: "trunc(date DATE, unit STRING) DATE", row: truncateDate, summary: "The first day of the year, quarter, month or week; null for another unit."},
		{signature: "last_day(date DATE) DATE", row: func(s *step) error { return s.putExact(datetime.LastDay(s.long(0)), true) }, summary: "The last day of the month."},
		{signature: "next_day(date DATE, weekday STRING) DATE", row: nextDay, summary: "The first later date on that day of the week, such as 'Mon'."},
		{signature: "window_time(window STRUCT)", typing: typeWindowTime, summary: "The last microsecond of a window."},
	}
}

// fieldUnits holds the names of the fields that intervals have too.
var fieldUnits = func() map[string]schema.Unit {
	byName := map[string]schema.Unit{}
	for unit, names := range map[schema.Unit]string{
		schema.Year: "year y years yr yrs", schema.Month: "month mon mons months", schema.Day: "day d days",
		schema.Hour: "hour h hours hr hrs", schema.Minute: "minute m min mins minutes", schema.Second: "second s sec seconds secs",
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = unit
		}
	}
	return byName
}()

// calendarFields says what the other fields mean.
var calendarFields = map[string]string{
	"quarter": "quarter(source)", "qtr": "quarter(source)", "doy": "dayofyear(source)",
	"week": "weekofyear(source)", "w": "weekofyear(source)", "weeks": "weekofyear(source)",
	"dayofweek": "dayofweek(source)", "dow": "dayofweek(source)", "dayofweek_iso": "weekday(source) + 1", "dow_iso": "weekday(source) + 1",
	"yearofweek": "year(date_add(source, 3 - weekday(source)))",
}

func typeDatePart(b *binding, n *Node) *Node {
	field, source := strings.ToLower(b.constantText(n, 0, "the field")), n.Args[1].Type
	unit := fieldUnits[field]
	switch from, to := source.Units(); {
	case source.Kind.IsInterval() && (unit < from || unit > to):
		return b.failf(n.Pos, "%s has no field %q", typeName(source), field)
	case unit == schema.Second:
		if n.Type = schema.DecimalOf(8, 6); !source.Kind.IsInterval() && source.Kind != schema.TimestampNTZ {
			n.Args[1] = b.coerce(n.Args[1], timestampType)
		}
	case source.Kind.IsInterval() && (unit == schema.Year || unit == schema.Day):
		n.Type = intType
	case source.Kind.IsInterval():
		n.Type = schema.Of(schema.Byte)
	case unit != 0:
		return b.apply(n.Pos, strings.ToLower(unit.String()), n.Args[1])
	case calendarFields[field] != "":
		return means(calendarFields[field])(b, n)
	default:
		return b.failf(n.Pos, "there is no field %q; the fields are YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DOW, DOW_ISO, DOY, HOUR, MINUTE and SECOND", field)
	}
	return n
}

// datePart takes a field from an interval, or the seconds from a timestamp.
func datePart(n *Node) rowFunc {
	field, _ := n.Args[0].text()
	unit := fieldUnits[strings.ToLower(field)]
	return func(s *step) error {
		value := s.long(1)
		if isTimestamp(s.args[1].Type.Kind) {
			_, value = s.civil(1)
		}
		switch unit {
		case schema.Second:
			return s.putDecimal(decimal128.FromI64(value % datetime.MicrosPerMinute))
		case schema.Year, schema.Day:
			return s.putLong(value / unit.Size())
		default:
			return s.putLong(value % (unit - 1).Size() / unit.Size())
		}
	}
}

// unit reads an argument that names a unit to truncate to.
func (s *step) unit(arg int) (datetime.Unit, bool) {
	unit, err := s.truncations.get(s.bytes(arg), func(name string) (datetime.Unit, error) {
		if unit, ok := datetime.ParseUnit(name); ok {
			return unit, nil
		}
		return 0, errors.ErrUnsupported
	})
	return unit, err == nil
}

func truncateTimestamp(s *step) error {
	unit, ok := s.unit(0)
	if !ok {
		return nil
	}
	start := datetime.Truncate(s.long(1), unit, s.zone())
	return s.putTimestamp(start, s.long(1) >= 0 || start < datetime.MicrosPerDay)
}

func truncateDate(s *step) error {
	if unit, ok := s.unit(1); ok && unit >= datetime.Week {
		return s.putExact(datetime.TruncateDate(s.long(0), unit), true)
	}
	return nil
}

func nextDay(s *step) error {
	name := s.string(1)
	for days := s.long(0) + 1; days <= s.long(0)+7; days++ {
		full := datetime.Civil(days).Weekday().String()
		if strings.EqualFold(name, full) || strings.EqualFold(name, full[:3]) || strings.EqualFold(name, full[:2]) {
			return s.putExact(days, true)
		}
	}
	return sparkError("ILLEGAL_DAY_OF_WEEK", "%s is not a day of the week", s.show(1))
}

func typeWindowTime(b *binding, n *Node) *Node {
	if end := schema.Index(n.Type.Fields, "end"); end < 0 || !isTimestamp(n.Type.Fields[end].Type.Kind) {
		return b.failf(n.Pos, "window_time takes the window or session_window of a GROUP BY")
	}
	return means("window.end - INTERVAL 1 MICROSECOND")(b, n)
}
