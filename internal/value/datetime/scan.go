package datetime

import (
	"bytes"
	"regexp"
	"time"
)

// Parse reads a timestamp. Text without a zone is a reading in the given one.
func (p *Pattern) Parse(text []byte, zone *time.Location) (micros int64, ok bool) {
	var r reading
	days, clock, ok := r.read(p, text)
	switch {
	case !ok:
		return 0, false
	case r.has(offsetField):
		return Combine(days, clock-int64(r.values[offsetField])*MicrosPerSecond)
	case r.zone != nil:
		zone = r.zone
	}
	return Instant(days, clock, zone)
}

// ParseNTZ reads a TIMESTAMP_NTZ, ignoring any zone in the text.
func (p *Pattern) ParseNTZ(text []byte) (local int64, ok bool) {
	days, clock, ok := new(reading).read(p, text)
	if !ok {
		return 0, false
	}
	return Combine(days, clock)
}

// ParseDate reads a date, ignoring any time or zone in the text.
func (p *Pattern) ParseDate(text []byte) (days int64, ok bool) {
	days, _, ok = new(reading).read(p, text)
	return days, ok
}

type field uint8

const (
	eraField field = iota
	yearField
	monthField
	dayField
	dayOfYearField
	halfDayField
	hourOfHalfField
	hourField
	minuteField
	secondField
	nanoField
	offsetField
	fieldCount
)

// reading is what a pattern has found in a text so far.
type reading struct {
	values [fieldCount]int
	found  uint16
	zone   *time.Location
}

func (r *reading) has(f field) bool { return r.found&(1<<f) != 0 }

// set fails if the text has already said otherwise.
func (r *reading) set(f field, value int) bool {
	if r.has(f) {
		return r.values[f] == value
	}
	r.values[f], r.found = value, r.found|1<<f
	return true
}

func (r *reading) read(p *Pattern, text []byte) (days, clock int64, ok bool) {
	r.values[yearField], r.values[monthField], r.values[dayField] = 1970, 1, 1
	rest, ok := r.scan(p.items, text)
	if !ok || len(rest) > 0 || p.unparsable != 0 {
		return 0, 0, false
	}
	days, ok = r.date()
	if !ok {
		return 0, 0, false
	}
	clock, ok = r.clock()
	return days, clock, ok
}

func (r *reading) date() (days int64, ok bool) {
	const farthestYear = 999_999_999
	year := r.values[yearField]
	if year > farthestYear || year < -farthestYear || r.has(eraField) && year < 1 {
		return 0, false
	}
	if r.has(eraField) && r.values[eraField] == 0 {
		year = 1 - year
	}
	if !r.has(dayOfYearField) {
		return MakeDate(year, r.values[monthField], r.values[dayField])
	}
	days, ok = MakeDate(year, 1, 1)
	days += int64(min(r.values[dayOfYearField], 367)) - 1
	sameYear, month, day := Civil(days).Date()
	return days, ok && sameYear == year && r.set(monthField, int(month)) && r.set(dayField, day)
}

func (r *reading) clock() (clock int64, ok bool) {
	v := &r.values
	switch {
	case !r.has(hourField):
		v[hourField] = v[halfDayField]*12 + v[hourOfHalfField]
	case !r.set(halfDayField, v[hourField]/12) || !r.set(hourOfHalfField, v[hourField]%12):
		return 0, false
	}
	seconds := int64(v[hourField]*3600 + v[minuteField]*60 + v[secondField])
	return seconds*MicrosPerSecond + int64(v[nanoField]/1000), true
}

func (r *reading) scan(items []item, text []byte) (rest []byte, ok bool) {
	for i := range items {
		it := &items[i]
		if it.letter == '[' {
			before := *r
			if rest, ok := r.scan(it.section, text); ok {
				text = rest
			} else {
				*r = before
			}
			continue
		}
		text, ok = r.scanItem(it, text)
		if !ok {
			return nil, false
		}
	}
	return text, true
}

func (r *reading) scanItem(it *item, text []byte) (rest []byte, ok bool) {
	switch it.letter {
	case '\'':
		return cutFolded(text, it.literal)
	case 'G':
		return r.scanName(eraField, eraNames[it.count/4][:], text)
	case 'a':
		return r.scanName(halfDayField, halfDayNames[:], text)
	case 'V', 'z':
		return r.scanZone(it, text)
	case 'O', 'X', 'x', 'Z':
		return r.scanOffset(it, text)
	case 'M', 'L':
		for month := time.January; it.count > 2 && month <= time.December; month++ {
			if rest, ok := cutFolded(text, it.shorten(month.String())); ok {
				return rest, r.set(monthField, int(month))
			}
		}
	}
	return r.scanNumber(it, text)
}

func cutFolded(text []byte, prefix string) (rest []byte, ok bool) {
	if len(text) < len(prefix) {
		return nil, false
	}
	for i := range len(prefix) {
		c := prefix[i]
		if text[i] != c && (!isLetter(c) || text[i] != c^0x20) {
			return nil, false
		}
	}
	return text[len(prefix):], true
}

func (r *reading) scanName(f field, names []string, text []byte) (rest []byte, ok bool) {
	for value, name := range names {
		if rest, ok := cutFolded(text, name); ok {
			return rest, r.set(f, value)
		}
	}
	return nil, false
}

func (r *reading) scanNumber(it *item, text []byte) (rest []byte, ok bool) {
	least, most := it.digits()
	var sign byte
	if it.letter == 'y' && it.count != 2 && len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		sign, text = text[0], text[1:]
	}
	_, after, _ := number(text, 0, 0)
	run := len(text) - len(after)
	width := min(max(run-it.reserved, least), most)
	if least == 0 || width > run {
		return nil, false
	}
	value, _, _ := number(text[:width], 0, 0)
	if it.letter != 'y' {
		return text[width:], r.setNumber(it.letter, value, width)
	}
	// A year has a plus sign exactly when it is wider than yyyy or more asks.
	wide := it.count >= 4 && width > it.count
	if sign != '-' && wide != (sign == '+') || sign == '-' && value == 0 {
		return nil, false
	}
	if sign == '-' {
		value = -value
	} else if it.count == 2 {
		value += 2000
	}
	return text[width:], r.set(yearField, value)
}

func (r *reading) setNumber(letter byte, value, width int) bool {
	switch letter {
	case 'M', 'L':
		return r.set(monthField, value)
	case 'd':
		return r.set(dayField, value)
	case 'D':
		return r.set(dayOfYearField, value)
	case 'H':
		return value < 24 && r.set(hourField, value)
	case 'k':
		return value > 0 && value <= 24 && r.set(hourField, value%24)
	case 'K':
		return value < 12 && r.set(hourOfHalfField, value)
	case 'h':
		return value > 0 && value <= 12 && r.set(hourOfHalfField, value%12)
	case 'm':
		return value < 60 && r.set(minuteField, value)
	case 's':
		return value < 60 && r.set(secondField, value)
	default:
		return r.set(nanoField, value*powersOfTen[9-width])
	}
}

func (r *reading) scanOffset(it *item, text []byte) (rest []byte, ok bool) {
	style, zero, hourDigits := offsetStyle{true, 1, 3}, "", 2
	if it.isGMTOffset() {
		text, ok = cutFolded(text, "GMT")
		if !ok {
			return nil, false
		}
		if it.count == 1 && (len(text) < 3 || !isDigit(text[2])) {
			hourDigits = 1
		}
	} else {
		style, zero = it.offsetForm()
	}
	if len(text) == 0 || text[0] != '+' && text[0] != '-' {
		rest, ok = cutFolded(text, zero)
		return rest, ok && r.set(offsetField, 0)
	}
	seconds, rest, ok := scanOffsetFields(text[1:], style, hourDigits)
	if text[0] == '-' {
		seconds = -seconds
	}
	return rest, ok && r.set(offsetField, seconds)
}

func scanOffsetFields(text []byte, style offsetStyle, hourDigits int) (seconds int, rest []byte, ok bool) {
	for i, worth := range []int{3600, 60, 1}[:style.most] {
		digits, width, separated := text, 2, true
		if i == 0 {
			width = hourDigits
		} else if style.colon {
			digits, separated = bytes.CutPrefix(text, []byte{':'})
		}
		value, _, ok := number(digits[:min(width, len(digits))], width, width)
		if !ok || !separated || value > 59 {
			return seconds, text, i >= style.always && seconds <= largestOffset
		}
		seconds, text = seconds+value*worth, digits[width:]
	}
	return seconds, text, seconds <= largestOffset
}

// abbreviations are the common zone names that are not ids, or not the ids that their readers mean.
var abbreviations = map[string]string{
	"EST": "America/New_York", "EDT": "America/New_York", "CDT": "America/Chicago", "MST": "America/Denver",
	"MDT": "America/Denver", "PDT": "America/Los_Angeles", "CEST": "Europe/Paris", "EEST": "Europe/Bucharest",
}

// patternOffset is the one form of an offset that a zone in a pattern may have.
var patternOffset = regexp.MustCompile(`^(UTC|GMT|UT)?[+-]\d\d:\d\d(:\d\d)?$`)

func (r *reading) scanZone(it *item, text []byte) (rest []byte, ok bool) {
	rest = bytes.TrimLeftFunc(text, func(c rune) bool {
		return c < 0x80 && (isLetter(byte(c)) || isDigit(byte(c)) || bytes.ContainsRune([]byte("/_+-:"), c))
	})
	name := text[:len(text)-len(rest)]
	isOffset := bytes.ContainsAny(name, "+-") && !bytes.Contains(name, []byte{'/'})
	if isOffset && !patternOffset.Match(name) ||
		it.letter == 'V' && shortIDs[string(name)]+abbreviations[string(name)] != "" {
		return nil, false
	}
	if id, ok := abbreviations[string(name)]; ok {
		name = []byte(id)
	}
	r.zone, ok = LookupZone(name)
	return rest, ok
}
