// Package schema holds Spark's data types and their Arrow equivalents.
package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds. Byte to Double are in Spark's order of widening.
const (
	Null Kind = iota
	Boolean
	Byte
	Short
	Int
	Long
	Decimal
	Float
	Double
	String
	Binary
	Date
	Timestamp
	TimestampNTZ
	// Time is a time of day, in microseconds since midnight.
	Time
	DayTimeInterval
	YearMonthInterval
	Variant
	// CalendarInterval mixes months, days and time. Only expressions hold it.
	CalendarInterval
	Array
	Map
	Struct
)

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 38

// TimeDigits is the most digits that a TIME has after its seconds.
const TimeDigits = 6

var kindNames = [...]string{
	Null: "VOID", Boolean: "BOOLEAN", Byte: "TINYINT", Short: "SMALLINT", Int: "INT", Long: "BIGINT",
	Decimal: "DECIMAL", Float: "FLOAT", Double: "DOUBLE", String: "STRING", Binary: "BINARY",
	Date: "DATE", Timestamp: "TIMESTAMP", TimestampNTZ: "TIMESTAMP_NTZ", Time: "TIME",
	DayTimeInterval: "INTERVAL DAY TO SECOND", YearMonthInterval: "INTERVAL YEAR TO MONTH",
	Variant: "VARIANT", CalendarInterval: "INTERVAL", Array: "ARRAY", Map: "MAP", Struct: "STRUCT",
}

func (k Kind) String() string { return kindNames[k] }

// IsIntegral reports whether k is one of the four integer kinds.
func (k Kind) IsIntegral() bool { return k >= Byte && k <= Long }

// IsFloating reports whether k is Float or Double.
func (k Kind) IsFloating() bool { return k == Float || k == Double }

// IsNumeric reports whether k is an integer, a decimal or a floating-point number.
func (k Kind) IsNumeric() bool { return k >= Byte && k <= Double }

// IsNested reports whether values of kind k hold other values.
func (k Kind) IsNested() bool { return k >= Array }

// Type is a Spark data type. Treat it as immutable.
type Type struct {
	Kind Kind
	// Precision and Scale belong to decimals. A TIME's precision is its digits after the seconds.
	Precision, Scale int
	// From and To are an interval's largest and smallest unit, where they are known.
	From, To Unit
	// Fields are a struct's fields, an array's element, or a map's key and value.
	Fields []Field
}

// Unit is a field of an interval type.
type Unit uint8

// The units. The zero Unit stands for the widest range of the interval's kind.
const (
	Year Unit = iota + 1
	Month
	Day
	Hour
	Minute
	Second
)

// Field is a named column, or a part of a nested type.
type Field struct {
	Name    string
	Type    Type
	NotNull bool
	// Metadata is a Delta field's metadata, kept as it was written.
	Metadata map[string]json.RawMessage
}

// Of returns the type of a kind that has no parameters.
func Of(kind Kind) Type { return Type{Kind: kind} }

// DecimalOf returns DECIMAL(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// TimeOf returns TIME(digits).
func TimeOf(digits int) Type { return Type{Kind: Time, Precision: digits} }

// ArrayOf returns ARRAY<element>.
func ArrayOf(element Type) Type {
	return Type{Kind: Array, Fields: []Field{{Name: "element", Type: element}}}
}

// MapOf returns MAP<key, value>.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: []Field{{Name: "key", Type: key, NotNull: true}, {Name: "value", Type: value}}}
}

// StructOf returns STRUCT<fields>.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// Element returns an array's element type.
func (t Type) Element() Type { return t.Fields[0].Type }

// Equal reports whether two types hold the same values. Like Spark, it ignores
// nullability and the letter case of field names.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool {
			return strings.EqualFold(a.Name, b.Name) && a.Type.Equal(b.Type)
		})
}

// Contains reports whether t, or any type inside it, is of the given kind.
func (t Type) Contains(kind Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Contains(kind) })
}

// IsComparable reports whether values of t can be compared, grouped and hashed.
func (t Type) IsComparable() bool {
	return !t.Contains(Map) && !t.Contains(Variant) && !t.Contains(CalendarInterval)
}

// String returns the type as Spark DDL.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case Time:
		return fmt.Sprintf("TIME(%d)", t.Precision)
	case Array:
		return fmt.Sprintf("ARRAY<%s>", t.Element())
	case Map:
		return fmt.Sprintf("MAP<%s, %s>", t.Fields[0].Type, t.Fields[1].Type)
	case Struct:
		return "STRUCT<" + joinFields(t.Fields, ": ") + ">"
	default:
		return t.Kind.String()
	}
}

// DDL returns columns in the form that a job file's schema takes.
func DDL(fields []Field) string { return joinFields(fields, " ") }

func joinFields(fields []Field, separator string) string {
	parts := make([]string, len(fields))
	for i, field := range fields {
		parts[i] = QuoteName(field.Name) + separator + field.Type.String()
	}
	return strings.Join(parts, ", ")
}

// QuoteName puts backticks around a name that SQL could not read without them.
func QuoteName(name string) string {
	plain := name != "" && (name[0] < '0' || name[0] > '9') && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
	if plain {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// Index returns the place of the field with the given name in any letter case, or -1.
func Index(fields []Field, name string) int {
	return slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// Names returns the fields' names.
func Names(fields []Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}
