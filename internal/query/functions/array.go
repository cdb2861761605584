package functions

import (
	"iter"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func arrayFunctions() []*expr.Function {
	return slices.Concat([]*expr.Function{
		{
			Signature: "array(elements...)",
			Typing:    typeArray,
			Prepare:   keeping(makeArray),
			SeesNulls: true,
			Summary:   "An array of the values.",
		},
		{
			Signature: "[](collection ARRAY|MAP|STRUCT, index)",
			Syntax:    "collection[index]",
			Typing:    typeLookup,
			Row:       lookUp(0),
			Summary:   "An array's element, counting from 0, and an error if there is none; a map's value, or null.",
		},
		{
			Signature: "get(array ARRAY, index INT)",
			Typing:    typeLookup,
			Row:       lookUp(0),
			Lenient:   true,
			Summary:   "An element, counting from 0, or null.",
		},
		{
			Signature: "element_at(collection ARRAY|MAP, index)",
			Typing:    typeLookup,
			Row:       lookUp(1),
			Summary:   "Like `collection[index]`, but counting from 1, or back from the end if the index is negative.",
		},
		{
			Signature: "try_element_at(collection ARRAY|MAP, index)",
			Typing:    typeLookup,
			Row:       tryElementAt,
			Summary:   "element_at, or null past the ends.",
		},
		{
			Signature: "size(collection ARRAY|MAP) INT",
			Aliases:   "cardinality array_size",
			Row:       func(s *expr.Step) error { return s.PutInt(lengthOf(s, 0)) },
			Summary:   "The number of elements or entries.",
		},
		{
			Signature: "array_contains(array ARRAY, value) BOOLEAN",
			Typing:    withElement,
			Row:       containsElement,
			Summary:   "Whether the value is an element; null if it is not and one is null.",
		},
		{
			Signature: "array_position(array ARRAY, value) BIGINT",
			Typing:    withElement,
			Row:       func(s *expr.Step) error { return s.PutInt(indexOf(s, 0, 1) + 1) },
			Summary:   "Where the value first is, counting from 1; 0 if nowhere.",
		},
		{
			Signature: "array_min(array ARRAY)",
			Typing:    typeExtremeElement,
			Row:       extremeElement(-1),
			Summary:   "The smallest element, ignoring nulls.",
		},
		{
			Signature: "array_max(array ARRAY)",
			Typing:    typeExtremeElement,
			Row:       extremeElement(1),
			Summary:   "The largest element, ignoring nulls.",
		},
		{
			Signature: "array_join(array ARRAY<STRING>, separator STRING, for_null STRING?) STRING",
			Row:       joinElements,
			Exact:     true,
			Summary:   "The elements with the separator between them. Nulls are skipped, or replaced.",
		},
	}, arrayBuildingFunctions(), arraySetFunctions())
}

var errIndexZero = sparkError("INVALID_INDEX_OF_ZERO", "there is no index 0: the first is 1, and the last is -1")

func lengthOf(s *expr.Step, arg int) int {
	start, end := s.Span(arg)
	return end - start
}

// elementsOf visits the elements of an array argument, or the keys of a map, as rows of a vector.
func elementsOf(s *expr.Step, arg int) iter.Seq2[*column.Vector, int] {
	return func(yield func(*column.Vector, int) bool) {
		i, end := s.Span(arg)
		for i < end && yield(s.Args[arg].Children[0], i) {
			i++
		}
	}
}

// indexOf returns the first place, from 0, of one argument among the elements or keys of another, or -1.
func indexOf(s *expr.Step, list, value int) int {
	start, _ := s.Span(list)
	for elements, i := range elementsOf(s, list) {
		if column.Compare(elements, i, s.Args[value], s.At(value)) == 0 {
			return i - start
		}
	}
	return -1
}

func hasNullElement(s *expr.Step, arg int) bool {
	for elements, i := range elementsOf(s, arg) {
		if elements.IsNull(i) {
			return true
		}
	}
	return false
}

func typeArray(b *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = schema.ArrayOf(b.Unify(n.Args))
	return n
}

// makeArray also adds the keys and values of map(…), which come in turn.
func makeArray(s *expr.Step, seen *valueSet) error {
	for arg, v := range s.Args {
		s.Out.Children[arg%len(s.Out.Children)].AppendRow(v, s.At(arg))
	}
	return putEntries(s, seen)
}

func typeLookup(b *expr.Binding, n *expr.Node) *expr.Node {
	collection := n.Type
	index := n.Args[1].Type.Kind
	switch {
	case collection.Kind == schema.Struct:
		return b.Field(n.Pos, n.Args[0], b.ConstantText(n, 1, "the field name"))
	case collection.Kind == schema.Map && n.Op == "[]":
		n.Args[1] = b.Coerce(n.Args[1], collection.Fields[0].Type)
	case collection.Kind == schema.Map:
		withElement(b, n)
	case index == schema.String && n.Op == "[]" && collection.Element().Kind == schema.Struct:
		return b.Field(n.Pos, n.Args[0], b.ConstantText(n, 1, "the field name"))
	case !index.IsIntegral() && index != schema.Null:
		return b.Failf(n.Args[1].Pos, "an array's index must be an integer, not %s", index)
	default:
		n.Args[1] = b.Cast(n.Args[1], intType)
	}
	n.Type = collection.Fields[len(collection.Fields)-1].Type
	return n
}

// withElement gives one type to the second argument and to the elements, or keys, of the first.
func withElement(b *expr.Binding, n *expr.Node) *expr.Node {
	list, value := n.Args[0].Type, n.Args[1].Type
	t, ok := expr.CommonType(list.Element(), value)
	if !ok || mixesText(list.Element(), value) {
		return b.Failf(n.Pos, "%s cannot take %s and %s; CAST one of them", n.Op, list, expr.TypeName(value))
	}
	wider := schema.ArrayOf(t)
	if list.Kind == schema.Map {
		wider = schema.MapOf(t, list.Fields[1].Type)
	}
	n.Args[0], n.Args[1] = b.Cast(n.Args[0], wider), b.Cast(n.Args[1], t)
	if n.Type.Kind == schema.Array {
		n.Type = wider
	}
	return n
}

// lookUp takes a map's value, or an array's element where the first has the given index.
func lookUp(first int) expr.RowFunc {
	return func(s *expr.Step) error {
		start, end := s.Span(0)
		children := s.Args[0].Children
		if len(children) == 2 {
			at := indexOf(s, 0, 1)
			if at >= 0 {
				return s.PutRow(children[1], start+at)
			}
			return nil
		}
		at, class, lenient := start+s.Int(1)-first, "INVALID_ARRAY_INDEX", "get"
		if first == 1 {
			class, lenient = "INVALID_ARRAY_INDEX_IN_ELEMENT_AT", "try_element_at"
		}
		switch {
		case first == 1 && s.Int(1) == 0:
			return errIndexZero
		case first == 1 && s.Int(1) < 0:
			at = end + s.Int(1)
		}
		if at >= start && at < end {
			return s.PutRow(children[0], at)
		} else if s.Lenient {
			return nil
		}
		return sparkError(class, "an array of %d elements has none at %d; use %s to get null instead",
			end-start, s.Int(1), lenient)
	}
}

var elementAt = lookUp(1)

func tryElementAt(s *expr.Step) error {
	if s.Args[0].Type.Kind == schema.Array && max(s.Int(1), -s.Int(1)) > lengthOf(s, 0) {
		return nil
	}
	return elementAt(s)
}

func containsElement(s *expr.Step) error {
	found := indexOf(s, 0, 1) >= 0
	if !found && hasNullElement(s, 0) {
		return nil
	}
	return s.PutBool(found)
}

func typeExtremeElement(b *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = n.Type.Element()
	requireOrder(b, n, n.Type)
	return n
}

func extremeElement(sign int) expr.RowFunc {
	return func(s *expr.Step) error {
		best := -1
		for elements, i := range elementsOf(s, 0) {
			if !elements.IsNull(i) && (best < 0 || column.Compare(elements, i, elements, best) == sign) {
				best = i
			}
		}
		if best < 0 {
			return nil
		}
		return s.PutRow(s.Args[0].Children[0], best)
	}
}

func joinElements(s *expr.Step) error {
	joined := joiner{text: s.Out.Bytes, separator: s.Bytes(1)}
	for elements, i := range elementsOf(s, 0) {
		if !elements.IsNull(i) {
			joined.add(elements.BytesAt(i))
		} else if len(s.Args) == 3 {
			joined.add(s.Bytes(2))
		}
	}
	return s.PutAppended(joined.text)
}
