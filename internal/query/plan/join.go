package plan

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

func (p *planner) join(written *sql.Join, visible *commonTables) (*relation, error) {
	left := p.from(written.Left, visible)
	right := p.from(written.Right, visible)
	both := p.sideBySide(left, right)
	conditions := p.joinConditions(written, left, right, both)
	var joined *relation
	var err error
	if written.Kind == sql.FullJoin && !left.streaming && !right.streaming {
		joined, err = p.joinLookupsFully(written, left, right, both, conditions, visible)
	} else {
		joined, err = p.joinRelations(written, left, right, conditions)
	}
	if written.Kind == sql.SemiJoin || written.Kind == sql.AntiJoin {
		rightIDs := right.ids()
		both.partial = left.partial
		both.attributes = slices.DeleteFunc(both.attributes, func(a attribute) bool {
			return a.node != nil && rightIDs[idOf(a.node)]
		})
	}
	// The USING column of a full join is computed.
	for i, a := range both.attributes {
		if a.node != nil {
			both.attributes[i].node = p.project(joined, a.node)[0]
		}
	}
	joined.setNames(both.attributes)
	joined.partial = both.partial
	return joined, err
}

// sideBySide returns the names of both sides of a join.
func (p *planner) sideBySide(left, right *relation) *relation {
	if areStreams(left, right) {
		p.qualify(left, "left.")
		p.qualify(right, "right.")
	}
	both := &relation{partial: left.partial || right.partial}
	both.setNames(slices.Concat(left.attributes, right.attributes))
	return both
}

// areStreams reports whether a change on either side of a join changes its rows.
func areStreams(left, right *relation) bool { return left.streaming && left.pace() == right.pace() }

// pace is highest for a stream, then for a lookup that changes, and lowest for any other lookup.
func (r *relation) pace() int {
	switch {
	case !r.streaming:
		return 0
	case r.isLookup:
		return 1
	default:
		return 2
	}
}

// qualify keeps the meanings of two streams' columns apart. It uses no table's name, which may be edited.
func (p *planner) qualify(r *relation, prefix string) {
	for id := range r.ids() {
		p.Names[id] = prefix + p.Names[id]
	}
	for i, a := range r.attributes {
		if a.node != nil {
			id := idOf(a.node)
			r.attributes[i].node = expr.Column(id, p.Names[id], a.node.Type, a.node.Pos)
		}
	}
}

// joinRelations returns the joined rows, without names for their columns.
func (p *planner) joinRelations(written *sql.Join, left, right *relation, conditions []*expr.Node) (*relation, error) {
	if areStreams(left, right) {
		return p.joinStreams(written, left, right, conditions)
	}
	// Rows flow through the side that an outer join keeps, which must be the stream if there is one.
	step, flowing, static := &LookupJoin{Kind: written.Kind}, left, right
	switch {
	case written.Kind == sql.RightJoin:
		step.Kind, flowing, static = sql.LeftJoin, right, left
	case written.Kind == sql.InnerJoin && right.pace() > left.pace():
		flowing, static = right, left
	}
	joined := &relation{
		node: flowing.node, streaming: flowing.streaming, aggregated: flowing.aggregated, isLookup: flowing.isLookup,
		unplanned: left.unplanned || right.unplanned,
	}
	if !joined.unplanned && (static.pace() > flowing.pace() || step.Kind == sql.FullJoin) {
		joined.unplanned = true
		p.sound(sql.Errorf(written.Pos, "this join keeps a lookup's unmatched rows, "+
			"which a stream can never be sure of; use source JOIN or source LEFT JOIN"))
	}
	step.Static = static.node
	step.staticIDs = setOf(madeBy(static.node))
	step.isChanging = static.streaming
	flowingIDs, staticIDs := flowing.ids(), static.ids()
	for _, condition := range conditions {
		p.sound(p.addJoinCondition(step, condition, joined, flowingIDs, staticIDs))
	}
	step.equalKeys = equalKeys(step)
	joined.add(step)
	return joined, p.inferFromJoin(joined.node, step)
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
		column, err := p.sharedColumn(written, name, left, right, equal)
		if p.sound(err) {
			conditions = append(conditions, equal)
			shared = append(shared, column)
		}
	}
	if len(shared) < len(names) {
		// Any of these may have been meant, and would then not be ambiguous.
		shared = unknownColumns(commonNames(left, right))
	}
	// The copies come first too, which shows in table.*.
	var copies []attribute
	moved := map[int]bool{}
	for _, a := range shared {
		for _, i := range both.byName[expr.Fold(a.name)] {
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

// sharedColumn returns the one column that USING makes of the two that equal compares.
func (p *planner) sharedColumn(
	written *sql.Join, name string, left, right *relation, equal *expr.Node,
) (attribute, error) {
	side := left
	if written.Kind == sql.RightJoin {
		side = right
	}
	kept := side.attributes[side.find("", name)[0]]
	if written.Kind != sql.FullJoin {
		return attribute{name: kept.name, node: kept.node}, nil
	}
	either, err := p.operators.Apply(written.Pos, "coalesce", equal.Args...)
	return attribute{name: kept.name, node: either}, err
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

func (p *planner) addJoinCondition(
	step *LookupJoin, condition *expr.Node, flowing *relation, flowingIDs, staticIDs idSet,
) (err error) {
	within := func(n *expr.Node, ids idSet) bool { return n.Deterministic() && ids.holdAll(n) }
	dropsUnmatched := step.Kind == sql.InnerJoin || step.Kind == sql.SemiJoin
	if dropsUnmatched && within(condition, flowingIDs) {
		return p.filter(flowing, condition)
	}
	if condition.Op == "=" && condition.Args[0].Type.Equal(condition.Args[1].Type) {
		a, b := condition.Args[0], condition.Args[1]
		for _, sides := range [][2]*expr.Node{{a, b}, {b, a}} {
			if within(sides[0], flowingIDs) && within(sides[1], staticIDs) {
				step.Keys = append(step.Keys, sides[0])
				step.StaticKeys = append(step.StaticKeys, sides[1])
				return nil
			}
		}
	}
	step.Condition, err = p.and(step.Condition, condition)
	return err
}
