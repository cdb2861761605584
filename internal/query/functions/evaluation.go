package functions

import "lakehouse.example/ingest/internal/query/expr"

// always builds the same kernel for every node.
func always(k expr.Kernel) func(*expr.Node) expr.Kernel {
	return func(*expr.Node) expr.Kernel { return k }
}

// fromTheRight is the order of a function that evaluates its last argument first.
func fromTheRight(s *expr.Step, arg int) bool { return !s.AnyNull(arg+1, len(s.Args)) }

// keeping gives each use of a function a T of its own, which lasts from row to row.
func keeping[T any](compute func(*expr.Step, *T) error) func(*expr.Node) expr.RowFunc {
	return func(*expr.Node) expr.RowFunc {
		kept := new(T)
		return func(s *expr.Step) error { return compute(s, kept) }
	}
}

// memo remembers what was made of the last text, which for a constant argument is the only one.
type memo[T any] struct {
	text   string
	value  T
	err    error
	filled bool
}

func (m *memo[T]) get(text []byte, prepare func(string) (T, error)) (T, error) {
	if !m.filled || m.text != string(text) {
		m.text, m.filled = string(text), true
		m.value, m.err = prepare(m.text)
	}
	return m.value, m.err
}
