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
	if join, ok := node.Step.(*LookupJoin); ok {
		if err := p.inferThroughJoin(node, join, condition); err != nil {
			return err
		}
	}
	return p.requireOperands(node, condition)
}

func reachesWatermark(node *Node) bool {
	switch node.Step.(type) {
	case *Watermark:
		return true
	case *Dedupe:
		return false
	default:
		return slices.ContainsFunc(node.Inputs, reachesWatermark)
	}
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
	if len(node.Inputs) == 1 {
		onInput := beforeStep(node.Step, condition)
		if onInput == nil || p.eventTimes.readBy(onInput) {
			return nil
		}
	}
	_, err := p.moveBefore(node, condition)
	return err
}

// rejectsNullsOf reports whether condition cannot be true where all of the columns are null.
func rejectsNullsOf(ids idSet, condition *expr.Node) bool {
	return slices.ContainsFunc(expr.NeededBy(condition), ids.readBy) ||
		ids.holdAll(condition) && expr.RejectsNulls(condition)
}

func (p *planner) inferThroughJoin(node *Node, join *LookupJoin, condition *expr.Node) error {
	if join.Kind == sql.LeftJoin && rejectsNullsOf(join.staticIDs, condition) {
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
func (p *planner) inferFromJoin(node *Node, join *LookupJoin) error {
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
	conditions = append(conditions, filtersUnder(join.Static)...)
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

// filtersUnder returns the conditions that node's rows have passed, up to the nearest union or join of streams.
func filtersUnder(node *Node) (conditions []*expr.Node) {
	for ; len(node.Inputs) == 1; node = node.Input() {
		if filter, ok := node.Step.(*Filter); ok {
			conditions = append(conditions, conjuncts(filter.Condition)...)
		}
	}
	return conditions
}

func equalKeys(join *LookupJoin) (equal []Computed) {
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
func overStreamKeys(join *LookupJoin, condition *expr.Node) *expr.Node {
	if written := substitute(condition, join.equalKeys); written != nil {
		return written
	}
	return condition
}
