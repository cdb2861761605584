package parquetio

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

// A variant is a group of these fields. A writer that shreds it moves values of
// one type to typed_value, where an object's members and an array's elements are such groups again.
const metadataField, valueField, typedField = "metadata", "value", "typed_value"

// declareVariant writes a variant unshredded, which every reader takes.
func (w *Writer) declareVariant(group format.SchemaElement, r route) {
	group.NumChildren = thrift.New[int32](2)
	group.LogicalType.Value = &format.VariantType{SpecificationVersion: 1}
	w.footer.Schema = append(w.footer.Schema, group)
	for _, name := range []string{metadataField, valueField} {
		element := format.SchemaElement{
			Name: name, RepetitionType: thrift.New(format.Required), Type: thrift.New(format.ByteArray),
		}
		own := r
		own.path = append(slices.Clip(r.path), name)
		leaf := w.addLeaf(own, schema.Of(schema.Variant), element)
		leaf.part = column.New(schema.Of(schema.Binary))
	}
}

// partOf returns the leaf's half of some variants.
func (l *leafWriter) partOf(variants *column.Vector, from, to int) *column.Vector {
	l.part.Reset()
	for row := from; row < to; row++ {
		metadata, value := variant.Split(variants.BytesAt(row))
		if l.element.Name == metadataField {
			value = metadata
		}
		l.part.AppendBytes(value)
	}
	return l.part
}

func (n *node) isAnnotatedVariant() bool {
	_, isVariant := n.element.LogicalType.Value.(*format.VariantType)
	return isVariant
}

// shredding is how one level of a variant is stored. It reads rows of a struct of type stored.
type shredding struct {
	stored schema.Type
	// value and typed are the places of those fields, or -1.
	value, typed int
	// kind is that of typed_value. parts has one for an array's element, or for each of an object's members.
	kind  variant.Kind
	parts []*shredding
}

func shreddingOf(group *node) (*shredding, error) {
	s := &shredding{stored: schema.StructOf(), value: -1, typed: -1}
	if group.kind != schema.Struct {
		return nil, fmt.Errorf("%s is not a group", group.element.Name)
	}
	if group.child(schema.Field{Name: valueField}) != nil {
		s.value = s.addField(valueField, schema.Of(schema.Binary))
	}
	typed := group.child(schema.Field{Name: typedField})
	if typed == nil {
		return s, nil
	}
	t, err := s.readTyped(typed)
	s.typed = s.addField(typedField, t)
	return s, err
}

func (s *shredding) addField(name string, t schema.Type) (place int) {
	s.stored.Fields = append(s.stored.Fields, schema.Field{Name: name, Type: t})
	return len(s.stored.Fields) - 1
}

// readTyped notes what typed_value holds, and returns the type as which to read it.
func (s *shredding) readTyped(typed *node) (t schema.Type, err error) {
	switch typed.kind {
	case schema.Null:
		s.kind, t, err = shreddedKind(typed.element)
		return t, err
	case schema.Map:
		return t, errors.New("a map is no way to shred one")
	}
	s.kind, t = variant.Object, schema.StructOf()
	for _, child := range typed.children {
		part, err := shreddingOf(child)
		if err != nil {
			return t, err
		}
		s.parts = append(s.parts, part)
		t.Fields = append(t.Fields, schema.Field{Name: child.element.Name, Type: part.stored})
	}
	if typed.kind == schema.Array {
		s.kind, t = variant.Array, schema.ArrayOf(t.Fields[0].Type)
	}
	return t, nil
}

var shreddedKinds = map[schema.Kind]variant.Kind{
	schema.Boolean: variant.Boolean, schema.Byte: variant.Long, schema.Short: variant.Long, schema.Int: variant.Long,
	schema.Long: variant.Long, schema.Float: variant.Float, schema.Double: variant.Double,
	schema.Decimal: variant.Decimal, schema.String: variant.String, schema.Binary: variant.Binary,
	schema.Date: variant.Date, schema.Timestamp: variant.Timestamp, schema.TimestampNTZ: variant.TimestampNTZ,
}

// shreddedKind asks for the times that Spark lacks as the numbers that they are stored as.
func shreddedKind(element *format.SchemaElement) (variant.Kind, schema.Type, error) {
	t, isKnown := leafTypeOf(element)
	kind, hasKind := shreddedKinds[t.Kind]
	isFixed := element.Type.V == format.FixedLenByteArray && t.Kind != schema.Decimal
	switch {
	case !isKnown:
	case t.form == uuidForm:
		return variant.UUID, t.Type, nil
	case t.form == clockForm && t.unit == time.Microsecond:
		return variant.TimeOfDay, schema.Of(schema.Long), nil
	case t.unit == time.Nanosecond && kind == variant.Timestamp:
		return variant.TimestampNanos, schema.Of(schema.Long), nil
	case t.unit == time.Nanosecond && kind == variant.TimestampNTZ:
		return variant.TimestampNTZNanos, schema.Of(schema.Long), nil
	case hasKind && t.form == 0 && !t.unsigned && !isFixed:
		return kind, t.Type, nil
	}
	return 0, t.Type, errors.New("a part of it is shredded as a type that no variant has")
}

// variantReader puts variants together from the struct that they are stored as.
type variantReader struct {
	*shredding
	name     string
	metadata int
	group    *assembler
	parts    *column.Vector
	builder  *variant.Builder
}

func (r *groupReader) bindVariant(n *node, name string) (*assembler, error) {
	s, err := shreddingOf(n)
	if err == nil && n.child(schema.Field{Name: metadataField}) == nil {
		err = errors.New("it has no metadata")
	}
	if err != nil {
		return nil, failure.Permanentf("column %s cannot be read as a VARIANT: %w", name, err)
	}
	reader := &variantReader{shredding: s, name: name, builder: variant.NewBuilder()}
	reader.metadata = s.addField(metadataField, schema.Of(schema.Binary))
	reader.parts = column.New(s.stored)
	r.isInVariant = true
	reader.group, err = r.bind(n, s.stored, name)
	r.isInVariant = false
	return &assembler{node: n, variant: reader}, err
}

// assemble panics for a value that is not sound, which the guard reports as damage.
func (r *variantReader) assemble(v *column.Vector, rows int) {
	r.parts.Reset()
	r.group.assemble(r.parts, rows)
	for row := range rows {
		if err := r.appendRow(v, row); err != nil {
			panic(fmt.Sprintf("in column %s, %v", r.name, err))
		}
	}
}

func (r *variantReader) appendRow(v *column.Vector, row int) (err error) {
	metadata := r.parts.Children[r.metadata].BytesAt(row)
	switch hasValue, hasTyped := r.has(r.parts, row); {
	case r.parts.IsNull(row):
		v.AppendNull()
		return nil
	case hasValue && !hasTyped:
		if v.Bytes, err = variant.Join(v.Bytes, metadata, r.parts.Children[r.value].BytesAt(row)); err == nil {
			v.CloseBytes()
		}
		return err
	}
	if err := r.build(r.builder, metadata, r.parts, row); err != nil {
		return err
	}
	return r.builder.Put(v)
}

func (s *shredding) has(group *column.Vector, row int) (value, typed bool) {
	return s.value >= 0 && !group.Children[s.value].IsNull(row), s.typed >= 0 && !group.Children[s.typed].IsNull(row)
}

// build adds a row of a group to b. One that has neither field is a null.
func (s *shredding) build(b *variant.Builder, metadata []byte, group *column.Vector, row int) (err error) {
	hasValue, hasTyped := s.has(group, row)
	var value variant.Value
	if hasValue {
		if value, err = variant.Check(metadata, group.Children[s.value].BytesAt(row)); err != nil {
			return err
		}
	}
	switch {
	case !hasValue && !hasTyped:
		b.Null()
	case !hasTyped:
		b.Copy(value)
	case hasValue && (s.kind != variant.Object || value.Kind() != variant.Object):
		return errors.New("a variant has both a value and a shredded value")
	case s.kind == variant.Object:
		b.BeginObject()
		if hasValue {
			copyUnshredded(b, value, group.Children[s.typed].Type.Fields)
		}
		err = s.buildMembers(b, metadata, group.Children[s.typed], row)
		b.EndObject()
	case s.kind == variant.Array:
		list := group.Children[s.typed]
		b.BeginArray()
		for i, end := list.Span(row); i < end && err == nil; i++ {
			err = s.parts[0].build(b, metadata, list.Children[0], i)
		}
		b.EndArray()
	default:
		s.buildPrimitive(b, group.Children[s.typed], row)
	}
	return err
}

// copyUnshredded leaves out a member that is shredded too, since the shredded one counts.
func copyUnshredded(b *variant.Builder, object variant.Value, shredded []schema.Field) {
	for name, member := range object.Parts() {
		if !slices.ContainsFunc(shredded, func(field schema.Field) bool { return field.Name == string(name) }) {
			b.Name(name)
			b.Copy(member)
		}
	}
}

func (s *shredding) buildMembers(b *variant.Builder, metadata []byte, members *column.Vector, row int) error {
	for i, part := range s.parts {
		if hasValue, hasTyped := part.has(members.Children[i], row); !hasValue && !hasTyped {
			continue
		}
		b.Field(members.Type.Fields[i].Name)
		if err := part.build(b, metadata, members.Children[i], row); err != nil {
			return err
		}
	}
	return nil
}

func (s *shredding) buildPrimitive(b *variant.Builder, typed *column.Vector, row int) {
	switch {
	case s.kind == variant.UUID:
		b.UUID(uuid.UUID(typed.BytesAt(row)))
	case typed.Layout == column.IntLayout:
		b.Whole(s.kind, typed.Ints[row])
	default:
		b.Row(typed, row)
	}
}
