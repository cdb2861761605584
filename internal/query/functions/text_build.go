package functions

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func textBuildingFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "upper(text STRING) STRING",
			Aliases:   "ucase",
			Build:     changeCase(cases.Upper, 'a'),
			Summary:   "In capitals.",
		},
		{
			Signature: "lower(text STRING) STRING",
			Aliases:   "lcase",
			Build:     changeCase(cases.Lower, 'A'),
			Summary:   "In small letters.",
		},
		{
			Signature: "initcap(text STRING) STRING",
			Prepare:   initcap,
			Summary:   "In small letters, with a capital at the start and after each space.",
		},
		{
			Signature: "concat(parts...) STRING",
			Typing:    typeConcat,
			Row:       concat,
			Summary:   "Joins strings, binaries or arrays; null if any is null. Also `a || b`.",
		},
		{
			Signature: "concat_ws(separator STRING, parts STRING|ARRAY<STRING>...) STRING",
			Row:       concatWithSeparator,
			SeesNulls: true,
			Summary:   "Joins the parts that are not null, with the separator between them.",
		},
		{
			Signature: "elt(n INT, first, more...) STRING",
			Typing:    typeElt,
			Row:       nthArgument,
			SeesNulls: true,
			Reaches:   func(s *expr.Step, arg int) bool { return arg == 0 || !s.IsNull(0) && s.Int(0) == arg },
			Summary:   "The n-th of the strings.",
		},
		{
			Signature:     "replace(text STRING, part STRING, replacement STRING = '') STRING",
			Row:           replace,
			NamesDefaults: true,
			Summary:       "Replaces each occurrence of the part.",
		},
		{
			Signature: "translate(text STRING, from STRING, to STRING) STRING",
			Row:       translate,
			Summary:   "Replaces each character of from with the one at its place in to, or drops it.",
		},
		{
			Signature:     "overlay(text STRING|BINARY, replacement STRING|BINARY, start INT, length INT = -1)",
			Typing:        typeOverlay,
			Row:           overlay,
			NamesDefaults: true,
			Summary:       "Replaces length characters from start; by default as many as the replacement has.",
		},
		{
			Signature: "lpad(text STRING|BINARY, length INT, pad STRING|BINARY?)",
			Typing:    typePad,
			Row:       pad(true),
			Summary:   "Pads the start, by default with spaces or zero bytes, or cuts the end, to make the length.",
		},
		{
			Signature: "rpad(text STRING|BINARY, length INT, pad STRING|BINARY?)",
			Typing:    typePad,
			Row:       pad(false),
			Summary:   "Pads or cuts the end to make the length.",
		},
		{Signature: "repeat(text STRING, times INT) STRING", Row: repeat, Summary: "The text, so many times over."},
		{Signature: "space(n INT) STRING", Typing: expr.Means("repeat(' ', n)"), Summary: "n spaces."},
		{Signature: "reverse(x STRING|ARRAY)", Row: reverse, Summary: "The characters or elements, last first."},
		{
			Signature: "chr(code BIGINT) STRING",
			Aliases:   "char",
			Row:       character,
			Summary:   "The character with the code, modulo 256.",
		},
		{
			Signature: "mask(text STRING, upper STRING = 'X', lower STRING = 'x', digit STRING = 'n', " +
				"other STRING = NULL) STRING",
			Typing:        typeMask,
			Row:           mask,
			Exact:         true,
			SeesNulls:     true,
			NamesDefaults: true,
			Summary:       "Replaces each kind of character with the one given, or keeps it where that is null.",
		},
	}
}

const eachByte, highBits = 0x0101010101010101, 0x8080808080808080

func isASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return all&highBits == 0
}

// changeCase flips the ASCII letters from first on by itself, and leaves other text to Unicode's full rules.
func changeCase(newCaser func(language.Tag, ...cases.Option) cases.Caser, first byte) func(*expr.Node) expr.Kernel {
	return func(*expr.Node) expr.Kernel {
		caser := newCaser(language.Und)
		byRow := expr.PerRow(func(s *expr.Step) error {
			if !isASCII(s.Bytes(0)) {
				return s.PutAppended(appendCased(s.Out.Bytes, caser, s.Bytes(0)))
			}
			start := len(s.Out.Bytes)
			s.Out.Bytes = append(s.Out.Bytes, s.Bytes(0)...)
			flipLetters(s.Out.Bytes[start:], first)
			return s.PutBytes(nil)
		})
		return func(s *expr.Step) {
			in := s.Args[0]
			if !isASCII(in.Bytes[in.Offsets[0]:in.Offsets[s.Rows]]) {
				byRow(s)
				return
			}
			out := s.Reset()
			out.AppendRange(in, 0, s.Rows)
			flipLetters(out.Bytes, first)
		}
	}
}

// flipLetters takes ASCII, where no sum carries into the next byte.
func flipLetters(text []byte, first byte) {
	const letters = 26
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		isLetter := (word + uint64(0x80-first)*eachByte) &^ (word + uint64(0x80-first-letters)*eachByte) & highBits
		binary.LittleEndian.PutUint64(text, word^isLetter>>2)
	}
	for i, c := range text {
		if c-first < letters {
			text[i] = c ^ 0x20
		}
	}
}

func appendCased(dst []byte, caser cases.Caser, text []byte) []byte {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte(string(utf8.RuneError)))
	}
	// With too little room, the caser forgets that a sigma ends its word.
	// A change of case takes any bytes.
	dst, _, _ = transform.Append(caser, slices.Grow(dst, 3*len(text)+utf8.UTFMax), text)
	return dst
}

func initcap(*expr.Node) expr.RowFunc {
	lower := cases.Lower(language.Und)
	title := cases.Title(language.Und)
	return func(s *expr.Step) error {
		for word := range bytes.SplitAfterSeq(s.Bytes(0), []byte{' '}) {
			initial, _ := characters.cut(word, 1)
			// Whether a sigma is final depends on the whole word.
			s.Scratch = appendCased(s.Scratch[:0], lower, initial)
			skipped := len(s.Scratch)
			s.Scratch = appendCased(s.Scratch[:0], lower, word)
			s.Out.Bytes = append(appendCased(s.Out.Bytes, title, initial), s.Scratch[skipped:]...)
		}
		return s.PutBytes(nil)
	}
}

func typeConcat(b *expr.Binding, n *expr.Node) *expr.Node {
	all := func(kind schema.Kind) bool {
		return len(n.Args) > 0 &&
			!slices.ContainsFunc(n.Args, func(arg *expr.Node) bool { return arg.Type.Kind != kind })
	}
	if all(schema.Array) || all(schema.Binary) {
		return unified(b, n)
	}
	for i, arg := range n.Args {
		n.Args[i] = b.Coerce(arg, stringType)
	}
	return n
}

func concat(s *expr.Step) error {
	for arg := range s.Args {
		if s.Out.Layout == column.ListLayout {
			addEntries(s, arg)
		} else {
			s.Out.Bytes = append(s.Out.Bytes, s.Bytes(arg)...)
		}
	}
	if s.Out.Layout == column.ListLayout {
		return s.PutList()
	}
	return s.PutBytes(nil)
}

// joiner appends strings with a separator between them.
type joiner struct {
	text, separator []byte
	started         bool
}

func (j *joiner) add(part []byte) {
	if j.started && len(j.text) <= expr.LargestColumn {
		j.text = append(j.text, j.separator...)
	}
	j.text, j.started = append(j.text, part...), true
}

func concatWithSeparator(s *expr.Step) error {
	if s.IsNull(0) {
		return nil
	}
	joined := joiner{text: s.Out.Bytes, separator: s.Bytes(0)}
	for arg := 1; arg < len(s.Args); arg++ {
		switch {
		case s.IsNull(arg):
		case s.Args[arg].Layout == column.BytesLayout:
			joined.add(s.Bytes(arg))
		default:
			for parts, i := range elementsOf(s, arg) {
				if !parts.IsNull(i) {
					joined.add(parts.BytesAt(i))
				}
			}
		}
	}
	return s.PutAppended(joined.text)
}

// textOrBinary leaves binary values as they are if all are binary, and otherwise makes them text.
func textOrBinary(b *expr.Binding, nodes ...**expr.Node) schema.Type {
	if !slices.ContainsFunc(nodes, func(n **expr.Node) bool { return (*n).Type.Kind != schema.Binary }) {
		return binaryType
	}
	for _, n := range nodes {
		*n = b.Coerce(*n, stringType)
	}
	return stringType
}

func typeElt(b *expr.Binding, n *expr.Node) *expr.Node {
	var choices []**expr.Node
	for i := range n.Args[1:] {
		choices = append(choices, &n.Args[i+1])
	}
	n.Type = textOrBinary(b, choices...)
	return n
}

func typeOverlay(b *expr.Binding, n *expr.Node) *expr.Node {
	text, replacement := n.Args[0].Type, n.Args[1].Type
	if text.Kind != replacement.Kind {
		return b.Failf(n.Pos, "overlay cannot put %s into %s; CAST one of them", replacement, text)
	}
	return n
}

func typePad(b *expr.Binding, n *expr.Node) *expr.Node {
	if len(n.Args) == 2 && n.Type.Kind == schema.Binary {
		n.Args = append(n.Args, b.Cast(expr.Text("\x00", n.Pos), binaryType))
	} else if len(n.Args) == 2 {
		n.Args = append(n.Args, expr.Text(" ", n.Pos))
	}
	n.Type = textOrBinary(b, &n.Args[0], &n.Args[2])
	return n
}

func nthArgument(s *expr.Step) error {
	n := s.Int(0)
	switch {
	case s.IsNull(0):
		return nil
	case n < 1 || n >= len(s.Args):
		return sparkError("INVALID_ARRAY_INDEX", "elt has %d strings, and none at %d", len(s.Args)-1, n)
	default:
		return s.PutRow(s.Args[n], s.At(n))
	}
}

func replace(s *expr.Step) error {
	text, part := s.Bytes(0), s.Bytes(1)
	if len(part) == 0 {
		return s.PutBytes(text)
	}
	joined := joiner{text: s.Out.Bytes, separator: s.Bytes(2)}
	for piece := range bytes.SplitSeq(text, part) {
		joined.add(piece)
	}
	return s.PutAppended(joined.text)
}

func translate(s *expr.Step) error {
	out, from, to := s.Out.Bytes, s.Bytes(1), s.Bytes(2)
	for text := s.Bytes(0); len(text) > 0; {
		var next []byte
		next, text = characters.cut(text, 1)
		place := find(from, next, 0)
		if place > 0 {
			next = characters.substring(to, place, 1)
		}
		out = append(out, next...)
	}
	return s.PutAppended(out)
}

func overlay(s *expr.Step) error {
	text := s.Bytes(0)
	replacement := s.Bytes(1)
	start := s.Int(2)
	length := s.Int(3)
	u := unitsOf(s)
	if length < 0 {
		length = u.count(replacement)
	}
	s.Out.Bytes = append(append(s.Out.Bytes, u.substring(text, 1, int(int32(start-1)))...), replacement...)
	return s.PutBytes(u.substring(text, int(int32(start+length)), math.MaxInt32))
}

func pad(atStart bool) expr.RowFunc {
	return func(s *expr.Step) error {
		u := unitsOf(s)
		text, _ := u.cut(s.Bytes(0), s.Int(1))
		filler, missing := s.Bytes(2), s.Int(1)-u.count(text)
		switch {
		case len(filler) == 0 || missing <= 0:
			return s.PutBytes(text)
		case missing > largestValue:
			return errValueTooLarge
		case !atStart:
			s.Out.Bytes, text = append(s.Out.Bytes, text...), nil
		}
		for width := u.count(filler); missing > 0; missing -= width {
			part, _ := u.cut(filler, missing)
			s.Out.Bytes = append(s.Out.Bytes, part...)
		}
		return s.PutBytes(text)
	}
}

func repeat(s *expr.Step) error {
	text := s.Bytes(0)
	switch {
	case len(text) == 0:
		return s.PutBytes(nil)
	case len(text)*s.Int(1) > largestValue:
		return errValueTooLarge
	}
	for range s.Int(1) {
		s.Out.Bytes = append(s.Out.Bytes, text...)
	}
	return s.PutBytes(nil)
}

func reverse(s *expr.Step) error {
	if s.Out.Layout == column.ListLayout {
		slices.Reverse(listOrder(s))
		return putOrdered(s)
	}
	for text := s.Bytes(0); len(text) > 0; {
		_, width := utf8.DecodeLastRune(text)
		s.Out.Bytes = append(s.Out.Bytes, text[len(text)-width:]...)
		text = text[:len(text)-width]
	}
	return s.PutBytes(nil)
}

func character(s *expr.Step) error {
	if s.Long(0) < 0 {
		return s.PutBytes(nil)
	}
	return s.PutAppended(utf8.AppendRune(s.Out.Bytes, rune(s.Long(0)&0xff)))
}

func typeMask(b *expr.Binding, n *expr.Node) *expr.Node {
	for _, arg := range n.Args[1:] {
		text, _ := arg.Text()
		if !arg.IsNull() && utf8.RuneCountInString(text) != 1 {
			return b.Failf(arg.Pos, "each replacement of mask must be one constant character, or NULL")
		}
	}
	return n
}

func mask(s *expr.Step) error {
	if s.IsNull(0) {
		return nil
	}
	for _, r := range string(s.Bytes(0)) {
		arg := 4
		kind := slices.IndexFunc(maskedKinds, func(kind *unicode.RangeTable) bool { return unicode.Is(kind, r) })
		if kind >= 0 {
			arg = kind + 1
		}
		if s.IsNull(arg) {
			s.Out.Bytes = utf8.AppendRune(s.Out.Bytes, r)
		} else {
			s.Out.Bytes = append(s.Out.Bytes, s.Bytes(arg)...)
		}
	}
	return s.PutBytes(nil)
}

var maskedKinds = []*unicode.RangeTable{unicode.Upper, unicode.Lower, unicode.Digit}
