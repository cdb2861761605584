package expr

import (
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func conditionFunctions() []*function {
	return []*function{
		{signature: "case(condition, value, more...)", syntax: "CASE [x] WHEN a THEN b ... [ELSE c] END", typing: typeCase, control: caseWhen,
			summary: "The value of the first branch that holds. The others are not evaluated."},
		{signature: "if(condition, a, b)", typing: means("CASE WHEN condition THEN a ELSE b END"), summary: "a if the condition is true, or else b."},
		{signature: "coalesce(first, more...)", typing: unified, control: coalesce, summary: "The first that is not null. Later ones are not evaluated."},
		{signature: "nvl(x, fallback)", aliases: "ifnull", typing: means("coalesce(x, fallback)"), summary: "x, or the fallback if x is null."},
		{signature: "nvl2(x, a, b)", typing: means("if(x IS NOT NULL, a, b)"), summary: "a if x is not null, or else b."},
		{signature: "nullif(x, unwanted)", typing: means("if(x = unwanted, NULL, x)"), summary: "x, or null if it equals the unwanted value."},
		{signature: "nullifzero(x)", typing: means("if(x = 0, NULL, x)"), summary: "x, or null if it is zero."},
		{signature: "zeroifnull(x)", typing: means("coalesce(x, 0)"), summary: "x, or zero if it is null."},
		{signature: "nanvl(x DOUBLE|FLOAT, fallback DOUBLE|FLOAT)", typing: means("if(isnan(x), fallback, x)"), summary: "x, or the fallback if x is NaN."},
		{signature: "raise_error(message STRING)", typing: returning(nullType), row: raiseError, seesNulls: true, summary: "Fails the row with the message."},
		{signature: "assert_true(condition, message STRING = 'the condition of assert_true is not true')",
			typing: means("if(condition, NULL, raise_error(message))"), summary: "Null if the condition is true; otherwise fails the row."},
	}
}

// returning gives a function a result type that a signature cannot spell.
func returning(t schema.Type) func(*binding, *Node) *Node {
	return func(_ *binding, n *Node) *Node {
		n.Type = t
		return n
	}
}

func raiseError(s *step) error { return sparkError("USER_RAISED_EXCEPTION", "%s", s.bytes(0)) }

func typeCase(b *binding, n *Node) *Node {
	isValue := func(i int) bool { return i%2 == 1 || i == len(n.Args)-1 }
	for i, arg := range n.Args {
		if !isValue(i) && arg.Type.Kind != schema.Boolean && arg.Type.Kind != schema.Null {
			return b.failf(arg.Pos, "a condition must be BOOLEAN, but %s is %s", describe(arg), typeName(arg.Type))
		}
	}
	n.Type = b.unifyEvery(n.Args, isValue)
	return n
}

// branch is an argument of CASE or coalesce, which is evaluated only for the rows that reach it.
type branch struct {
	*frame
	step *step
}

func branches(s *step, nodes []*Node) []branch {
	all := make([]branch, len(nodes))
	for i, n := range nodes {
		f := s.frame.child()
		all[i] = branch{f, f.compile(n)}
	}
	return all
}

func (b branch) eval(s *step) *column.Vector {
	b.narrow()
	return s.adopt(b.step)
}

func (b branch) selectAll(rows int) {
	b.selection = resized(b.selection, rows)
	for i := range b.selection {
		b.selection[i] = int32(i)
	}
}

// pick says where the result for one row is.
type pick struct{ branch, row int32 }

func caseWhen(s *step) kernel {
	args := s.node.Args
	if len(args)%2 == 0 {
		args = append(args[:len(args):len(args)], nullOf(s.node.Type, s.node.Pos))
	}
	all := branches(s, args)
	var picks []pick
	return func(s *step) {
		picks = resized(picks, s.rows)
		all[0].selectAll(s.rows)
		for k := 0; k < len(all); k += 2 {
			value := min(k+1, len(all)-1)
			if value > k {
				split(all[k].eval(s), all[k].frame, all[value].frame, all[k+2].frame)
			}
			all[value].eval(s)
			for i, row := range all[value].selection {
				picks[row] = pick{int32(value), int32(i)}
			}
		}
		s.assemble(all, picks)
	}
}

// split deals the rows of a frame to two others by a condition.
func split(condition *column.Vector, from, yes, no *frame) {
	yes.selection, no.selection = yes.selection[:0], no.selection[:0]
	for i, row := range from.selection {
		if condition.IsTrue(i) {
			yes.selection = append(yes.selection, row)
		} else {
			no.selection = append(no.selection, row)
		}
	}
}

func coalesce(s *step) kernel {
	all := branches(s, s.node.Args)
	var picks []pick
	return func(s *step) {
		all[0].selectAll(s.rows)
		if s.out = all[0].eval(s); !s.out.MayHaveNulls() {
			return
		}
		picks = resized(picks, s.rows)
		for k, current := range all {
			values, last := current.step.out, k == len(all)-1
			if !last {
				all[k+1].selection = all[k+1].selection[:0]
			}
			for i, row := range current.selection {
				if picks[row] = (pick{int32(k), int32(i)}); !last && values.IsNull(i) {
					all[k+1].selection = append(all[k+1].selection, row)
				}
			}
			if !last {
				all[k+1].eval(s)
			}
		}
		s.assemble(all, picks)
	}
}

// assemble builds the result from the rows that the branches computed.
func (s *step) assemble(all []branch, picks []pick) {
	out := s.reset()
	for _, p := range picks {
		switch from, row := all[p.branch].step.out, int(p.row); {
		case from.IsNull(row):
			out.AppendNull()
		case out.Layout == column.IntLayout:
			out.AppendInt(from.Ints[row])
		case out.Layout == column.FloatLayout:
			out.AppendFloat(from.Floats[row])
		case out.Layout == column.BytesLayout:
			out.AppendBytes(from.BytesAt(row))
		default:
			out.AppendRow(from, row)
		}
	}
}
