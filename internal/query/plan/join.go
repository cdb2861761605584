package plan

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

func (p *planner) join(written *sql.Join, visible *tables) (*relation, error) {
	left, right := p.from(written.Left, visible), p.from(written.Right, visible)
	// Rows flow through the side that an outer join keeps, which must be the stream if there is one.
	step, flowing, static := &Join{Kind: written.Kind}, left, right
	switch {
	case written.Kind == sql.RightJoin:
		step.Kind, flowing, static = sql.LeftJoin, right, left
	case written.Kind == sql.InnerJoin && right.streaming:
		flowing, static = right, left
	}
	unplanned := left.unplanned || right.unplanned
	if static.streaming || step.Kind == sql.FullJoin {
		unplanned = true
		p.sound(sql.Errorf(written.Pos, "this join keeps a lookup's unmatched rows, which a stream can never be sure of; use source JOIN or source LEFT JOIN"))
	}
	both := &relation{partial: left.partial || right.partial}
	both.setNames(slices.Concat(left.attributes, right.attributes))
	step.Static, step.staticIDs = static.node, setOf(madeBy(static.node))
	flowingIDs, staticIDs := flowing.ids(), static.ids()
	for _, condition := range p.joinConditions(written, left, right, both) {
		p.sound(p.addJoinCondition(step, condition, flowing, flowingIDs, staticIDs))
	}
	step.equalKeys = equalKeys(step)
	flowing.add(step)
	flowing.unplanned = unplanned
	if step.Kind == sql.SemiJoin || step.Kind == sql.AntiJoin {
		both.partial = left.partial
		both.attributes = slices.DeleteFunc(both.attributes, func(a attribute) bool { return a.node != nil && staticIDs[idOf(a.node)] })
	}
	flowing.setNames(both.attributes)
	flowing.partial = both.partial
	return flowing, p.inferFromJoin(flowing.node, step)
}

// joinConditions binds ON, USING or NATURAL. The last two also put their columns first in both, once.
func (p *planner) joinConditions(written *sql.Join, left, right, both *relation) (conditions []*expr.Node) {
	if written.On != nil {
		condition, err := p.newScope(both, "ON").bindCondition(written.On)
		if !p.sound(err) {
			return nil
		}
		return conjuncts(condition)
	}
	names := written.Using
	if written.Natural {
		names = commonNames(left, right)
	}
	var shared []attribute
	for _, name := range names {
		equal, err := p.equalIn(written.Pos, name, left, right)
		if !p.sound(err) {
			continue
		}
		side := left
		if written.Kind == sql.RightJoin {
			side = right
		}
		kept := side.attributes[side.find("", name)[0]]
		conditions, shared = append(conditions, equal), append(shared, attribute{name: kept.name, node: kept.node})
	}
	if len(shared) < len(names) {
		// Any of these may have been meant, and would then not be ambiguous.
		shared = unknownColumns(commonNames(left, right))
	}
	// The copies come first too, which shows in table.*.
	var copies []attribute
	moved := map[int]bool{}
	for _, a := range shared {
		for _, i := range both.places[expr.Fold(a.name)] {
			both.attributes[i].shadowed = true
			copies, moved[i] = append(copies, both.attributes[i]), true
		}
	}
	ordered := slices.Concat(shared, copies)
	for i, a := range both.attributes {
		if !moved[i] {
			ordered = append(ordered, a)
		}
	}
	both.setNames(ordered)
	return conditions
}

func commonNames(left, right *relation) (names []string) {
	for _, a := range left.attributes {
		if !a.hidden && !a.shadowed && len(right.find("", a.name)) > 0 {
			names = append(names, a.name)
		}
	}
	return names
}

// equalIn compares a column of USING on the two sides.
func (p *planner) equalIn(pos sql.Pos, name string, left, right *relation) (*expr.Node, error) {
	written := &sql.Name{Pos: pos, Parts: []string{name}}
	a, _, leftErr := p.newScope(left, "USING").Column(written)
	b, _, rightErr := p.newScope(right, "USING").Column(written)
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return nil, err
	}
	return p.operators.Apply(pos, "=", a, b)
}

func (p *planner) addJoinCondition(step *Join, condition *expr.Node, flowing *relation, flowingIDs, staticIDs idSet) (err error) {
	within := func(n *expr.Node, ids idSet) bool {
		return n.Deterministic() && !slices.ContainsFunc(columnsIn(n), func(column *expr.Node) bool { return !ids[idOf(column)] })
	}
	dropsUnmatched := step.Kind == sql.InnerJoin || step.Kind == sql.SemiJoin
	if dropsUnmatched && within(condition, flowingIDs) {
		return p.filter(flowing, condition)
	}
	if condition.Op == "=" && condition.Args[0].Type.Equal(condition.Args[1].Type) {
		for _, sides := range [][2]*expr.Node{{condition.Args[0], condition.Args[1]}, {condition.Args[1], condition.Args[0]}} {
			if within(sides[0], flowingIDs) && within(sides[1], staticIDs) {
				step.Keys, step.StaticKeys = append(step.Keys, sides[0]), append(step.StaticKeys, sides[1])
				return nil
			}
		}
	}
	if step.Condition != nil {
		condition, err = p.operators.Apply(condition.Pos, "and", step.Condition, condition)
	}
	step.Condition = condition
	return err
}
