package functions

import (
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
)

func arraySetFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "array_distinct(array ARRAY)",
			Typing:    ordered,
			Prepare:   keeping(union),
			Summary:   "The array with only the first of equal elements.",
		},
		{
			Signature: "array_union(a ARRAY, b ARRAY)",
			Typing:    typeSets,
			Prepare:   keeping(union),
			Summary:   "The distinct elements of either.",
		},
		{
			Signature: "array_intersect(a ARRAY, b ARRAY)",
			Typing:    typeSets,
			Prepare:   keepWhere(true),
			Summary:   "The distinct elements of both.",
		},
		{
			Signature: "array_except(a ARRAY, b ARRAY)",
			Typing:    typeSets,
			Prepare:   keepWhere(false),
			Summary:   "The distinct elements of a that b lacks.",
		},
		{
			Signature: "arrays_overlap(a ARRAY, b ARRAY) BOOLEAN",
			Typing:    typeOverlap,
			Prepare:   keeping(overlap),
			Summary:   "Whether they share an element; null if they do not, but a null might have been one.",
		},
	}
}

func typeSets(b *expr.Binding, n *expr.Node) *expr.Node {
	alike(b, n)
	return ordered(b, n)
}

func typeOverlap(b *expr.Binding, n *expr.Node) *expr.Node {
	typeSets(b, n)
	n.Type = booleanType
	return n
}

// valueSet is a set of values of one type.
type valueSet struct {
	members map[string]struct{}
	key     []byte
}

func (set *valueSet) reset() {
	// Clearing takes as long as the map has ever been large.
	const worthKeeping = 64
	if set.members == nil || len(set.members) > worthKeeping {
		set.members = map[string]struct{}{}
	}
	clear(set.members)
}

func (set *valueSet) has(v *column.Vector, row int) bool {
	set.key = v.AppendKey(set.key[:0], row)
	_, found := set.members[string(set.key)]
	return found
}

// add reports whether the value is new.
func (set *valueSet) add(v *column.Vector, row int) bool {
	if set.has(v, row) {
		return false
	}
	set.members[string(set.key)] = struct{}{}
	return true
}

func (set *valueSet) fill(s *expr.Step, arg int) {
	set.reset()
	for elements, i := range elementsOf(s, arg) {
		set.add(elements, i)
	}
}

func union(s *expr.Step, seen *valueSet) error {
	seen.reset()
	for arg := range s.Args {
		for elements, i := range elementsOf(s, arg) {
			if seen.add(elements, i) {
				s.Out.Children[0].AppendRow(elements, i)
			}
		}
	}
	return s.PutList()
}

// keepWhere keeps the distinct elements of the first array that are, or are not, in the second.
func keepWhere(inSecond bool) func(*expr.Node) expr.RowFunc {
	return func(*expr.Node) expr.RowFunc {
		var second, seen valueSet
		return func(s *expr.Step) error {
			second.fill(s, 1)
			seen.reset()
			for elements, i := range elementsOf(s, 0) {
				if second.has(elements, i) == inSecond && seen.add(elements, i) {
					s.Out.Children[0].AppendRow(elements, i)
				}
			}
			return s.PutList()
		}
	}
}

func overlap(s *expr.Step, seen *valueSet) error {
	seen.fill(s, 1)
	for elements, i := range elementsOf(s, 0) {
		if !elements.IsNull(i) && seen.has(elements, i) {
			return s.PutBool(true)
		}
	}
	if lengthOf(s, 0) > 0 && lengthOf(s, 1) > 0 && (hasNullElement(s, 0) || hasNullElement(s, 1)) {
		return nil
	}
	return s.PutBool(false)
}
