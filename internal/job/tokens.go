package job

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

const oneLineVariable = `\$\{\w+(?::-[^}\n]*)?\}`

// Inside brackets, the lexer would cut a value at a variable's braces and at the
// colon before a port. While it runs, code points that Unicode keeps for such uses stand in for them.
var (
	unbroken = regexp.MustCompile(`(?:[A-Za-z.][\w-]*|` + oneLineVariable + `):(?:\d|` + oneLineVariable + `)|` +
		oneLineVariable)
	hide   = strings.NewReplacer("{", "\ufdd0", "}", "\ufdd1", ":", "\ufdd2", ",", "\ufdd3")
	reveal = strings.NewReplacer("\ufdd0", "{", "\ufdd1", "}", "\ufdd2", ":", "\ufdd3", ",")
)

func tokenize(text string) token.Tokens {
	tokens := lexer.Tokenize(unbroken.ReplaceAllStringFunc(text, hide.Replace))
	for _, t := range tokens {
		t.Value, t.Origin = reveal.Replace(t.Value), reveal.Replace(t.Origin)
	}
	return tokens
}
