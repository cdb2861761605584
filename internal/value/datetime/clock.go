package datetime

import "bytes"

// ParseClock reads text as CAST(text AS TIME) does: 9:30, T09, 21:30:00.5 or 9:30 PM.
func ParseClock(text []byte) (clock int64, ok bool) {
	const halfDay = MicrosPerDay / 2
	text = TrimBlanks(text)
	suffix := text[max(len(text)-2, 0):]
	isMorning := bytes.EqualFold(suffix, []byte("AM"))
	isAfternoon := bytes.EqualFold(suffix, []byte("PM"))
	if isMorning || isAfternoon {
		text = TrimBlanks(text[:len(text)-2])
	}
	text, marked := bytes.CutPrefix(text, []byte("T"))
	clock, rest, ok := parseClock(text)
	ok = ok && len(rest) == 0 && (marked || bytes.IndexByte(text, ':') >= 0)
	if !isMorning && !isAfternoon {
		return clock, ok
	}
	ok = ok && clock >= MicrosPerHour && clock < halfDay+MicrosPerHour
	if isAfternoon {
		return clock%halfDay + halfDay, ok
	}
	return clock % halfDay, ok
}

// ParseClock reads a time of day, ignoring any date or zone in the text.
func (p *Pattern) ParseClock(text []byte) (clock int64, ok bool) {
	_, clock, ok = new(reading).read(p, text)
	return clock, ok
}

// AppendClock prints a time of day as 10:00:00.5.
func AppendClock(dst []byte, clock int64) []byte {
	dst = append(appendPadded(dst, int(clock/MicrosPerHour), 2), ':')
	dst = append(appendPadded(dst, int(clock/MicrosPerMinute%60), 2), ':')
	dst = appendPadded(dst, int(clock/MicrosPerSecond%60), 2)
	return AppendFraction(dst, clock%MicrosPerSecond)
}

// TruncateClock keeps so many digits of a second's fraction.
func TruncateClock(clock int64, digits int) int64 { return clock - clock%int64(powersOfTen[6-digits]) }
