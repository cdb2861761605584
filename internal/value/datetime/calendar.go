// Package datetime does Spark's calendar work: parsing, time zones, date
// patterns and truncation.
//
// Instants are microseconds since 1970 in UTC, and dates are days since 1970,
// both in the proleptic Gregorian calendar. A "local" value is a wall-clock
// reading counted in the same way as if it were UTC, as TIMESTAMP_NTZ is.
package datetime

import (
	"math"
	"time"
)

// Lengths in microseconds.
const (
	MicrosPerMilli  int64 = 1000
	MicrosPerSecond       = 1000 * MicrosPerMilli
	MicrosPerMinute       = 60 * MicrosPerSecond
	MicrosPerHour         = 60 * MicrosPerMinute
	MicrosPerDay          = 24 * MicrosPerHour
)

const secondsPerDay = 24 * 60 * 60

// FloorDiv divides by a positive number, rounding down.
func FloorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// FloorMod is the remainder of FloorDiv, which is never negative.
func FloorMod(a, b int64) int64 {
	if a%b < 0 {
		return a%b + b
	}
	return a % b
}

// Civil returns the start of a date as a UTC time, from which to read its year, month and so on.
func Civil(days int64) time.Time { return time.Unix(days*secondsPerDay, 0).UTC() }

func daysOf(year int, month time.Month, day int) int64 {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func monthLength(year int, month time.Month) int {
	if month == time.February && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
}

// MakeDate returns a date, if there is such a day and a DATE can hold it.
func MakeDate(year, month, day int) (days int64, ok bool) {
	if month < 1 || month > 12 || day < 1 || day > monthLength(year, time.Month(month)) {
		return 0, false
	}
	days = daysOf(year, time.Month(month), day)
	return days, days >= math.MinInt32 && days <= math.MaxInt32
}

// Combine returns the given microseconds after the start of a date, if a timestamp can hold that.
func Combine(days, micros int64) (local int64, ok bool) {
	days += FloorDiv(micros, MicrosPerDay)
	micros = FloorMod(micros, MicrosPerDay)
	const mostDays = math.MaxInt64 / MicrosPerDay
	local = days*MicrosPerDay + micros
	return local, days >= -mostDays-1 && days <= mostDays && (local < 0) == (days < 0)
}

// AddMonths moves a date by whole months, to the month's last day if it is too short.
func AddMonths(days, months int64) int64 {
	year, month, day := Civil(days).Date()
	months += int64(year)*12 + int64(month) - 1
	year = int(FloorDiv(months, 12))
	month = time.Month(FloorMod(months, 12) + 1)
	return daysOf(year, month, min(day, monthLength(year, month)))
}

// LastDay returns the last day of a date's month.
func LastDay(days int64) int64 {
	year, month, day := Civil(days).Date()
	return days + int64(monthLength(year, month)-day)
}

// Weekday counts from 0 for Monday.
func Weekday(days int64) int64 { return FloorMod(days+3, 7) }
