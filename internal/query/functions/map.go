package functions

import (
	"fmt"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func mapFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "struct(values...)",
			Syntax:    "struct(value [AS name], ...)",
			Typing:    typeStruct,
			Summary:   "A struct of the values, whose fields are named after them; `struct(*)` takes every column.",
		},
		{
			Signature: "named_struct(pairs...)",
			Syntax:    "named_struct(name, value, ...)",
			Typing:    typeNamedStruct,
			Build:     makeStruct,
			SeesNulls: true,
			Summary:   "A struct with fields of those constant names.",
		},
		{
			Signature: "map(pairs...)",
			Syntax:    "map(key, value, ...)",
			Typing:    typeMap,
			Prepare:   keeping(makeArray),
			SeesNulls: true,
			Summary:   "A map of the pairs. A null or repeated key is an error, here and wherever a map is made.",
		},
		{
			Signature: "map_from_arrays(keys ARRAY, values ARRAY)",
			Typing:    typeMapFromArrays,
			Prepare:   keeping(mapFromArrays),
			Summary:   "A map of two arrays of one length.",
		},
		{
			Signature: "map_from_entries(entries ARRAY)",
			Typing:    typeMapFromEntries,
			Prepare:   keeping(mapFromEntries),
			Summary:   "A map of an array of structs of a key and a value.",
		},
		{
			Signature: "map_concat(first MAP, more MAP...)",
			Typing:    alike,
			Prepare:   keeping(concatMaps),
			Summary:   "The entries of all the maps.",
		},
		{Signature: "map_keys(map MAP)", Typing: typeMapSide(0), Build: mapSide(0), Summary: "An array of the keys."},
		{
			Signature: "map_values(map MAP)",
			Typing:    typeMapSide(1),
			Build:     mapSide(1),
			Summary:   "An array of the values.",
		},
		{
			Signature: "map_entries(map MAP)",
			Typing:    typeMapEntries,
			Build:     mapEntries,
			Summary:   "An array of structs with the fields key and value.",
		},
		{
			Signature: "map_contains_key(map MAP, key) BOOLEAN",
			Typing:    expr.Means("array_contains(map_keys(map), key)"),
			Summary:   "Whether the map has the key.",
		},
	}
}

// typeStruct serves Apply, which has no names to go by.
func typeStruct(b *expr.Binding, n *expr.Node) *expr.Node {
	var pairs []*expr.Node
	for i, arg := range n.Args {
		pairs = append(pairs, expr.Text(fmt.Sprintf("col%d", i+1), n.Pos), arg)
	}
	return b.Apply(n.Pos, "named_struct", pairs...)
}

func requirePairs(b *expr.Binding, n *expr.Node) bool {
	if len(n.Args)%2 != 0 {
		b.Failf(n.Pos, "%s takes an even number of arguments", n.Function.Usage())
	}
	return !b.Failed()
}

func typeNamedStruct(b *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = schema.StructOf()
	for i := 0; i < len(n.Args) && requirePairs(b, n); i += 2 {
		field := schema.Field{Name: b.ConstantText(n, i, "each name"), Type: n.Args[i+1].Type}
		n.Type.Fields = append(n.Type.Fields, field)
	}
	return n
}

func makeStruct(n *expr.Node) expr.Kernel {
	var view column.Vector
	return func(s *expr.Step) {
		view = column.Vector{Type: n.Type, Layout: column.StructLayout, Len: s.Rows, Children: view.Children[:0]}
		for i := 1; i < len(s.Args); i += 2 {
			view.Children = append(view.Children, s.Args[i])
		}
		s.Out = &view
	}
}

// mapResult makes n a map, if there can be one with such keys.
func mapResult(b *expr.Binding, n *expr.Node, key, value schema.Type) *expr.Node {
	if !key.IsComparable() {
		return b.Failf(n.Pos, "a map's key cannot be %s", key)
	}
	n.Type = schema.MapOf(key, value)
	return n
}

func typeMap(b *expr.Binding, n *expr.Node) *expr.Node {
	requirePairs(b, n)
	key := unifyEvery(b, n.Args, func(i int) bool { return i%2 == 0 })
	return mapResult(b, n, key, unifyEvery(b, n.Args, func(i int) bool { return i%2 == 1 }))
}

var errNullKey = sparkError("NULL_MAP_KEY", "a map's key cannot be null")

// putEntries is PutList for a result that may be a map, whose new keys it checks.
func putEntries(s *expr.Step, seen *valueSet) error {
	if s.Node.Type.Kind != schema.Map {
		return s.PutList()
	}
	keys := s.Out.Children[0]
	seen.reset()
	for i := int(s.Out.Offsets[s.Out.Len]); i < keys.Len; i++ {
		if keys.IsNull(i) {
			return errNullKey
		} else if !seen.add(keys, i) {
			return sparkError("DUPLICATED_MAP_KEY", "the map would have the key %s twice", expr.ShowValue(keys, i))
		}
	}
	return s.PutList()
}

func typeMapFromArrays(b *expr.Binding, n *expr.Node) *expr.Node {
	return mapResult(b, n, n.Args[0].Type.Element(), n.Args[1].Type.Element())
}

func mapFromArrays(s *expr.Step, seen *valueSet) error {
	if lengthOf(s, 0) != lengthOf(s, 1) {
		return fmt.Errorf("map_from_arrays has %d keys but %d values", lengthOf(s, 0), lengthOf(s, 1))
	}
	for side, child := range s.Out.Children {
		start, end := s.Span(side)
		child.AppendRange(s.Args[side].Children[0], start, end)
	}
	return putEntries(s, seen)
}

func typeMapFromEntries(b *expr.Binding, n *expr.Node) *expr.Node {
	entry := n.Type.Element()
	fields := entry.Fields
	if entry.Kind != schema.Struct || len(fields) != 2 {
		return b.Failf(n.Pos, "map_from_entries takes an array of structs with two fields, not %s", n.Type)
	}
	return mapResult(b, n, fields[0].Type, fields[1].Type)
}

func mapFromEntries(s *expr.Step, seen *valueSet) error {
	if hasNullElement(s, 0) {
		return nil
	}
	start, end := s.Span(0)
	for side, child := range s.Out.Children {
		child.AppendRange(s.Args[0].Children[0].Children[side], start, end)
	}
	return putEntries(s, seen)
}

func concatMaps(s *expr.Step, seen *valueSet) error {
	for arg := range s.Args {
		addEntries(s, arg)
	}
	return putEntries(s, seen)
}

func typeMapSide(side int) expr.Typing {
	return func(_ *expr.Binding, n *expr.Node) *expr.Node {
		n.Type = schema.ArrayOf(n.Type.Fields[side].Type)
		return n
	}
}

func mapSide(side int) func(*expr.Node) expr.Kernel {
	return always(func(s *expr.Step) { s.Relist(s.Args[0], s.Args[0].Children[side]) })
}

func typeMapEntries(_ *expr.Binding, n *expr.Node) *expr.Node {
	key := schema.Field{Name: "key", Type: n.Type.Fields[0].Type}
	value := schema.Field{Name: "value", Type: n.Type.Fields[1].Type}
	n.Type = schema.ArrayOf(schema.StructOf(key, value))
	return n
}

func mapEntries(n *expr.Node) expr.Kernel {
	entries := column.New(n.Type.Element())
	return func(s *expr.Step) {
		entries.Children, entries.Len = s.Args[0].Children, s.Args[0].Children[0].Len
		s.Relist(s.Args[0], entries)
	}
}
