package datetime

import (
	"fmt"
	"slices"
	"strings"
)

// Pattern is one of Spark's date patterns, such as "yyyy-MM-dd HH:mm:ss". It is safe for concurrent use.
type Pattern struct {
	text  string
	items []item
	// unparsable is a letter that may only be used to print, or zero.
	unparsable byte
	// namesZone is set by z, which may only be used to read.
	namesZone bool
}

// item is a run of one pattern letter, literal text, or an optional section.
type item struct {
	letter byte
	count  int
	// literal and section belong to the letters ' and [.
	literal string
	section []item
	// reserved is how many digits a number must leave for the fixed-width numbers that touch it.
	reserved int
}

// longestRun says how often each letter may repeat.
var longestRun = map[byte]int{
	'G': 4, 'y': 6, 'D': 3, 'M': 4, 'L': 4, 'd': 2, 'Q': 4, 'q': 4, 'E': 4, 'a': 1,
	'h': 2, 'K': 2, 'k': 2, 'H': 2, 'm': 2, 's': 2, 'S': 9, 'V': 2, 'z': 3, 'O': 4, 'X': 5, 'x': 5, 'Z': 5,
}

const deepestSection = 20

// CompilePattern checks a pattern and prepares it for use.
func CompilePattern(pattern string) (*Pattern, error) {
	p := &Pattern{text: pattern}
	items, _, err := p.compile(pattern, 0)
	if err != nil {
		return nil, fmt.Errorf("date pattern %q: %w", pattern, err)
	}
	p.items = items
	return p, nil
}

func (p *Pattern) String() string { return p.text }

// CheckParsable returns an error if the pattern can only print.
func (p *Pattern) CheckParsable() error {
	if p.unparsable != 0 {
		return fmt.Errorf("date pattern %q: %c can print a date but not read one", p.text, p.unparsable)
	}
	return nil
}

// CheckPrintable returns an error if the pattern can only read.
func (p *Pattern) CheckPrintable() error {
	if p.namesZone {
		return fmt.Errorf(
			"date pattern %q: printing z is not supported, since zone names vary with the JVM: use XXX or VV", p.text)
	}
	return nil
}

// compile reads items up to the end of the text or of the optional section.
func (p *Pattern) compile(text string, depth int) (items []item, rest string, err error) {
	for text != "" && text[0] != ']' {
		next := item{letter: text[0]}
		c := text[0]
		switch {
		case c == '[' && depth == deepestSection:
			err = fmt.Errorf("optional sections are nested over %d deep", deepestSection)
		case c == '[':
			next.section, text, err = p.compile(text[1:], depth+1)
		case c == '\'':
			next.literal, text, err = quoted(text[1:])
		case c == '{' || c == '}' || c == '#':
			err = fmt.Errorf("%c is reserved; put it in single quotes", c)
		case isLetter(c):
			next.count = len(text) - len(strings.TrimLeft(text, text[:1]))
			text, err = text[next.count:], checkRun(c, next.count)
			p.namesZone = p.namesZone || c == 'z'
			if strings.IndexByte("EQq", c) >= 0 {
				p.unparsable = c
			}
		default:
			next, text = item{letter: '\'', literal: text[:1]}, text[1:]
		}
		if err != nil {
			return nil, "", err
		}
		items = append(items, next)
	}
	if text != "" && depth == 0 {
		return nil, "", fmt.Errorf("%c closes nothing", text[0])
	}
	reserveDigits(items)
	return items, strings.TrimPrefix(text, "]"), nil
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func quoted(text string) (literal, rest string, err error) {
	for i := 0; i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], "''"):
			i++
		case text[i] == '\'' && i == 0:
			return "'", text[1:], nil
		case text[i] == '\'':
			return strings.ReplaceAll(text[:i], "''", "'"), text[i+1:], nil
		}
	}
	return "", "", fmt.Errorf("the quote before %q is not closed", text)
}

func checkRun(letter byte, count int) error {
	longest, known := longestRun[letter]
	switch {
	case letter == 'Y':
		return fmt.Errorf("%c is the week-based year, which Spark no longer takes; use y", letter)
	case strings.IndexByte("Wwuec", letter) >= 0:
		return fmt.Errorf("%c counts by weeks, which Spark no longer takes; use weekofyear or dayofweek", letter)
	case letter == 'F':
		return fmt.Errorf("%c is not supported, since its meaning varies with the JVM: compute it from day(…)", letter)
	case !known:
		return fmt.Errorf("%c is not a pattern letter; put text in single quotes", letter)
	case count > longest || letter == 'V' && count == 1 || letter == 'O' && count != 1 && count != 4:
		run := string(letter)
		return fmt.Errorf("%s is not supported; use %s", strings.Repeat(run, count), strings.Repeat(run, longest))
	}
	return nil
}

// digits returns how many digits an item reads, or zeros if it is not a number.
func (it *item) digits() (least, most int) {
	const unbounded = 18
	switch {
	case it.letter == 'S':
		return 1, it.count
	case it.letter == 'y' && it.count != 2:
		return it.count, unbounded
	case it.letter == 'D' && it.count > 1:
		return it.count, 3
	case it.count > 2 || strings.IndexByte("yDMLdhKkHms", it.letter) < 0:
		return 0, 0
	case it.count == 1:
		return 1, unbounded
	default:
		return 2, 2
	}
}

// reserveDigits lets the year of yyyyMMdd leave four digits for the month and day.
func reserveDigits(items []item) {
	following := 0
	for i := range slices.Backward(items) {
		least, most := items[i].digits()
		if least > 0 && least == most {
			following += least
			continue
		}
		if items[i].letter != 'S' {
			items[i].reserved = following
		}
		following = 0
	}
}

// offsetStyle says how an offset from UTC is written.
type offsetStyle struct {
	colon bool
	// Of hours, minutes and seconds, the first always fields are written, and up to most if they are not zero.
	always, most int
}

// offsetStyles is indexed by the length of a run of X.
var offsetStyles = [...]offsetStyle{
	1: {false, 1, 2}, 2: {false, 2, 2}, 3: {true, 2, 2}, 4: {false, 2, 3}, 5: {true, 2, 3},
}

// offsetForm returns the style of X, x or Z, and its text for UTC itself.
func (it *item) offsetForm() (style offsetStyle, zero string) {
	switch {
	case it.letter == 'X' || it.letter == 'Z' && it.count == 5:
		return offsetStyles[it.count], "Z"
	case it.letter == 'Z':
		return offsetStyles[2], "+0000"
	default:
		return offsetStyles[it.count], [...]string{"+00", "+0000", "+00:00", "+0000", "+00:00"}[it.count-1]
	}
}

// isGMTOffset reports whether the item is an offset such as GMT+8 or GMT+08:00.
func (it *item) isGMTOffset() bool { return it.letter == 'O' || it.letter == 'Z' && it.count == 4 }
