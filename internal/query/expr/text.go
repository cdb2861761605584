package expr

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"lakehouse.example/ingest/internal/value/schema"
)

func textFunctions() []*function {
	test := func(name string, holds func(text, part []byte) bool, summary string) *function {
		return &function{signature: name + "(text STRING, part STRING) BOOLEAN", summary: summary,
			row: func(s *step) error { return s.putBool(holds(s.bytes(0), s.bytes(1))) }}
	}
	trimmer := func(name string, cut func([]byte, string) []byte, summary string) *function {
		return &function{signature: name + "(first STRING, second STRING?) STRING", syntax: name + "([characters STRING,] text STRING)",
			row: trim(cut), reaches: fromTheRight, summary: summary}
	}
	return slices.Concat([]*function{
		{signature: "length(text STRING|BINARY) INT", aliases: "len char_length character_length",
			row: func(s *step) error { return s.putInt(s.units().count(s.bytes(0))) }, summary: "The number of characters, or of bytes in binary."},
		{signature: "octet_length(text STRING|BINARY) INT", row: func(s *step) error { return s.putInt(len(s.bytes(0))) }, summary: "The number of bytes."},
		{signature: "bit_length(text STRING|BINARY) INT", typing: means("octet_length(text) * 8"), summary: "The number of bits."},
		trimmer("trim", bytes.Trim, "Drops spaces, or the characters, from both ends; also `trim(BOTH characters FROM text)`."),
		trimmer("ltrim", bytes.TrimLeft, "Drops them from the start; also `trim(LEADING ...)`."),
		trimmer("rtrim", bytes.TrimRight, "Drops them from the end; also `trim(TRAILING ...)`."),
		{signature: "btrim(text STRING, characters STRING = ' ') STRING", typing: means("trim(characters, text)"), summary: "trim, with the text first."},
		{signature: "substring(text STRING|BINARY, start INT, length INT = 2147483647)", aliases: "substr", row: substring, namesDefaults: true,
			summary: "Part of the text, counting from 1, or back from the end if start is negative."},
		{signature: "left(text STRING|BINARY, length INT)", typing: means("substring(text, 1, length)"), summary: "The first characters."},
		{signature: "right(text STRING, length INT) STRING", row: right, summary: "The last characters."},
		{signature: "substring_index(text STRING, delimiter STRING, count INT) STRING", row: substringIndex,
			summary: "What comes before the count-th delimiter, or after it from the end if count is negative."},
		{signature: "split_part(text STRING, delimiter STRING, part INT) STRING", row: splitPart,
			summary: "One part, counting from 1, or back from the end; empty if there is none."},
		test("startswith", bytes.HasPrefix, "Whether the text starts with the part."),
		test("endswith", bytes.HasSuffix, "Whether the text ends with the part."),
		test("contains", bytes.Contains, "Whether the part is in the text."),
		{signature: "instr(text STRING, part STRING) INT", row: func(s *step) error { return s.putInt(find(s.bytes(0), s.bytes(1), 0)) },
			summary: "Where the part first starts, counting from 1; 0 if nowhere."},
		{signature: "locate(part STRING, text STRING, start INT = 1) INT", aliases: "position", row: locate, reaches: locateReaches, seesNulls: true, namesDefaults: true,
			summary: "instr, looking from start; also `position(part IN text)`."},
		{signature: "find_in_set(item STRING, list STRING) INT", row: findInSet, summary: "The item's place in a list with commas; 0 if absent."},
		{signature: "levenshtein(a STRING, b STRING, most INT?) INT", row: editDistance, summary: "The fewest edits of one character that turn a into b; -1 if that is over most."},
		{signature: "soundex(text STRING) STRING", row: soundex, exact: true, summary: "The American Soundex code, or the text itself unless it starts with a letter."},
		{signature: "ascii(text STRING) INT", row: firstCodePoint, summary: "The code point of the first character; 0 for no text."},
		{signature: "is_valid_utf8(text STRING) BOOLEAN", row: func(s *step) error { return s.putBool(utf8.Valid(s.bytes(0))) },
			summary: "Whether the text's bytes are UTF-8."},
	}, textBuildingFunctions())
}

// units measures text in characters, or binary in bytes.
type units struct{ inBytes bool }

var characters units

func (s *step) units() units { return units{s.args[0].Type.Kind == schema.Binary} }

func (u units) count(text []byte) int {
	if u.inBytes {
		return len(text)
	}
	return utf8.RuneCount(text)
}

// cut divides text after n units, or at an end.
func (u units) cut(text []byte, n int) (head, tail []byte) {
	at := min(max(n, 0), len(text))
	if !u.inBytes && at < len(text) {
		for at = 0; n > 0 && at < len(text); n-- {
			_, width := utf8.DecodeRune(text[at:])
			at += width
		}
	}
	return text[:at], text[at:]
}

func (u units) substring(text []byte, position, length int) []byte {
	start := max(position-1, 0)
	if position < 0 {
		start = u.count(text) + position
	}
	_, text = u.cut(text, start)
	text, _ = u.cut(text, min(start, 0)+length)
	return text
}

func substring(s *step) error {
	return s.putBytes(s.units().substring(s.bytes(0), s.int(1), s.int(2)))
}

func right(s *step) error {
	if s.int(1) <= 0 {
		return s.putBytes(nil)
	}
	return s.putBytes(characters.substring(s.bytes(0), -s.int(1), math.MaxInt32))
}

func trim(cut func([]byte, string) []byte) rowFunc {
	return func(s *step) error {
		if len(s.args) == 1 {
			return s.putBytes(cut(s.bytes(0), " "))
		}
		return s.putBytes(cut(s.bytes(1), s.string(0)))
	}
}

func substringIndex(s *step) error {
	text, delimiter, count := s.bytes(0), s.bytes(1), s.int(2)
	if len(delimiter) == 0 || count == 0 {
		return s.putBytes(nil)
	}
	// Delimiters may overlap, so each search starts one byte on.
	if count > 0 {
		at := -1
		for ; count > 0; count-- {
			next := bytes.Index(text[at+1:], delimiter)
			if next < 0 {
				return s.putBytes(text)
			}
			at += next + 1
		}
		return s.putBytes(text[:at])
	}
	end := len(text) + 1
	for ; count < 0; count++ {
		at := bytes.LastIndex(text[:end-1], delimiter)
		if at < 0 {
			return s.putBytes(text)
		}
		end = at + len(delimiter)
	}
	return s.putBytes(text[end:])
}

func splitPart(s *step) error {
	text, delimiter, wanted := s.bytes(0), s.bytes(1), s.int(2)
	switch {
	case wanted == 0:
		return errIndexZero
	case len(delimiter) == 0 && max(wanted, -wanted) == 1:
		return s.putBytes(text)
	case len(delimiter) == 0:
		return s.putBytes(nil)
	case wanted < 0:
		wanted += bytes.Count(text, delimiter) + 2
	}
	for part := range bytes.SplitSeq(text, delimiter) {
		if wanted--; wanted == 0 {
			return s.putBytes(part)
		}
	}
	return s.putBytes(nil)
}

// find returns the place of part in text, counting characters from 1 and skipping some, or 0.
func find(text, part []byte, skip int) int {
	if len(part) == 0 {
		return 1
	}
	_, rest := characters.cut(text, skip)
	before, _, found := bytes.Cut(rest, part)
	if !found {
		return 0
	}
	return skip + utf8.RuneCount(before) + 1
}

func locateReaches(s *step, arg int) bool { return arg == 2 || !s.isNull(2) && !s.anyNull(0, arg) }

func locate(s *step) error {
	switch {
	case !s.isNull(2) && s.anyNull(0, 2):
		return nil
	case s.isNull(2) || s.int(2) < 1:
		return s.putInt(0)
	default:
		return s.putInt(find(s.bytes(1), s.bytes(0), s.int(2)-1))
	}
}

func findInSet(s *step) error {
	place := 0
	for item := range bytes.SplitSeq(s.bytes(1), []byte{','}) {
		if place++; bytes.Equal(item, s.bytes(0)) {
			return s.putInt(place)
		}
	}
	return s.putInt(0)
}

func editDistance(s *step) error {
	// The work grows with the product of the lengths.
	const longest = 1<<16 - 1
	if max(len(s.bytes(0)), len(s.bytes(1))) > longest {
		return fmt.Errorf("levenshtein takes at most %d bytes of text", longest)
	}
	distance := levenshtein.ComputeDistance(string(s.bytes(0)), string(s.bytes(1)))
	if len(s.args) == 3 && distance > s.int(2) {
		distance = -1
	}
	return s.putInt(distance)
}

func firstCodePoint(s *step) error {
	r, width := utf8.DecodeRune(s.bytes(0))
	return s.putInt(int(r) * min(width, 1))
}

func soundex(s *step) error {
	// Vowels part two equal codes, and H and W do not.
	const codes, vowel, silent, length = "01230127022455012623017202", '0', '7', 4
	text := s.bytes(0)
	if len(text) == 0 || (text[0]|0x20)-'a' >= 26 {
		return s.putBytes(text)
	}
	s.scratch = append(s.scratch[:0], text[0]&^0x20)
	last := codes[(text[0]|0x20)-'a']
	for _, c := range text[1:] {
		code := byte(vowel)
		if letter := (c | 0x20) - 'a'; letter < 26 {
			code = codes[letter]
		}
		if code == silent {
			continue
		}
		if code != vowel && code != last {
			s.scratch = append(s.scratch, code)
		}
		last = code
	}
	s.scratch = append(s.scratch, "000"...)
	return s.putBytes(s.scratch[:length])
}
