package plan

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// IsOneRow reports whether the scan reads no table, and gives one row without columns.
func (s *Scan) IsOneRow() bool { return s.Source == "" && s.Lookup == "" }

func oneRow() *relation { return &relation{node: &Node{Step: &Scan{}}} }

// values plans VALUES as a table of the same kind as a lookup.
func (p *planner) values(written *sql.Values) (*relation, error) {
	r := oneRow()
	var rows [][]*expr.Node
	for _, row := range written.Rows {
		cells, err := p.newScope(r, "VALUES").bindAll(partsOf(row))
		if err != nil {
			return nil, err
		}
		if len(cells) == 0 || rows != nil && len(cells) != len(rows[0]) {
			return nil,
				sql.Errorf(row.Position(), "this row of VALUES has %d columns; all need the same number", len(cells))
		}
		rows = append(rows, cells)
	}
	names := make([]string, len(rows[0]))
	for i := range names {
		names[i] = fmt.Sprint("col", i+1)
	}
	if len(written.Columns) == len(names) {
		names = written.Columns
	}
	columns, err := p.stack(r, "values", names, rows)
	if err != nil {
		return nil, err
	}
	r.name(columns...)
	return r, r.rename(written.Pos, written.Alias, written.Columns)
}

// stack repeats each row of r once for each of the given rows, and returns the columns that those add.
func (p *planner) stack(r *relation, meaning string, names []string, rows [][]*expr.Node) ([]attribute, error) {
	pos, step := rows[0][0].Pos, &Generate{Inline: true}
	var columns []attribute
	pairs := make([][]*expr.Node, len(rows))
	for i, name := range names {
		cells, err := p.unifyColumn(name, rows, i)
		if err != nil {
			return nil, err
		}
		for row, cell := range cells {
			pairs[row] = append(pairs[row], expr.Text(fmt.Sprint("col", i), pos), cell)
		}
		column := p.newColumn(p.unique(meaning+"."+schema.QuoteName(name)), cells[0].Type, pos)
		column.Nullable = slices.ContainsFunc(cells, (*expr.Node).IsNull) && !column.Type.Kind.IsNested()
		step.IDs = append(step.IDs, idOf(column))
		columns = append(columns, attribute{name: name, node: column})
	}
	var err error
	structs := make([]*expr.Node, len(rows))
	for row := range rows {
		if structs[row], err = p.operators.Apply(pos, "named_struct", pairs[row]...); err != nil {
			return nil, err
		}
	}
	step.List, err = p.operators.Apply(pos, "array", structs...)
	r.add(step)
	return columns, err
}

// unifyColumn widens numbers and times. Unlike UNION, it reads no string as something else.
func (p *planner) unifyColumn(name string, rows [][]*expr.Node, index int) ([]*expr.Node, error) {
	var cells []*expr.Node
	common := schema.Of(schema.Null)
	for _, row := range rows {
		cell := row[index]
		wider, ok := expr.CommonType(common, cell.Type)
		mixesText := (common.Kind == schema.String) != (cell.Type.Kind == schema.String) &&
			min(common.Kind, cell.Type.Kind) != schema.Null
		if !ok || mixesText {
			return nil,
				sql.Errorf(cell.Pos, "the column %s has both %s and %s; CAST one of them", name, common, cell.Type)
		}
		cells, common = append(cells, cell), wider
	}
	for i, cell := range cells {
		var err error
		if cells[i], err = p.operators.Cast(cell, common); err != nil {
			return nil, err
		}
	}
	return cells, nil
}

// compose binds SQL of the planner's own over the named nodes.
func (s scope) compose(pos sql.Pos, text string, parts map[string]*expr.Node) (*expr.Node, error) {
	written, err := sql.ParseExpr(text)
	if err != nil {
		return nil, err
	}
	s.input = &relation{}
	for name, part := range parts {
		s.input.name(attribute{name: name, node: part})
	}
	composed, err := s.binder().Bind(written)
	if err != nil {
		return nil, sql.Errorf(pos, "%v", err)
	}
	return at(composed, pos), nil
}
