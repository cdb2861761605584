package encode

import (
	"encoding/binary"
	"math"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// flatAppender appends a value that is neither null nor nested, and reports whether it is unchanged.
type flatAppender func(dst []byte, v *column.Vector, row int) (_ []byte, fits bool)

// avroTimes gives each logical type of time its column, and how many of its units make how many of the column's.
var avroTimes = map[string]struct {
	kind       schema.Kind
	units, per int64
}{
	"date":                   {schema.Date, 1, 1},
	"timestamp-millis":       {schema.Timestamp, 1, 1000},
	"timestamp-micros":       {schema.Timestamp, 1, 1},
	"timestamp-nanos":        {schema.Timestamp, 1000, 1},
	"local-timestamp-millis": {schema.TimestampNTZ, 1, 1000},
	"local-timestamp-micros": {schema.TimestampNTZ, 1, 1},
	"local-timestamp-nanos":  {schema.TimestampNTZ, 1000, 1},
}

// flatAppender returns nil if t does not take a column of that kind.
func (t *avroType) flatAppender(from schema.Kind) flatAppender {
	isWhole := t.Type == "int" || t.Type == "long"
	isBytes := t.Type == "bytes" || t.Type == "fixed"
	switch time, isTime := avroTimes[t.Logical]; {
	case isWhole && isTime && from == time.kind:
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			count := v.Ints[row] / time.per * time.units
			return binary.AppendVarint(dst, count), count/time.units*time.per == v.Ints[row]
		}
	case isWhole && from.IsIntegral():
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			return binary.AppendVarint(dst, v.Ints[row]), t.Type == "long" || fitsInt32(v.Ints[row])
		}
	case t.Type == "boolean" && from == schema.Boolean:
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			return append(dst, byte(v.Ints[row])), true
		}
	case t.Type == "float" && from.IsFloating():
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			value := v.Floats[row]
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(value))), fitsFloat32(value)
		}
	case t.Type == "double" && from.IsFloating():
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Floats[row])), true
		}
	case t.Type == "enum" && from == schema.String:
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			at := slices.Index(t.Symbols, string(v.BytesAt(row)))
			return binary.AppendVarint(dst, int64(at)), at >= 0
		}
	case isBytes && t.Logical == "decimal" && from == schema.Decimal:
		return t.appendDecimal
	case t.Type == "string" && from == schema.String, isBytes && from == schema.Binary:
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) { return t.appendBytes(dst, v.BytesAt(row)) }
	default:
		return nil
	}
}

func (t *avroType) appendBytes(dst, value []byte) (_ []byte, fits bool) {
	if t.Type == "fixed" {
		return append(dst, value...), len(value) == t.Size
	}
	return appendSized(dst, value), true
}

func appendSized(dst, value []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}

// appendDecimal writes the unscaled value in big-endian two's complement.
func (t *avroType) appendDecimal(dst []byte, v *column.Vector, row int) (_ []byte, fits bool) {
	if t.Scale < 0 || t.Scale > schema.MaxPrecision || t.Precision < 1 {
		return dst, false
	}
	value, fits := decimal.Rescale(v.Decimals[row], v.Type.Scale, min(t.Precision, schema.MaxPrecision), t.Scale)
	back, _ := decimal.Rescale(value, t.Scale, schema.MaxPrecision, v.Type.Scale)
	if !fits || back != v.Decimals[row] {
		return dst, false
	}
	digits := binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(value.HighBits()))
	digits = binary.BigEndian.AppendUint64(digits, value.LowBits())
	sign := byte(value.HighBits() >> 63)
	for len(digits) > 1 && digits[0] == sign && digits[1]>>7 == sign>>7 {
		digits = digits[1:]
	}
	if t.Type == "fixed" && len(digits) < t.Size {
		digits = append(slices.Repeat([]byte{sign}, t.Size-len(digits)), digits...)
	}
	return t.appendBytes(dst, digits)
}
