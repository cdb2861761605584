package plan

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

// where applies a WHERE, which may be nil. Each whole [NOT] EXISTS or IN in it becomes a semi or an anti join.
func (p *planner) where(r *relation, written sql.Expr, visible *commonTables) *relation {
	plain, whole := splitExists(written)
	in := p.newScope(r, "WHERE")
	in.subqueries = &subqueries{visible: visible}
	for _, part := range plain {
		condition, err := in.bindCondition(part)
		in.subqueries.joinAll(r)
		if p.sound(err) {
			p.sound(p.filter(r, condition))
		}
	}
	for _, subquery := range whole {
		if subquery.Name == "exists" {
			r = p.exists(r, subquery, visible)
			continue
		}
		var err error
		r, err = p.among(r, subquery.Call, visible)
		p.sound(err)
	}
	return r
}

// existence is EXISTS (…) or IN (…) as a semi join, or NOT EXISTS (…) as an anti join.
type existence struct {
	*sql.Call
	kind sql.JoinKind
}

// splitExists takes an AND apart as far as it must to set its subqueries aside.
func splitExists(condition sql.Expr) (plain []sql.Expr, subqueries []existence) {
	if condition == nil {
		return nil, nil
	}
	if found, ok := asExistence(condition); ok {
		return nil, []existence{found}
	}
	if and, ok := condition.(*sql.Operator); ok && and.Op == "and" {
		for _, arg := range and.Args {
			morePlain, moreSubqueries := splitExists(arg)
			plain = append(plain, morePlain...)
			subqueries = append(subqueries, moreSubqueries...)
		}
	}
	if len(subqueries) == 0 {
		return []sql.Expr{condition}, nil
	}
	return plain, subqueries
}

func asExistence(condition sql.Expr) (existence, bool) {
	kind := sql.SemiJoin
	if not, ok := condition.(*sql.Operator); ok && not.Op == "not" {
		kind, condition = sql.AntiJoin, not.Args[0]
	}
	call, isCall := condition.(*sql.Call)
	// NOT IN is no anti join, since a null on either side makes it unknown.
	return existence{call, kind}, isCall && call.Subquery != nil &&
		(call.Name == "exists" || call.Name == "in" && kind == sql.SemiJoin)
}

func (p *planner) exists(outer *relation, written existence, visible *commonTables) *relation {
	query := written.Subquery
	if query.From == nil || p.aggregates(query) || query.Qualify != nil || query.Limit != nil {
		p.sound(sql.Errorf(written.Pos, "the query of EXISTS can have only FROM and WHERE; move the rest into a WITH"))
		return outer
	}
	visible = withCommonTables(query, visible)
	inner := p.from(query.From, visible)
	p.sideBySide(outer, inner)
	var conditions []*expr.Node
	if query.Where != nil {
		condition, err := p.newScope(nested(inner, outer), "WHERE").bindCondition(query.Where)
		if !p.sound(err) {
			outer.unplanned = true
			return outer
		}
		conditions = conjuncts(condition)
	}
	joined, err := p.joinRelations(&sql.Join{Pos: written.Pos, Kind: written.kind}, outer, inner, conditions)
	p.sound(err)
	joined.setNames(outer.attributes)
	joined.partial = outer.partial
	return joined
}

// nested returns the names that a subquery sees, where its own hide those of the query around it.
func nested(inner, outer *relation) *relation {
	both := &relation{partial: inner.partial || outer.partial}
	both.setNames(slices.Clone(inner.attributes))
	for _, a := range outer.attributes {
		if a.table == "" || !inner.hasTable(a.table) {
			a.shadowed = a.shadowed || len(inner.find("", a.name)) > 0
			both.name(a)
		}
	}
	return both
}
