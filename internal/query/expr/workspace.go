package expr

import (
	"time"

	"golang.org/x/text/encoding"

	"lakehouse.example/ingest/internal/query/javaregexp"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
)

// workspace is what a step keeps between rows, so that it neither allocates nor prepares an argument twice.
type workspace struct {
	view    column.Vector
	scratch []byte
	order   []int32
	seen    valueSet

	strings     memo[string]
	patterns    memo[*datetime.Pattern]
	truncations memo[datetime.Unit]
	regexps     memo[*javaregexp.Regexp]
	charsets    memo[encoding.Encoding]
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

// string reads an argument that seldom changes from row to row.
func (s *step) string(arg int) string {
	text, _ := s.strings.get(s.bytes(arg), func(text string) (string, error) { return text, nil })
	return text
}

func (s *step) namedZone(arg int) (*time.Location, error) {
	if zone, ok := datetime.LookupZone(s.bytes(arg)); ok {
		return zone, nil
	}
	return nil, sparkError("INVALID_TIMEZONE", "%s is not a time zone such as 'Europe/Berlin' or '+02:00'", s.show(arg))
}
