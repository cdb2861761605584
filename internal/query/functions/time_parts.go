package functions

import (
	"errors"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// anyTimestamp is the type of an argument that keeps its zone, or its lack of one.
const anyTimestamp = "TIMESTAMP|TIMESTAMP_NTZ"

func timePartFunctions() []*expr.Function {
	ofDate := func(name, aliases string, part func(time.Time) int, summary string) *expr.Function {
		return &expr.Function{
			Signature: name + "(date DATE) INT",
			Aliases:   aliases,
			Row:       func(s *expr.Step) error { return s.PutInt(part(datetime.Civil(s.Long(0)))) },
			Summary:   summary,
		}
	}
	ofClock := func(name string, unit int64, summary string) *expr.Function {
		return &expr.Function{
			Signature: name + "(ts " + anyTimestamp + "|TIME) INT",
			Row: func(s *expr.Step) error {
				_, clock := civilTime(s, 0)
				return s.PutLong(clock / unit % 60)
			},
			Summary: summary,
		}
	}
	return []*expr.Function{
		ofDate("year", "", time.Time.Year, "The year."),
		ofDate("quarter", "", func(t time.Time) int { return int(t.Month()+2) / 3 }, "The quarter, 1 to 4."),
		ofDate("month", "", func(t time.Time) int { return int(t.Month()) }, "The month, 1 to 12."),
		ofDate("day", "dayofmonth", time.Time.Day, "The day of the month."),
		ofDate("dayofyear", "", time.Time.YearDay, "The day of the year, from 1."),
		ofDate("dayofweek", "", func(t time.Time) int { return int(t.Weekday()) + 1 },
			"1 for Sunday to 7 for Saturday."),
		ofDate("weekday", "", func(t time.Time) int { return int(t.Weekday()+6) % 7 }, "0 for Monday to 6 for Sunday."),
		ofDate("weekofyear", "", func(t time.Time) int {
			_, week := t.ISOWeek()
			return week
		}, "The ISO week, 1 to 53."),
		{
			Signature: "dayname(date DATE) STRING",
			Row: func(s *expr.Step) error {
				return s.PutString(datetime.Civil(s.Long(0)).Weekday().String()[:3])
			},
			Summary: "Mon to Sun.",
		},
		{
			Signature: "monthname(date DATE) STRING",
			Row:       func(s *expr.Step) error { return s.PutString(datetime.Civil(s.Long(0)).Month().String()[:3]) },
			Summary:   "Jan to Dec.",
		},
		ofClock("hour", datetime.MicrosPerHour, "The hour, 0 to 23."),
		ofClock("minute", datetime.MicrosPerMinute, "The minute."),
		ofClock("second", datetime.MicrosPerSecond, "The whole second."),
		{
			Signature: "date_part(field STRING, source)",
			Aliases:   "datepart extract",
			Typing:    typeDatePart,
			Prepare:   datePart,
			Summary: "The YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DOW, DOW_ISO, DOY, HOUR, " +
				"MINUTE or SECOND (with its fraction) of a time, or a field of an interval; " +
				"also `extract(field FROM source)`.",
		},
		{
			Signature: "date_trunc(unit STRING, ts TIMESTAMP) TIMESTAMP",
			Prepare:   truncateTimestamp,
			Summary: "The start of the year, quarter, month, week, day, hour, minute, second or millisecond; " +
				"null for another unit.",
		},
		{
			Signature: "trunc(date DATE, unit STRING) DATE",
			Prepare:   keeping(truncateDate),
			Summary:   "The first day of the year, quarter, month or week; null for another unit.",
		},
		{
			Signature: "last_day(date DATE) DATE",
			Row:       func(s *expr.Step) error { return putExact(s, datetime.LastDay(s.Long(0)), true) },
			Summary:   "The last day of the month.",
		},
		{
			Signature: "next_day(date DATE, weekday STRING) DATE",
			Row:       nextDay,
			Summary:   "The first later date on that day of the week, such as 'Mon'.",
		},
		{Signature: "window_time(window STRUCT)", Typing: typeWindowTime, Summary: "The last microsecond of a window."},
	}
}

// fieldUnits holds the names of the fields that intervals have too.
var fieldUnits = func() map[string]schema.Unit {
	byName := map[string]schema.Unit{}
	for unit, names := range map[schema.Unit]string{
		schema.Year: "year y years yr yrs", schema.Month: "month mon mons months", schema.Day: "day d days",
		schema.Hour: "hour h hours hr hrs", schema.Minute: "minute m min mins minutes",
		schema.Second: "second s sec seconds secs",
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
	"dayofweek": "dayofweek(source)", "dow": "dayofweek(source)", "dayofweek_iso": "weekday(source) + 1",
	"dow_iso":    "weekday(source) + 1",
	"yearofweek": "year(date_add(source, 3 - weekday(source)))",
}

func typeDatePart(b *expr.Binding, n *expr.Node) *expr.Node {
	field := strings.ToLower(b.ConstantText(n, 0, "the field"))
	source := n.Args[1].Type
	unit := fieldUnits[field]
	from, to := source.Units()
	switch {
	case source.Kind.IsInterval() && (unit < from || unit > to), source.Kind == schema.Time && unit < schema.Hour:
		return b.Failf(n.Pos, "%s has no field %q", expr.TypeName(source), field)
	case unit == schema.Second:
		n.Type = schema.DecimalOf(8, 6)
		if !source.Kind.IsInterval() && source.Kind != schema.TimestampNTZ && source.Kind != schema.Time {
			n.Args[1] = b.Coerce(n.Args[1], timestampType)
		}
	case source.Kind.IsInterval() && (unit == schema.Year || unit == schema.Day):
		n.Type = intType
	case source.Kind.IsInterval():
		n.Type = schema.Of(schema.Byte)
	case unit != 0:
		return b.Apply(n.Pos, strings.ToLower(unit.String()), n.Args[1])
	case calendarFields[field] != "":
		return expr.Means(calendarFields[field])(b, n)
	default:
		return b.Failf(n.Pos, "there is no field %q; the fields are YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, "+
			"DOW, DOW_ISO, DOY, HOUR, MINUTE and SECOND", field)
	}
	return n
}

// datePart takes a field from an interval, or the seconds from a timestamp.
func datePart(n *expr.Node) expr.RowFunc {
	field, _ := n.Args[0].Text()
	unit := fieldUnits[strings.ToLower(field)]
	return func(s *expr.Step) error {
		value := s.Long(1)
		if isTimestamp(s.Args[1].Type.Kind) {
			_, value = civilTime(s, 1)
		}
		switch unit {
		case schema.Second:
			return s.PutDecimal(decimal128.FromI64(value % datetime.MicrosPerMinute))
		case schema.Year, schema.Day:
			return s.PutLong(value / unit.Size())
		default:
			return s.PutLong(value % (unit - 1).Size() / unit.Size())
		}
	}
}

// truncationUnit fails for a name that is not that of a unit.
func truncationUnit(name string) (datetime.Unit, error) {
	if unit, ok := datetime.ParseUnit(name); ok {
		return unit, nil
	}
	return 0, errors.ErrUnsupported
}

func truncateTimestamp(*expr.Node) expr.RowFunc {
	var units memo[datetime.Unit]
	return func(s *expr.Step) error {
		if unit, err := units.get(s.Bytes(0), truncationUnit); err == nil {
			start := datetime.Truncate(s.Long(1), unit, s.Zone())
			return putTimestamp(s, start, s.Long(1) >= 0 || start < datetime.MicrosPerDay)
		}
		return nil
	}
}

func truncateDate(s *expr.Step, units *memo[datetime.Unit]) error {
	unit, err := units.get(s.Bytes(1), truncationUnit)
	if err == nil && unit >= datetime.Week {
		return putExact(s, datetime.TruncateDate(s.Long(0), unit), true)
	}
	return nil
}

func nextDay(s *expr.Step) error {
	name := string(s.Bytes(1))
	for days := s.Long(0) + 1; days <= s.Long(0)+7; days++ {
		full := datetime.Civil(days).Weekday().String()
		if strings.EqualFold(name, full) || strings.EqualFold(name, full[:3]) || strings.EqualFold(name, full[:2]) {
			return putExact(s, days, true)
		}
	}
	return sparkError("ILLEGAL_DAY_OF_WEEK", "%s is not a day of the week", s.Show(1))
}

func typeWindowTime(b *expr.Binding, n *expr.Node) *expr.Node {
	end := schema.Index(n.Type.Fields, "end")
	if end < 0 || !isTimestamp(n.Type.Fields[end].Type.Kind) {
		return b.Failf(n.Pos, "window_time takes the window or session_window of a GROUP BY")
	}
	return expr.Means("window.end - INTERVAL 1 MICROSECOND")(b, n)
}
