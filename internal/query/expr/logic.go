package expr

import (
	"bytes"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func logicFunctions() []*function {
	comparison := func(op, summary string, truth outcomes) *function {
		return &function{signature: op + "(a, b) BOOLEAN", syntax: "a " + op + " b", summary: summary, typing: truth.typing, build: truth.compare}
	}
	return []*function{
		comparison("=", "Equal; `==` is the same, and `<>` and `!=` the opposite. NaN equals NaN.", outcomes{0, 1, 0}),
		comparison("<", "Less. Strings compare by their bytes; NaN is above all numbers.", outcomes{1, 0, 0}),
		comparison("<=", "Less or equal.", outcomes{1, 1, 0}),
		comparison(">", "Greater.", outcomes{0, 0, 1}),
		comparison(">=", "Greater or equal.", outcomes{0, 1, 1}),
		{signature: "<=>(a, b) BOOLEAN", syntax: "a <=> b", aliases: "equal_null", typing: compared, build: equalOrBothNull, seesNulls: true,
			summary: "Equal, or both null. `IS [NOT] DISTINCT FROM` and `IS [NOT] TRUE` are forms of it."},
		{signature: "between(x, low, high) BOOLEAN", syntax: "x BETWEEN low AND high", typing: means("x >= low AND x <= high"),
			summary: "Whether x is in the range, ends included."},
		{signature: "in(x, first, more...) BOOLEAN", syntax: "x IN (a, b, ...)", typing: typeIn, control: inConstants,
			summary: "Whether x equals one of the list; null if it does not and the list holds a null."},
		{signature: "and(a BOOLEAN, b BOOLEAN) BOOLEAN", syntax: "a AND b", control: connective(0),
			summary: "Both are true. b is not evaluated where a is false."},
		{signature: "or(a BOOLEAN, b BOOLEAN) BOOLEAN", syntax: "a OR b", control: connective(1),
			summary: "Either is true. b is not evaluated where a is true."},
		{signature: "not(a BOOLEAN) BOOLEAN", syntax: "NOT a", build: always(not), summary: "The opposite."},
		{signature: "isnull(x) BOOLEAN", syntax: "x IS NULL", build: nullTest(true), seesNulls: true, summary: "Whether x is null; also `isnull(x)`."},
		{signature: "isnotnull(x) BOOLEAN", syntax: "x IS NOT NULL", build: nullTest(false), seesNulls: true,
			summary: "Whether x is not null; also `isnotnull(x)`."},
		{signature: "greatest(a, b, more...)", typing: typeExtreme, row: extreme(1), seesNulls: true, summary: "The largest, ignoring nulls."},
		{signature: "least(a, b, more...)", typing: typeExtreme, row: extreme(-1), seesNulls: true, summary: "The smallest, ignoring nulls."},
	}
}

// always builds the same kernel for every node.
func always(k kernel) func(*Node) kernel { return func(*Node) kernel { return k } }

func compared(b *binding, n *Node) *Node {
	b.narrowLiterals(n.Args)
	b.requireOrder(n, b.unify(b.byPosition(n.Args)))
	return n
}

// byPosition gives structs the field names of the first, in place, since comparisons ignore them.
func (b *binding) byPosition(nodes []*Node) []*Node {
	for i, n := range nodes {
		if first := nodes[0].Type; first.Kind.IsNested() && sameShape(first, n.Type) {
			nodes[i] = b.cast(n, first)
		}
	}
	return nodes
}

func sameShape(a, b schema.Type) bool {
	return a.Precision == b.Precision && a.Scale == b.Scale && everyField(a, b, sameShape)
}

// outcomes holds a comparison's result for less, equal and greater.
type outcomes [3]int64

// typing follows Spark, where an integer is less or greater than a literal past BIGINT even if it is null.
func (truth outcomes) typing(b *binding, n *Node) *Node {
	for i, arg := range n.Args {
		if truth[0] == truth[2] || !arg.written || arg.Type.Kind != schema.Decimal || !n.Args[1-i].Type.Kind.IsIntegral() {
			continue
		}
		value := arg.value.Decimals[0]
		if _, fits := decimal.ToInt(value, arg.Type.Scale); !fits {
			return intConstant(booleanType, truth[1+value.Sign()*(1-2*i)], n.Pos)
		}
	}
	return compared(b, n)
}

func (truth outcomes) compare(*Node) kernel {
	return func(s *step) {
		out, a, b := s.allocate().Ints, s.args[0], s.args[1]
		switch a.Layout {
		case column.IntLayout:
			for i, x := range a.Ints[:len(out)] {
				out[i] = truth[bit(x >= b.Ints[i])+bit(x > b.Ints[i])]
			}
		case column.FloatLayout:
			for i, x := range a.Floats[:len(out)] {
				out[i] = truth[column.CompareFloats(x, b.Floats[i])+1]
			}
		case column.DecimalLayout:
			for i, x := range a.Decimals[:len(out)] {
				out[i] = truth[x.Cmp(b.Decimals[i])+1]
			}
		case column.BytesLayout:
			for i := range out {
				out[i] = truth[bytes.Compare(a.BytesAt(i), b.BytesAt(i))+1]
			}
		default:
			for i := range out {
				out[i] = truth[column.Compare(a, i, b, i)+1]
			}
		}
	}
}

func equalOrBothNull(n *Node) kernel {
	equal := outcomes{0, 1, 0}.compare(n)
	return func(s *step) {
		equal(s)
		a, b := s.args[0], s.args[1]
		for i := range max(len(a.Nulls), len(b.Nulls)) {
			if a.IsNull(i) || b.IsNull(i) {
				s.out.Ints[i] = bit(a.IsNull(i) && b.IsNull(i))
			}
		}
	}
}

// typeIn leaves a list of constants to be looked up, and turns any other into a chain of OR.
func typeIn(b *binding, n *Node) *Node {
	b.requireOrder(n, b.unify(b.byPosition(n.Args)))
	x, list := n.Args[0], n.Args[1:]
	if slices.ContainsFunc(list, func(item *Node) bool { return item.value == nil }) {
		return b.apply(n.Pos, "case", b.apply(n.Pos, "isnotnull", x), b.equalsAny(x, list))
	}
	return n
}

func (b *binding) equalsAny(x *Node, list []*Node) *Node {
	if len(list) == 1 {
		return b.apply(list[0].Pos, "=", x, list[0])
	}
	return b.apply(x.Pos, "or", b.equalsAny(x, list[:len(list)/2]), b.equalsAny(x, list[len(list)/2:]))
}

func inConstants(s *step) kernel {
	x, keys, hasNull := s.frame.compile(s.node.Args[0]), map[string]bool{}, false
	for _, item := range s.node.Args[1:] {
		keys[string(item.value.AppendKey(nil, 0))] = true
		hasNull = hasNull || item.isNull()
	}
	s.args = make([]*column.Vector, 1)
	return func(s *step) {
		s.args[0] = s.adopt(x)
		out := s.allocate()
		for i := range out.Ints {
			s.scratch = s.args[0].AppendKey(s.scratch[:0], i)
			if out.Ints[i] = bit(keys[string(s.scratch)]); out.Ints[i] == 0 && hasNull {
				out.SetNull(i)
			}
		}
	}
}

// connective evaluates AND or OR. A side that equals decisive settles the result.
func connective(decisive int64) func(*step) kernel {
	return func(s *step) kernel {
		// Spark's optimiser drops the left side, with its errors, for a constant that settles the result.
		if b := s.node.Args[1]; b.value != nil && !b.isNull() && b.value.Ints[0] == decisive {
			settled := s.frame.compile(b)
			return func(s *step) { s.out = s.adopt(settled) }
		}
		undecided := s.frame.child()
		left, right := s.frame.compile(s.node.Args[0]), undecided.compile(s.node.Args[1])
		return func(s *step) {
			a, out := s.adopt(left), s.reset()
			out.AppendRange(a, 0, s.rows)
			rows, count := resized(undecided.selection, s.rows), 0
			for i, value := range out.Ints {
				rows[count] = int32(i)
				count += int(bit(value != decisive) | bit(a.IsNull(i)))
			}
			undecided.selection = rows[:count]
			undecided.narrow()
			b := s.adopt(right)
			if !a.MayHaveNulls() && !b.MayHaveNulls() {
				for i, row := range undecided.selection {
					out.Ints[row] = b.Ints[i]
				}
				return
			}
			out.Nulls = append(out.Nulls, make([]bool, s.rows-len(out.Nulls))...)
			for i, row := range undecided.selection {
				out.Ints[row], out.Nulls[row] = b.Ints[i], b.IsNull(i) || out.Nulls[row] && b.Ints[i] != decisive
			}
		}
	}
}

func not(s *step) {
	out := s.allocate().Ints
	for i, value := range s.args[0].Ints[:len(out)] {
		out[i] = bit(value == 0)
	}
}

func nullTest(wanted bool) func(*Node) kernel {
	return always(func(s *step) {
		out, x := s.allocate().Ints, s.args[0]
		for i := range out {
			out[i] = bit(x.IsNull(i) == wanted)
		}
	})
}

func typeExtreme(b *binding, n *Node) *Node {
	isString := func(arg *Node) bool { return arg.Type.Kind == schema.String }
	hadString := slices.ContainsFunc(n.Args, isString)
	if n.Type = b.unify(n.Args); hadString && n.Type.Kind != schema.String {
		b.failf(n.Pos, "%s cannot compare STRING with %s; CAST the string", n.Op, n.Type)
	}
	b.requireOrder(n, n.Type)
	return n
}

// extreme picks the first argument that no other is beyond, in the direction of sign.
func extreme(sign int) rowFunc {
	return func(s *step) error {
		best := 0
		for arg := 1; arg < len(s.args); arg++ {
			if !s.isNull(arg) && (s.isNull(best) || column.Compare(s.args[arg], s.at(arg), s.args[best], s.at(best)) == sign) {
				best = arg
			}
		}
		return s.putRow(s.args[best], s.at(best))
	}
}
