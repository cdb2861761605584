package jsonscan

import (
	"iter"

	"lakehouse.example/ingest/internal/value/schema"
)

// item is a member of an object or an element of an array, in a record known to be valid.
type item struct {
	// key still has its escapes.
	key        []byte
	start, end int
}

func (s *Scanner) items(start int) iter.Seq[item] {
	return func(yield func(item) bool) {
		closer := s.at(start) + 2
		for i, more := s.firstItem(start, closer); more; {
			next := item{start: i}
			if closer == '}' {
				next.key, next.start = s.memberKey(i)
			}
			next.end = s.skip(next.start, 0)
			if !yield(next) {
				return
			}
			i, more = s.nextItem(next.end, closer)
		}
	}
}

// AppendUndeclared appends, as a JSON object, the fields that the schema does not
// declare in the record that Append has just accepted. Nested ones keep their
// place. If there are none it appends nothing.
func (s *Scanner) AppendUndeclared(dst []byte) []byte {
	return s.appendUndeclared(dst, s.space(0), schema.StructOf(s.root.declared...))
}

func (s *Scanner) appendUndeclared(dst []byte, start int, t schema.Type) []byte {
	opener := s.at(start)
	fits := opener == '[' && t.Kind == schema.Array ||
		opener == '{' && (t.Kind == schema.Struct || t.Kind == schema.Map)
	if !fits {
		return dst
	}
	before, found := len(dst), false
	dst = append(dst, opener)
	for member := range s.items(start) {
		mark := len(dst)
		if opener == '{' {
			dst = append(append(append(dst, '"'), member.key...), `":`...)
		}
		valueAt := len(dst)
		if field := s.declaredField(start, member.key, t); field < 0 {
			dst = append(dst, s.data[member.start:member.end]...)
		} else {
			dst = s.appendUndeclared(dst, member.start, t.Fields[field].Type)
		}
		switch {
		case len(dst) > valueAt:
			dst, found = append(dst, ','), true
		case opener == '[':
			dst = append(dst, "null,"...) // The later elements keep their indexes.
		default:
			dst = dst[:mark]
		}
	}
	if !found {
		return dst[:before]
	}
	dst[len(dst)-1] = opener + 2
	return dst
}

// declaredField returns which of t's fields takes an item of the value at start, or -1.
func (s *Scanner) declaredField(start int, key []byte, t schema.Type) int {
	if t.Kind != schema.Struct {
		return len(t.Fields) - 1
	}
	s.text = appendUnescaped(s.text[:0], key)
	field, exact := matchName(t.Fields, s.text)
	if field < 0 || exact {
		return field
	}
	for member := range s.items(start) {
		s.text = appendUnescaped(s.text[:0], member.key)
		if string(s.text) == t.Fields[field].Name {
			return -1
		}
	}
	return field
}

// Names lists the dotted names of the fields in the record that Append has just accepted.
func (s *Scanner) Names() []string { return s.appendNames(nil, s.space(0), "") }

func (s *Scanner) appendNames(names []string, start int, prefix string) []string {
	for member := range s.items(start) {
		name := prefix + string(appendUnescaped(nil, member.key))
		names = append(names, name)
		if s.at(member.start) == '{' {
			names = s.appendNames(names, member.start, name+".")
		}
	}
	return names
}
