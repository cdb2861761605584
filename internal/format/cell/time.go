package cell

import (
	"fmt"
	"math"
	"time"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// distantSeconds falls in the year 5138. As milliseconds it falls in 1973.
const distantSeconds = 100_000_000_000

// Epoch converts a whole number of EpochUnits since 1970, if a timestamp can hold the result.
func (p *Parser) Epoch(count int64) (micros int64, ok bool) {
	switch p.EpochUnit {
	case time.Microsecond:
		p.noteEarly(count)
		return count, true
	case time.Millisecond:
		p.noteEarly(count)
		return count * datetime.MicrosPerMilli, within(count, math.MaxInt64/datetime.MicrosPerMilli)
	case 0:
		if p.Exact {
			return 0, false
		}
		if count >= distantSeconds && p.OnDistantEpoch != nil {
			p.OnDistantEpoch()
		}
	default:
	}
	return count * datetime.MicrosPerSecond, within(count, math.MaxInt64/datetime.MicrosPerSecond)
}

func (p *Parser) noteEarly(count int64) {
	if p.OnEarlyEpoch != nil && LikelierUnit(count, p.EpochUnit) != 0 {
		p.OnEarlyEpoch()
	}
}

// LikelierUnit returns the larger unit in which a count that falls in early 1970 would fall between 1980 and 2100.
// It is zero for any other count.
func LikelierUnit(count int64, unit time.Duration) time.Duration {
	const year1980, year2100 = 315_532_800, 4_102_444_800
	switch {
	case count >= year1980 && count < year2100 && unit < time.Second:
		return time.Second
	case unit == time.Microsecond && count >= 1000*year1980 && count < 1000*year2100:
		return time.Millisecond
	default:
		return 0
	}
}

func within(value, limit int64) bool { return -limit <= value && value <= limit }

// epochText is Epoch for a number that may have a fraction.
func (p *Parser) epochText(text []byte) (int64, bool) {
	const places = 12
	scaled, ok := decimal.Parse(text, schema.MaxPrecision, places)
	count, fits := decimal.ToInt(scaled, places)
	if !ok || !fits {
		return 0, false
	}
	if _, ok := p.Epoch(count); !ok {
		return 0, false
	}
	switch p.EpochUnit {
	case time.Microsecond:
		return count, true
	case time.Millisecond:
		return decimal.ToInt(scaled, places-3)
	default:
		return decimal.ToInt(scaled, places-6)
	}
}

// AppendEpoch adds a number that is known to count from 1970 to a vector of timestamps.
func (p *Parser) AppendEpoch(v *column.Vector, number []byte) error {
	if p.Exact && p.EpochUnit == 0 {
		return inexact(number, v.Type)
	}
	micros, ok := p.epochText(number)
	if !ok {
		return fmt.Errorf("%s is out of range for a time; if it is not in seconds, "+
			"set timestamp_format to epoch_millis or epoch_micros", Excerpt(number))
	}
	if v.Type.Kind == schema.TimestampNTZ {
		micros = datetime.ToLocal(micros, p.Zone)
	}
	v.AppendInt(micros)
	return nil
}

func (p *Parser) appendTimestamp(v *column.Vector, text []byte) error {
	kind := v.Type.Kind
	if kind == schema.TimestampNTZ && p.appendLocal(v, text) {
		return nil
	}
	if pattern := p.TimestampPattern; pattern != nil {
		micros, ok := pattern.Parse(text, p.Zone)
		if kind == schema.TimestampNTZ {
			micros, ok = pattern.ParseNTZ(text)
		}
		if !ok && p.AlsoISO {
			var length int
			micros, length = p.LeadingISO(text, kind)
			ok = length == len(text)
		}
		if !ok {
			return fmt.Errorf("%s does not match timestamp_format %q", Quote(text), pattern)
		}
		v.AppendInt(micros)
		return nil
	}
	if micros, length := p.LeadingISO(text, kind); length == len(text) {
		v.AppendInt(micros)
		return nil
	}
	if decimal.IsNumber(text) && (p.EpochUnit != 0 || !isCompactDate(text)) {
		if p.EpochUnit == 0 && isSpreadsheetDay(text) {
			return fmt.Errorf("%s is ambiguous: it may be a spreadsheet's day number; "+
				"save the file with dates as text, or set timestamp_format: epoch_seconds", Excerpt(text))
		}
		return p.AppendEpoch(v, text)
	}
	return appendSpelled(v, text, "timestamp_format", " HH:mm:ss", func(iso []byte) (int64, bool) {
		if kind == schema.TimestampNTZ {
			return datetime.ParseTimestampNTZ(iso)
		}
		return datetime.ParseTimestamp(iso, p.Zone)
	})
}

// appendLocal adds an instant of a typed format as the date or the local time that it is in Zone, as CAST would.
// It reports false for any other text.
func (p *Parser) appendLocal(v *column.Vector, text []byte) bool {
	if !p.Typed || text[len(text)-1] != 'Z' {
		return false
	}
	micros, ok := datetime.ParseTimestamp(text, p.Zone)
	switch {
	case !ok:
	case v.Type.Kind == schema.Date:
		days, _ := datetime.Split(micros, p.Zone)
		v.AppendInt(days)
	default:
		v.AppendInt(datetime.ToLocal(micros, p.Zone))
	}
	return ok
}

func (p *Parser) appendDate(v *column.Vector, text []byte) error {
	if p.appendLocal(v, text) {
		return nil
	}
	if p.DatePattern == nil {
		return appendSpelled(v, text, "date_format", "", datetime.ParseDate)
	}
	days, ok := p.DatePattern.ParseDate(text)
	if !ok && p.AlsoISO && len(text) == len(time.DateOnly) {
		days, ok = datetime.ParseDate(text)
	}
	if !ok {
		return fmt.Errorf("%s does not match date_format %q", Quote(text), p.DatePattern)
	}
	v.AppendInt(days)
	return nil
}

// appendSpelled adds a date or time in any common spelling. A message names key,
// and gives patterns that end with clock.
func appendSpelled(v *column.Vector, text []byte, key, clock string, parseISO func([]byte) (int64, bool)) error {
	value, ok := parseISO(text)
	// Spark would read 45360 as a year.
	if !ok || len(text) != len("2024") && decimal.IsNumber(text) {
		iso, err := respell(string(text))
		if err != nil {
			return fmt.Errorf("%s is ambiguous: %w; set %s in the source, such as %q or %q",
				Quote(text), err, key, "dd/MM/yyyy"+clock, "MM/dd/yy"+clock)
		}
		value, ok = parseISO([]byte(iso))
		if !ok {
			return fmt.Errorf("%s is not a valid %s; if that is how the data writes one, set %s in the source",
				Quote(text), v.Type, key)
		}
	}
	v.AppendInt(value)
	return nil
}

// isCompactDate reports whether a number reads as 2024, 20240309, 202403091000 or
// 20240309100000. As seconds, none of these is a likely time.
func isCompactDate(number []byte) bool {
	switch len(number) {
	case len("2024"), len("20240309"), len("202403091000"), len("20240309100000"):
		_, err := time.Parse("20060102150405"[:len(number)], view(number))
		return err == nil && (view(number[:2]) == "19" || view(number[:2]) == "20")
	default:
		return false
	}
}

// isSpreadsheetDay reports whether a number, as days since 1900, falls between 1954 and 2064.
func isSpreadsheetDay(number []byte) bool {
	days, _ := decimal.Parse(number, schema.MaxPrecision, 0)
	return days.HighBits() == 0 && days.LowBits() >= 20_000 && days.LowBits() < 60_000
}
