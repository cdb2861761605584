package plan

import (
	"math"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// A condition bounds a join if it compares two event times, each moved or rounded by no more than a constant.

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
	case n.Op == "div" || n.Op == "/":
		unit, divisor := p.unitIn(n.Args[0]), divisorOf(n)
		if divisor == 0 || unit > longestWindow/divisor {
			return 0
		}
		return unit * divisor
	case slices.Contains([]string{"+", "-", "cast", "abs"}, n.Op):
		return max(p.unitIn(n.Args[0]), p.unitIn(n.Args[len(n.Args)-1]))
	default:
		return unitsOfTime[n.Op]
	}
}

// divisorOf returns the whole number that a count of time is divided by, or 0.
func divisorOf(n *expr.Node) int64 {
	var divisor float64
	switch value, isConstant := n.Args[1].Constant(); {
	case !isConstant || value.IsNull(0):
	case value.Type.Kind.IsIntegral():
		divisor = float64(value.Ints[0])
	case value.Type.Kind == schema.Double:
		divisor = value.Floats[0]
	}
	if divisor < 1 || divisor > longestWindow || divisor != math.Trunc(divisor) {
		return 0
	}
	return int64(divisor)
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
	case "div", "/":
		inner, ok := p.sumOf(t, n.Args[0], p.unitIn(n.Args[0]))
		inner.slack += unit
		return inner, ok && p.unitIn(n) == unit && unit > 0
	case "+", "-":
		if n.Type.Kind == schema.Date {
			unit = datetime.MicrosPerDay
		}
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
	isSameTime := n.Op == "to_timestamp" && n.Args[0].Type.Kind == schema.Timestamp ||
		n.Op == "cast" && n.Args[0].Type.Kind == schema.Date && n.Type.Kind == schema.Timestamp
	if isSameTime {
		return p.sumOf(t, n.Args[0], unit)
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
