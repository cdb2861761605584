package functions

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

func typeSchemaOfJSON(b *expr.Binding, n *expr.Node) *expr.Node {
	b.ConstantText(n, 0, "the sample")
	return n
}

func schemaOfJSON(s *expr.Step) error {
	sample := parseJSON(s)
	if !sample.Exists() && len(bytes.TrimSpace(s.Bytes(0))) > 0 {
		return sparkError("MALFORMED_RECORD_IN_PARSING", "%s is not JSON", s.Show(0))
	}
	t, ok := settled(inferType(sample))
	switch {
	case !ok && sample.IsObject():
		t = schema.StructOf()
	case !ok:
		t = schema.ArrayOf(schema.StructOf())
	}
	return s.PutString(t.String())
}

// inferType gives VOID where the sample does not tell.
func inferType(value gjson.Result) schema.Type {
	switch {
	case value.IsObject():
		var fields []schema.Field
		for key, member := range value.ForEach {
			fields = append(fields, schema.Field{Name: key.Str, Type: inferType(member)})
		}
		return mergedStruct(fields, mergeTypes)
	case value.IsArray():
		element := nullType
		for _, member := range value.ForEach {
			element = mergeTypes(element, inferType(member))
		}
		return schema.ArrayOf(element)
	case value.IsBool():
		return booleanType
	case value.Type == gjson.Null:
		return nullType
	case value.Type == gjson.String:
		return stringType
	}
	if _, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
		return longType
	}
	digits := strings.TrimPrefix(value.Raw, "-")
	if len(digits) <= schema.MaxPrecision && !strings.ContainsAny(digits, ".eEIN") {
		return schema.DecimalOf(len(digits), 0)
	}
	return doubleType
}

// mergedStruct sorts fields by name, and merges those of one name.
func mergedStruct(fields []schema.Field, merge func(a, b schema.Type) schema.Type) schema.Type {
	slices.SortStableFunc(fields, func(a, b schema.Field) int { return strings.Compare(a.Name, b.Name) })
	var merged []schema.Field
	for _, field := range fields {
		last := len(merged) - 1
		if last >= 0 && merged[last].Name == field.Name {
			merged[last].Type = merge(merged[last].Type, field.Type)
		} else {
			merged = append(merged, field)
		}
	}
	return schema.StructOf(merged...)
}

func mergeTypes(a, b schema.Type) schema.Type {
	switch {
	case a.Kind == schema.Struct && b.Kind == schema.Struct:
		return mergedStruct(slices.Concat(a.Fields, b.Fields), mergeTypes)
	case a.Kind == schema.Array && b.Kind == schema.Array:
		return schema.ArrayOf(mergeTypes(a.Element(), b.Element()))
	case a.Kind == schema.Null || b.Kind == schema.Null || a.Kind == b.Kind || a.Kind.IsNumeric() && b.Kind.IsNumeric():
		t, _ := expr.CommonType(a, b)
		return t
	default:
		return stringType
	}
}

// settled makes VOID a STRING, and drops structs that have no fields.
func settled(t schema.Type) (_ schema.Type, kept bool) {
	if t.Kind == schema.Null {
		return stringType, true
	}
	var fields []schema.Field
	for _, field := range t.Fields {
		field.Type, kept = settled(field.Type)
		if kept {
			fields = append(fields, field)
		}
	}
	t.Fields = fields
	return t, !t.Kind.IsNested() || len(fields) > 0
}
