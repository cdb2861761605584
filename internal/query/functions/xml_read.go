package functions

import (
	"bytes"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/xmltree"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// member is an attribute, an element or a text inside an element, under the name of its field.
type member struct {
	name string
	node *xmltree.Node
}

func (o *xmlOptions) membersOf(element *xmltree.Node) (members []member) {
	for _, attribute := range element.Attributes {
		if !o.excludesAttributes {
			members = append(members, member{o.attributePrefix + attribute.FullName(), attribute})
		}
	}
	for _, child := range element.Children {
		if child.Kind == xmltree.Element {
			members = append(members, member{child.FullName(), child})
		} else if child.Kind == xmltree.Text && strings.TrimSpace(child.Value) != "" {
			members = append(members, member{o.valueTag, child})
		}
	}
	return members
}

func hasElements(n *xmltree.Node) bool { return n.Root() != nil }

// oneOfArray returns the type of one element for a field.
func oneOfArray(t schema.Type) schema.Type {
	if t.Kind == schema.Array {
		return t.Element()
	}
	return t
}

// holdsXML is false for a type that from_xml cannot fill.
func holdsXML(t schema.Type) bool {
	switch t.Kind {
	case schema.Array:
		return t.Element().Kind != schema.Array && holdsXML(t.Element())
	case schema.Map:
		return t.Fields[0].Type.Kind == schema.String && t.Fields[1].Type.Kind != schema.Array &&
			holdsXML(t.Fields[1].Type)
	case schema.Struct:
		return !slices.ContainsFunc(t.Fields, func(field schema.Field) bool { return !holdsXML(field.Type) })
	default:
		return t.Kind != schema.Null && t.Kind != schema.Binary && t.Kind <= schema.TimestampNTZ
	}
}

func typeFromXML(b *expr.Binding, n *expr.Node) *expr.Node {
	t, err := parseTypeOrJSON(b.ConstantText(n, 1, "the schema"))
	if err != nil {
		return b.Failf(n.Args[1].Pos, "in the schema of from_xml: %v", err)
	}
	if t.Kind != schema.Struct || !holdsXML(t) {
		return b.Failf(n.Args[1].Pos, "%s is not supported in from_xml: it reads a struct with no bytes, intervals or "+
			"variants, whose arrays are fields and whose maps have strings for keys", t)
	}
	options, err := readXMLOptions(n, 2)
	if err != nil {
		return b.Failf(n.Args[2].Pos, "%v", err)
	}
	return options.typeRecord(b, n, t)
}

func fromXML(n *expr.Node) expr.RowFunc {
	o := must(readXMLOptions(n, 2))
	return o.readRecords(n.Type, "XML", func(t schema.Type) recordReader {
		read := o.newReader(t)
		return func(v *column.Vector, text []byte) bool {
			document, err := xmltree.Parse(text)
			if err != nil {
				read(v, new(xmltree.Node))
				return false
			}
			return read(v, document.Root())
		}
	})
}

// nodeReader adds a node's value to v, and reports whether it fitted. If not, only a struct adds a row.
type nodeReader func(v *column.Vector, node *xmltree.Node) bool

func (o *xmlOptions) newReader(t schema.Type) nodeReader {
	switch t.Kind {
	case schema.Struct:
		return o.newStructReader(t)
	case schema.Map:
		return o.newMapReader(t)
	default:
		return o.readPlain
	}
}

// newStructReader gathers the values of each field, and keeps the last unless the field is an array.
func (o *xmlOptions) newStructReader(t schema.Type) nodeReader {
	readers := make([]nodeReader, len(t.Fields))
	values := make([]*column.Vector, len(t.Fields))
	for i, field := range t.Fields {
		one := oneOfArray(field.Type)
		readers[i], values[i] = o.newReader(one), column.New(one)
	}
	return func(v *column.Vector, element *xmltree.Node) bool {
		column.ResetAll(values)
		fits := true
		for _, m := range o.membersOf(element) {
			if i := schema.Index(t.Fields, m.name); i >= 0 && fits {
				before := values[i].Len
				fits = readers[i](values[i], m.node)
				if !fits {
					values[i].Truncate(before)
				}
			}
		}
		for i, field := range v.Children {
			switch found := values[i]; {
			case found.Len == 0:
				field.AppendNull()
			case field.Type.Kind == schema.Array:
				field.Children[0].AppendRange(found, 0, found.Len)
				field.CloseList()
			default:
				field.AppendRow(found, found.Len-1)
			}
		}
		v.CloseStruct()
		return fits
	}
}

func (o *xmlOptions) newMapReader(t schema.Type) nodeReader {
	read := o.newReader(t.Fields[1].Type)
	return func(v *column.Vector, element *xmltree.Node) bool {
		if len(element.Children) == 0 {
			v.AppendNull()
			return true
		}
		var names []string
		last := map[string]*xmltree.Node{}
		for _, m := range o.membersOf(element) {
			if last[m.name] == nil {
				names = append(names, m.name)
			}
			last[m.name] = m.node
		}
		for _, name := range names {
			v.Children[0].AppendString(name)
			if !read(v.Children[1], last[name]) {
				v.Truncate(v.Len)
				return false
			}
		}
		v.CloseList()
		return true
	}
}

// readPlain gives a string the markup inside an element, if there is any.
func (o *xmlOptions) readPlain(v *column.Vector, node *xmltree.Node) bool {
	kind := v.Type.Kind
	if hasElements(node) {
		if kind == schema.String {
			v.AppendBytes(bytes.TrimSpace(node.Inner))
		}
		return kind == schema.String
	}
	o.cell = bytes.TrimSpace(node.AppendText(o.cell[:0]))
	switch {
	case o.null != nil && bytes.Equal(o.cell, o.null), len(o.cell) == 0 && kind != schema.String:
		v.AppendNull()
	case kind == schema.Boolean && (string(o.cell) == "0" || string(o.cell) == "1"):
		v.AppendBool(o.cell[0] == '1')
	case kind.IsFloating():
		o.cell = slices.DeleteFunc(o.cell, func(c byte) bool { return c == ',' })
		return o.appendCell(v)
	default:
		return o.appendCell(v)
	}
	return true
}

func typeSchemaOfXML(b *expr.Binding, n *expr.Node) *expr.Node {
	document, err := xmltree.Parse([]byte(b.ConstantText(n, 0, "the sample")))
	if err != nil {
		return b.Failf(n.Args[0].Pos, "the sample is not XML: %v", err)
	}
	o, err := readXMLOptions(n, 1)
	if err != nil {
		return b.Failf(n.Args[1].Pos, "%v", err)
	}
	if o.zone == nil {
		o.zone = b.Zone()
	}
	t, _ := settled(o.inferStruct(document.Root()))
	return expr.Text(t.String(), n.Pos)
}

func (o *xmlOptions) inferStruct(element *xmltree.Node) schema.Type {
	var fields []schema.Field
	for _, m := range o.membersOf(element) {
		t := o.inferNode(m.node)
		if at := schema.Index(fields, m.name); at >= 0 {
			fields[at].Type = o.merged(fields[at].Type, schema.ArrayOf(t))
		} else {
			fields = append(fields, schema.Field{Name: m.name, Type: t})
		}
	}
	return mergedStruct(fields, mergeTypes)
}

func (o *xmlOptions) inferNode(node *xmltree.Node) schema.Type {
	if hasElements(node) || len(node.Attributes) > 0 && !o.excludesAttributes {
		return o.inferStruct(node)
	}
	text := bytes.TrimSpace(node.AppendText(nil))
	if len(text) == 0 || bytes.Equal(text, o.null) {
		return nullType
	}
	return o.firstFitting(text, schema.Long, schema.Double, schema.Boolean, schema.Date, schema.Timestamp)
}

// merged returns a type for two elements of one name.
func (o *xmlOptions) merged(a, b schema.Type) schema.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == schema.Array || b.Kind == schema.Array:
		return schema.ArrayOf(o.merged(oneOfArray(a), oneOfArray(b)))
	case isDatetime(a.Kind) && isDatetime(b.Kind):
		return b
	case b.Kind != schema.Struct || a.Kind == schema.Null:
		return mergeTypes(a, b)
	case a.Kind != schema.Struct && schema.Index(b.Fields, o.valueTag) < 0:
		return stringType
	case a.Kind != schema.Struct:
		a = schema.StructOf(schema.Field{Name: o.valueTag, Type: a})
	}
	fields := slices.Clone(a.Fields)
	for _, field := range b.Fields {
		if at := schema.Index(fields, field.Name); at >= 0 {
			fields[at].Type = o.merged(fields[at].Type, field.Type)
		} else {
			fields = append(fields, field)
		}
	}
	return mergedStruct(fields, mergeTypes)
}
