package functions

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/javaregexp"
	"lakehouse.example/ingest/internal/value/column"
)

func matchFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: `like(text STRING, pattern STRING, escape STRING = '\\') BOOLEAN`,
			Syntax:    "text LIKE pattern [ESCAPE character]",
			Typing:    typeLike,
			Prepare:   like,
			Summary: "Whether the whole text fits, where `%` is any text and `_` any character. " +
				"Also `LIKE ANY (...)` and `LIKE ALL (...)`.",
		},
		{
			Signature: `ilike(text STRING, pattern STRING, escape STRING = '\\') BOOLEAN`,
			Syntax:    "text ILIKE pattern [ESCAPE character]",
			Typing:    expr.Means("like(lower(text), lower(pattern), escape)"),
			Summary:   "LIKE, in any letter case.",
		},
		{
			Signature: "rlike(text STRING, regexp REGEXP) BOOLEAN",
			Aliases:   "regexp regexp_like",
			Prepare:   withRegexp(matches),
			Summary:   "Whether the regular expression is found in the text; also `text RLIKE regexp`.",
		},
		{
			Signature:     "regexp_extract(text STRING, regexp REGEXP, group INT = 1) STRING",
			Prepare:       withRegexp(extractFirst),
			NamesDefaults: true,
			Summary:       "A group of the first match, or all of it for 0; empty if there is none.",
		},
		{
			Signature:     "regexp_extract_all(text STRING, regexp REGEXP, group INT = 1) ARRAY<STRING>",
			Prepare:       withRegexp(extractAll),
			NamesDefaults: true,
			Summary:       "That group of every match.",
		},
		{
			Signature: "regexp_substr(text STRING, regexp REGEXP) STRING",
			Typing:    expr.Means("nullif(regexp_extract(text, regexp, 0), '')"),
			Summary:   "The first match, or null.",
		},
		{
			Signature: "regexp_count(text STRING, regexp REGEXP) INT",
			Typing:    expr.Means("size(regexp_extract_all(text, regexp, 0))"),
			Summary:   "The number of matches.",
		},
		{
			Signature: "regexp_instr(text STRING, regexp REGEXP) INT",
			Prepare:   withRegexp(matchPosition),
			Summary:   "Where the first match starts, counting from 1; 0 if nowhere.",
		},
		{
			Signature:     "regexp_replace(text STRING, regexp REGEXP, replacement STRING, start INT = 1) STRING",
			Typing:        typeRegexpReplace,
			Prepare:       withRegexp(replaceMatches),
			NamesDefaults: true,
			Summary:       "Replaces every match. `$1` in the replacement is the first group.",
		},
		{
			Signature:     "split(text STRING, regexp REGEXP, limit INT = -1) ARRAY<STRING>",
			Prepare:       withRegexp(splitText),
			NamesDefaults: true,
			Summary:       "The parts between matches. With a positive limit, the last part holds the rest.",
		},
		{
			Signature:     "str_to_map(text STRING, between REGEXP = ',', within REGEXP = ':') MAP<STRING,STRING>",
			Prepare:       textToMap,
			Exact:         true,
			NamesDefaults: true,
			Summary:       "Splits text into pairs, and each pair into a key and a value.",
		},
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
		rest = unescaped[width:]
		switch {
		case escaped && r != '%' && r != '_' && string(r) != escape:
			return likePattern{}, sparkError("INVALID_FORMAT",
				"in the pattern %s, %s may come only before %%, _ or itself",
				expr.Describe(expr.Text(pattern, 0)), escape)
		case r == '%' && !escaped:
			pieces, general = append(pieces, nil), general+".*"
		case r == '_' && !escaped:
			general, hasSingle = general+".", true
		default:
			pieces[len(pieces)-1] = append(pieces[len(pieces)-1], unescaped[:width]...)
			general += regexp.QuoteMeta(string(r))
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

func typeLike(b *expr.Binding, n *expr.Node) *expr.Node {
	escape := b.ConstantText(n, 2, "the escape")
	if utf8.RuneCountInString(escape) != 1 {
		return b.Failf(n.Pos, "the escape of LIKE must be one character")
	}
	if pattern, ok := n.Args[1].Text(); ok {
		if _, err := compileLike(pattern, escape); err != nil {
			return b.Failf(n.Args[1].Pos, "%v", err)
		}
	}
	return n
}

func like(n *expr.Node) expr.RowFunc {
	escape, _ := n.Args[2].Text()
	compile := func(pattern string) (likePattern, error) { return compileLike(pattern, escape) }
	var patterns memo[likePattern]
	return func(s *expr.Step) error {
		pattern, err := patterns.get(s.Bytes(1), compile)
		if err != nil {
			return err
		}
		return s.PutBool(pattern.matches(s.Bytes(0)))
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
func withRegexp(compute func(*expr.Step, *javaregexp.Regexp) error) func(*expr.Node) expr.RowFunc {
	return func(*expr.Node) expr.RowFunc {
		var regexps memo[*javaregexp.Regexp]
		return func(s *expr.Step) error {
			compiled, err := regexps.get(s.Bytes(1), compileRegexp)
			if err != nil {
				return err
			}
			return compute(s, compiled)
		}
	}
}

func matches(s *expr.Step, r *javaregexp.Regexp) error {
	found, err := r.Matches(s.Bytes(0))
	return cmp.Or(err, s.PutBool(found))
}

func checkGroup(s *expr.Step, r *javaregexp.Regexp) error {
	group := s.Int(2)
	if group < 0 || group > r.Groups() {
		return sparkError("INVALID_PARAMETER_VALUE", "%s has no group %d; 0 is the whole match", s.Show(1), group)
	}
	return nil
}

func extractFirst(s *expr.Step, r *javaregexp.Regexp) error {
	search := r.Search(s.Bytes(0), 0)
	if !search.Next() {
		return cmp.Or(search.Err, s.PutBytes(nil))
	}
	if err := checkGroup(s, r); err != nil {
		return err
	}
	return s.PutBytes(search.Group(s.Int(2)))
}

func extractAll(s *expr.Step, r *javaregexp.Regexp) error {
	search := r.Search(s.Bytes(0), 0)
	for search.Next() {
		if err := checkGroup(s, r); err != nil {
			return err
		}
		s.Out.Children[0].AppendBytes(search.Group(s.Int(2)))
	}
	return cmp.Or(search.Err, s.PutList())
}

func matchPosition(s *expr.Step, r *javaregexp.Regexp) error {
	search := r.Search(s.Bytes(0), 0)
	if !search.Next() {
		return cmp.Or(search.Err, s.PutInt(0))
	}
	// Java counts a character beyond U+FFFF as two.
	position := 1
	for _, r := range string(s.Bytes(0)[:search.Start]) {
		position += utf16.RuneLen(r)
	}
	return s.PutInt(position)
}

func typeRegexpReplace(b *expr.Binding, n *expr.Node) *expr.Node {
	start := n.Args[3]
	if start.Value == nil || !start.IsNull() && start.Value.Ints[0] < 1 {
		return b.Failf(start.Pos, "the start of regexp_replace must be a constant above zero")
	}
	return n
}

func replaceMatches(s *expr.Step, r *javaregexp.Regexp) error {
	skipped, text := characters.cut(s.Bytes(0), s.Int(3)-1)
	if len(text) == 0 && s.Int(3) > 1 {
		return s.PutBytes(skipped)
	}
	out, done := s.Out.Bytes, 0
	out = append(out, skipped...)
	search := r.Search(text, 0)
	for ; search.Next() && len(out) <= expr.LargestColumn; done = search.End {
		var err error
		out, err = search.Expand(append(out, text[done:search.Start]...), s.Bytes(2))
		if err != nil {
			return sparkError("INVALID_REGEXP_REPLACE", "%v", err)
		}
	}
	return cmp.Or(search.Err, s.PutAppended(append(out, text[done:]...)))
}

// appendParts splits text as Java does. An empty pattern gives characters, with nothing after the last.
func appendParts(parts *column.Vector, text []byte, r *javaregexp.Regexp, emptyPattern bool, limit int) error {
	done, search := 0, r.Search(text, 0)
	for limit != 1 && search.Next() {
		if search.End > 0 && (!emptyPattern || search.End < len(text)) {
			parts.AppendBytes(text[done:search.Start])
			done, limit = search.End, limit-1
		}
	}
	parts.AppendBytes(text[done:])
	return search.Err
}

func splitText(s *expr.Step, r *javaregexp.Regexp) error {
	err := appendParts(s.Out.Children[0], s.Bytes(0), r, len(s.Bytes(1)) == 0, s.Int(2))
	return cmp.Or(err, s.PutList())
}

func textToMap(n *expr.Node) expr.RowFunc {
	var seen valueSet
	var within memo[*javaregexp.Regexp]
	pairs := column.New(stringType)
	halves := column.New(stringType)
	return withRegexp(func(s *expr.Step, between *javaregexp.Regexp) error {
		separator, err := within.get(s.Bytes(2), compileRegexp)
		if err != nil {
			return err
		}
		pairs.Reset()
		if err := appendParts(pairs, s.Bytes(0), between, len(s.Bytes(1)) == 0, -1); err != nil {
			return err
		}
		for i := range pairs.Len {
			halves.Reset()
			if err := appendParts(halves, pairs.BytesAt(i), separator, len(s.Bytes(2)) == 0, 2); err != nil {
				return err
			}
			halves.AppendNull()
			s.Out.Children[0].AppendRow(halves, 0)
			s.Out.Children[1].AppendRow(halves, 1)
		}
		return putEntries(s, &seen)
	})(n)
}
