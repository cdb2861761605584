package encode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/value/schema"
)

// avroType is a part of an Avro schema, as its JSON has it.
type avroType struct {
	Type      string      `json:"type"`
	Name      string      `json:"name,omitempty"`
	Namespace *string     `json:"namespace,omitempty"`
	Logical   string      `json:"logicalType,omitempty"`
	Precision int         `json:"precision,omitempty"`
	Scale     int         `json:"scale,omitempty"`
	Size      int         `json:"size,omitempty"`
	Symbols   []string    `json:"symbols,omitempty"`
	Fields    []avroField `json:"fields,omitempty"`
	Items     *avroType   `json:"items,omitempty"`
	Values    *avroType   `json:"values,omitempty"`
	branches  []*avroType
}

type avroField struct {
	Name    string          `json:"name"`
	Type    *avroType       `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
}

// avroObject is an avroType in its long form.
type avroObject avroType

const union = "union"

func (t *avroType) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, &t.Type)
	case '[':
		t.Type = union
		return json.Unmarshal(data, &t.branches)
	default:
		return json.Unmarshal(data, (*avroObject)(t))
	}
}

func (t *avroType) MarshalJSON() ([]byte, error) {
	switch {
	case t.Type == union:
		return json.Marshal(t.branches)
	case t.Logical == "" && slices.Contains(avroPrimitives, t.Type):
		return json.Marshal(t.Type)
	default:
		return json.Marshal((*avroObject)(t))
	}
}

func (t *avroType) String() string {
	switch {
	case t.Type == union:
		return fmt.Sprint(t.branches)
	case t.Logical == "decimal":
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	default:
		return cmp.Or(t.Logical, t.Type)
	}
}

var avroPrimitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// avroNames holds the named types by their full names.
type avroNames map[string]*avroType

func (names avroNames) parse(text string) (*avroType, error) {
	var t *avroType
	if err := json.Unmarshal([]byte(text), &t); err != nil {
		return nil, err
	}
	return t, names.link(&t, "")
}

// link replaces each use of a name by the type that has it.
func (names avroNames) link(place **avroType, namespace string) error {
	t := *place
	var parts []**avroType
	switch {
	case t == nil:
		return fmt.Errorf("a type is missing in the namespace %q", namespace)
	case slices.Contains(avroPrimitives, t.Type):
	case t.Type == "array":
		parts = append(parts, &t.Items)
	case t.Type == "map":
		parts = append(parts, &t.Values)
	case t.Type == union:
		for i := range t.branches {
			parts = append(parts, &t.branches[i])
		}
	case t.Type == "record" || t.Type == "enum" || t.Type == "fixed":
		name := fullName(*cmp.Or(t.Namespace, &namespace), t.Name)
		names[name], namespace = t, name[:max(strings.LastIndexByte(name, '.'), 0)]
		for i := range t.Fields {
			parts = append(parts, &t.Fields[i].Type)
		}
	default:
		*place = cmp.Or(names[fullName(namespace, t.Type)], names[t.Type])
		if *place == nil {
			return fmt.Errorf("the type %q is not defined", t.Type)
		}
	}
	for _, part := range parts {
		if err := names.link(part, namespace); err != nil {
			return err
		}
	}
	return nil
}

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

// deriveAvro gives every field a default, so that a later version may add or drop any.
func deriveAvro(columns []schema.Field) (string, error) {
	record, err := avroTypeOf(schema.StructOf(columns...), "ingest.Row")
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(record)
	return string(text), err
}

var flatAvroTypes = map[schema.Kind]avroType{
	schema.Boolean: {Type: "boolean"}, schema.Byte: {Type: "int"}, schema.Short: {Type: "int"},
	schema.Int: {Type: "int"}, schema.Long: {Type: "long"}, schema.Float: {Type: "float"},
	schema.Double: {Type: "double"}, schema.String: {Type: "string"}, schema.Binary: {Type: "bytes"},
	schema.Date:         {Type: "int", Logical: "date"},
	schema.Timestamp:    {Type: "long", Logical: "timestamp-micros"},
	schema.TimestampNTZ: {Type: "long", Logical: "local-timestamp-micros"},
}

// avroTypeOf takes the full name that t gets if it is a record.
func avroTypeOf(t schema.Type, name string) (*avroType, error) {
	switch flat, isFlat := flatAvroTypes[t.Kind]; {
	case isFlat:
		return &flat, nil
	case t.Kind == schema.Decimal:
		return &avroType{Type: "bytes", Logical: "decimal", Precision: t.Precision, Scale: t.Scale}, nil
	case t.Kind == schema.Array:
		items, err := nullableAvro(t.Element(), name)
		return &avroType{Type: "array", Items: items}, err
	case t.Kind == schema.Map && t.Fields[0].Type.Kind == schema.String:
		values, err := nullableAvro(t.Fields[1].Type, name)
		return &avroType{Type: "map", Values: values}, err
	case t.Kind != schema.Struct:
		return nil, fmt.Errorf("there is no %s in Avro; CAST it, or use to_json", t)
	}
	record := &avroType{Type: "record", Name: name}
	for _, field := range t.Fields {
		fieldType, err := nullableAvro(field.Type, name+"."+field.Name+"_Row")
		if err = cmp.Or(checkName(field.Name), err); err != nil {
			return nil, inColumn(field.Name, err)
		}
		record.Fields = append(record.Fields, avroField{field.Name, fieldType, json.RawMessage("null")})
	}
	return record, nil
}

func nullableAvro(t schema.Type, name string) (*avroType, error) {
	inner, err := avroTypeOf(t, name)
	return &avroType{Type: union, branches: []*avroType{{Type: "null"}, inner}}, err
}
