package protovalue

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// CheckWritable reports the first part of a type that the message has no place for. Fields go by name.
func (m Message) CheckWritable(t schema.Type) error { return checkFits(t, m.Type, "the value") }

func checkFits(given, wanted schema.Type, name string) error {
	if given.Kind != wanted.Kind && given.Kind != schema.Null {
		return fmt.Errorf("%s is %s, and the message takes %s; CAST it", name, given, wanted)
	}
	for i, field := range given.Fields {
		if given.Kind == schema.Struct {
			i = schema.Index(wanted.Fields, field.Name)
		}
		if i < 0 {
			return fmt.Errorf("the message has no field %s; leave it out", field.Name)
		}
		if err := checkFits(field.Type, wanted.Fields[i].Type, field.Name); err != nil {
			return err
		}
	}
	return nil
}

// Append encodes a struct that CheckWritable has accepted. A null field is left unset.
func (m Message) Append(dst []byte, v *column.Vector, row int) ([]byte, error) {
	message := dynamicpb.NewMessage(m.descriptor)
	if err := fill(message, m.Type, v, row); err != nil {
		return nil, err
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, message)
}

func fill(message protoreflect.Message, t schema.Type, v *column.Vector, row int) error {
	for i, child := range v.Children {
		if child.IsNull(row) {
			continue
		}
		own := t.Fields[schema.Index(t.Fields, v.Type.Fields[i].Name)]
		field := message.Descriptor().Fields().ByName(protoreflect.Name(own.Name))
		if err := set(message, field, own.Type, child, row); err != nil {
			return fmt.Errorf("%s: %w", own.Name, err)
		}
	}
	return nil
}

func set(
	message protoreflect.Message, field protoreflect.FieldDescriptor, t schema.Type, v *column.Vector, row int,
) error {
	if !field.IsList() && !field.IsMap() {
		value, err := valueOf(field, t, v, row)
		if err == nil {
			message.Set(field, value)
		}
		return err
	}
	start, end := v.Span(row)
	for i := start; i < end; i++ {
		if field.IsList() {
			value, err := valueOf(field, t.Element(), v.Children[0], i)
			if err != nil {
				return err
			}
			message.Mutable(field).List().Append(value)
			continue
		}
		key, _ := valueOf(field.MapKey(), t.Fields[0].Type, v.Children[0], i) // A key is plain, and never null.
		value, err := valueOf(field.MapValue(), t.Fields[1].Type, v.Children[1], i)
		if err != nil {
			return err
		}
		message.Mutable(field).Map().Set(key.MapKey(), value)
	}
	return nil
}

func valueOf(field protoreflect.FieldDescriptor, t schema.Type, v *column.Vector, row int) (protoreflect.Value, error) {
	switch {
	case v.IsNull(row):
		return protoreflect.Value{}, errors.New("an array or a map of Protobuf cannot hold a null")
	case t.Kind == schema.Struct:
		message := dynamicpb.NewMessage(field.Message())
		return protoreflect.ValueOfMessage(message), fill(message, t, v, row)
	case field.Message() != nil:
		return timeOf(field.Message(), v.Ints[row], t.Kind), nil
	case field.Enum() != nil:
		known := field.Enum().Values().ByName(protoreflect.Name(v.BytesAt(row)))
		if known == nil {
			return protoreflect.Value{}, fmt.Errorf("%s has no value %.80q", field.Enum().Name(), v.BytesAt(row))
		}
		return protoreflect.ValueOfEnum(known.Number()), nil
	default:
		return plainValue(isUnsigned(field.Kind()), v, row), nil
	}
}

func timeOf(descriptor protoreflect.MessageDescriptor, micros int64, kind schema.Kind) protoreflect.Value {
	seconds := micros / datetime.MicrosPerSecond
	if kind == schema.Timestamp {
		seconds = datetime.FloorDiv(micros, datetime.MicrosPerSecond)
	}
	message := dynamicpb.NewMessage(descriptor)
	nanos := 1000 * (micros - seconds*datetime.MicrosPerSecond)
	message.Set(descriptor.Fields().Get(0), protoreflect.ValueOfInt64(seconds))
	message.Set(descriptor.Fields().Get(1), protoreflect.ValueOfInt32(int32(nanos)))
	return protoreflect.ValueOfMessage(message)
}

func plainValue(isUnsigned bool, v *column.Vector, row int) protoreflect.Value {
	switch kind := v.Type.Kind; {
	case kind == schema.String:
		return protoreflect.ValueOfString(string(v.BytesAt(row)))
	case kind == schema.Binary:
		return protoreflect.ValueOfBytes(v.BytesAt(row))
	case kind == schema.Boolean:
		return protoreflect.ValueOfBool(v.IsTrue(row))
	case kind == schema.Float:
		return protoreflect.ValueOfFloat32(float32(v.Floats[row]))
	case kind == schema.Double:
		return protoreflect.ValueOfFloat64(v.Floats[row])
	case kind == schema.Int && isUnsigned:
		return protoreflect.ValueOfUint32(uint32(v.Ints[row]))
	case kind == schema.Int:
		return protoreflect.ValueOfInt32(int32(v.Ints[row]))
	case isUnsigned:
		return protoreflect.ValueOfUint64(uint64(v.Ints[row]))
	default:
		return protoreflect.ValueOfInt64(v.Ints[row])
	}
}
