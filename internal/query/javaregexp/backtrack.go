package javaregexp

import (
	"errors"
	"slices"
	"unicode/utf8"
)

// The work for one text is counted, not timed, so that a record fails or passes alike on every machine.
const (
	baseSteps    = 10_000_000
	stepsPerByte = 200
	// firstTrySteps are those for each byte, where Go's engine can take over.
	firstTrySteps = 16
	// deepestLoop bounds the rounds of groups that are open at once, each of which takes stack.
	deepestLoop = 100_000
)

// ErrTooSlow says that a search was given up.
var ErrTooSlow = errors.New("the regular expression backtracks too much on this text; " +
	"anchor it, make its repeats possessive (as in a++), or write it without lookaround and back references")

// step matches the rest of a pattern at an offset. If it fails, it leaves the matcher as it found it.
type step func(m *matcher, at int) bool

// piece is a part of a pattern.
type piece struct {
	// before returns the step that matches the piece and then next.
	before func(next step) step
	// set is nil unless the piece is one character.
	set *class
	// least and most count the characters that it can match.
	least, most int
	// starts has the ASCII characters that can be the first that it takes.
	starts asciiSet
}

const unbounded = 1 << 30

// matcher is the state of a search through one text.
type matcher struct {
	text []byte
	// bounds has the start and the end of each group, or -1. opened has the start of each that is not yet closed.
	bounds, opened []int
	loops          []loop
	// lastEnd is the end of the match before. reached is where the last part that was matched alone ended,
	// and target where the lookbehind in hand must.
	lastEnd, reached, target int
	steps, depth             int
}

// loop is the state of a repeated group: how many rounds it has begun, and where the last one did.
type loop struct{ rounds, start int }

// spend reports whether the search may go on.
func (m *matcher) spend() bool {
	m.steps--
	return m.steps > 0
}

// class is a set of characters, with its ASCII in a table.
type class struct {
	ascii asciiSet
	all   charSet
}

// skip returns the offset after the character at an offset, or -1 unless it is in the class.
func (m *matcher) skip(c *class, at int) int {
	if at < len(m.text) && m.text[at] < utf8.RuneSelf {
		if c.ascii[m.text[at]] && m.spend() {
			return at + 1
		}
		return -1
	}
	return m.skipAny(c.all, at)
}

// skipAny is skip without a table.
func (m *matcher) skipAny(set charSet, at int) int {
	r, width := utf8.DecodeRune(m.text[at:])
	if width == 0 || !m.spend() || !set(r) {
		return -1
	}
	return at + width
}

func (m *matcher) back(at int) int {
	_, width := utf8.DecodeLastRune(m.text[:at])
	return at - width
}

func finish(m *matcher, at int) bool {
	m.reached = at
	return true
}

// backtracker is a compiled pattern.
type backtracker struct {
	start         step
	groups, loops int
	names         map[string]int
	// cannotStart has the bytes at which no match can begin.
	cannotStart [256]bool
}

func (b *backtracker) newMatcher() *matcher {
	return &matcher{bounds: make([]int, 2*(b.groups+1)), opened: make([]int, b.groups+1), loops: make([]loop, b.loops)}
}

// begin starts on a text, with so many steps to spend.
func (m *matcher) begin(text []byte, from, steps int) {
	m.text, m.lastEnd, m.steps = text, from, steps
}

// find leaves the first match from an offset on in the matcher's bounds.
func (b *backtracker) find(m *matcher, from int) (bool, error) {
	for i := range m.bounds {
		m.bounds[i] = -1
	}
	for at := from; at <= len(m.text); {
		for at < len(m.text) && b.cannotStart[m.text[at]] {
			at++
		}
		found := b.start(m, at)
		if !m.spend() {
			return false, ErrTooSlow
		}
		if found {
			m.bounds[0], m.bounds[1], m.lastEnd = at, m.reached, m.reached
			return true, nil
		}
		_, width := utf8.DecodeRune(m.text[at:])
		at += max(width, 1)
	}
	return false, nil
}

func oneOf(set charSet) piece {
	c := &class{set.ascii(), set}
	return piece{set: c, least: 1, most: 1, starts: c.ascii, before: func(next step) step {
		return func(m *matcher, at int) bool {
			at = m.skip(c, at)
			return at >= 0 && next(m, at)
		}
	}}
}

// where matches no text, at the places where a test holds.
func where(holds step) piece {
	return piece{before: func(next step) step {
		return func(m *matcher, at int) bool { return holds(m, at) && next(m, at) }
	}}
}

func sequence(parts []piece) piece {
	if len(parts) == 1 {
		return parts[0]
	}
	whole := piece{before: func(next step) step {
		for _, part := range slices.Backward(parts) {
			next = part.before(next)
		}
		return next
	}}
	for _, part := range parts {
		if whole.least == 0 {
			whole.starts.add(&part.starts)
		}
		whole.least = min(whole.least+part.least, unbounded)
		whole.most = min(whole.most+part.most, unbounded)
	}
	return whole
}

func either(choices []piece) piece {
	if len(choices) == 1 {
		return choices[0]
	}
	whole := piece{least: unbounded, before: func(next step) step {
		var steps []step
		for _, choice := range choices {
			steps = append(steps, choice.before(next))
		}
		return func(m *matcher, at int) bool {
			for _, choice := range steps {
				if m.spend() && choice(m, at) {
					return true
				}
			}
			return false
		}
	}}
	for _, choice := range choices {
		whole.starts.add(&choice.starts)
		whole.least, whole.most = min(whole.least, choice.least), max(whole.most, choice.most)
	}
	return whole
}

func capture(group int, body piece) piece {
	return piece{least: body.least, most: body.most, starts: body.starts, before: func(next step) step {
		inner := body.before(func(m *matcher, at int) bool {
			start, end := m.bounds[2*group], m.bounds[2*group+1]
			m.bounds[2*group], m.bounds[2*group+1] = m.opened[group], at
			if next(m, at) {
				return true
			}
			m.bounds[2*group], m.bounds[2*group+1] = start, end
			return false
		})
		return func(m *matcher, at int) bool {
			outer := m.opened[group]
			m.opened[group] = at
			found := inner(m, at)
			m.opened[group] = outer
			return found
		}
	}}
}

// atomic keeps the first way in which body matches.
func atomic(body piece) piece {
	alone := body.before(finish)
	return piece{least: body.least, most: body.most, starts: body.starts, before: func(next step) step {
		return func(m *matcher, at int) bool { return alone(m, at) && next(m, m.reached) }
	}}
}

func lookAhead(body piece, wanted bool) piece {
	alone := body.before(finish)
	return where(func(m *matcher, at int) bool { return alone(m, at) == wanted })
}

// lookBehind tries the nearest start first.
func lookBehind(body piece, wanted bool) piece {
	alone := body.before(func(m *matcher, at int) bool { return at == m.target })
	return where(func(m *matcher, at int) bool {
		outer, found := m.target, false
		m.target = at
		start := at
		for length := 0; !found && length <= body.most && m.spend(); length++ {
			found = length >= body.least && alone(m, start)
			if start == 0 {
				break
			}
			start = m.back(start)
		}
		m.target = outer
		return found == wanted
	})
}

func backReference(group int, f flags) piece {
	anything := charSet(func(rune) bool { return true })
	return piece{most: unbounded, starts: anything.ascii(), before: func(next step) step {
		return func(m *matcher, at int) bool {
			if 2*group >= len(m.bounds) || m.bounds[2*group] < 0 {
				return false
			}
			for _, wanted := range string(m.text[m.bounds[2*group]:m.bounds[2*group+1]]) {
				at = m.skipAny(f.folded(only(wanted)), at)
				if at < 0 {
					return false
				}
			}
			return next(m, at)
		}
	}}
}

// count is a quantifier.
type count struct {
	least, most int
	isLazy      bool
}

// repeat takes the matcher's loop of the given number for its own.
func repeat(body piece, c count, number int) piece {
	whole := piece{least: min(body.least*c.least, unbounded), most: min(body.most*c.most, unbounded)}
	whole.starts = body.starts
	switch {
	case body.set == nil:
		whole.before = func(next step) step { return repeatGroup(body, c, number, next) }
	case c.isLazy:
		whole.before = func(next step) step { return takeFewest(body.set, c, next) }
	default:
		whole.before = func(next step) step { return takeMost(body.set, c, next) }
	}
	return whole
}

func takeFewest(set *class, c count, next step) step {
	return func(m *matcher, at int) bool {
		for taken := 0; at >= 0 && taken <= c.most; at, taken = m.skip(set, at), taken+1 {
			if taken >= c.least && next(m, at) {
				return true
			}
		}
		return false
	}
}

func takeMost(set *class, c count, next step) step {
	return func(m *matcher, at int) bool {
		taken := set.ascii.span(m.text[at:], c.most)
		at, m.steps = at+taken, m.steps-taken
		for ; taken < c.most; taken++ {
			after := m.skip(set, at)
			if after < 0 {
				break
			}
			at = after
		}
		for ; taken >= c.least && m.spend(); at, taken = m.back(at), taken-1 {
			if next(m, at) {
				return true
			}
		}
		return false
	}
}

func repeatGroup(body piece, c count, number int, next step) step {
	var round step
	again := func(m *matcher, at int) bool {
		state := m.loops[number]
		if m.depth == deepestLoop {
			m.steps = 0
		}
		m.loops[number], m.depth = loop{state.rounds + 1, at}, m.depth+1
		found := m.spend() && round(m, at)
		m.loops[number], m.depth = state, m.depth-1
		return found
	}
	decide := func(m *matcher, at int) bool {
		switch state := m.loops[number]; {
		case state.start == at || state.rounds >= c.most: // A round that took no text is the last.
			return next(m, at)
		case state.rounds < c.least:
			return again(m, at)
		case c.isLazy:
			return next(m, at) || again(m, at)
		default:
			return again(m, at) || next(m, at)
		}
	}
	round = body.before(decide)
	return func(m *matcher, at int) bool {
		outer := m.loops[number]
		m.loops[number] = loop{start: -1}
		found := decide(m, at)
		m.loops[number] = outer
		return found
	}
}
