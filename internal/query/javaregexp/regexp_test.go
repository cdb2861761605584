package javaregexp

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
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
		r, err := compileBacktracking(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got := mark(r, c.text); got != c.marked {
			t.Errorf("%s finds %q, want %q", c.pattern, got, c.marked)
		}
	}
}

func randomPattern(random *rand.Rand, depth int) string {
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var parts []string
	for range 1 + random.IntN(3) {
		switch part := oneOf("a", "b", "é", ".", "[^a]", `\w`, `\s`, "^", `\b`, "(", "(", "(?:"); {
		case part == "^" || part == `\b`:
			parts = append(parts, part)
		case part[0] != '(':
			parts = append(parts, part+oneOf("", "", "*", "+", "?", "*?", "{1,2}"))
		case depth > 0:
			body := randomPattern(random, depth-1) + oneOf("", "|"+randomPattern(random, depth-1))
			// The engines differ over a round of a loop that takes no text, and Java sides with the backtracker.
			parts = append(parts, part+body+oneOf(")", ")?"), part+"b"+strings.ReplaceAll(body, "|", "|a")+")*")
		}
	}
	return strings.Join(parts, "")
}

func TestBothEnginesFindTheSameGroups(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	letters := []rune("aabBé \n")
	groups := func(r *Regexp, text string) (found []string) {
		for search := r.Search([]byte(text), 0); search.Next(); {
			for group := range r.Groups() + 1 {
				found = append(found, fmt.Sprint(search.Start, string(search.Group(group))))
			}
		}
		return found
	}
	for range 3000 {
		pattern := []string{"", "(?i)", "(?s)"}[random.IntN(3)] + randomPattern(random, 2)
		linear, err := compileLinear(pattern)
		both, other := Compile(pattern)
		if err != nil || other != nil {
			t.Fatal(pattern, err, other)
		}
		for length := range 10 {
			text := make([]rune, length)
			for i := range text {
				text[i] = letters[random.IntN(len(letters))]
			}
			if got, want := groups(both, string(text)), groups(linear, string(text)); !slices.Equal(got, want) {
				t.Fatalf("%s in %q finds %q, and in Go's engine %q", pattern, string(text), got, want)
			}
		}
	}
}

func TestOnlyWhatMustBacktracks(t *testing.T) {
	mustBacktrack := map[string]bool{`(a+)+$`: false, `(?i)\b[a-z]{2}`: false, `(a)\1`: true, `a{1001}`: true}
	for pattern, must := range mustBacktrack {
		if r, err := Compile(pattern); err != nil || must != (r.whole == nil) {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestGosEngineTakesOverWhereBacktrackingWouldTakeLong(t *testing.T) {
	r, err := Compile(`(x)|(a+)+b|c$`)
	if err != nil {
		t.Fatal(err)
	}
	long := strings.Repeat("a", 60)
	if got, want := mark(r, "x"+long+" ab c"), "<x>"+long+" <ab> <c>"; got != want {
		t.Errorf("found %q", got)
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
		for _, compile := range []func(string) (*Regexp, error){Compile, compileLinear, compileBacktracking} {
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
