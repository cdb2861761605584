package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/datetime"
	"lakehouse.example/ingest/internal/decode/cell"
	"lakehouse.example/ingest/internal/decode/jsonscan"
	"lakehouse.example/ingest/internal/render"
	"lakehouse.example/ingest/internal/schema"
	"lakehouse.example/ingest/internal/sql"
)

func jsonFunctions() []*function {
	return []*function{
		{signature: "get_json_object(json STRING, path STRING) STRING", typing: typeJSONPath, prepare: extractJSON, exact: true,
			summary: "What a path such as `$.items[0].sku` or `$.items[*].sku` leads to, as text; null if nothing, or if the JSON is malformed."},
		{signature: "json_array_length(json STRING) INT", row: jsonArrayLength, exact: true, summary: "The length of a JSON array; null for anything else."},
		{signature: "json_object_keys(json STRING) ARRAY<STRING>", row: jsonObjectKeys, exact: true, summary: "The keys of a JSON object; null for anything else."},
		{signature: "from_json(json STRING, schema STRING, options MAP<STRING,STRING>?)", typing: typeFromJSON, prepare: fromJSON, exact: true,
			summary: "JSON as a struct, array or map, with null for what does not fit. Options: mode (PERMISSIVE or FAILFAST), timestampFormat, dateFormat, timeZone."},
		{signature: "to_json(value STRUCT|ARRAY|MAP, options MAP<STRING,STRING>?) STRING", typing: typeToJSON, prepare: toJSON,
			summary: "The value as JSON. Options: ignoreNullFields (true), timestampFormat, timestampNTZFormat, dateFormat, timeZone."},
	}
}

// jsonOptions are the settings of from_json and to_json. Nil patterns are the defaults.
type jsonOptions struct {
	zone                 *time.Location
	timestamp, ntz, date *datetime.Pattern
	failFast, omitNulls  bool
}

// readJSONOptions reads the argument at the given place, if there is one.
func readJSONOptions(n *Node, arg int) (o jsonOptions, err error) {
	o.zone, o.omitNulls = n.zone, true
	if arg == len(n.Args) {
		return o, nil
	}
	options := n.Args[arg].value
	if options == nil {
		return o, fmt.Errorf("the options of %s must be a constant map(…)", n.Op)
	}
	for i := 0; i < options.Children[0].Len && err == nil; i++ {
		err = o.set(string(options.Children[0].BytesAt(i)), string(options.Children[1].BytesAt(i)))
	}
	return o, err
}

func (o *jsonOptions) set(name, value string) (err error) {
	switch strings.ToLower(name) {
	case "timezone":
		o.zone, err = datetime.LoadZone(value)
	case "timestampformat":
		o.timestamp, err = datetime.CompilePattern(value)
	case "timestampntzformat":
		o.ntz, err = datetime.CompilePattern(value)
	case "dateformat":
		o.date, err = datetime.CompilePattern(value)
	case "ignorenullfields":
		o.omitNulls, err = strconv.ParseBool(value)
	case "mode":
		if o.failFast = strings.EqualFold(value, "FAILFAST"); !o.failFast && !strings.EqualFold(value, "PERMISSIVE") {
			err = fmt.Errorf("the mode is PERMISSIVE or FAILFAST, not %q", value)
		}
	default:
		err = fmt.Errorf("the JSON option %q is not supported: there are mode, ignoreNullFields, timestampFormat, timestampNTZFormat, dateFormat and timeZone", name)
	}
	return err
}

func typeFromJSON(b *binding, n *Node) *Node {
	t, err := sql.ParseType(b.constantText(n, 1, "the schema"))
	if err != nil {
		return b.failf(n.Args[1].Pos, "in the schema of from_json: %v", err)
	}
	if !t.Kind.IsNested() || !holdsJSON(t) {
		return b.failf(n.Args[1].Pos, "from_json reads a struct, an array or a map, with strings for keys and no intervals, not %s", t)
	}
	if options, err := readJSONOptions(n, 2); err != nil {
		return b.failf(n.Args[2].Pos, "%v", err)
	} else if options.ntz != nil {
		return b.failf(n.Args[2].Pos, "from_json does not support timestampNTZFormat: read the field as a STRING, and use to_timestamp_ntz")
	}
	n.Type = nullable(t)
	return n
}

func holdsJSON(t schema.Type) bool {
	return !t.Kind.IsInterval() && (t.Kind != schema.Map || t.Fields[0].Type.Kind == schema.String) &&
		!slices.ContainsFunc(t.Fields, func(field schema.Field) bool { return !holdsJSON(field.Type) })
}

// nullable drops NOT NULL from the fields of structs, since from_json makes them null all the same.
func nullable(t schema.Type) schema.Type {
	t.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		t.Fields[i].Type, t.Fields[i].NotNull = nullable(field.Type), field.NotNull && t.Kind == schema.Map
	}
	return t
}

func fromJSON(n *Node) rowFunc {
	options := must(readJSONOptions(n, 2))
	decoder := jsonscan.NewStrict(n.Type, cell.Options{Zone: options.zone, TimestampPattern: options.timestamp, DatePattern: options.date})
	return func(s *step) error {
		if !decoder.Append(s.out, s.bytes(0)) && options.failFast {
			return sparkError("MALFORMED_RECORD_IN_PARSING", "%s is not JSON of the type %s", s.show(0), n.Type)
		}
		return nil
	}
}

// hasPlainKeys is false where Spark would write a map's key as the number or the address that holds it.
func hasPlainKeys(t schema.Type) bool {
	return (t.Kind != schema.Map || t.Fields[0].Type.Kind <= schema.String) &&
		!slices.ContainsFunc(t.Fields, func(field schema.Field) bool { return !hasPlainKeys(field.Type) })
}

func typeToJSON(b *binding, n *Node) *Node {
	if !hasPlainKeys(n.Args[0].Type) {
		return b.failf(n.Pos, "to_json of %s is not supported: CAST the map's keys to STRING", n.Args[0].Type)
	}
	options, err := readJSONOptions(n, 1)
	for _, pattern := range []*datetime.Pattern{options.timestamp, options.ntz, options.date} {
		if pattern != nil && err == nil {
			err = pattern.CheckPrintable()
		}
	}
	if err != nil {
		return b.failf(n.Args[1].Pos, "%v", err)
	}
	return n
}

func toJSON(n *Node) rowFunc {
	options := must(readJSONOptions(n, 1))
	form := render.SparkJSON(options.zone)
	form.Timestamp, form.TimestampNTZ = cmp.Or(options.timestamp, form.Timestamp), cmp.Or(options.ntz, form.TimestampNTZ)
	form.Date, form.OmitNulls = cmp.Or(options.date, form.Date), options.omitNulls
	return func(s *step) error { return s.putAppended(form.Append(s.out.Bytes, s.args[0], s.at(0))) }
}
