package sql

import "strings"

// clauseWords cannot be a name or an alias without backticks where a clause could start.
var clauseWords = wordSet("FROM WHERE HAVING UNION INTERSECT EXCEPT MINUS SELECT")

// weakClauseWords start a clause, unless nothing follows that could be one.
var weakClauseWords = wordSet("LIMIT WINDOW QUALIFY")

// joinWords cannot be a table's alias without AS.
var joinWords = wordSet("JOIN INNER LEFT RIGHT FULL CROSS NATURAL SEMI ANTI ON USING LATERAL PIVOT UNPIVOT TABLESAMPLE")

func (p *parser) query() *Query {
	defer p.nest()()
	pos := p.pos()
	var with []CommonTable
	if p.accept("WITH") {
		if p.at("RECURSIVE") && isName(p.peek(1)) && !p.at("RECURSIVE", "AS") {
			p.unexpected("a name")
		}
		with = list(p, p.commonTable)
		if len(with) > deepestNesting {
			p.failf(pos, "WITH names over %d tables, which is the limit", deepestNesting)
		}
	}
	q, enclosed := p.unions()
	if enclosed {
		if with == nil && !p.at("ORDER") && !p.at("LIMIT") {
			return q
		}
		q = selectAll(&Subquery{Pos: pos, Query: q})
	}
	q.Pos, q.With = pos, with
	if p.accept("ORDER", "BY") {
		q.OrderBy = list(p, p.sortKey)
	}
	if p.accept("LIMIT") && !p.accept("ALL") {
		q.Limit = p.wholeExpr()
	}
	return q
}

func selectAll(from Relation) *Query {
	pos := from.Position()
	return &Query{Pos: pos, Items: []SelectItem{{Expr: &Star{Pos: pos}}}, From: from}
}

// unions parses SELECTs with UNION between them. enclosed means that it was one query in parentheses.
func (p *parser) unions() (q *Query, enclosed bool) {
	enclosed = p.at("(")
	q = p.queryTerm()
	var union *Union
	for p.at("UNION") {
		pos := p.take().pos
		if union == nil {
			defer p.nest()()
			union = &Union{Pos: pos, Queries: []*Query{q}}
			q, enclosed = selectAll(union), false
		}
		keepsRepeats := p.accept("ALL")
		if !keepsRepeats {
			p.accept("DISTINCT")
		}
		union.Queries = append(union.Queries, p.queryTerm())
		if !keepsRepeats {
			q.Distinct, union = true, nil
		}
	}
	return q, enclosed
}

func (p *parser) queryTerm() *Query {
	if p.at("(") {
		return p.subquery()
	}
	if p.at("VALUES") {
		return selectAll(p.values())
	}
	return p.selectClauses()
}

func (p *parser) subquery() *Query {
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

func (p *parser) commonTable() CommonTable {
	table := CommonTable{Pos: p.pos(), Name: p.name()}
	if p.at("(") && !p.atSubquery() {
		table.Columns = parenthesized(p, p.name)
	}
	p.accept("AS")
	table.Query = p.subquery()
	return table
}

func (p *parser) atSubquery() bool {
	return p.at("(", "SELECT") || p.at("(", "WITH") && isName(p.peek(2)) || p.at("(", "VALUES") && p.atValue(2)
}

// atValue tells what follows the keyword VALUES from what may follow a column of that name.
func (p *parser) atValue(ahead int) bool {
	t := p.peek(ahead)
	return t.key == "(" || t.kind == numberToken || t.kind == stringToken
}

func (p *parser) selectClauses() *Query {
	q := &Query{Pos: p.pos()}
	if p.accept("FROM") {
		q.From = p.from()
	}
	p.expect("SELECT")
	q.Distinct = p.accept("DISTINCT")
	if !q.Distinct && p.peek(1).key != "," && p.peek(1).key != "FROM" {
		p.accept("ALL")
	}
	q.Items = list(p, p.selectItem)
	if q.From == nil && p.accept("FROM") {
		q.From = p.from()
	}
	if p.accept("WHERE") {
		q.Where = p.wholeExpr()
	}
	if p.accept("GROUP", "BY") {
		p.groupBy(q)
	}
	if p.accept("HAVING") {
		q.Having = p.wholeExpr()
	}
	if p.accept("WINDOW") {
		q.Windows = list(p, p.namedWindow)
	}
	if p.accept("QUALIFY") {
		q.Qualify = p.wholeExpr()
	}
	return q
}

func (p *parser) selectItem() SelectItem {
	item := SelectItem{Expr: p.wholeExpr()}
	switch as := p.accept("AS"); {
	case as && p.at("("):
		item.Aliases = parenthesized(p, p.name)
	case as || p.atAlias():
		item.Aliases = []string{p.name()}
	}
	return item
}

// atAlias reports whether a name comes next that does not start a clause.
func (p *parser) atAlias() bool {
	next, after := p.peek(0), p.peek(1)
	if !isName(next) || clauseWords[next.key] || after.key == "BY" {
		return false
	}
	if _, refused := p.refusal(); refused || weakClauseWords[next.key] {
		return after.kind == endToken || after.key == "," || after.key == ")" || clauseWords[after.key]
	}
	return true
}

func (p *parser) sortKey() SortKey {
	key := SortKey{Expr: p.wholeExpr(), Descending: p.accept("DESC")}
	if !key.Descending {
		p.accept("ASC")
	}
	key.NullsFirst = p.accept("NULLS", "FIRST") || !p.accept("NULLS", "LAST") && !key.Descending
	return key
}

func (p *parser) from() Relation {
	relation := p.joins(p.table())
	for p.at(",") {
		defer p.nest()()
		if pos := p.take().pos; p.at("LATERAL") {
			relation = p.joins(p.lateralJoin(relation, false))
		} else {
			relation = &Join{Pos: pos, Left: relation, Right: p.joins(p.table())}
		}
	}
	return relation
}

// joins parses what is joined to a table. Each join nests the ones before it.
func (p *parser) joins(relation Relation) Relation {
	for {
		switch {
		case p.at("LATERAL", "VIEW"):
			relation = p.lateralView(relation)
		case p.at("PIVOT"):
			relation = p.pivot(relation)
		case p.at("UNPIVOT"):
			relation = p.unpivot(relation)
		case joinWords[p.peek(0).key]:
			relation = p.join(relation)
		default:
			return relation
		}
		defer p.nest()()
	}
}

var joinKinds = []struct {
	words string
	kind  JoinKind
}{
	{"LEFT SEMI", SemiJoin}, {"LEFT ANTI", AntiJoin}, {"SEMI", SemiJoin}, {"ANTI", AntiJoin},
	{"LEFT OUTER", LeftJoin}, {"LEFT", LeftJoin}, {"RIGHT OUTER", RightJoin}, {"RIGHT", RightJoin},
	{"FULL OUTER", FullJoin}, {"FULL", FullJoin}, {"INNER", InnerJoin}, {"CROSS", InnerJoin},
}

func (p *parser) join(left Relation) Relation {
	join := &Join{Pos: p.pos(), Left: left, Natural: p.accept("NATURAL")}
	for _, form := range joinKinds {
		if p.accept(strings.Fields(form.words)...) {
			join.Kind = form.kind
			break
		}
	}
	p.expect("JOIN")
	if p.at("LATERAL") && !join.Natural && (join.Kind == InnerJoin || join.Kind == LeftJoin) {
		return p.lateralJoin(left, join.Kind == LeftJoin)
	}
	join.Right = p.table()
	switch {
	case join.Natural:
	case p.accept("ON"):
		join.On = p.wholeExpr()
	case p.accept("USING"):
		join.Using = parenthesized(p, p.name)
	}
	return join
}

func (p *parser) lateralView(input Relation) Relation {
	view := &LateralView{Pos: p.pos(), Input: input}
	p.accept("LATERAL", "VIEW")
	view.Outer = p.accept("OUTER")
	pos := p.pos()
	var isCall bool
	view.Generator, isCall = p.wholeExpr().(*Call)
	if !isCall {
		p.failf(pos, "LATERAL VIEW takes a generator, such as explode(items)")
	}
	if !p.at("AS") && p.atTableAlias() {
		view.Alias = p.name()
	}
	if p.accept("AS") || p.atTableAlias() {
		view.Columns = list(p, p.name)
	}
	return view
}

// lateralJoin parses LATERAL generator(…) alias(columns), which is another way to write a LATERAL VIEW.
func (p *parser) lateralJoin(input Relation, outer bool) Relation {
	view := &LateralView{Pos: p.pos(), Input: input, Outer: outer}
	if !isName(p.peek(1)) || p.peek(2).key != "(" {
		p.unexpected("a table")
	}
	p.take()
	var isCall bool
	view.Generator, isCall = p.wholeExpr().(*Call)
	if !isCall {
		p.failf(view.Pos, "LATERAL takes a generator, such as explode(items)")
	}
	view.Alias, view.Columns = p.tableAlias()
	if !p.accept("ON", "TRUE") && (p.at("ON") || p.at("USING")) {
		p.failf(p.pos(), "a condition on a LATERAL join is not supported: use WHERE, or filter(…) the array")
	}
	return view
}

func (p *parser) atTableAlias() bool { return p.atAlias() && !joinWords[p.peek(0).key] }
