package plan

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

// SelectsBySessionBounds reports whether a condition, or a semi or anti join, keeps sessions by their start or end.
func (p *Plan) SelectsBySessionBounds() bool {
	bounds := idSet{}
	isBound := func(n *expr.Node) bool {
		id, isColumn := n.ColumnID()
		return isColumn && bounds[id]
	}
	readsBound := func(n *expr.Node) bool { return p.derives(n, isBound, idSet{}) }
	testsBound := func(test **expr.Node) bool { return (*test).Op != "isnotnull" && readsBound(*test) }
	for node := range p.Root.All() {
		switch step := node.Step.(type) {
		case *Aggregate:
			if step.HasSessions() {
				bounds[step.Period.ID] = true
			}
		case *Union:
			for _, column := range slices.Concat(step.Columns...) {
				bounds[column.ID] = bounds[column.ID] || readsBound(column.Expr)
			}
		}
		if onlySelects(node.Step) && slices.ContainsFunc(node.Step.expressions(), testsBound) {
			return true
		}
	}
	return false
}

func onlySelects(step Step) bool {
	switch step := step.(type) {
	case *Filter:
		return true
	case *LookupJoin:
		return step.Kind == sql.SemiJoin || step.Kind == sql.AntiJoin
	case *StreamJoin:
		return !step.WritesPairs()
	default:
		return false
	}
}
