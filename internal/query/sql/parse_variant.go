package sql

import (
	"cmp"
	"strconv"
	"strings"
)

// variantPath parses what follows the colon of v:a.b[0]['c'], which is variant_get(v, '$.a.b[0].c').
// Its last operand is the last member's name, for the column to be called by.
func (p *parser) variantPath(pos Pos, variant Expr) Expr {
	path, last := "$", ""
	for first := true; p.err == nil; first = false {
		switch {
		case p.at("[") && p.peek(1).kind == numberToken:
			p.take()
			path += "[" + strconv.Itoa(p.size()) + "]"
			last = cmp.Or(last, path[1:])
			p.expect("]")
		case p.accept("["):
			last = p.text()
			path += memberStep(last)
			p.expect("]")
		case first || p.accept("."):
			last = p.name()
			path += memberStep(last)
		default:
			return operator(pos, ":", variant, stringLiteral(pos, path), stringLiteral(pos, last))
		}
	}
	return variant
}

func memberStep(name string) string {
	switch {
	case name != "" && !strings.ContainsAny(name, ".["):
		return "." + name
	case strings.Contains(name, "'"):
		return `["` + name + `"]`
	default:
		return "['" + name + "']"
	}
}
