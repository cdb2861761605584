package expr

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/poison"
)

// Kernel computes s.Out, with s.Rows rows.
type Kernel func(s *Step)

// RowFunc adds the result for s.Row to s.Out. If it adds none, the result is null.
type RowFunc func(s *Step) error

// Step computes one expression for the rows of a frame. Its errors travel with its result, and
// count only if a consumer passes them on, so any number of consumers can share it.
type Step struct {
	Node   *Node
	frame  *frame
	epoch  uint64
	run    Kernel
	inputs []*Step

	// Rows counts the rows to compute, and Row is the current one.
	Rows int
	Args []*column.Vector
	// masks turns a row into its place in each argument: a constant's is always 0.
	masks []int
	Row   int

	// Out is the result: own, or a vector borrowed from another step or the input.
	Out, own *column.Vector
	errs     []RowError

	seesNulls, Lenient bool
	reaches            func(s *Step, arg int) bool
	// view is a result that borrows its buffers.
	view column.Vector

	// Scratch and Order are the function's to use as it likes, so that it need not allocate.
	Scratch []byte
	Order   []int32
}

func newStep(f *frame, n *Node) *Step {
	own := column.New(n.Type)
	return &Step{Node: n, frame: f, Out: own, own: own}
}

func (s *Step) compileFunction(f *Function) {
	s.seesNulls, s.Lenient, s.reaches = f.SeesNulls, f.Lenient, f.Reaches
	switch {
	case f.Control != nil:
		s.run = f.Control(s)
	case f.Build != nil:
		s.compileArguments(f.Build(s.Node), false)
	case f.Prepare != nil:
		s.compileArguments(PerRow(f.Prepare(s.Node)), true)
	default:
		s.compileArguments(PerRow(f.Row), true)
	}
}

// compileArguments makes the step evaluate all its arguments and then run compute.
// With bareConstants, a constant argument stays one row long.
func (s *Step) compileArguments(compute Kernel, bareConstants bool) {
	count := len(s.Node.Args)
	s.inputs = make([]*Step, count)
	s.Args = make([]*column.Vector, count)
	s.masks = make([]int, count)
	for i, arg := range s.Node.Args {
		s.Args[i] = arg.Value
		if arg.Value == nil || !bareConstants {
			s.inputs[i], s.masks[i] = s.frame.compile(arg), -1
		}
	}
	s.run = func(s *Step) {
		s.EvalArguments()
		compute(s)
		if s.Node.Guarded {
			for _, failed := range s.errs {
				s.Out.SetNull(int(failed.Row))
			}
			s.errs = s.errs[:0]
		}
	}
}

func (s *Step) eval() *column.Vector {
	if s.epoch != s.frame.epoch {
		s.epoch, s.Rows, s.errs = s.frame.epoch, s.frame.rows, s.errs[:0]
		poison.Bytes(s.Scratch)
		poison.Ints(s.Order)
		s.run(s)
		s.CheckSize(s.own)
		if len(s.errs) > 1 {
			s.errs = firstForEachRow(s.errs)
		}
	}
	return s.Out
}

// EvalArguments passes on an argument's errors unless Spark would have stopped at a null before it.
func (s *Step) EvalArguments() {
	for i, input := range s.inputs {
		if input != nil {
			s.Args[i] = input.eval()
		}
	}
	for i, input := range s.inputs {
		if input == nil {
			continue
		}
		for _, failed := range input.errs {
			s.Row = int(failed.Row)
			if s.isReached(i) {
				s.errs = append(s.errs, failed)
			}
		}
	}
}

func (s *Step) isReached(arg int) bool {
	if s.reaches != nil {
		return s.reaches(s, arg)
	}
	return s.seesNulls || !s.AnyNull(0, arg)
}

// AnyNull reports whether one of the arguments from start up to end is null in the current row.
func (s *Step) AnyNull(start, end int) bool {
	for arg := start; arg < end; arg++ {
		if s.IsNull(arg) {
			return true
		}
	}
	return false
}

// adopt evaluates a step of the same frame, or of a child of it, and passes on its errors.
func (s *Step) adopt(other *Step) *column.Vector {
	result := other.eval()
	for _, failed := range other.errs {
		if other.frame != s.frame {
			failed.Row = other.frame.parentRow(failed.Row)
		}
		s.errs = append(s.errs, failed)
	}
	return result
}

// Fail gives a row an error, unless the function is lenient.
func (s *Step) Fail(row int, err error) {
	if !s.Lenient {
		s.errs = append(s.errs, RowError{int32(row), err})
	}
}

// CheckSize reports whether a vector that the step has built can be read. If not, it fails every row.
func (s *Step) CheckSize(built *column.Vector) bool {
	if built.CheckSize() == nil {
		return true
	}
	s.failAll(errColumnTooLarge)
	return false
}

func (s *Step) failAll(err error) {
	s.Reset().AppendNulls(s.Rows)
	for row := range s.Rows {
		s.Fail(row, err)
	}
}

// Reset makes the result an empty vector of the step's own.
func (s *Step) Reset() *column.Vector {
	s.Out = s.own
	s.Out.Reset()
	return s.Out
}

// Relist makes the result a list with the rows of shape and other children, copying neither.
func (s *Step) Relist(shape *column.Vector, children ...*column.Vector) {
	s.view = column.Vector{
		Type: s.Node.Type, Layout: shape.Layout, Len: shape.Len, Offsets: shape.Offsets,
		Nulls: append(s.view.Nulls[:0], shape.Nulls...), Children: append(s.view.Children[:0], children...),
	}
	s.Out = &s.view
}

func resized[T any](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }

// Allocate gives a fixed-width result all its rows, null wherever an argument is, for a loop to fill.
func (s *Step) Allocate() *column.Vector {
	out := s.Reset()
	out.Len = s.Rows
	switch out.Layout {
	case column.FloatLayout:
		out.Floats = resized(out.Floats, s.Rows)
	case column.DecimalLayout:
		out.Decimals = resized(out.Decimals, s.Rows)
	default:
		out.Ints = resized(out.Ints, s.Rows)
	}
	for _, arg := range s.Args {
		if s.seesNulls {
			break
		}
		shared := min(len(out.Nulls), len(arg.Nulls))
		for i, null := range arg.Nulls[:shared] {
			out.Nulls[i] = out.Nulls[i] || null
		}
		out.Nulls = append(out.Nulls, arg.Nulls[shared:]...)
	}
	return out
}

// Reject fails a row of an allocated result, unless it is null and so held no real values.
func (s *Step) Reject(row int, explain func(*Step) error) {
	if s.Out.IsNull(row) {
		return
	}
	s.Row = row
	if !s.Lenient {
		s.Fail(row, explain(s))
	}
	s.Out.SetNull(row)
}

// LargestColumn limits the bytes that a function may make of one chunk of rows.
const LargestColumn = 1 << 30

var errColumnTooLarge = fmt.Errorf(
	"the results for one chunk of rows would be over %d MB, which is the limit", LargestColumn>>20)

// PerRow makes a kernel of a function that computes one row.
func PerRow(compute RowFunc) Kernel {
	return func(s *Step) {
		out := s.Reset()
		skipNulls := !s.seesNulls && slices.ContainsFunc(s.Args, (*column.Vector).MayHaveNulls)
		for row := range s.Rows {
			var err error
			s.Row = row
			if !skipNulls || !s.AnyNull(0, len(s.Args)) {
				err = compute(s)
			}
			if len(out.Bytes) > LargestColumn || out.Layout == column.ListLayout && out.Size() > LargestColumn {
				err = errColumnTooLarge
			}
			if err != nil {
				s.Fail(row, err)
			}
			if err != nil || out.Len == row {
				out.Truncate(row)
				out.AppendNull()
			}
		}
	}
}

// Retype passes values on under another type with the same layout.
func Retype(s *Step) {
	s.view = *s.Args[0]
	s.view.Type = s.Node.Type
	s.Out = &s.view
}

// CompileOperands makes the first arguments of a step its inputs, for EvalArguments.
func (s *Step) CompileOperands(count int) {
	s.Args = make([]*column.Vector, count)
	for _, arg := range s.Node.Args[:count] {
		s.inputs = append(s.inputs, s.frame.compile(arg))
		s.masks = append(s.masks, -1)
	}
}

// Part computes a function of one argument for a child of that argument, as if the child were a column.
type Part struct{ step *Step }

// NewPart returns the part of whole for one of the fields of its type, with the kernel that build makes.
func NewPart(whole *Node, field int, build func(*Node) Kernel) Part {
	n := *whole
	n.Type, n.Args = whole.Type.Fields[field].Type, []*Node{{Type: whole.Args[0].Type.Fields[field].Type}}
	s := newStep(nil, &n)
	s.Args, s.masks, s.run = make([]*column.Vector, 1), []int{-1}, build(&n)
	return Part{s}
}

// Eval returns the results for a child of the argument of whole, and the child's rows that failed.
func (p Part) Eval(whole *Step, child *column.Vector, lenient bool) (*column.Vector, []RowError) {
	s := p.step
	s.frame, s.Args[0], s.Rows, s.errs, s.Lenient = whole.frame, child, child.Len, s.errs[:0], lenient
	s.run(s)
	return s.Out, s.errs
}
