package plan

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

// grouping is an Aggregate while its SELECT is being bound.
type grouping struct {
	*planner
	step *Aggregate
	// results are the columns of step's calls, and callsByText finds a call by its text.
	results     []*expr.Node
	resultIDs   idSet
	callsByText map[string][]int
	// keys are expressions over the input, and keyColumns what they are afterwards.
	keys, keyColumns []*expr.Node
	keyIndex         expr.Index
	// sets is nil for a plain GROUP BY.
	sets *groupingSets
}

func (p *planner) newGrouping() *grouping {
	return &grouping{planner: p, step: &Aggregate{}, resultIDs: idSet{}, callsByText: map[string][]int{}}
}

// resultOf returns the column for a call, computing each distinct call once.
func (g *grouping) resultOf(call *aggregate.Call, pos sql.Pos) *expr.Node {
	text := call.String()
	for _, i := range g.callsByText[text] {
		if slices.EqualFunc(g.step.Calls[i].Inputs(), call.Inputs(), expr.Equal) {
			return at(g.results[i], pos)
		}
	}
	result := g.newColumn(text, call.Type, pos)
	g.callsByText[text] = append(g.callsByText[text], len(g.results))
	g.results, g.resultIDs[idOf(result)] = append(g.results, result), true
	g.step.Calls = append(g.step.Calls, call)
	g.step.CallIDs = append(g.step.CallIDs, idOf(result))
	return result
}

func (g *grouping) isKey(n *expr.Node) bool { return g.keyIndex.Find(n) >= 0 }

func (g *grouping) addKey(key *expr.Node, pos sql.Pos) error {
	switch {
	case g.resultIDs.readBy(key):
		return sql.Errorf(pos, "GROUP BY cannot hold an aggregate; group by the other columns")
	case !key.Type.IsComparable():
		return sql.Errorf(pos, "cannot group by %s, which holds a map or a variant; "+
			"group by map_entries or to_json of it", key)
	case !g.isKey(key):
		g.keys = append(g.keys, key)
		g.keyIndex.Add(key)
	}
	return nil
}

// apply adds the Aggregate to r. pos is where to blame the grouping as a whole.
func (g *grouping) apply(r *relation, window *timeWindow, pos sql.Pos) {
	if g.sets != nil {
		g.sound(g.repeatForSets(r, pos))
	}
	// Reordering GROUP BY must not change the state.
	slices.SortStableFunc(g.keys, func(a, b *expr.Node) int { return cmp.Compare(a.String(), b.String()) })
	ownsWindow := window != nil && g.isKey(window.column) && !g.readsInside(window.column) &&
		g.masked(window.column) == window.column
	if window != nil && !ownsWindow {
		r.unplanned = !g.sound(g.expandWindow(r, window)) || r.unplanned
	}
	g.keyIndex = expr.Index{}
	for _, key := range g.keys {
		g.keyIndex.Add(key)
		computed, column := g.compute(g.masked(key))
		g.keyColumns = append(g.keyColumns, column)
		if !ownsWindow || !expr.Equal(key, window.column) {
			g.step.Keys = append(g.step.Keys, computed)
			continue
		}
		g.step.Period = &Period{Time: window.time, Gap: window.gap, ID: computed.ID}
		if window.gap == nil {
			g.step.Period.Window = &window.fixed
		}
	}
	g.step.written = g.writtenAt(pos, r)
	r.add(g.step)
	r.aggregated = r.aggregated || r.streaming && !r.unplanned
}

// readsInside reports whether a column is used by a call or within a key.
func (g *grouping) readsInside(column *expr.Node) bool {
	users := slices.DeleteFunc(slices.Clone(g.keys), func(key *expr.Node) bool { return expr.Equal(key, column) })
	for _, call := range g.step.Calls {
		users = append(users, call.Inputs()...)
	}
	return slices.ContainsFunc(users, func(n *expr.Node) bool { return reads(n, idOf(column)) })
}

// after rewrites an expression over the input as one over the Aggregate's output.
func (g *grouping) after(n *expr.Node) *expr.Node {
	return expr.Rewrite(n, func(part *expr.Node) *expr.Node {
		if level := g.level(part); level != nil {
			return level
		}
		if i := g.keyIndex.Find(part); i >= 0 {
			return at(g.keyColumns[i], part.Pos)
		}
		if id, bare := part.ColumnID(); bare && !g.resultIDs[id] {
			g.sound(sql.Errorf(part.Pos, "%s is neither in GROUP BY nor inside an aggregate; "+
				"group by it, or use an aggregate such as first(%[1]s)", part))
		}
		return nil
	})
}
