// Package avro reads Avro's binary encoding and its container files, and writes their records as JSON.
package avro

import (
	"fmt"
	"slices"

	"github.com/hamba/avro/v2"

	"lakehouse.example/ingest/internal/value/schema"
)

// Schema is the schema that some records were written with. It is safe for concurrent use.
type Schema struct{ record *avro.RecordSchema }

// Parse reads a record's schema. It may use the names that references define, each of which may use those before it.
func Parse(text string, references ...string) (*Schema, error) {
	var names avro.SchemaCache
	var parsed avro.Schema
	for _, definition := range append(slices.Clone(references), text) {
		var err error
		if parsed, err = avro.ParseWithCache(definition, "", &names); err != nil {
			return nil, err
		}
	}
	record, ok := resolve(parsed).(*avro.RecordSchema)
	if !ok {
		return nil, fmt.Errorf("the Avro schema is of type %s, and only a record has columns", parsed.Type())
	}
	return &Schema{record}, nil
}

func resolve(s avro.Schema) avro.Schema {
	if reference, ok := s.(*avro.RefSchema); ok {
		return reference.Schema()
	}
	return s
}

// Fields returns the columns, with the types that Spark gives them. A record inside itself is a STRING of JSON.
func (s *Schema) Fields() []schema.Field { return typeOf(s.record, nil).Fields }

var kinds = map[avro.Type]schema.Kind{
	avro.Boolean: schema.Boolean, avro.Int: schema.Int, avro.Long: schema.Long, avro.Float: schema.Float, avro.Double: schema.Double,
	avro.String: schema.String, avro.Enum: schema.String, avro.Null: schema.String, avro.Bytes: schema.Binary, avro.Fixed: schema.Binary,
}

var logicalKinds = map[avro.LogicalType]schema.Kind{
	avro.Date: schema.Date, avro.TimestampMillis: schema.Timestamp, avro.TimestampMicros: schema.Timestamp,
	avro.LocalTimestampMillis: schema.TimestampNTZ, avro.LocalTimestampMicros: schema.TimestampNTZ,
}

func typeOf(s avro.Schema, inside []string) schema.Type {
	switch s := resolve(s).(type) {
	case *avro.RecordSchema:
		if slices.Contains(inside, s.FullName()) {
			return schema.Of(schema.String)
		}
		var fields []schema.Field
		for _, field := range s.Fields() {
			fields = append(fields, schema.Field{Name: field.Name(), Type: typeOf(field.Type(), append(inside, s.FullName()))})
		}
		return schema.StructOf(fields...)
	case *avro.ArraySchema:
		return schema.ArrayOf(typeOf(s.Items(), inside))
	case *avro.MapSchema:
		return schema.MapOf(schema.Of(schema.String), typeOf(s.Values(), inside))
	case *avro.UnionSchema:
		return typeOfUnion(s, inside)
	default:
		switch logical := logicalOf(s).(type) {
		case *avro.DecimalLogicalSchema:
			if logical.Precision() > schema.MaxPrecision {
				return schema.Of(schema.String)
			}
			return schema.DecimalOf(logical.Precision(), logical.Scale())
		case *avro.PrimitiveLogicalSchema:
			if kind, ok := logicalKinds[logical.Type()]; ok {
				return schema.Of(kind)
			}
		}
		return schema.Of(kinds[s.Type()])
	}
}

func logicalOf(s avro.Schema) avro.LogicalSchema {
	if typed, ok := s.(avro.LogicalTypeSchema); ok {
		return typed.Logical()
	}
	return nil
}

func typeOfUnion(union *avro.UnionSchema, inside []string) schema.Type {
	var members []schema.Field
	widest := schema.Of(schema.Null)
	for _, branch := range union.Types() {
		if branch.Type() != avro.Null {
			t := typeOf(branch, inside)
			if members = append(members, schema.Field{Name: memberName(len(members)), Type: t}); t.Kind > widest.Kind {
				widest = t
			}
		}
	}
	switch {
	case hasMembers(union):
		return schema.StructOf(members...)
	case len(members) == 0:
		return schema.Of(schema.String)
	default:
		return widest
	}
}

func memberName(index int) string { return fmt.Sprintf("member%d", index) }

// hasMembers reports whether Spark reads a union as a struct with a field for
// each branch. It does unless the branches, null aside, are one type or widen to one.
func hasMembers(union *avro.UnionSchema) bool {
	var branches, integers, floats int
	for _, branch := range union.Types() {
		switch branch.Type() {
		case avro.Null:
			continue
		case avro.Int, avro.Long:
			integers++
		case avro.Float, avro.Double:
			floats++
		default:
		}
		branches++
	}
	return branches > 1 && integers != branches && floats != branches
}
