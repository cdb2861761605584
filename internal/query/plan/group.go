package plan

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// grouping is an Aggregate while its SELECT is being bound.
type grouping struct {
	*planner
	step *Aggregate
	// results are the columns of step's calls, and callPlaces finds a call by its text.
	results    []*expr.Node
	resultIDs  idSet
	callPlaces map[string][]int
	// keys are expressions over the input, and keyColumns what they are afterwards.
	keys, keyColumns []*expr.Node
	keyPlaces        expr.Index
}

func (p *planner) newGrouping() *grouping {
	return &grouping{planner: p, step: &Aggregate{}, resultIDs: idSet{}, callPlaces: map[string][]int{}}
}

// resultOf returns the column for a call, computing each distinct call once.
func (g *grouping) resultOf(call *aggregate.Call, pos sql.Pos) *expr.Node {
	text := call.String()
	for _, i := range g.callPlaces[text] {
		if slices.EqualFunc(g.step.Calls[i].Inputs(), call.Inputs(), expr.Equal) {
			return at(g.results[i], pos)
		}
	}
	result := g.newColumn(text, call.Type, pos)
	g.callPlaces[text] = append(g.callPlaces[text], len(g.results))
	g.results, g.resultIDs[idOf(result)] = append(g.results, result), true
	g.step.Calls, g.step.CallIDs = append(g.step.Calls, call), append(g.step.CallIDs, idOf(result))
	return result
}

func (g *grouping) isKey(n *expr.Node) bool { return g.keyPlaces.Find(n) >= 0 }

func (g *grouping) addKey(key *expr.Node, pos sql.Pos) error {
	switch {
	case g.resultIDs.readBy(key):
		return sql.Errorf(pos, "GROUP BY cannot hold an aggregate; group by the other columns")
	case key.Type.Contains(schema.Map):
		return sql.Errorf(pos, "cannot group by %s, which holds a map; group by map_entries or to_json of it", key)
	case !g.isKey(key):
		g.keys = append(g.keys, key)
		g.keyPlaces.Add(key)
	}
	return nil
}

// apply adds the Aggregate to r. pos is where to blame the grouping as a whole.
func (g *grouping) apply(r *relation, window *timeWindow, pos sql.Pos) error {
	// Reordering GROUP BY must not change the state.
	slices.SortStableFunc(g.keys, func(a, b *expr.Node) int { return cmp.Compare(a.String(), b.String()) })
	ownsWindow := window != nil && g.isKey(window.column) && !g.readsInside(window.column)
	if window != nil && !ownsWindow {
		r.unplanned = !g.sound(g.expandWindow(r, window)) || r.unplanned
	}
	g.keyPlaces = expr.Index{}
	for _, key := range g.keys {
		g.keyPlaces.Add(key)
		computed, column := g.compute(key)
		g.keyColumns = append(g.keyColumns, column)
		if !ownsWindow || !expr.Equal(key, window.column) {
			g.step.Keys = append(g.step.Keys, computed)
			continue
		}
		g.step.Period = &Period{Time: window.time, Gap: window.gap, ID: computed.ID, Closes: g.isEventTime(window.time)}
		if window.gap == nil {
			g.step.Period.Window = &window.fixed
		}
	}
	r.add(g.step)
	if r.streaming && !r.unplanned {
		return g.applyToStream(r, pos)
	}
	return nil
}

// readsInside reports whether a column is used by a call or within a key.
func (g *grouping) readsInside(column *expr.Node) bool {
	users := slices.DeleteFunc(slices.Clone(g.keys), func(key *expr.Node) bool { return expr.Equal(key, column) })
	for _, call := range g.step.Calls {
		users = append(users, call.Inputs()...)
	}
	return slices.ContainsFunc(users, func(n *expr.Node) bool { return reads(n, idOf(column)) })
}

func (p *planner) isEventTime(n *expr.Node) bool {
	return p.eventTime != nil && expr.Equal(n, p.eventTime)
}

func (g *grouping) applyToStream(r *relation, pos sql.Pos) (err error) {
	if r.aggregated {
		return sql.Errorf(pos, "an aggregate over another aggregate is not supported; write the first to a Delta table, and read that in a second job")
	}
	r.aggregated, g.Aggregate = true, g.step
	if g.step.Period == nil {
		if g.step.Period, err = g.periodOfKeys(); err != nil {
			return err
		}
	}
	period := g.step.Period
	switch {
	case g.Mode == spec.Complete:
		if period != nil {
			period.Closes = false
		}
	case g.Mode == spec.Update && period != nil && period.Gap != nil:
		return sql.Errorf(pos, "sessions cannot be written in update mode, since merging changes their keys; use append or complete")
	case g.Mode == spec.Update || g.timeUnknown:
	case g.eventTime == nil:
		return sql.Errorf(pos, "in append mode an aggregate needs a watermark, or no group could ever close; add one, or set output_mode to update or complete")
	case period == nil:
		return sql.Errorf(pos, "in append mode an aggregate must group by a window of the event time, or no group could ever close; "+
			"add window(%s, '1 hour') or to_date(%[1]s) to GROUP BY, or set output_mode to update or complete (dedupe drops repeated rows)",
			schema.QuoteName(g.job.Watermark.Column))
	case !period.Closes:
		return sql.Errorf(period.Time.Pos, "in append mode the window must be over the watermark's column %s, or it could never close; "+
			"to compute the time, use watermark.expression", schema.QuoteName(g.job.Watermark.Column))
	}
	return nil
}

// periodOfKeys finds a key that the watermark closes: the event time, a window
// column over it or, in append mode, the shortest calendar unit of it.
func (g *grouping) periodOfKeys() (*Period, error) {
	var calendar *Period
	for i, key := range g.keys {
		id := idOf(g.keyColumns[i])
		if g.isEventTime(key) {
			return &Period{Time: key, ID: id, Closes: true}, nil
		}
		if w := g.windowOf(key); w != nil && g.isEventTime(w.time) {
			end, err := g.operators.Field(key, "end")
			return &Period{Time: end, ID: id, Closes: true}, err
		}
		if unit, ok := g.calendarUnit(key); ok && g.Mode == spec.Append && (calendar == nil || unit < *calendar.Unit) {
			calendar = &Period{Time: g.eventTime, ID: id, Unit: &unit, Closes: true}
		}
	}
	return calendar, nil
}

// calendarUnit recognises to_date and date_trunc of the event time, also one over the other.
func (g *grouping) calendarUnit(key *expr.Node) (datetime.Unit, bool) {
	if g.isEventTime(key) {
		return datetime.Microsecond, true
	}
	n := g.origin(key)
	var unit datetime.Unit
	switch {
	case n.Type.Kind == schema.Date && (n.Op == "to_date" || n.Op == "cast") && len(n.Args) == 1:
		unit = datetime.Day
	case n.Op == "date_trunc":
		name, constant := n.Args[0].Constant()
		if !constant || name.IsNull(0) {
			return 0, false
		}
		var known bool
		if unit, known = datetime.ParseUnit(string(name.BytesAt(0))); !known {
			return 0, false
		}
	default:
		return 0, false
	}
	inner, ok := g.calendarUnit(n.Args[len(n.Args)-1])
	// Weeks straddle months, so a longer unit of a week has no single end.
	return max(unit, inner), ok && (inner != datetime.Week || unit <= inner)
}

// after rewrites an expression over the input as one over the Aggregate's output.
func (g *grouping) after(n *expr.Node) *expr.Node {
	return expr.Rewrite(n, func(part *expr.Node) *expr.Node {
		if i := g.keyPlaces.Find(part); i >= 0 {
			return at(g.keyColumns[i], part.Pos)
		}
		if id, bare := part.ColumnID(); bare && !g.resultIDs[id] {
			g.sound(sql.Errorf(part.Pos, "%s is neither in GROUP BY nor inside an aggregate; group by it, or use an aggregate such as first(%[1]s)", part))
		}
		return nil
	})
}
