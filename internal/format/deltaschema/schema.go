// Package deltaschema reads and writes what the Delta log says about columns:
// the schema's JSON, column mapping, partition values and statistics.
package deltaschema

import (
	"encoding/json"
	"fmt"
	"strings"

	"lakehouse.example/ingest/internal/value/schema"
)

var primitiveNames = map[schema.Kind]string{
	schema.Null: "void", schema.Boolean: "boolean", schema.Byte: "byte", schema.Short: "short", schema.Int: "integer",
	schema.Long: "long", schema.Float: "float", schema.Double: "double", schema.String: "string",
	schema.Binary: "binary", schema.Date: "date", schema.Timestamp: "timestamp",
	schema.TimestampNTZ: "timestamp_ntz", schema.Variant: "variant",
}

// typeJSON is a type as the log spells it: a name, or one of three objects.
type typeJSON struct {
	Type              string      `json:"type"`
	Fields            []fieldJSON `json:"fields,omitzero"`
	ElementType       *typeJSON   `json:"elementType,omitempty"`
	ContainsNull      *bool       `json:"containsNull,omitempty"`
	KeyType           *typeJSON   `json:"keyType,omitempty"`
	ValueType         *typeJSON   `json:"valueType,omitempty"`
	ValueContainsNull *bool       `json:"valueContainsNull,omitempty"`
}

type fieldJSON struct {
	Name     string                     `json:"name"`
	Type     *typeJSON                  `json:"type"`
	Nullable *bool                      `json:"nullable"`
	Metadata map[string]json.RawMessage `json:"metadata"`
}

// typeObject is typeJSON without its methods.
type typeObject typeJSON

func (t *typeJSON) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &t.Type)
	}
	return json.Unmarshal(data, (*typeObject)(t))
}

func (t *typeJSON) MarshalJSON() ([]byte, error) {
	if t.Fields == nil && t.ElementType == nil && t.KeyType == nil {
		return json.Marshal(t.Type)
	}
	return json.Marshal((*typeObject)(t))
}

// Parse reads a table's schemaString.
func Parse(text string) ([]schema.Field, error) {
	var root typeJSON
	if err := json.Unmarshal([]byte(text), &root); err != nil || root.Type != "struct" {
		return nil, fmt.Errorf("the table's schema is not a Delta schema: %.80q", text)
	}
	t, err := root.parse("")
	return t.Fields, err
}

func (t *typeJSON) parse(path string) (schema.Type, error) {
	if t == nil {
		return schema.Type{}, fmt.Errorf("column %s has no type", path)
	}
	switch t.Type {
	case "struct":
		return parseNested(schema.Struct, path, t.Fields...)
	case "array":
		return parseNested(schema.Array, path,
			fieldJSON{Name: "element", Type: t.ElementType, Nullable: t.ContainsNull})
	case "map":
		return parseNested(schema.Map, path, fieldJSON{Name: "key", Type: t.KeyType, Nullable: new(false)},
			fieldJSON{Name: "value", Type: t.ValueType, Nullable: t.ValueContainsNull})
	}
	for kind, name := range primitiveNames {
		if name == t.Type {
			return schema.Of(kind), nil
		}
	}
	var precision, scale int
	// No table has a TIME, but the files sink describes its columns as one does.
	if _, err := fmt.Sscanf(t.Type, "time(%d)", &precision); err == nil && uint(precision) <= schema.TimeDigits {
		return schema.TimeOf(precision), nil
	}
	if _, err := fmt.Sscanf(t.Type, "decimal(%d,%d)", &precision, &scale); err != nil ||
		precision < 1 || precision > schema.MaxPrecision || scale < 0 || scale > precision {
		return schema.Type{}, fmt.Errorf("column %s has the type %s, which is not supported", path, t.Type)
	}
	return schema.DecimalOf(precision, scale), nil
}

func parseNested(kind schema.Kind, path string, parts ...fieldJSON) (schema.Type, error) {
	nested := schema.Type{Kind: kind}
	for _, part := range parts {
		t, err := part.Type.parse(Path(path, part.Name))
		if err != nil {
			return t, err
		}
		nested.Fields = append(nested.Fields, schema.Field{
			Name: part.Name, Type: t, NotNull: part.Nullable != nil && !*part.Nullable, Metadata: part.Metadata,
		})
	}
	return nested, nil
}

// Path names a field of parent, which is empty for a column, as SQL would.
func Path(parent, name string) string {
	if parent == "" {
		return schema.QuoteName(name)
	}
	return parent + "." + schema.QuoteName(name)
}

// Format is the inverse of Parse.
func Format(fields []schema.Field) string {
	text, _ := json.Marshal(format(schema.StructOf(fields...))) // Metadata came from JSON, so nothing can fail.
	return string(text)
}

// TypeName returns the log's name for a type that is not nested.
func TypeName(t schema.Type) string { return format(t).Type }

func format(t schema.Type) *typeJSON {
	switch t.Kind {
	case schema.Struct:
		fields := make([]fieldJSON, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = fieldJSON{Name: field.Name, Type: format(field.Type), Nullable: new(!field.NotNull),
				Metadata: field.Metadata}
			if field.Metadata == nil {
				fields[i].Metadata = map[string]json.RawMessage{}
			}
		}
		return &typeJSON{Type: "struct", Fields: fields}
	case schema.Time:
		return &typeJSON{Type: strings.ToLower(t.String())}
	case schema.Array:
		return &typeJSON{Type: "array", ElementType: format(t.Element()), ContainsNull: new(!t.Fields[0].NotNull)}
	case schema.Map:
		return &typeJSON{
			Type: "map", KeyType: format(t.Fields[0].Type), ValueType: format(t.Fields[1].Type),
			ValueContainsNull: new(!t.Fields[1].NotNull),
		}
	case schema.Decimal:
		return &typeJSON{Type: fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)}
	default:
		return &typeJSON{Type: primitiveNames[t.Kind]}
	}
}

// Text returns an entry of a field's metadata if it is a string, and otherwise "".
func Text(field schema.Field, key string) (text string) {
	_ = json.Unmarshal(field.Metadata[key], &text)
	return text
}

// Plain returns a copy of fields without metadata, in which everything may be null.
func Plain(fields []schema.Field) []schema.Field {
	var plain []schema.Field
	for _, field := range fields {
		field.Type.Fields = Plain(field.Type.Fields)
		plain = append(plain, schema.Field{Name: field.Name, Type: field.Type})
	}
	return plain
}
