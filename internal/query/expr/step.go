package expr

import (
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
)

// kernel computes s.out, with s.rows rows.
type kernel func(s *step)

// rowFunc adds the result for s.row to s.out. If it adds none, the result is null.
type rowFunc func(s *step) error

// step computes one expression for the rows of a frame. Its errors travel with its result, and
// count only if a consumer passes them on, so any number of consumers can share it.
type step struct {
	node   *Node
	frame  *frame
	epoch  uint64
	run    kernel
	inputs []*step

	rows int
	args []*column.Vector
	// masks turns a row into its place in each argument: a constant's is always 0.
	masks []int
	row   int

	// out is the result: own, or a vector borrowed from another step or the input.
	out, own *column.Vector
	errs     []RowError

	seesNulls, lenient bool
	reaches            func(s *step, arg int) bool
	workspace
}

func newStep(f *frame, n *Node) *step {
	own := column.New(n.Type)
	return &step{node: n, frame: f, out: own, own: own}
}

func (s *step) compileFunction(f *function) {
	s.seesNulls, s.lenient, s.reaches = f.seesNulls, f.lenient, f.reaches
	switch {
	case f.control != nil:
		s.run = f.control(s)
	case f.build != nil:
		s.compileArguments(f.build(s.node), false)
	case f.prepare != nil:
		s.compileArguments(perRow(f.prepare(s.node)), true)
	default:
		s.compileArguments(perRow(f.row), true)
	}
}

// compileArguments makes the step evaluate all its arguments and then run compute.
// With bareConstants, a constant argument stays one row long.
func (s *step) compileArguments(compute kernel, bareConstants bool) {
	count := len(s.node.Args)
	s.inputs, s.args, s.masks = make([]*step, count), make([]*column.Vector, count), make([]int, count)
	for i, arg := range s.node.Args {
		if s.args[i] = arg.value; arg.value == nil || !bareConstants {
			s.inputs[i], s.masks[i] = s.frame.compile(arg), -1
		}
	}
	s.run = func(s *step) {
		s.evalArguments()
		compute(s)
		if s.node.guarded {
			for _, failed := range s.errs {
				s.out.SetNull(int(failed.Row))
			}
			s.errs = s.errs[:0]
		}
	}
}

func (s *step) eval() *column.Vector {
	if s.epoch != s.frame.epoch {
		s.epoch, s.rows, s.errs = s.frame.epoch, s.frame.rows, s.errs[:0]
		if s.run(s); len(s.errs) > 1 {
			s.errs = firstForEachRow(s.errs)
		}
	}
	return s.out
}

// evalArguments passes on an argument's errors unless Spark would have stopped at a null before it.
func (s *step) evalArguments() {
	for i, input := range s.inputs {
		if input != nil {
			s.args[i] = input.eval()
		}
	}
	for i, input := range s.inputs {
		if input == nil {
			continue
		}
		for _, failed := range input.errs {
			if s.row = int(failed.Row); s.isReached(i) {
				s.errs = append(s.errs, failed)
			}
		}
	}
}

func (s *step) isReached(arg int) bool {
	if s.reaches != nil {
		return s.reaches(s, arg)
	}
	return s.seesNulls || !s.anyNull(0, arg)
}

// fromTheRight is the order of a function that evaluates its last argument first.
func fromTheRight(s *step, arg int) bool { return !s.anyNull(arg+1, len(s.args)) }

func (s *step) anyNull(start, end int) bool {
	for arg := start; arg < end; arg++ {
		if s.isNull(arg) {
			return true
		}
	}
	return false
}

// adopt evaluates a step of the same frame, or of a child of it, and passes on its errors.
func (s *step) adopt(other *step) *column.Vector {
	result := other.eval()
	for _, failed := range other.errs {
		if other.frame != s.frame {
			failed.Row = other.frame.parentRow(failed.Row)
		}
		s.errs = append(s.errs, failed)
	}
	return result
}

func (s *step) fail(row int, err error) {
	if !s.lenient {
		s.errs = append(s.errs, RowError{int32(row), err})
	}
}

// reset makes the result an empty vector of the step's own.
func (s *step) reset() *column.Vector {
	s.out = s.own
	s.out.Reset()
	return s.out
}

// relist makes the result a list with the rows of shape and other children, copying neither.
func (s *step) relist(shape *column.Vector, children ...*column.Vector) {
	s.view = column.Vector{
		Type: s.node.Type, Layout: shape.Layout, Len: shape.Len, Offsets: shape.Offsets,
		Nulls: append(s.view.Nulls[:0], shape.Nulls...), Children: append(s.view.Children[:0], children...),
	}
	s.out = &s.view
}

func resized[T any](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }

// allocate gives a fixed-width result all its rows, null wherever an argument is, for a loop to fill.
func (s *step) allocate() *column.Vector {
	out := s.reset()
	out.Len = s.rows
	switch out.Layout {
	case column.FloatLayout:
		out.Floats = resized(out.Floats, s.rows)
	case column.DecimalLayout:
		out.Decimals = resized(out.Decimals, s.rows)
	default:
		out.Ints = resized(out.Ints, s.rows)
	}
	for _, arg := range s.args {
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

// reject fails a row of an allocated result, unless it is null and so held no real values.
func (s *step) reject(row int, explain func(*step) error) {
	if s.out.IsNull(row) {
		return
	}
	if s.row = row; !s.lenient {
		s.fail(row, explain(s))
	}
	s.out.SetNull(row)
}

// Limits on what a function may produce.
const (
	largestValue  = 64 << 20
	largestColumn = 1 << 30
)

var (
	errValueTooLarge  = fmt.Errorf("the result would be over %d MB, which is the limit for one value", largestValue>>20)
	errColumnTooLarge = fmt.Errorf("the results for one chunk of rows would be over %d MB, which is the limit", largestColumn>>20)
)

// perRow makes a kernel of a function that computes one row.
func perRow(compute rowFunc) kernel {
	return func(s *step) {
		out := s.reset()
		skipNulls := !s.seesNulls && slices.ContainsFunc(s.args, (*column.Vector).MayHaveNulls)
		for row := range s.rows {
			var err error
			if s.row = row; !skipNulls || !s.anyNull(0, len(s.args)) {
				err = compute(s)
			}
			if len(out.Bytes) > largestColumn || out.Layout == column.ListLayout && out.Size() > largestColumn {
				err = errColumnTooLarge
			}
			if err != nil {
				s.fail(row, err)
			}
			if err != nil || out.Len == row {
				out.Truncate(row)
				out.AppendNull()
			}
		}
	}
}

// These read an argument in the current row.

func (s *step) at(arg int) int          { return s.row & s.masks[arg] }
func (s *step) isNull(arg int) bool     { return s.args[arg].IsNull(s.at(arg)) }
func (s *step) long(arg int) int64      { return s.args[arg].Ints[s.at(arg)] }
func (s *step) int(arg int) int         { return int(s.long(arg)) }
func (s *step) float(arg int) float64   { return s.args[arg].Floats[s.at(arg)] }
func (s *step) bytes(arg int) []byte    { return s.args[arg].BytesAt(s.at(arg)) }
func (s *step) span(arg int) (int, int) { return s.args[arg].Span(s.at(arg)) }

func (s *step) decimal(arg int) (value decimal128.Num, scale int) {
	return s.args[arg].Decimals[s.at(arg)], s.args[arg].Type.Scale
}

// show prints an argument for a message.
func (s *step) show(arg int) string { return excerpt(appendValue(nil, s.args[arg], s.at(arg))) }

// showCall prints the step's operation on the current row's values.
func (s *step) showCall() string {
	return string(appendOperation(nil, s.node.Op, len(s.args), func(dst []byte, i int) []byte { return append(dst, s.show(i)...) }))
}

func (s *step) zone() *time.Location { return s.node.zone }

// These add the current row's result. They return nil so that a rowFunc can end with one.

func (s *step) putLong(value int64) error {
	s.out.AppendInt(value)
	return nil
}

func (s *step) putInt(value int) error { return s.putLong(int64(value)) }

func (s *step) putBool(value bool) error { return s.putLong(bit(value)) }

func (s *step) putFloat(value float64) error {
	s.out.AppendFloat(value)
	return nil
}

func (s *step) putDecimal(value decimal128.Num) error {
	s.out.AppendDecimal(value)
	return nil
}

func (s *step) putBytes(value []byte) error { return s.putAppended(append(s.out.Bytes, value...)) }

func (s *step) putString(value string) error { return s.putAppended(append(s.out.Bytes, value...)) }

// putAppended takes s.out.Bytes with the row's text appended to it.
func (s *step) putAppended(extended []byte) error {
	s.out.Bytes = extended
	s.out.CloseBytes()
	return nil
}

func (s *step) putRow(from *column.Vector, row int) error {
	s.out.AppendRow(from, row)
	return nil
}

// putList ends an array or map of what was added to the result's children.
func (s *step) putList() error {
	s.out.CloseList()
	return nil
}

func bit(value bool) int64 {
	if value {
		return 1
	}
	return 0
}

// sparkError returns an error under the name that Spark gives it.
func sparkError(class, format string, args ...any) error {
	return fmt.Errorf("[%s] %s", class, fmt.Sprintf(format, args...))
}
