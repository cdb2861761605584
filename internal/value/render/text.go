// Package render prints values as text and as JSON.
package render

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"time"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

// AppendText prints a row as CAST(… AS STRING) does. A null prints as null.
func AppendText(dst []byte, v *column.Vector, row int, zone *time.Location) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case schema.Boolean:
		return strconv.AppendBool(dst, v.Ints[row] != 0)
	case schema.Float:
		return AppendFloat(dst, v.Floats[row], 32)
	case schema.Double:
		return AppendFloat(dst, v.Floats[row], 64)
	case schema.Decimal:
		return decimal.Append(dst, v.Decimals[row], v.Type.Scale)
	case schema.String, schema.Binary:
		return append(dst, v.BytesAt(row)...)
	case schema.Variant:
		return AppendVariant(dst, variant.Of(v.BytesAt(row)), zone)
	case schema.Date:
		return datetime.AppendDate(dst, v.Ints[row])
	case schema.Timestamp:
		return datetime.AppendTimestamp(dst, v.Ints[row], zone)
	case schema.TimestampNTZ:
		return datetime.AppendTimestamp(dst, v.Ints[row], time.UTC)
	case schema.Time:
		return datetime.AppendClock(dst, v.Ints[row])
	case schema.DayTimeInterval, schema.YearMonthInterval:
		return appendInterval(dst, v.Ints[row], v.Type)
	case schema.CalendarInterval:
		return datetime.SpanOf(v.BytesAt(row)).AppendText(dst)
	case schema.Array:
		return append(appendEntries(append(dst, '['), v, row, zone), ']')
	case schema.Map:
		return append(appendEntries(append(dst, '{'), v, row, zone), '}')
	case schema.Struct:
		return append(appendJoined(append(dst, '{'), v.Children, row, ", ", zone), '}')
	default:
		return strconv.AppendInt(dst, v.Ints[row], 10)
	}
}

func appendEntries(dst []byte, v *column.Vector, row int, zone *time.Location) []byte {
	start, end := v.Span(row)
	for i := start; i < end; i++ {
		if i > start {
			dst = append(dst, ", "...)
		}
		dst = appendJoined(dst, v.Children, i, " -> ", zone)
	}
	return dst
}

func appendJoined(dst []byte, vectors []*column.Vector, row int, separator string, zone *time.Location) []byte {
	for i, v := range vectors {
		if i > 0 {
			dst = append(dst, separator...)
		}
		dst = AppendText(dst, v, row, zone)
	}
	return dst
}

// AppendFloat prints the shortest digits that read back as f, laid out as Java does: 1.0, 0.001, 1.0E7.
func AppendFloat(dst []byte, f float64, bitSize int) []byte {
	start := len(dst)
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case f == 0 || size >= 1e-3 && size < 1e7:
		dst = strconv.AppendFloat(dst, f, 'f', -1, bitSize)
		if !slices.Contains(dst[start:], '.') {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	dst = strconv.AppendFloat(dst, f, 'E', -1, bitSize)
	if !slices.Contains(dst[start:], '.') {
		dst = strconv.AppendFloat(dst[:start], f, 'E', 1, bitSize)
	}
	exponent := bytes.LastIndexByte(dst, 'E') + 1
	digits := bytes.TrimLeft(dst[exponent+1:], "0")
	if dst[exponent] == '-' {
		exponent++
	}
	return append(dst[:exponent], digits...)
}

func appendInterval(dst []byte, value int64, t schema.Type) []byte {
	dst = append(dst, "INTERVAL '"...)
	rest := uint64(value)
	if value < 0 {
		dst, rest = append(dst, '-'), -rest
	}
	from, to := t.Units()
	for unit := from; unit <= to; unit++ {
		if unit > from {
			dst = append(dst, unit.Lead())
		}
		count := rest / uint64(unit.Size())
		if count < 10 && unit >= schema.Hour {
			dst = append(dst, '0')
		}
		dst = strconv.AppendUint(dst, count, 10)
		rest %= uint64(unit.Size())
	}
	if to == schema.Second {
		dst = datetime.AppendFraction(dst, int64(rest))
	}
	return append(append(dst, "' "...), t.Qualifier()...)
}
