package expr

import (
	"hash/maphash"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/value/schema"
)

// Index numbers expressions from 0, and finds one without comparing them all. As in
// Spark's GROUP BY, a + b is also b + a, and to_date(x) is CAST(x AS DATE).
type Index struct {
	nodes   []*Node
	indexes map[uint64][]int
}

// Add gives n the next number.
func (x *Index) Add(n *Node) {
	if x.indexes == nil {
		x.indexes = map[uint64][]int{}
	}
	hash := n.hash(hashedDepth)
	x.indexes[hash] = append(x.indexes[hash], len(x.nodes))
	x.nodes = append(x.nodes, n)
}

// Find returns the number of the first expression that is the same as n, or -1.
func (x *Index) Find(n *Node) int {
	for _, index := range x.indexes[n.hash(hashedDepth)] {
		if equivalent(x.nodes[index], n) {
			return index
		}
	}
	return -1
}

func equivalent(a, b *Node) bool {
	if len(a.Args) == 0 || len(a.Args) != len(b.Args) {
		return Equal(a, b)
	}
	topA, topB := *a, *b
	topA.Op, topA.Args, topB.Op, topB.Args = a.plainOp(), nil, b.plainOp(), nil
	return Equal(&topA, &topB) && (slices.EqualFunc(a.Args, b.Args, equivalent) ||
		(a.Op == "+" || a.Op == "*") && equivalent(a.Args[0], b.Args[1]) && equivalent(a.Args[1], b.Args[0]))
}

// plainOp is cast for the functions that are one.
func (n *Node) plainOp() string {
	if len(n.Args) == 1 && (n.Op == "to_date" || n.Op == "to_timestamp") {
		return "cast"
	}
	return n.Op
}

// hashedDepth keeps finding every part of a long chain linear.
const hashedDepth = 6

var indexSeed = maphash.MakeSeed()

// hash ignores the order of arguments.
func (n *Node) hash(depth int) uint64 {
	var parts struct {
		op, text string
		id       int
		args     uint64
	}
	parts.op, parts.id = n.plainOp(), n.id
	if n.Op == opField {
		parts.text = n.name
	} else if n.Value != nil {
		parts.text = string(appendValue(nil, n.Value, 0))
	}
	for i := 0; depth > 0 && i < len(n.Args); i++ {
		parts.args += n.Args[i].hash(depth - 1)
	}
	return maphash.Comparable(indexSeed, parts)
}

// Fold makes names equal that differ in letter case.
func Fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// FieldIndex remembers the indexes of the fields of structs, by their folded names.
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
	indexes := x[id]
	if indexes == nil {
		indexes = map[string][]int{}
		for i, field := range fields {
			folded := Fold(field.Name)
			indexes[folded] = append(indexes[folded], i)
		}
		if x != nil {
			x[id] = indexes
		}
	}
	return indexes[Fold(name)]
}
