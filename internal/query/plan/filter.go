package plan

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
)

// filter applies a condition to r. Each part of an AND moves as far towards the
// source as Spark would move it, which is visible: a row removed before the
// Watermark step does not move the watermark, and raises no error later.
func (p *planner) filter(r *relation, condition *expr.Node) error {
	movable := true
	for _, part := range conjuncts(condition) {
		movable = movable && part.Deterministic()
		if err := p.place(&r.node, part, movable); err != nil {
			return err
		}
	}
	return nil
}

func conjuncts(condition *expr.Node) []*expr.Node {
	if condition.Op != "and" {
		return []*expr.Node{condition}
	}
	var parts []*expr.Node
	for _, arg := range condition.Args {
		parts = append(parts, conjuncts(arg)...)
	}
	return parts
}

// place applies condition to the node that link points at, or further down.
func (p *planner) place(link **Node, condition *expr.Node, movable bool) (err error) {
	next := *link
	earlier, afterFilter := next.Step.(*Filter)
	if afterFilter {
		next = next.Input()
	}
	if movable {
		moved, err := p.moveBefore(next, condition)
		if moved || err != nil {
			return err
		}
	}
	if err := p.infer(next, condition); err != nil {
		return err
	}
	if afterFilter {
		earlier.Condition, err = p.and(earlier.Condition, condition)
		return err
	}
	*link = &Node{Step: &Filter{Condition: condition}, Inputs: []*Node{*link}}
	return nil
}

// and joins two conditions, of which the first may be nil.
func (p *planner) and(first, second *expr.Node) (*expr.Node, error) {
	if first == nil {
		return second, nil
	}
	return p.operators.Apply(second.Pos, "and", first, second)
}

// moveBefore applies a condition on a node's output to its inputs, if it can go there.
func (p *planner) moveBefore(node *Node, condition *expr.Node) (moved bool, err error) {
	switch step := node.Step.(type) {
	case *Union:
		return p.moveIntoUnion(node, step, condition)
	case *StreamJoin:
		return p.moveIntoJoin(node, step, condition)
	}
	onInput := beforeStep(node.Step, condition)
	if onInput == nil {
		return false, nil
	}
	if watermark, ok := node.Step.(*Watermark); ok {
		watermark.isFiltered = true
	}
	return true, p.place(&node.Inputs[0], onInput, true)
}

// beforeStep returns a condition on a step's output as one on its input, or nil if there is none.
func beforeStep(step Step, condition *expr.Node) *expr.Node {
	var made []int
	var computed []Computed
	switch step := step.(type) {
	case *Watermark:
		made = []int{idOf(step.Time)}
	case *Project:
		computed = step.Columns
	case *Generate:
		made = step.IDs
	case *Windows:
		made = []int{step.ID}
	case *LookupJoin:
		if step.staticIDs.readBy(condition) {
			return nil
		}
	case *Aggregate:
		isNoKey := func(column *expr.Node) bool { return computedAs(column, step.Keys) == nil }
		if len(step.Keys) == 0 || slices.ContainsFunc(columnsIn(condition), isNoKey) {
			return nil
		}
		computed = step.Keys
	default:
		return nil
	}
	if reads(condition, made...) {
		return nil
	}
	return substitute(condition, computed)
}

// computedAs returns the value of n if it is one of the columns, which are in the order of their ids.
func computedAs(n *expr.Node, columns []Computed) *expr.Node {
	id, bare := n.ColumnID()
	i, found := slices.BinarySearchFunc(columns, id, func(c Computed, id int) int { return cmp.Compare(c.ID, id) })
	if !bare || !found {
		return nil
	}
	return columns[i].Expr
}

// substitute writes out the computed columns in n. It gives nil where that
// would draw a random value twice, or let subqueries grow n without bound.
func substitute(n *expr.Node, columns []Computed) *expr.Node {
	const mostTerms = 10_000
	changed := false
	written := expr.Rewrite(n, func(part *expr.Node) *expr.Node {
		value := computedAs(part, columns)
		changed = changed || value != nil
		return value
	})
	terms := 0
	expr.Walk(written, func(*expr.Node) bool {
		terms++
		return terms <= mostTerms
	})
	if changed && (terms > mostTerms || !written.Deterministic()) {
		return nil
	}
	return written
}
