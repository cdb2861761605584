package plan

import (
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/expr"
	"lakehouse.example/ingest/internal/sql"
)

func (p *planner) join(written *sql.Join, visible *tables) (*relation, error) {
	left, err := p.from(written.Left, visible)
	if err != nil {
		return nil, err
	}
	right, err := p.from(written.Right, visible)
	if err != nil {
		return nil, err
	}
	// Rows flow through the side that an outer join keeps, which must be the stream if there is one.
	step, flowing, static := &Join{Kind: written.Kind}, left, right
	switch {
	case written.Kind == sql.RightJoin:
		step.Kind, flowing, static = sql.LeftJoin, right, left
	case written.Kind == sql.InnerJoin && right.streaming:
		flowing, static = right, left
	}
	if static.streaming || step.Kind == sql.FullJoin {
		return nil, sql.Errorf(written.Pos, "this join keeps a lookup's unmatched rows, which a stream can never be sure of; use source JOIN or source LEFT JOIN")
	}
	both := &relation{attributes: slices.Concat(left.attributes, right.attributes)}
	conditions, err := p.joinConditions(written, left, right, both)
	if err != nil {
		return nil, err
	}
	step.Static = static.node
	for _, condition := range conditions {
		if err := p.addJoinCondition(step, condition, flowing, static); err != nil {
			return nil, err
		}
	}
	flowing.add(step)
	if step.Kind == sql.InnerJoin || step.Kind == sql.LeftJoin {
		flowing.attributes = both.attributes
	}
	return flowing, p.inferFromJoin(flowing.node, step)
}

// joinConditions binds ON, USING or NATURAL. The last two also put their columns first in both, once.
func (p *planner) joinConditions(written *sql.Join, left, right, both *relation) ([]*expr.Node, error) {
	if written.On != nil {
		condition, err := p.newScope(both, "ON").bindCondition(written.On)
		if err != nil {
			return nil, err
		}
		return conjuncts(condition), nil
	}
	names := written.Using
	if written.Natural {
		for _, a := range left.attributes {
			if !a.hidden && !a.shadowed && len(right.find("", a.name)) > 0 {
				names = append(names, a.name)
			}
		}
	}
	var conditions []*expr.Node
	var shared []attribute
	for _, name := range names {
		var sides [2]*expr.Node
		for i, side := range []*relation{left, right} {
			var err error
			if sides[i], _, err = p.newScope(side, "USING").Column(&sql.Name{Pos: written.Pos, Parts: []string{name}}); err != nil {
				return nil, err
			}
		}
		equal, err := p.operators.Apply(written.Pos, "=", sides[0], sides[1])
		if err != nil {
			return nil, err
		}
		kept := left.attributes[left.find("", name)[0]]
		if written.Kind == sql.RightJoin {
			kept = right.attributes[right.find("", name)[0]]
		}
		conditions, shared = append(conditions, equal), append(shared, attribute{name: kept.name, node: kept.node})
		for i, a := range both.attributes {
			both.attributes[i].shadowed = a.shadowed || strings.EqualFold(a.name, name)
		}
	}
	both.attributes = append(shared, both.attributes...)
	return conditions, nil
}

func (p *planner) addJoinCondition(step *Join, condition *expr.Node, flowing, static *relation) (err error) {
	within := func(n *expr.Node, r *relation) bool {
		return n.Deterministic() && !slices.ContainsFunc(columnsIn(n), func(column *expr.Node) bool {
			return !slices.ContainsFunc(r.attributes, func(a attribute) bool { return idOf(a.node) == idOf(column) })
		})
	}
	dropsUnmatched := step.Kind == sql.InnerJoin || step.Kind == sql.SemiJoin
	if dropsUnmatched && within(condition, flowing) {
		return p.filter(flowing, condition)
	}
	if condition.Op == "=" && condition.Args[0].Type.Equal(condition.Args[1].Type) {
		for _, sides := range [][2]*expr.Node{{condition.Args[0], condition.Args[1]}, {condition.Args[1], condition.Args[0]}} {
			if within(sides[0], flowing) && within(sides[1], static) {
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
