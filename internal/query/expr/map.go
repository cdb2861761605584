package expr

import (
	"fmt"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func mapFunctions() []*function {
	return []*function{
		{signature: "struct(values...)", syntax: "struct(value [AS name], ...)", typing: typeStruct,
			summary: "A struct of the values, whose fields are named after them; `struct(*)` takes every column."},
		{signature: "named_struct(pairs...)", syntax: "named_struct(name, value, ...)", typing: typeNamedStruct, build: always(makeStruct), seesNulls: true,
			summary: "A struct with fields of those constant names."},
		{signature: "map(pairs...)", syntax: "map(key, value, ...)", typing: typeMap, row: makeArray, seesNulls: true,
			summary: "A map of the pairs. A null or repeated key is an error, here and wherever a map is made."},
		{signature: "map_from_arrays(keys ARRAY, values ARRAY)", typing: typeMapFromArrays, row: mapFromArrays, summary: "A map of two arrays of one length."},
		{signature: "map_from_entries(entries ARRAY)", typing: typeMapFromEntries, row: mapFromEntries, summary: "A map of an array of structs of a key and a value."},
		{signature: "map_concat(first MAP, more MAP...)", typing: alike, row: concatMaps, summary: "The entries of all the maps."},
		{signature: "map_keys(map MAP)", typing: typeMapSide(0), build: mapSide(0), summary: "An array of the keys."},
		{signature: "map_values(map MAP)", typing: typeMapSide(1), build: mapSide(1), summary: "An array of the values."},
		{signature: "map_entries(map MAP)", typing: typeMapEntries, build: mapEntries, summary: "An array of structs with the fields key and value."},
		{signature: "map_contains_key(map MAP, key) BOOLEAN", typing: means("array_contains(map_keys(map), key)"), summary: "Whether the map has the key."},
	}
}

// typeStruct serves Apply, which has no names to go by.
func typeStruct(b *binding, n *Node) *Node {
	var pairs []*Node
	for i, arg := range n.Args {
		pairs = append(pairs, textConstant(fmt.Sprintf("col%d", i+1), n.Pos), arg)
	}
	return b.apply(n.Pos, "named_struct", pairs...)
}

func (b *binding) requirePairs(n *Node) bool {
	if len(n.Args)%2 != 0 {
		b.failf(n.Pos, "%s takes an even number of arguments", functions[n.Op].usage())
	}
	return b.err == nil
}

func typeNamedStruct(b *binding, n *Node) *Node {
	n.Type = schema.StructOf()
	for i := 0; i < len(n.Args) && b.requirePairs(n); i += 2 {
		n.Type.Fields = append(n.Type.Fields, schema.Field{Name: b.constantText(n, i, "each name"), Type: n.Args[i+1].Type})
	}
	return n
}

func makeStruct(s *step) {
	s.view = column.Vector{Type: s.node.Type, Layout: column.StructLayout, Len: s.rows, Children: s.view.Children[:0]}
	for i := 1; i < len(s.args); i += 2 {
		s.view.Children = append(s.view.Children, s.args[i])
	}
	s.out = &s.view
}

// mapResult makes n a map, if there can be one with such keys.
func (b *binding) mapResult(n *Node, key, value schema.Type) *Node {
	if key.Contains(schema.Map) {
		return b.failf(n.Pos, "a map's key cannot be %s", key)
	}
	n.Type = schema.MapOf(key, value)
	return n
}

func typeMap(b *binding, n *Node) *Node {
	b.requirePairs(n)
	key := b.unifyEvery(n.Args, func(i int) bool { return i%2 == 0 })
	return b.mapResult(n, key, b.unifyEvery(n.Args, func(i int) bool { return i%2 == 1 }))
}

var errNullKey = sparkError("NULL_MAP_KEY", "a map's key cannot be null")

// putEntries is putList for a result that may be a map, whose new keys it checks.
func (s *step) putEntries() error {
	if s.node.Type.Kind != schema.Map {
		return s.putList()
	}
	keys := s.out.Children[0]
	s.seen.reset()
	for i := int(s.out.Offsets[s.out.Len]); i < keys.Len; i++ {
		if keys.IsNull(i) {
			return errNullKey
		} else if !s.seen.add(keys, i) {
			return sparkError("DUPLICATED_MAP_KEY", "the map would have the key %s twice", excerpt(appendValue(nil, keys, i)))
		}
	}
	return s.putList()
}

func typeMapFromArrays(b *binding, n *Node) *Node {
	return b.mapResult(n, n.Args[0].Type.Element(), n.Args[1].Type.Element())
}

func mapFromArrays(s *step) error {
	if s.length(0) != s.length(1) {
		return fmt.Errorf("map_from_arrays has %d keys but %d values", s.length(0), s.length(1))
	}
	for side, child := range s.out.Children {
		start, end := s.span(side)
		child.AppendRange(s.args[side].Children[0], start, end)
	}
	return s.putEntries()
}

func typeMapFromEntries(b *binding, n *Node) *Node {
	fields, isStruct := structFields(n.Type)
	if !isStruct || len(fields) != 2 {
		return b.failf(n.Pos, "map_from_entries takes an array of structs with two fields, not %s", n.Type)
	}
	return b.mapResult(n, fields[0].Type, fields[1].Type)
}

func mapFromEntries(s *step) error {
	if s.hasNullElement(0) {
		return nil
	}
	start, end := s.span(0)
	for side, child := range s.out.Children {
		child.AppendRange(s.args[0].Children[0].Children[side], start, end)
	}
	return s.putEntries()
}

func concatMaps(s *step) error {
	for arg := range s.args {
		s.addEntries(arg)
	}
	return s.putEntries()
}

func typeMapSide(side int) func(*binding, *Node) *Node {
	return func(_ *binding, n *Node) *Node {
		n.Type = schema.ArrayOf(n.Type.Fields[side].Type)
		return n
	}
}

func mapSide(side int) func(*Node) kernel {
	return always(func(s *step) { s.relist(s.args[0], s.args[0].Children[side]) })
}

func typeMapEntries(_ *binding, n *Node) *Node {
	n.Type = schema.ArrayOf(schema.StructOf(schema.Field{Name: "key", Type: n.Type.Fields[0].Type}, schema.Field{Name: "value", Type: n.Type.Fields[1].Type}))
	return n
}

func mapEntries(n *Node) kernel {
	entries := column.New(n.Type.Element())
	return func(s *step) {
		entries.Children, entries.Len = s.args[0].Children, s.args[0].Children[0].Len
		s.relist(s.args[0], entries)
	}
}
