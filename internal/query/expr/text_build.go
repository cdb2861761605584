package expr

import (
	"bytes"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func textBuildingFunctions() []*function {
	return []*function{
		{signature: "upper(text STRING) STRING", aliases: "ucase", prepare: changeCase(cases.Upper, 'a'), summary: "In capitals."},
		{signature: "lower(text STRING) STRING", aliases: "lcase", prepare: changeCase(cases.Lower, 'A'), summary: "In small letters."},
		{signature: "initcap(text STRING) STRING", prepare: initcap, summary: "In small letters, with a capital at the start and after each space."},
		{signature: "concat(parts...) STRING", typing: typeConcat, row: concat, summary: "Joins strings, binaries or arrays; null if any is null. Also `a || b`."},
		{signature: "concat_ws(separator STRING, parts STRING|ARRAY<STRING>...) STRING", row: concatWithSeparator, seesNulls: true,
			summary: "Joins the parts that are not null, with the separator between them."},
		{signature: "elt(n INT, first, more...) STRING", typing: typeElt, row: nthArgument, seesNulls: true,
			reaches: func(s *step, arg int) bool { return arg == 0 || !s.isNull(0) && s.int(0) == arg }, summary: "The n-th of the strings."},
		{signature: "replace(text STRING, part STRING, replacement STRING = '') STRING", row: replace, namesDefaults: true,
			summary: "Replaces each occurrence of the part."},
		{signature: "translate(text STRING, from STRING, to STRING) STRING", row: translate,
			summary: "Replaces each character of from with the one at its place in to, or drops it."},
		{signature: "overlay(text STRING|BINARY, replacement STRING|BINARY, start INT, length INT = -1)", typing: typeOverlay, row: overlay, namesDefaults: true,
			summary: "Replaces length characters from start; by default as many as the replacement has."},
		{signature: "lpad(text STRING|BINARY, length INT, pad STRING|BINARY?)", typing: typePad, row: pad(true),
			summary: "Pads the start, by default with spaces or zero bytes, or cuts the end, to make the length."},
		{signature: "rpad(text STRING|BINARY, length INT, pad STRING|BINARY?)", typing: typePad, row: pad(false),
			summary: "Pads or cuts the end to make the length."},
		{signature: "repeat(text STRING, times INT) STRING", row: repeat, summary: "The text, so many times over."},
		{signature: "space(n INT) STRING", typing: means("repeat(' ', n)"), summary: "n spaces."},
		{signature: "reverse(x STRING|ARRAY)", row: reverse, summary: "The characters or elements, last first."},
		{signature: "chr(code BIGINT) STRING", aliases: "char", row: character, summary: "The character with the code, modulo 256."},
		{signature: "mask(text STRING, upper STRING = 'X', lower STRING = 'x', digit STRING = 'n', other STRING = NULL) STRING",
			typing: typeMask, row: mask, exact: true, seesNulls: true, namesDefaults: true,
			summary: "Replaces each kind of character with the one given, or keeps it where that is null."},
	}
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
}

// changeCase flips the ASCII letters from first on by itself, and leaves other text to Unicode's full rules.
func changeCase(newCaser func(language.Tag, ...cases.Option) cases.Caser, first byte) func(*Node) rowFunc {
	return func(*Node) rowFunc {
		caser := newCaser(language.Und)
		return func(s *step) error {
			text, start := s.bytes(0), len(s.out.Bytes)
			if !isASCII(text) {
				return s.putAppended(appendCased(s.out.Bytes, caser, text))
			}
			s.out.Bytes = append(s.out.Bytes, text...)
			for i, c := range text {
				if c-first < 26 {
					s.out.Bytes[start+i] = c ^ 0x20
				}
			}
			return s.putBytes(nil)
		}
	}
}

func appendCased(dst []byte, caser cases.Caser, text []byte) []byte {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte(string(utf8.RuneError)))
	}
	// With too little room, the caser forgets that a sigma ends its word.
	dst, _, _ = transform.Append(caser, slices.Grow(dst, 3*len(text)+utf8.UTFMax), text) // A change of case takes any bytes.
	return dst
}

func initcap(*Node) rowFunc {
	lower, title := cases.Lower(language.Und), cases.Title(language.Und)
	return func(s *step) error {
		for word := range bytes.SplitAfterSeq(s.bytes(0), []byte{' '}) {
			initial, _ := characters.cut(word, 1)
			// Whether a sigma is final depends on the whole word.
			s.scratch = appendCased(s.scratch[:0], lower, initial)
			skipped := len(s.scratch)
			s.scratch = appendCased(s.scratch[:0], lower, word)
			s.out.Bytes = append(appendCased(s.out.Bytes, title, initial), s.scratch[skipped:]...)
		}
		return s.putBytes(nil)
	}
}

func typeConcat(b *binding, n *Node) *Node {
	all := func(kind schema.Kind) bool {
		return len(n.Args) > 0 && !slices.ContainsFunc(n.Args, func(arg *Node) bool { return arg.Type.Kind != kind })
	}
	if all(schema.Array) || all(schema.Binary) {
		return unified(b, n)
	}
	for i, arg := range n.Args {
		n.Args[i] = b.coerce(arg, stringType)
	}
	return n
}

func concat(s *step) error {
	for arg := range s.args {
		if s.out.Layout == column.ListLayout {
			s.addEntries(arg)
		} else {
			s.out.Bytes = append(s.out.Bytes, s.bytes(arg)...)
		}
	}
	if s.out.Layout == column.ListLayout {
		return s.putList()
	}
	return s.putBytes(nil)
}

// joiner appends strings with a separator between them.
type joiner struct {
	text, separator []byte
	started         bool
}

func (j *joiner) add(part []byte) {
	if j.started && len(j.text) <= largestColumn {
		j.text = append(j.text, j.separator...)
	}
	j.text, j.started = append(j.text, part...), true
}

func concatWithSeparator(s *step) error {
	if s.isNull(0) {
		return nil
	}
	joined := joiner{text: s.out.Bytes, separator: s.bytes(0)}
	for arg := 1; arg < len(s.args); arg++ {
		switch {
		case s.isNull(arg):
		case s.args[arg].Layout == column.BytesLayout:
			joined.add(s.bytes(arg))
		default:
			for parts, i := range s.elements(arg) {
				if !parts.IsNull(i) {
					joined.add(parts.BytesAt(i))
				}
			}
		}
	}
	return s.putAppended(joined.text)
}

// textOrBinary leaves binary values as they are if all are binary, and otherwise makes them text.
func (b *binding) textOrBinary(nodes ...**Node) schema.Type {
	if !slices.ContainsFunc(nodes, func(n **Node) bool { return (*n).Type.Kind != schema.Binary }) {
		return binaryType
	}
	for _, n := range nodes {
		*n = b.coerce(*n, stringType)
	}
	return stringType
}

func typeElt(b *binding, n *Node) *Node {
	var choices []**Node
	for i := range n.Args[1:] {
		choices = append(choices, &n.Args[i+1])
	}
	n.Type = b.textOrBinary(choices...)
	return n
}

func typeOverlay(b *binding, n *Node) *Node {
	if text, replacement := n.Args[0].Type, n.Args[1].Type; text.Kind != replacement.Kind {
		return b.failf(n.Pos, "overlay cannot put %s into %s; CAST one of them", replacement, text)
	}
	return n
}

func typePad(b *binding, n *Node) *Node {
	if len(n.Args) == 2 && n.Type.Kind == schema.Binary {
		n.Args = append(n.Args, b.cast(textConstant("\x00", n.Pos), binaryType))
	} else if len(n.Args) == 2 {
		n.Args = append(n.Args, textConstant(" ", n.Pos))
	}
	n.Type = b.textOrBinary(&n.Args[0], &n.Args[2])
	return n
}

func nthArgument(s *step) error {
	switch n := s.int(0); {
	case s.isNull(0):
		return nil
	case n < 1 || n >= len(s.args):
		return sparkError("INVALID_ARRAY_INDEX", "elt has %d strings, and none at %d", len(s.args)-1, n)
	default:
		return s.putRow(s.args[n], s.at(n))
	}
}

func replace(s *step) error {
	text, part := s.bytes(0), s.bytes(1)
	if len(part) == 0 {
		return s.putBytes(text)
	}
	joined := joiner{text: s.out.Bytes, separator: s.bytes(2)}
	for piece := range bytes.SplitSeq(text, part) {
		joined.add(piece)
	}
	return s.putAppended(joined.text)
}

func translate(s *step) error {
	out, from, to := s.out.Bytes, s.bytes(1), s.bytes(2)
	for text := s.bytes(0); len(text) > 0; {
		var next []byte
		next, text = characters.cut(text, 1)
		if place := find(from, next, 0); place > 0 {
			next = characters.substring(to, place, 1)
		}
		out = append(out, next...)
	}
	return s.putAppended(out)
}

func overlay(s *step) error {
	text, replacement, start, length := s.bytes(0), s.bytes(1), s.int(2), s.int(3)
	u := s.units()
	if length < 0 {
		length = u.count(replacement)
	}
	s.out.Bytes = append(append(s.out.Bytes, u.substring(text, 1, int(int32(start-1)))...), replacement...)
	return s.putBytes(u.substring(text, int(int32(start+length)), math.MaxInt32))
}

func pad(atStart bool) rowFunc {
	return func(s *step) error {
		u := s.units()
		text, _ := u.cut(s.bytes(0), s.int(1))
		filler, missing := s.bytes(2), s.int(1)-u.count(text)
		switch {
		case len(filler) == 0 || missing <= 0:
			return s.putBytes(text)
		case missing > largestValue:
			return errValueTooLarge
		case !atStart:
			s.out.Bytes, text = append(s.out.Bytes, text...), nil
		}
		for width := u.count(filler); missing > 0; missing -= width {
			part, _ := u.cut(filler, missing)
			s.out.Bytes = append(s.out.Bytes, part...)
		}
		return s.putBytes(text)
	}
}

func repeat(s *step) error {
	text := s.bytes(0)
	if len(text)*s.int(1) > largestValue {
		return errValueTooLarge
	}
	for range s.int(1) * min(len(text), 1) {
		s.out.Bytes = append(s.out.Bytes, text...)
	}
	return s.putBytes(nil)
}

func reverse(s *step) error {
	if s.out.Layout == column.ListLayout {
		slices.Reverse(s.listOrder())
		return s.putOrdered()
	}
	for text := s.bytes(0); len(text) > 0; {
		_, width := utf8.DecodeLastRune(text)
		s.out.Bytes, text = append(s.out.Bytes, text[len(text)-width:]...), text[:len(text)-width]
	}
	return s.putBytes(nil)
}

func character(s *step) error {
	if s.long(0) < 0 {
		return s.putBytes(nil)
	}
	return s.putAppended(utf8.AppendRune(s.out.Bytes, rune(s.long(0)&0xff)))
}

func typeMask(b *binding, n *Node) *Node {
	for _, arg := range n.Args[1:] {
		if text, _ := arg.text(); !arg.isNull() && utf8.RuneCountInString(text) != 1 {
			return b.failf(arg.Pos, "each replacement of mask must be one constant character, or NULL")
		}
	}
	return n
}

func mask(s *step) error {
	if s.isNull(0) {
		return nil
	}
	for _, r := range string(s.bytes(0)) {
		arg := 4
		if kind := slices.IndexFunc(maskedKinds, func(kind *unicode.RangeTable) bool { return unicode.Is(kind, r) }); kind >= 0 {
			arg = kind + 1
		}
		if s.isNull(arg) {
			s.out.Bytes = utf8.AppendRune(s.out.Bytes, r)
		} else {
			s.out.Bytes = append(s.out.Bytes, s.bytes(arg)...)
		}
	}
	return s.putBytes(nil)
}

var maskedKinds = []*unicode.RangeTable{unicode.Upper, unicode.Lower, unicode.Digit}
