package expr

import (
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// frame is a set of rows for which expressions are evaluated: the input, the rows that reach one
// branch of a CASE, or the elements that a lambda visits. Its steps have one result for each.
type frame struct {
	program *Program
	parent  *frame
	// selection gives each row's row in the parent, unless the frame has just the parent's rows.
	selection []int32
	same      bool
	rows      int
	// epoch changes whenever the rows do, which makes the steps' results stale.
	epoch uint64
	steps map[int]*Step
	// variables are the ones that the frame binds, if it belongs to a lambda.
	variables []*Node
}

func (f *frame) child() *frame { return &frame{program: f.program, parent: f, steps: map[int]*Step{}} }

// open starts work on the rows in f.selection, or on the same rows as the parent's.
func (f *frame) open(same bool) {
	f.same, f.rows = same, len(f.selection)
	if same {
		f.rows = f.parent.rows
	}
	f.epoch++
}

// narrow opens a frame whose selection names no row twice.
func (f *frame) narrow() { f.open(len(f.selection) == f.parent.rows) }

func (f *frame) parentRow(row int32) int32 {
	if f.same {
		return row
	}
	return f.selection[row]
}

// compile returns the step that computes n, which equal expressions share.
func (f *frame) compile(n *Node) *Step {
	id := f.program.identify(n)
	if s := f.steps[id]; s != nil {
		return s
	}
	s := newStep(f, n)
	switch {
	case n.Value != nil:
		s.run = repeatConstant
	case f.inherits(n, id):
		s.inputs, s.run = []*Step{f.parent.compile(n)}, gather
	case n.Op == opColumn:
		s.run = func(s *Step) { s.Out = f.program.input.Columns[n.id] }
	case n.Op == opField:
		s.seesNulls = true
		s.compileArguments(takeField(n), false)
	default:
		s.compileFunction(n.Function)
	}
	f.steps[id] = s
	return s
}

// inherits reports whether n is best computed for the parent's rows and then copied.
func (f *frame) inherits(n *Node, id int) bool {
	if f.parent == nil {
		return false
	}
	if f.variables != nil {
		return !n.contains(func(part *Node) bool { return part.isRandom() || f.binds(part) })
	}
	for n.Op == opField {
		n = n.Args[0]
	}
	return n.Op == opColumn || n.Op == opVariable || f.parent.steps[id] != nil
}

// binds reports whether n is one of the frame's variables.
func (f *frame) binds(n *Node) bool {
	return n.Op == opVariable && slices.ContainsFunc(f.variables, func(v *Node) bool { return v.id == n.id })
}

var firstRows = make([]int32, 1024)

// repeatConstant keeps the rows of earlier chunks, and adds or drops only the difference.
func repeatConstant(s *Step) {
	s.Out.Truncate(min(s.Out.Len, s.Rows))
	for s.Out.Len < s.Rows {
		s.Out.AppendRows(s.Node.Value, firstRows[:min(len(firstRows), s.Rows-s.Out.Len)])
	}
}

// gather copies a frame's rows from a result of its parent.
func gather(s *Step) {
	from, f := s.inputs[0], s.frame
	s.Out = from.eval()
	if f.same {
		s.errs = append(s.errs, from.errs...)
		return
	}
	if len(f.selection) > from.Out.Len && !s.canRepeat(from.Out) {
		return
	}
	s.Reset().AppendRows(from.Out, f.selection)
	for _, failed := range from.errs {
		row, _ := slices.BinarySearch(f.selection, failed.Row)
		for ; row < len(f.selection) && f.selection[row] == failed.Row; row++ {
			s.errs = append(s.errs, RowError{int32(row), failed.Err})
		}
	}
}

// canRepeat fails the step's rows if a copy of a row's value for each element of a lambda would not fit.
func (s *Step) canRepeat(from *column.Vector) bool {
	if from.Offsets == nil || from.Offsets[from.Len] == 0 {
		return true
	}
	copied := 0
	for _, row := range s.frame.selection {
		copied += int(from.Offsets[row+1] - from.Offsets[row])
	}
	if copied < LargestColumn/max(from.Size()/int(from.Offsets[from.Len]), 1) {
		return true
	}
	s.failAll(errColumnTooLarge)
	return false
}

func takeField(n *Node) Kernel {
	index := n.index
	if n.Args[0].Type.Kind == schema.Struct {
		return func(s *Step) { s.Out = s.Args[0].Children[index] }
	}
	return func(s *Step) { s.Relist(s.Args[0], s.Args[0].Children[0].Children[index]) }
}
