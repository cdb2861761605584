package datetime

import (
	"strings"
	"time"
)

// Unit is a length of time to which date_trunc rounds down.
type Unit uint8

// The units, shortest first.
const (
	Microsecond Unit = iota
	Millisecond
	Second
	Minute
	Hour
	Day
	Week
	Month
	Quarter
	Year
)

var unitNames = map[string]Unit{
	"microsecond": Microsecond, "millisecond": Millisecond, "second": Second, "minute": Minute, "hour": Hour,
	"day": Day, "dd": Day, "week": Week, "month": Month, "mon": Month, "mm": Month, "quarter": Quarter,
	"year": Year, "yyyy": Year, "yy": Year,
}

// ParseUnit returns the unit with one of date_trunc's names, in any letter case.
func ParseUnit(name string) (Unit, bool) {
	unit, ok := unitNames[strings.ToLower(name)]
	return unit, ok
}

// Micros returns the usual length of a unit up to Week.
func (u Unit) Micros() int64 {
	micros := [...]int64{
		1, MicrosPerMilli, MicrosPerSecond, MicrosPerMinute, MicrosPerHour, MicrosPerDay, 7 * MicrosPerDay,
	}
	return micros[u]
}

// Months returns the length of a unit from Month up.
func (u Unit) Months() int64 { return [...]int64{1, 3, 12}[u-Month] }

// TruncateDate returns the first day of the week, month, quarter or year that holds a date.
func TruncateDate(days int64, unit Unit) int64 {
	if unit == Week {
		return days - Weekday(days)
	}
	year, month, _ := Civil(days).Date()
	return daysOf(year, month-(month-1)%time.Month(unit.Months()), 1)
}

func truncateLocal(local int64, unit Unit) int64 {
	if unit <= Day {
		return local - FloorMod(local, unit.Micros())
	}
	return TruncateDate(FloorDiv(local, MicrosPerDay), unit) * MicrosPerDay
}

// Truncate is date_trunc: the start, on the zone's clocks, of the unit that holds an instant.
func Truncate(micros int64, unit Unit, zone *time.Location) int64 {
	if unit <= Second || zone == time.UTC {
		return truncateLocal(micros, unit)
	}
	start := truncateLocal(ToLocal(micros, zone), unit)
	if unit <= Day {
		return FromLocalNear(start, micros, zone)
	}
	return FromLocal(start, zone)
}

// EndOf returns the first instant from which Truncate no longer gives what it gives for micros.
// For Day, it is also the end of the date in the zone.
func EndOf(micros int64, unit Unit, zone *time.Location) int64 {
	if unit <= Second {
		return truncateLocal(micros, unit) + unit.Micros()
	}
	start := truncateLocal(ToLocal(micros, zone), unit)
	var next int64
	if unit <= Week {
		next = start + unit.Micros()
	} else {
		next = AddMonths(start/MicrosPerDay, unit.Months()) * MicrosPerDay
	}
	// Near a clock change the next unit could start at either offset. Take the later if the unit lasts until then.
	before, after := offsetsAround(next, zone)
	early, late := next-max(before, after), next-min(before, after)
	lasts := truncateLocal(ToLocal(late-1, zone), unit) == start
	if unit < Day {
		lasts = Truncate(late-1, unit, zone) == Truncate(micros, unit, zone)
	}
	if lasts || early <= micros {
		return late
	}
	return early
}
