package javaregexp

import (
	"errors"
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
	{`a(?=b)`, "aab", "a<a>b"},
	{`(?<!a)b`, "abb", "ab<b>"},
	{`(?<=^|é,)\d+`, "1,2é,34", "<1>,2é,<34>"},
	{`(?i)(\w)\1`, "aAbcc", "<aA>b<cc>"},
	{`(?<q>['"]).*?\k<q>`, `"a'b" 'c'`, `<"a'b"> <'c'>`},
	{`a++a|(?>b|bc)d`, "aa bcd bd", "aa bcd <bd>"},
	{`[a-z&&[^b]]+`, "abc", "<a>b<c>"},
	{`(?x) a \  b # c`, "a b", "<a b>"},
	{`\Ga`, "aaba", "<a><a>ba"},
	{`(?=a)(a|ab){2,3}c`, "aababac", "a<ababac>"},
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

func TestBothEnginesSearchAlike(t *testing.T) {
	for _, c := range searches {
		r, err := compileSlow(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got := mark(r, c.text); got != c.marked {
			t.Errorf("%s finds %q, want %q", c.pattern, got, c.marked)
		}
	}
}

func TestOnlyWhatMustBacktracks(t *testing.T) {
	mustBacktrack := map[string]bool{`(a+)+$`: false, `(?i)\b[a-z]{2}`: false, `(a)\1`: true, `a{1001}`: true}
	for pattern, must := range mustBacktrack {
		if r, err := Compile(pattern); err != nil || must != (r.slow != nil) {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestBacktrackingIsBounded(t *testing.T) {
	for pattern, text := range map[string]string{
		`^(a+)+(?=b)`: strings.Repeat("a", 60), `^(?!(a|a)*b)`: strings.Repeat("a", 60),
		`^(a|b)*(?=c)`: strings.Repeat("a", 2*deepestLoop),
	} {
		r, err := Compile(pattern)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := r.Matches([]byte(text)); !errors.Is(err, ErrTooSlow) {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestWhatIsMissingIsRefusedByName(t *testing.T) {
	for pattern, name := range map[string]string{`(?U)a`: "flag", `\p{InGreek}`: "InGreek", `\X`: `\X`} {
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
		for _, compile := range []func(string) (*Regexp, error){Compile, compileSlow} {
			r, err := compile(pattern)
			if err != nil {
				continue
			}
			matches, _ := r.Matches([]byte(text))
			if marked := mark(r, text); (marked != text) != matches {
				t.Errorf("%q in %q: Matches is %t, but a search finds %q", pattern, text, matches, marked)
			}
		}
	})
}
