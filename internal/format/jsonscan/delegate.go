package jsonscan

import (
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// delegated stands for a node's kind once a Delegate reads its values, so that no fast path takes them.
const delegated = ^schema.Kind(0)

// Delegate adds a value to v in a scanner's place, and returns its length. text starts with the value, which
// is not null, and runs to the record's end. Its syntax has not been checked.
type Delegate func(v *column.Vector, text []byte) (length int, err error)

// Delegate hands over the values of a wanted column, or of the field or element that further indexes lead to.
func (s *Scanner) Delegate(read Delegate, indexes ...int) {
	n := s.root
	for _, index := range indexes {
		n = n.children[index]
	}
	n.kind, n.delegate = delegated, read
}

// Convert is Delegate for a function that wants just the value, and a valid one.
func (s *Scanner) Convert(convert func(v *column.Vector, value []byte) error, indexes ...int) {
	s.Delegate(func(v *column.Vector, text []byte) (int, error) {
		start := len(s.data) - len(text)
		end := s.skip(start, 0)
		if end == failed {
			return 0, s.err
		}
		return end - start, convert(v, text[:end-start])
	}, indexes...)
}

func (s *Scanner) delegate(i int, n *node, v *column.Vector) int {
	length, err := n.delegate(v, s.data[i:])
	if err != nil {
		return s.reject(n, err)
	}
	return i + length
}

// AppendValue converts a valid value that is not null, as the scanner would have for a column that is not nested.
func (s *Scanner) AppendValue(v *column.Vector, value []byte) error { return s.appendToken(v, value) }

// AppendLeading is Append for the object that starts text, whatever follows it. It returns the object's length.
func (s *Scanner) AppendLeading(columns []*column.Vector, row int, text []byte) (length int, err error) {
	s.load(text)
	i := s.space(0)
	if s.at(i) == '{' {
		i = s.object(i, s.root, columns, row)
	} else {
		i = s.expected(i, "an object")
	}
	if i == failed {
		truncateAll(columns, row)
		return 0, s.err
	}
	return i, nil
}

// Check returns the first fault of syntax in a record, if it has one.
func Check(record []byte) error {
	var l lexer
	l.load(record)
	end := l.skip(l.space(0), 0)
	if end != failed && l.space(end) < len(record) {
		l.expected(l.space(end), "the end of the record")
	}
	return l.err
}
