package database

import (
	"math"
	"slices"
	"strconv"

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
	// Array is one of Postgres's arrays.
	Array
	// Unsupported is a type that would give any value another meaning, as MySQL's BIT does text.
	Unsupported
)

// Column is a table's column, and the values that it holds exactly.
type Column struct {
	Name string
	// Type is the SQL type.
	Type  string
	Class Class
	// Element describes the elements of an Array.
	Element *Column
	NotNull bool
	// HasDefault means that an insert may leave the column out, and Generated that it must.
	HasDefault, Generated bool
	// Loose, in a [Layout], means that the key's index may take two different texts for equal.
	Loose bool
	// Indexed means that the column is in an index whose entries are limited in size.
	Indexed bool
	// LeadsIndex means that an index finds rows by the column, alone or with others.
	LeadsIndex bool
	// Charset is that of a MySQL column that holds text.
	Charset string
	// Min and Max bound integers, dates and timestamps, in Spark's units.
	Min, Max int64
	// Digits is how many a decimal holds, or zero for any number. Scale is how
	// many follow the point, in a decimal or in the seconds of a timestamp.
	Digits, Scale int
	// MaxChars and MaxBytes bound text and binary, unless they are zero.
	MaxChars, MaxBytes int64
	// IsTime marks a Parsed column that also takes a TIME.
	IsTime bool
	// Finite means that NaN and the infinities are refused.
	Finite bool
	// Alters, if set, says how the column would change a string or bytes, and returns "" if it would not.
	Alters func(value []byte) string
	// Unlimited, if set, is the type without its limits. A text that the two read differently is refused.
	Unlimited string
	// DropsDigits means that the type's parser rounds or ignores what it cannot hold.
	DropsDigits bool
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
	case kind == schema.Array && is(Array):
		_, element := c.Dimensions(t)
		return c.Element.takes(element)
	case kind.IsIntegral():
		return is(Integer) || is(Decimal) && c.Scale >= 0 || is(Double) && kind != schema.Long
	case kind == schema.Decimal:
		return is(Decimal) && (c.Digits == 0 || c.Scale >= t.Scale)
	case kind == schema.Boolean:
		return is(Boolean) || is(Integer) && c.Max == math.MaxInt8 // MySQL's BOOLEAN is a TINYINT.
	case kind.IsFloating():
		return is(Double) || is(Float) && kind == schema.Float
	case kind == schema.String:
		return is(Text, Parsed, JSON, RoundedJSON, Array)
	case kind == schema.Binary:
		return is(Binary)
	case kind == schema.Date:
		return is(Date)
	case kind == schema.Timestamp || kind == schema.TimestampNTZ:
		return is(Timestamp)
	case kind == schema.Time:
		return c.IsTime && c.Scale >= t.Precision
	case kind == schema.Variant:
		return is(JSON, RoundedJSON, Text)
	case kind.IsNested():
		return is(JSON, Text) || is(RoundedJSON) && SurvivesDoubles(t)
	default:
		return is(Interval)
	}
}

// Dimensions returns how many levels of t are the dimensions of an Array, and the type within them.
// For any other column, or any other type, that is none and t itself.
func (c *Column) Dimensions(t schema.Type) (count int, element schema.Type) {
	for c.Class == Array && t.Kind == schema.Array && (count == 0 || c.Element.Class != JSON) {
		count, t = count+1, t.Element()
	}
	return count, t
}

// SurvivesDoubles reports whether every decimal within t reads back the same from a double.
func SurvivesDoubles(t schema.Type) bool {
	const exactDigits = 15
	isRounded := func(field schema.Field) bool { return !SurvivesDoubles(field.Type) }
	return t.Precision <= exactDigits && t.Kind != schema.Variant && !slices.ContainsFunc(t.Fields, isRounded)
}

// IsJSON reports whether values of a type are written as JSON.
func IsJSON(t schema.Type) bool { return t.Kind.IsNested() || t.Kind == schema.Variant }

// Parses reports whether only the database can tell which values of a type the column holds.
func (c *Column) Parses(t schema.Type) bool {
	if dimensions, element := c.Dimensions(t); dimensions > 0 {
		return c.Element.Parses(element)
	}
	return t.Kind == schema.String && c.Class != Text
}

// widenedFor returns a type that holds both the column's values and those of t, if they are of one family.
func (c *Column) widenedFor(t schema.Type) (schema.Type, bool) {
	switch {
	case c.Class == Decimal && t.Kind == schema.Decimal:
		scale := max(c.Scale, t.Scale)
		return schema.DecimalOf(max(c.Digits-c.Scale, t.Precision-t.Scale)+scale, scale), true
	case c.Class == Integer && t.Kind == schema.Decimal:
		whole := len(strconv.FormatInt(c.Max, 10))
		return schema.DecimalOf(max(whole, t.Precision-t.Scale)+t.Scale, t.Scale), true
	case c.Class == Integer && t.Kind.IsIntegral():
		return schema.Of(schema.Long), true
	case c.Class == Float && t.Kind == schema.Double:
		return t, true
	default:
		return t, false
	}
}
