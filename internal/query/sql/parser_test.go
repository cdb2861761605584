package sql

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// outline prints an expression with its structure spelt out.
func outline(e Expr) string {
	var head string
	switch e := e.(type) {
	case *Literal:
		return e.Text + ":" + e.Type.String()
	case *Name:
		return strings.Join(e.Parts, "/")
	case *Star:
		return strings.Join(append(e.Qualifier, "*"), "/")
	case *Operator:
		head = e.Op
	case *Call:
		head = e.Name + map[bool]string{true: " distinct"}[e.Distinct] +
			map[bool]string{true: " filtered"}[e.Filter != nil]
	case *Cast:
		head = e.Type.String()
	case *FieldAccess:
		head = "." + e.Name
	case *Named:
		head = "as " + e.Name
	case *Lambda:
		head = strings.Join(e.Parameters, ",") + " ->"
	}
	for _, child := range children(e) {
		head += " " + outline(child)
	}
	return "(" + head + ")"
}

var expressions = map[string]string{
	"a + b * c - d":                     "(- (+ a (* b c)) d)",
	"a OR b AND NOT c = d":              "(or a (and b (not (= c d))))",
	"a | b ^ c & d << e + f":            "(| a (^ b (& c (<< d (+ e f)))))",
	"a >>> b >= c":                      "(>= (>>> a b) c)",
	"a || b != c":                       "(not (= (concat a b) c))",
	"- a.b[c].d::INT":                   "(negative (INT (.d ([] a/b c))))",
	"a NOT BETWEEN b AND c AND d":       "(and (not (between a b c)) d)",
	"a IS NOT DISTINCT FROM b":          "(<=> a b)",
	"a NOT LIKE ALL (b, c)":             "(and (not (like a b)) (not (like a c)))",
	"CASE a WHEN b THEN c ELSE d END":   "(case (= a b) c d)",
	"COUNT(DISTINCT a) FILTER(WHERE b)": "(count distinct filtered b a)",
	"trim(LEADING a FROM b)":            "(ltrim a b)",
	"dateadd(HOUR, a, b)":               "(timestampadd HOUR:STRING a b)",
	"zip_with(a, b, (x, y) -> x + y)":   "(zip_with a b (x,y -> (+ x y)))",
	"(a, b AS c)":                       "(struct a (as c b))",
	"struct(t.*)":                       "(struct t/*)",
	"`a b`.`c``d`":                      "a b/c`d",
	"a /* x /* y */ z */ + -- w\n b":    "(+ a b)",
	"date * interval * case * end":      "(* (* (* date interval) case) end)",
	"größe + 1st":                       "(+ größe 1st)",

	"-2147483648":                        "-2147483648:INT",
	"2147483648":                         "2147483648:BIGINT",
	"9223372036854775808":                "9223372036854775808:DECIMAL(19,0)",
	"0.050":                              "0.050:DECIMAL(3,3)",
	"1e2":                                "1E2:DOUBLE",
	"1e2BD":                              "1E2:DECIMAL(3,0)",
	"1y":                                 "1:TINYINT",
	`'it''s' " \u00e9\t\%"`:              "it's é\t\\%:STRING",
	`'\uD83D\uDE00\101'`:                 "😀A:STRING",
	`r'\d'`:                              `\d:STRING`,
	"X'6a6B'":                            "jk:BINARY",
	"INTERVAL 1 DAY -2 HOURS":            "79200000000:INTERVAL DAY TO SECOND",
	"INTERVAL -'1-2' YEAR TO MONTH":      "-14:INTERVAL YEAR TO MONTH",
	"INTERVAL '1:02.5' MINUTE TO SECOND": "62500000:INTERVAL DAY TO SECOND",
}

func TestExpressions(t *testing.T) {
	for text, want := range expressions {
		if e, err := ParseExpr(text); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := outline(e); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

const everyClause = `WITH a (x) AS (SELECT 1), b AS (SELECT * EXCEPT (y) FROM a)
SELECT DISTINCT k key, explode(m) AS (p, q) FROM source s LEFT OUTER JOIN (SELECT * FROM b) t USING (k)
		LATERAL VIEW OUTER explode(v) e AS w
WHERE k > 0 GROUP BY ALL HAVING true ORDER BY 1 DESC, k, p DESC NULLS FIRST LIMIT 5;`

func TestEveryClause(t *testing.T) {
	q, err := ParseQuery(everyClause)
	if err != nil {
		t.Fatal(err)
	}
	view := q.From.(*LateralView)
	join := view.Input.(*Join)
	got := fmt.Sprintln(q.With[0].Columns, q.With[1].Query.Items[0].Expr.(*Star).Except[0].Parts, q.Distinct,
		q.Items[0].Aliases, q.Items[1].Aliases,
		view.Outer, view.Alias, view.Columns, join.Kind == LeftJoin, join.Left.(*TableName).Alias,
		join.Right.(*Subquery).Alias, join.Using,
		outline(q.Where), q.GroupByAll, outline(q.Having), q.OrderBy[0].NullsFirst, q.OrderBy[1].NullsFirst,
		q.OrderBy[2].NullsFirst, outline(q.Limit))
	if want := "[x] [y] true [key] [p q] true e [w] true s t [k] (> k 0:INT) true true:BOOLEAN false true true " +
		"5:INT\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

// In each mistake, » marks where the error must point.
var mistakes = map[string]string{
	"SELECT a, »FROM source":                            `expected an expression, found "FROM"`,
	"SELECT (a + b »FROM source":                        "expected )",
	"SELECT a FROM source WHERE»  \n":                   "found the end",
	"SELECT 'é', »'open":                                "not closed",
	"SELECT a »/* open":                                 "not closed",
	"SELECT »“a”":                                       "single quotes",
	"SELECT CAST(a AS »STRNG)":                          "STRING",
	"SELECT CAST(a AS »DECIMAL(39,2))":                  "1 to 38",
	"SELECT CAST(a AS »TEXT)":                           "not supported: use STRING",
	"SELECT CASE WHEN a THEN b »FROM source":            "expected END",
	"SELECT »X'zz'":                                     "hexadecimal",
	"SELECT »1234567890123456789012345678901234567890":  "38 digits",
	"SELECT »INTERVAL 1 MONTH 2 DAYS":                   "cannot mix",
	"SELECT INTERVAL »1.5 HOURS":                        "only seconds take a fraction",
	"SELECT a FROM source »TABLESAMPLE (1 ROWS)":        "TABLESAMPLE is not supported",
	"SELECT a FROM »db.source":                          "there is no catalog",
	"SELECT a FROM »db.events":                          "no catalog",
	"»INSERT INTO t SELECT 1":                           "only the SELECT",
	"SELECT a FROM source, »LATERAL (SELECT 1)":         "LATERAL VIEW",
	"FROM source JOIN LATERAL f(a) t(b) »ON b SELECT b": "use WHERE",
	"SELECT CAST(a AS INTERVAL»)":                       "without units",
	"SELECT 1; »SELECT 2":                               "one query",
	"SELECT a FROM source LATERAL VIEW »items t AS one": "generator",
}

func TestErrorsPointAtTheMistake(t *testing.T) {
	for marked, want := range mistakes {
		_, err := ParseQuery(strings.Replace(marked, "»", "", 1))
		got, ok := errors.AsType[*Error](err)
		if !ok || int(got.Pos) != strings.Index(marked, "»") || !strings.Contains(got.Message, want) {
			t.Errorf("%s: got %#v, want %q at %d", marked, err, want, strings.Index(marked, "»"))
		}
	}
}

func TestNestingIsLimited(t *testing.T) {
	forms := [][4]string{
		{"SELECT ", "(", "a", ")"}, {"SELECT ", "abs(", "a", ")"}, {"SELECT ", "NOT ", "a", ""},
		{"SELECT ", "- ", "a", ""},
		{"SELECT ", "a[", "1", "]"}, {"SELECT ", "CASE WHEN a THEN ", "a", " END"},
		{"SELECT ", "CAST(", "a", " AS INT)"},
		{"SELECT ", "substr(", "a", ", 1)"}, {"SELECT ", "trim(", "a", ")"}, {"SELECT ", "x -> ", "x", ""},
		{"SELECT ", "a IN (", "a", ")"},
		{"SELECT a::", "ARRAY<", "INT", ">"}, {"SELECT a", ".b", "", ""}, {"", "(", "SELECT 1", ")"},
		{"SELECT * FROM ", "(SELECT * FROM ", "t", ")"}, {"SELECT * FROM ", "(", "t", ")"},
		{"SELECT * FROM t", " JOIN t", "", ""},
		{"SELECT * FROM t", ", t", "", ""}, {"", "WITH a AS (", "SELECT 1", ") SELECT 1"},
	}
	for _, form := range forms {
		nested := func(depth int) error {
			_, err := ParseQuery(form[0] + strings.Repeat(form[1], depth) + form[2] + strings.Repeat(form[3], depth))
			return err
		}
		if err := nested(deepestNesting - 5); err != nil {
			t.Errorf("%q within the limit: %v", form, err)
		}
		for _, depth := range []int{deepestNesting + 1, 20_000} {
			if err := nested(depth); err == nil || !strings.Contains(err.Error(), "over 200 deep") {
				t.Errorf("%q %d deep: %v", form, depth, err)
			}
		}
	}
}

func TestChainsAreLimited(t *testing.T) {
	for _, link := range []string{" + a", "[0]", "::INT", " || a"} {
		if _, err := ParseExpr("a" + strings.Repeat(link, longestChain+1)); err == nil ||
			!strings.Contains(err.Error(), "limit") {
			t.Errorf("a chain of %q: %v", link, err)
		}
	}
	if _, err := ParseQuery("WITH a AS (SELECT 1)" + strings.Repeat(", a AS (SELECT * FROM a)", deepestNesting) +
		" SELECT 1"); err == nil {
		t.Error("a chain of common tables is not limited")
	}
	doubling := strings.Repeat("CASE ", 40) + "a" + strings.Repeat(" WHEN 1 THEN 1 WHEN 2 THEN 2 END", 40)
	if _, err := ParseExpr(doubling); err == nil || !strings.Contains(err.Error(), "terms") {
		t.Errorf("an operand that is repeated 2^40 times: %v", err)
	}
	if _, err := ParseExpr("a" + strings.Repeat(" OR a = 1", 4*longestChain)); err != nil {
		t.Errorf("a long OR: %v", err)
	}
}

func checkPosition(t *testing.T, text string, err error) {
	t.Helper()
	if got, ok := errors.AsType[*Error](err); err != nil && (!ok || got.Pos < 0 || int(got.Pos) > len(text)) {
		t.Errorf("%q gives %#v, which is not an error at a place in it", text, err)
	}
}

func FuzzQuery(f *testing.F) {
	f.Add(everyClause)
	for text := range expressions {
		f.Add("SELECT " + text)
	}
	for text := range mistakes {
		f.Add(strings.Replace(text, "»", "", 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		q, err := ParseQuery(text)
		checkPosition(t, text, err)
		if err == nil && len(q.Items) == 0 {
			t.Errorf("%q selects nothing", text)
		}
	})
}
