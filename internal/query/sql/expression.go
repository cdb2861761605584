package sql

import "lakehouse.example/ingest/internal/value/schema"

// Literal is a constant as written.
type Literal struct {
	Pos
	// Type is VOID for NULL.
	Type schema.Type
	// Text is what a cast from STRING reads as the value. An interval's is its months or microseconds.
	Text string
}

// Operator is syntax that stands for a function of its operands. Op is a symbol such as + or <=>, or
// one of and, or, not, negative, positive, div, isnull, isnotnull, in, between, like, ilike, rlike,
// concat, [] and case. The operands of case are conditions and values in turn, then perhaps the ELSE.
type Operator struct {
	Pos
	Op   string
	Args []Expr
}

// Cast is CAST(x AS type), TRY_CAST(x AS type) or x::type.
type Cast struct {
	Pos
	Expr Expr
	Type schema.Type
	Try  bool
}

// FieldAccess is .name after anything but a plain name.
type FieldAccess struct {
	Pos
	Expr Expr
	Name string
}

// Lambda is x -> body or (x, y) -> body.
type Lambda struct {
	Pos
	Parameters []string
	Body       Expr
}

// Named is "x AS name" inside struct(…).
type Named struct {
	Pos
	Expr Expr
	Name string
}

// Walk calls visit for e and, wherever that returns true, for the expressions inside.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	for _, child := range children(e) {
		Walk(child, visit)
	}
}

func children(e Expr) []Expr {
	switch e := e.(type) {
	case *Operator:
		return e.Args
	case *Call:
		parts := e.Args
		if e.Filter != nil {
			parts = append([]Expr{e.Filter}, parts...)
		}
		if e.Over != nil {
			parts = append(e.Over.Expressions(), parts...)
		}
		return parts
	case *Cast:
		return []Expr{e.Expr}
	case *FieldAccess:
		return []Expr{e.Expr}
	case *Named:
		return []Expr{e.Expr}
	case *Lambda:
		return []Expr{e.Body}
	default:
		return nil
	}
}
