package sql

import "strings"

func (p *parser) call() Expr {
	call := &Call{Pos: p.pos(), Name: strings.ToLower(p.take().text)}
	if call.Name == "exists" && p.atSubquery() {
		call.Subquery = p.subquery()
		return call
	}
	p.refuseSubquery()
	p.expect("(")
	if call.Name == "cast" || call.Name == "try_cast" {
		cast := &Cast{Pos: call.Pos, Expr: p.expr(), Try: call.Name == "try_cast"}
		p.expect("AS")
		cast.Type = p.dataType()
		p.expect(")")
		return cast
	}
	if !p.at(")") {
		p.arguments(call)
	}
	p.nullTreatment(call)
	p.expect(")")
	if call.Name == "percentile_cont" && p.accept("WITHIN", "GROUP", "(", "ORDER", "BY") {
		p.percentileOrder(call)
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
	}
	if p.at("WITHIN", "GROUP") {
		p.unexpected("the end of the call")
	}
	return call
}

// percentileOrder makes percentile(x, fraction) of percentile_cont(fraction) WITHIN GROUP (ORDER BY x).
func (p *parser) percentileOrder(call *Call) {
	call.Name, call.Args = "percentile", append([]Expr{p.expr()}, call.Args...)
	if p.at("DESC") {
		p.failf(p.pos(), "DESC is not supported in percentile_cont: take the fraction from 1 instead")
	}
	p.accept("ASC")
	p.expect(")")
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
