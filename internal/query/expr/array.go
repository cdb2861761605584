package expr

import (
	"iter"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func arrayFunctions() []*function {
	return slices.Concat([]*function{
		{signature: "array(elements...)", typing: typeArray, row: makeArray, seesNulls: true, summary: "An array of the values."},
		{signature: "[](collection ARRAY|MAP|STRUCT, index)", syntax: "collection[index]", typing: typeLookup, row: lookUp(0),
			summary: "An array's element, counting from 0, and an error if there is none; a map's value, or null."},
		{signature: "get(array ARRAY, index INT)", typing: typeLookup, row: lookUp(0), lenient: true, summary: "An element, counting from 0, or null."},
		{signature: "element_at(collection ARRAY|MAP, index)", typing: typeLookup, row: lookUp(1),
			summary: "Like `collection[index]`, but counting from 1, or back from the end if the index is negative."},
		{signature: "try_element_at(collection ARRAY|MAP, index)", typing: typeLookup, row: tryElementAt, summary: "element_at, or null past the ends."},
		{signature: "size(collection ARRAY|MAP) INT", aliases: "cardinality array_size", row: func(s *step) error { return s.putInt(s.length(0)) },
			summary: "The number of elements or entries."},
		{signature: "array_contains(array ARRAY, value) BOOLEAN", typing: withElement, row: containsElement,
			summary: "Whether the value is an element; null if it is not and one is null."},
		{signature: "array_position(array ARRAY, value) BIGINT", typing: withElement, summary: "Where the value first is, counting from 1; 0 if nowhere.",
			row: func(s *step) error { return s.putInt(s.indexOf(0, 1) + 1) }},
		{signature: "array_min(array ARRAY)", typing: typeExtremeElement, row: extremeElement(-1), summary: "The smallest element, ignoring nulls."},
		{signature: "array_max(array ARRAY)", typing: typeExtremeElement, row: extremeElement(1), summary: "The largest element, ignoring nulls."},
		{signature: "array_join(array ARRAY<STRING>, separator STRING, for_null STRING?) STRING", row: joinElements, exact: true,
			summary: "The elements with the separator between them. Nulls are skipped, or replaced."},
	}, arrayBuildingFunctions(), arraySetFunctions())
}

var errIndexZero = sparkError("INVALID_INDEX_OF_ZERO", "there is no index 0: the first is 1, and the last is -1")

func (s *step) length(arg int) int {
	start, end := s.span(arg)
	return end - start
}

// elements visits the elements of an array argument, or the keys of a map, as rows of a vector.
func (s *step) elements(arg int) iter.Seq2[*column.Vector, int] {
	return func(yield func(*column.Vector, int) bool) {
		i, end := s.span(arg)
		for i < end && yield(s.args[arg].Children[0], i) {
			i++
		}
	}
}

// indexOf returns the first place, from 0, of one argument among the elements or keys of another, or -1.
func (s *step) indexOf(list, value int) int {
	start, _ := s.span(list)
	for elements, i := range s.elements(list) {
		if column.Compare(elements, i, s.args[value], s.at(value)) == 0 {
			return i - start
		}
	}
	return -1
}

func (s *step) hasNullElement(arg int) bool {
	for elements, i := range s.elements(arg) {
		if elements.IsNull(i) {
			return true
		}
	}
	return false
}

func typeArray(b *binding, n *Node) *Node {
	n.Type = schema.ArrayOf(b.unify(n.Args))
	return n
}

// makeArray also adds the keys and values of map(…), which come in turn.
func makeArray(s *step) error {
	for arg, v := range s.args {
		s.out.Children[arg%len(s.out.Children)].AppendRow(v, s.at(arg))
	}
	return s.putEntries()
}

func typeLookup(b *binding, n *Node) *Node {
	collection := n.Type
	switch index := n.Args[1].Type.Kind; {
	case collection.Kind == schema.Struct:
		return b.field(n.Pos, n.Args[0], b.constantText(n, 1, "the field name"))
	case collection.Kind == schema.Map && n.Op == "[]":
		n.Args[1] = b.coerce(n.Args[1], collection.Fields[0].Type)
	case collection.Kind == schema.Map:
		withElement(b, n)
	case index == schema.String && n.Op == "[]" && collection.Element().Kind == schema.Struct:
		return b.field(n.Pos, n.Args[0], b.constantText(n, 1, "the field name"))
	case !index.IsIntegral() && index != schema.Null:
		return b.failf(n.Args[1].Pos, "an array's index must be an integer, not %s", index)
	default:
		n.Args[1] = b.cast(n.Args[1], intType)
	}
	n.Type = collection.Fields[len(collection.Fields)-1].Type
	return n
}

// withElement gives one type to the second argument and to the elements, or keys, of the first.
func withElement(b *binding, n *Node) *Node {
	list, value := n.Args[0].Type, n.Args[1].Type
	t, ok := commonType(list.Element(), value)
	if !ok || mixesText(list.Element(), value) {
		return b.failf(n.Pos, "%s cannot take %s and %s; CAST one of them", n.Op, list, typeName(value))
	}
	wider := schema.ArrayOf(t)
	if list.Kind == schema.Map {
		wider = schema.MapOf(t, list.Fields[1].Type)
	}
	if n.Args[0], n.Args[1] = b.cast(n.Args[0], wider), b.cast(n.Args[1], t); n.Type.Kind == schema.Array {
		n.Type = wider
	}
	return n
}

// mixesText reports whether two types have a common one only if a string is read as something else.
func mixesText(a, b schema.Type) bool {
	if a.Kind.IsNested() && a.Kind == b.Kind {
		return !everyField(a, b, func(a, b schema.Type) bool { return !mixesText(a, b) })
	}
	return (a.Kind == schema.String) != (b.Kind == schema.String) && min(a.Kind, b.Kind) != schema.Null
}

// alike is unified for the functions that never read a string as something else.
func alike(b *binding, n *Node) *Node {
	for _, arg := range n.Args[1:] {
		if mixesText(n.Args[0].Type, arg.Type) {
			return b.failf(arg.Pos, "%s cannot take %s and %s; CAST one of them", n.Op, n.Args[0].Type, arg.Type)
		}
	}
	return unified(b, n)
}

// lookUp takes a map's value, or an array's element where the first has the given index.
func lookUp(first int) rowFunc {
	return func(s *step) error {
		start, end := s.span(0)
		children := s.args[0].Children
		if len(children) == 2 {
			if at := s.indexOf(0, 1); at >= 0 {
				return s.putRow(children[1], start+at)
			}
			return nil
		}
		at, class, lenient := start+s.int(1)-first, "INVALID_ARRAY_INDEX", "get"
		if first == 1 {
			class, lenient = "INVALID_ARRAY_INDEX_IN_ELEMENT_AT", "try_element_at"
		}
		switch {
		case first == 1 && s.int(1) == 0:
			return errIndexZero
		case first == 1 && s.int(1) < 0:
			at = end + s.int(1)
		}
		if at >= start && at < end {
			return s.putRow(children[0], at)
		} else if s.lenient {
			return nil
		}
		return sparkError(class, "an array of %d elements has none at %d; use %s to get null instead", end-start, s.int(1), lenient)
	}
}

var elementAt = lookUp(1)

func tryElementAt(s *step) error {
	if s.args[0].Type.Kind == schema.Array && max(s.int(1), -s.int(1)) > s.length(0) {
		return nil
	}
	return elementAt(s)
}

func containsElement(s *step) error {
	found := s.indexOf(0, 1) >= 0
	if !found && s.hasNullElement(0) {
		return nil
	}
	return s.putBool(found)
}

func typeExtremeElement(b *binding, n *Node) *Node {
	n.Type = n.Type.Element()
	b.requireOrder(n, n.Type)
	return n
}

func extremeElement(sign int) rowFunc {
	return func(s *step) error {
		best := -1
		for elements, i := range s.elements(0) {
			if !elements.IsNull(i) && (best < 0 || column.Compare(elements, i, elements, best) == sign) {
				best = i
			}
		}
		if best < 0 {
			return nil
		}
		return s.putRow(s.args[0].Children[0], best)
	}
}

func joinElements(s *step) error {
	joined := joiner{text: s.out.Bytes, separator: s.bytes(1)}
	for elements, i := range s.elements(0) {
		if !elements.IsNull(i) {
			joined.add(elements.BytesAt(i))
		} else if len(s.args) == 3 {
			joined.add(s.bytes(2))
		}
	}
	return s.putAppended(joined.text)
}
