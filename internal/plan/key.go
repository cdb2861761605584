package plan

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/expr"
)

// GroupingColumns returns the output's columns that hold the query's grouping
// keys, in the output's order. A window is met by itself or by its start.
func (p *Plan) GroupingColumns() ([]string, error) {
	if p.Aggregate == nil {
		return nil, nil
	}
	keys := madeBy(&Node{Step: p.Aggregate})
	keys = slices.DeleteFunc(keys, func(id int) bool { return slices.Contains(p.Aggregate.CallIDs, id) })
	var places []int
	for _, key := range keys {
		if _, constant := p.origins[key].Constant(); constant {
			continue
		}
		place := slices.IndexFunc(p.outputs, func(a attribute) bool { return p.isBoundOf(a.node, "start", key) })
		if place < 0 {
			place = slices.IndexFunc(p.outputs, func(a attribute) bool { return p.isCopyOf(a.node, key) })
		}
		if place < 0 {
			return nil, fmt.Errorf("the output lacks the grouping key %s, so its rows cannot be told apart; select it, or set sink.key", p.origins[key])
		}
		places = append(places, place)
	}
	slices.Sort(places)
	names := make([]string, len(places))
	for i, place := range places {
		names[i] = p.Columns[place].Name
	}
	return names, nil
}

// isCopyOf reports whether n is the column with the given id, under any alias.
func (p *Plan) isCopyOf(n *expr.Node, id int) bool {
	for n != nil && !isColumn(n, id) {
		from, bare := n.ColumnID()
		if !bare {
			return false
		}
		n = p.origins[from]
	}
	return n != nil
}

// isBoundOf reports whether n is the start or the end of a window.
func (p *Plan) isBoundOf(n *expr.Node, bound string, window int) bool {
	n = p.origin(n)
	name, isField := n.FieldName()
	return isField && name == bound && p.isCopyOf(n.Args[0], window) && p.windowOf(p.origins[window]) != nil
}

// windowOf returns the window or session whose column n is, or nil.
func (p *Plan) windowOf(n *expr.Node) *timeWindow {
	if id, bare := n.ColumnID(); bare {
		return p.windows[id]
	}
	return nil
}
