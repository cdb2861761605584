package javaregexp

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const lineEnds = `\n\r\x{85}\x{2028}\x{2029}`

// endOfText stands for $, which in Java also matches before a last line break. Go cannot look
// ahead, so the break is matched in a group of its own and then taken off the match.
const (
	lineBreakGroup = "lineBreak__"
	endOfText      = `(?:(?P<` + lineBreakGroup + `>\r\n|[` + lineEnds + `])?\z)`
)

type flags struct{ foldCase, unicodeCase, dotAll, multiline, comments, unixLines bool }

// set turns flags on and off by their letters.
func (f *flags) set(on, off string) error {
	byLetter := map[rune]*bool{
		'i': &f.foldCase, 'u': &f.unicodeCase, 's': &f.dotAll, 'm': &f.multiline, 'x': &f.comments, 'd': &f.unixLines,
	}
	for i, letter := range on + off {
		if byLetter[letter] == nil {
			return unsupported(fmt.Sprintf("the flag (?%c)", letter), "the flags are i, u, s, m, x and d")
		}
		*byLetter[letter] = i < len(on)
	}
	return nil
}

var (
	// errBacktracks is for what Go's engine cannot do.
	errBacktracks = errors.New("a back reference cannot stand here")
	errNoCount    = errors.New(`a { must start a count that ascends, such as {2,5}; write \{ for the character`)
)

// translator rewrites Java's syntax as Go's.
type translator struct {
	rest string
	out  strings.Builder
	flags
	// outer holds the flags outside each open group.
	outer []flags
	// looksBack is set by what depends on the text before a match.
	looksBack bool
}

func unsupported(what, advice string) error {
	return fmt.Errorf("%s is not supported: %s", what, advice)
}

func (t *translator) cut(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	r, width := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[width:]
	return r
}

var repetition = regexp.MustCompile(`^\d+(,\d*)?\}`)

func (t *translator) translate() (err error) {
	for t.rest != "" && err == nil {
		r := t.next()
		switch {
		case r == '\\':
			err = t.escape(false)
		case r == '[':
			err = t.class()
		case r == '(':
			err = t.group()
		case r == ')' && len(t.outer) == 0:
			err = errors.New("a ) closes nothing")
		case r == ')':
			t.flags, t.outer = t.outer[len(t.outer)-1], t.outer[:len(t.outer)-1]
			t.out.WriteByte(')')
		case r == '.' && !t.dotAll:
			t.out.WriteString(`[^` + lineEnds + `]`)
		case r == '$' && !t.multiline:
			t.out.WriteString(endOfText)
		case strings.ContainsRune("*+?{", r):
			err = t.quantifier(r)
		case r >= utf8.RuneSelf && t.foldCase && !t.unicodeCase:
			t.out.WriteString("(?-i:" + string(r) + ")")
		default:
			t.looksBack = t.looksBack || r == '^'
			t.out.WriteRune(r)
		}
	}
	if err == nil && len(t.outer) > 0 {
		return errors.New("a ( is not closed")
	}
	return err
}

func (t *translator) quantifier(r rune) error {
	t.out.WriteRune(r)
	if r == '{' {
		counts := repetition.FindString(t.rest)
		if counts == "" {
			return errNoCount
		}
		t.cut(counts)
		t.out.WriteString(counts)
	}
	if t.cut("+") {
		return errBacktracks
	}
	return nil
}

var flagGroup = regexp.MustCompile(`^\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])`)

func (t *translator) group() error {
	if t.cut("?=") || t.cut("?!") || t.cut("?<=") || t.cut("?<!") || t.cut("?>") {
		return errBacktracks
	}
	parts := flagGroup.FindStringSubmatch(t.rest)
	if parts == nil || parts[3] == ":" {
		t.outer = append(t.outer, t.flags)
	}
	if parts == nil {
		t.out.WriteByte('(')
		return nil
	}
	t.cut(parts[0])
	if err := t.set(parts[1], parts[2]); err != nil {
		return err
	}
	if t.comments || t.unixLines {
		return errBacktracks
	}
	if parts[3] == ":" {
		t.out.WriteString("(?:")
	}
	t.out.WriteString(setFlag("i", t.foldCase) + setFlag("s", t.dotAll) + setFlag("m", t.multiline))
	return nil
}

func setFlag(letter string, on bool) string {
	if on {
		return "(?" + letter + ")"
	}
	return "(?-" + letter + ")"
}

func (t *translator) class() error {
	t.out.WriteByte('[')
	if t.cut("^") {
		t.out.WriteByte('^')
	}
	for first := true; t.rest != ""; first = false {
		r := t.next()
		switch {
		case r == ']' && !first:
			t.out.WriteByte(']')
			return nil
		case r == '[' || r == '&' && t.cut("&"):
			return errBacktracks
		case r == '\\':
			if err := t.escape(true); err != nil {
				return err
			}
		case t.foldCase && !t.unicodeCase && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r:
			return errBacktracks
		default:
			t.out.WriteRune(r)
		}
	}
	return errors.New("a [ is not closed")
}

// classes holds what Java's named classes contain, written to go between brackets.
var classes = map[string]string{
	"s": "[:space:]", "S": "[:^space:]", "h": `\t\p{Zs}\x{180e}`, "v": `\x0b\f` + lineEnds,
	"p{Lower}": "[:lower:]", "p{Upper}": "[:upper:]", "p{ASCII}": "[:ascii:]", "p{Alpha}": "[:alpha:]",
	"p{Digit}": "[:digit:]",
	"p{Alnum}": "[:alnum:]", "p{Punct}": "[:punct:]", "p{Graph}": "[:graph:]", "p{Print}": "[:print:]",
	"p{Blank}": "[:blank:]",
	"p{Cntrl}": "[:cntrl:]", "p{XDigit}": "[:xdigit:]", "p{Space}": "[:space:]",
}

var escapeForm = regexp.MustCompile(`^(?s)(?:[pP]\{[^}]*\}|[pP].|x\{[[:xdigit:]]+\}|x[[:xdigit:]]{2}|` +
	`u[[:xdigit:]]{4}|0[0-3]?[0-7]{1,2}|Q.*?(?:\\E|$)|.)`)

func (t *translator) escape(inClass bool) error {
	name := escapeForm.FindString(t.rest)
	t.cut(name)
	members := classes[name]
	if positive := classes["p"+strings.TrimPrefix(name, "P")]; positive != "" {
		members = strings.Replace(positive, "[:", "[:^", 1)
	}
	switch {
	case name == "":
		return errors.New(`the pattern ends with a \`)
	case members != "" && inClass:
		t.out.WriteString(members)
	case members != "":
		t.out.WriteString("[" + members + "]")
	case name[0] >= '1' && name[0] <= '9' || name == "k":
		return errBacktracks
	case name == "Z" && !inClass:
		t.out.WriteString(endOfText)
	case name == "R" && !inClass:
		t.out.WriteString(`(?:\r\n|[` + classes["v"] + `])`)
	default:
		t.looksBack = t.looksBack || name == "A" || name == "b" || name == "B"
		t.out.WriteString(simpleEscape(name))
	}
	return nil
}

// simpleEscape returns Go's spelling of an escape. Go itself refuses those that it does not know.
func simpleEscape(name string) string {
	r, _ := utf8.DecodeRuneInString(name)
	switch {
	case r == 'Q':
		var quoted strings.Builder
		for _, r := range strings.TrimSuffix(name[1:], `\E`) {
			fmt.Fprintf(&quoted, `\x{%x}`, r)
		}
		return quoted.String()
	case r == 'u':
		return `\x{` + name[1:] + `}`
	case r == 'e':
		return `\x1b`
	case r == '0' && len(name) == 4:
		return `\` + name[1:]
	case r >= utf8.RuneSelf:
		return name
	default:
		return `\` + strings.Replace(name, "{Is", "{", 1)
	}
}
