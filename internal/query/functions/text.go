package functions

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

func textFunctions() []*expr.Function {
	test := func(name string, holds func(text, part []byte) bool, summary string) *expr.Function {
		return &expr.Function{
			Signature: name + "(text STRING, part STRING) BOOLEAN",
			Row:       func(s *expr.Step) error { return s.PutBool(holds(s.Bytes(0), s.Bytes(1))) },
			Summary:   summary,
		}
	}
	trimmer := func(name string, cut func([]byte, string) []byte, summary string) *expr.Function {
		return &expr.Function{
			Signature: name + "(first STRING, second STRING?) STRING",
			Syntax:    name + "([characters STRING,] text STRING)",
			Prepare:   trim(cut),
			Reaches:   fromTheRight,
			Summary:   summary,
		}
	}
	return slices.Concat([]*expr.Function{
		{
			Signature: "length(text STRING|BINARY) INT",
			Aliases:   "len char_length character_length",
			Row:       func(s *expr.Step) error { return s.PutInt(unitsOf(s).count(s.Bytes(0))) },
			Summary:   "The number of characters, or of bytes in binary.",
		},
		{
			Signature: "octet_length(text STRING|BINARY) INT",
			Row:       func(s *expr.Step) error { return s.PutInt(len(s.Bytes(0))) },
			Summary:   "The number of bytes.",
		},
		{
			Signature: "bit_length(text STRING|BINARY) INT",
			Typing:    expr.Means("octet_length(text) * 8"),
			Summary:   "The number of bits.",
		},
		trimmer("trim", bytes.Trim,
			"Drops spaces, or the characters, from both ends; also `trim(BOTH characters FROM text)`."),
		trimmer("ltrim", bytes.TrimLeft, "Drops them from the start; also `trim(LEADING ...)`."),
		trimmer("rtrim", bytes.TrimRight, "Drops them from the end; also `trim(TRAILING ...)`."),
		{
			Signature: "btrim(text STRING, characters STRING = ' ') STRING",
			Typing:    expr.Means("trim(characters, text)"),
			Summary:   "trim, with the text first.",
		},
		{
			Signature:     "substring(text STRING|BINARY, start INT, length INT = 2147483647)",
			Aliases:       "substr",
			Row:           substring,
			NamesDefaults: true,
			Summary:       "Part of the text, counting from 1, or back from the end if start is negative.",
		},
		{
			Signature: "left(text STRING|BINARY, length INT)",
			Typing:    expr.Means("substring(text, 1, length)"),
			Summary:   "The first characters.",
		},
		{Signature: "right(text STRING, length INT) STRING", Row: right, Summary: "The last characters."},
		{
			Signature: "substring_index(text STRING, delimiter STRING, count INT) STRING",
			Row:       substringIndex,
			Summary:   "What comes before the count-th delimiter, or after it from the end if count is negative.",
		},
		{
			Signature: "split_part(text STRING, delimiter STRING, part INT) STRING",
			Row:       splitPart,
			Summary:   "One part, counting from 1, or back from the end; empty if there is none.",
		},
		test("startswith", bytes.HasPrefix, "Whether the text starts with the part."),
		test("endswith", bytes.HasSuffix, "Whether the text ends with the part."),
		test("contains", bytes.Contains, "Whether the part is in the text."),
		{
			Signature: "instr(text STRING, part STRING) INT",
			Row:       func(s *expr.Step) error { return s.PutInt(find(s.Bytes(0), s.Bytes(1), 0)) },
			Summary:   "Where the part first starts, counting from 1; 0 if nowhere.",
		},
		{
			Signature:     "locate(part STRING, text STRING, start INT = 1) INT",
			Aliases:       "position",
			Row:           locate,
			Reaches:       locateReaches,
			SeesNulls:     true,
			NamesDefaults: true,
			Summary:       "instr, looking from start; also `position(part IN text)`.",
		},
		{
			Signature: "find_in_set(item STRING, list STRING) INT",
			Row:       findInSet,
			Summary:   "The item's place in a list with commas; 0 if absent.",
		},
		{
			Signature: "levenshtein(a STRING, b STRING, most INT?) INT",
			Row:       editDistance,
			Summary:   "The fewest edits of one character that turn a into b; -1 if that is over most.",
		},
		{
			Signature: "soundex(text STRING) STRING",
			Row:       soundex,
			Exact:     true,
			Summary:   "The American Soundex code, or the text itself unless it starts with a letter.",
		},
		{
			Signature: "ascii(text STRING) INT",
			Row:       firstCodePoint,
			Summary:   "The code point of the first character; 0 for no text.",
		},
		{
			Signature: "is_valid_utf8(text STRING) BOOLEAN",
			Row:       func(s *expr.Step) error { return s.PutBool(utf8.Valid(s.Bytes(0))) },
			Summary:   "Whether the text's bytes are UTF-8.",
		},
	}, textCheckingFunctions(), textBuildingFunctions())
}

// units measures text in characters, or binary in bytes.
type units struct{ inBytes bool }

var characters units

func unitsOf(s *expr.Step) units { return units{s.Args[0].Type.Kind == schema.Binary} }

func (u units) count(text []byte) int {
	if u.inBytes || isASCII(text) {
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

func substring(s *expr.Step) error {
	return s.PutBytes(unitsOf(s).substring(s.Bytes(0), s.Int(1), s.Int(2)))
}

func right(s *expr.Step) error {
	if s.Int(1) <= 0 {
		return s.PutBytes(nil)
	}
	return s.PutBytes(characters.substring(s.Bytes(0), -s.Int(1), math.MaxInt32))
}

func trim(cut func([]byte, string) []byte) func(*expr.Node) expr.RowFunc {
	return func(n *expr.Node) expr.RowFunc {
		if len(n.Args) == 1 {
			return func(s *expr.Step) error { return s.PutBytes(cut(s.Bytes(0), " ")) }
		}
		var unwanted string
		return func(s *expr.Step) error {
			if unwanted != string(s.Bytes(0)) {
				unwanted = string(s.Bytes(0))
			}
			return s.PutBytes(cut(s.Bytes(1), unwanted))
		}
	}
}

func substringIndex(s *expr.Step) error {
	text := s.Bytes(0)
	delimiter := s.Bytes(1)
	count := s.Int(2)
	if len(delimiter) == 0 || count == 0 {
		return s.PutBytes(nil)
	}
	// Delimiters may overlap, so each search starts one byte on.
	if count > 0 {
		at := -1
		for ; count > 0; count-- {
			next := bytes.Index(text[at+1:], delimiter)
			if next < 0 {
				return s.PutBytes(text)
			}
			at += next + 1
		}
		return s.PutBytes(text[:at])
	}
	end := len(text) + 1
	for ; count < 0; count++ {
		at := bytes.LastIndex(text[:end-1], delimiter)
		if at < 0 {
			return s.PutBytes(text)
		}
		end = at + len(delimiter)
	}
	return s.PutBytes(text[end:])
}

func splitPart(s *expr.Step) error {
	text := s.Bytes(0)
	delimiter := s.Bytes(1)
	wanted := s.Int(2)
	switch {
	case wanted == 0:
		return errIndexZero
	case len(delimiter) == 0 && max(wanted, -wanted) == 1:
		return s.PutBytes(text)
	case len(delimiter) == 0:
		return s.PutBytes(nil)
	case wanted < 0:
		wanted += bytes.Count(text, delimiter) + 2
	}
	for part := range bytes.SplitSeq(text, delimiter) {
		wanted--
		if wanted == 0 {
			return s.PutBytes(part)
		}
	}
	return s.PutBytes(nil)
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

func locateReaches(s *expr.Step, arg int) bool { return arg == 2 || !s.IsNull(2) && !s.AnyNull(0, arg) }

func locate(s *expr.Step) error {
	switch {
	case !s.IsNull(2) && s.AnyNull(0, 2):
		return nil
	case s.IsNull(2) || s.Int(2) < 1:
		return s.PutInt(0)
	default:
		return s.PutInt(find(s.Bytes(1), s.Bytes(0), s.Int(2)-1))
	}
}

func findInSet(s *expr.Step) error {
	place := 0
	for item := range bytes.SplitSeq(s.Bytes(1), []byte{','}) {
		place++
		if bytes.Equal(item, s.Bytes(0)) {
			return s.PutInt(place)
		}
	}
	return s.PutInt(0)
}

func editDistance(s *expr.Step) error {
	// The work grows with the product of the lengths.
	const longest = 1<<16 - 1
	if max(len(s.Bytes(0)), len(s.Bytes(1))) > longest {
		return fmt.Errorf("levenshtein takes at most %d bytes of text", longest)
	}
	distance := levenshtein.ComputeDistance(string(s.Bytes(0)), string(s.Bytes(1)))
	if len(s.Args) == 3 && distance > s.Int(2) {
		distance = -1
	}
	return s.PutInt(distance)
}

func firstCodePoint(s *expr.Step) error {
	if len(s.Bytes(0)) == 0 {
		return s.PutInt(0)
	}
	r, _ := utf8.DecodeRune(s.Bytes(0))
	return s.PutInt(int(r))
}

func soundex(s *expr.Step) error {
	// Vowels part two equal codes, and H and W do not.
	const codes, vowel, silent, length = "01230127022455012623017202", '0', '7', 4
	text := s.Bytes(0)
	if len(text) == 0 || (text[0]|0x20)-'a' >= 26 {
		return s.PutBytes(text)
	}
	s.Scratch = append(s.Scratch[:0], text[0]&^0x20)
	last := codes[(text[0]|0x20)-'a']
	for _, c := range text[1:] {
		code := byte(vowel)
		letter := (c | 0x20) - 'a'
		if letter < 26 {
			code = codes[letter]
		}
		if code == silent {
			continue
		}
		if code != vowel && code != last {
			s.Scratch = append(s.Scratch, code)
		}
		last = code
	}
	s.Scratch = append(s.Scratch, "000"...)
	return s.PutBytes(s.Scratch[:length])
}
