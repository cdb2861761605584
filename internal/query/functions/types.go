package functions

import (
	"math"

	"lakehouse.example/ingest/internal/value/schema"
)

var (
	nullType      = schema.Of(schema.Null)
	booleanType   = schema.Of(schema.Boolean)
	intType       = schema.Of(schema.Int)
	longType      = schema.Of(schema.Long)
	doubleType    = schema.Of(schema.Double)
	stringType    = schema.Of(schema.String)
	binaryType    = schema.Of(schema.Binary)
	dateType      = schema.Of(schema.Date)
	timestampType = schema.Of(schema.Timestamp)
	timeType      = schema.TimeOf(schema.TimeDigits)
	ntzType       = schema.Of(schema.TimestampNTZ)
)

func isTimestamp(k schema.Kind) bool { return k == schema.Timestamp || k == schema.TimestampNTZ }

func isDatetime(k schema.Kind) bool { return k == schema.Date || isTimestamp(k) }

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// bit is a BOOLEAN as a vector holds it.
func bit(value bool) int64 {
	if value {
		return 1
	}
	return 0
}

func bitSize(kind schema.Kind) int {
	switch kind {
	case schema.Byte:
		return 8
	case schema.Short:
		return 16
	case schema.Int, schema.Float, schema.Date, schema.YearMonthInterval:
		return 32
	default:
		return 64
	}
}
