package datetime

import (
	"bytes"
	"cmp"
	"time"
)

// ParseTimestamp reads text as CAST(text AS TIMESTAMP) does: a year, a month, a date, or a date and
// a time, with an optional zone after the seconds. Text without a zone is a reading in the given one.
// A time with no date, which Spark puts on the day that it runs, is left to ParseTimeOfDay.
func ParseTimestamp(text []byte, zone *time.Location) (micros int64, ok bool) {
	days, clock, own, ok := parseDateTime(text)
	if !ok {
		return 0, false
	}
	if own != nil {
		zone = own
	}
	return Instant(days, clock, zone)
}

// ParseTimeOfDay reads a time with no date, as 10:30 or T10, and puts it on the day that now is in its zone.
func ParseTimeOfDay(text []byte, now int64, zone *time.Location) (micros int64, ok bool) {
	text, marked := bytes.CutPrefix(text, []byte("T"))
	if marked && (len(text) == 0 || !isDigit(text[0])) || !marked && bytes.IndexByte(text, ':') < 0 {
		return 0, false
	}
	clock, own, ok := parseTime(TrimBlanks(text))
	if !ok {
		return 0, false
	}
	zone = cmp.Or(own, zone)
	today, _ := Split(now, zone)
	return Instant(today, clock, zone)
}

// ParseTimestampNTZ reads text as CAST(text AS TIMESTAMP_NTZ) does, ignoring any zone in it.
func ParseTimestampNTZ(text []byte) (local int64, ok bool) {
	days, clock, _, ok := parseDateTime(text)
	if !ok {
		return 0, false
	}
	return Combine(days, clock)
}

// HasZone reports whether text is a timestamp that names its own zone.
func HasZone(text []byte) bool {
	_, _, zone, ok := parseDateTime(text)
	return ok && zone != nil
}

// ParseDate reads text as CAST(text AS DATE) does, ignoring what follows a space or a T.
func ParseDate(text []byte) (days int64, ok bool) {
	days, rest, ok := parseDay(TrimBlanks(text), 7)
	return days, ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == 'T')
}

// TrimBlanks drops the spaces and control characters that casts ignore around a value.
func TrimBlanks(text []byte) []byte {
	const del = 0x7f
	for len(text) > 0 && (text[0] <= ' ' || text[0] == del) {
		text = text[1:]
	}
	for len(text) > 0 && (text[len(text)-1] <= ' ' || text[len(text)-1] == del) {
		text = text[:len(text)-1]
	}
	return text
}

func parseDateTime(text []byte) (days, clock int64, zone *time.Location, ok bool) {
	days, text, ok = parseDay(TrimBlanks(text), 6)
	if !ok || len(text) == 0 {
		return days, 0, nil, ok
	}
	if text[0] != ' ' && text[0] != 'T' {
		return 0, 0, nil, false
	}
	clock, zone, ok = parseTime(text[1:])
	return days, clock, zone, ok
}

// parseTime reads a clock and any zone after it.
func parseTime(text []byte) (clock int64, zone *time.Location, ok bool) {
	clock, text, ok = parseClock(text)
	switch {
	case !ok || len(text) == 0:
	case len(text) == 1 && text[0] == 'Z':
		zone = time.UTC
	default:
		zone, ok = LookupZone(TrimBlanks(text))
	}
	return clock, zone, ok
}

// parseDay reads [+-]yyyy[-m[-d]]. Only a whole date may be followed by more.
func parseDay(text []byte, yearDigits int) (days int64, rest []byte, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	year, text, ok := number(text, 4, yearDigits)
	if negative {
		year = -year
	}
	monthAndDay := [2]int{1, 1}
	for i := 0; i < 2 && ok && len(text) > 0; i++ {
		if text[0] != '-' {
			return 0, nil, false
		}
		monthAndDay[i], text, ok = number(text[1:], 1, 2)
	}
	if !ok {
		return 0, nil, false
	}
	days, ok = MakeDate(year, monthAndDay[0], monthAndDay[1])
	return days, text, ok
}

// parseClock reads h[:m[:s[.fraction]]]. Only seconds may be followed by more.
func parseClock(text []byte) (clock int64, rest []byte, ok bool) {
	var fields [3]int
	fields[0], text, ok = number(text, 1, 2)
	for i := 1; i < 3 && ok && len(text) > 0; i++ {
		if text[0] != ':' {
			return 0, nil, false
		}
		fields[i], text, ok = number(text[1:], 1, 2)
	}
	clock = int64(fields[0]*3600+fields[1]*60+fields[2]) * MicrosPerSecond
	if len(text) > 0 && text[0] == '.' {
		text = text[1:]
		for worth := MicrosPerSecond / 10; len(text) > 0 && isDigit(text[0]); worth /= 10 {
			clock += int64(text[0]-'0') * worth
			text = text[1:]
		}
	}
	return clock, text, ok && fields[0] < 24 && fields[1] < 60 && fields[2] < 60
}

// number reads a run of digits, which must have between least and most of them.
func number(text []byte, least, most int) (value int, rest []byte, ok bool) {
	n := 0
	for ; n < len(text) && isDigit(text[n]); n++ {
		value = value*10 + int(text[n]-'0')
	}
	return value, text[n:], n >= least && n <= most
}

func isDigit(c byte) bool { return c-'0' < 10 }
