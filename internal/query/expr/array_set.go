package expr

import "lakehouse.example/ingest/internal/value/column"

func arraySetFunctions() []*function {
	return []*function{
		{signature: "array_distinct(array ARRAY)", typing: ordered, row: union, summary: "The array with only the first of equal elements."},
		{signature: "array_union(a ARRAY, b ARRAY)", typing: typeSets, row: union, summary: "The distinct elements of either."},
		{signature: "array_intersect(a ARRAY, b ARRAY)", typing: typeSets, prepare: keepWhere(true), summary: "The distinct elements of both."},
		{signature: "array_except(a ARRAY, b ARRAY)", typing: typeSets, prepare: keepWhere(false), summary: "The distinct elements of a that b lacks."},
		{signature: "arrays_overlap(a ARRAY, b ARRAY) BOOLEAN", typing: typeOverlap, row: overlap,
			summary: "Whether they share an element; null if they do not, but a null might have been one."},
	}
}

func typeSets(b *binding, n *Node) *Node {
	alike(b, n)
	return ordered(b, n)
}

func typeOverlap(b *binding, n *Node) *Node {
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

func (set *valueSet) fill(s *step, arg int) {
	set.reset()
	for elements, i := range s.elements(arg) {
		set.add(elements, i)
	}
}

func union(s *step) error {
	s.seen.reset()
	for arg := range s.args {
		for elements, i := range s.elements(arg) {
			if s.seen.add(elements, i) {
				s.out.Children[0].AppendRow(elements, i)
			}
		}
	}
	return s.putList()
}

// keepWhere keeps the distinct elements of the first array that are, or are not, in the second.
func keepWhere(inSecond bool) func(*Node) rowFunc {
	return func(*Node) rowFunc {
		var second valueSet
		return func(s *step) error {
			second.fill(s, 1)
			s.seen.reset()
			for elements, i := range s.elements(0) {
				if second.has(elements, i) == inSecond && s.seen.add(elements, i) {
					s.out.Children[0].AppendRow(elements, i)
				}
			}
			return s.putList()
		}
	}
}

func overlap(s *step) error {
	s.seen.fill(s, 1)
	for elements, i := range s.elements(0) {
		if !elements.IsNull(i) && s.seen.has(elements, i) {
			return s.putBool(true)
		}
	}
	if s.length(0) > 0 && s.length(1) > 0 && (s.hasNullElement(0) || s.hasNullElement(1)) {
		return nil
	}
	return s.putBool(false)
}
