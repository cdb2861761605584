// Package protovalue converts between one Protobuf message and a struct, by the rules of Spark's from_protobuf and
// to_protobuf. A source follows Protobuf's own JSON instead, which package protobuf writes.
package protovalue

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"lakehouse.example/ingest/internal/value/schema"
)

// Message is a type of message, with the struct that stands for it.
type Message struct {
	Type       schema.Type
	descriptor protoreflect.MessageDescriptor
}

// ReadSet returns the bytes of a descriptor set's file. It is the only file that binding a query reads.
func ReadSet(path string) ([]byte, error) { return os.ReadFile(path) }

// Find returns the message of a descriptor set that has a name, with or without its package.
func Find(set []byte, name string) (Message, error) {
	var parsed descriptorpb.FileDescriptorSet
	err := proto.Unmarshal(set, &parsed)
	files, linkErr := protodesc.NewFiles(&parsed)
	if err := errors.Join(err, linkErr); err != nil {
		return Message{},
			fmt.Errorf("this is no descriptor set from protoc --descriptor_set_out --include_imports: %w", err)
	}
	for _, file := range parsed.File {
		for _, message := range file.MessageType {
			full := protoreflect.FullName(file.GetPackage()).Append(protoreflect.Name(message.GetName()))
			if name != message.GetName() && name != string(full) {
				continue
			}
			found, err := files.FindDescriptorByName(full)
			if err != nil {
				return Message{}, err
			}
			descriptor := found.(protoreflect.MessageDescriptor)
			t, err := structOf(descriptor, nil)
			return Message{t, descriptor}, err
		}
	}
	return Message{}, fmt.Errorf("the descriptor set has no message %q", name)
}

// structOf leaves out a message that has no fields.
func structOf(message protoreflect.MessageDescriptor, inside []protoreflect.FullName) (schema.Type, error) {
	if slices.Contains(inside, message.FullName()) {
		return schema.Type{},
			fmt.Errorf("a message inside itself, as %s is, is not supported: set format on the source",
				message.FullName())
	}
	var fields []schema.Field
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		t, err := typeOf(field, append(inside, message.FullName()))
		switch {
		case err != nil:
			return t, err
		case t.Kind == schema.Struct && (len(t.Fields) == 0 || field.IsMap() && len(t.Fields) < 2):
			continue
		case field.IsMap():
			t = schema.MapOf(t.Fields[0].Type, t.Fields[1].Type)
		case field.IsList():
			t = schema.ArrayOf(t)
		}
		fields = append(fields, schema.Field{Name: string(field.Name()), Type: t})
	}
	return schema.StructOf(fields...), nil
}

var plainKinds = map[protoreflect.Kind]schema.Kind{
	protoreflect.BoolKind: schema.Boolean, protoreflect.FloatKind: schema.Float, protoreflect.DoubleKind: schema.Double,
	protoreflect.StringKind: schema.String, protoreflect.EnumKind: schema.String, protoreflect.BytesKind: schema.Binary,
	protoreflect.Int32Kind: schema.Int, protoreflect.Sint32Kind: schema.Int, protoreflect.Sfixed32Kind: schema.Int,
	protoreflect.Uint32Kind: schema.Int, protoreflect.Fixed32Kind: schema.Int,
	protoreflect.Int64Kind: schema.Long, protoreflect.Sint64Kind: schema.Long, protoreflect.Sfixed64Kind: schema.Long,
	protoreflect.Uint64Kind: schema.Long, protoreflect.Fixed64Kind: schema.Long,
}

var timeKinds = map[protoreflect.Name]schema.Kind{"Timestamp": schema.Timestamp, "Duration": schema.DayTimeInterval}

// typeOf returns the type of one of a field's values.
func typeOf(field protoreflect.FieldDescriptor, inside []protoreflect.FullName) (schema.Type, error) {
	message := field.Message()
	if message == nil {
		return schema.Of(plainKinds[field.Kind()]), nil
	}
	t, err := structOf(message, inside)
	const timeParts = "seconds BIGINT, nanos INT"
	if kind, isTime := timeKinds[message.Name()]; isTime && schema.DDL(t.Fields) == timeParts {
		return schema.Of(kind), nil
	}
	return t, err
}

func isUnsigned(kind protoreflect.Kind) bool {
	return kind == protoreflect.Uint32Kind || kind == protoreflect.Fixed32Kind ||
		kind == protoreflect.Uint64Kind || kind == protoreflect.Fixed64Kind
}
