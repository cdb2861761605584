package javaregexp

import (
	"strings"
	"testing"
)

var searches = []struct{ pattern, text, marked string }{
	{`a*`, "baab", "<>b<aa><>b<>"},
	{`^a`, "aaa", "<a>aa"},
	{`\ba`, "aa a", "<a>a <a>"},
	{`b$`, "ab\n", "a<b>\n"},
	{`.`, "é\r", "<é>\r"},
	{`\s`, "\v\u00a0", "<\v>\u00a0"},
	{`(?i)é|b`, "ÉB", "É<B>"},
	{`(?iu)é`, "É", "<É>"},
	{`\p{Alpha}+`, "abé", "<ab>é"},
	{`\Q.*\E`, "a.*", "a<.*>"},
	{`[]\u00e9]`, "]é", "<]><é>"},
	{`,`, "a,,b", "a<,><,>b"},
}

// mark puts each match in angle brackets.
func mark(r *Regexp, text string) string {
	var marked []byte
	done := 0
	for search := r.Search([]byte(text), 0); search.Next(); done = search.End {
		marked, _ = search.Expand(append(marked, text[done:search.Start]...), []byte("<$0>"))
	}
	return string(marked) + text[done:]
}

func TestSearchesAsJavaDoes(t *testing.T) {
	for _, c := range searches {
		r, err := Compile(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got := mark(r, c.text); got != c.marked {
			t.Errorf("%s finds %q, want %q", c.pattern, got, c.marked)
		}
	}
}

func TestWhatNeedsBacktrackingIsRefusedByName(t *testing.T) {
	for pattern, name := range map[string]string{
		`a(?=b)`: "looking ahead", `(?<!a)b`: "behind", `(a)\1`: "back reference", `a++`: "possessive",
		`(?>a)`: "atomic", `[a-z&&[^b]]`: "&&", `(?x)a`: "flag",
		`a{1001}`: "at most 1000", `\p{InGreek}`: "InGreek", `\G`: `\G`,
	} {
		_, err := Compile(pattern)
		if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "not supported") {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

// FuzzSearch checks that matches come in order, and that the two ways to search agree.
func FuzzSearch(f *testing.F) {
	for _, c := range searches {
		f.Add(c.pattern, c.text)
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		r, err := Compile(pattern)
		if err == nil && (mark(r, text) != text) != r.Matches([]byte(text)) {
			t.Errorf("%q in %q: Matches is %t, but a search finds %q",
				pattern, text, r.Matches([]byte(text)), mark(r, text))
		}
	})
}
