package sql

import (
	"slices"
	"strings"
)

func (p *parser) call() Expr {
	call := &Call{Pos: p.pos(), Name: strings.ToLower(p.take().text)}
	if call.Name == "exists" && p.atSubquery() {
		call.Subquery = p.subquery()
		return call
	}
	p.expect("(")
	if call.Name == "cast" || call.Name == "try_cast" {
		cast := &Cast{Pos: call.Pos, Expr: p.expr(), Try: call.Name == "try_cast"}
		p.expect("AS")
		cast.Type = p.dataType()
		p.expect(")")
		return cast
	}
	if name := soleParameters[strings.TrimSuffix(call.Name, "_outer")]; name != "" {
		p.accept(name, "=>")
	}
	if !p.at(")") {
		p.arguments(call)
	}
	p.nullTreatment(call)
	p.expect(")")
	if p.accept("WITHIN", "GROUP") {
		p.withinGroup(call)
	}
	if p.accept("FILTER", "(") {
		p.expect("WHERE")
		call.Filter = p.expr()
		p.expect(")")
	}
	p.nullTreatment(call)
	if p.at("OVER", "(") || p.at("OVER") && isName(p.peek(1)) && !p.at("OVER", "FROM") {
		p.take()
		call.Over = p.windowSpec()
		if slices.Contains([]string{"rank", "dense_rank", "percent_rank"}, call.Name) {
			call.Args = nil // Spark takes any, and ranks by the window's order all the same.
		}
	}
	return call
}

// withinGroup puts the keys among the arguments, so that percentile_cont(fraction) is percentile(x, fraction).
func (p *parser) withinGroup(call *Call) {
	p.expect("(")
	p.expect("ORDER")
	p.expect("BY")
	call.Order = list(p, p.sortKey)
	p.expect(")")
	switch {
	case call.Name == "listagg" || call.Name == "string_agg":
		for _, key := range call.Order {
			call.Args = append(call.Args, key.Expr)
		}
	case !slices.Contains([]string{"mode", "percentile_cont", "percentile_disc"}, call.Name):
		p.failf(call.Pos, "WITHIN GROUP is not supported after %s: use sort_array(collect_list(…))", call.Name)
	case len(call.Order) > 1:
		p.failf(call.Pos, "%s is ordered by one value", call.Name)
	default:
		call.Name, call.Args = strings.TrimSuffix(call.Name, "_cont"), append([]Expr{call.Order[0].Expr}, call.Args...)
	}
}

// soleParameters names the parameter of each generator that has one, for explode(collection => …).
var soleParameters = map[string]string{
	"explode": "COLLECTION", "posexplode": "COLLECTION", "inline": "INPUT", "variant_explode": "INPUT",
}

func (p *parser) nullTreatment(call *Call) {
	if p.accept("IGNORE", "NULLS") {
		call.IgnoreNulls = true
	} else {
		p.accept("RESPECT", "NULLS")
	}
}

// unitCalls names what each function is when its first argument is a bare unit, as in dateadd(HOUR, 1, ts).
var unitCalls = map[string]string{
	"timestampadd": "timestampadd", "dateadd": "timestampadd", "date_add": "timestampadd",
	"timestampdiff": "timestampdiff", "datediff": "timestampdiff", "date_diff": "timestampdiff",
	"timediff": "timestampdiff",
}

// argumentWords are the keywords that may stand for the commas of a call, in order.
var argumentWords = map[string][]string{
	"substring": {"FROM", "FOR"}, "substr": {"FROM", "FOR"}, "overlay": {"PLACING", "FROM", "FOR"}, "position": {"IN"},
}

func (p *parser) arguments(call *Call) {
	first := p.peek(0)
	switch {
	case call.Name == "extract" && p.peek(1).key == "FROM":
		p.next += 2
		call.Args = []Expr{stringLiteral(first.pos, first.text), p.expr()}
	case call.Name == "trim":
		p.trimArguments(call)
	case call.Name == "struct":
		call.Args = list(p, p.namedExpr)
	case argumentWords[call.Name] != nil:
		defer p.nest()()
		call.Args = []Expr{p.value()}
		for _, word := range argumentWords[call.Name] {
			if p.accept(word) {
				call.Args = append(call.Args, p.value())
			}
		}
		for p.accept(",") {
			call.Args = append(call.Args, p.expr())
		}
	default:
		call.Distinct = p.accept("DISTINCT")
		if p.at("ALL") && isName(p.peek(1)) {
			p.take()
		}
		call.Args = list(p, p.expr)
	}
	if name, ok := unitCalls[call.Name]; ok && len(call.Args) == 3 {
		if unit, ok := call.Args[0].(*Name); ok {
			call.Args[0] = stringLiteral(unit.Pos, strings.Join(unit.Parts, "."))
		}
		call.Name = name
	}
}

// trimArguments parses trim([BOTH | LEADING | TRAILING] [characters] FROM text), or plain arguments.
func (p *parser) trimArguments(call *Call) {
	name, sided := map[string]string{"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}[p.peek(0).key]
	if sided && (p.peek(1).kind != symbolToken || p.peek(1).key == "(") {
		p.take()
		call.Name = name
	}
	if !p.at("FROM") {
		call.Args = list(p, p.expr)
	}
	if p.accept("FROM") {
		call.Args = append(call.Args, p.expr())
	}
}
