package jsonscan

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// step is the text that leads up to a value, such as `,"amount": `, as it was
// once seen. Steps link to those that followed them, so that in the usual record
// each key costs two word compares and no lookup.
type step struct {
	// words and masks hold the first 16 bytes of text.
	words, masks [2]uint64
	// long is set when the words are not proof: the text goes on, or could span two records.
	long bool
	// loose is set when the key differs from its field's name in letter case or spaces.
	loose bool
	// target is the wanted field, or nil.
	target *node
	// next is the likeliest step to follow, and other the one before it.
	next, other *step
	text        []byte
	landmark
}

// never is the step that matches nothing.
var never = &step{words: [2]uint64{1}, landmark: landmark{mask: unmatchable}}

func newStep(text []byte) *step {
	st := &step{text: bytes.Clone(text), next: never, other: never}
	var head, mask [16]byte
	for i := range copy(head[:], text) {
		mask[i] = 0xff
	}
	for i := range st.words {
		st.words[i] = binary.LittleEndian.Uint64(head[8*i:])
		st.masks[i] = binary.LittleEndian.Uint64(mask[8*i:])
	}
	st.long = len(text) > len(head) || slices.Min(text) < ' '
	return st
}

func (st *step) startsAt(c cursor, i int) bool {
	return (c.word(i)&st.masks[0]^st.words[0])|(c.word(i+8)&st.masks[1]^st.words[1]) == 0
}

// object reads the object at i into row of vectors, which follow n's children.
func (s *Scanner) object(i int, n *node, vectors []*column.Vector, row int) int {
	c, previous, filled := s.cursor, n.start, 0
	n.loose = n.loose[:0]
	for {
		st := previous.next
		if st.startsAt(c, i) && (!st.long || bytes.HasPrefix(s.data[i:], st.text)) {
			i += len(st.text)
		} else {
			if c.at(i) == '}' {
				i++
				break
			}
			st, i = s.findStep(i, n, previous)
			if st == nil {
				break
			}
		}
		previous = st
		if c.at(i) <= ' ' {
			i = s.space(i)
		}
		// The commonest unwanted values are passed over here, to spare a call.
		switch first := uint32(c.word(i)); {
		case st.target != nil && !st.loose:
			v := vectors[st.target.index]
			if v.Len == row {
				filled++
			} else {
				v.Truncate(row) // Of two equal keys, the last wins.
			}
			i = s.field(i, st.target, v)
		case st.loose:
			n.loose = append(n.loose, looseMatch{st.target, i})
			i = s.skip(i, n.depth)
		case byte(first) == '"':
			i = c.plainText(i + 1)
			if c.at(i) == '"' {
				i++
			} else {
				i = s.stringEnd(i)
			}
		case byte(first)-'1' < 9:
			if end := c.digitsEnd(i); c.at(end) == ',' {
				i = end
			} else {
				i = s.skipNumber(i)
			}
		case first == nullWord || first == trueWord:
			i += len("null")
		case byte(first) == 'f' && uint32(c.word(i+1)) == falseTail:
			i += len("false")
		default:
			i = s.skip(i, n.depth)
		}
		if i == failed {
			return failed
		}
	}
	if i == failed || (filled < len(vectors) || n.hasRequired) && !s.complete(n, vectors, row) {
		return failed
	}
	return i
}

// mostSteps bounds what an object with ever new keys can make the scanner remember.
const (
	mostSteps   = 1024
	longestStep = 256
)

// findStep reads the text before the next value when the prediction was wrong.
// With no step, the object has ended or is not valid.
func (s *Scanner) findStep(start int, n *node, previous *step) (*step, int) {
	st := previous.other
	if st.startsAt(s.cursor, start) && bytes.HasPrefix(s.data[start:], st.text) {
		return st, start + len(st.text)
	}
	var i int
	var more bool
	if previous == n.start {
		i, more = s.firstItem(start, '}')
	} else {
		i, more = s.nextItem(start, '}')
	}
	if !more {
		return nil, i
	}
	key, i := s.memberKey(i)
	if i == failed {
		return nil, failed
	}
	text := s.data[start:i]
	st = n.steps[string(text)]
	if st == nil {
		st = n.unremembered
		if len(n.steps) < mostSteps && len(text) <= longestStep {
			st = newStep(text)
			n.steps[string(text)] = st
		}
		s.text = appendUnescaped(s.text[:0], key)
		st.target, st.loose = n.match(s.text, s.strict)
		if st != n.unremembered {
			n.addLandmark(st)
		}
	}
	if st != n.unremembered {
		previous.next, previous.other = st, previous.next
	}
	return st, i
}

// match finds the wanted field that a key names.
func (n *node) match(key []byte, exactOnly bool) (target *node, loose bool) {
	index, exact := matchName(n.declared, key)
	if index < 0 || exactOnly && !exact {
		return nil, false
	}
	for _, child := range n.children {
		if child.name == n.declared[index].Name {
			return child, !exact
		}
	}
	return nil, false
}

// matchName returns the field with the key's name, or else with that name in
// another letter case or between spaces, or else -1.
func matchName(fields []schema.Field, key []byte) (index int, exact bool) {
	index = slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == string(key) })
	if index >= 0 {
		return index, true
	}
	key = bytes.TrimSpace(key)
	isAlike := func(f schema.Field) bool { return bytes.EqualFold([]byte(strings.TrimSpace(f.Name)), key) }
	return slices.IndexFunc(fields, isAlike), false
}

// looseMatch is a value that counts only if no key in its object has the field's exact name.
type looseMatch struct {
	target *node
	start  int
}

// complete gives a value to the fields that no key named exactly, and enforces NOT NULL.
func (s *Scanner) complete(n *node, vectors []*column.Vector, row int) bool {
	for _, match := range slices.Backward(n.loose) {
		v := vectors[match.target.index]
		if v.Len == row && s.field(match.start, match.target, v) == failed {
			return false
		}
	}
	for index, v := range vectors {
		if v.Len == row {
			v.AppendNull()
		}
		child := n.children[index]
		if child.required && v.IsNull(row) && !s.strict {
			s.reject(child, cell.ErrRequired)
			return false
		}
	}
	return true
}
