// Package javaregexp matches Java's regular expressions.
//
// A backtracking engine has the first try, since it is the quicker on most texts. If it takes long, Go's engine
// takes over, whose time is linear in the text. A pattern that Go's cannot match, as with lookaround or a back
// reference, gets much more work from the first, and is then given up.
package javaregexp

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// Regexp is a compiled pattern. It serves one search at a time.
type Regexp struct {
	whole *regexp.Regexp
	// resumed takes one character before the pattern, so that a search from the middle of a text
	// sees what comes before. It is nil when that cannot matter.
	resumed *regexp.Regexp
	// literal is the text to find, if that is all the pattern is.
	literal []byte
	// groups gives Go's number for each of Java's groups, and lineBreaks those of the groups for $.
	groups, lineBreaks []int
	// backtracker is nil for a pattern that only Go's engine takes, as whole is for one that must backtrack.
	backtracker *backtracker
	matcher     *matcher
}

// Compile prepares a pattern.
func Compile(pattern string) (*Regexp, error) {
	r, err := compileLinear(pattern)
	if err != nil {
		return compileBacktracking(pattern)
	}
	if b, err := compileBacktracker(pattern); err == nil && b.groups == r.Groups() {
		r.backtracker, r.matcher = b, b.newMatcher()
	}
	return r, nil
}

func compileBacktracking(pattern string) (*Regexp, error) {
	b, err := compileBacktracker(pattern)
	if err != nil {
		return nil, fmt.Errorf("regular expression %.80q: %w", pattern, err)
	}
	r := &Regexp{backtracker: b, matcher: b.newMatcher()}
	for group := range b.groups + 1 {
		r.groups = append(r.groups, group)
	}
	return r, nil
}

func compileLinear(pattern string) (*Regexp, error) {
	t := translator{rest: pattern}
	r := &Regexp{}
	err := t.translate()
	if err == nil {
		r.whole, err = regexp.Compile(t.out.String())
	}
	if err == nil && t.looksBack {
		r.resumed, err = regexp.Compile("(?s:.)(?:" + t.out.String() + ")")
	}
	if err != nil {
		return nil, err
	}
	for i, name := range r.whole.SubexpNames() {
		if name == lineBreakGroup {
			r.lineBreaks = append(r.lineBreaks, i)
		} else {
			r.groups = append(r.groups, i)
		}
	}
	prefix, complete := r.whole.LiteralPrefix()
	if complete && prefix != "" && r.whole.NumSubexp() == 0 && !t.looksBack {
		r.literal = []byte(prefix)
	}
	return r, nil
}

// explain tells what Java might take from what is malformed in any dialect.
func explain(err *syntax.Error) error {
	switch {
	case err.Code == syntax.ErrInvalidEscape, strings.HasPrefix(strings.ToLower(err.Expr), `\p`):
		return unsupported(fmt.Sprintf("%.40s", err.Expr),
			`name a category such as \p{L}, a script such as \p{IsLatin}, or a character such as \x01`)
	default:
		return fmt.Errorf("%s: %.40s", err.Code, err.Expr)
	}
}

// Groups returns how many groups the pattern captures.
func (r *Regexp) Groups() int { return len(r.groups) - 1 }

// Matches reports whether the pattern is found anywhere in text.
func (r *Regexp) Matches(text []byte) (bool, error) {
	search := r.Search(text, 0)
	found := search.Next()
	return found, search.Err
}

// Search finds one match after another in a text, as Java's Matcher does.
type Search struct {
	regexp *Regexp
	text   []byte
	from   int
	// Start and End bound the current match.
	Start, End int
	bounds     []int
	// Err is set once Next is false because the search was given up.
	Err error
	// backtracks is set while the backtracker is on it.
	backtracks bool
}

// Search starts a search at a byte offset.
func (r *Regexp) Search(text []byte, from int) Search {
	if r.whole == nil {
		r.matcher.begin(text, from, baseSteps+stepsPerByte*len(text))
	} else if r.matcher != nil {
		r.matcher.begin(text, from, firstTrySteps*(len(text)+8))
	}
	return Search{regexp: r, text: text, from: from, backtracks: r.backtracker != nil}
}

// Next moves to the next match, if there is one. Unlike in Go, it may be empty and touch the last.
func (s *Search) Next() bool {
	if s.from > len(s.text) || !s.find() {
		return false
	}
	s.from = s.End
	if s.Start == s.End {
		_, width := utf8.DecodeRune(s.text[s.End:])
		s.from += max(width, 1)
	}
	return true
}

func (s *Search) find() bool {
	r := s.regexp
	if r.literal != nil {
		at := bytes.Index(s.text[s.from:], r.literal)
		s.Start, s.End = s.from+at, s.from+at+len(r.literal)
		return at >= 0
	}
	if s.backtracks {
		if found := s.backtrack(); s.Err == nil || r.whole == nil {
			return found
		}
		s.backtracks, s.Err = false, nil
	}
	engine, base := r.whole, s.from
	if r.resumed != nil && s.from > 0 {
		_, width := utf8.DecodeLastRune(s.text[:s.from])
		engine, base = r.resumed, s.from-width
	}
	s.bounds = engine.FindSubmatchIndex(s.text[base:])
	if s.bounds == nil {
		return false
	}
	if engine == r.resumed {
		_, width := utf8.DecodeRune(s.text[base+s.bounds[0]:])
		s.bounds[0] += width
	}
	end := s.bounds[1]
	for _, group := range r.lineBreaks {
		start := s.bounds[2*group]
		if start >= 0 {
			end = min(end, start)
		}
	}
	for i, bound := range s.bounds {
		s.bounds[i] = base + min(max(bound, 0), end)
	}
	s.Start, s.End = s.bounds[0], s.bounds[1]
	return true
}

func (s *Search) backtrack() (found bool) {
	found, s.Err = s.regexp.backtracker.find(s.regexp.matcher, s.from)
	s.bounds = s.regexp.matcher.bounds
	s.Start, s.End = s.bounds[0], s.bounds[1]
	return found
}

// Group returns the text of a group of the current match, which is empty if it took no part.
func (s *Search) Group(group int) []byte {
	if group == 0 {
		return s.text[s.Start:s.End]
	}
	if !s.backtracks {
		group = s.regexp.groups[group]
	}
	return s.text[max(s.bounds[2*group], 0):max(s.bounds[2*group+1], 0)]
}

// Expand appends a replacement for the current match, in which $1 and ${name} are groups and \ escapes.
func (s *Search) Expand(dst, replacement []byte) ([]byte, error) {
	for rest := replacement; len(rest) > 0; {
		switch {
		case rest[0] == '$':
			group, after := s.regexp.reference(rest[1:])
			if group < 0 {
				return nil, fmt.Errorf(`the replacement %.80q has a $ that names no group; write \$ for the character`,
					replacement)
			}
			dst, rest = append(dst, s.Group(group)...), after
		case rest[0] != '\\':
			dst, rest = append(dst, rest[0]), rest[1:]
		case len(rest) == 1:
			return nil, fmt.Errorf(`the replacement %.80q ends with a \`, replacement)
		default:
			dst, rest = append(dst, rest[1]), rest[2:]
		}
	}
	return dst, nil
}

// reference reads {name}, or as many digits as make the number of a group. It returns -1 for neither.
func (r *Regexp) reference(text []byte) (group int, rest []byte) {
	name, rest, closed := bytes.Cut(text, []byte{'}'})
	if closed && text[0] == '{' {
		return r.groupNamed(string(name[1:])), rest
	}
	for group = -1; len(text) > 0 && text[0]-'0' < 10; text = text[1:] {
		longer := max(group, 0)*10 + int(text[0]-'0')
		if longer > r.Groups() {
			break
		}
		group = longer
	}
	return group, text
}

func (r *Regexp) groupNamed(name string) int {
	if r.whole == nil {
		return cmp.Or(r.backtracker.names[name], -1)
	}
	return slices.Index(r.groups, r.whole.SubexpIndex(name))
}
