package database

import (
	"math"
	"slices"

	"lakehouse.example/ingest/internal/value/schema"
)

// Class is a family of column types that take the same values, but for their size.
type Class uint8

// The classes.
const (
	// Parsed is any type that the database reads from text, such as uuid or an enum.
	Parsed Class = iota
	Boolean
	Integer
	Decimal
	Float
	Double
	Text
	Binary
	Date
	Timestamp
	Interval
	// JSON keeps every digit of a number. RoundedJSON holds fractions as doubles.
	JSON
	RoundedJSON
)

// Column is a table's column, and the values that it holds exactly.
type Column struct {
	Name string
	// Type is the SQL type, and Collation any that it has.
	Type, Collation string
	Class           Class
	NotNull         bool
	// HasDefault means that an insert may leave the column out, and Generated that it must.
	HasDefault, Generated bool
	// Loose means that the database may take two different values for equal.
	Loose bool
	// Min and Max bound integers, dates and timestamps, in Spark's units.
	Min, Max int64
	// Digits is how many a decimal holds, or zero for any number. Scale is how
	// many follow the point, in a decimal or in the seconds of a timestamp.
	Digits, Scale int
	// MaxChars and MaxBytes bound text and binary, unless they are zero.
	MaxChars, MaxBytes int64
	// Finite means that NaN and the infinities are refused.
	Finite bool
}

// IntegerOf returns a column for signed integers of the given width.
func IntegerOf(bits int) Column {
	return Column{Class: Integer, Min: math.MinInt64 >> (64 - bits), Max: math.MaxInt64 >> (64 - bits)}
}

// takes reports whether the column holds values of a type without rounding, size aside.
func (c *Column) takes(t schema.Type) bool {
	is := func(classes ...Class) bool { return slices.Contains(classes, c.Class) }
	switch kind := t.Kind; {
	case kind == schema.Null:
		return true
	case kind.IsIntegral():
		return is(Integer) || is(Decimal) && c.Scale >= 0 || is(Double) && kind != schema.Long
	case kind == schema.Decimal:
		return is(Decimal) && (c.Digits == 0 || c.Scale >= t.Scale)
	case kind == schema.Boolean:
		return is(Boolean) || is(Integer) && c.Max == math.MaxInt8 // MySQL's BOOLEAN is a TINYINT.
	case kind.IsFloating():
		return is(Double) || is(Float) && kind == schema.Float
	case kind == schema.String:
		return is(Text, Parsed, JSON, RoundedJSON)
	case kind == schema.Binary:
		return is(Binary)
	case kind == schema.Date:
		return is(Date)
	case kind == schema.Timestamp || kind == schema.TimestampNTZ:
		return is(Timestamp)
	case kind.IsNested():
		return is(JSON, Text) || is(RoundedJSON) && SurvivesDoubles(t)
	default:
		return is(Interval)
	}
}

// SurvivesDoubles reports whether every decimal within t reads back the same from a double.
func SurvivesDoubles(t schema.Type) bool {
	const exactDigits = 15
	return t.Precision <= exactDigits && !slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return !SurvivesDoubles(f.Type) })
}

// parses reports whether only the database can tell which values of a type the column holds.
func (c *Column) parses(t schema.Type) bool {
	return t.Kind == schema.String && c.Class != Text
}
