package protobuf

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// Reader writes the messages of one type as JSON, in Protobuf's own mapping unless a column asks for another form.
// It is safe for concurrent use.
type Reader struct {
	Message
	root *reading
}

func (m Message) decode(message []byte) (*dynamicpb.Message, error) {
	decoded := dynamicpb.NewMessage(m.descriptor)
	options := proto.UnmarshalOptions{AllowPartial: true, RecursionLimit: jsonscan.MaxDepth, Resolver: m.file.types}
	return decoded, options.Unmarshal(message, decoded)
}

// Fits reports whether message is of this type, with no field left over.
func (m Message) Fits(message []byte) bool {
	decoded, err := m.decode(message)
	return err == nil && len(decoded.GetUnknown()) == 0
}

// AppendJSON appends a message. A field that cannot tell unset from zero is zero.
func (r *Reader) AppendJSON(dst, message []byte) ([]byte, error) {
	decoded, err := r.decode(message)
	if err != nil {
		return dst, fmt.Errorf("the record is not a Protobuf %s: %w", r.Name(), err)
	}
	// Nearly any bytes parse as some message, so it is telling when no field is known.
	if len(message) > 0 && len(decoded.GetUnknown()) == len(message) {
		return dst, fmt.Errorf("the record has none of the fields of %s; check message and the schema", r.Name())
	}
	w := writer{out: dst, types: r.file.types}
	w.message(decoded, r.root)
	return w.out, w.err
}

type writer struct {
	out   []byte
	types *dynamicpb.Types
	err   error
}

func (w *writer) message(m protoreflect.Message, x *reading) {
	if w.special(m, x) {
		return
	}
	w.checkUnknown(m)
	w.out = append(w.out, '{')
	for _, member := range x.members {
		if member.field.HasPresence() && !m.Has(member.field) {
			continue
		}
		w.out = append(w.out, member.key...)
		w.field(member, m.Get(member.field))
		w.out = append(w.out, ',')
	}
	if m.Descriptor().ExtensionRanges().Len() > 0 {
		w.extensions(m)
	}
	w.out = jsonscan.AppendCloser(w.out, '}')
}

// checkUnknown fails a message that has one of its fields in another type, which would otherwise read as zero.
func (w *writer) checkUnknown(m protoreflect.Message) {
	for unknown := m.GetUnknown(); len(unknown) > 0; {
		number, _, size := protowire.ConsumeField(unknown)
		if field := m.Descriptor().Fields().ByNumber(number); field != nil {
			w.err = fmt.Errorf("the field %s is not of the schema's type, %s; check message and the schema",
				field.FullName(), field.Kind())
		}
		unknown = unknown[size:] // They have been parsed once.
	}
}

func (w *writer) extensions(m protoreflect.Message) {
	var set []protoreflect.FieldDescriptor
	for field := range m.Range {
		if field.IsExtension() {
			set = append(set, field)
		}
	}
	slices.SortFunc(set, func(a, b protoreflect.FieldDescriptor) int { return int(a.Number() - b.Number()) })
	for _, field := range set {
		r := resolver{file: new(File), known: map[resolution]*reading{}}
		w.out = jsonscan.AppendKey(w.out, field.TextName())
		w.field(r.member("", field, field, schema.Type{}), m.Get(field))
		w.out = append(w.out, ',')
	}
}

// special writes a message that stands for one value, and reports whether it did. One that has no such form,
// such as an Any of an unknown type, is left to be written field by field.
func (w *writer) special(m protoreflect.Message, x *reading) bool {
	descriptor := m.Descriptor()
	get := func(number protoreflect.FieldNumber) protoreflect.Value {
		return m.Get(descriptor.Fields().ByNumber(number))
	}
	switch name := descriptor.FullName(); {
	case isWrapper(descriptor) && x.column != schema.Struct:
		w.value(descriptor.Fields().ByNumber(1), get(1), x)
	case name == "google.type.Date" && x.column == schema.Date && builtIn(descriptor.ParentFile().Path()) != nil:
		w.out = fmt.Appendf(w.out, `"%04d-%02d-%02d"`, get(1).Int(), get(2).Int(), get(3).Int())
	case name == "confluent.type.Decimal" && x.column.IsNumeric():
		return w.decimal(m)
	case isWellKnown(descriptor) && (x.column != schema.Struct || name == "google.protobuf.Struct" || name == anyName):
		options := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true, Resolver: w.types}
		text, err := options.Marshal(m.Interface())
		// The library varies its spaces on purpose.
		compact := bytes.NewBuffer(w.out)
		if err != nil || json.Compact(compact, text) != nil {
			return false
		}
		w.out = compact.Bytes()
	default:
		return false
	}
	return true
}

const anyName = "google.protobuf.Any"

// decimal writes Confluent's decimal as a number.
func (w *writer) decimal(m protoreflect.Message) bool {
	const mostDigits = 1000
	fields := m.Descriptor().Fields()
	unscaled := fields.ByName("value")
	scale := fields.ByName("scale")
	if unscaled == nil || scale == nil {
		return false
	}
	stored, isBytes := m.Get(unscaled).Interface().([]byte)
	places, isInt := m.Get(scale).Interface().(int32)
	if !isBytes || !isInt || len(stored) > mostDigits || places > mostDigits || places < -mostDigits {
		return false
	}
	w.out = cell.AppendUnscaled(w.out, stored, int(places))
	return true
}

func (w *writer) field(m member, value protoreflect.Value) {
	switch {
	case m.isMap:
		w.entries(m, value)
	case m.field.IsList():
		w.out = append(w.out, '[')
		for i := range value.List().Len() {
			w.value(m.field, value.List().Get(i), m.reading)
			w.out = append(w.out, ',')
		}
		w.out = jsonscan.AppendCloser(w.out, ']')
	default:
		w.value(m.field, value, m.reading)
	}
}

type entry struct{ key, value protoreflect.Value }

// entries writes a map in the order of its keys, since the library forgets the order in which they came.
func (w *writer) entries(m member, value protoreflect.Value) {
	keyField, valueField := entryOf(m.field)
	var all []entry
	if m.field.IsMap() {
		for key, value := range value.Map().Range {
			all = append(all, entry{key.Value(), value})
		}
	} else {
		for i := range value.List().Len() {
			spelled := value.List().Get(i).Message()
			all = append(all, entry{spelled.Get(keyField), spelled.Get(valueField)})
		}
	}
	slices.SortStableFunc(all, func(a, b entry) int { return compareKeys(a.key, b.key) })
	w.out = append(w.out, '{')
	for _, e := range all {
		w.out = jsonscan.AppendKey(w.out, e.key.String())
		w.value(valueField, e.value, m.reading)
		w.out = append(w.out, ',')
	}
	w.out = jsonscan.AppendCloser(w.out, '}')
}

func compareKeys(a, b protoreflect.Value) int {
	switch a.Interface().(type) {
	case int32, int64:
		return cmp.Compare(a.Int(), b.Int())
	case uint32, uint64:
		return cmp.Compare(a.Uint(), b.Uint())
	default:
		return strings.Compare(a.String(), b.String())
	}
}

// value writes one of a field's values.
func (w *writer) value(field protoreflect.FieldDescriptor, value protoreflect.Value, x *reading) {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		w.message(v, x)
	case string:
		w.bytes([]byte(v), x.column != schema.Binary)
	case []byte:
		w.bytes(v, x.column == schema.String)
	case protoreflect.EnumNumber:
		w.enum(field.Enum(), v, x.column)
	case float32:
		w.float(float64(v), 32)
	case float64:
		w.float(v, 64)
	case int64, uint64:
		w.out = jsonscan.AppendQuoted(w.out, value.String())
	default:
		w.out = append(w.out, value.String()...)
	}
}

func (w *writer) bytes(data []byte, asText bool) {
	if asText {
		w.out = jsonscan.AppendQuoted(w.out, data)
	} else {
		w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), data), '"')
	}
}

func (w *writer) enum(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber, column schema.Kind) {
	switch named := enum.Values().ByNumber(number); {
	case enum.FullName() == "google.protobuf.NullValue":
		w.out = append(w.out, "null"...)
	case named == nil || column.IsIntegral():
		w.out = strconv.AppendInt(w.out, int64(number), 10)
	default:
		w.out = jsonscan.AppendQuoted(w.out, string(named.Name()))
	}
}

func (w *writer) float(value float64, bits int) {
	switch size := math.Abs(value); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		w.out = append(render.AppendFloat(append(w.out, '"'), value, bits), '"')
	case size != 0 && (size < 1e-6 || size >= 1e21):
		w.out = strconv.AppendFloat(w.out, value, 'e', -1, bits)
	default:
		w.out = strconv.AppendFloat(w.out, value, 'f', -1, bits)
	}
}
