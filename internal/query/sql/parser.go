package sql

import (
	"fmt"
	"strings"

	"lakehouse.example/ingest/internal/value/schema"
)

// Limits that keep every later pass over a tree quick and shallow.
const (
	deepestNesting = 200
	longestChain   = 5000
	// MostTerms bounds an expression once forms that repeat an operand, such as CASE x WHEN, are written out.
	MostTerms = 1_000_000
)

// ParseQuery parses one SELECT statement.
func ParseQuery(text string) (*Query, error) {
	return parse(text, func(p *parser) *Query {
		query := p.query()
		for p.accept(";") {
			if !p.at(";") && p.peek(0).kind != endToken {
				p.failf(p.pos(), "this takes one query; join the steps with WITH, or name them under views")
			}
		}
		return query
	})
}

// ParseExpr parses one expression.
func ParseExpr(text string) (Expr, error) { return parse(text, (*parser).wholeExpr) }

// ParseSchema parses columns written as "a INT, b STRING" or as one STRUCT<…>.
func ParseSchema(ddl string) ([]schema.Field, error) {
	return parse(ddl, func(p *parser) []schema.Field {
		if p.at("STRUCT", "<") {
			return p.dataType().Fields
		}
		return p.fields()
	})
}

// ParseType parses one type. Columns, as ParseSchema takes them, are a struct.
func ParseType(ddl string) (schema.Type, error) {
	t, typeErr := parse(ddl, (*parser).dataType)
	if typeErr == nil {
		return t, nil
	}
	fields, err := ParseSchema(ddl)
	if err != nil && !strings.ContainsAny(strings.SplitN(strings.TrimSpace(ddl), "<", 2)[0], " :") {
		err = typeErr
	}
	return schema.StructOf(fields...), err
}

func parse[T any](text string, rule func(*parser) T) (result T, err error) {
	tokens, err := tokenize(text)
	if err != nil {
		return result, err
	}
	p := &parser{tokens: tokens}
	parsed := rule(p)
	if p.peek(0).kind != endToken {
		p.unexpected("the end")
	}
	if p.err != nil {
		return result, p.err
	}
	return parsed, nil
}

// parser descends recursively. After its first error it sees only the end of the text, so that every rule returns.
type parser struct {
	tokens []token
	next   int
	depth  int
	err    error
}

func (p *parser) peek(ahead int) token { return p.tokens[min(p.next+ahead, len(p.tokens)-1)] }

func (p *parser) pos() Pos { return p.peek(0).pos }

func (p *parser) take() token {
	t := p.peek(0)
	p.next++
	return t
}

// at reports whether the given keywords and symbols come next.
func (p *parser) at(keys ...string) bool {
	for i, key := range keys {
		if p.peek(i).key != key {
			return false
		}
	}
	return true
}

func (p *parser) accept(keys ...string) bool {
	if !p.at(keys...) {
		return false
	}
	p.next += len(keys)
	return true
}

func (p *parser) expect(key string) {
	if !p.accept(key) {
		p.unexpected(key)
	}
}

func (p *parser) failf(pos Pos, format string, args ...any) {
	if p.err == nil {
		p.err = Errorf(pos, format, args...)
	}
	p.next = len(p.tokens)
}

func (p *parser) unexpected(wanted string) {
	t := p.peek(0)
	if refusal, ok := p.refusal(); ok {
		p.failf(t.pos, "%s", refusal)
		return
	}
	found := fmt.Sprintf("%.40q", t.text)
	if t.kind == endToken {
		found = "the end"
	}
	p.failf(t.pos, "syntax error: expected %s, found %s", wanted, found)
}

// nest counts a level of nesting until the function that it returns is called.
func (p *parser) nest() (leave func()) {
	if p.depth > deepestNesting {
		p.failf(p.pos(), "the SQL is nested over %d deep, which is the limit", deepestNesting)
	}
	p.depth++
	return func() { p.depth-- }
}

func isName(t token) bool { return t.kind == wordToken || t.kind == quotedNameToken }

func (p *parser) name() string {
	if !isName(p.peek(0)) {
		p.unexpected("a name")
	}
	return p.take().text
}

// list parses one or more items with commas between them.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func parenthesized[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := list(p, item)
	p.expect(")")
	return items
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// refusals holds the Spark syntax that is not supported, by its first one or two tokens, with what to do instead.
var refusals = map[string]string{
	"INTERSECT":     "use a SEMI JOIN",
	"EXCEPT":        "use an ANTI JOIN",
	"MINUS":         "use an ANTI JOIN",
	"OFFSET":        "use LIMIT alone, in complete mode",
	"TABLESAMPLE":   "filter with WHERE rand() < fraction",
	"SORT BY":       "use ORDER BY, in complete mode",
	"CLUSTER BY":    "set partition_by on the sink",
	"DISTRIBUTE BY": "set partition_by on the sink",
	"COLLATE":       "compare lower(…) of both sides",
	"RECURSIVE":     "write out each step in WITH",
	"LATERAL":       "only a generator may follow it, as in LATERAL VIEW explode(…)",
	"WATERMARK":     "set watermark in the job file",
	"INSERT":        "write only the SELECT; the sink says where its rows go",
	"CREATE":        "write only the SELECT; the sink says where its rows go",
	"MERGE":         "write only the SELECT, and set key on the sink",
	"|>":            "write the steps with WITH",
	"=>":            "pass arguments by position",
	":":             "read inside JSON text with get_json_object(text, '$.path')",
}

// refusal explains the next tokens if they start something that is not supported.
func (p *parser) refusal() (string, bool) {
	for _, key := range []string{p.peek(0).key + " " + p.peek(1).key, p.peek(0).key} {
		if advice, ok := refusals[key]; ok {
			return fmt.Sprintf("%s is not supported: %s", key, advice), true
		}
	}
	return "", false
}
