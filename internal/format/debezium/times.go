package debezium

import (
	"fmt"
	"math"
	"time"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

var unitsByName = map[string]time.Duration{
	"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond,
}

// The years 1 to 9999, from 1970. Postgres's infinities become their ends, as they do in Spark.
const (
	firstMillis = -62_135_596_800_000
	lastMillis  = 253_402_300_799_999
	firstMicros = firstMillis * datetime.MicrosPerMilli
	lastMicros  = lastMillis * datetime.MicrosPerMilli
	firstDay    = firstMicros / datetime.MicrosPerDay
	lastDay     = lastMicros / datetime.MicrosPerDay

	// Debezium writes the infinities as these counts of milliseconds or microseconds, or as the ends of a long.
	infiniteMillis      = 9223372036825200
	minusInfiniteMillis = -9223372036832400
)

// infiniteDays are what overflow leaves of a DATE's infinities. It differs by version, and in a snapshot.
var infiniteDays = map[int64]int64{
	2146033979: lastDay, -2147472692: lastDay, -622191234: lastDay,
	-2147472691: firstDay, -622191233: firstDay, -625821272: firstDay,
}

func parseInteger(value []byte) (int64, bool) {
	if value[0] == '-' {
		count, ok := parseCount(value[1:])
		return -int64(count), ok && count <= -math.MinInt64
	}
	count, ok := parseCount(value)
	return int64(count), ok && count <= math.MaxInt64
}

// timeAsText reads a date or time that is not a count.
func (c *converter) timeAsText(v *column.Vector, value []byte) error {
	switch string(value) {
	case `"infinity"`:
		c.appendEnd(v, lastMicros)
	case `"-infinity"`:
		c.appendEnd(v, firstMicros)
	default:
		return c.scanner.AppendValue(v, value)
	}
	return nil
}

// appendEnd adds an end of time, which no zone moves.
func (c *converter) appendEnd(v *column.Vector, micros int64) {
	if v.Type.Kind == schema.Timestamp {
		v.AppendInt(micros)
	} else {
		c.appendLocal(v, micros)
	}
}

// appendLocal adds a time without a zone.
func (c *converter) appendLocal(v *column.Vector, micros int64) {
	switch v.Type.Kind {
	case schema.TimestampNTZ:
		v.AppendInt(micros)
	case schema.Timestamp:
		v.AppendInt(datetime.FromLocal(micros, c.cells.Zone))
	case schema.Date:
		v.AppendInt(datetime.FloorDiv(micros, datetime.MicrosPerDay))
	default:
		v.Bytes = datetime.AppendTimestamp(v.Bytes, micros, time.UTC)
		v.CloseBytes()
	}
}

func (c *converter) date(v *column.Vector, value []byte) error {
	const mostDays = math.MaxInt64/datetime.MicrosPerDay - 1
	days, isCount := parseInteger(value)
	switch {
	case !isCount:
		return c.timeAsText(v, value)
	case -mostDays <= days && days <= mostDays:
	case infiniteDays[days] != 0:
		days = infiniteDays[days]
	default:
		return fmt.Errorf("%d is out of range for a count of days; if the database's column is a timestamp, "+
			"declare it as one", days)
	}
	if v.Type.Kind == schema.String {
		v.Bytes = datetime.AppendDate(v.Bytes, days)
		v.CloseBytes()
	} else {
		c.appendLocal(v, days*datetime.MicrosPerDay)
	}
	return nil
}

// toMicros reports whether a timestamp can hold the count, with room for any zone.
func toMicros(count int64, unit time.Duration) (int64, bool) {
	if unit == time.Nanosecond {
		return datetime.FloorDiv(count, int64(time.Microsecond)), true
	}
	most := (math.MaxInt64 - datetime.MicrosPerDay) / unit.Microseconds()
	return count * unit.Microseconds(), -most <= count && count <= most
}

// counted returns the conversion of timestamps that are counts, which convert makes microseconds of.
func (c *converter) counted(unit time.Duration, convert func(count int64) (micros int64, err error)) conversion {
	return func(v *column.Vector, value []byte) error {
		count, isCount := parseInteger(value)
		if value[0] == '"' && len(value) > len(`""`) {
			count, isCount = parseInteger(value[1 : len(value)-1]) // Some tools quote every long.
		}
		switch {
		case !isCount && value[0] == '"':
			return c.timeAsText(v, value)
		case !isCount:
			return cell.Mismatch(cell.Excerpt(value), v.Type)
		case count >= infiniteMillis*datetime.MicrosPerMilli, count == infiniteMillis && unit == time.Millisecond:
			c.appendEnd(v, lastMicros)
		case count <= minusInfiniteMillis*datetime.MicrosPerMilli,
			count == minusInfiniteMillis && unit == time.Millisecond:
			c.appendEnd(v, firstMicros)
		default:
			micros, err := convert(count)
			if err != nil {
				return err
			}
			c.appendLocal(v, micros)
		}
		return nil
	}
}

// timestampIn reads the timestamps that a schema describes.
func (c *converter) timestampIn(unit time.Duration) conversion {
	return c.counted(unit, func(count int64) (int64, error) {
		micros, ok := toMicros(count, unit)
		if !ok {
			return 0, fmt.Errorf("%d is out of range for a timestamp; declare the column BIGINT", count)
		}
		return micros, nil
	})
}

// bareTimestamp reads those that none describes. Without a unit, it takes only the counts that cannot be
// milliseconds, since those would lie outside the years 1 to 9999.
func (c *converter) bareTimestamp(name string, unit time.Duration) conversion {
	return c.counted(unit, func(count int64) (int64, error) {
		if unit == 0 && count != 0 && firstMillis <= count && count <= lastMillis {
			return 0, fmt.Errorf("%d is ambiguous: it may count milliseconds (%s) or microseconds (%s); "+
				"set changes.time_units to {%s: micros}, or to millis if the database keeps at most three decimals",
				count, showTime(count*datetime.MicrosPerMilli), showTime(count), schema.QuoteName(name))
		}
		micros, ok := count, true
		if unit != 0 {
			micros, ok = toMicros(count, unit)
		}
		if !ok || micros < firstMicros || micros >= lastMicros+datetime.MicrosPerMilli {
			return 0, fmt.Errorf("%d would fall outside the years 1 to 9999; if it counts a smaller unit, "+
				"set changes.time_units for %s to micros or nanos", count, schema.QuoteName(name))
		}
		return micros, nil
	})
}

func showTime(micros int64) []byte { return datetime.AppendTimestamp(nil, micros, time.UTC) }

// timeOfDayIn writes a TIME as its database does. MySQL's may be negative, or pass 24 hours.
func (c *converter) timeOfDayIn(unit time.Duration) conversion {
	return func(v *column.Vector, value []byte) error {
		count, isCount := parseInteger(value)
		micros, ok := toMicros(count, unit)
		if !isCount || !ok {
			return c.scanner.AppendValue(v, value)
		}
		var text []byte
		if micros < 0 {
			text, micros = append(text, '-'), -micros
		}
		seconds := micros / datetime.MicrosPerSecond
		text = fmt.Appendf(text, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
		return c.cells.Append(v, datetime.AppendFraction(text, micros%datetime.MicrosPerSecond))
	}
}
