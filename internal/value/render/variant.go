package render

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/variant"
)

// AppendVariant writes a variant as the JSON that Spark gives it.
func AppendVariant(dst []byte, v variant.Value, zone *time.Location) []byte {
	switch kind := v.Kind(); kind {
	case variant.Null:
		return append(dst, "null"...)
	case variant.Boolean:
		return strconv.AppendBool(dst, v.Int() != 0)
	case variant.Long:
		return strconv.AppendInt(dst, v.Int(), 10)
	case variant.Double, variant.Float:
		return appendVariantFloat(dst, v)
	case variant.Decimal:
		unscaled, scale := v.Decimal()
		return decimal.Append(dst, unscaled, scale)
	case variant.String:
		return AppendJSONString(dst, v.Bytes())
	case variant.Object:
		return append(appendParts(append(dst, '{'), v, zone), '}')
	case variant.Array:
		return append(appendParts(append(dst, '['), v, zone), ']')
	default:
		return append(AppendBareVariant(append(dst, '"'), v, zone), '"')
	}
}

func appendVariantFloat(dst []byte, v variant.Value) []byte {
	value, bitSize := v.Float(), 64
	if v.Kind() == variant.Float {
		bitSize = 32
	}
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return append(AppendFloat(append(dst, '"'), value, bitSize), '"')
	}
	return AppendFloat(dst, value, bitSize)
}

func appendParts(dst []byte, v variant.Value, zone *time.Location) []byte {
	start, isObject := len(dst), v.Kind() == variant.Object
	for name, part := range v.Parts() {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if isObject {
			dst = append(AppendJSONString(dst, name), ':')
		}
		dst = AppendVariant(dst, part, zone)
	}
	return dst
}

// AppendBareVariant is AppendVariant without the quotes around bytes, a UUID, a date or a time.
func AppendBareVariant(dst []byte, v variant.Value, zone *time.Location) []byte {
	const clock, offset = "15:04:05.999999999", "-07:00"
	switch v.Kind() {
	case variant.Binary:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	case variant.UUID:
		return append(dst, uuid.UUID(v.Bytes()).String()...)
	case variant.Date:
		return datetime.AppendDate(dst, v.Int())
	case variant.Timestamp:
		return time.UnixMicro(v.Int()).In(zone).AppendFormat(datetime.AppendTimestamp(dst, v.Int(), zone), offset)
	case variant.TimestampNTZ:
		return datetime.AppendTimestamp(dst, v.Int(), time.UTC)
	case variant.TimeOfDay:
		return time.UnixMicro(v.Int()).UTC().AppendFormat(dst, clock)
	case variant.TimestampNanos:
		return time.Unix(0, v.Int()).In(zone).AppendFormat(dst, time.DateOnly+" "+clock+offset)
	case variant.TimestampNTZNanos:
		return time.Unix(0, v.Int()).UTC().AppendFormat(dst, time.DateOnly+" "+clock)
	default:
		return AppendVariant(dst, v, zone)
	}
}
