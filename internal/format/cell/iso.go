package cell

import (
	"encoding/binary"
	"time"

	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// cachedDay is the last date read, which the next record nearly always shares.
type cachedDay struct {
	yearMonth uint64 // The bytes of "2024-03-".
	day       uint16 // The bytes of "09".
	micros    int64
	valid     bool
}

// LeadingISO is the fast path for times: it reads 2024-03-09T10:00:00[.123][Z|+01:00]
// from the start of text, as a TIMESTAMP or a TIMESTAMP_NTZ. It returns the bytes
// that it took, or zero for any other spelling.
func (p *Parser) LeadingISO(text []byte, kind schema.Kind) (micros int64, length int) {
	const upToSeconds = len("2024-03-09T10:00:00")
	if len(text) < upToSeconds || text[10] != 'T' && text[10] != ' ' {
		return 0, 0
	}
	yearMonth := binary.LittleEndian.Uint64(text)
	day := binary.LittleEndian.Uint16(text[8:])
	if yearMonth != p.day.yearMonth || day != p.day.day {
		date, err := time.Parse(time.DateOnly, view(text[:10]))
		p.day = cachedDay{yearMonth: yearMonth, day: day, micros: date.UnixMicro(), valid: err == nil}
	}
	seconds, ok := secondOfDay(binary.LittleEndian.Uint64(text[11:]))
	if !ok || !p.day.valid {
		return 0, 0
	}
	micros, length = p.day.micros+seconds*datetime.MicrosPerSecond, upToSeconds
	millis, ok := millisInUTC(text[length:])
	if ok && kind == schema.Timestamp {
		return micros + millis*datetime.MicrosPerMilli, length + len(".123Z")
	}
	if length < len(text) && text[length] == '.' {
		length++
		for place := 0; length < len(text) && text[length]-'0' <= 9; place, length = place+1, length+1 {
			if place < len(microsPerDigit) {
				micros += int64(text[length]-'0') * microsPerDigit[place]
			}
		}
	}
	switch rest := text[length:]; {
	case kind == schema.TimestampNTZ:
		return micros, length
	case len(rest) > 0 && rest[0] == 'Z':
		return micros, length + 1
	case len(rest) >= len("+01:00") && (rest[0] == '+' || rest[0] == '-'):
		offset, ok := zoneOffset(rest)
		if !ok {
			return 0, 0
		}
		return micros - offset*datetime.MicrosPerSecond, length + len("+01:00")
	case p.Zone == time.UTC:
		return micros, length
	default:
		return datetime.FromLocal(micros, p.Zone), length
	}
}

// SameDayISO is the fastest path. It reads all of a text such as 2024-03-09T10:00:00[.123456][Z], on the day that
// LeadingISO read last, where that needs no zone's rules.
func (p *Parser) SameDayISO(text []byte, kind schema.Kind) (micros int64, ok bool) {
	const (
		upToSeconds, longest = len("2024-03-09T10:00:00"), len("2024-03-09T10:00:00.123456")
		// These are ".0000000", and the headroom of secondOfDay for it.
		zeros, headroom = 0x303030303030302e, 0x767676767676767f
	)
	isInUTC := len(text) > 0 && text[len(text)-1] == 'Z'
	if isInUTC {
		text = text[:len(text)-1]
	}
	needsNoZone := kind == schema.Timestamp && (isInUTC || p.Zone == time.UTC) || kind != schema.Timestamp && !isInUTC
	if len(text) < upToSeconds || len(text) > longest || text[10] != 'T' && text[10] != ' ' || !needsNoZone {
		return 0, false
	}
	seconds, ok := secondOfDay(binary.LittleEndian.Uint64(text[11:]))
	// The fraction is moved to the start of the word, and what it lacks becomes zeros.
	spare := uint(8 * (upToSeconds + 8 - len(text)))
	digits := (binary.LittleEndian.Uint64(text[len(text)-8:]) ^ zeros<<spare) >> spare
	pairs := digits>>8*10 + digits>>16
	fraction := pairs&0xff*10_000 + pairs>>16&0xff*100 + pairs>>32&0xff
	ok = ok && (digits|(digits+headroom))&0x8080808080808080 == 0 && p.day.valid &&
		binary.LittleEndian.Uint64(text) == p.day.yearMonth && binary.LittleEndian.Uint16(text[8:]) == p.day.day
	return p.day.micros + seconds*datetime.MicrosPerSecond + int64(fraction), ok
}

// millisInUTC reads the commonest ending, ".123Z".
func millisInUTC(text []byte) (int64, bool) {
	if len(text) < len(".123Z") || text[0] != '.' || text[4] != 'Z' {
		return 0, false
	}
	hundreds, tens, ones := text[1]-'0', text[2]-'0', text[3]-'0'
	return 100*int64(hundreds) + 10*int64(tens) + int64(ones), max(hundreds, tens, ones) <= 9
}

var microsPerDigit = [...]int64{100_000, 10_000, 1000, 100, 10, 1}

// secondOfDay reads the eight bytes of "10:00:00" at once.
func secondOfDay(clock uint64) (int64, bool) {
	const (
		midnight = 0x30303a30303a3030 // "00:00:00"
		// Adding headroom sets the top bit of a digit above 9, and of a colon that is not one.
		headroom = 0x76767f76767f7676
	)
	digits := clock ^ midnight
	pairs := digits*10 + digits>>8
	hour, minute, second := pairs&0xff, pairs>>24&0xff, pairs>>48&0xff
	ok := (digits|(digits+headroom))&0x8080808080808080 == 0 && hour < 24 && minute < 60 && second < 60
	return int64(hour*3600 + minute*60 + second), ok
}

// zoneOffset reads the start of "+01:00" as seconds.
func zoneOffset(text []byte) (int64, bool) {
	const widest = 18 * 3600
	clock := [8]byte{text[1], text[2], text[3], text[4], text[5], ':', '0', '0'}
	seconds, ok := secondOfDay(binary.LittleEndian.Uint64(clock[:]))
	if text[0] == '-' {
		return -seconds, ok && seconds <= widest
	}
	return seconds, ok && seconds <= widest
}
