package randomsql

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Queries draws so many regular expressions that must backtrack, and a third as many formats of numbers.
// Each query tries one on several values.
func Queries(seed uint64, count int) (queries []string) {
	d := patternDraw{Rand: rand.New(rand.NewPCG(seed, 0))}
	for range count {
		d.groups = 1
		pattern := d.one("", "", "(?i)", "(?m)", "(?s)") + "(" + d.pattern(2) + ")" + d.pattern(2) + "(?!@)"
		queries = append(queries, fmt.Sprintf(`SELECT regexp_replace(t, r'%s', '<$0|$1>') FROM VALUES %s t(t)`,
			pattern,
			d.values(func() string { return "'" + d.several(8, "a", "a", "b", "A", "é", "1", " ", `\n`) + "'" })))
	}
	for range count / 3 {
		opening := d.one("", "", "S", "MI") + d.one("", "", "$")
		whole := d.one("", "9", "999", "000", "9,999", "0G000", "9,099")
		format := opening + whole + d.one("", ".", ".9", "D00", ".90") + d.one("", "", "S", "MI", "PR")
		number := func() string {
			return d.one("", "-") + d.one("0", "5", "12", "1234", "12345") + d.one("", ".5", ".25")
		}
		text := func() string {
			return "'" + d.one("", "", "-", "+", "<") + d.one("", "", "$") +
				d.one("", "5", "005", "1,234", ",12", " 1 ") +
				d.one("", "", ".", ".5", ".25") + d.one("", "", "", "-", ">", " ") + "'"
		}
		printing := fmt.Sprintf("SELECT n, to_char(n, '%s') FROM VALUES %s t(n)", format, d.values(number))
		reading := fmt.Sprintf("SELECT t, try_to_number(t, '%s') FROM VALUES %s, %s t(t)",
			format, d.values(text), d.values(text))
		queries = append(queries, printing)
		// Where a format has no whole digits, Spark fails for a text that has.
		if whole != "" {
			queries = append(queries, reading)
		}
	}
	return queries
}

type patternDraw struct {
	*rand.Rand
	groups int
}

func (d *patternDraw) one(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d *patternDraw) several(most int, choices ...string) string {
	var text strings.Builder
	for range d.IntN(most + 1) {
		text.WriteString(d.one(choices...))
	}
	return text.String()
}

func (d *patternDraw) values(draw func() string) string {
	all := make([]string, 12)
	for i := range all {
		all[i] = draw()
	}
	return strings.Join(all, ", ")
}

func (d *patternDraw) pattern(depth int) string {
	var text strings.Builder
	for range 1 + d.IntN(2) {
		text.WriteString(d.piece(depth))
	}
	return text.String()
}

func (d *patternDraw) piece(depth int) string {
	quantifier := d.one("", "", "", "*", "+", "?", "{1,2}")
	if quantifier != "" {
		quantifier += d.one("", "", "?", "+")
	}
	character := func() string {
		return d.one("a", "a", "b", "é", ".", `\w`, `\W`, `\s`, `\d`, "[ab]", "[^a]", "[a-z&&[^b]]", `[^\sb[A]]`,
			`\p{L}`)
	}
	switch choice := d.IntN(12); {
	case choice < 5 || depth == 0:
		return character() + quantifier
	case choice == 5:
		return d.one("^", "$", `\b`, `\B`, `\z`, `\Z`)
	case choice == 6:
		return fmt.Sprintf(`\%d`, 1+d.IntN(d.groups)) + d.one("", "?")
	case choice == 7:
		return d.one("(?<=", "(?<!") + character() + d.one("", "?", "{2}", "|^") + ")"
	case choice == 8:
		return d.one("(?=", "(?!") + d.pattern(depth-1) + ")"
	}
	opening := d.one("(", "(?:", "(?>")
	if opening == "(" {
		d.groups++
	}
	return opening + d.pattern(depth-1) + d.one("", "|"+character()) + ")" + quantifier
}
