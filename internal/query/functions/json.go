package functions

import (
	"errors"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

func jsonFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "get_json_object(json STRING, path STRING) STRING",
			Typing:    typeJSONPath,
			Prepare:   extractJSON,
			Exact:     true,
			Summary: "What a path such as `$.items[0].sku` or `$.items[*].sku` leads to, as text; " +
				"null if nothing, or if the JSON is malformed.",
		},
		{
			Signature: "json_array_length(json STRING) INT",
			Row:       jsonArrayLength,
			Exact:     true,
			Summary:   "The length of a JSON array; null for anything else.",
		},
		{
			Signature: "json_object_keys(json STRING) ARRAY<STRING>",
			Row:       jsonObjectKeys,
			Exact:     true,
			Summary:   "The keys of a JSON object; null for anything else.",
		},
		{
			Signature: "from_json(json STRING, schema STRING, options MAP<STRING,STRING>?)",
			Typing:    typeFromJSON,
			Prepare:   fromJSON,
			Exact:     true,
			Summary: "JSON as a struct, array or map, with null for what does not fit. The schema is DDL, " +
				"or Spark's JSON. Options: mode (PERMISSIVE or FAILFAST), timestampFormat, dateFormat, timeZone, " +
				"and columnNameOfCorruptRecord (_corrupt_record), the field that gets the text of such a record.",
		},
		{
			Signature: "to_json(value STRUCT|ARRAY|MAP|VARIANT, options MAP<STRING,STRING>?) STRING",
			Typing:    typeToJSON,
			Prepare:   toJSON,
			Summary: "The value as JSON. Options: ignoreNullFields (true), timestampFormat, timestampNTZFormat, " +
				"dateFormat, timeZone.",
		},
		{
			Signature: "schema_of_json(sample STRING) STRING",
			Typing:    typeSchemaOfJSON,
			Row:       schemaOfJSON,
			Exact:     true,
			Summary:   "The type of a constant JSON text, for from_json.",
		},
		{
			Signature: "from_csv(line STRING, schema STRING, options MAP<STRING,STRING>?)",
			Typing:    typeFromCSV,
			Prepare:   fromCSV,
			Exact:     true,
			Summary: "A line of CSV as a struct, with null for what does not fit. " +
				"Options: sep, quote, escape (a backslash), nullValue, and those of from_json.",
		},
	}
}

// jsonOptions are the settings of from_json and to_json.
type jsonOptions struct {
	formatOptions
	omitNulls bool
}

func readJSONOptions(n *expr.Node, arg int) (*jsonOptions, error) {
	o := &jsonOptions{defaultOptions(n), true}
	return o, readOptions(n, arg, func(name, value string) (err error) {
		if strings.EqualFold(name, "multiLine") {
			return nil // It is for files. A value may span lines in any case.
		} else if !strings.EqualFold(name, "ignoreNullFields") {
			return o.set(name, value, "ignoreNullFields")
		}
		o.omitNulls, err = parseSwitch(name, value)
		return err
	})
}

func typeFromJSON(b *expr.Binding, n *expr.Node) *expr.Node {
	t, err := parseTypeOrJSON(b.ConstantText(n, 1, "the schema"))
	if err != nil {
		return b.Failf(n.Args[1].Pos, "in the schema of from_json: %v", err)
	}
	if !t.Kind.IsNested() && t.Kind != schema.Variant || !holdsJSON(t) {
		return b.Failf(n.Args[1].Pos,
			"from_json reads a struct, an array or a map, with strings for keys and no intervals, not %s", t)
	}
	options, err := readJSONOptions(n, 2)
	if err != nil {
		return b.Failf(n.Args[2].Pos, "%v", err)
	} else if options.ntz != nil {
		return b.Failf(n.Args[2].Pos,
			"timestampNTZFormat is not supported in from_json: read the field as a STRING, and use to_timestamp_ntz")
	}
	return options.typeRecord(b, n, t)
}

// parseTypeOrJSON reads DDL, or the JSON that Spark's schema.json() prints, which is also Delta's.
func parseTypeOrJSON(text string) (schema.Type, error) {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return sql.ParseType(text)
	}
	fields, err := deltaschema.Parse(`{"type": "struct", "fields": [{"name": "value", "type": ` + text + `}]}`)
	if err != nil || len(fields) != 1 {
		return nullType, errors.New("this is not a schema as Spark prints one in JSON; " +
			"write it as 'a INT, b STRING', or wrap a sample record in schema_of_json")
	}
	return fields[0].Type, nil
}

func holdsJSON(t schema.Type) bool {
	return !t.Kind.IsInterval() && t.Kind != schema.Time &&
		(t.Kind != schema.Map || t.Fields[0].Type.Kind == schema.String) &&
		!slices.ContainsFunc(t.Fields, func(field schema.Field) bool { return !holdsJSON(field.Type) })
}

// nullable drops NOT NULL from the fields of structs, since from_json makes them null all the same.
func nullable(t schema.Type) schema.Type {
	t.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		t.Fields[i] = schema.Field{
			Name: field.Name, Type: nullable(field.Type), NotNull: field.NotNull && t.Kind == schema.Map && i == 0,
		}
	}
	return t
}

func fromJSON(n *expr.Node) expr.RowFunc {
	options := must(readJSONOptions(n, 2))
	if n.Type.Kind == schema.Variant {
		return variantFromJSON(options.failFast)
	}
	return options.readRecords(n.Type, "JSON", func(t schema.Type) recordReader {
		cells := cell.Options{Zone: options.zone, TimestampPattern: options.timestamp, DatePattern: options.date}
		return jsonscan.NewStrict(t, cells).Append
	})
}

// hasPlainKeys is false where Spark would write a map's key as the number or the address that holds it.
func hasPlainKeys(t schema.Type) bool {
	return (t.Kind != schema.Map || t.Fields[0].Type.Kind <= schema.String) &&
		!slices.ContainsFunc(t.Fields, func(field schema.Field) bool { return !hasPlainKeys(field.Type) })
}

func typeToJSON(b *expr.Binding, n *expr.Node) *expr.Node {
	if !hasPlainKeys(n.Args[0].Type) {
		return b.Failf(n.Pos, "to_json of %s is not supported: CAST the map's keys to STRING", n.Args[0].Type)
	}
	if _, err := jsonForm(n); err != nil {
		return b.Failf(n.Args[1].Pos, "%v", err)
	}
	return n
}

// jsonForm returns how a call of to_json prints.
func jsonForm(n *expr.Node) (render.JSON, error) {
	options, err := readJSONOptions(n, 1)
	if err != nil {
		return render.JSON{}, err
	}
	form, err := options.printer()
	form.OmitNulls = options.omitNulls
	return form, err
}

func toJSON(n *expr.Node) expr.RowFunc {
	form := must(jsonForm(n))
	return func(s *expr.Step) error { return s.PutAppended(form.Append(s.Out.Bytes, s.Args[0], s.At(0))) }
}
