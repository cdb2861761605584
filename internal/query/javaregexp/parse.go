package javaregexp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// parser compiles a pattern that Go's engine cannot match. After its first error it sees the end of the pattern.
type parser struct {
	translator
	backtracker
	depth int
	err   error
}

func compileBacktracker(pattern string) (*backtracker, error) {
	p := &parser{translator: translator{rest: pattern}, backtracker: backtracker{names: map[string]int{}}}
	whole := p.alternatives()
	if p.rest != "" {
		p.fail(errors.New("a ) closes nothing"))
	}
	if p.err != nil {
		return nil, p.err
	}
	p.start = whole.before(finish)
	for c, starts := range whole.starts {
		p.cannotStart[c] = !starts && whole.least > 0
	}
	return &p.backtracker, nil
}

func (p *parser) fail(err error) {
	if err != nil {
		p.err, p.rest = cmp.Or(p.err, err), ""
	}
}

// nest counts a level of nesting until the function that it returns is called.
func (p *parser) nest() (leave func()) {
	const deepest = 1000
	p.depth++
	if p.depth > deepest {
		p.fail(fmt.Errorf("it is nested over %d deep, which is the limit", deepest))
	}
	return func() { p.depth-- }
}

var comments = regexp.MustCompile(`^(?:[ \t\n\v\f\r]+|#.*)+`)

func (p *parser) skipComments() {
	if p.comments {
		p.cut(comments.FindString(p.rest))
	}
}

func (p *parser) alternatives() piece {
	choices := []piece{p.sequence()}
	for p.cut("|") {
		choices = append(choices, p.sequence())
	}
	return either(choices)
}

func (p *parser) sequence() piece {
	var parts []piece
	for p.skipComments(); p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')'; p.skipComments() {
		before := len(parts)
		if p.cut(`\Q`) {
			for _, r := range p.quoted() {
				parts = append(parts, oneOf(p.folded(only(r))))
			}
		} else {
			parts = append(parts, p.atom())
		}
		if last := len(parts) - 1; last >= before {
			parts[last] = p.repeated(parts[last])
		}
	}
	return sequence(parts)
}

// quoted parses what follows \Q.
func (p *parser) quoted() (text string) {
	text, p.rest, _ = strings.Cut(p.rest, `\E`)
	return text
}

func (p *parser) repeated(body piece) piece {
	var c count
	p.skipComments()
	switch {
	case p.cut("*"):
		c = count{most: unbounded}
	case p.cut("+"):
		c = count{least: 1, most: unbounded}
	case p.cut("?"):
		c = count{most: 1}
	case p.cut("{"):
		c = p.counts()
	default:
		return body
	}
	c.isLazy = p.cut("?")
	p.loops++
	if !c.isLazy && p.cut("+") {
		return atomic(repeat(body, c, p.loops-1))
	}
	return repeat(body, c, p.loops-1)
}

// counts parses what follows a {.
func (p *parser) counts() count {
	written := repetition.FindString(p.rest)
	p.cut(written)
	first, second, isRange := strings.Cut(strings.TrimSuffix(written, "}"), ",")
	least, err := strconv.Atoi(first)
	most := least
	if isRange && err == nil {
		most, err = strconv.Atoi(cmp.Or(second, strconv.Itoa(unbounded)))
	}
	if err != nil || least > most || least > unbounded {
		p.fail(errNoCount)
	}
	return count{least: least, most: min(most, unbounded)}
}

func (p *parser) atom() piece {
	f := p.flags
	switch {
	case p.cut("("):
		return p.group()
	case p.cut("["):
		return oneOf(p.class())
	case p.cut("."):
		return oneOf(func(r rune) bool { return f.dotAll || !f.endsLine(r) })
	case f.multiline && p.cut("^"):
		return where(f.startsLine)
	case p.cut("^") || p.cut(`\A`):
		return where(func(_ *matcher, at int) bool { return at == 0 })
	case p.cut("$"):
		return where(f.atLineEnd)
	case p.cut(`\Z`):
		f.multiline = false
		return where(f.atLineEnd)
	case p.cut(`\z`):
		return where(func(m *matcher, at int) bool { return at == len(m.text) })
	case p.cut(`\G`):
		return where(func(m *matcher, at int) bool { return at == m.lastEnd })
	case p.cut(`\b`):
		return where(atWordEdge)
	case p.cut(`\B`):
		return where(func(m *matcher, at int) bool { return !atWordEdge(m, at) })
	case p.cut(`\R`):
		p.rest = `(?:\r\n|\v)` + p.rest
		return p.atom()
	case strings.ContainsAny(p.rest[:1], "*+?{"):
		p.fail(fmt.Errorf(`a %s repeats nothing; write \%[1]s for the character`, p.rest[:1]))
	case referenceForm.MatchString(p.rest):
		return backReference(p.reference(), f)
	}
	r, set := p.character()
	if set == nil {
		set = f.folded(only(r))
	}
	return oneOf(set)
}

var referenceForm = regexp.MustCompile(`^\\(?:([1-9])|k<(\w+)>)`)

// reference takes as many digits as make the number of a group that has been opened.
func (p *parser) reference() int {
	parts := referenceForm.FindStringSubmatch(p.rest)
	p.cut(parts[0])
	if name := parts[2]; name != "" {
		if p.names[name] == 0 {
			p.fail(fmt.Errorf(`no group before \k<%s> has that name`, name))
		}
		return p.names[name]
	}
	group := int(parts[1][0] - '0')
	for p.rest != "" && p.rest[0]-'0' < 10 && 10*group+int(p.rest[0]-'0') <= p.groups {
		group = 10*group + int(p.next()-'0')
	}
	return group
}

var groupName = regexp.MustCompile(`^\?<([a-zA-Z][a-zA-Z0-9]*)>`)

// group parses what follows a (.
func (p *parser) group() piece {
	switch {
	case p.cut("?="):
		return lookAhead(p.body(p.flags), true)
	case p.cut("?!"):
		return lookAhead(p.body(p.flags), false)
	case p.cut("?<="):
		return lookBehind(p.body(p.flags), true)
	case p.cut("?<!"):
		return lookBehind(p.body(p.flags), false)
	case p.cut("?>"):
		return atomic(p.body(p.flags))
	}
	if parts := flagGroup.FindStringSubmatch(p.rest); parts != nil {
		outer := p.flags
		p.cut(parts[0])
		p.fail(p.set(parts[1], parts[2]))
		if parts[3] == ")" {
			return sequence(nil)
		}
		return p.body(outer)
	}
	p.groups++
	number := p.groups
	if parts := groupName.FindStringSubmatch(p.rest); parts != nil {
		p.cut(parts[0])
		if p.names[parts[1]] != 0 {
			p.fail(fmt.Errorf("two groups are named %s", parts[1]))
		}
		p.names[parts[1]] = number
	}
	return capture(number, p.body(p.flags))
}

// body parses the rest of a group, and then goes back to the flags outside it.
func (p *parser) body(outer flags) piece {
	defer p.nest()()
	body := p.alternatives()
	if !p.cut(")") {
		p.fail(errors.New("a ( is not closed"))
	}
	p.flags = outer
	return body
}

// splitsBreak reports whether an offset is inside \r\n.
func (f flags) splitsBreak(m *matcher, at int) bool {
	return !f.unixLines && at > 0 && bytes.HasPrefix(m.text[at-1:], []byte("\r\n"))
}

func (f flags) startsLine(m *matcher, at int) bool {
	before, _ := utf8.DecodeLastRune(m.text[:at])
	return at < len(m.text) && (at == 0 || f.endsLine(before) && !f.splitsBreak(m, at))
}

func (f flags) atLineEnd(m *matcher, at int) bool {
	r, width := utf8.DecodeRune(m.text[at:])
	if f.splitsBreak(m, at+width) {
		width++
	}
	return width == 0 || f.endsLine(r) && !f.splitsBreak(m, at) && (f.multiline || at+width == len(m.text))
}

func atWordEdge(m *matcher, at int) bool {
	isWord := func(i int) bool {
		return i >= 0 && i < len(m.text) && (m.text[i]-'0' < 10 || (m.text[i]|0x20)-'a' < 26 || m.text[i] == '_')
	}
	return isWord(at-1) != isWord(at)
}
