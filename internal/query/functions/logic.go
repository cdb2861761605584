package functions

import (
	"bytes"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func logicFunctions() []*expr.Function {
	comparison := func(op, summary string, truth outcomes) *expr.Function {
		return &expr.Function{
			Signature: op + "(a, b) BOOLEAN",
			Syntax:    "a " + op + " b",
			Typing:    truth.typing,
			Build:     truth.compare,
			Summary:   summary,
		}
	}
	return []*expr.Function{
		comparison("=", "Equal; `==` is the same, and `<>` and `!=` the opposite. NaN equals NaN.", outcomes{0, 1, 0}),
		comparison("<", "Less. Strings compare by their bytes; NaN is above all numbers.", outcomes{1, 0, 0}),
		comparison("<=", "Less or equal.", outcomes{1, 1, 0}),
		comparison(">", "Greater.", outcomes{0, 0, 1}),
		comparison(">=", "Greater or equal.", outcomes{0, 1, 1}),
		{
			Signature: "<=>(a, b) BOOLEAN",
			Syntax:    "a <=> b",
			Aliases:   "equal_null",
			Typing:    compared,
			Build:     equalOrBothNull,
			SeesNulls: true,
			Summary:   "Equal, or both null. `IS [NOT] DISTINCT FROM` and `IS [NOT] TRUE` are forms of it.",
		},
		{
			Signature: "between(x, low, high) BOOLEAN",
			Syntax:    "x BETWEEN low AND high",
			Typing:    expr.Means("x >= low AND x <= high"),
			Summary:   "Whether x is in the range, ends included.",
		},
		{
			Signature: "in(x, first, more...) BOOLEAN",
			Syntax:    "x IN (a, b, ...)",
			Typing:    typeIn,
			Control:   inConstants,
			Summary:   "Whether x equals one of the list; null if it does not and the list holds a null.",
		},
		{
			Signature: "and(a BOOLEAN, b BOOLEAN) BOOLEAN",
			Syntax:    "a AND b",
			Control:   expr.Connective(0),
			Summary:   "Both are true. b is not evaluated where a is false.",
		},
		{
			Signature: "or(a BOOLEAN, b BOOLEAN) BOOLEAN",
			Syntax:    "a OR b",
			Control:   expr.Connective(1),
			Summary:   "Either is true. b is not evaluated where a is true.",
		},
		{Signature: "not(a BOOLEAN) BOOLEAN", Syntax: "NOT a", Build: always(not), Summary: "The opposite."},
		{
			Signature: "isnull(x) BOOLEAN",
			Syntax:    "x IS NULL",
			Build:     nullTest(true),
			SeesNulls: true,
			Summary:   "Whether x is null; also `isnull(x)`.",
		},
		{
			Signature: "isnotnull(x) BOOLEAN",
			Syntax:    "x IS NOT NULL",
			Build:     nullTest(false),
			SeesNulls: true,
			Summary:   "Whether x is not null; also `isnotnull(x)`.",
		},
		{
			Signature: "greatest(a, b, more...)",
			Typing:    typeExtreme,
			Row:       extreme(1),
			SeesNulls: true,
			Summary:   "The largest, ignoring nulls.",
		},
		{
			Signature: "least(a, b, more...)",
			Typing:    typeExtreme,
			Row:       extreme(-1),
			SeesNulls: true,
			Summary:   "The smallest, ignoring nulls.",
		},
	}
}

func compared(b *expr.Binding, n *expr.Node) *expr.Node {
	b.NarrowLiterals(n.Args)
	requireOrder(b, n, b.Unify(byPosition(b, n.Args)))
	return n
}

// byPosition gives structs the field names of the first, in place, since comparisons ignore them.
func byPosition(b *expr.Binding, nodes []*expr.Node) []*expr.Node {
	for i, n := range nodes {
		first := nodes[0].Type
		if first.Kind.IsNested() && sameShape(first, n.Type) {
			nodes[i] = b.Cast(n, first)
		}
	}
	return nodes
}

func sameShape(a, b schema.Type) bool {
	return a.Precision == b.Precision && a.Scale == b.Scale && expr.EveryField(a, b, sameShape)
}

// outcomes holds a comparison's result for less, equal and greater.
type outcomes [3]int64

// typing follows Spark, where an integer is less or greater than a literal past BIGINT even if it is null.
func (truth outcomes) typing(b *expr.Binding, n *expr.Node) *expr.Node {
	for i, arg := range n.Args {
		besideInteger := arg.Written && arg.Type.Kind == schema.Decimal && n.Args[1-i].Type.Kind.IsIntegral()
		if truth[0] == truth[2] || !besideInteger {
			continue
		}
		value := arg.Value.Decimals[0]
		if _, fits := decimal.ToInt(value, arg.Type.Scale); !fits {
			return expr.IntConstant(booleanType, truth[1+value.Sign()*(1-2*i)], n.Pos)
		}
	}
	return compared(b, n)
}

func (truth outcomes) compare(*expr.Node) expr.Kernel {
	return func(s *expr.Step) {
		out, a, b := s.Allocate().Ints, s.Args[0], s.Args[1]
		switch a.Layout {
		case column.IntLayout:
			truth.compareInts(out, a.Ints, b.Ints)
		case column.FloatLayout:
			for i, x := range a.Floats[:len(out)] {
				out[i] = truth[column.CompareFloats(x, b.Floats[i])+1]
			}
		case column.DecimalLayout:
			for i, x := range a.Decimals[:len(out)] {
				out[i] = truth[x.Cmp(b.Decimals[i])+1]
			}
		case column.BytesLayout:
			truth.compareBytes(out, a, b)
		default:
			for i := range out {
				out[i] = truth[column.Compare(a, i, b, i)+1]
			}
		}
	}
}

func (truth outcomes) compareInts(out, a, b []int64) {
	less, equal, greater := truth[0], truth[1], truth[2]
	a, b = a[:len(out)], b[:len(out)]
	for i, x := range a {
		out[i] = less&bit(x < b[i]) | equal&bit(x == b[i]) | greater&bit(x > b[i])
	}
}

func (truth outcomes) compareBytes(out []int64, a, b *column.Vector) {
	if truth[0] == truth[2] {
		for i := range out {
			out[i] = truth[bit(bytes.Equal(a.BytesAt(i), b.BytesAt(i)))]
		}
		return
	}
	for i := range out {
		out[i] = truth[bytes.Compare(a.BytesAt(i), b.BytesAt(i))+1]
	}
}

func equalOrBothNull(n *expr.Node) expr.Kernel {
	equal := outcomes{0, 1, 0}.compare(n)
	return func(s *expr.Step) {
		equal(s)
		a, b := s.Args[0], s.Args[1]
		for i := range max(len(a.Nulls), len(b.Nulls)) {
			if a.IsNull(i) || b.IsNull(i) {
				s.Out.Ints[i] = bit(a.IsNull(i) && b.IsNull(i))
			}
		}
	}
}

// typeIn leaves a list of constants to be looked up, and turns any other into a chain of OR.
func typeIn(b *expr.Binding, n *expr.Node) *expr.Node {
	requireOrder(b, n, b.Unify(byPosition(b, n.Args)))
	x, list := n.Args[0], n.Args[1:]
	if slices.ContainsFunc(list, func(item *expr.Node) bool { return item.Value == nil }) {
		return b.Apply(n.Pos, "case", b.Apply(n.Pos, "isnotnull", x), equalsAny(b, x, list))
	}
	return n
}

func equalsAny(b *expr.Binding, x *expr.Node, list []*expr.Node) *expr.Node {
	if len(list) == 1 {
		return b.Apply(list[0].Pos, "=", x, list[0])
	}
	return b.Apply(x.Pos, "or", equalsAny(b, x, list[:len(list)/2]), equalsAny(b, x, list[len(list)/2:]))
}

func inConstants(s *expr.Step) expr.Kernel {
	keys, hasNull := map[string]bool{}, false
	for _, item := range s.Node.Args[1:] {
		keys[string(item.Value.AppendKey(nil, 0))] = true
		hasNull = hasNull || item.IsNull()
	}
	s.CompileOperands(1)
	return func(s *expr.Step) {
		s.EvalArguments()
		out := s.Allocate()
		for i := range out.Ints {
			s.Scratch = s.Args[0].AppendKey(s.Scratch[:0], i)
			out.Ints[i] = bit(keys[string(s.Scratch)])
			if out.Ints[i] == 0 && hasNull {
				out.SetNull(i)
			}
		}
	}
}

func not(s *expr.Step) {
	out := s.Allocate().Ints
	for i, value := range s.Args[0].Ints[:len(out)] {
		out[i] = bit(value == 0)
	}
}

func nullTest(wanted bool) func(*expr.Node) expr.Kernel {
	return always(func(s *expr.Step) {
		out, x := s.Allocate().Ints, s.Args[0]
		for i := range out {
			out[i] = bit(x.IsNull(i) == wanted)
		}
	})
}

func typeExtreme(b *expr.Binding, n *expr.Node) *expr.Node {
	isString := func(arg *expr.Node) bool { return arg.Type.Kind == schema.String }
	hadString := slices.ContainsFunc(n.Args, isString)
	n.Type = b.Unify(n.Args)
	if hadString && n.Type.Kind != schema.String {
		b.Failf(n.Pos, "%s cannot compare STRING with %s; CAST the string", n.Op, n.Type)
	}
	requireOrder(b, n, n.Type)
	return n
}

// extreme picks the first argument that no other is beyond, in the direction of sign.
func extreme(sign int) expr.RowFunc {
	return func(s *expr.Step) error {
		best := 0
		for arg := 1; arg < len(s.Args); arg++ {
			if s.IsNull(arg) {
				continue
			}
			if s.IsNull(best) || column.Compare(s.Args[arg], s.At(arg), s.Args[best], s.At(best)) == sign {
				best = arg
			}
		}
		return s.PutRow(s.Args[best], s.At(best))
	}
}
