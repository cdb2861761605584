package functions

import (
	"math"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func timeCalculationFunctions() []*expr.Function {
	made := func(name, aliases, zone, result, summary string) *expr.Function {
		return &expr.Function{
			Signature: name + "(part, more...) " + result,
			Syntax:    name + "(year, month, day, hour, minute, second" + zone + ")",
			Aliases:   aliases,
			Typing:    typeMadeTimestamp,
			Row:       makeTimestamp,
			Lenient:   strings.HasPrefix(name, "try_"),
			Summary:   summary,
		}
	}
	return []*expr.Function{
		{
			Signature: "date_add(date DATE, days) DATE",
			Aliases:   "dateadd",
			Typing:    thenMeans(wholeDays, "date + days"),
			Summary:   "The date so many days later.",
		},
		{
			Signature: "date_sub(date DATE, days) DATE",
			Typing:    thenMeans(wholeDays, "date - days"),
			Summary:   "The date so many days earlier.",
		},
		{
			Signature: "datediff(end DATE, start DATE) INT",
			Aliases:   "date_diff",
			Row:       func(s *expr.Step) error { return putExact(s, s.Long(0)-s.Long(1), true) },
			Summary:   "The days from start to end.",
		},
		{
			Signature: "add_months(date DATE, months INT) DATE",
			Row:       func(s *expr.Step) error { return putExact(s, datetime.AddMonths(s.Long(0), s.Long(1)), true) },
			Summary:   "The same day so many months later, or the last of a shorter month.",
		},
		{
			Signature:     "months_between(end TIMESTAMP, start TIMESTAMP, round BOOLEAN = true) DOUBLE",
			Row:           monthsBetween,
			NamesDefaults: true,
			Summary:       "The months from start to end, with a fraction of 31 days, rounded to 8 places.",
		},
		{
			Signature: "timestampadd(unit STRING, amount BIGINT, ts " + anyTimestamp + ")",
			Syntax:    "timestampadd(unit, amount BIGINT, ts " + anyTimestamp + ")",
			Typing:    typeWithUnit,
			Prepare:   addUnits,
			Summary:   "The time so many units later. The unit is a bare word from MICROSECOND to YEAR.",
		},
		{
			Signature: "timestampdiff(unit STRING, start TIMESTAMP, end TIMESTAMP) BIGINT",
			Syntax:    "timestampdiff(unit, start TIMESTAMP, end TIMESTAMP)",
			Typing:    typeWithUnit,
			Prepare:   countUnits,
			Summary:   "The whole units between what the job's clocks read at start and at end.",
		},
		{Signature: "make_date(year INT, month INT, day INT) DATE", Row: makeDate, Summary: "That date."},
		made("make_timestamp", "make_timestamp_ltz", "[, zone]", "TIMESTAMP",
			"That time in the zone, or in the job's. A DATE and a TIME may stand for the six fields."),
		made("try_make_timestamp", "try_make_timestamp_ltz", "[, zone]", "TIMESTAMP",
			"make_timestamp, or null if there is no such time."),
		made("make_timestamp_ntz", "", "", "TIMESTAMP_NTZ", "That time, without a zone."),
		made("try_make_timestamp_ntz", "", "", "TIMESTAMP_NTZ",
			"make_timestamp_ntz, or null if there is no such time."),
		{
			Signature: "make_dt_interval(days INT = 0, hours INT = 0, minutes INT = 0, " +
				"seconds DECIMAL(18,6) = 0) INTERVAL DAY TO SECOND",
			Row:     makeDayTimeInterval,
			Summary: "An interval of that length.",
		},
		{
			Signature: "make_ym_interval(years INT = 0, months INT = 0) INTERVAL YEAR TO MONTH",
			Row:       func(s *expr.Step) error { return putExact(s, s.Long(0)*12+s.Long(1), true) },
			Summary:   "An interval of that length.",
		},
	}
}

// wholeDays takes the types that cannot lose anything as an INT, and strings.
func wholeDays(b *expr.Binding, n *expr.Node) *expr.Node {
	kind := n.Args[1].Type.Kind
	if kind.IsNumeric() && kind > schema.Int {
		return b.Failf(n.Args[1].Pos, "the days of %s must be INT, not %s; CAST them", n.Op, n.Args[1].Type)
	}
	n.Args[1] = b.Coerce(n.Args[1], intType)
	return n
}

func monthsBetween(s *expr.Step) error {
	endDays, _ := civilTime(s, 0)
	startDays, _ := civilTime(s, 1)
	endYear, endMonth, endDay := datetime.Civil(endDays).Date()
	startYear, startMonth, startDay := datetime.Civil(startDays).Date()
	months := float64((endYear-startYear)*12 + int(endMonth-startMonth))
	if endDay == startDay || datetime.LastDay(endDays) == endDays && datetime.LastDay(startDays) == startDays {
		return s.PutFloat(months)
	}
	// The time of day is the time elapsed since midnight, which a clock change sets apart from the reading.
	endClock := sinceMidnight(s, 0, endDays)
	startClock := sinceMidnight(s, 1, startDays)
	const secondsPerDay = 86400
	months += float64(int64(endDay-startDay)*secondsPerDay+endClock-startClock) / (31 * secondsPerDay)
	if s.Long(2) != 0 {
		months = math.Floor(months*1e8+0.5) / 1e8
	}
	return s.PutFloat(months)
}

// sinceMidnight returns whole seconds.
func sinceMidnight(s *expr.Step, arg int, days int64) int64 {
	return (s.Long(arg) - datetime.FromLocal(days*datetime.MicrosPerDay, s.Zone())) / datetime.MicrosPerSecond
}

func unitOf(n *expr.Node) (datetime.Unit, bool) {
	name, _ := n.Args[0].Text()
	if strings.EqualFold(name, "DAYOFYEAR") && n.Op == "timestampadd" {
		return datetime.Day, true
	}
	return datetime.ParseUnit(name)
}

func typeWithUnit(b *expr.Binding, n *expr.Node) *expr.Node {
	if _, ok := unitOf(n); !ok {
		return b.Failf(n.Args[0].Pos,
			"the unit is YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND")
	}
	name, _ := n.Args[0].Text()
	n.Args[0] = expr.Text(strings.ToUpper(name), n.Args[0].Pos)
	if n.Op == "timestampadd" {
		n.Type = n.Args[2].Type
	}
	return n
}

func addUnits(n *expr.Node) expr.RowFunc {
	unit, _ := unitOf(n)
	return func(s *expr.Step) error {
		amount, zone := s.Long(1), zoneOf(s, s.Node.Type)
		if unit >= datetime.Month {
			moved, ok := addMonths(s.Long(2), wrap(amount, schema.Int)*unit.Months(), zone)
			return putTimestamp(s, moved, ok && wrap(amount, schema.Int) == amount)
		}
		interval, fits := multiplyExact(amount, unit.Micros())
		if unit < datetime.Day {
			zone = time.UTC // Hours are time elapsed, even when they add up to days.
		}
		moved, ok := addDayTime(s.Long(2), interval, zone)
		return putTimestamp(s, moved, ok && fits)
	}
}

func countUnits(n *expr.Node) expr.RowFunc {
	unit, _ := unitOf(n)
	return func(s *expr.Step) error {
		startDays, startClock := civilTime(s, 1)
		endDays, endClock := civilTime(s, 2)
		if unit < datetime.Month {
			elapsed, ok := datetime.Combine(endDays-startDays, endClock-startClock)
			return putExact(s, elapsed/unit.Micros(), ok)
		}
		// The last day counts only if it is whole.
		if endDays > startDays && endClock < startClock {
			endDays--
		} else if endDays < startDays && endClock > startClock {
			endDays++
		}
		const slots = 32 // For each month, so that its days never reach the next.
		slot := func(days int64) int64 {
			year, month, day := datetime.Civil(days).Date()
			return int64((year*12+int(month))*slots + day)
		}
		return s.PutLong((slot(endDays) - slot(startDays)) / slots / unit.Months())
	}
}

func noSuchTime(s *expr.Step) error {
	return sparkError("DATETIME_FIELD_OUT_OF_BOUNDS", "there is no such time as %s", s.ShowCall())
}

func makeDate(s *expr.Step) error {
	days, ok := datetime.MakeDate(s.Int(0), s.Int(1), s.Int(2))
	if !ok {
		return noSuchTime(s)
	}
	return s.PutLong(days)
}

// clockOf reads an hour, a minute and a second from three arguments. The second may be 60.
func clockOf(s *expr.Step, first int) (clock int64, ok bool) {
	seconds, _ := s.Decimal(first + 2)
	hour := s.Long(first)
	minute := s.Long(first + 1)
	micros := int64(seconds.LowBits())
	ok = uint64(hour) < 24 && uint64(minute) < 60 && micros >= 0 && micros <= datetime.MicrosPerMinute
	return hour*datetime.MicrosPerHour + minute*datetime.MicrosPerMinute + micros, ok
}

func makeTimestamp(s *expr.Step) (err error) {
	days, clock, fields := s.Long(0), s.Long(1), 2
	if s.Args[0].Type.Kind != schema.Date {
		var isDate, isClock bool
		days, isDate = datetime.MakeDate(s.Int(0), s.Int(1), s.Int(2))
		clock, isClock = clockOf(s, 3)
		if !isDate || !isClock {
			return noSuchTime(s)
		}
		fields = 6
	}
	zone := zoneOf(s, s.Node.Type)
	if len(s.Args) > fields {
		if zone, err = namedZone(s, fields); err != nil {
			return err
		}
	}
	micros, ok := datetime.Instant(days, clock, zone)
	return putTimestamp(s, micros, ok)
}

func makeDayTimeInterval(s *expr.Step) error {
	seconds, _ := s.Decimal(3)
	micros, _ := decimal.ToInt(seconds, 0) // Eighteen digits fit.
	micros += s.Long(1)*datetime.MicrosPerHour + s.Long(2)*datetime.MicrosPerMinute
	result, ok := datetime.Combine(s.Long(0), micros)
	return putExact(s, result, ok)
}
