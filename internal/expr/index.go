package expr

import (
	"hash/maphash"
	"strings"

	"lakehouse.example/ingest/internal/schema"
)

// Index numbers expressions from 0, and finds one that is Equal without comparing them all.
type Index struct {
	nodes  []*Node
	places map[uint64][]int
}

// Add gives n the next number.
func (x *Index) Add(n *Node) {
	if x.places == nil {
		x.places = map[uint64][]int{}
	}
	hash := hashOf(n)
	x.places[hash] = append(x.places[hash], len(x.nodes))
	x.nodes = append(x.nodes, n)
}

// Find returns the number of the first expression that is Equal to n, or -1.
func (x *Index) Find(n *Node) int {
	for _, place := range x.places[hashOf(n)] {
		if Equal(x.nodes[place], n) {
			return place
		}
	}
	return -1
}

var indexSeed = maphash.MakeSeed()

// hashOf looks only at the top of n, so that finding every part of a long chain stays linear.
func hashOf(n *Node) uint64 {
	const depth = 6
	var h maphash.Hash
	h.SetSeed(indexSeed)
	n.writeTop(&h, depth)
	return h.Sum64()
}

func (n *Node) writeTop(h *maphash.Hash, depth int) {
	maphash.WriteComparable(h, n.Op)
	maphash.WriteComparable(h, n.id)
	if n.Op == opField {
		maphash.WriteComparable(h, n.name)
	} else if n.value != nil {
		maphash.WriteComparable(h, string(appendValue(nil, n.value, 0)))
	}
	for i := 0; depth > 0 && i < len(n.Args); i++ {
		n.Args[i].writeTop(h, depth-1)
	}
}

// Fold makes names equal that differ in letter case.
func Fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// FieldIndex remembers the places of the fields of structs, by their folded names.
type FieldIndex map[structID]map[string][]int

// structID tells structs apart by where their fields are stored.
type structID struct {
	first *schema.Field
	count int
}

func (x FieldIndex) find(fields []schema.Field, name string) []int {
	if len(fields) == 0 {
		return nil
	}
	id := structID{&fields[0], len(fields)}
	places := x[id]
	if places == nil {
		places = map[string][]int{}
		for i, field := range fields {
			folded := Fold(field.Name)
			places[folded] = append(places[folded], i)
		}
		if x != nil {
			x[id] = places
		}
	}
	return places[Fold(name)]
}
