package parquetio

import (
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/value/schema"
)

// leafType is the nearest Spark type to a Parquet column's, and how its values map to it.
type leafType struct {
	schema.Type
	form     form
	unsigned bool
	// unit is what a timestamp or a time of day counts.
	unit time.Duration
	// places is the scale of a wide decimal.
	places int
	// legacyZone is set for dates and times in Spark's legacy calendar.
	legacyZone *time.Location
}

// form names a Parquet type that Spark lacks.
type form uint8

const (
	_ form = iota
	// uuidForm is BINARY, or its usual text where a STRING is wanted.
	uuidForm
	// halfForm is a FLOAT of 16 bits.
	halfForm
	// clockForm, a time of day, and wideDecimalForm are read as their text.
	clockForm
	wideDecimalForm
)

var plainKinds = map[format.Type]schema.Kind{
	format.Boolean: schema.Boolean, format.Int32: schema.Int, format.Int64: schema.Long,
	format.Int96: schema.Timestamp, format.Float: schema.Float, format.Double: schema.Double,
	format.ByteArray: schema.Binary, format.FixedLenByteArray: schema.Binary,
}

var millis = format.TimeUnit{Value: new(format.MilliSeconds)}

// logicalTypes gives the annotations of older writers their present form.
var logicalTypes = map[deprecated.ConvertedType]format.LogicalTypeValue{
	deprecated.UTF8:            new(format.StringType),
	deprecated.Enum:            new(format.StringType),
	deprecated.Json:            new(format.StringType),
	deprecated.Date:            new(format.DateType),
	deprecated.TimeMillis:      &format.TimeType{Unit: millis},
	deprecated.TimeMicros:      new(format.TimeType),
	deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: millis},
	deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true},
	deprecated.Int8:            &format.IntType{BitWidth: 8, IsSigned: true},
	deprecated.Int16:           &format.IntType{BitWidth: 16, IsSigned: true},
	deprecated.Uint8:           &format.IntType{BitWidth: 8},
	deprecated.Uint16:          &format.IntType{BitWidth: 16},
	deprecated.Uint32:          &format.IntType{BitWidth: 32},
	deprecated.Uint64:          &format.IntType{BitWidth: 64},
}

var integerTypes = map[format.IntType]schema.Type{
	{BitWidth: 8, IsSigned: true}:  schema.Of(schema.Byte),
	{BitWidth: 16, IsSigned: true}: schema.Of(schema.Short),
	{BitWidth: 32, IsSigned: true}: schema.Of(schema.Int),
	{BitWidth: 64, IsSigned: true}: schema.Of(schema.Long),
	{BitWidth: 8}:                  schema.Of(schema.Short),
	{BitWidth: 16}:                 schema.Of(schema.Int),
	{BitWidth: 32}:                 schema.Of(schema.Long),
	{BitWidth: 64}:                 schema.DecimalOf(20, 0),
}

func logicalTypeOf(element *format.SchemaElement) format.LogicalTypeValue {
	converted, annotated := element.ConvertedType.Get()
	switch {
	case element.LogicalType.Value != nil || !annotated:
		return element.LogicalType.Value
	case converted == deprecated.Decimal:
		return &format.DecimalType{Precision: element.Precision.V, Scale: element.Scale.V}
	default:
		return logicalTypes[converted]
	}
}

// leafTypeOf reports false for an annotation that does not suit the type that it is on.
func leafTypeOf(element *format.SchemaElement) (t leafType, ok bool) {
	const mostPlaces = 1000
	t.Kind, ok = plainKinds[element.Type.V]
	isBytes := t.Kind == schema.Binary
	isInteger := t.Kind.IsIntegral()
	width := element.TypeLength.V
	switch logical := logicalTypeOf(element).(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		t.Kind, ok = schema.String, isBytes
	case *format.DateType:
		t.Kind, ok = schema.Date, isInteger
	case *format.NullType:
		t.Kind = schema.Null
	case *format.IntType:
		t.Type, ok = integerTypes[*logical]
		t.unsigned, ok = !logical.IsSigned, ok && isInteger
	case *format.DecimalType:
		precision, scale := int(logical.Precision), int(logical.Scale)
		t.Type = schema.DecimalOf(precision, scale)
		ok = (isBytes || isInteger) && precision >= 1 && scale >= 0 && scale <= min(precision, mostPlaces)
		if precision > schema.MaxPrecision {
			t.Type, t.form, t.places, ok = schema.Of(schema.String), wideDecimalForm, scale, ok && isBytes
		}
	case *format.TimestampType:
		t.Kind, t.unit, ok = schema.TimestampNTZ, unitOf(logical.Unit), isInteger
		if logical.IsAdjustedToUTC {
			t.Kind = schema.Timestamp
		}
	case *format.TimeType:
		t.Kind, t.form, t.unit, ok = schema.String, clockForm, unitOf(logical.Unit), isInteger
	case *format.Float16Type:
		t.Kind, t.form, ok = schema.Float, halfForm, isBytes && width == 2
	case *format.UUIDType:
		t.form, ok = uuidForm, isBytes && width == 16
	}
	return t, ok
}

func unitOf(unit format.TimeUnit) time.Duration {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.NanoSeconds:
		return time.Nanosecond
	default:
		return time.Microsecond
	}
}
