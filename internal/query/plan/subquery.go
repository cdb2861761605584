package plan

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// A subquery inside an expression becomes left joins with aggregates of its rows, by the values that its WHERE
// compares with the query around it. Such a join gives each row exactly one partner, or none.

// subqueries holds the joins that a clause's expressions need, until it is known where they belong.
type subqueries struct {
	visible *commonTables
	// waiting has the joins of each subquery.
	waiting [][]*LookupJoin
}

// joinAll adds the joins that are waiting.
func (q *subqueries) joinAll(r *relation) {
	for _, join := range slices.Concat(q.waiting...) {
		r.add(join)
	}
	q.waiting = nil
}

// joinBefore adds the joins whose columns an Aggregate reads. It returns the keys of the others, which come after it.
func (q *subqueries) joinBefore(g *grouping, r *relation) (laterKeys []**expr.Node) {
	read := slices.Clone(g.keys)
	for _, call := range g.step.Calls {
		read = append(read, call.Inputs()...)
	}
	var before, after [][]*LookupJoin
	for _, joins := range slices.Backward(q.waiting) {
		isRead := slices.ContainsFunc(joins, func(j *LookupJoin) bool {
			return slices.ContainsFunc(read, j.staticIDs.readBy)
		})
		for _, join := range joins {
			if isRead {
				read = append(read, join.Keys...)
				continue
			}
			laterKeys = append(laterKeys, addresses(join.Keys)...)
			for id := range join.staticIDs {
				g.resultIDs[id] = true
			}
		}
		if isRead {
			before = slices.Insert(before, 0, joins)
		} else {
			after = slices.Insert(after, 0, joins)
		}
	}
	q.waiting = before
	q.joinAll(r)
	q.waiting = after
	return laterKeys
}

// checkSubqueries refuses a join by a column that is made only after it.
func (s *selection) checkSubqueries() {
	for _, join := range slices.Concat(s.subqueries.waiting...) {
		for _, key := range join.Keys {
			readsWindow := s.window != nil && s.window != unknownWindow && reads(key, idOf(s.window.column))
			if readsWindow || s.isGenerated(key) || s.overs.ids.readBy(key) {
				s.sound(sql.Errorf(key.Pos, "comparing a subquery with a window, a window function or a generator of "+
					"the same SELECT is not supported; select that in a WITH first"))
			}
		}
	}
}

// subqueryCall binds (SELECT …), x IN (SELECT …) or EXISTS (SELECT …).
func (s scope) subqueryCall(call *sql.Call) (*expr.Node, error) {
	if s.subqueries == nil {
		return nil, sql.Errorf(call.Pos, "a subquery is not supported in %s; move it to WHERE or SELECT", s.clause)
	}
	b := &subqueryBinding{scope: s, call: call}
	var bound *expr.Node
	var err error
	switch call.Name {
	case "exists":
		bound, err = b.exists()
	case "in":
		bound, err = b.in()
	default:
		bound, err = b.scalar()
	}
	if err == nil {
		s.subqueries.waiting = append(s.subqueries.waiting, b.joins)
	}
	return bound, err
}

// subqueryBinding is one subquery while it is bound.
type subqueryBinding struct {
	scope
	call  *sql.Call
	joins []*LookupJoin
}

func (b *subqueryBinding) exists() (*expr.Node, error) {
	rows, err := b.correlate(b.call, b.input, b.subqueries.visible)
	if err != nil {
		return nil, err
	}
	found, err := b.summarize(rows, nil, "count(*)")
	if err != nil {
		return nil, err
	}
	return b.composed("nvl(n, 0) > 0", map[string]*expr.Node{"n": found[0]})
}

func (b *subqueryBinding) composed(text string, parts map[string]*expr.Node) (*expr.Node, error) {
	return b.newScope(nil, b.clause).compose(b.call.Pos, text, parts)
}

// oneColumn plans a subquery that must have one.
func (b *subqueryBinding) oneColumn() (*correlated, error) {
	rows, err := b.correlate(b.call, b.input, b.subqueries.visible)
	if err == nil && len(rows.values) != 1 {
		err = sql.Errorf(b.call.Pos, "the subquery has %d columns; select one. Only an IN that is a whole condition "+
			"of WHERE, without NOT, compares several", len(rows.values))
	}
	return rows, err
}

func (b *subqueryBinding) scalar() (*expr.Node, error) {
	rows, err := b.oneColumn()
	if err != nil {
		return nil, err
	}
	found, err := b.summarize(rows, nil, "count(*)", "first(value)")
	if err != nil {
		return nil, err
	}
	parts := map[string]*expr.Node{"n": found[0], "value": found[1]}
	query := b.call.Subquery
	mayLackItsGroup := len(rows.keys) > 0 || rows.streaming && query.Having == nil
	if !b.isOneGroup(query) || !mayLackItsGroup {
		return b.composed("if(n > 1, raise_error('a subquery that stands for one value gave several rows; "+
			"add an aggregate such as max'), value)", parts)
	}
	if parts["ofNone"], err = b.overNoRows(rows.from); err != nil {
		return nil, err
	}
	return b.composed("if(n IS NULL, ofNone, value)", parts)
}

// overNoRows returns the subquery's value for an empty table with the given columns, which for a count is 0.
func (b *subqueryBinding) overNoRows(columns []attribute) (*expr.Node, error) {
	empty, query := oneRow(), *b.call.Subquery
	for _, column := range columns {
		column.node = b.project(empty, expr.NullOf(column.node.Type, b.call.Pos))[0]
		empty.name(column)
	}
	query.Where = &sql.Literal{Pos: b.call.Pos, Type: schema.Of(schema.Boolean), Text: "false"}
	rows := &correlated{relation: b.selectFrom(empty, &query, withCommonTables(&query, b.subqueries.visible))}
	if !rows.isKnown() {
		return nil, errFollows
	}
	rows.readColumns()
	found, err := b.summarize(rows, nil, "first(value)")
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

func (b *subqueryBinding) in() (*expr.Node, error) {
	sought, err := b.bind(b.call.Args[0])
	if err != nil {
		return nil, err
	}
	// One join finds the value, and another tells whether the subquery has any rows, and any nulls.
	var found [2][]*expr.Node
	for i, value := range []*expr.Node{sought, nil} {
		rows, err := b.oneColumn()
		if err != nil {
			return nil, err
		}
		if found[i], err = b.summarize(rows, value, "count(*)", "count(value)"); err != nil {
			return nil, err
		}
	}
	return b.composed("CASE WHEN matches > 0 THEN true WHEN nvl(n, 0) = 0 THEN false "+
		"WHEN sought IS NOT NULL AND known = n THEN false END",
		map[string]*expr.Node{"sought": sought, "matches": found[0][0], "n": found[1][0], "known": found[1][1]})
}

// summarize joins aggregates of a subquery's rows, and returns their columns. They may name its first column as
// value. If sought is not nil, only the rows with that value count.
func (b *subqueryBinding) summarize(rows *correlated, sought *expr.Node, calls ...string) ([]*expr.Node, error) {
	if rows.streaming && rows.pace() >= b.input.pace() {
		return nil, sql.Errorf(b.call.Pos, "this subquery is not supported, since it reads a stream: let it read only "+
			"lookups, or make an IN or EXISTS a whole condition of WHERE, or JOIN it")
	}
	outer, err := b.bindAll(rows.outerKeys)
	if err != nil {
		return nil, err
	}
	inner := rows.keys
	if sought != nil {
		outer = append(outer, sought)
		inner = append(slices.Clip(inner), rows.values[0])
	}
	in := b.newScope(nil, "a subquery")
	join := &LookupJoin{Kind: sql.LeftJoin, isChanging: rows.streaming}
	in.grouping = b.newGrouping()
	for i := range inner {
		pair, err := b.operators.Unify(outer[i], inner[i])
		if err == nil {
			err = in.grouping.addKey(pair[1], b.call.Pos)
		}
		if err != nil {
			return nil, err
		}
		join.Keys = append(join.Keys, pair[0])
		join.StaticKeys = append(join.StaticKeys, pair[1])
	}
	results := make([]*expr.Node, len(calls))
	for i, call := range calls {
		if results[i], err = in.compose(b.call.Pos, call, map[string]*expr.Node{"value": rows.values[0]}); err != nil {
			return nil, err
		}
	}
	in.grouping.apply(rows.relation, nil, b.call.Pos)
	for i, key := range join.StaticKeys {
		join.StaticKeys[i] = in.grouping.after(key)
	}
	join.Static, join.staticIDs = rows.node, setOf(madeBy(rows.node))
	b.joins = append(b.joins, join)
	return results, nil
}
