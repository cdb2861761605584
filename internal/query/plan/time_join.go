package plan

import (
	"fmt"
	"maps"
	"slices"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
)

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
	node.Flow = Adds
	writesUnmatched := join.KeepsUnmatched(Left) || join.KeepsUnmatched(Right)
	if p.signInputs(node) || p.Mode != spec.Append && writesUnmatched {
		node.Flow = Signed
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
	if node.Flow == Adds {
		p.checkFinal(join, sides)
	}
	for side, input := range node.Inputs {
		// A row may be taken back until its own time has passed, even if its last partner's came long before.
		if input.Flow == Signed {
			join.Sides[side].Keep = max(join.Sides[side].Keep, 0)
		}
	}
	if !isBounded {
		return out
	}
	node.Lag = max(roots[Left].lag, roots[Right].lag)
	node.TimesEachRow = roots[Left].isPerRow || roots[Right].isPerRow
	for side, in := range sides {
		isHidden := side == Right && !join.WritesPairs()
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
		case untimed >= 0 && len(sides[untimed].clocks) == 0:
			p.refuse(join.written, problem+"its %s side has no watermark; add one to that source",
				own, sideNames[untimed])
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
	own := p.qualifiedTime(join.Sides[side].names, sides[side])
	other := p.qualifiedTime(join.Sides[1-side].names, sides[1-side])
	switch {
	case own == "" || other == "":
		return "Select the event time on both sides, and bound one by the other in the join's condition"
	case join.KeepsUnmatched(1-side) && join.Sides[1-side].Keep == Forever:
		return fmt.Sprintf("Add a bound to its condition: AND %s BETWEEN %s AND %[2]s + INTERVAL 1 HOUR", other, own)
	default:
		return fmt.Sprintf("Add a bound to its condition: AND %s <= %s + INTERVAL 1 HOUR", other, own)
	}
}
