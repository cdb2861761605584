package job

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/spec"
)

// jsonSchema is the part of JSON Schema, draft 7, that a job file needs.
type jsonSchema struct {
	Schema      string                 `json:"$schema,omitempty"`
	Description string                 `json:"description,omitempty"`
	Type        []string               `json:"type,omitempty"`
	Enum        []string               `json:"enum,omitempty"`
	Pattern     string                 `json:"pattern,omitempty"`
	Minimum     json.Number            `json:"minimum,omitempty"`
	Maximum     json.Number            `json:"maximum,omitempty"`
	AnyOf       []*jsonSchema          `json:"anyOf,omitempty"`
	AllOf       []*jsonSchema          `json:"allOf,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	Required    []string               `json:"required,omitempty"`
	// Others is false, or the schema of the keys that Properties lacks.
	Others json.RawMessage `json:"additionalProperties,omitempty"`
}

var requiredKeys = map[reflect.Type][]string{
	reflect.TypeFor[document]():       {"name"},
	reflect.TypeFor[Source]():         {"type"},
	reflect.TypeFor[Output]():         {"sink"},
	reflect.TypeFor[Lookup]():         {"type"},
	reflect.TypeFor[spec.Sink]():      {"type"},
	reflect.TypeFor[spec.Watermark](): {"column", "delay"},
}

// JSONSchema describes the job file to editors.
func JSONSchema() []byte {
	root := schemaOf(reflect.TypeFor[document](), "")
	root.AllOf = []*jsonSchema{requireEither("source", "sources"), requireEither("sink", "outputs")}
	root.Schema, root.Description = "http://json-schema.org/draft-07/schema#", "A job file of ingest."
	text, _ := json.MarshalIndent(root, "", "  ") // It holds only strings and numbers.
	return append(text, '\n')
}

func requireEither(short, long string) *jsonSchema {
	return &jsonSchema{AnyOf: []*jsonSchema{{Required: []string{short}}, {Required: []string{long}}}}
}

func schemaOf(t reflect.Type, tag reflect.StructTag) *jsonSchema {
	// Any value may be a variable, which is a string.
	const variable = `\$\{`
	scalar := []string{"string", "number", "boolean"}
	switch {
	case t == reflect.TypeFor[*time.Location](), t == reflect.TypeFor[Trigger](), t == reflect.TypeFor[time.Duration](),
		t == reflect.TypeFor[spec.Size]():
		return &jsonSchema{Type: []string{"string", "integer"}}
	case t == reflect.TypeFor[spec.Text]():
		return &jsonSchema{Type: []string{"string", "integer", "object"}}
	case t == reflect.TypeFor[Tests]():
		return testsSchema()
	case tag.Get("one_of") != "":
		return &jsonSchema{AnyOf: []*jsonSchema{{Enum: strings.Fields(tag.Get("one_of"))},
			{Type: []string{"string"}, Pattern: variable}}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), tag)
	case reflect.Struct:
		return sectionSchema(t)
	case reflect.Map:
		values, _ := json.Marshal(schemaOf(t.Elem(), ""))
		return &jsonSchema{Type: []string{"object"}, Others: values}
	case reflect.Slice:
		return &jsonSchema{Type: []string{"array", "string"}, Items: &jsonSchema{Type: scalar}}
	case reflect.Bool:
		return &jsonSchema{Type: []string{"boolean", "string"}, Pattern: variable}
	case reflect.Int, reflect.Int64, reflect.Float64:
		return &jsonSchema{Type: []string{"number", "string"}, Pattern: variable, Minimum: json.Number(tag.Get("min")),
			Maximum: json.Number(tag.Get("max"))}
	default:
		return &jsonSchema{Type: scalar}
	}
}

func sectionSchema(t reflect.Type) *jsonSchema {
	section := &jsonSchema{Type: []string{"object"}, Properties: map[string]*jsonSchema{}, Required: requiredKeys[t],
		Others: json.RawMessage("false")}
	switch t {
	case reflect.TypeFor[spec.TLS]():
		section.Type = append(section.Type, "boolean", "string")
	case reflect.TypeFor[View]():
		section.Type = append(section.Type, "string")
	}
	for _, field := range keyedFields(t) {
		key := field.Tag.Get("key")
		value := schemaOf(field.Type, field.Tag)
		value.Description = describeKey(t, key)
		if field.Tag.Get("for") != "" {
			value.Description += " For " + strings.ReplaceAll(field.Tag.Get("for"), " ", ", ") + "."
		}
		section.Properties[key] = value
	}
	return section
}

func describeKey(section reflect.Type, key string) string {
	if text := describe(section.Name() + "." + key); text != "" {
		return text
	}
	return describe(key)
}
