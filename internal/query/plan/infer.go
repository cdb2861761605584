package plan

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

// Spark derives further conditions from those that a query states, and moves them
// before the watermark. They change no batch's rows, only which rows move the
// watermark, so they are derived here too, for the same cases.

// infer adds what follows from a condition that cannot move before node's step.
func (p *planner) infer(node *Node, condition *expr.Node) error {
	if !condition.Deterministic() || !reachesWatermark(node) {
		return nil
	}
	if join, ok := node.Step.(*Join); ok {
		if err := p.inferThroughJoin(node, join, condition); err != nil {
			return err
		}
	}
	return p.requireOperands(node, condition)
}

func reachesWatermark(node *Node) bool {
	for ; node != nil; node = node.Input {
		switch node.Step.(type) {
		case *Watermark:
			return true
		case *Dedupe:
			return false
		}
	}
	return false
}

// requireOperands removes, before node's step, the rows in which a null keeps condition from being true.
func (p *planner) requireOperands(node *Node, condition *expr.Node) error {
	for _, operand := range expr.NeededBy(condition) {
		set, err := p.operators.Apply(operand.Pos, "isnotnull", operand)
		if err != nil {
			return err
		}
		if err := p.placeBefore(node, set); err != nil {
			return err
		}
	}
	return nil
}

// placeBefore applies a derived condition before node's step, if it can go there and might go on past the watermark.
func (p *planner) placeBefore(node *Node, condition *expr.Node) error {
	if moved := beforeStep(node.Step, condition); moved != nil && !reads(moved, idOf(p.eventTime)) {
		return p.place(&node.Input, moved, true)
	}
	return nil
}

func (p *planner) inferThroughJoin(node *Node, join *Join, condition *expr.Node) error {
	isStatic := join.staticIDs.readBy
	onlyStatic := !slices.ContainsFunc(columnsIn(condition), func(column *expr.Node) bool { return !isStatic(column) })
	dropsUnmatched := slices.ContainsFunc(expr.NeededBy(condition), isStatic) || onlyStatic && expr.RejectsNulls(condition)
	if join.Kind == sql.LeftJoin && dropsUnmatched {
		join.Kind = sql.InnerJoin
		if err := p.inferFromJoin(node, join); err != nil {
			return err
		}
	}
	if join.Kind != sql.InnerJoin {
		return nil
	}
	return p.placeBefore(node, overStreamKeys(join, condition))
}

// inferFromJoin removes early the rows that a join will drop because they cannot match.
func (p *planner) inferFromJoin(node *Node, join *Join) error {
	if join.Kind != sql.InnerJoin && join.Kind != sql.SemiJoin || !reachesWatermark(node) {
		return nil
	}
	var conditions []*expr.Node
	if join.Condition != nil {
		conditions = conjuncts(join.Condition)
	}
	for _, operands := range slices.Concat(join.Keys, conditions) {
		if err := p.requireOperands(node, operands); err != nil {
			return err
		}
	}
	for under := join.Static; under != nil; under = under.Input {
		if filter, ok := under.Step.(*Filter); ok {
			conditions = append(conditions, conjuncts(filter.Condition)...)
		}
	}
	for _, condition := range conditions {
		if !condition.Deterministic() {
			continue
		}
		if err := p.placeBefore(node, overStreamKeys(join, condition)); err != nil {
			return err
		}
	}
	return nil
}

func equalKeys(join *Join) (equal []Computed) {
	for i, key := range join.Keys {
		stream := key
		if key.Op == "cast" {
			stream = key.Args[0]
		}
		_, streamIsColumn := stream.ColumnID()
		if id, bare := join.StaticKeys[i].ColumnID(); bare && streamIsColumn {
			equal = append(equal, Computed{ID: id, Expr: key})
		}
	}
	slices.SortStableFunc(equal, func(a, b Computed) int { return cmp.Compare(a.ID, b.ID) })
	return equal
}

// overStreamKeys writes a condition with the stream's key columns in place of the lookup's equal ones.
func overStreamKeys(join *Join, condition *expr.Node) *expr.Node {
	if written := substitute(condition, join.equalKeys); written != nil {
		return written
	}
	return condition
}
