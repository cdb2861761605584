package functions

import (
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

// unifyEvery is Binding.Unify for the nodes at the given places.
func unifyEvery(b *expr.Binding, nodes []*expr.Node, chosen func(i int) bool) schema.Type {
	var picked []*expr.Node
	for i, n := range nodes {
		if chosen(i) {
			picked = append(picked, n)
		}
	}
	t := b.Unify(picked)
	for i := range nodes {
		if chosen(i) {
			nodes[i], picked = picked[0], picked[1:]
		}
	}
	return t
}

// requireOrder refuses a type whose values cannot be compared.
func requireOrder(b *expr.Binding, n *expr.Node, t schema.Type) {
	switch {
	case t.Contains(schema.Variant):
		b.Failf(n.Pos, "%s cannot compare values of %s; CAST them to a plain type first, as in v:id::string", n.Op, t)
	case t.Contains(schema.Map):
		b.Failf(n.Pos, "%s cannot compare values of %s; compare sort_array(map_entries(…)) instead", n.Op, t)
	case t.Contains(schema.CalendarInterval):
		b.Failf(n.Pos, "%s cannot compare intervals from make_interval; use make_dt_interval or make_ym_interval", n.Op)
	}
}

// unified types a function whose arguments and result have one type.
func unified(b *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = b.Unify(n.Args)
	return n
}

// returning gives a function a result type that a signature cannot spell.
func returning(t schema.Type) expr.Typing {
	return func(_ *expr.Binding, n *expr.Node) *expr.Node {
		n.Type = t
		return n
	}
}

// thenMeans is expr.Means, after the arguments have been cast.
func thenMeans(typing expr.Typing, text string) expr.Typing {
	return func(b *expr.Binding, n *expr.Node) *expr.Node {
		typing(b, n)
		return expr.Means(text)(b, n)
	}
}

func ordered(b *expr.Binding, n *expr.Node) *expr.Node {
	requireOrder(b, n, n.Args[0].Type)
	return n
}

// mixesText reports whether two types have a common one only if a string is read as something else.
func mixesText(a, b schema.Type) bool {
	if a.Kind.IsNested() && a.Kind == b.Kind {
		return !expr.EveryField(a, b, func(a, b schema.Type) bool { return !mixesText(a, b) })
	}
	return (a.Kind == schema.String) != (b.Kind == schema.String) && min(a.Kind, b.Kind) != schema.Null
}

// alike is unified for the functions that never read a string as something else.
func alike(b *expr.Binding, n *expr.Node) *expr.Node {
	for _, arg := range n.Args[1:] {
		if mixesText(n.Args[0].Type, arg.Type) {
			return b.Failf(arg.Pos, "%s cannot take %s and %s; CAST one of them", n.Op, n.Args[0].Type, arg.Type)
		}
	}
	return unified(b, n)
}

func unseeded(b *expr.Binding, n *expr.Node) *expr.Node {
	if len(n.Args) > 0 {
		return b.Failf(n.Pos, "%s with a seed is not supported, since Spark's sequence depends on its partitions: "+
			"leave the seed out, or sample with pmod(xxhash64(id), 100)", n.Op)
	}
	return n
}
