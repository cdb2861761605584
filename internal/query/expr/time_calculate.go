package expr

import (
	"math"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func timeCalculationFunctions() []*function {
	const fields = "(year INT, month INT, day INT, hour INT, minute INT, second DECIMAL(16,6)"
	return []*function{
		{signature: "date_add(date DATE, days) DATE", aliases: "dateadd", typing: thenMeans(wholeDays, "date + days"), summary: "The date so many days later."},
		{signature: "date_sub(date DATE, days) DATE", typing: thenMeans(wholeDays, "date - days"), summary: "The date so many days earlier."},
		{signature: "datediff(end DATE, start DATE) INT", aliases: "date_diff", summary: "The days from start to end.",
			row: func(s *step) error { return s.putExact(s.long(0)-s.long(1), true) }},
		{signature: "add_months(date DATE, months INT) DATE", summary: "The same day so many months later, or the last of a shorter month.",
			row: func(s *step) error { return s.putExact(datetime.AddMonths(s.long(0), s.long(1)), true) }},
		{signature: "months_between(end TIMESTAMP, start TIMESTAMP, round BOOLEAN = true) DOUBLE", row: monthsBetween, namesDefaults: true,
			summary: "The months from start to end, with a fraction of 31 days, rounded to 8 places."},
		{signature: "timestampadd(unit STRING, amount BIGINT, ts " + anyTimestamp + ")", syntax: "timestampadd(unit, amount BIGINT, ts " + anyTimestamp + ")",
			typing: typeWithUnit, prepare: addUnits, summary: "The time so many units later. The unit is a bare word from MICROSECOND to YEAR."},
		{signature: "timestampdiff(unit STRING, start TIMESTAMP, end TIMESTAMP) BIGINT", syntax: "timestampdiff(unit, start TIMESTAMP, end TIMESTAMP)",
			typing: typeWithUnit, prepare: countUnits, summary: "The whole units between what the job's clocks read at start and at end."},
		{signature: "make_date(year INT, month INT, day INT) DATE", row: makeTime, summary: "That date."},
		{signature: "make_timestamp" + fields + ", zone ZONE?) TIMESTAMP", aliases: "make_timestamp_ltz", row: makeTime, summary: "That time in the zone, or in the job's."},
		{signature: "try_make_timestamp" + fields + ", zone ZONE?) TIMESTAMP", aliases: "try_make_timestamp_ltz", row: makeTime, lenient: true, summary: "make_timestamp, or null if there is no such time."},
		{signature: "make_timestamp_ntz" + fields + ") TIMESTAMP_NTZ", row: makeTime, summary: "That time, without a zone."},
		{signature: "try_make_timestamp_ntz" + fields + ") TIMESTAMP_NTZ", row: makeTime, lenient: true, summary: "make_timestamp_ntz, or null if there is no such time."},
		{signature: "make_dt_interval(days INT = 0, hours INT = 0, minutes INT = 0, seconds DECIMAL(18,6) = 0) INTERVAL DAY TO SECOND",
			row: makeDayTimeInterval, summary: "An interval of that length."},
		{signature: "make_ym_interval(years INT = 0, months INT = 0) INTERVAL YEAR TO MONTH", summary: "An interval of that length.",
			row: func(s *step) error { return s.putExact(s.long(0)*12+s.long(1), true) }},
	}
}

// wholeDays takes the types that cannot lose anything as an INT, and strings.
func wholeDays(b *binding, n *Node) *Node {
	if kind := n.Args[1].Type.Kind; kind.IsNumeric() && kind > schema.Int {
		return b.failf(n.Args[1].Pos, "the days of %s must be INT, not %s; CAST them", n.Op, n.Args[1].Type)
	}
	n.Args[1] = b.coerce(n.Args[1], intType)
	return n
}

func monthsBetween(s *step) error {
	endDays, _ := s.civil(0)
	startDays, _ := s.civil(1)
	endYear, endMonth, endDay := datetime.Civil(endDays).Date()
	startYear, startMonth, startDay := datetime.Civil(startDays).Date()
	months := float64((endYear-startYear)*12 + int(endMonth-startMonth))
	if endDay == startDay || datetime.LastDay(endDays) == endDays && datetime.LastDay(startDays) == startDays {
		return s.putFloat(months)
	}
	// The time of day is the time elapsed since midnight, which a clock change sets apart from the reading.
	endClock, startClock := s.sinceMidnight(0, endDays), s.sinceMidnight(1, startDays)
	const secondsPerDay = 86400
	months += float64(int64(endDay-startDay)*secondsPerDay+endClock-startClock) / (31 * secondsPerDay)
	if s.long(2) != 0 {
		months = math.Floor(months*1e8+0.5) / 1e8
	}
	return s.putFloat(months)
}

// sinceMidnight returns whole seconds.
func (s *step) sinceMidnight(arg int, days int64) int64 {
	return (s.long(arg) - datetime.FromLocal(days*datetime.MicrosPerDay, s.zone())) / datetime.MicrosPerSecond
}

func unitOf(n *Node) (datetime.Unit, bool) {
	name, _ := n.Args[0].text()
	if strings.EqualFold(name, "DAYOFYEAR") && n.Op == "timestampadd" {
		return datetime.Day, true
	}
	return datetime.ParseUnit(name)
}

func typeWithUnit(b *binding, n *Node) *Node {
	if _, ok := unitOf(n); !ok {
		return b.failf(n.Args[0].Pos, "the unit is YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND")
	}
	name, _ := n.Args[0].text()
	if n.Args[0] = textConstant(strings.ToUpper(name), n.Args[0].Pos); n.Op == "timestampadd" {
		n.Type = n.Args[2].Type
	}
	return n
}

func addUnits(n *Node) rowFunc {
	unit, _ := unitOf(n)
	return func(s *step) error {
		amount, zone := s.long(1), s.zoneOf(s.node.Type)
		if unit >= datetime.Month {
			moved, ok := addMonths(s.long(2), wrap(amount, schema.Int)*unit.Months(), zone)
			return s.putTimestamp(moved, ok && wrap(amount, schema.Int) == amount)
		}
		interval, fits := multiplyExact(amount, unit.Micros())
		if unit < datetime.Day {
			zone = time.UTC // Hours are time elapsed, even when they add up to days.
		}
		moved, ok := addDayTime(s.long(2), interval, zone)
		return s.putTimestamp(moved, ok && fits)
	}
}

func countUnits(n *Node) rowFunc {
	unit, _ := unitOf(n)
	return func(s *step) error {
		startDays, startClock := s.civil(1)
		endDays, endClock := s.civil(2)
		if unit < datetime.Month {
			elapsed, ok := datetime.Combine(endDays-startDays, endClock-startClock)
			return s.putExact(elapsed/unit.Micros(), ok)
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
		return s.putLong((slot(endDays) - slot(startDays)) / slots / unit.Months())
	}
}

func makeTime(s *step) error {
	days, ok := datetime.MakeDate(s.int(0), s.int(1), s.int(2))
	var clock int64
	if len(s.args) > 3 {
		seconds, _ := s.decimal(5)
		hour, minute, micros := s.long(3), s.long(4), int64(seconds.LowBits())
		ok = ok && uint64(hour) < 24 && uint64(minute) < 60 && micros >= 0 && micros <= datetime.MicrosPerMinute
		clock = hour*datetime.MicrosPerHour + minute*datetime.MicrosPerMinute + micros
	}
	zone := s.zoneOf(s.node.Type)
	if len(s.args) > 6 && ok {
		var err error
		if zone, err = s.namedZone(6); err != nil {
			return err
		}
	}
	switch {
	case !ok:
		return sparkError("DATETIME_FIELD_OUT_OF_BOUNDS", "there is no such time as %s", s.showCall())
	case s.node.Type.Kind == schema.Date:
		return s.putLong(days)
	default:
		return s.putTimestamp(datetime.Instant(days, clock, zone))
	}
}

func makeDayTimeInterval(s *step) error {
	seconds, _ := s.decimal(3)
	micros, _ := decimal.ToInt(seconds, 0) // Eighteen digits fit.
	return s.putExact(datetime.Combine(s.long(0), s.long(1)*datetime.MicrosPerHour+s.long(2)*datetime.MicrosPerMinute+micros))
}
