package plan

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

// correlated is a subquery's rows for all the rows of the query around it at once.
type correlated struct {
	*relation
	// values are the subquery's own columns. A row belongs to the outer rows whose outerKeys equal its keys.
	values, keys []*expr.Node
	outerKeys    []sql.Expr
	// from are the columns of its FROM.
	from []attribute
}

// isOneGroup reports whether a query aggregates all of its rows together.
func (p *planner) isOneGroup(q *sql.Query) bool {
	return p.aggregates(q) && len(q.GroupBy) == 0 && !q.GroupByAll
}

// correlate plans a subquery without the conditions that name columns of outer, and selects what they compare.
func (p *planner) correlate(call *sql.Call, outer *relation, visible *commonTables) (*correlated, error) {
	query := call.Subquery
	visible = withCommonTables(query, visible)
	inner, own := p.fromClause(query, visible), *query
	if !inner.isKnown() {
		return nil, errFollows
	}
	rows := &correlated{from: slices.Clone(inner.attributes)}
	own.Where = nil
	own.Items = slices.Clip(own.Items)
	own.GroupBy = slices.Clip(own.GroupBy)
	for _, condition := range writtenConjuncts(query.Where) {
		if _, readsOuter := sidesOf(condition, inner, outer); !readsOuter {
			own.Where = allOf(own.Where, condition)
			continue
		}
		innerKey, outerKey := keysOf(condition, inner, outer)
		if innerKey == nil || !p.mayCorrelate(call, query) {
			return nil,
				sql.Errorf(condition.Position(), "this use of the outer query is not supported: a subquery may "+
					"compare its columns with the outer ones only by =, and not under LIMIT, HAVING, "+
					"grouping sets or a window function; use JOIN, or EXISTS as a whole condition of WHERE")
		}
		own.Items = append(own.Items, sql.SelectItem{Expr: innerKey})
		rows.outerKeys = append(rows.outerKeys, outerKey)
		if p.aggregates(query) && !query.GroupByAll {
			own.GroupBy = append(own.GroupBy, innerKey)
		}
	}
	rows.relation = p.selectFrom(inner, &own, visible)
	if !rows.isKnown() {
		return nil, errFollows
	}
	rows.readColumns()
	if len(rows.values) == 0 {
		return nil, sql.Errorf(call.Pos, "the subquery has no columns")
	}
	return rows, nil
}

func (r *relation) isKnown() bool {
	return !r.partial && !r.unplanned && !slices.ContainsFunc(r.attributes, func(a attribute) bool {
		return a.node == nil
	})
}

// readColumns sets values and keys from the attributes.
func (c *correlated) readColumns() {
	var columns []*expr.Node
	for _, a := range c.attributes {
		columns = append(columns, a.node)
	}
	count := len(columns) - len(c.outerKeys)
	c.values, c.keys = columns[:count:count], columns[count:]
}

// mayCorrelate reports whether a query gives, with further keys, what it would give for each of their values.
func (p *planner) mayCorrelate(call *sql.Call, q *sql.Query) bool {
	hasOver := findCall(resultClauses(q), func(c *sql.Call) bool { return c.Over != nil }) != nil
	givesRowForNone := p.isOneGroup(q) && (q.Having != nil || call.Name != "scalarsubquery")
	return q.Limit == nil && q.GroupingSets == nil && !hasOver && !givesRowForNone
}

func writtenConjuncts(condition sql.Expr) []sql.Expr {
	if condition == nil {
		return nil
	}
	if and, ok := condition.(*sql.Operator); ok && and.Op == "and" {
		return append(writtenConjuncts(and.Args[0]), writtenConjuncts(and.Args[1])...)
	}
	return []sql.Expr{condition}
}

// sidesOf says whose columns an expression names. The subquery's own hide the others.
func sidesOf(written sql.Expr, inner, outer *relation) (readsInner, readsOuter bool) {
	sql.Walk(written, func(part sql.Expr) bool {
		if name, isName := part.(*sql.Name); isName {
			own, _ := inner.resolve(name.Parts)
			around, _ := outer.resolve(name.Parts)
			readsInner = readsInner || len(own) > 0
			readsOuter = readsOuter || len(own) == 0 && len(around) > 0
		}
		return true
	})
	return readsInner, readsOuter
}

// keysOf takes apart an equality of the subquery's columns with the outer ones, and gives nil for anything else.
func keysOf(condition sql.Expr, inner, outer *relation) (innerKey, outerKey sql.Expr) {
	equal, ok := condition.(*sql.Operator)
	if !ok || equal.Op != "=" {
		return nil, nil
	}
	for i, side := range equal.Args {
		isOwn, mixesOuter := sidesOf(side, inner, outer)
		mixesInner, _ := sidesOf(equal.Args[1-i], inner, outer)
		if isOwn && !mixesOuter && !mixesInner {
			return side, equal.Args[1-i]
		}
	}
	return nil, nil
}

// among makes a semi join of an IN that is a whole condition of WHERE.
func (p *planner) among(outer *relation, written *sql.Call, visible *commonTables) (*relation, error) {
	rows, err := p.correlate(written, outer, visible)
	if err != nil {
		return outer, err
	}
	p.sideBySide(outer, rows.relation)
	rows.readColumns()
	sought := written.Args
	if len(rows.values) > 1 {
		sought = partsOf(sought[0])
	}
	if len(sought) != len(rows.values) {
		return outer, sql.Errorf(written.Pos, "IN compares %d values with a subquery of %d columns",
			len(sought), len(rows.values))
	}
	conditions, err := p.newScope(outer, "the value before IN").bindAll(slices.Concat(sought, rows.outerKeys))
	for i, column := range slices.Concat(rows.values, rows.keys) {
		if err == nil {
			conditions[i], err = p.operators.Apply(written.Pos, "=", conditions[i], column)
		}
	}
	if err != nil {
		return outer, err
	}
	joined, err := p.joinRelations(&sql.Join{Pos: written.Pos, Kind: sql.SemiJoin}, outer, rows.relation, conditions)
	joined.setNames(outer.attributes)
	joined.partial = outer.partial
	return joined, err
}
