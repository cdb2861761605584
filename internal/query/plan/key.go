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
	// starts and copies hold the first output that is a window's start, or a column under any alias.
	starts, copies := map[int]int{}, map[int]int{}
	for i, output := range slices.Backward(p.outputs) {
		for _, id := range p.copied(output.node) {
			copies[id] = i
		}
		if period := p.origin(output.node); period.Op == "field" {
			for _, id := range p.copied(period.Args[0]) {
				if p.origins[id] != nil && p.isBoundOf(output.node, "start", id) {
					starts[id] = i
				}
			}
		}
	}
	var selected []int
	calls := setOf(p.Aggregate.CallIDs)
	for _, key := range p.Aggregate.made() {
		if calls[key] {
			continue
		} else if _, constant := p.origins[key].Constant(); constant {
			continue
		}
		index, found := starts[key]
		if !found {
			index, found = copies[key]
		}
		if !found {
			return nil, fmt.Errorf("the output lacks the grouping key %s, so its rows cannot be told apart; "+
				"select it, or set sink.key", p.origins[key])
		}
		selected = append(selected, index)
	}
	slices.Sort(selected)
	names := make([]string, len(selected))
	for i, index := range selected {
		names[i] = p.Columns[index].Name
	}
	return names, nil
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
