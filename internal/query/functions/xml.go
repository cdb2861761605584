package functions

import (
	"fmt"
	"math"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/xmltree"
	"lakehouse.example/ingest/internal/value/schema"
)

func xmlFunctions() []*expr.Function {
	byPath := func(name, result, summary string) *expr.Function {
		return &expr.Function{
			Signature: name + "(xml STRING, path STRING) " + result,
			Typing:    typeXPath,
			Prepare:   keeping(evaluateXPath),
			Summary:   summary,
		}
	}
	number := byPath("xpath_double", "DOUBLE", "Its value as a number, or NaN.")
	number.Aliases = "xpath_number"
	return []*expr.Function{
		{
			Signature: "from_xml(xml STRING, schema STRING, options MAP<STRING,STRING>?)",
			Typing:    typeFromXML,
			Prepare:   fromXML,
			Exact:     true,
			Summary: "An element as a struct, with null from the first value on that does not fit. Options: " +
				"attributePrefix (`_`), valueTag (`_VALUE`), excludeAttribute, nullValue, and those of from_json.",
		},
		{
			Signature: "to_xml(value STRUCT, options MAP<STRING,STRING>?) STRING",
			Typing:    typeToXML,
			Prepare:   toXML,
			Summary:   "The struct as an element. Options: rowTag (ROW), and those of from_xml.",
		},
		{
			Signature: "schema_of_xml(sample STRING, options MAP<STRING,STRING>?) STRING",
			Typing:    typeSchemaOfXML,
			Exact:     true,
			Summary:   "The type of a constant element, for from_xml.",
		},
		byPath("xpath", "ARRAY<STRING>",
			"The value of each text or attribute that a constant XPath 1.0 expression finds; null for each element."),
		byPath("xpath_string", "STRING", "The expression's value as text."),
		byPath("xpath_boolean", "BOOLEAN", "Whether it is true, or finds anything."),
		number,
		byPath("xpath_float", "FLOAT", "That number, rounded."),
		byPath("xpath_long", "BIGINT", "That number without its fraction; 0 for NaN."),
		byPath("xpath_int", "INT", "The same, as an INT."),
		byPath("xpath_short", "SMALLINT", "The low 16 bits of that."),
	}
}

// xmlOptions are the settings of the functions between XML and structs. They read a plain value as from_csv does.
type xmlOptions struct {
	*csvReader
	attributePrefix, valueTag, rowTag string
	excludesAttributes                bool
}

func readXMLOptions(n *expr.Node, arg int) (*xmlOptions, error) {
	o := &xmlOptions{csvReader: defaultCSVReader(n), attributePrefix: "_", valueTag: "_VALUE", rowTag: "ROW"}
	names := map[string]*string{"attributeprefix": &o.attributePrefix, "valuetag": &o.valueTag, "rowtag": &o.rowTag}
	return o, readOptions(n, arg, func(name, value string) (err error) {
		switch key := strings.ToLower(name); {
		case names[key] != nil:
			*names[key] = value
		case key == "nullvalue":
			o.null = append([]byte{}, value...)
		case key == "excludeattribute":
			o.excludesAttributes, err = parseSwitch(name, value)
		default:
			err = o.formatOptions.set(name, value, "attributePrefix, valueTag, rowTag, excludeAttribute, nullValue")
		}
		return err
	})
}

func typeXPath(b *expr.Binding, n *expr.Node) *expr.Node {
	if n.Args[1].IsNull() {
		return n
	}
	if b.ConstantText(n, 1, "the path") == "" {
		return expr.NullOf(n.Type, n.Pos)
	}
	b.CheckText(n.Args[1], checkWith(xmltree.CompilePath))
	return n
}

func evaluateXPath(s *expr.Step, paths *memo[xmltree.Path]) error {
	if len(s.Bytes(0)) == 0 {
		return nil
	}
	document, err := xmltree.Parse(s.Bytes(0))
	if err != nil {
		return fmt.Errorf("%s is not XML: %w", s.Show(0), err)
	}
	result, err := must(paths.get(s.Bytes(1), xmltree.CompilePath)).Evaluate(document)
	if err != nil {
		return err
	}
	switch s.Node.Type.Kind {
	case schema.Array:
		return putNodes(s, result)
	case schema.String:
		return s.PutString(result.Text)
	case schema.Boolean:
		return s.PutBool(result.Truth)
	case schema.Double:
		return s.PutFloat(result.Number)
	case schema.Float:
		return s.PutFloat(float64(float32(result.Number)))
	case schema.Long:
		return s.PutLong(saturate(result.Number))
	case schema.Int:
		return s.PutLong(saturateInt(result.Number))
	default:
		return s.PutLong(int64(int16(saturateInt(result.Number))))
	}
}

// saturateInt is saturate for Java's int.
func saturateInt(f float64) int64 { return min(max(saturate(f), math.MinInt32), math.MaxInt32) }

func putNodes(s *expr.Step, result xmltree.Result) error {
	if !result.HasNodes {
		return fmt.Errorf("the path %s gives one value, and no nodes; use xpath_string", s.Show(1))
	}
	for _, node := range result.Nodes {
		if node.Kind <= xmltree.Element {
			s.Out.Children[0].AppendNull()
		} else {
			s.Out.Children[0].AppendString(node.Value)
		}
	}
	return s.PutList()
}
