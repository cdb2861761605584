package functions

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

var variantType = schema.Of(schema.Variant)

func variantFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "parse_json(json STRING) VARIANT",
			Row:       parseVariant,
			Exact:     true,
			Summary:   "JSON as a variant. It fails the row if the text is malformed, or an object has one name twice.",
		},
		{
			Signature: "try_parse_json(json STRING) VARIANT",
			Row:       parseVariant,
			Lenient:   true,
			Exact:     true,
			Summary:   "The same, with null for such a text.",
		},
		{
			Signature: "variant_get(v VARIANT, path STRING, type STRING = 'variant')",
			Typing:    typeVariantGet,
			Prepare:   variantGet,
			Exact:     true,
			Summary:   "What a path such as `$.items[0].sku` leads to, cast to a type; null if nothing.",
		},
		{
			Signature: ":(v, path STRING, name STRING)",
			Syntax:    "v:path",
			Typing:    typeColon,
			Summary:   "Short for variant_get, as in `v:items[0].sku::string`. Letter case counts.",
		},
		{
			Signature: "try_variant_get(v VARIANT, path STRING, type STRING = 'variant')",
			Typing:    typeVariantGet,
			Prepare:   variantGet,
			Exact:     true,
			Summary:   "The same, with null for whatever cannot be cast.",
		},
		{
			Signature: "is_variant_null(v VARIANT) BOOLEAN",
			Row:       isVariantNull,
			SeesNulls: true,
			Exact:     true,
			Summary:   "Whether v is JSON's null, which is not SQL's.",
		},
		{
			Signature: "schema_of_variant(v VARIANT) STRING",
			Row:       schemaOfVariant,
			Exact:     true,
			Summary:   "The type of what v holds, such as `OBJECT<a: BIGINT>`.",
		},
		{
			Signature: "to_variant_object(value STRUCT|ARRAY|MAP) VARIANT",
			Typing:    typeToVariantObject,
			Prepare:   toVariant,
			Summary:   "The value as a variant, in which structs and maps are objects.",
		},
		{
			Signature: "variant_explode(v VARIANT) ARRAY<STRUCT<pos:INT,key:STRING,value:VARIANT>>",
			Row:       variantExplode,
			Generates: true,
			Exact:     true,
			Summary:   "A row for each member of an object or element of an array, in the columns pos, key and value.",
		},
	}
}

// appendLeadingJSON ignores, like Spark, what follows the first value, unless that runs on from a word or a number.
func appendLeadingJSON(v *column.Vector, json []byte) error {
	err := variant.AppendJSON(v, json)
	if err != nil {
		if length, isValid := jsonscan.ValidPrefix(json); isValid && length < len(json) &&
			(json[length] <= ' ' || strings.IndexByte(`}]"`, json[length-1]) >= 0) {
			return variant.AppendJSON(v, json[:length])
		}
	}
	return err
}

func parseVariant(s *expr.Step) error {
	if err := appendLeadingJSON(s.Out, s.Bytes(0)); err != nil && !s.Lenient {
		return sparkError("MALFORMED_RECORD_IN_PARSING",
			"cannot parse %s: %v; use try_parse_json to get null instead", s.Show(0), err)
	}
	return nil
}

// variantFromJSON is from_json, which unlike parse_json takes single quotes.
func variantFromJSON(failFast bool) expr.RowFunc {
	return func(s *expr.Step) error {
		err := appendLeadingJSON(s.Out, s.Bytes(0))
		if err != nil && slices.Contains(s.Bytes(0), '\'') {
			s.Scratch = jsonscan.AppendRequoted(s.Scratch[:0], s.Bytes(0))
			err = appendLeadingJSON(s.Out, s.Scratch)
		}
		if err != nil && failFast {
			return sparkError("MALFORMED_RECORD_IN_PARSING", "cannot parse %s: %v", s.Show(0), err)
		}
		return nil
	}
}

func isVariantNull(s *expr.Step) error {
	return s.PutBool(!s.IsNull(0) && variant.Of(s.Bytes(0)).Kind() == variant.Null)
}

func typeToVariantObject(b *expr.Binding, n *expr.Node) *expr.Node {
	if t := n.Args[0].Type; !holdsJSON(t) {
		return b.Failf(n.Pos, "a variant holds no interval, and a map only with strings for keys, not %s", t)
	}
	return n
}

func toVariant(*expr.Node) expr.RowFunc {
	b := variant.NewBuilder()
	return func(s *expr.Step) error {
		b.Row(s.Args[0], s.At(0))
		if err := b.Put(s.Out); err != nil {
			return sparkError("VARIANT_DUPLICATE_KEY", "%s cannot be a variant: %v", s.Show(0), err)
		}
		return nil
	}
}

func variantExplode(s *expr.Step) error {
	whole, rows := variant.Of(s.Bytes(0)), s.Out.Children[0]
	if whole.Kind() != variant.Object && whole.Kind() != variant.Array {
		return s.PutList()
	}
	positions, keys, values := rows.Children[0], rows.Children[1], rows.Children[2]
	var position int64
	for name, part := range whole.Parts() {
		positions.AppendInt(position)
		if whole.Kind() == variant.Object {
			keys.AppendBytes(name)
		} else {
			keys.AppendNull()
		}
		variant.AppendPart(values, part)
		rows.CloseStruct()
		position++
	}
	return s.PutList()
}

// variantStep is a member of an object or, with a negative index, an element of an array.
type variantStep struct {
	name  string
	index int
}

const byName = -1

var variantStepForm = regexp.MustCompile(`^(?:\.([^.\[]+)|\['([^'?]*)'\]|\["([^"?]*)"\]|\[(\d{1,9})\])`)

func parseVariantPath(path string) (steps []variantStep, err error) {
	rest, isValid := strings.CutPrefix(path, "$")
	for isValid && rest != "" {
		parts := variantStepForm.FindStringSubmatch(rest)
		isValid = parts != nil
		if !isValid {
			break
		}
		index, err := strconv.Atoi(parts[4])
		if err != nil {
			index = byName
		}
		steps = append(steps, variantStep{parts[1] + parts[2] + parts[3], index})
		rest = rest[len(parts[0]):]
	}
	if !isValid {
		return nil, sparkError("INVALID_VARIANT_GET_PATH",
			"%q is not a path; write $ and then steps such as .name, ['name'] or [0]", path)
	}
	return steps, nil
}

func typeColon(b *expr.Binding, n *expr.Node) *expr.Node {
	if v := n.Args[0]; v.Type.Kind != schema.Variant {
		return b.Failf(n.Pos, "a path follows a colon only after a VARIANT, but %s is %s; use parse_json to make one",
			expr.Describe(v), expr.TypeName(v.Type))
	}
	return b.Apply(n.Pos, "variant_get", n.Args[0], n.Args[1], expr.Text("variant", n.Pos))
}

func typeVariantGet(b *expr.Binding, n *expr.Node) *expr.Node {
	t, err := sql.ParseType(b.ConstantText(n, 2, "the type"))
	if err != nil {
		return b.Failf(n.Args[2].Pos, "in the type of %s: %v", n.Op, err)
	}
	if !expr.Castable(variantType, t) {
		return b.Failf(n.Args[2].Pos, "a variant cannot be cast to %s", expr.TypeName(t))
	}
	n.Type = nullable(t)
	return n
}

func variantGet(n *expr.Node) expr.RowFunc {
	var paths memo[[]variantStep]
	caster := newVariantCaster(n)
	return func(s *expr.Step) error {
		path, err := paths.get(s.Bytes(1), parseVariantPath)
		if err != nil {
			return err
		}
		value, isFound := variant.Of(s.Bytes(0)), true
		for i := 0; i < len(path) && isFound; i++ {
			if path[i].index == byName {
				value, isFound = value.Member(path[i].name)
			} else {
				value, isFound = value.Element(path[i].index)
			}
		}
		if !isFound {
			return nil
		}
		return caster.append(s, s.Out, value, n.Op == "try_variant_get")
	}
}

func schemaOfVariant(s *expr.Step) error {
	return s.PutString(describeVariant(typeOfVariant(variant.Of(s.Bytes(0)))))
}

func typeOfVariant(v variant.Value) schema.Type {
	switch v.Kind() {
	case variant.Object:
		var fields []schema.Field
		for name, member := range v.Parts() {
			fields = append(fields, schema.Field{Name: string(name), Type: typeOfVariant(member)})
		}
		return mergedStruct(fields, mergeVariantTypes)
	case variant.Array:
		element := nullType
		for _, part := range v.Parts() {
			element = mergeVariantTypes(element, typeOfVariant(part))
		}
		return schema.ArrayOf(element)
	default:
		return scalarTypeOf(v)
	}
}

func mergeVariantTypes(a, b schema.Type) schema.Type {
	switch {
	case a.Kind == schema.Struct && b.Kind == schema.Struct:
		return mergedStruct(slices.Concat(a.Fields, b.Fields), mergeVariantTypes)
	case a.Kind == schema.Array && b.Kind == schema.Array:
		return schema.ArrayOf(mergeVariantTypes(a.Element(), b.Element()))
	case a.Kind == schema.Null || b.Kind == schema.Null || a.Kind == b.Kind, a.Kind.IsNumeric() && b.Kind.IsNumeric():
		t, _ := expr.CommonType(a, b)
		if t.Kind == schema.Decimal && t.Scale < max(a.Scale, b.Scale) {
			return doubleType
		}
		return t
	default:
		return variantType
	}
}

func describeVariant(t schema.Type) string {
	switch t.Kind {
	case schema.Struct:
		members := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			members[i] = schema.QuoteName(field.Name) + ": " + describeVariant(field.Type)
		}
		return "OBJECT<" + strings.Join(members, ", ") + ">"
	case schema.Array:
		return "ARRAY<" + describeVariant(t.Element()) + ">"
	default:
		return t.String()
	}
}
