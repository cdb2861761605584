package jsonscan

import "iter"

// Items yields the names and values of an object, or the elements of an array.
// It yields nothing for any other text, valid or not.
func Items(value []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		var s Scanner
		s.load(value)
		if s.skip(s.space(0), 0) == failed && (!s.loadRequoted(value) || s.skip(s.space(0), 0) == failed) {
			return
		}
		start := s.space(0)
		if s.at(start) != '{' && s.at(start) != '[' {
			return
		}
		for member := range s.items(start) {
			if !yield(string(appendUnescaped(nil, member.key)), s.data[member.start:member.end]) {
				return
			}
		}
	}
}

// Unquote returns the meaning of a string that Items gave.
func Unquote(value []byte) []byte { return appendUnescaped(nil, value[1:len(value)-1]) }
