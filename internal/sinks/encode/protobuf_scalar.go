package encode

import (
	"math"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"lakehouse.example/ingest/internal/format/fit"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// asText are the kinds that a string field takes. Protobuf has no type of its own for the last four.
var asText = []schema.Kind{schema.String, schema.Decimal, schema.Date, schema.TimestampNTZ, schema.Time}

func scalarConverter(field protoreflect.FieldDescriptor, from schema.Type) (converter, error) {
	if !takes(field.Kind(), from) {
		return nil, fit.TypeError(from, field.Kind().String())
	}
	return func(v *column.Vector, row int) (protoreflect.Value, error) {
		value, fits := scalar(field, v, row)
		if !fits {
			return value, fit.ValueError(v, row, field.Kind().String())
		}
		return value, nil
	}, nil
}

func takes(kind protoreflect.Kind, from schema.Type) bool {
	switch kind {
	case protoreflect.BoolKind:
		return from.Kind == schema.Boolean
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return from.Kind.IsFloating()
	case protoreflect.StringKind:
		return slices.Contains(asText, from.Kind)
	case protoreflect.BytesKind:
		return from.Kind == schema.Binary
	case protoreflect.EnumKind:
		return from.Kind == schema.String
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return from.Kind.IsIntegral() || from.Kind == schema.Decimal && from.Scale == 0
	default:
		return from.Kind.IsIntegral()
	}
}

// scalar converts a value of a column that the field takes, and reports whether it is unchanged.
func scalar(field protoreflect.FieldDescriptor, v *column.Vector, row int) (_ protoreflect.Value, fits bool) {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(v.IsTrue(row)), true
	case protoreflect.FloatKind:
		return protoreflect.ValueOfFloat32(float32(v.Floats[row])), fit.Float32(v.Floats[row])
	case protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(v.Floats[row]), true
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(string(render.AppendText(nil, v, row, time.UTC))), true
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes(v.BytesAt(row)), true
	case protoreflect.EnumKind:
		named := field.Enum().Values().ByName(protoreflect.Name(v.BytesAt(row)))
		if named == nil {
			return protoreflect.Value{}, false
		}
		return protoreflect.ValueOfEnum(named.Number()), true
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		value, err := strconv.ParseUint(string(render.AppendText(nil, v, row, time.UTC)), 10, 64)
		return protoreflect.ValueOfUint64(value), err == nil
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return protoreflect.ValueOfUint32(uint32(v.Ints[row])), v.Ints[row] >= 0 && v.Ints[row] <= math.MaxUint32
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return protoreflect.ValueOfInt32(int32(v.Ints[row])), fit.Int32(v.Ints[row])
	default:
		return protoreflect.ValueOfInt64(v.Ints[row]), true
	}
}
