package protobuf

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"lakehouse.example/ingest/internal/value/schema"
)

// Fields returns the message's columns. A message inside itself is a STRING of JSON.
func (m Message) Fields() []schema.Field { return m.file.fieldsOf(m.descriptor, nil) }

func isWellKnown(message protoreflect.MessageDescriptor) bool {
	return message.ParentFile().Package() == "google.protobuf"
}

func isWrapper(message protoreflect.MessageDescriptor) bool {
	return message.ParentFile().Path() == "google/protobuf/wrappers.proto"
}

func (f *File) fieldsOf(message protoreflect.MessageDescriptor, inside []protoreflect.FullName) []schema.Field {
	inside = append(inside, message.FullName())
	fields := make([]schema.Field, message.Fields().Len())
	for i := range fields {
		field := message.Fields().Get(i)
		fields[i].Name = field.TextName()
		switch {
		case f.isMap(field):
			key, value := entryOf(field)
			fields[i].Type = schema.MapOf(f.typeOf(key, inside), f.typeOf(value, inside))
		case field.IsList():
			fields[i].Type = schema.ArrayOf(f.typeOf(field, inside))
		default:
			fields[i].Type = f.typeOf(field, inside)
		}
	}
	return fields
}

// isMap is also true for a list of entries that the schema spells out.
func (f *File) isMap(field protoreflect.FieldDescriptor) bool {
	if !field.IsList() || field.Message() == nil || !f.spelledEntries[field.Message().FullName()] {
		return field.IsMap()
	}
	key, value := entryOf(field)
	return key != nil && value != nil && key.Message() == nil && !key.IsList() && !value.IsList() && !value.IsMap()
}

func entryOf(field protoreflect.FieldDescriptor) (key, value protoreflect.FieldDescriptor) {
	return field.Message().Fields().ByNumber(1), field.Message().Fields().ByNumber(2)
}

// typeOf returns the type of one of a field's values.
func (f *File) typeOf(field protoreflect.FieldDescriptor, inside []protoreflect.FullName) schema.Type {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return schema.Of(schema.Boolean)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return schema.Of(schema.Int)
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind,
		protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return schema.Of(schema.Long)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return schema.DecimalOf(20, 0)
	case protoreflect.FloatKind:
		return schema.Of(schema.Float)
	case protoreflect.DoubleKind:
		return schema.Of(schema.Double)
	case protoreflect.BytesKind:
		return schema.Of(schema.Binary)
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return f.typeOfMessage(field.Message(), inside)
	default:
		return schema.Of(schema.String)
	}
}

func (f *File) typeOfMessage(message protoreflect.MessageDescriptor, inside []protoreflect.FullName) schema.Type {
	switch {
	case message.FullName() == "google.protobuf.Timestamp":
		return schema.Of(schema.Timestamp)
	case isWrapper(message):
		return f.typeOf(message.Fields().Get(0), nil)
	case isWellKnown(message), message.Fields().Len() == 0, slices.Contains(inside, message.FullName()):
		return schema.Of(schema.String)
	default:
		return schema.StructOf(f.fieldsOf(message, inside)...)
	}
}
