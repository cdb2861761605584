package sql

import (
	"strings"

	"lakehouse.example/ingest/internal/value/schema"
)

// wholeExpr parses an expression that is not part of another, and holds it to the limits.
func (p *parser) wholeExpr() Expr {
	e := p.expr()
	terms := 0
	var measure func(part Expr, height int)
	measure = func(part Expr, height int) {
		terms++
		if terms > MostTerms {
			p.failf(e.Position(), "the expression has over %d terms, which is the limit", MostTerms)
		} else if height > longestChain {
			p.failf(e.Position(), "the expression chains over %d operators, which is the limit", longestChain)
		}
		for _, child := range children(part) {
			if p.err == nil {
				measure(child, height+1)
			}
		}
	}
	measure(e, 0)
	return e
}

func (p *parser) expr() Expr {
	defer p.nest()()
	return p.logical("OR", func() Expr { return p.logical("AND", p.negation) })
}

func operator(pos Pos, op string, args ...Expr) Expr { return &Operator{Pos: pos, Op: op, Args: args} }

func (p *parser) logical(key string, operand func() Expr) Expr {
	operands := []Expr{operand()}
	for p.accept(key) {
		operands = append(operands, operand())
	}
	return balanced(strings.ToLower(key), operands)
}

// balanced joins operands in a tree of the least height, so that a chain of AND or OR may be of any length.
func balanced(op string, operands []Expr) Expr {
	if len(operands) == 1 {
		return operands[0]
	}
	half := (len(operands) + 1) / 2
	return operator(operands[0].Position(), op, balanced(op, operands[:half]), balanced(op, operands[half:]))
}

func (p *parser) negation() Expr {
	if pos := p.pos(); p.accept("NOT") || p.accept("!") {
		defer p.nest()()
		return operator(pos, "not", p.negation())
	}
	return p.predicate(p.value())
}

func negateIf(negated bool, e Expr) Expr {
	if negated {
		return operator(e.Position(), "not", e)
	}
	return e
}

var predicateWords = wordSet("BETWEEN IN LIKE ILIKE RLIKE REGEXP")

func (p *parser) predicate(left Expr) Expr {
	pos := p.pos()
	if p.accept("IS") {
		return p.test(pos, left)
	}
	negated := predicateWords[p.peek(1).key] && p.accept("NOT")
	if !predicateWords[p.peek(0).key] {
		return left
	}
	switch key := p.take().key; key {
	case "BETWEEN":
		low := p.value()
		p.expect("AND")
		return negateIf(negated, operator(pos, "between", left, low, p.value()))
	case "IN":
		if p.atSubquery() {
			return negateIf(negated, &Call{Pos: pos, Name: "in", Args: []Expr{left}, Subquery: p.subquery()})
		}
		return negateIf(negated, operator(pos, "in", append([]Expr{left}, parenthesized(p, p.expr)...)...))
	case "RLIKE", "REGEXP":
		return negateIf(negated, operator(pos, "rlike", left, p.value()))
	default:
		return p.like(pos, strings.ToLower(key), left, negated)
	}
}

func (p *parser) like(pos Pos, op string, left Expr, negated bool) Expr {
	joiner, isQuantified := map[string]string{"ANY": "or", "SOME": "or", "ALL": "and"}[p.peek(0).key]
	if isQuantified && p.peek(1).key == "(" {
		p.take()
		match := func() Expr { return negateIf(negated, operator(pos, op, left, p.expr())) }
		return balanced(joiner, parenthesized(p, match))
	}
	args := []Expr{left, p.value()}
	if p.accept("ESCAPE") {
		args = append(args, p.primary())
	}
	return negateIf(negated, operator(pos, op, args...))
}

// test parses what follows IS.
func (p *parser) test(pos Pos, left Expr) Expr {
	negated := p.accept("NOT")
	switch {
	case p.accept("NULL") || p.accept("UNKNOWN"):
		if negated {
			return operator(pos, "isnotnull", left)
		}
		return operator(pos, "isnull", left)
	case p.at("TRUE") || p.at("FALSE"):
		truth := &Literal{Pos: pos, Type: schema.Of(schema.Boolean), Text: strings.ToLower(p.take().key)}
		return negateIf(negated, operator(pos, "<=>", left, truth))
	case p.accept("DISTINCT", "FROM"):
		return negateIf(!negated, operator(pos, "<=>", left, p.value()))
	default:
		p.unexpected("NULL, TRUE, FALSE or DISTINCT FROM")
		return left
	}
}

// infixes gives each binary operator its precedence, tightest last, and the name of what it does.
var infixes = map[string]struct {
	precedence int
	op         string
}{
	"=": {1, "="}, "==": {1, "="}, "<=>": {1, "<=>"}, "<>": {1, "!="}, "!=": {1, "!="},
	"<": {1, "<"}, "<=": {1, "<="}, "!>": {1, "<="}, ">": {1, ">"}, ">=": {1, ">="}, "!<": {1, ">="},
	"|": {2, "|"}, "^": {3, "^"}, "&": {4, "&"}, "<<": {5, "<<"}, ">>": {5, ">>"}, ">>>": {5, ">>>"},
	"+": {6, "+"}, "-": {6, "-"}, "||": {6, "concat"},
	"*": {7, "*"}, "/": {7, "/"}, "%": {7, "%"}, "DIV": {7, "div"},
}

func (p *parser) value() Expr { return p.binary(1) }

func (p *parser) binary(loosest int) Expr {
	left := p.unary()
	for {
		pos, key, width := p.pos(), p.peek(0).key, 1
		for ; width < 3 && p.at(">") && p.peek(width).key == ">" && p.peek(width).pos == pos+Pos(width); width++ {
			key += ">"
		}
		infix := infixes[key]
		if infix.precedence < loosest {
			return left
		}
		p.next += width
		if right := p.binary(infix.precedence + 1); infix.op == "!=" {
			left = operator(pos, "not", operator(pos, "=", left, right))
		} else {
			left = operator(pos, infix.op, left, right)
		}
	}
}

var prefixes = map[string]string{"-": "negative", "+": "positive", "~": "~"}

func (p *parser) unary() Expr {
	op, ok := prefixes[p.peek(0).key]
	if !ok || p.at("-") && p.peek(1).kind == numberToken {
		return p.postfix(p.primary())
	}
	defer p.nest()()
	return operator(p.take().pos, op, p.unary())
}

func (p *parser) postfix(e Expr) Expr {
	for {
		switch pos := p.pos(); {
		case p.accept("["):
			e = operator(pos, "[]", e, p.expr())
			p.expect("]")
		case p.accept("."):
			e = &FieldAccess{Pos: p.pos(), Expr: e, Name: p.name()}
		case p.accept(":"):
			e = p.variantPath(pos, e)
		case p.accept("::"):
			e = &Cast{Pos: pos, Expr: e, Type: p.dataType()}
		default:
			return e
		}
	}
}
