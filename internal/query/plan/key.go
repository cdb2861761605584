package plan

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
)

// GroupingColumns returns the output's columns that hold the query's grouping
// keys, in the output's order. A window is met by itself or by its start.
func (p *Plan) GroupingColumns() ([]string, error) {
	if p.Aggregate == nil {
		return nil, nil
	}
	ids, holders := p.keyOfGroups(p.Aggregate), p.holders()
	for _, id := range ids {
		if _, found := holders[id]; !found {
			return nil, fmt.Errorf("the output lacks the grouping key %s, so its rows cannot be told apart; "+
				"select it, or set sink.key", p.origins[id])
		}
	}
	return p.NamesOf(p.outputsFor(ids)), nil
}

// NamesOf returns those of the output's columns with the given indexes.
func (p *Plan) NamesOf(columns []int) []string {
	names := make([]string, len(columns))
	for i, index := range columns {
		names[i] = p.Columns[index].Name
	}
	return names
}

// copied returns the columns that n is, under any alias.
func (p *Plan) copied(n *expr.Node) (ids []int) {
	for n != nil {
		id, bare := n.ColumnID()
		if !bare {
			break
		}
		ids, n = append(ids, id), p.origins[id]
	}
	return ids
}

func (p *Plan) isCopyOf(n *expr.Node, id int) bool { return slices.Contains(p.copied(n), id) }

// isBoundOf reports whether n is the start or the end of a window.
func (p *Plan) isBoundOf(n *expr.Node, bound string, window int) bool {
	n = p.origin(n)
	name, isField := n.FieldName()
	return isField && name == bound && p.isCopyOf(n.Args[0], window) && p.windowAt(window) != nil
}

// windowAt returns the window or session that a column holds, also as an aggregate's key, or nil.
func (p *Plan) windowAt(id int) *timeWindow {
	for _, same := range p.copied(expr.Column(id, "", p.Types[id], 0)) {
		if p.windows[same] != nil {
			return p.windows[same]
		}
	}
	return nil
}
