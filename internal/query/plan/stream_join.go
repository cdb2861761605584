package plan

import (
	"cmp"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

// A join of streams collects conditions from its ON and from each WHERE above it.
// Only once the plan is whole are they sorted into keys, bounds and the rest.

func (p *planner) joinStreams(written *sql.Join, left, right *relation, conditions []*expr.Node) (*relation, error) {
	step := &StreamJoin{Kind: written.Kind, conditions: conditions, inferred: map[string]bool{}}
	joined := &relation{
		node:      &Node{Step: step, Inputs: []*Node{left.node, right.node}},
		streaming: true, isLookup: left.isLookup,
		// A mistake in ON may be where the bound was.
		unplanned: left.unplanned || right.unplanned || p.failures > 0,
	}
	step.written, step.storedNames = p.writtenAt(written.Pos, joined), slices.Clone(p.Names)
	step.Sides[Left].names, step.Sides[Right].names = left.attributes, right.attributes
	for side, input := range joined.node.Inputs {
		step.Sides[side].ids = setOf(madeBy(input))
	}
	return joined, p.distribute(joined.node, step)
}

// sideOf returns the side whose columns n reads, if it is just one.
func (j *StreamJoin) sideOf(n *expr.Node) (side int, found bool) {
	for side := range j.Sides {
		if n.Deterministic() && j.Sides[side].ids.holdAll(n) {
			return side, true
		}
	}
	return 0, false
}

// moveIntoJoin applies a condition on a join's output to an input, or makes it one of the join's own.
func (p *planner) moveIntoJoin(node *Node, join *StreamJoin, condition *expr.Node) (moved bool, err error) {
	join.dropNullRows(condition)
	side, isOneSided := join.sideOf(condition)
	switch {
	case isOneSided && !join.KeepsUnmatched(1-side):
		moved, err = true, p.place(&node.Inputs[side], condition, true)
	case join.Kind == sql.InnerJoin:
		moved, join.conditions = true, append(join.conditions, condition)
	}
	return moved, cmp.Or(err, p.distribute(node, join))
}

// dropNullRows turns an outer join into one that does not make the rows which condition would remove.
func (j *StreamJoin) dropNullRows(condition *expr.Node) {
	if !j.WritesPairs() {
		return
	}
	keepsLeft := j.KeepsUnmatched(Left) && !rejectsNullsOf(j.Sides[Right].ids, condition)
	keepsRight := j.KeepsUnmatched(Right) && !rejectsNullsOf(j.Sides[Left].ids, condition)
	switch {
	case keepsLeft && keepsRight:
	case keepsLeft:
		j.Kind = sql.LeftJoin
	case keepsRight:
		j.Kind = sql.RightJoin
	default:
		j.Kind = sql.InnerJoin
	}
}

// distribute moves to the inputs what the join's conditions say or imply of them, as Spark does.
func (p *planner) distribute(node *Node, join *StreamJoin) error {
	conditions := join.conditions
	join.conditions = nil
	for _, condition := range conditions {
		side, isOneSided := join.sideOf(condition)
		if !isOneSided || join.KeepsUnmatched(side) {
			join.conditions = append(join.conditions, condition)
		} else if err := p.place(&node.Inputs[side], condition, true); err != nil {
			return err
		}
	}
	for side := range join.Sides {
		if join.KeepsUnmatched(side) {
			continue
		}
		if err := p.inferForSide(node, join, side); err != nil {
			return err
		}
	}
	return nil
}

// inferForSide removes early the rows of an input that cannot match.
func (p *planner) inferForSide(node *Node, join *StreamJoin, side int) error {
	var implied []*expr.Node
	for _, condition := range join.conditions {
		for _, operand := range expr.NeededBy(condition) {
			isSet, err := p.operators.Apply(operand.Pos, "isnotnull", operand)
			if err != nil {
				return err
			}
			implied = append(implied, isSet)
		}
	}
	equal := join.equalColumns(side)
	for _, condition := range slices.Concat(join.conditions, filtersUnder(node.Inputs[1-side])) {
		if join.Sides[1-side].ids.holdAll(condition) && len(columnsIn(condition)) > 0 {
			implied = append(implied, substitute(condition, equal))
		}
	}
	for _, condition := range implied {
		if condition == nil || p.eventTimes.readBy(condition) {
			continue
		}
		text := fmt.Sprint(side, condition)
		if own, isOneSided := join.sideOf(condition); !isOneSided || own != side || join.inferred[text] {
			continue
		}
		join.inferred[text] = true
		if err := p.place(&node.Inputs[side], condition, true); err != nil {
			return err
		}
	}
	return nil
}

// equalColumns returns the columns of the other side that equal one of this side, each with that one.
func (j *StreamJoin) equalColumns(side int) (equal []Computed) {
	for _, condition := range j.conditions {
		operands, ok := j.equality(condition)
		if !ok || condition.Op != "=" {
			continue
		}
		_, isColumn := operands[side].ColumnID()
		id, otherIsColumn := operands[1-side].ColumnID()
		if isColumn && otherIsColumn {
			equal = append(equal, Computed{ID: id, Expr: operands[side]})
		}
	}
	slices.SortStableFunc(equal, func(a, b Computed) int { return cmp.Compare(a.ID, b.ID) })
	return equal
}

// equality returns the operands, by side, of a condition that can serve as a key.
func (j *StreamJoin) equality(condition *expr.Node) (operands [2]*expr.Node, ok bool) {
	if condition.Op != "=" && condition.Op != "<=>" || !condition.Args[0].Type.Equal(condition.Args[1].Type) {
		return operands, false
	}
	for _, operand := range condition.Args {
		side, isOneSided := j.sideOf(operand)
		if !isOneSided || operands[side] != nil {
			return operands, false
		}
		operands[side] = operand
	}
	return operands, true
}

// sortConditions fills in the join's keys, filters and condition.
func (p *planner) sortConditions(join *StreamJoin) (err error) {
	// Reordering ON must not change the state.
	var keys []*expr.Node
	for _, condition := range join.conditions {
		_, isKey := join.equality(condition)
		side, isOneSided := join.sideOf(condition)
		switch {
		case isKey:
			keys = append(keys, condition)
		case isOneSided:
			join.Sides[side].Filter, err = p.and(join.Sides[side].Filter, condition)
		default:
			join.Condition, err = p.and(join.Condition, condition)
		}
		if err != nil {
			return err
		}
	}
	slices.SortStableFunc(keys, func(a, b *expr.Node) int {
		first, _ := join.equality(a)
		second, _ := join.equality(b)
		return cmp.Compare(fmt.Sprint(first), fmt.Sprint(second))
	})
	for _, key := range keys {
		operands, _ := join.equality(key)
		for side, operand := range operands {
			join.Sides[side].Keys = append(join.Sides[side].Keys, operand)
		}
		join.NullSafe = append(join.NullSafe, key.Op == "<=>")
	}
	return nil
}

// Compared returns the columns that the join's Condition reads.
func (j *StreamJoin) Compared() []int { return withColumnsOf(nil, present(&j.Condition)) }
