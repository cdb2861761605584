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
	steps map[int]*step
	// variables are the ones that the frame binds, if it belongs to a lambda.
	variables []*Node
}

func (f *frame) child() *frame { return &frame{program: f.program, parent: f, steps: map[int]*step{}} }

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
func (f *frame) compile(n *Node) *step {
	id := f.program.identify(n)
	if s := f.steps[id]; s != nil {
		return s
	}
	s := newStep(f, n)
	switch {
	case n.value != nil:
		s.run = repeatConstant
	case f.inherits(n, id):
		s.inputs, s.run = []*step{f.parent.compile(n)}, gather
	case n.Op == opColumn:
		s.run = func(s *step) { s.out = f.program.input.Columns[n.id] }
	case n.Op == opField:
		s.seesNulls = true
		s.compileArguments(takeField(n), false)
	default:
		s.compileFunction(functions[n.Op])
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
		return !n.contains(func(part *Node) bool {
			return part.isRandom() || part.Op == opVariable && slices.ContainsFunc(f.variables, func(v *Node) bool { return v.id == part.id })
		})
	}
	for n.Op == opField {
		n = n.Args[0]
	}
	return n.Op == opColumn || n.Op == opVariable || f.parent.steps[id] != nil
}

var firstRows = make([]int32, 1024)

// repeatConstant keeps the rows of earlier chunks, and adds or drops only the difference.
func repeatConstant(s *step) {
	s.out.Truncate(min(s.out.Len, s.rows))
	for s.out.Len < s.rows {
		s.out.AppendRows(s.node.value, firstRows[:min(len(firstRows), s.rows-s.out.Len)])
	}
}

// gather copies a frame's rows from a result of its parent.
func gather(s *step) {
	from, f := s.inputs[0], s.frame
	if s.out = from.eval(); f.same {
		s.errs = append(s.errs, from.errs...)
		return
	}
	if len(f.selection) > from.out.Len && !s.canRepeat(from.out) {
		return
	}
	s.reset().AppendRows(from.out, f.selection)
	for _, failed := range from.errs {
		row, _ := slices.BinarySearch(f.selection, failed.Row)
		for ; row < len(f.selection) && f.selection[row] == failed.Row; row++ {
			s.errs = append(s.errs, RowError{int32(row), failed.Err})
		}
	}
}

// canRepeat fails the step's rows if a copy of a row's value for each element of a lambda would not fit.
func (s *step) canRepeat(from *column.Vector) bool {
	if from.Offsets == nil || from.Offsets[from.Len] == 0 {
		return true
	}
	copied := 0
	for _, row := range s.frame.selection {
		copied += int(from.Offsets[row+1] - from.Offsets[row])
	}
	if copied < largestColumn/max(from.Size()/int(from.Offsets[from.Len]), 1) {
		return true
	}
	s.reset().AppendNulls(s.rows)
	for row := range s.rows {
		s.fail(row, errColumnTooLarge)
	}
	return false
}

func takeField(n *Node) kernel {
	index := n.place
	if n.Args[0].Type.Kind == schema.Struct {
		return func(s *step) { s.out = s.args[0].Children[index] }
	}
	return func(s *step) { s.relist(s.args[0], s.args[0].Children[0].Children[index]) }
}
