package avro

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/format/fit"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// flatAppender appends a value that is neither null nor nested, and reports whether it is unchanged.
type flatAppender func(dst []byte, v *column.Vector, row int) (_ []byte, fits bool)

// flatAppender returns nil if s does not take a column of that kind.
func (e Encoding) flatAppender(s *Schema, from schema.Kind) flatAppender {
	isBytes := s.kind == bytesKind || s.kind == fixedKind
	switch when := timeTypes[s.logical]; {
	case when.unit != 0 && from == when.column && from != schema.Date:
		return e.timeAppender(when.unit)
	case s.clockUnit != 0 && from == schema.Time:
		return e.timeAppender(s.clockUnit)
	case (s.kind == intKind || s.kind == longKind) && from.IsIntegral(), s.logical == "date" && from == schema.Date:
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			return binary.AppendVarint(dst, v.Ints[row]), s.kind == longKind || fit.Int32(v.Ints[row])
		}
	case s.kind == booleanKind && from == schema.Boolean:
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			return append(dst, byte(v.Ints[row])), true
		}
	case s.kind == floatKind && from.IsFloating():
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			value := v.Floats[row]
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(value))), fit.Float32(value)
		}
	case s.kind == doubleKind && from.IsFloating():
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Floats[row])), true
		}
	case s.kind == enumKind && from == schema.String:
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
			at := slices.Index(s.symbols, string(v.BytesAt(row)))
			return binary.AppendVarint(dst, int64(at)), at >= 0
		}
	case isBytes && s.logical == "decimal" && from == schema.Decimal:
		return s.appendDecimal
	case s.kind == stringKind && from == schema.String, isBytes && from == schema.Binary:
		return func(dst []byte, v *column.Vector, row int) ([]byte, bool) { return s.appendBytes(dst, v.BytesAt(row)) }
	default:
		return nil
	}
}

func (s *Schema) appendBytes(dst, value []byte) (_ []byte, fits bool) {
	if s.kind == fixedKind {
		return append(dst, value...), len(value) == int(s.size)
	}
	return appendSized(dst, value), true
}

func (e Encoding) timeAppender(unit time.Duration) flatAppender {
	// So many units make so many microseconds.
	units := max(int64(time.Microsecond/unit), 1)
	micros := max(int64(unit/time.Microsecond), 1)
	return func(dst []byte, v *column.Vector, row int) ([]byte, bool) {
		whole := datetime.FloorDiv(v.Ints[row], micros)
		isExact := whole*micros == v.Ints[row]
		return binary.AppendVarint(dst, whole*units), whole*units/units == whole && (isExact || e.RoundsTimes)
	}
}

// appendDecimal writes the unscaled value in big-endian two's complement.
func (s *Schema) appendDecimal(dst []byte, v *column.Vector, row int) (_ []byte, fits bool) {
	if s.scale > schema.MaxPrecision {
		return dst, false
	}
	value, fits := decimal.Rescale(v.Decimals[row], v.Type.Scale, min(s.precision, schema.MaxPrecision), s.scale)
	back, _ := decimal.Rescale(value, s.scale, schema.MaxPrecision, v.Type.Scale)
	if !fits || back != v.Decimals[row] {
		return dst, false
	}
	digits := binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(value.HighBits()))
	digits = binary.BigEndian.AppendUint64(digits, value.LowBits())
	sign := byte(value.HighBits() >> 63)
	for len(digits) > 1 && digits[0] == sign && digits[1]>>7 == sign>>7 {
		digits = digits[1:]
	}
	if s.kind == fixedKind && len(digits) < int(s.size) {
		digits = append(slices.Repeat([]byte{sign}, int(s.size)-len(digits)), digits...)
	}
	return s.appendBytes(dst, digits)
}
