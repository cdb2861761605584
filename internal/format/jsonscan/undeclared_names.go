package jsonscan

import "strings"

// mostJudgedKeys bounds the memory for data that uses values as keys.
const mostJudgedKeys = 10_000

// AppendUndeclaredNames appends the top-level names in a record that the schema does not declare.
// For a record that is no valid object it appends none.
func (s *Scanner) AppendUndeclaredNames(names []string, record []byte) []string {
	s.load(record)
	before, i := len(names), s.space(0)
	if s.at(i) != '{' {
		return names
	}
	i, more := s.firstItem(i, '}')
	for more {
		key, value := s.memberKey(i)
		if value == failed {
			return names[:before]
		}
		if name := s.undeclaredName(key); name != "" {
			names = append(names, name)
		}
		i, more = s.nextItem(s.skip(value, 0), '}')
	}
	if i == failed {
		return names[:before]
	}
	return names
}

// undeclaredName is empty for the key of a declared field.
func (s *Scanner) undeclaredName(key []byte) string {
	name, isJudged := s.judgedKeys[string(key)]
	if isJudged {
		return name
	}
	s.text = appendUnescaped(s.text[:0], key)
	if field, _ := matchName(s.root.declared, s.text); field < 0 {
		name = strings.ToValidUTF8(string(s.text), "\uFFFD")
	}
	if s.judgedKeys == nil || len(s.judgedKeys) == mostJudgedKeys {
		s.judgedKeys = map[string]string{}
	}
	s.judgedKeys[string(key)] = name
	return name
}
