package expr

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/query/javaregexp"
	"lakehouse.example/ingest/internal/value/column"
)

func matchFunctions() []*function {
	return []*function{
		{signature: `like(text STRING, pattern STRING, escape STRING = '\\') BOOLEAN`, syntax: "text LIKE pattern [ESCAPE character]",
			typing: typeLike, prepare: like, summary: "Whether the whole text fits, where `%` is any text and `_` any character. Also `LIKE ANY (...)` and `LIKE ALL (...)`."},
		{signature: `ilike(text STRING, pattern STRING, escape STRING = '\\') BOOLEAN`, syntax: "text ILIKE pattern [ESCAPE character]",
			typing: means("like(lower(text), lower(pattern), escape)"), summary: "LIKE, in any letter case."},
		{signature: "rlike(text STRING, regexp REGEXP) BOOLEAN", aliases: "regexp regexp_like", row: withRegexp(matches),
			summary: "Whether the regular expression is found in the text; also `text RLIKE regexp`."},
		{signature: "regexp_extract(text STRING, regexp REGEXP, group INT = 1) STRING", row: withRegexp(extractFirst), namesDefaults: true,
			summary: "A group of the first match, or all of it for 0; empty if there is none."},
		{signature: "regexp_extract_all(text STRING, regexp REGEXP, group INT = 1) ARRAY<STRING>", row: withRegexp(extractAll), namesDefaults: true,
			summary: "That group of every match."},
		{signature: "regexp_substr(text STRING, regexp REGEXP) STRING", typing: means("nullif(regexp_extract(text, regexp, 0), '')"),
			summary: "The first match, or null."},
		{signature: "regexp_count(text STRING, regexp REGEXP) INT", typing: means("size(regexp_extract_all(text, regexp, 0))"), summary: "The number of matches."},
		{signature: "regexp_instr(text STRING, regexp REGEXP) INT", row: withRegexp(matchPosition), summary: "Where the first match starts, counting from 1; 0 if nowhere."},
		{signature: "regexp_replace(text STRING, regexp REGEXP, replacement STRING, start INT = 1) STRING", typing: typeRegexpReplace,
			row: withRegexp(replaceMatches), namesDefaults: true, summary: "Replaces every match. `$1` in the replacement is the first group."},
		{signature: "split(text STRING, regexp REGEXP, limit INT = -1) ARRAY<STRING>", row: withRegexp(splitText), namesDefaults: true,
			summary: "The parts between matches. With a positive limit, the last part holds the rest."},
		{signature: "str_to_map(text STRING, between REGEXP = ',', within REGEXP = ':') MAP<STRING,STRING>", prepare: textToMap, exact: true, namesDefaults: true,
			summary: "Splits text into pairs, and each pair into a key and a value."},
	}
}

// likePattern is literal pieces with % between them, or a regular expression if it has a _.
type likePattern struct {
	pieces  [][]byte
	general *regexp.Regexp
}

func compileLike(pattern, escape string) (likePattern, error) {
	pieces, general, hasSingle := [][]byte{nil}, "", false
	for rest := pattern; rest != ""; {
		unescaped, escaped := strings.CutPrefix(rest, escape)
		r, width := utf8.DecodeRuneInString(unescaped)
		switch rest = unescaped[width:]; {
		case escaped && r != '%' && r != '_' && string(r) != escape:
			return likePattern{}, sparkError("INVALID_FORMAT", "in the pattern %s, %s may come only before %%, _ or itself", excerpt([]byte(quote(pattern))), escape)
		case r == '%' && !escaped:
			pieces, general = append(pieces, nil), general+".*"
		case r == '_' && !escaped:
			general, hasSingle = general+".", true
		default:
			pieces[len(pieces)-1], general = append(pieces[len(pieces)-1], unescaped[:width]...), general+regexp.QuoteMeta(string(r))
		}
	}
	if !hasSingle {
		return likePattern{pieces: pieces}, nil
	}
	compiled, err := regexp.Compile(`(?s)\A` + general + `\z`)
	return likePattern{general: compiled}, err
}

func (p likePattern) matches(text []byte) bool {
	if p.general != nil {
		return p.general.Match(text)
	}
	last := len(p.pieces) - 1
	text, ok := bytes.CutPrefix(text, p.pieces[0])
	if last == 0 {
		return ok && len(text) == 0
	}
	for i := 1; ok && i < last; i++ {
		_, text, ok = bytes.Cut(text, p.pieces[i])
	}
	return ok && bytes.HasSuffix(text, p.pieces[last])
}

func typeLike(b *binding, n *Node) *Node {
	escape := b.constantText(n, 2, "the escape")
	if utf8.RuneCountInString(escape) != 1 {
		return b.failf(n.Pos, "the escape of LIKE must be one character")
	}
	if pattern, ok := n.Args[1].text(); ok {
		if _, err := compileLike(pattern, escape); err != nil {
			return b.failf(n.Args[1].Pos, "%v", err)
		}
	}
	return n
}

func like(n *Node) rowFunc {
	escape, _ := n.Args[2].text()
	compile := func(pattern string) (likePattern, error) { return compileLike(pattern, escape) }
	var patterns memo[likePattern]
	return func(s *step) error {
		pattern, err := patterns.get(s.bytes(1), compile)
		if err != nil {
			return err
		}
		return s.putBool(pattern.matches(s.bytes(0)))
	}
}

func compileRegexp(pattern string) (*javaregexp.Regexp, error) {
	compiled, err := javaregexp.Compile(pattern)
	if err != nil {
		return nil, sparkError("INVALID_PARAMETER_VALUE", "%v", err)
	}
	return compiled, nil
}

// withRegexp gives a function its second argument compiled.
func withRegexp(compute func(*step, *javaregexp.Regexp) error) rowFunc {
	return func(s *step) error {
		compiled, err := s.regexps.get(s.bytes(1), compileRegexp)
		if err != nil {
			return err
		}
		return compute(s, compiled)
	}
}

func matches(s *step, r *javaregexp.Regexp) error { return s.putBool(r.Matches(s.bytes(0))) }

func checkGroup(s *step, r *javaregexp.Regexp) error {
	if group := s.int(2); group < 0 || group > r.Groups() {
		return sparkError("INVALID_PARAMETER_VALUE", "%s has no group %d; 0 is the whole match", s.show(1), group)
	}
	return nil
}

func extractFirst(s *step, r *javaregexp.Regexp) error {
	search := r.Search(s.bytes(0), 0)
	if !search.Next() {
		return s.putBytes(nil)
	}
	if err := checkGroup(s, r); err != nil {
		return err
	}
	return s.putBytes(search.Group(s.int(2)))
}

func extractAll(s *step, r *javaregexp.Regexp) error {
	for search := r.Search(s.bytes(0), 0); search.Next(); {
		if err := checkGroup(s, r); err != nil {
			return err
		}
		s.out.Children[0].AppendBytes(search.Group(s.int(2)))
	}
	return s.putList()
}

func matchPosition(s *step, r *javaregexp.Regexp) error {
	search := r.Search(s.bytes(0), 0)
	if !search.Next() {
		return s.putInt(0)
	}
	// Java counts a character beyond U+FFFF as two.
	position := 1
	for _, r := range string(s.bytes(0)[:search.Start]) {
		position += utf16.RuneLen(r)
	}
	return s.putInt(position)
}

func typeRegexpReplace(b *binding, n *Node) *Node {
	if start := n.Args[3]; start.value == nil || !start.isNull() && start.value.Ints[0] < 1 {
		return b.failf(start.Pos, "the start of regexp_replace must be a constant above zero")
	}
	return n
}

func replaceMatches(s *step, r *javaregexp.Regexp) error {
	skipped, text := characters.cut(s.bytes(0), s.int(3)-1)
	if len(text) == 0 && s.int(3) > 1 {
		return s.putBytes(skipped)
	}
	out, done := s.out.Bytes, 0
	out = append(out, skipped...)
	for search := r.Search(text, 0); search.Next() && len(out) <= largestColumn; done = search.End {
		var err error
		if out, err = search.Expand(append(out, text[done:search.Start]...), s.bytes(2)); err != nil {
			return sparkError("INVALID_REGEXP_REPLACE", "%v", err)
		}
	}
	return s.putAppended(append(out, text[done:]...))
}

// appendParts splits text as Java does. An empty pattern gives characters, with nothing after the last.
func appendParts(parts *column.Vector, text []byte, r *javaregexp.Regexp, emptyPattern bool, limit int) {
	done := 0
	for search := r.Search(text, 0); limit != 1 && search.Next(); {
		if search.End > 0 && (!emptyPattern || search.End < len(text)) {
			parts.AppendBytes(text[done:search.Start])
			done, limit = search.End, limit-1
		}
	}
	parts.AppendBytes(text[done:])
}

func splitText(s *step, r *javaregexp.Regexp) error {
	appendParts(s.out.Children[0], s.bytes(0), r, len(s.bytes(1)) == 0, s.int(2))
	return s.putList()
}

func textToMap(*Node) rowFunc {
	var within memo[*javaregexp.Regexp]
	pairs, halves := column.New(stringType), column.New(stringType)
	return withRegexp(func(s *step, between *javaregexp.Regexp) error {
		separator, err := within.get(s.bytes(2), compileRegexp)
		if err != nil {
			return err
		}
		pairs.Reset()
		appendParts(pairs, s.bytes(0), between, len(s.bytes(1)) == 0, -1)
		for i := range pairs.Len {
			halves.Reset()
			appendParts(halves, pairs.BytesAt(i), separator, len(s.bytes(2)) == 0, 2)
			halves.AppendNull()
			s.out.Children[0].AppendRow(halves, 0)
			s.out.Children[1].AppendRow(halves, 1)
		}
		return s.putEntries()
	})
}
