package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/encoding"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// decode fills the empty vector v with the first n values of a page.
func (t leafType) decode(v *column.Vector, data encoding.Values, n int) error {
	switch data.Kind() {
	case encoding.Boolean:
		bits := data.Boolean()
		for i := range n {
			v.Ints = append(v.Ints, int64(bits[i/8]>>(i%8)&1))
		}
	case encoding.Int32:
		if t.unsigned {
			v.Ints = appendAs(v.Ints, data.Uint32()[:n])
		} else {
			v.Ints = appendAs(v.Ints, data.Int32()[:n])
		}
	case encoding.Int64:
		v.Ints = append(v.Ints, data.Int64()[:n]...)
	case encoding.Int96:
		const epochJulianDay, microsPerDay = 2440588, 86_400_000_000
		for _, value := range data.Int96()[:n] {
			nanos := int64(value[1])<<32 | int64(value[0])
			v.Ints = append(v.Ints, (int64(int32(value[2]))-epochJulianDay)*microsPerDay+nanos/1000)
		}
	case encoding.Float:
		v.Floats = appendAs(v.Floats, data.Float()[:n])
	case encoding.Double:
		v.Floats = append(v.Floats, data.Double()[:n]...)
	default:
		return t.decodeBytes(v, data, n)
	}
	if t.form == clockForm {
		return t.spellClocks(v)
	}
	v.Len = n
	if err := t.rescale(v); err != nil {
		return err
	}
	if t.legacyZone != nil {
		rebase(v.Ints, t.Kind, t.legacyZone)
	}
	return nil
}

func appendAs[To int64 | float64, From int32 | uint32 | float32](dst []To, values []From) []To {
	for _, value := range values {
		dst = append(dst, To(value))
	}
	return dst
}

// rescale turns stored integers into decimals or microseconds.
func (t leafType) rescale(v *column.Vector) error {
	switch {
	case v.Layout == column.DecimalLayout:
		for _, value := range v.Ints {
			if t.unsigned {
				v.Decimals = append(v.Decimals, decimal128.FromU64(uint64(value)))
			} else {
				v.Decimals = append(v.Decimals, decimal128.FromI64(value))
			}
		}
		v.Ints = v.Ints[:0]
	case t.unit == time.Millisecond:
		const limit = math.MaxInt64 / datetime.MicrosPerMilli
		for i, count := range v.Ints {
			if count > limit || count < -limit {
				return failure.Permanentf("%d milliseconds is out of range for a time; leave it out of schema", count)
			}
			v.Ints[i] *= datetime.MicrosPerMilli
		}
	case t.unit == time.Nanosecond:
		for i, nanos := range v.Ints {
			v.Ints[i] = datetime.FloorDiv(nanos, 1000)
		}
	}
	return nil
}

// spellClocks turns stored integers into times of day.
func (t leafType) spellClocks(v *column.Vector) error {
	for _, count := range v.Ints {
		switch day := int64(24 * time.Hour / t.unit); {
		case count < 0 || count > day:
			return fmt.Errorf("%d is out of range for a time of day", count)
		case count == day: // Postgres allows it.
			v.AppendString("24:00:00")
		default:
			v.Bytes = time.Unix(0, count*int64(t.unit)).UTC().AppendFormat(v.Bytes, "15:04:05.999999999")
			v.CloseBytes()
		}
	}
	v.Ints = v.Ints[:0]
	return nil
}

func (t leafType) decodeBytes(v *column.Vector, data encoding.Values, n int) error {
	content, offsets := data.Data()
	width := 0
	if data.Kind() == encoding.FixedLenByteArray {
		content, width = data.FixedLenByteArray()
	} else if v.Layout == column.BytesLayout && t.form == 0 {
		v.Bytes = append(v.Bytes, content[offsets[0]:offsets[n]]...)
		for _, end := range offsets[1 : n+1] {
			v.Offsets = append(v.Offsets, int32(end-offsets[0]))
		}
		v.Len = n
		return nil
	}
	for i := range n {
		value := content[i*width : (i+1)*width]
		if width == 0 {
			value = content[offsets[i]:offsets[i+1]]
		}
		switch {
		case t.form == uuidForm && t.Kind == schema.String:
			v.AppendString(uuid.UUID(value).String())
		case t.form == halfForm:
			v.AppendFloat(halfToFloat(binary.LittleEndian.Uint16(value)))
		case t.form == wideDecimalForm:
			v.Bytes = cell.AppendUnscaled(v.Bytes, value, t.places)
			v.CloseBytes()
		case v.Layout == column.BytesLayout:
			v.AppendBytes(value)
		case len(value) == 0:
			return errors.New("a decimal has no bytes")
		default:
			v.AppendDecimal(decimal.FromBigEndian(value))
		}
	}
	return nil
}

// halfToFloat reads a sign, five bits of exponent and ten of fraction.
func halfToFloat(half uint16) float64 {
	sign := float64(1 - 2*int(half>>15))
	exponent := int(half >> 10 & 0x1f)
	fraction := float64(half & 0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(0x400+fraction, exponent-25)
	case fraction == 0:
		return sign * math.Inf(1)
	default:
		return math.NaN()
	}
}

// canRead reports whether a column of one type may be read as another. Beyond
// widening, that covers what writers annotate loosely; checkFits then looks at the values.
func canRead(stored, wanted schema.Type) bool {
	isTime := func(t schema.Type) bool { return t.Kind == schema.Timestamp || t.Kind == schema.TimestampNTZ }
	isBytes := func(t schema.Type) bool { return t.Kind == schema.String || t.Kind == schema.Binary }
	return column.CanWiden(stored, wanted) || stored.Kind == schema.Null || isTime(stored) && isTime(wanted) ||
		isBytes(stored) && isBytes(wanted) ||
		stored.Kind.IsIntegral() && wanted.Kind.IsIntegral() ||
		stored.Kind == schema.Decimal && wanted.Kind == schema.Decimal && stored.Scale == wanted.Scale
}

func checkFits(v *column.Vector, wanted schema.Type) error {
	fits := true
	if wanted.Kind.IsIntegral() && wanted.Kind < v.Type.Kind {
		spare := 64 - 8<<(wanted.Kind-schema.Byte)
		for _, value := range v.Ints {
			fits = fits && value<<spare>>spare == value
		}
	} else if wanted.Kind == schema.Decimal && wanted.Precision < v.Type.Precision {
		for _, value := range v.Decimals {
			fits = fits && value.FitsInPrecision(int32(wanted.Precision))
		}
	}
	if !fits {
		return fmt.Errorf("a value does not fit in %s; declare it as %s", wanted, v.Type)
	}
	return nil
}
