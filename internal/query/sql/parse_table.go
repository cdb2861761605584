package sql

import (
	"slices"
	"strings"
)

func (p *parser) table() Relation {
	pos := p.pos()
	switch {
	case p.atSubquery() || p.at("(", "(", "SELECT"):
		sub := &Subquery{Pos: pos, Query: p.subquery()}
		sub.Alias, sub.Columns = p.tableAlias()
		return sub
	case p.accept("("):
		defer p.nest()()
		relation := p.from()
		p.expect(")")
		return relation
	case p.at("VALUES"):
		return p.values()
	case p.at("LATERAL") || clauseWords[p.peek(0).key]:
		p.unexpected("a table")
	case p.peek(1).key == ".":
		return p.fileTable()
	case isName(p.peek(0)) && p.peek(1).key == "(":
		return p.tableFunction()
	}
	table := &TableName{Pos: pos, Name: p.name()}
	table.Alias, table.Columns = p.tableAlias()
	return table
}

func (p *parser) values() *Values {
	values := &Values{Pos: p.take().pos, Rows: list(p, p.wholeExpr)}
	values.Alias, values.Columns = p.tableAlias()
	return values
}

var fileFormats = []string{"delta", "json", "csv", "parquet"}

func (p *parser) fileTable() Relation {
	table := &FileTable{Pos: p.pos(), Format: strings.ToLower(p.name())}
	if !slices.Contains(fileFormats, table.Format) {
		p.failf(table.Pos, "there is no catalog: a table is a source, a view, a lookup, or a name from WITH; "+
			"in ingest sql, it is delta.`PATH`, json.`PATH`, csv.`PATH` or parquet.`PATH`")
	}
	p.expect(".")
	table.Path = p.name()
	if slices.Contains([]string{"VERSION", "SYSTEM_VERSION", "TIMESTAMP", "SYSTEM_TIME"}, p.peek(1).key) {
		p.accept("FOR")
	}
	switch {
	case p.accept("VERSION", "AS", "OF") || p.accept("SYSTEM_VERSION", "AS", "OF"):
		table.Version = p.primary()
	case p.accept("TIMESTAMP", "AS", "OF") || p.accept("SYSTEM_TIME", "AS", "OF"):
		table.Timestamp = p.wholeExpr()
	}
	table.Alias, table.Columns = p.tableAlias()
	return table
}

func (p *parser) tableFunction() Relation {
	view := &LateralView{Pos: p.pos(), Input: &OneRow{p.pos()}}
	if p.peek(2).key == "TABLE" {
		p.failf(view.Pos, "table functions such as %s(TABLE …) are not supported: use GROUP BY window(…)",
			p.peek(0).text)
	}
	var isCall bool
	view.Generator, isCall = p.wholeExpr().(*Call)
	if !isCall {
		p.failf(view.Pos, "a function in FROM is a generator, such as range(10) or explode(array(1, 2))")
	}
	view.Alias, view.Columns = p.tableAlias()
	return view
}

func (p *parser) tableAlias() (alias string, columns []string) {
	if !p.accept("AS") && !p.atTableAlias() {
		return "", nil
	}
	alias = p.name()
	if p.at("(") {
		columns = parenthesized(p, p.name)
	}
	return alias, columns
}

// oneOrSeveral parses an item, or a list of them in parentheses.
func oneOrSeveral[T any](p *parser, item func() T) []T {
	if p.at("(") {
		return parenthesized(p, item)
	}
	return []T{item()}
}

func (p *parser) pivot(input Relation) Relation {
	pivot := &Pivot{Pos: p.take().pos, Input: input}
	p.expect("(")
	pivot.Aggregates = list(p, func() SelectItem {
		item := SelectItem{Expr: p.wholeExpr()}
		if p.accept("AS") || isName(p.peek(0)) && !p.at("FOR") {
			item.Aliases = []string{p.name()}
		}
		return item
	})
	p.expect("FOR")
	pivot.Columns = oneOrSeveral(p, p.dottedName)
	p.expect("IN")
	pivot.Values = parenthesized(p, p.selectItem)
	p.expect(")")
	return pivot
}

func (p *parser) unpivot(input Relation) Relation {
	unpivot := &Unpivot{Pos: p.take().pos, Input: input, KeepsNulls: p.accept("INCLUDE", "NULLS")}
	p.accept("EXCLUDE", "NULLS")
	p.expect("(")
	unpivot.Values = oneOrSeveral(p, p.name)
	p.expect("FOR")
	unpivot.Label = p.name()
	p.expect("IN")
	unpivot.Groups = parenthesized(p, func() ColumnGroup {
		group := ColumnGroup{Columns: oneOrSeveral(p, p.dottedName)}
		if p.accept("AS") || isName(p.peek(0)) {
			group.Label = p.name()
		}
		return group
	})
	p.expect(")")
	if p.accept("AS") || p.atTableAlias() {
		unpivot.Alias = p.name()
	}
	return unpivot
}
