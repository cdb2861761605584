package expr

import (
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/schema"
)

// Scope gives names their meaning.
type Scope interface {
	// Column resolves the first partsUsed parts of a name. The rest are taken as fields.
	Column(name *sql.Name) (node *Node, partsUsed int, err error)
	// Call sees every call first. It returns nil, nil for those that it leaves to the catalog.
	Call(call *sql.Call) (*Node, error)
	// Star returns the columns that * stands for, and their names.
	Star(star *sql.Star) ([]*Node, []string, error)
}

// FieldScope returns a scope of the given columns, whose ids are their indexes.
func FieldScope(fields []schema.Field) Scope { return fieldScope(fields) }

type fieldScope []schema.Field

func (s fieldScope) Column(name *sql.Name) (*Node, int, error) {
	first := name.Parts[0]
	id := schema.Index(s, first)
	if id < 0 {
		return nil, 0, sql.Errorf(name.Pos, "there is no column %q%s", first, suggest.Hint(first, schema.Names(s)))
	}
	return s.column(id, name.Pos), 1, nil
}

func (s fieldScope) column(id int, pos sql.Pos) *Node {
	return Column(id, schema.QuoteName(s[id].Name), s[id].Type, pos)
}

func (s fieldScope) Call(*sql.Call) (*Node, error) { return nil, nil }

func (s fieldScope) Star(star *sql.Star) ([]*Node, []string, error) {
	if len(star.Qualifier) > 0 || len(star.Except) > 0 {
		return nil, nil, sql.Errorf(star.Pos, "only a plain * can be used here; name the columns instead")
	}
	nodes := make([]*Node, len(s))
	for id := range s {
		nodes[id] = s.column(id, star.Pos)
	}
	return nodes, schema.Names(s), nil
}
