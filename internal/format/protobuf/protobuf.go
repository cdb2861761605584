// Package protobuf compiles Protobuf schemas, and writes their messages as JSON.
package protobuf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/schema"
)

// File is a compiled .proto file with its imports. It is safe for concurrent use.
type File struct {
	root  protoreflect.FileDescriptor
	files *protoregistry.Files
	types *dynamicpb.Types
}

// Load reads a .proto file, whose imports start at its folder, or a descriptor
// set, whose last file is the one that counts.
func Load(ctx context.Context, path string) (*File, error) {
	if strings.EqualFold(filepath.Ext(path), ".proto") {
		return compile(ctx, filepath.Base(path), &protocompile.SourceResolver{ImportPaths: []string{filepath.Dir(path)}})
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(data, &set) != nil || len(set.File) == 0 {
		return nil, errors.New("it is neither a .proto file nor a descriptor set from protoc --descriptor_set_out")
	}
	return compile(ctx, set.File[len(set.File)-1].GetName(), protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
		for _, file := range set.File {
			if file.GetName() == name {
				return protocompile.SearchResult{Proto: file}, nil
			}
		}
		return protocompile.SearchResult{}, fmt.Errorf("the set lacks %s; make it with protoc --include_imports", name)
	}))
}

// Compile compiles the text of a .proto file, given the text of its imports by name.
func Compile(ctx context.Context, text string, imports map[string]string) (*File, error) {
	const name = "(registered).proto"
	sources := map[string]string{name: text, "confluent/meta.proto": confluentMeta, "confluent/type/decimal.proto": confluentDecimal}
	maps.Copy(sources, imports)
	return compile(ctx, name, &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)})
}

// Confluent's serializers import these two files without registering them.
const (
	confluentMeta = `syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
		message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
		extend google.protobuf.FileOptions { Meta file_meta = 1088; }
		extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
		extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
		extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
		extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`
	confluentDecimal = `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`
)

func compile(ctx context.Context, name string, resolver protocompile.Resolver) (*File, error) {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}
	compiled, err := compiler.Compile(ctx, name)
	if err != nil {
		return nil, err
	}
	f := &File{root: compiled[0], files: new(protoregistry.Files)}
	f.types = dynamicpb.NewTypes(f.files)
	return f, f.register(f.root)
}

func (f *File) register(file protoreflect.FileDescriptor) error {
	if _, err := f.files.FindFileByPath(file.Path()); err == nil {
		return nil
	}
	for i := range file.Imports().Len() {
		if err := f.register(file.Imports().Get(i).FileDescriptor); err != nil {
			return err
		}
	}
	return f.files.RegisterFile(file)
}

// Message is one type of message.
type Message struct {
	descriptor protoreflect.MessageDescriptor
	types      *dynamicpb.Types
}

// Named finds a message by its full name or the end of it. With no name, the file must have just one.
func (f *File) Named(name string) (Message, error) {
	if name == "" && f.root.Messages().Len() == 1 {
		return f.At(nil)
	}
	var names []string
	var matches []protoreflect.MessageDescriptor
	var visit func(protoreflect.MessageDescriptors)
	visit = func(messages protoreflect.MessageDescriptors) {
		for i := range messages.Len() {
			message := messages.Get(i)
			if full := string(message.FullName()); !message.IsMapEntry() && !isWellKnown(message) {
				if names = append(names, full); strings.HasSuffix("."+full, "."+name) {
					matches = append(matches, message)
				}
				visit(message.Messages())
			}
		}
	}
	for file := range f.files.RangeFiles {
		visit(file.Messages())
	}
	if exact := slices.IndexFunc(matches, func(m protoreflect.MessageDescriptor) bool { return string(m.FullName()) == name }); exact >= 0 {
		matches = matches[exact : exact+1]
	}
	switch slices.Sort(names); {
	case len(matches) == 1:
		return Message{matches[0], f.types}, nil
	case name == "" || len(matches) > 1:
		return Message{}, fmt.Errorf("set message to the full name of the records' type, one of %s", strings.Join(names, ", "))
	default:
		return Message{}, fmt.Errorf("the schema has no message %q%s", name, suggest.Hint(name, names))
	}
}

// At finds a message by its index in the file, then in each message around it. No indexes mean the first.
func (f *File) At(indexes []int) (Message, error) {
	if len(indexes) == 0 {
		indexes = []int{0}
	}
	found, messages := Message{types: f.types}, f.root.Messages()
	for _, index := range indexes {
		if index < 0 || index >= messages.Len() {
			return Message{}, fmt.Errorf("the schema has no message at the indexes %v", indexes)
		}
		found.descriptor = messages.Get(index)
		messages = found.descriptor.Messages()
	}
	return found, nil
}

// AppendJSON appends a message. A field that cannot tell unset from zero is zero.
func (m Message) AppendJSON(dst, message []byte) ([]byte, error) {
	decoded := dynamicpb.NewMessage(m.descriptor)
	err := proto.UnmarshalOptions{RecursionLimit: jsonscan.MaxDepth, Resolver: m.types}.Unmarshal(message, decoded)
	if err != nil {
		return dst, fmt.Errorf("the record is not a Protobuf %s: %w", m.descriptor.FullName(), err)
	}
	// Nearly any bytes parse as some message, so it is telling when no field is known.
	if len(message) > 0 && len(decoded.GetUnknown()) == len(message) {
		return dst, fmt.Errorf("the record has none of the fields of %s; check message and the schema", m.descriptor.FullName())
	}
	return protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true, Resolver: m.types}.MarshalAppend(dst, decoded)
}

// Fields returns the message's columns. A message inside itself is a STRING of JSON.
func (m Message) Fields() []schema.Field { return typeOfMessage(m.descriptor, nil).Fields }

func isWellKnown(message protoreflect.MessageDescriptor) bool {
	return message.ParentFile().Package() == "google.protobuf"
}

func typeOfMessage(message protoreflect.MessageDescriptor, inside []protoreflect.FullName) schema.Type {
	switch wellKnown := isWellKnown(message); {
	case wellKnown && message.Name() == "Timestamp":
		return schema.Of(schema.Timestamp)
	case wellKnown && message.ParentFile().Path() == "google/protobuf/wrappers.proto":
		return typeOfValue(message.Fields().Get(0), nil)
	case wellKnown, message.Fields().Len() == 0, slices.Contains(inside, message.FullName()):
		return schema.Of(schema.String)
	}
	inside = append(inside, message.FullName())
	fields := make([]schema.Field, message.Fields().Len())
	for i := range fields {
		field := message.Fields().Get(i)
		switch fields[i].Name = field.TextName(); {
		case field.IsMap():
			fields[i].Type = schema.MapOf(typeOfValue(field.MapKey(), inside), typeOfValue(field.MapValue(), inside))
		case field.IsList():
			fields[i].Type = schema.ArrayOf(typeOfValue(field, inside))
		default:
			fields[i].Type = typeOfValue(field, inside)
		}
	}
	return schema.StructOf(fields...)
}

func typeOfValue(field protoreflect.FieldDescriptor, inside []protoreflect.FullName) schema.Type {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return schema.Of(schema.Boolean)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return schema.Of(schema.Int)
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind, protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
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
		return typeOfMessage(field.Message(), inside)
	default:
		return schema.Of(schema.String)
	}
}
