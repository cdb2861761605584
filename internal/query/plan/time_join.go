package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// clockChange is the most by which a calendar day is longer or shorter than 24 hours.
const clockChange = 2 * datetime.MicrosPerHour

// constantOffset recognises a time plus or minus a constant day-time interval.
func constantOffset(n *expr.Node) (micros int64, ok bool) {
	if n.Op != "+" && n.Op != "-" || n.Type.Kind != schema.Timestamp {
		return 0, false
	}
	micros, ok = constantLength(n.Args[1])
	if n.Op == "-" {
		micros = -micros
	}
	return micros, ok
}

func constantLength(n *expr.Node) (micros int64, ok bool) {
	value, isConstant := n.Constant()
	if !isConstant || n.Type.Kind != schema.DayTimeInterval || value.IsNull(0) {
		return 0, false
	}
	return value.Ints[0], value.Ints[0] >= -longestWindow && value.Ints[0] <= longestWindow
}

// timeSum is an expression as event times that are added and subtracted, plus a constant, in microseconds.
type timeSum struct {
	added, subtracted []eventTime
	constant          int64
	// slack is how far the expression may be from that, by rounding or by the calendar.
	slack int64
}

func (s timeSum) negated() timeSum { return timeSum{s.subtracted, s.added, -s.constant, s.slack} }

func (s timeSum) plus(other timeSum) timeSum {
	return timeSum{
		slices.Concat(s.added, other.added), slices.Concat(s.subtracted, other.subtracted),
		s.constant + other.constant, s.slack + other.slack,
	}
}

// unitsOfTime holds the functions that count a time from 1970, with the microseconds in their unit.
var unitsOfTime = map[string]int64{
	"unix_timestamp": datetime.MicrosPerSecond, "to_unix_timestamp": datetime.MicrosPerSecond,
	"unix_seconds": datetime.MicrosPerSecond, "unix_millis": datetime.MicrosPerMilli, "unix_micros": 1,
}

// unitIn returns the microseconds that 1 stands for in a number that is computed from times, or 0.
func (p *Plan) unitIn(n *expr.Node) int64 {
	n = p.origin(n)
	switch {
	case n.Op == "cast" && n.Args[0].Type.Kind == schema.Timestamp && n.Type.Kind != schema.Date:
		return datetime.MicrosPerSecond
	case n.Op == "timestampdiff":
		unit, _ := fixedUnit(n.Args[0])
		return unit
	case slices.Contains([]string{"+", "-", "cast", "abs"}, n.Op):
		return max(p.unitIn(n.Args[0]), p.unitIn(n.Args[len(n.Args)-1]))
	default:
		return unitsOfTime[n.Op]
	}
}

func fixedUnit(name *expr.Node) (micros int64, ok bool) {
	text, _ := name.Text()
	unit, known := datetime.ParseUnit(text)
	if !known || unit > datetime.Week {
		return 0, false
	}
	return unit.Micros(), true
}

// sumOf takes an expression apart. Plain numbers in it count in unit.
func (p *Plan) sumOf(t timing, n *expr.Node, unit int64) (timeSum, bool) {
	if value, ok := p.timeOf(t, n); ok {
		return timeSum{added: []eventTime{value.eventTime}, constant: value.shift}, true
	}
	n = p.origin(n)
	if _, isConstant := n.Constant(); isConstant {
		return p.constantSum(n, unit)
	}
	if calendarUnit, isTruncated := unitOf(n); isTruncated {
		inner, ok := p.sumOf(t, n.Args[len(n.Args)-1], unit)
		inner.slack += longest(calendarUnit)
		return inner, ok
	}
	switch n.Op {
	case "+", "-":
		first, ok := p.sumOf(t, n.Args[0], unit)
		second, alsoOK := p.sumOf(t, n.Args[1], unit)
		if n.Op == "-" {
			second = second.negated()
		}
		// Spark subtracts two times on the wall clock.
		if n.Args[1].Type.Kind == schema.Timestamp {
			second.slack += p.calendarSlack()
		}
		return first.plus(second), ok && alsoOK
	case "timestampadd":
		length, ok := fixedUnit(n.Args[0])
		amount, isConstant := p.constantSum(n.Args[1], length)
		moved, alsoOK := p.sumOf(t, n.Args[2], unit)
		amount.slack += p.calendarSlack()
		return moved.plus(amount), ok && isConstant && alsoOK
	case "timestampdiff":
		from, ok := p.sumOf(t, n.Args[1], unit)
		to, alsoOK := p.sumOf(t, n.Args[2], unit)
		to.slack += unit + p.calendarSlack()
		return to.plus(from.negated()), ok && alsoOK && p.unitIn(n) == unit && unit > 0
	}
	isWide := n.Type.Kind == schema.Long || n.Type.Kind == schema.Double || n.Type.Kind == schema.DayTimeInterval
	isCount := len(n.Args) > 0 && n.Args[0].Type.Kind == schema.Timestamp && unit > 0 && p.unitIn(n) == unit
	isWidening := n.Op == "cast" && (n.Args[0].Type.Kind == schema.Long || n.Args[0].Type.Kind == n.Type.Kind)
	if !isWide || !isCount && !isWidening {
		return timeSum{}, false
	}
	inner, ok := p.sumOf(t, n.Args[0], unit)
	if isCount {
		inner.slack += unit - 1
	}
	return inner, ok
}

func (p *Plan) constantSum(n *expr.Node, unit int64) (timeSum, bool) {
	if micros, ok := constantLength(n); ok {
		sum := timeSum{constant: micros}
		if max(micros, -micros) >= datetime.MicrosPerDay {
			sum.slack = p.calendarSlack()
		}
		return sum, true
	}
	value, isConstant := n.Constant()
	if !isConstant || value.IsNull(0) {
		return timeSum{}, false
	}
	var micros, slack float64
	switch kind := n.Type.Kind; {
	case kind == schema.YearMonthInterval:
		// A month has 28 to 31 days, and a day that the month lacks becomes its last.
		months := float64(value.Ints[0])
		micros, slack = months*30*microsPerDay, (2*max(months, -months)+4)*microsPerDay
	case kind.IsIntegral() && unit > 0:
		micros = float64(value.Ints[0]) * float64(unit)
	case kind == schema.Double && unit > 0:
		micros, slack = value.Floats[0]*float64(unit), 1
	default:
		return timeSum{}, false
	}
	return timeSum{constant: int64(micros), slack: int64(slack)}, max(micros, -micros) <= longestWindow
}

// calendarSlack is the most by which a day on the job's calendar differs from 24 hours.
func (p *Plan) calendarSlack() int64 {
	if p.Zone == time.UTC {
		return 0
	}
	return clockChange
}

var opposites = map[string]string{"<": ">=", "<=": ">", ">": "<=", ">=": "<"}

// withComparison returns t knowing what a condition says of the gap between two of its times.
func (p *Plan) withComparison(t timing, condition *expr.Node) timing {
	op := condition.Op
	if op == "not" {
		condition = condition.Args[0]
		op = opposites[condition.Op]
	}
	if len(condition.Args) != 2 {
		return t
	}
	a, b := condition.Args[0], condition.Args[1]
	// Spark keeps a row a millisecond longer where a bound is inclusive.
	const inclusive = datetime.MicrosPerMilli
	switch op {
	case "<":
		return p.withOrder(t, a, b, 0)
	case "<=":
		return p.withOrder(t, a, b, inclusive)
	case ">":
		return p.withOrder(t, b, a, 0)
	case ">=":
		return p.withOrder(t, b, a, inclusive)
	case "=", "<=>":
		return p.withOrder(p.withOrder(t, a, b, 0), b, a, 0)
	default:
		return t
	}
}

// withOrder returns t knowing that small is at most large.
func (p *Plan) withOrder(t timing, small, large *expr.Node, margin int64) timing {
	unit := max(p.unitIn(small), p.unitIn(large))
	isDistance := p.origin(small).Op == "abs"
	if isDistance {
		small = p.origin(small).Args[0]
	}
	lower, ok := p.sumOf(t, small, unit)
	upper, alsoOK := p.sumOf(t, large, unit)
	if !ok || !alsoOK {
		return t
	}
	forms := []timeSum{lower}
	if isDistance {
		forms = append(forms, lower.negated())
	}
	for _, form := range forms {
		excess := form.plus(upper.negated())
		if len(excess.added) == 1 && len(excess.subtracted) == 1 {
			t = t.withGap(excess.added[0], excess.subtracted[0], excess.slack-excess.constant+margin)
		}
	}
	return t
}

func (p *planner) timeJoin(node *Node, join *StreamJoin, sides [2]timing) timing {
	p.Stateful = append(p.Stateful, node)
	p.passes(join.key, p.sortConditions(join))
	apart := timing{
		streaming: true, isGathered: true, gaps: map[[2]int]int64{},
		times:  slices.Concat(sides[Left].times, sides[Right].times),
		clocks: slices.Concat(sides[Left].clocks, sides[Right].clocks),
	}
	for side, in := range sides {
		maps.Copy(apart.gaps, in.gaps)
		if in.isRewritten {
			p.refuseRewritten(node.Inputs[side], "a join of streams")
		}
	}
	matched := apart
	for _, condition := range join.conditions {
		matched = p.withComparison(matched, condition)
	}
	out := apart
	if join.Kind == sql.InnerJoin {
		out = matched
	}
	out.times = nil
	roots, isBounded := p.bound(join, sides, matched)
	p.checkFinal(join, sides)
	if !isBounded {
		return out
	}
	node.Lag = max(roots[Left].lag, roots[Right].lag)
	node.TimesEachRow = roots[Left].isPerRow || roots[Right].isPerRow
	for side, in := range sides {
		isHidden := side == Right && (join.Kind == sql.SemiJoin || join.Kind == sql.AntiJoin)
		if isHidden || join.Sides[side].Keep == Forever {
			continue
		}
		for _, time := range in.heldBack(roots[side], node.Lag+join.LongestKeep()) {
			time.mayBeNull = time.mayBeNull || join.KeepsUnmatched(1-side)
			out.times = append(out.times, time)
		}
	}
	return out
}

// LongestKeep returns for how long the join holds back the rows that it frees at all.
func (j *StreamJoin) LongestKeep() (longest int64) {
	for _, side := range j.Sides {
		if side.Keep != Forever {
			longest = max(longest, side.Keep)
		}
	}
	return longest
}

// bound picks the pair of times that frees the most, and the soonest.
func (p *planner) bound(join *StreamJoin, sides [2]timing, matched timing) (roots [2]eventTime, found bool) {
	cost := func(keeps [2]int64) float64 { return float64(keeps[Left]) + float64(keeps[Right]) }
	best := [2]int64{Forever, Forever}
	for _, left := range sides[Left].times {
		for _, right := range sides[Right].times {
			keeps := [2]int64{matched.gap(right, left), matched.gap(left, right)}
			if cost(keeps) < cost(best) {
				roots, best, found = [2]eventTime{left, right}, keeps, true
			}
		}
	}
	for side, root := range roots {
		join.Sides[side].Keep = best[side]
		if found {
			join.Sides[side].Time = p.instant(root.column, timeValue{isWindow: root.window != nil})
		}
	}
	return roots, found
}

var sideNames = [2]string{"left", "right"}

// checkFinal refuses a join that could never be sure that a row has no partner.
func (p *planner) checkFinal(join *StreamJoin, sides [2]timing) {
	for side := range sides {
		if !join.KeepsUnmatched(side) {
			continue
		}
		const problem = "this join writes the %s rows that have no partner, and could never be sure of one: "
		own := sideNames[side]
		untimed := slices.IndexFunc(sides[:], func(t timing) bool { return len(t.times) == 0 })
		switch {
		case p.Mode != spec.Append:
			p.refuse(join.written, "in %s mode a join of streams can only be an inner or a semi join; "+
				"set output_mode to append", p.Mode)
		case untimed >= 0 && len(sides[untimed].clocks) == 0:
			p.refuse(join.written, problem+"its %s side has no watermark; add one to that source", own, sideNames[untimed])
		case untimed >= 0:
			p.refuse(join.written, problem+"on its %s side, %s", own, sideNames[untimed], lostTime)
		case join.Sides[side].Keep == Forever:
			p.refuse(join.written, problem+"nothing says how late a partner may be. %s",
				own, p.boundRemedy(join, sides, side))
		default:
			continue
		}
		return
	}
}

// boundRemedy returns the edit that frees a side's rows, and the other's too if the join must be sure of those.
func (p *planner) boundRemedy(join *StreamJoin, sides [2]timing, side int) string {
	own := p.nameOfTime(join.Sides[side].names, sides[side])
	other := p.nameOfTime(join.Sides[1-side].names, sides[1-side])
	switch {
	case own == "" || other == "":
		return "Select the event time on both sides, and bound one by the other in the join's condition"
	case join.KeepsUnmatched(1-side) && join.Sides[1-side].Keep == Forever:
		return fmt.Sprintf("Add a bound to its condition: AND %s BETWEEN %s AND %[2]s + INTERVAL 1 HOUR", other, own)
	default:
		return fmt.Sprintf("Add a bound to its condition: AND %s <= %s + INTERVAL 1 HOUR", other, own)
	}
}

// nameOfTime returns SQL for an event time among the columns that a query can name, or "".
func (p *planner) nameOfTime(names []attribute, in timing) string {
	for _, a := range names {
		if a.node == nil {
			continue
		}
		value, isTime := p.timeOf(in, a.node)
		name := schema.QuoteName(a.name)
		if a.table != "" {
			name = schema.QuoteName(a.table) + "." + name
		}
		switch {
		case value.isWindow:
			return "window_time(" + name + ")"
		case isTime:
			return name
		}
	}
	return ""
}
