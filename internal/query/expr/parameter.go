package expr

import (
	"strings"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

type parameter struct {
	name              string
	types             []string
	fallback          sql.Expr
	optional, repeats bool
	// check is that of the parameter's TextClass, if it has one.
	check func(text string) error
}

// class is a set of types that a signature can name.
type class struct {
	has func(schema.Kind) bool
	// fromNull and fromString are what a bare NULL and a string become; VOID means that they are refused.
	fromNull, fromString schema.Type
}

func only(kind schema.Kind) func(schema.Kind) bool {
	return func(k schema.Kind) bool { return k == kind }
}

var classes = map[string]class{
	"ANY":      {has: func(schema.Kind) bool { return true }},
	"LAMBDA":   {has: func(schema.Kind) bool { return true }},
	"NUMBER":   {schema.Kind.IsNumeric, doubleType, doubleType},
	"INTEGER":  {has: schema.Kind.IsIntegral, fromNull: intType},
	"DECIMAL":  {only(schema.Decimal), schema.DecimalOf(38, 18), schema.DecimalOf(38, 18)},
	"TIME":     {has: only(schema.Time), fromNull: schema.TimeOf(schema.TimeDigits)},
	"INTERVAL": {has: schema.Kind.IsInterval},
	"ARRAY":    {has: only(schema.Array), fromNull: schema.ArrayOf(nullType)},
	"MAP":      {has: only(schema.Map), fromNull: schema.MapOf(nullType, nullType)},
	"STRUCT":   {has: only(schema.Struct)},
}

// acceptedAs returns the type to which an argument of type t is cast to be of the named type or class.
func acceptedAs(t schema.Type, name string) (schema.Type, bool) {
	c, isClass := classes[name]
	switch {
	case !isClass:
		wanted := must(sql.ParseType(name))
		return wanted, coercible(t, wanted)
	case c.has(t.Kind):
		return t, true
	case t.Kind == schema.Null:
		return c.fromNull, c.fromNull.Kind != schema.Null
	default:
		return c.fromString, t.Kind == schema.String && c.fromString.Kind != schema.Null
	}
}

// accepts returns the type that an argument takes: its own if that will do, or else the first that it can become.
func (p *parameter) accepts(t schema.Type) (to schema.Type, ok bool) {
	if p.check != nil {
		return stringType, coercible(t, stringType)
	}
	for _, name := range p.types {
		candidate, fits := acceptedAs(t, name)
		if fits && (!ok || SameType(candidate, t)) {
			to, ok = candidate, true
		}
	}
	return to, ok
}

// castArguments casts args, in place, to the types of f's signature.
func (b *Binding) castArguments(pos sql.Pos, f *Function, args []*Node) bool {
	for i, arg := range args {
		p := &f.parameters[min(i, len(f.parameters)-1)]
		to, ok := p.accepts(arg.Type)
		if f.Exact && to.Kind != arg.Type.Kind && arg.Type.Kind != schema.Null {
			ok = false
		}
		if !ok || (arg.Op == opLambda) != (p.types[0] == "LAMBDA") {
			b.Failf(pos, "in %s, %s must be %s, but %s is %s",
				f.Usage(), p.name, strings.Join(p.types, " or "), Describe(arg), TypeName(arg.Type))
		}
		args[i] = b.Cast(arg, to)
		if p.check != nil {
			b.CheckText(args[i], p.check)
		}
	}
	return b.err == nil
}

// CheckText reports what check finds wrong with arg, if that is a constant string.
func (b *Binding) CheckText(arg *Node, check func(text string) error) {
	text, ok := arg.Text()
	if !ok {
		return
	}
	if err := check(text); err != nil {
		b.Failf(arg.Pos, "%v", err)
	}
}

// ConstantText returns an argument that must be a constant string.
func (b *Binding) ConstantText(n *Node, arg int, what string) string {
	text, ok := n.Args[arg].Text()
	if !ok {
		b.Failf(n.Args[arg].Pos, "%s of %s must be a constant string", what, n.Op)
	} else if !utf8.ValidString(text) {
		b.Failf(n.Args[arg].Pos, "%s of %s must be UTF-8", what, n.Op)
	}
	return text
}
