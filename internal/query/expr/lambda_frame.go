package expr

import "lakehouse.example/ingest/internal/value/column"

// Lambda evaluates a body once for many values of its variables.
type Lambda struct {
	// Values has a vector for each variable, to which the function appends a value for each call of Add.
	Values []*column.Vector
	// frame has a row for each value, whose parent is the row that the value came from.
	frame *frame
	body  *Step
}

// CompileLambda prepares the argument of a Control that is a lambda.
func (s *Step) CompileLambda(arg int) *Lambda {
	n, f := s.Node.Args[arg], s.frame.child()
	l, last := &Lambda{frame: f}, len(n.Args)-1
	f.variables = n.Args[:last]
	for _, variable := range f.variables {
		bound := newStep(f, variable)
		bound.run = func(*Step) {}
		f.steps[f.program.identify(variable)] = bound
		l.Values = append(l.Values, bound.Out)
	}
	l.body = f.compile(n.Args[last])
	return l
}

// Reset forgets the values.
func (l *Lambda) Reset() {
	l.frame.selection = l.frame.selection[:0]
	for _, values := range l.Values {
		values.Reset()
	}
}

// Add says that the next values of the variables belong to a row of the step. Rows come in ascending order.
func (l *Lambda) Add(row int32) { l.frame.selection = append(l.frame.selection, row) }

// Rows returns the rows that were added.
func (l *Lambda) Rows() []int32 { return l.frame.selection }

// Eval returns the body's result for each of the values, and the places among them that failed.
func (l *Lambda) Eval() (*column.Vector, []RowError) {
	l.frame.open(false)
	results := l.body.eval()
	return results, l.body.errs
}

// EvalFor is Eval, but a failure fails the row of s that the values belong to.
func (l *Lambda) EvalFor(s *Step) *column.Vector {
	l.frame.open(false)
	return s.adopt(l.body)
}
