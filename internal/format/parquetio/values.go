package parquetio

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// leafType is the Spark type of a Parquet column, and how its numbers map to it.
type leafType struct {
	schema.Type
	unsigned, millis, nanos bool
	// legacyZone is set for dates and times in Spark's legacy calendar.
	legacyZone *time.Location
}

var plainKinds = map[format.Type]schema.Kind{
	format.Boolean: schema.Boolean, format.Int32: schema.Int, format.Int64: schema.Long, format.Int96: schema.Timestamp,
	format.Float: schema.Float, format.Double: schema.Double, format.ByteArray: schema.Binary, format.FixedLenByteArray: schema.Binary,
}

// logicalTypes gives the annotations of older writers their present form.
var logicalTypes = map[deprecated.ConvertedType]format.LogicalTypeValue{
	deprecated.UTF8: new(format.StringType), deprecated.Enum: new(format.StringType), deprecated.Json: new(format.StringType),
	deprecated.Date: new(format.DateType), deprecated.TimeMillis: new(format.TimeType), deprecated.TimeMicros: new(format.TimeType),
	deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: new(format.MilliSeconds)}},
	deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true},

	deprecated.Int8: &format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int16: &format.IntType{BitWidth: 16, IsSigned: true},
	deprecated.Uint8: &format.IntType{BitWidth: 8}, deprecated.Uint16: &format.IntType{BitWidth: 16},
	deprecated.Uint32: &format.IntType{BitWidth: 32}, deprecated.Uint64: &format.IntType{BitWidth: 64},
}

var integerTypes = map[format.IntType]schema.Type{
	{BitWidth: 8, IsSigned: true}: schema.Of(schema.Byte), {BitWidth: 16, IsSigned: true}: schema.Of(schema.Short),
	{BitWidth: 32, IsSigned: true}: schema.Of(schema.Int), {BitWidth: 64, IsSigned: true}: schema.Of(schema.Long),
	{BitWidth: 8}: schema.Of(schema.Short), {BitWidth: 16}: schema.Of(schema.Int),
	{BitWidth: 32}: schema.Of(schema.Long), {BitWidth: 64}: schema.DecimalOf(20, 0),
}

func leafTypeOf(element *format.SchemaElement) (t leafType, ok bool) {
	logical := element.LogicalType.Value
	if converted, annotated := element.ConvertedType.Get(); annotated && logical == nil {
		logical = logicalTypes[converted]
		if converted == deprecated.Decimal {
			logical = &format.DecimalType{Precision: element.Precision.V, Scale: element.Scale.V}
		}
	}
	t.Kind, ok = plainKinds[element.Type.V]
	switch logical := logical.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		t.Kind = schema.String
	case *format.DateType:
		t.Kind = schema.Date
	case *format.NullType:
		t.Kind = schema.Null
	case *format.IntType:
		t.Type, ok = integerTypes[*logical]
		t.unsigned = !logical.IsSigned
	case *format.DecimalType:
		t.Type = schema.DecimalOf(int(logical.Precision), int(logical.Scale))
		ok = t.Precision >= 1 && t.Precision <= schema.MaxPrecision && t.Scale >= 0 && t.Scale <= t.Precision
	case *format.TimestampType:
		if t.Kind = schema.TimestampNTZ; logical.IsAdjustedToUTC {
			t.Kind = schema.Timestamp
		}
		_, t.millis = logical.Unit.Value.(*format.MilliSeconds)
		_, t.nanos = logical.Unit.Value.(*format.NanoSeconds)
	case *format.TimeType, *format.Float16Type:
		ok = false
	}
	return t, ok
}

// decode replaces v's rows with the first n values of a page.
func (t leafType) decode(v *column.Vector, data encoding.Values, n int) error {
	v.Reset()
	if n == 0 {
		return nil
	}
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
		return decodeBytes(v, data, n)
	}
	v.Len = n
	if t.rescale(v); t.legacyZone != nil {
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
func (t leafType) rescale(v *column.Vector) {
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
	case t.millis:
		for i := range v.Ints {
			v.Ints[i] *= 1000
		}
	case t.nanos:
		for i, nanos := range v.Ints {
			if v.Ints[i] = nanos / 1000; nanos%1000 < 0 {
				v.Ints[i]--
			}
		}
	}
}

func decodeBytes(v *column.Vector, data encoding.Values, n int) error {
	content, offsets := data.Data()
	width := 0
	if data.Kind() == encoding.FixedLenByteArray {
		content, width = data.FixedLenByteArray()
	} else if v.Layout == column.BytesLayout {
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
		if v.Layout == column.BytesLayout {
			v.AppendBytes(value)
			continue
		}
		if len(value) == 0 {
			return errors.New("a decimal has no bytes")
		}
		high := int64(int8(value[0])) >> 7
		low := uint64(high)
		for _, b := range value {
			high, low = high<<8|int64(low>>56), low<<8|uint64(b)
		}
		v.AppendDecimal(decimal128.New(high, low))
	}
	return nil
}

// canRead reports whether a column of one type may be read as another. Beyond
// widening, that covers what writers annotate loosely; checkFits then looks at the values.
func canRead(stored, wanted schema.Type) bool {
	isTime := func(t schema.Type) bool { return t.Kind == schema.Timestamp || t.Kind == schema.TimestampNTZ }
	return column.CanWiden(stored, wanted) || stored.Kind == schema.Null || isTime(stored) && isTime(wanted) ||
		column.LayoutOf(stored.Kind) == column.BytesLayout && column.LayoutOf(wanted.Kind) == column.BytesLayout ||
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
