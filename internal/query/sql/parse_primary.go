package sql

import (
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/value/schema"
)

func (p *parser) primary() Expr {
	switch t := p.peek(0); {
	case t.kind == numberToken:
		return p.number(t.pos, "")
	case p.accept("-"):
		return p.number(t.pos, "-")
	case t.kind == stringToken:
		return stringLiteral(t.pos, p.text())
	case t.kind == binaryToken:
		return &Literal{Pos: t.pos, Type: schema.Of(schema.Binary), Text: p.take().text}
	case p.accept("*"):
		return p.star(t.pos, nil)
	case p.atLambda():
		return p.lambda()
	case p.atSubquery():
		return &Call{Pos: t.pos, Name: "scalarsubquery", Subquery: p.subquery()}
	case p.at("("):
		items := parenthesized(p, p.namedExpr)
		if _, named := items[0].(*Named); named || len(items) > 1 {
			return &Call{Pos: t.pos, Name: "struct", Args: items}
		}
		return items[0]
	case isName(t) && !clauseWords[t.key] && p.peek(1).key != "BY":
		return p.word()
	default:
		p.unexpected("an expression")
		return &Literal{Pos: t.pos}
	}
}

func stringLiteral(pos Pos, text string) Expr {
	return &Literal{Pos: pos, Type: schema.Of(schema.String), Text: text}
}

// text parses one string, or several side by side.
func (p *parser) text() string {
	if p.peek(0).kind != stringToken {
		p.unexpected("a string")
	}
	var text strings.Builder
	for p.peek(0).kind == stringToken {
		text.WriteString(p.take().text)
	}
	return text.String()
}

var numberSuffixes = map[string]schema.Kind{
	"Y": schema.Byte, "S": schema.Short, "L": schema.Long, "F": schema.Float, "D": schema.Double, "BD": schema.Decimal,
}

func (p *parser) number(pos Pos, sign string) Expr {
	if p.peek(0).kind != numberToken {
		p.unexpected("a number")
	}
	written := sign + strings.ToUpper(p.take().text)
	text := strings.TrimRight(written, "YSLFDB")
	kind, suffixed := numberSuffixes[written[len(text):]]
	if !suffixed {
		kind = plainNumberKind(text)
	}
	if kind != schema.Decimal {
		return &Literal{Pos: pos, Type: schema.Of(kind), Text: text}
	}
	mantissa, exponent, _ := strings.Cut(strings.TrimPrefix(text, "-"), "E")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	shift, err := strconv.ParseInt(exponent, 10, 16)
	scale := len(fraction) - int(shift)
	precision := max(max(len(strings.TrimLeft(whole+fraction, "0")), 1)-min(scale, 0), scale)
	if precision > schema.MaxPrecision || errors.Is(err, strconv.ErrRange) {
		p.failf(pos, "a decimal holds at most %d digits; end the number with D to make it a DOUBLE",
			schema.MaxPrecision)
	}
	return &Literal{Pos: pos, Type: schema.DecimalOf(precision, max(scale, 0)), Text: text}
}

func plainNumberKind(text string) schema.Kind {
	switch value, err := strconv.ParseInt(text, 10, 64); {
	case strings.Contains(text, "E"):
		return schema.Double
	case err != nil:
		return schema.Decimal
	case value == int64(int32(value)):
		return schema.Int
	default:
		return schema.Long
	}
}

func (p *parser) star(pos Pos, qualifier []string) Expr {
	star := &Star{Pos: pos, Qualifier: qualifier}
	if p.at("EXCEPT", "(") && p.peek(2).key != "SELECT" {
		p.take()
		star.Except = parenthesized(p, p.dottedName)
	}
	return star
}

func (p *parser) dottedName() *Name {
	name := &Name{Pos: p.pos(), Parts: []string{p.name()}}
	for isName(p.peek(1)) && p.accept(".") {
		name.Parts = append(name.Parts, p.name())
		if len(name.Parts) > deepestNesting {
			p.failf(name.Pos, "the name is nested over %d deep, which is the limit", deepestNesting)
		}
	}
	return name
}

func (p *parser) atLambda() bool {
	if !p.at("(") {
		return isName(p.peek(0)) && p.peek(1).key == "->"
	}
	last := 1
	for isName(p.peek(last)) && p.peek(last+1).key == "," {
		last += 2
	}
	return isName(p.peek(last)) && p.peek(last+1).key == ")" && p.peek(last+2).key == "->"
}

func (p *parser) lambda() Expr {
	lambda := &Lambda{Pos: p.pos()}
	if p.at("(") {
		lambda.Parameters = parenthesized(p, p.name)
	} else {
		lambda.Parameters = []string{p.name()}
	}
	p.expect("->")
	lambda.Body = p.expr()
	return lambda
}

func (p *parser) namedExpr() Expr {
	e := p.expr()
	if p.accept("AS") {
		return &Named{Pos: e.Position(), Expr: e, Name: p.name()}
	}
	return e
}

var literalTypes = map[string]schema.Kind{
	"DATE": schema.Date, "TIMESTAMP": schema.Timestamp, "TIMESTAMP_LTZ": schema.Timestamp,
	"TIMESTAMP_NTZ": schema.TimestampNTZ,
}

// word parses whatever starts with a name or a keyword.
func (p *parser) word() Expr {
	t, after := p.peek(0), p.peek(1)
	kind, typed := literalTypes[t.key]
	switch {
	case p.accept("NULL"):
		return &Literal{Pos: t.pos}
	case p.accept("TRUE") || p.accept("FALSE"):
		return &Literal{Pos: t.pos, Type: schema.Of(schema.Boolean), Text: strings.ToLower(t.key)}
	case typed && after.kind == stringToken:
		return &Literal{Pos: p.take().pos, Type: schema.Of(kind), Text: p.text()}
	case t.key == "X" && after.kind == stringToken:
		digits := strings.Repeat("0", len(after.text)%2) + after.text
		value, err := hex.DecodeString(digits)
		p.next += 2
		if err != nil {
			p.failf(t.pos, "%.40q is not hexadecimal", after.text)
		}
		return &Literal{Pos: t.pos, Type: schema.Of(schema.Binary), Text: string(value)}
	case t.key == "TIME" && after.kind == stringToken:
		return &Literal{Pos: p.take().pos, Type: schema.TimeOf(schema.TimeDigits), Text: p.text()}
	case t.key == "INTERVAL" && p.atInterval():
		return p.intervalLiteral()
	case t.key == "CASE" && p.atCase():
		return p.caseExpr()
	case after.key == "(":
		return p.call()
	}
	name := p.dottedName()
	if p.accept(".", "*") {
		return p.star(name.Pos, name.Parts)
	}
	return name
}

// atCase tells the keyword from a column of that name.
func (p *parser) atCase() bool {
	after := p.peek(1)
	if after.kind == symbolToken {
		return after.key == "(" || prefixes[after.key] != ""
	}
	return after.kind != endToken && after.key != "AS" && after.key != "IS" && !clauseWords[after.key]
}

func (p *parser) caseExpr() Expr {
	pos := p.take().pos
	var operand Expr
	if !p.at("WHEN") {
		operand = p.expr()
	}
	var args []Expr
	for len(args) == 0 || p.at("WHEN") {
		p.expect("WHEN")
		condition := p.expr()
		if operand != nil {
			condition = operator(condition.Position(), "=", operand, condition)
		}
		p.expect("THEN")
		args = append(args, condition, p.expr())
	}
	if p.accept("ELSE") {
		args = append(args, p.expr())
	}
	p.expect("END")
	return operator(pos, "case", args...)
}
