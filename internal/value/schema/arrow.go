package schema

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
)

var arrowPrimitives = map[Kind]arrow.DataType{
	Null:              arrow.Null,
	Boolean:           arrow.FixedWidthTypes.Boolean,
	Byte:              arrow.PrimitiveTypes.Int8,
	Short:             arrow.PrimitiveTypes.Int16,
	Int:               arrow.PrimitiveTypes.Int32,
	Long:              arrow.PrimitiveTypes.Int64,
	Float:             arrow.PrimitiveTypes.Float32,
	Double:            arrow.PrimitiveTypes.Float64,
	String:            arrow.BinaryTypes.String,
	Binary:            arrow.BinaryTypes.Binary,
	Date:              arrow.FixedWidthTypes.Date32,
	Timestamp:         &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	TimestampNTZ:      &arrow.TimestampType{Unit: arrow.Microsecond},
	Time:              arrow.FixedWidthTypes.Time64us,
	DayTimeInterval:   arrow.FixedWidthTypes.Duration_us,
	YearMonthInterval: arrow.FixedWidthTypes.MonthInterval,
	Variant:           arrowVariant,
}

// Arrow returns the Arrow type that holds t's values.
func (t Type) Arrow() arrow.DataType {
	switch t.Kind {
	case Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case CalendarInterval:
		return arrow.BinaryTypes.Binary
	case Array:
		return arrow.ListOfField(arrowFields(t.Fields)[0])
	case Map:
		mapType := arrow.MapOf(t.Fields[0].Type.Arrow(), t.Fields[1].Type.Arrow())
		mapType.SetItemNullable(!t.Fields[1].NotNull)
		return mapType
	case Struct:
		return arrow.StructOf(arrowFields(t.Fields)...)
	default:
		return arrowPrimitives[t.Kind]
	}
}

// ToArrow returns the Arrow schema of a table with the given columns.
func ToArrow(fields []Field) *arrow.Schema { return arrow.NewSchema(arrowFields(fields), nil) }

func arrowFields(fields []Field) []arrow.Field {
	converted := make([]arrow.Field, len(fields))
	for i, field := range fields {
		converted[i] = arrow.Field{Name: field.Name, Type: field.Type.Arrow(), Nullable: !field.NotNull}
	}
	return converted
}

// FromArrow returns the columns for Arrow fields. It names the first that has no Spark type.
func FromArrow(fields []arrow.Field) ([]Field, error) {
	converted := make([]Field, len(fields))
	for i, field := range fields {
		t, err := TypeFromArrow(field.Type)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", QuoteName(field.Name), err)
		}
		converted[i] = Field{Name: field.Name, Type: t, NotNull: !field.Nullable}
	}
	return converted, nil
}

// TypeFromArrow is the inverse of [Type.Arrow].
func TypeFromArrow(dataType arrow.DataType) (Type, error) {
	switch t := dataType.(type) {
	case *arrow.Decimal128Type:
		return DecimalOf(int(t.Precision), int(t.Scale)), nil
	case *arrow.TimestampType:
		if t.Unit != arrow.Microsecond {
			return Type{}, fmt.Errorf("%s has no Spark type; cast it to microseconds", t)
		}
		if t.TimeZone != "" {
			return Of(Timestamp), nil
		}
	case *arrow.Time64Type:
		if t.Unit == arrow.Microsecond {
			return TimeOf(TimeDigits), nil
		}
	case *arrow.MapType:
		key, value := t.KeyField(), t.ItemField()
		key.Name, value.Name = "key", "value"
		return nestedFromArrow(Map, key, value)
	case *arrow.ListType:
		element := t.ElemField()
		element.Name = "element"
		return nestedFromArrow(Array, element)
	case *arrow.StructType:
		return nestedFromArrow(Struct, t.Fields()...)
	}
	for kind, primitive := range arrowPrimitives {
		if arrow.TypeEqual(dataType, primitive) {
			return Of(kind), nil
		}
	}
	return Type{}, fmt.Errorf("the Arrow type %s has no Spark type", dataType)
}

func nestedFromArrow(kind Kind, parts ...arrow.Field) (Type, error) {
	fields, err := FromArrow(parts)
	return Type{Kind: kind, Fields: fields}, err
}
