package sql

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedNameToken
	numberToken
	stringToken
	binaryToken
	symbolToken
)

type token struct {
	kind     tokenKind
	pos, end Pos
	// text is a name or string without its quotes and escapes, or else what was written.
	text string
	// key is a word in upper case, or a symbol, and empty for the rest.
	key string
}

// symbols has the longer of two overlapping symbols first. The parser joins > and > into a shift,
// since they may instead close two types.
var symbols = strings.Fields("<=> <> <= >= != == !< !> << || |> :: -> => ( ) [ ] , . ; : + - * / % = < > & | ^ ~ !")

var numberForm = regexp.MustCompile(`^(?i)(?:\d+[LSY]|(?:\d+\.?\d*|\.\d+)(?:E[+-]?\d+)?(?:BD|D|F)?)`)

func tokenize(text string) ([]token, error) {
	var tokens []token
	for at := 0; ; {
		skipped, closed := skipSpace(text[at:])
		at += skipped
		if !closed {
			return nil, Errorf(Pos(at), "this comment is not closed with */")
		}
		if at == len(text) {
			end := Pos(len(strings.TrimRightFunc(text, unicode.IsSpace)))
			return append(tokens, token{pos: end, end: end}), nil
		}
		next, err := scanToken(text[at:], Pos(at))
		if err != nil {
			return nil, err
		}
		tokens, at = append(tokens, next), int(next.end)
	}
}

// skipSpace measures white space, comments and hints. It stops before a comment that is never closed.
func skipSpace(text string) (length int, closed bool) {
	rest := text
	for {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		switch {
		case strings.HasPrefix(rest, "--"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*"):
			end := commentEnd(rest)
			if end < 0 {
				return len(text) - len(rest), false
			}
			rest = rest[end:]
		default:
			return len(text) - len(rest), true
		}
	}
}

func commentEnd(text string) int {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			depth, i = depth-1, i+1
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func isQuote(c byte) bool { return c == '\'' || c == '"' }

func scanToken(text string, pos Pos) (token, error) {
	switch {
	case isQuote(text[0]) || text[0] == '`':
		return scanQuoted(text, pos, 0)
	case len(text) > 1 && isQuote(text[1]) && strings.IndexByte("rRxX", text[0]) >= 0:
		return scanQuoted(text, pos, 1)
	}
	word := text[:len(text)-len(strings.TrimLeftFunc(text, isWordRune))]
	if text[0] == '.' || text[0]-'0' < 10 {
		if number := numberForm.FindString(text); number != "" && len(number) >= len(word) {
			return token{kind: numberToken, pos: pos, end: pos + Pos(len(number)), text: number}, nil
		}
	}
	if word != "" {
		return token{kind: wordToken, pos: pos, end: pos + Pos(len(word)), text: word, key: strings.ToUpper(word)}, nil
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(text, symbol) {
			return token{kind: symbolToken, pos: pos, end: pos + Pos(len(symbol)), text: symbol, key: symbol}, nil
		}
	}
	r, _ := utf8.DecodeRuneInString(text)
	return token{}, Errorf(pos, "unexpected %q; put a name that contains it in backticks, and text in single quotes", r)
}

// scanQuoted reads a name in backticks or a string, whose quote is text[open].
func scanQuoted(text string, pos Pos, open int) (token, error) {
	quote := text[open]
	escapes := open == 0 && quote != '`'
	var value []byte
	for i := open + 1; i < len(text); {
		switch c := text[i]; {
		case c == '\\' && escapes && i+1 < len(text):
			unescaped, width := unescape(text[i:])
			value, i = append(value, unescaped...), i+width
		case c != quote:
			value, i = append(value, c), i+1
		case open == 0 && i+1 < len(text) && text[i+1] == quote:
			value, i = append(value, c), i+2
		default:
			return quotedToken(text[0], token{kind: stringToken, pos: pos, end: pos + Pos(i+1), text: string(value)})
		}
	}
	return token{}, Errorf(pos, "this %c is not closed", quote)
}

func quotedToken(first byte, t token) (token, error) {
	switch first {
	case '`':
		t.kind = quotedNameToken
	case 'x', 'X':
		value, err := hex.DecodeString(strings.Repeat("0", len(t.text)%2) + t.text)
		if err != nil {
			return t, Errorf(t.pos, "a binary literal takes only hexadecimal digits, as in X'1F'")
		}
		t.kind, t.text = binaryToken, string(value)
	}
	return t, nil
}

var escapes = map[byte]string{
	'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`,
}

// unescape reads the escape at the start of text.
func unescape(text string) (value string, width int) {
	if r, ok := escapedRune(text, `\u`, 4, 16); ok {
		if low, ok := escapedRune(text[6:], `\u`, 4, 16); ok && utf16.IsSurrogate(r) {
			return string(utf16.DecodeRune(r, low)), 12
		}
		return string(r), 6
	}
	if r, ok := escapedRune(text, `\U`, 8, 16); ok {
		return string(r), 10
	}
	if r, ok := escapedRune(text, `\`, 3, 8); ok && r < utf8.RuneSelf {
		return string(r), 4
	}
	if value, ok := escapes[text[1]]; ok {
		return value, 2
	}
	return text[1:2], 2
}

func escapedRune(text, prefix string, digits, base int) (rune, bool) {
	text, ok := strings.CutPrefix(text, prefix)
	if !ok || len(text) < digits {
		return 0, false
	}
	value, err := strconv.ParseUint(text[:digits], base, 31)
	return rune(value), err == nil
}
