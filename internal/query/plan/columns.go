package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// newColumn gives the next id to a column that stands for the SQL in meaning.
func (p *planner) newColumn(meaning string, t schema.Type, pos sql.Pos) *expr.Node {
	// Each subquery could otherwise double the text.
	const longest = 2000
	if len(meaning) > longest {
		meaning = fmt.Sprintf("%.100s…%x", meaning, sha256.Sum256([]byte(meaning)))
	}
	p.Types = append(p.Types, t)
	p.Names = append(p.Names, meaning)
	return expr.Column(p.Width()-1, meaning, t, pos)
}

// unique numbers the second and later columns with one meaning, as from a lookup joined twice.
func (p *planner) unique(meaning string) string {
	p.uses[meaning]++
	if n := p.uses[meaning]; n > 1 {
		return fmt.Sprintf("%s#%d", meaning, n)
	}
	return meaning
}

// compute makes a column for value, to be filled by a Project or an Aggregate.
func (p *planner) compute(value *expr.Node) (Computed, *expr.Node) {
	node := p.newColumn(value.String(), value.Type, value.Pos)
	node.Nullable = value.IsNullable() && !value.Type.Kind.IsNested()
	p.origins[idOf(node)] = value
	return Computed{ID: idOf(node), Expr: value}, node
}

// project returns a column of r for each value, adding those that it lacks.
func (p *planner) project(r *relation, values ...*expr.Node) []*expr.Node {
	step := &Project{}
	columns := slices.Clone(values)
	for i, value := range values {
		if _, bare := value.ColumnID(); !bare {
			var computed Computed
			computed, columns[i] = p.compute(value)
			step.Columns = append(step.Columns, computed)
		}
	}
	if len(step.Columns) > 0 {
		r.add(step)
	}
	return columns
}

// origin looks through computed columns to what the top of n stands for.
func (p *Plan) origin(n *expr.Node) *expr.Node {
	for {
		id, bare := n.ColumnID()
		if !bare || p.origins[id] == nil {
			return n
		}
		n = p.origins[id]
	}
}

func idOf(column *expr.Node) int {
	id, _ := column.ColumnID()
	return id
}

// columnsIn returns the columns that n reads.
func columnsIn(n *expr.Node) (columns []*expr.Node) {
	expr.Walk(n, func(part *expr.Node) bool {
		if _, bare := part.ColumnID(); bare {
			columns = append(columns, part)
		}
		return true
	})
	return columns
}

// idSet holds the ids of columns.
type idSet map[int]bool

func setOf(ids []int) idSet {
	set := make(idSet, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// readBy reports whether n reads any of the columns.
func (s idSet) readBy(n *expr.Node) bool {
	return len(s) > 0 && slices.ContainsFunc(columnsIn(n), func(column *expr.Node) bool { return s[idOf(column)] })
}

// holdAll reports whether n reads no other columns.
func (s idSet) holdAll(n *expr.Node) bool {
	return !slices.ContainsFunc(columnsIn(n), func(column *expr.Node) bool { return !s[idOf(column)] })
}

// reads reports whether n reads any of the columns with the given ids.
func reads(n *expr.Node, ids ...int) bool {
	return setOf(ids).readBy(n)
}
