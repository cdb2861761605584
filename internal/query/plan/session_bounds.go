package plan

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

// SelectsBySessionBounds reports whether a condition, or a semi or anti join, keeps sessions by their start or end.
func (p *Plan) SelectsBySessionBounds() bool {
	sessions := idSet{}
	var tests []**expr.Node
	for node := range p.Root.All() {
		if step, isAggregate := node.Step.(*Aggregate); isAggregate && step.HasSessions() {
			sessions[step.Period.ID] = true
		}
		if onlySelects(node.Step) {
			tests = append(tests, node.Step.expressions()...)
		}
	}
	isSession := func(n *expr.Node) bool {
		id, isColumn := n.ColumnID()
		return isColumn && sessions[id]
	}
	return slices.ContainsFunc(tests, func(test **expr.Node) bool {
		return (*test).Op != "isnotnull" && p.derives(*test, isSession, idSet{})
	})
}

func onlySelects(step Step) bool {
	switch step := step.(type) {
	case *Filter:
		return true
	case *LookupJoin:
		return step.Kind == sql.SemiJoin || step.Kind == sql.AntiJoin
	case *StreamJoin:
		return step.Kind == sql.SemiJoin || step.Kind == sql.AntiJoin
	default:
		return false
	}
}
