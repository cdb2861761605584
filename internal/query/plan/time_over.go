package plan

import (
	"math"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/spec"
)

func (p *planner) timeOver(node *Node, step *Over, in timing) timing {
	if in.isRewritten {
		return in
	}
	keys := make([]Computed, len(step.Partition))
	for i, key := range step.Partition {
		keys[i] = Computed{ID: idOf(key), Expr: key}
	}
	found, closes := p.closingKey(keys, in)
	if p.signInputs(node) || p.Mode != spec.Append {
		// No row is late for a window function here, so it frees only what an earlier step has closed.
		return p.timeSignedOver(node, found, closes && !in.isUnchecked && p.Mode == spec.Update, in)
	}
	if !closes {
		found, closes = p.closingOrder(step, in)
		if !closes {
			return in
		}
		step.IsRunning, step.Memory = true, p.memoryOf(step, in)
	}
	step.Period, found.Closes, found.isTimed = found.Period, true, true
	node.Lag, node.TimesEachRow = found.lag, found.value.isPerRow
	p.Stateful = append(p.Stateful, node)
	lag := found.value.lag
	if found.Unit != nil {
		lag = found.lag + longest(*found.Unit) + max(found.ahead, 0)
	}
	in.times, in.isGathered = in.heldBack(found.value.eventTime, lag), true
	return in
}

func (p *planner) timeSignedOver(node *Node, found closing, closes bool, in timing) timing {
	node.Flow, p.Stateful = Signed, append(p.Stateful, node)
	out := timing{streaming: true, clocks: in.clocks, gaps: in.gaps, isGathered: true}
	if closes {
		node.Step.(*Over).Period, found.Closes, found.isTimed, node.Lag = found.Period, true, true, found.lag
		out.times = in.heldBack(found.value.eventTime, found.value.lag)
	}
	return out
}

// closingOrder returns the event time that a step is ordered by, or else refuses it.
func (p *planner) closingOrder(step *Over, in timing) (closing, bool) {
	const problem = "in append mode this window function could never be final, since "
	switch {
	case len(in.clocks) == 0:
		p.refuse(step.written, problem+"its source has no watermark; add one")
		return closing{}, false
	case len(in.times) == 0:
		p.refuse(step.written, problem+lostTime)
		return closing{}, false
	}
	time := p.timeAt(step.written, in)
	remedy := "add window(" + time.column() + ", '1 hour') to PARTITION BY"
	if time.isWindow {
		remedy = "add " + time.column() + " to PARTITION BY"
	}
	var value timeValue
	isOrdered := len(step.Order) > 0 && !step.Order[0].Descending
	if isOrdered {
		value, isOrdered = p.timeOf(in, step.Order[0].Expr)
	}
	// Sessions are ordered by their start, and close by their end.
	if !isOrdered || value.mayBeNull || value.isWindow && value.window.gap != nil {
		p.refuse(step.written, problem+"a later row may come before any other; "+
			"%s, or begin ORDER BY with %s, ascending", remedy, time.instant())
		return closing{}, false
	}
	for _, call := range step.Calls {
		if !p.looksOnlyBack(call, in) {
			p.refuse(step.written, problem+"%s depends on rows that are yet to come; "+
				"%s, or end its frame at CURRENT ROW", call, remedy)
			return closing{}, false
		}
	}
	period := &Period{Time: p.instant(step.Order[0].Expr, value), ahead: value.shift}
	return closing{period, value, value.lag - value.shift}, true
}

func (p *planner) looksOnlyBack(call *OverCall, in timing) bool {
	if !call.HasFrame() {
		return slices.Contains(rankingFunctions, call.Name) || call.Value != nil && call.Number <= 0
	}
	end := call.Frame.End
	endsAtRow := !end.IsUnbounded && end.Rows == 0 && end.Limit == nil
	endsBefore := end.Rows < 0 || end.Limit != nil && p.reachBack(call, end, in) != Forever
	return endsAtRow || endsBefore
}

// reachBack returns how long before the current row a bound of RANGE lies, or Forever if it is not known to.
func (p *planner) reachBack(call *OverCall, bound Bound, in timing) int64 {
	limit, ok := p.sumOf(in, bound.Limit, 0)
	key, alsoOK := p.sumOf(in, call.Frame.Key, 0)
	distance := key.plus(limit.negated())
	if !ok || !alsoOK || distance.constant < 0 {
		return Forever
	}
	return distance.constant + distance.slack
}

// memoryOf returns for how long a row counts in the values of later ones.
func (p *planner) memoryOf(step *Over, in timing) (memory int64) {
	for _, call := range step.Calls {
		start := call.Frame.Start
		switch {
		case !call.HasFrame() || call.Frame.ByRows || start.IsUnbounded:
			return Forever
		case start.Limit != nil:
			memory = max(memory, p.reachBack(call, start, in))
		}
	}
	return memory
}

// noteTop tells a step of ranking functions of a condition, just after it, that keeps only the first ranks.
func noteTop(node *Node, condition *expr.Node) {
	step, ok := node.Step.(*Over)
	isNoRanking := func(c *OverCall) bool { return !slices.Contains(rankingFunctions, c.Name) }
	if !ok || slices.ContainsFunc(step.Calls, isNoRanking) {
		return
	}
	for _, part := range conjuncts(condition) {
		id, most, ok := upperBound(part)
		i := slices.IndexFunc(step.Calls, func(c *OverCall) bool { return c.ID == id })
		if ok && i >= 0 && (step.Top == nil || most < step.Top.Rank) {
			step.Top = &Top{Call: step.Calls[i], Rank: most}
		}
	}
}

// upperBound recognises a condition that holds a column to at most a whole number.
func upperBound(condition *expr.Node) (id, most int, ok bool) {
	if len(condition.Args) != 2 {
		return 0, 0, false
	}
	op, column, limit := condition.Op, condition.Args[0], condition.Args[1]
	if _, isConstant := column.Constant(); isConstant {
		op, column, limit = map[string]string{">": "<", ">=": "<=", "=": "="}[op], limit, column
	}
	if column.Op == "cast" && column.Type.Kind.IsIntegral() {
		column = column.Args[0]
	}
	id, isColumn := column.ColumnID()
	most, err := wholeNumber(limit, -math.MaxInt32)
	if op == "<" {
		most--
	}
	return id, most, isColumn && err == nil && (op == "<" || op == "<=" || op == "=")
}
