package parquetio

import (
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

// node is a field of a file, with the many spellings of lists and maps reduced to one.
type node struct {
	element *format.SchemaElement
	// kind is Array, Map or Struct, or Null for a leaf.
	kind     schema.Kind
	children []*node
	// leaf numbers the first Parquet column at or below the node.
	leaf int
	// An entry is a row of this node when it is within slot, and not null from the level def up.
	slot levels
	def  byte
}

// levels pick out the entries that begin an element of a repeated field.
type levels struct{ def, rep byte }

func (l levels) admit(def, rep byte) bool { return def >= l.def && rep <= l.rep }

// deepest is the highest level that leaves a byte room for those of a list inside it.
const deepest = math.MaxUint8 - 2

// treeReader consumes a footer's schema, which lists a tree depth first.
type treeReader struct {
	elements []format.SchemaElement
	leaves   int
}

func (r *treeReader) next() *format.SchemaElement {
	element := &r.elements[0]
	r.elements = r.elements[1:]
	return element
}

func (r *treeReader) root() *node {
	n := &node{element: r.next(), kind: schema.Struct}
	n.children = r.fields(n.element, levels{}, 0)
	return n
}

func (r *treeReader) fields(group *format.SchemaElement, slot levels, def byte) []*node {
	var children []*node
	for range group.NumChildren.V {
		switch element := r.next(); element.RepetitionType.V {
		case format.Repeated:
			list := &node{element: element, kind: schema.Array, leaf: r.leaves, slot: slot, def: def}
			list.children = []*node{r.value(element, levels{def + 1, slot.rep + 1}, def+1)}
			children = append(children, list)
		case format.Optional:
			children = append(children, r.value(element, slot, def+1))
		default:
			children = append(children, r.value(element, slot, def))
		}
	}
	return children
}

// value reads an element whose own repetition is already counted in the levels.
func (r *treeReader) value(element *format.SchemaElement, slot levels, def byte) *node {
	n := &node{element: element, leaf: r.leaves, slot: slot, def: def}
	if element.Type.Valid && element.NumChildren.V == 0 {
		r.leaves++
		return n
	}
	if def > deepest {
		panic("it is nested too deep")
	}
	n.kind = groupKind(element)
	if n.kind == schema.Struct || element.NumChildren.V != 1 || r.elements[0].RepetitionType.V != format.Repeated {
		n.kind, n.children = schema.Struct, r.fields(element, slot, def)
		return n
	}
	repeated, inner := r.next(), levels{def + 1, slot.rep + 1}
	// In the older two-level lists, the repeated field is itself the element.
	isElement := repeated.NumChildren.V != 1 || repeated.Name == "array" || repeated.Name == element.Name+"_tuple" ||
		r.elements[0].RepetitionType.V == format.Repeated
	if n.kind == schema.Array && isElement {
		n.children = []*node{r.value(repeated, inner, def+1)}
		return n
	}
	n.children = r.fields(repeated, inner, def+1)
	if len(n.children) == 1 {
		n.kind = schema.Array // A map without values is a list of its keys.
	}
	return n
}

func groupKind(element *format.SchemaElement) schema.Kind {
	_, isList := element.LogicalType.Value.(*format.ListType)
	_, isMap := element.LogicalType.Value.(*format.MapType)
	switch converted, annotated := element.ConvertedType.Get(); {
	case isList || annotated && converted == deprecated.List:
		return schema.Array
	case isMap || annotated && (converted == deprecated.Map || converted == deprecated.MapKeyValue):
		return schema.Map
	default:
		return schema.Struct
	}
}

// child finds a struct's field by its id if it has one, or else by name, in its own letter case first.
func (n *node) child(field schema.Field) *node {
	id := fieldID(field)
	i := slices.IndexFunc(n.children, func(c *node) bool {
		return id != 0 && c.element.FieldID == id || id == 0 && c.element.Name == field.Name
	})
	if i < 0 {
		i = slices.IndexFunc(n.children, func(c *node) bool {
			return (id == 0 || c.element.FieldID == 0) && strings.EqualFold(c.element.Name, field.Name)
		})
	}
	if i < 0 {
		return nil
	}
	return n.children[i]
}

func (n *node) sparkType() (schema.Type, error) {
	if n.isAnnotatedVariant() {
		return schema.Of(schema.Variant), nil
	}
	if n.kind == schema.Null {
		if t, ok := leafTypeOf(n.element); ok {
			return t.Type, nil
		}
		return schema.Type{}, failure.Permanentf(
			"column %s has a Parquet type that Spark lacks; leave it out of schema", schema.QuoteName(n.element.Name))
	}
	fields := make([]schema.Field, len(n.children))
	for i, child := range n.children {
		t, err := child.sparkType()
		if err != nil {
			return t, err
		}
		fields[i] = schema.Field{Name: child.element.Name, Type: t}
	}
	switch n.kind {
	case schema.Array:
		return schema.ArrayOf(fields[0].Type), nil
	case schema.Map:
		return schema.MapOf(fields[0].Type, fields[1].Type), nil
	default:
		return schema.StructOf(fields...), nil
	}
}
