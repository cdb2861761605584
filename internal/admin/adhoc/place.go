package adhoc

import (
	"strings"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/query/sql"
)

// pointAt returns the part of a query's line around a place, and a caret under that place.
func pointAt(text string, pos sql.Pos) string {
	const reach = 60
	at := min(int(pos), len(text))
	before := []rune(text[strings.LastIndexByte(text[:at], '\n')+1 : at])
	rest, _, _ := strings.Cut(text[at:], "\n")
	after := []rune(rest)
	lead := strings.ReplaceAll(string(before[max(0, len(before)-reach):]), "\t", " ")
	return "  " + lead + string(after[:min(len(after), reach)]) + "\n  " +
		strings.Repeat(" ", utf8.RuneCountInString(lead)) + "^"
}
