package encode

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"lakehouse.example/ingest/internal/format/fit"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// converter turns a value that is not null into that of a field.
type converter func(v *column.Vector, row int) (protoreflect.Value, error)

// setter puts a value that is not null into its field of a message.
type setter func(m protoreflect.Message, v *column.Vector, row int) error

func compileProtobuf(
	ctx context.Context, text string, references []reference, name string, columns []schema.Field,
) (_ appender, indexes []int, err error) {
	message, err := findMessage(ctx, text, references, name)
	if err != nil {
		return nil, nil, err
	}
	convert, err := messageConverter(message, columns)
	return func(dst []byte, v *column.Vector, row int) ([]byte, error) {
		value, err := convert(v, row)
		if err != nil {
			return dst, err
		}
		return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, value.Message().Interface())
	}, []int{message.Index()}, err
}

func messageConverter(message protoreflect.MessageDescriptor, columns []schema.Field) (converter, error) {
	setters := make([]setter, len(columns))
	taken := make([]bool, len(columns))
	takesNull := make([]bool, len(columns))
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		place := schema.Index(columns, string(field.Name()))
		isRequired := field.Cardinality() == protoreflect.Required
		var err error
		if place >= 0 {
			// Without presence, a null would be read as zero.
			taken[place] = true
			takesNull[place] = field.HasPresence() && !isRequired || field.IsList() || field.IsMap()
			setters[place], err = fieldSetter(field, columns[place].Type)
		} else if isRequired {
			err = errors.New("the query does not select it, and the schema requires it")
		}
		if err != nil {
			return nil, fit.InColumn(string(field.Name()), err)
		}
	}
	return func(v *column.Vector, row int) (_ protoreflect.Value, err error) {
		m := dynamicpb.NewMessage(message)
		for i, child := range v.Children {
			if !child.IsNull(row) {
				err = setters[i](m, child, row)
			} else if !takesNull[i] {
				err = fit.ErrNull
			}
			if err != nil {
				return protoreflect.Value{}, fit.InColumn(columns[i].Name, err)
			}
		}
		return protoreflect.ValueOfMessage(m), nil
	}, fit.CheckCovered(columns, taken)
}

func fieldSetter(field protoreflect.FieldDescriptor, from schema.Type) (setter, error) {
	switch {
	case field.IsMap() && from.Kind == schema.Map:
		return mapSetter(field, from)
	case field.IsList() && from.Kind == schema.Array:
		return listSetter(field, from)
	case field.IsMap() || field.IsList():
		return nil, fit.TypeError(from, "a map or a repeated field")
	}
	convert, err := valueConverter(field, from)
	return func(m protoreflect.Message, v *column.Vector, row int) error {
		if oneof := field.ContainingOneof(); oneof != nil && m.WhichOneof(oneof) != nil {
			return fmt.Errorf("%s has a value too, and they share the oneof %s", m.WhichOneof(oneof).Name(),
				oneof.Name())
		}
		value, err := convert(v, row)
		if err == nil {
			m.Set(field, value)
		}
		return err
	}, err
}

func listSetter(field protoreflect.FieldDescriptor, from schema.Type) (setter, error) {
	convert, err := valueConverter(field, from.Element())
	return func(m protoreflect.Message, v *column.Vector, row int) error {
		list := m.Mutable(field).List()
		for i, end := v.Span(row); i < end; i++ {
			item, err := convert.item(v.Children[0], i)
			if err != nil {
				return err
			}
			list.Append(item)
		}
		return nil
	}, err
}

func mapSetter(field protoreflect.FieldDescriptor, from schema.Type) (setter, error) {
	convertKey, err := valueConverter(field.MapKey(), from.Fields[0].Type)
	if err != nil {
		return nil, err
	}
	convertValue, err := valueConverter(field.MapValue(), from.Fields[1].Type)
	return func(m protoreflect.Message, v *column.Vector, row int) error {
		entries := m.Mutable(field).Map()
		for i, end := v.Span(row); i < end; i++ {
			key, err := convertKey.item(v.Children[0], i)
			if err != nil {
				return err
			}
			value, err := convertValue.item(v.Children[1], i)
			if err != nil {
				return err
			}
			entries.Set(key.MapKey(), value)
		}
		return nil
	}, err
}

// item converts a part of a list or a map, where Protobuf has no null.
func (convert converter) item(v *column.Vector, row int) (protoreflect.Value, error) {
	if v.IsNull(row) {
		return protoreflect.Value{}, fit.ErrNull
	}
	return convert(v, row)
}

func valueConverter(field protoreflect.FieldDescriptor, from schema.Type) (converter, error) {
	switch message := field.Message(); {
	case message == nil:
		return scalarConverter(field, from)
	case from.Kind == schema.Struct:
		return messageConverter(message, from.Fields)
	case message.FullName() == "google.protobuf.Timestamp" && from.Kind == schema.Timestamp:
		return timestampConverter(message), nil
	case message.ParentFile().Path() == "google/protobuf/wrappers.proto":
		convert, err := messageConverter(message, []schema.Field{{Name: "value", Type: from}})
		return func(v *column.Vector, row int) (protoreflect.Value, error) {
			return convert(&column.Vector{Children: []*column.Vector{v}}, row)
		}, err
	default:
		return nil, fit.TypeError(from, string(message.FullName()))
	}
}

func timestampConverter(message protoreflect.MessageDescriptor) converter {
	const microsPerSecond, nanosPerMicro = 1_000_000, 1000
	seconds := message.Fields().ByName("seconds")
	nanos := message.Fields().ByName("nanos")
	return func(v *column.Vector, row int) (protoreflect.Value, error) {
		m, micros := dynamicpb.NewMessage(message), v.Ints[row]
		m.Set(seconds, protoreflect.ValueOfInt64(datetime.FloorDiv(micros, microsPerSecond)))
		m.Set(nanos, protoreflect.ValueOfInt32(int32(datetime.FloorMod(micros, microsPerSecond)*nanosPerMicro)))
		return protoreflect.ValueOfMessage(m), nil
	}
}
