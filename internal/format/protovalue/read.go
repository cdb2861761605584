package protovalue

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// Reader reads one type of message.
type Reader struct {
	Message
	// KeepsZeros gives zero, and not null, for a field that cannot tell zero from unset.
	KeepsZeros bool
}

// Append adds a message to a vector of the Type, or nothing if it returns an error.
func (r Reader) Append(v *column.Vector, encoded []byte) error {
	message := dynamicpb.NewMessage(r.descriptor)
	if err := proto.Unmarshal(encoded, message); err != nil {
		return fmt.Errorf("the bytes are no %s: %w", r.descriptor.FullName(), err)
	}
	r.appendMessage(v, message)
	return nil
}

func (r Reader) appendMessage(v *column.Vector, message protoreflect.Message) {
	for i, child := range v.Children {
		field := message.Descriptor().Fields().ByName(protoreflect.Name(v.Type.Fields[i].Name))
		switch value := message.Get(field); {
		case field.IsMap():
			r.appendMap(child, field, value.Map())
		case field.IsList():
			for j := range value.List().Len() {
				r.appendValue(child.Children[0], field, value.List().Get(j))
			}
			child.CloseList()
		case message.Has(field) || field.HasDefault() || r.KeepsZeros && !field.HasPresence():
			r.appendValue(child, field, value)
		default:
			child.AppendNull()
		}
	}
	v.CloseStruct()
}

// appendMap sorts the entries, whose order the library does not keep.
func (r Reader) appendMap(v *column.Vector, field protoreflect.FieldDescriptor, entries protoreflect.Map) {
	var keys []protoreflect.MapKey
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return cmp.Compare(a.String(), b.String()) })
	for _, key := range keys {
		r.appendValue(v.Children[0], field.MapKey(), key.Value())
		r.appendValue(v.Children[1], field.MapValue(), entries.Get(key))
	}
	v.CloseList()
}

func (r Reader) appendValue(v *column.Vector, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch kind := v.Type.Kind; {
	case kind == schema.Struct:
		r.appendMessage(v, value.Message())
	case field.Message() != nil:
		parts := field.Message().Fields()
		v.AppendInt(value.Message().Get(parts.Get(0)).Int()*1e6 + value.Message().Get(parts.Get(1)).Int()/1e3)
	case field.Enum() != nil:
		v.AppendString(enumName(field.Enum(), value.Enum()))
	case kind == schema.String:
		v.Bytes = render.AppendValidUTF8(v.Bytes, []byte(value.String()))
		v.CloseBytes()
	case kind == schema.Binary:
		v.AppendBytes(value.Bytes())
	case kind == schema.Boolean:
		v.AppendBool(value.Bool())
	case kind.IsFloating():
		v.AppendFloat(value.Float())
	case !isUnsigned(field.Kind()):
		v.AppendInt(value.Int())
	case kind == schema.Int:
		v.AppendInt(int64(int32(value.Uint())))
	default:
		v.AppendInt(int64(value.Uint()))
	}
}

func enumName(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) string {
	if known := enum.Values().ByNumber(number); known != nil {
		return string(known.Name())
	}
	return fmt.Sprintf("UNKNOWN_ENUM_VALUE_%s_%d", enum.Name(), number)
}
