package datetime

import (
	"bytes"
	"strconv"
	"time"
)

// Append prints an instant as the zone's clocks show it. For a date or a local value, pass time.UTC.
func (p *Pattern) Append(dst []byte, micros int64, zone *time.Location) []byte {
	return appendItems(dst, p.items, time.UnixMicro(micros).In(zone), p.hasEra())
}

// AppendDate prints the start of a date.
func (p *Pattern) AppendDate(dst []byte, days int64) []byte {
	return appendItems(dst, p.items, Civil(days), p.hasEra())
}

// hasEra reports whether years are counted within their era, and so have no sign.
func (p *Pattern) hasEra() bool {
	for i := range p.items {
		if p.items[i].letter == 'G' {
			return true
		}
	}
	return false
}

func appendItems(dst []byte, items []item, t time.Time, era bool) []byte {
	_, offset := t.Zone()
	wall := t.Add(time.Duration(offset) * time.Second).UTC()
	for i := range items {
		it := &items[i]
		switch it.letter {
		case '\'':
			dst = append(dst, it.literal...)
		case '[':
			dst = appendItems(dst, it.section, t, era)
		case 'V', 'z', 'O', 'X', 'x', 'Z':
			dst = it.appendZone(dst, t)
		case 'a', 'h', 'K', 'k', 'H', 'm', 's', 'S':
			dst = it.appendClockField(dst, wall)
		default:
			dst = it.appendDateField(dst, wall, era)
		}
	}
	return dst
}

var (
	eraNames     = [2][2]string{{"BC", "AD"}, {"Before Christ", "Anno Domini"}}
	quarterNames = [2][4]string{{"Q1", "Q2", "Q3", "Q4"}, {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}}
	halfDayNames = [2]string{"AM", "PM"}
)

// shorten cuts the name of a month or a day to three letters, unless the item asks for it in full.
func (it *item) shorten(name string) string {
	if it.count < 4 {
		return name[:3]
	}
	return name
}

func (it *item) appendDateField(dst []byte, t time.Time, era bool) []byte {
	year, month, day := t.Date()
	switch it.letter {
	case 'G':
		return append(dst, eraNames[it.count/4][min(max(year, 0), 1)]...)
	case 'y':
		if era && year < 1 {
			year = 1 - year
		}
		return appendYear(dst, year, it.count)
	case 'M', 'L':
		if it.count > 2 {
			return append(dst, it.shorten(month.String())...)
		}
		return appendPadded(dst, int(month), it.count)
	case 'Q', 'q':
		if it.count > 2 {
			return append(dst, quarterNames[it.count/4][(month-1)/3]...)
		}
		return appendPadded(dst, int(month+2)/3, it.count)
	case 'E':
		return append(dst, it.shorten(t.Weekday().String())...)
	case 'D':
		return appendPadded(dst, t.YearDay(), it.count)
	default:
		return appendPadded(dst, day, it.count)
	}
}

func (it *item) appendClockField(dst []byte, t time.Time) []byte {
	value, minute, second := t.Clock()
	switch it.letter {
	case 'a':
		return append(dst, halfDayNames[value/12]...)
	case 'S':
		return appendPadded(dst, t.Nanosecond(), 9)[:len(dst)+it.count]
	case 'h':
		value = (value+11)%12 + 1
	case 'K':
		value %= 12
	case 'k':
		value = (value+23)%24 + 1
	case 'm':
		value = minute
	case 's':
		value = second
	}
	return appendPadded(dst, value, it.count)
}

func (it *item) appendZone(dst []byte, t time.Time) []byte {
	_, offset := t.Zone()
	switch {
	case it.letter == 'V' || it.letter == 'z':
		return append(dst, t.Location().String()...)
	case it.isGMTOffset() && it.count == 4:
		return appendOffset(append(dst, "GMT"...), offset, offsetStyles[5], "")
	case it.isGMTOffset():
		hour := len(dst) + len("GMT+")
		dst = appendOffset(append(dst, "GMT"...), offset, offsetStyle{true, 1, 3}, "")
		if hour < len(dst) && dst[hour] == '0' {
			dst = append(dst[:hour], dst[hour+1:]...)
		}
		return dst
	default:
		style, zero := it.offsetForm()
		return appendOffset(dst, offset, style, zero)
	}
}

func appendOffset(dst []byte, seconds int, style offsetStyle, zero string) []byte {
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	all := [3]int{seconds / 3600, seconds / 60 % 60, seconds % 60}
	fields := all[:style.most]
	for len(fields) > 0 && fields[len(fields)-1] == 0 {
		fields = fields[:len(fields)-1]
	}
	if len(fields) == 0 {
		return append(dst, zero...)
	}
	dst = append(dst, sign)
	for i, field := range all[:max(len(fields), style.always)] {
		if i > 0 && style.colon {
			dst = append(dst, ':')
		}
		dst = appendPadded(dst, field, 2)
	}
	return dst
}

func appendYear(dst []byte, year, width int) []byte {
	switch {
	case width == 2:
		return appendPadded(dst, max(year, -year)%100, 2)
	case year < 0:
		return appendPadded(append(dst, '-'), -year, width)
	case width >= 4 && year >= powersOfTen[width]:
		dst = append(dst, '+')
	}
	return appendPadded(dst, year, width)
}

var powersOfTen = [...]int{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

func appendPadded(dst []byte, value, width int) []byte {
	for ; width > 1 && value < powersOfTen[width-1]; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(value), 10)
}

// AppendDate prints a date as 2024-03-09.
func AppendDate(dst []byte, days int64) []byte {
	year, month, day := Civil(days).Date()
	dst = appendPadded(append(appendYear(dst, year, 4), '-'), int(month), 2)
	return appendPadded(append(dst, '-'), day, 2)
}

// AppendTimestamp prints an instant in a zone as 2024-03-09 10:00:00.5, as a cast to STRING does.
func AppendTimestamp(dst []byte, micros int64, zone *time.Location) []byte {
	days, clock := Split(micros, zone)
	return AppendClock(append(AppendDate(dst, days), ' '), clock)
}

// AppendFraction prints a part of a second with its point and no trailing zeros; zero prints nothing.
func AppendFraction(dst []byte, micros int64) []byte {
	if micros == 0 {
		return dst
	}
	return bytes.TrimRight(appendPadded(append(dst, '.'), int(micros), 6), "0")
}
