package jsonscan

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/format/cell"
)

// MaxDepth is how deep objects and arrays may nest.
const MaxDepth = 256

// failed is the index that stands for an error, which is then in lexer.err.
const failed = -1

// lexer checks the syntax of one record. Its methods take the index of a
// token's first byte, and return the index after it or failed.
type lexer struct {
	cursor
	data   []byte
	err    error
	padded []byte
}

// load makes record the one being read.
func (l *lexer) load(record []byte) {
	size := len(record)
	if cap(record)-size < Padding || record[:size+1][size] >= ' ' {
		var zeros [Padding]byte
		l.padded = append(append(l.padded[:0], record...), zeros[:]...)
		record = l.padded[:size]
	}
	l.data, l.cursor = record, cursorAt(record)
}

// syntaxError is a record that is not JSON, as opposed to one that does not fit the schema.
type syntaxError struct {
	offset int
	error
}

func (e *syntaxError) Unwrap() error { return e.error }

func (l *lexer) expected(i int, what string) int {
	found := "the record ends"
	if i < len(l.data) {
		found = "found " + cell.Quote(l.data[i:min(i+12, len(l.data))])
	}
	l.err = &syntaxError{i, fmt.Errorf("invalid JSON at byte %d: expected %s, but %s", i+1, what, found)}
	return failed
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func (l *lexer) space(i int) int {
	for l.at(i) <= ' ' && i < len(l.data) && isSpace(l.at(i)) {
		i++
	}
	return i
}

// skip passes over a value inside depth objects and arrays.
func (l *lexer) skip(i, depth int) int {
	switch l.at(i) {
	case '"':
		return l.stringEnd(i + 1)
	case '{', '[':
		return l.skipNested(i, depth+1)
	case 'n':
		return l.literal(i, "null")
	case 't':
		return l.literal(i, "true")
	case 'f':
		return l.literal(i, "false")
	default:
		return l.skipNumber(i)
	}
}

func (l *lexer) literal(i int, word string) int {
	end := i + len(word)
	if end <= len(l.data) && string(l.data[i:end]) == word {
		return end
	}
	return l.expected(i, "a value")
}

// nonFinite are the words that Spark, like Python, takes for numbers.
var nonFinite = [][]byte{
	[]byte("NaN"), []byte("Infinity"), []byte("+Infinity"), []byte("-Infinity"), []byte("+INF"), []byte("-INF"),
}

func (l *lexer) skipNumber(start int) int {
	i := start
	if l.at(i) == '-' {
		i++
	}
	end := l.digitsEnd(i)
	if end == i {
		for _, word := range nonFinite {
			if bytes.HasPrefix(l.data[start:], word) {
				return start + len(word)
			}
		}
		return l.expected(start, "a value")
	}
	if l.at(i) == '0' && end > i+1 {
		return l.expected(start, "a number without leading zeros")
	}
	if l.at(end) == '.' {
		i, end = end+1, l.digitsEnd(end+1)
		if end == i {
			return l.expected(end, "a digit")
		}
	}
	if l.at(end)|0x20 == 'e' {
		i = end + 1
		if l.at(i) == '+' || l.at(i) == '-' {
			i++
		}
		end = l.digitsEnd(i)
		if end == i {
			return l.expected(end, "a digit")
		}
	}
	return end
}

func (l *lexer) skipNested(i, depth int) int {
	if depth > MaxDepth {
		l.err = &syntaxError{i, fmt.Errorf("the JSON is nested more than %d deep, which is the limit", MaxDepth)}
		return failed
	}
	closer := l.at(i) + 2 // In ASCII, each closing bracket is two after its opening one.
	i, more := l.firstItem(i, closer)
	for more {
		if closer == '}' {
			_, i = l.memberKey(i)
			if i == failed {
				return failed
			}
		}
		i, more = l.nextItem(l.skip(i, depth), closer)
	}
	return i
}

// firstItem enters an object or array. It returns its first item, or the index after an empty one.
func (l *lexer) firstItem(i int, closer byte) (next int, more bool) {
	i = l.space(i + 1)
	if l.at(i) == closer {
		return i + 1, false
	}
	return i, true
}

// nextItem goes from the end of an item, which may be failed, to the next item or past the closer.
func (l *lexer) nextItem(i int, closer byte) (next int, more bool) {
	if i == failed {
		return failed, false
	}
	i = l.space(i)
	switch l.at(i) {
	case ',':
		return l.space(i + 1), true
	case closer:
		return i + 1, false
	default:
		return l.expected(i, "a comma or "+string(closer)), false
	}
}

// memberKey reads `"key": `. It returns the key with its escapes, and the start of the value.
func (l *lexer) memberKey(i int) (key []byte, value int) {
	if l.at(i) != '"' {
		return nil, l.expected(i, "a name in quotes")
	}
	end := l.stringEnd(i + 1)
	if end == failed {
		return nil, failed
	}
	colon := l.space(end)
	if l.at(colon) != ':' {
		return nil, l.expected(colon, "a colon")
	}
	return l.data[i+1 : end-1], l.space(colon + 1)
}

// stringEnd goes from any character inside a string to the index after its closing quote.
func (l *lexer) stringEnd(i int) int {
	for {
		i = l.plainText(i)
		switch c := l.at(i); {
		case c == '"':
			return i + 1
		case c == '\\':
			size := escapeSize(l.data[i:])
			if size == 0 {
				return l.expected(i, "a valid escape")
			}
			i += size
		case c < ' ':
			return l.expected(i, "a closing quote")
		}
		for l.at(i) >= utf8.RuneSelf {
			_, size := utf8.DecodeRune(l.data[i:])
			if size == 1 {
				l.err = &syntaxError{i, fmt.Errorf("invalid JSON at byte %d: %w", i+1, cell.ErrNotUTF8)}
				return failed
			}
			i += size
		}
	}
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

const unicodeEscapeSize = len(`\u0000`)

// escapeSize is the length of the escape that starts text, or zero if it is not valid.
func escapeSize(text []byte) int {
	if len(text) >= 2 && escapes[text[1]] != 0 {
		return 2
	}
	if _, ok := unicodeEscape(text); ok {
		return unicodeEscapeSize
	}
	return 0
}

func unicodeEscape(text []byte) (rune, bool) {
	if len(text) < unicodeEscapeSize || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var code [2]byte
	_, err := hex.Decode(code[:], text[2:unicodeEscapeSize])
	return rune(code[0])<<8 | rune(code[1]), err == nil
}

// appendUnescaped appends the meaning of a valid string's contents. Half a surrogate pair becomes U+FFFD.
func appendUnescaped(dst, text []byte) []byte {
	for {
		plain := bytes.IndexByte(text, '\\')
		if plain < 0 {
			return append(dst, text...)
		}
		dst, text = append(dst, text[:plain]...), text[plain:]
		r, ok := unicodeEscape(text)
		if !ok {
			dst, text = append(dst, escapes[text[1]]), text[2:]
			continue
		}
		text = text[unicodeEscapeSize:]
		if low, ok := unicodeEscape(text); ok {
			if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
				r, text = pair, text[unicodeEscapeSize:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// AppendRequoted appends a record with its 'single-quoted' strings in double quotes. Spark reads both.
func AppendRequoted(dst, record []byte) []byte {
	var open byte
	for i := 0; i < len(record); i++ {
		switch c := record[i]; {
		case c == '\\' && i+1 < len(record):
			i++
			if record[i] != '\'' {
				dst = append(dst, c)
			}
			dst = append(dst, record[i])
		case open == 0 && (c == '"' || c == '\''), open != 0 && c == open:
			open ^= c
			dst = append(dst, '"')
		case c == '"':
			dst = append(dst, `\"`...)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
