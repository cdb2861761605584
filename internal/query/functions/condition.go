package functions

import (
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

func conditionFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "case(condition, value, more...)",
			Syntax:    "CASE [x] WHEN a THEN b ... [ELSE c] END",
			Typing:    typeCase,
			Control:   expr.CaseWhen,
			Summary:   "The value of the first branch that holds. The others are not evaluated.",
		},
		{
			Signature: "if(condition, a, b)",
			Typing:    expr.Means("CASE WHEN condition THEN a ELSE b END"),
			Summary:   "a if the condition is true, or else b.",
		},
		{
			Signature: "coalesce(first, more...)",
			Typing:    unified,
			Control:   expr.Coalesce,
			Summary:   "The first that is not null. Later ones are not evaluated.",
		},
		{
			Signature: "nvl(x, fallback)",
			Aliases:   "ifnull",
			Typing:    expr.Means("coalesce(x, fallback)"),
			Summary:   "x, or the fallback if x is null.",
		},
		{
			Signature: "nvl2(x, a, b)",
			Typing:    expr.Means("if(x IS NOT NULL, a, b)"),
			Summary:   "a if x is not null, or else b.",
		},
		{
			Signature: "nullif(x, unwanted)",
			Typing:    expr.Means("if(x = unwanted, NULL, x)"),
			Summary:   "x, or null if it equals the unwanted value.",
		},
		{Signature: "nullifzero(x)", Typing: expr.Means("if(x = 0, NULL, x)"), Summary: "x, or null if it is zero."},
		{Signature: "zeroifnull(x)", Typing: expr.Means("coalesce(x, 0)"), Summary: "x, or zero if it is null."},
		{
			Signature: "nanvl(x DOUBLE|FLOAT, fallback DOUBLE|FLOAT)",
			Typing:    expr.Means("if(isnan(x), fallback, x)"),
			Summary:   "x, or the fallback if x is NaN.",
		},
		{
			Signature: "raise_error(message STRING)",
			Typing:    returning(nullType),
			Row:       raiseError,
			SeesNulls: true,
			Summary:   "Fails the row with the message.",
		},
		{
			Signature: "assert_true(condition, message STRING = 'the condition of assert_true is not true')",
			Typing:    expr.Means("if(condition, NULL, raise_error(message))"),
			Summary:   "Null if the condition is true; otherwise fails the row.",
		},
	}
}

func raiseError(s *expr.Step) error { return sparkError("USER_RAISED_EXCEPTION", "%s", s.Bytes(0)) }

func typeCase(b *expr.Binding, n *expr.Node) *expr.Node {
	isValue := func(i int) bool { return i%2 == 1 || i == len(n.Args)-1 }
	for i, arg := range n.Args {
		if !isValue(i) && arg.Type.Kind != schema.Boolean && arg.Type.Kind != schema.Null {
			return b.Failf(arg.Pos, "a condition must be BOOLEAN, but %s is %s",
				expr.Describe(arg), expr.TypeName(arg.Type))
		}
	}
	n.Type = unifyEvery(b, n.Args, isValue)
	return n
}
