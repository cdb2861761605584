package expr

import "lakehouse.example/ingest/internal/value/column"

// branch is an argument of CASE or coalesce, which is evaluated only for the rows that reach it.
type branch struct {
	*frame
	step *Step
}

func branches(s *Step, nodes []*Node) []branch {
	all := make([]branch, len(nodes))
	for i, n := range nodes {
		f := s.frame.child()
		all[i] = branch{f, f.compile(n)}
	}
	return all
}

func (b branch) eval(s *Step) *column.Vector {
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

// CaseWhen is the Control of CASE, whose arguments are conditions and values in turn, and perhaps a last value.
func CaseWhen(s *Step) Kernel {
	args := s.Node.Args
	if len(args)%2 == 0 {
		args = append(args[:len(args):len(args)], NullOf(s.Node.Type, s.Node.Pos))
	}
	all := branches(s, args)
	var picks []pick
	return func(s *Step) {
		picks = resized(picks, s.Rows)
		all[0].selectAll(s.Rows)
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

// Coalesce is the Control that evaluates each argument for the rows in which all before it are null.
func Coalesce(s *Step) Kernel {
	all := branches(s, s.Node.Args)
	var picks []pick
	return func(s *Step) {
		all[0].selectAll(s.Rows)
		s.Out = all[0].eval(s)
		if !s.Out.MayHaveNulls() {
			return
		}
		picks = resized(picks, s.Rows)
		for k, current := range all {
			values, last := current.step.Out, k == len(all)-1
			if !last {
				all[k+1].selection = all[k+1].selection[:0]
			}
			for i, row := range current.selection {
				picks[row] = pick{int32(k), int32(i)}
				if !last && values.IsNull(i) {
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
func (s *Step) assemble(all []branch, picks []pick) {
	out := s.Reset()
	for _, p := range picks {
		from, row := all[p.branch].step.Out, int(p.row)
		switch {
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

// Connective returns the Control of AND or OR. A side that equals decisive settles the result.
func Connective(decisive int64) func(*Step) Kernel {
	return func(s *Step) Kernel {
		// Spark's optimiser drops the left side, with its errors, for a constant that settles the result.
		b := s.Node.Args[1]
		if b.Value != nil && !b.IsNull() && b.Value.Ints[0] == decisive {
			settled := s.frame.compile(b)
			return func(s *Step) { s.Out = s.adopt(settled) }
		}
		undecided := s.frame.child()
		left := s.frame.compile(s.Node.Args[0])
		right := undecided.compile(s.Node.Args[1])
		return func(s *Step) {
			a, out := s.adopt(left), s.Reset()
			out.AppendRange(a, 0, s.Rows)
			rows, count := resized(undecided.selection, s.Rows), 0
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
			out.Nulls = append(out.Nulls, make([]bool, s.Rows-len(out.Nulls))...)
			for i, row := range undecided.selection {
				out.Ints[row], out.Nulls[row] = b.Ints[i], b.IsNull(i) || out.Nulls[row] && b.Ints[i] != decisive
			}
		}
	}
}
