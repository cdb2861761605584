package javaregexp

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// charSet is a set of characters, for a pattern that backtracks.
type charSet func(rune) bool

func only(wanted rune) charSet { return func(r rune) bool { return r == wanted } }

func (s charSet) inverse() charSet { return func(r rune) bool { return !s(r) } }

func union(sets []charSet) charSet {
	return func(r rune) bool { return slices.ContainsFunc(sets, func(s charSet) bool { return s(r) }) }
}

// asciiSet says which ASCII characters a set has.
type asciiSet [utf8.RuneSelf]bool

func (s charSet) ascii() (table asciiSet) {
	for r := range table {
		table[r] = s(rune(r))
	}
	return table
}

func (s *asciiSet) add(other *asciiSet) {
	for r, has := range other {
		s[r] = s[r] || has
	}
}

// span counts the bytes at the start of text that are in the set, up to a limit.
func (s *asciiSet) span(text []byte, limit int) int {
	text = text[:min(len(text), limit)]
	for i, c := range text {
		if c >= utf8.RuneSelf || !s[c] {
			return i
		}
	}
	return len(text)
}

// folded adds the other cases of a set's letters, if the flags say so.
func (f flags) folded(s charSet) charSet {
	if !f.foldCase {
		return s
	}
	return func(r rune) bool {
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			if (f.unicodeCase || max(r, other) < utf8.RuneSelf) && s(other) {
				return true
			}
		}
		return s(r)
	}
}

func (f flags) endsLine(r rune) bool {
	return r == '\n' || !f.unixLines && strings.ContainsRune("\r\u0085\u2028\u2029", r)
}

// class parses what follows a [.
func (p *parser) class() charSet {
	defer p.nest()()
	isNegated := p.cut("^")
	// The class is what none of the operands of && lacks.
	var members, lacking []charSet
	endOperand := func() {
		if members != nil {
			lacking, members = append(lacking, union(members).inverse()), nil
		}
	}
	for first := true; first || !p.cut("]"); first = false {
		switch {
		case p.rest == "":
			p.fail(errors.New("a [ is not closed"))
			return only(0)
		case p.cut("["):
			members = append(members, p.class())
		case p.cut("&&"):
			endOperand()
		default:
			members = append(members, p.classMember())
		}
		p.skipComments()
	}
	endOperand()
	if isNegated {
		return union(lacking)
	}
	return union(lacking).inverse()
}

func (p *parser) classMember() charSet {
	if p.cut(`\Q`) {
		quoted := p.quoted()
		return p.folded(func(r rune) bool { return strings.ContainsRune(quoted, r) })
	}
	low, set := p.character()
	if set != nil {
		return set
	}
	high := low
	if !strings.HasPrefix(p.rest, "-]") && !strings.HasPrefix(p.rest, "-[") && p.cut("-") {
		high, set = p.character()
		if set != nil || high < low {
			p.fail(errors.New("a range of characters must ascend"))
		}
	}
	return p.folded(func(r rune) bool { return r >= low && r <= high })
}

// character parses one character, or else an escape that stands for a set of them.
func (p *parser) character() (rune, charSet) {
	switch {
	case !p.cut(`\`):
		return p.next(), nil
	case p.cut("c"):
		return p.next() ^ 64, nil
	case strings.HasPrefix(p.rest, "H") || strings.HasPrefix(p.rest, "V"):
		positive := parser{translator: translator{rest: `\` + string(unicode.ToLower(p.next()))}}
		_, set := positive.character()
		return 0, set.inverse()
	}
	// Go knows the same escapes under other names.
	p.out.Reset()
	p.fail(p.escape(false))
	parsed, err := syntax.Parse(p.out.String(), syntax.Perl)
	detail, isMalformed := errors.AsType[*syntax.Error](err)
	switch {
	case isMalformed:
		p.fail(explain(detail))
	case parsed.Op == syntax.OpLiteral && len(parsed.Rune) == 1:
		return parsed.Rune[0], nil
	case parsed.Op == syntax.OpCharClass:
		return 0, p.named(inRanges(parsed.Rune))
	default:
		p.fail(unsupported("the escape "+p.out.String()+" in this place", "write the characters themselves"))
	}
	return 0, nil
}

// named folds a set such as \p{Lower}. One such as \W has both cases already.
func (p *parser) named(set charSet) charSet {
	if strings.Contains(p.out.String(), "^") || strings.HasPrefix(p.out.String(), `\P`) {
		return set
	}
	return p.folded(set)
}

// inRanges takes the first and the last character of each range, ascending.
func inRanges(ends []rune) charSet {
	return func(r rune) bool {
		at, isEnd := slices.BinarySearch(ends, r)
		return isEnd || at%2 == 1
	}
}
