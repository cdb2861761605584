package plan

import (
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// closing is a period that the watermark closes.
type closing struct {
	*Period
	// value is the event time that it goes by, and lag that of the step which waits for it.
	value timeValue
	lag   int64
}

func (p *planner) timeAggregate(node *Node, step *Aggregate, in timing) timing {
	p.Stateful = append(p.Stateful, node)
	out := timing{streaming: true, clocks: in.clocks, isGathered: true}
	if in.isRewritten {
		p.refuse(step.written, "in complete mode an aggregate over another aggregate is not supported; "+
			"set output_mode to update")
		return in
	}
	switch {
	case p.signInputs(node) || p.Mode == spec.Update && step.HasSessions():
		node.Flow = Signed
	case p.Mode == spec.Update:
		node.Flow = Upserts
	case p.Mode == spec.Complete:
		out.isRewritten = true
	}
	found, closes := p.closingOf(step, in)
	if closes {
		step.Period, found.isTimed = found.Period, true
	}
	switch {
	case closes && p.Mode != spec.Complete:
		step.Period.Closes = true
		node.Lag, node.TimesEachRow = found.lag, found.value.isPerRow
		out.times = p.timesOfGroups(found)
	case p.Mode == spec.Append && node.Flow == Adds:
		p.refuseOpenGroups(step, in)
	}
	if node.Flow == Signed && step.HasSessions() {
		out.times = p.linger(step.Period, out.times)
	}
	return out
}

// linger keeps a session for as long as a row that is not late can reach it, which is a gap past its end.
func (p *planner) linger(period *Period, times []eventTime) []eventTime {
	gap, err := duration(period.Gap)
	if err != nil || !period.Closes {
		period.Linger = Forever
		return nil
	}
	period.Linger = gap + p.calendarSlack()
	times[0].lag += period.Linger
	return times
}

func (p *planner) closingOf(step *Aggregate, in timing) (closing, bool) {
	if step.Period == nil {
		return p.closingKey(step.Keys, in)
	}
	value, ok := p.timeOf(in, step.Period.Time)
	step.Period.ahead = value.shift
	closes := ok && (value.isWhole || p.Mode == spec.Append || in.isGathered && !in.isUnchecked)
	return closing{step.Period, value, value.lagOfWindows()}, closes
}

// closingKey finds a key that the watermark closes: an event time, a window or, in
// append mode, a window's bound or the shortest calendar unit of an event time.
func (p *planner) closingKey(keys []Computed, in timing) (found closing, ok bool) {
	for _, key := range keys {
		value, isTime := p.timeOf(in, key.Expr)
		if isTime && !value.mayBeNull && (value.isWhole || p.Mode == spec.Append || in.isGathered && !in.isUnchecked) {
			period := &Period{Time: p.instant(key.Expr, value), ID: key.ID, ahead: value.shift}
			return closing{period, value, value.lag - value.shift}, true
		}
		calendar, isCalendar := p.calendarUnit(key.Expr, in)
		if isCalendar && p.Mode == spec.Append && (!ok || *calendar.Unit < *found.Unit) {
			found, ok = calendar, true
			found.ID = key.ID
		}
	}
	return found, ok
}

// calendarUnit recognises to_date and date_trunc of an event time, also one over the other.
func (p *planner) calendarUnit(key *expr.Node, in timing) (closing, bool) {
	if value, ok := p.timeOf(in, key); ok {
		period := &Period{Time: key, Unit: new(datetime.Microsecond), ahead: value.shift}
		return closing{period, value, value.lagOfWindows()}, !value.isWindow && !value.mayBeNull
	}
	n := p.origin(key)
	if n.Op == "from_utc_timestamp" {
		return p.localTime(key, in)
	}
	unit, ok := unitOf(n)
	if !ok {
		return closing{}, false
	}
	inner, ok := p.calendarUnit(n.Args[len(n.Args)-1], in)
	// Weeks straddle months, so a longer unit of a week has no single end.
	if !ok || *inner.Unit == datetime.Week && unit > datetime.Week {
		return closing{}, false
	}
	inner.Unit = new(max(unit, *inner.Unit))
	return inner, true
}

func unitOf(n *expr.Node) (datetime.Unit, bool) {
	switch {
	case n.Type.Kind == schema.Date && (n.Op == "to_date" || n.Op == "cast") && len(n.Args) == 1:
		return datetime.Day, true
	case n.Op == "date_trunc":
		name, _ := n.Args[0].Text()
		return datetime.ParseUnit(name)
	default:
		return 0, false
	}
}

// localTime recognises from_utc_timestamp of an event time. Its days close once they have ended in the last zone.
func (p *planner) localTime(key *expr.Node, in timing) (closing, bool) {
	n := p.origin(key)
	value, ok := p.timeOf(in, n.Args[0])
	if !ok || value.mayBeNull {
		return closing{}, false
	}
	least, most := offsetsOf(n.Args[1])
	period := &Period{Time: key, Unit: new(datetime.Microsecond), ahead: value.shift + most}
	return closing{period, value, value.lagOfWindows() - least}, true
}

// offsetsOf bounds the offsets from UTC of the zone that n names, or of any zone.
func offsetsOf(n *expr.Node) (least, most int64) {
	const westmost, eastmost = -12 * datetime.MicrosPerHour, 14 * datetime.MicrosPerHour
	name, isConstant := n.Text()
	zone, err := datetime.LoadZone(name)
	if !isConstant || err != nil {
		return westmost, eastmost
	}
	least, most = Forever, -Forever
	// The rules of the last years that a zone lists go on for good.
	for day := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 2050; day = day.AddDate(0, 0, 7) {
		_, seconds := day.In(zone).Zone()
		offset := int64(seconds) * datetime.MicrosPerSecond
		least, most = min(least, offset), max(most, offset)
	}
	return least, most
}

// timesOfGroups returns the event time of the groups that an aggregate writes as they close.
func (p *planner) timesOfGroups(found closing) []eventTime {
	id := found.ID
	time := eventTime{column: expr.Column(id, p.Names[id], p.Types[id], 0), lag: found.lag}
	switch {
	case found.Window != nil || found.Gap != nil:
		time.window = p.windowAt(id)
	case found.value.isWindow:
		time.window = found.value.window
	case found.Unit != nil && p.Types[id].Kind != schema.Timestamp:
		return nil
	case found.Unit != nil:
		time.lag += longest(*found.Unit)
	}
	return []eventTime{time}
}

// longest returns the most that a calendar unit lasts, with room for a clock change.
func longest(unit datetime.Unit) int64 {
	switch {
	case unit >= datetime.Month:
		return unit.Months()*31*datetime.MicrosPerDay + clockChange
	case unit >= datetime.Day:
		return unit.Micros() + clockChange
	default:
		return unit.Micros()
	}
}

func (p *planner) refuseOpenGroups(step *Aggregate, in timing) {
	switch {
	case len(in.clocks) == 0:
		p.refuse(step.written, "in append mode an aggregate needs a watermark, or no group could ever close; "+
			"add one, or set output_mode to update or complete")
	case len(in.times) == 0:
		p.refuse(step.written, "in append mode no group of this aggregate could ever close, since %s; "+
			"mend that, or set output_mode to update", lostTime)
	case step.Period == nil:
		p.refuse(step.written, "in append mode an aggregate must group by a window of the event time, "+
			"or no group could ever close; add window(%s, '1 hour') or to_date(%[1]s) to GROUP BY, "+
			"or set output_mode to update or complete (dedupe drops repeated rows)",
			p.timeAt(step.written, in).instant())
	default:
		place := step.written
		place.pos = step.Period.Time.Pos
		p.refuse(place, "in append mode the window must be over the watermark's column %s, or it could never close; "+
			"to compute the time, use watermark.expression", p.timeAt(step.written, in).instant())
	}
}

const lostTime = "its rows have no event time: a join before it has no bound in time, " +
	"a source has no watermark, a UNION does not select the time from each of its parts, " +
	"or an aggregate before it groups by a DATE and not by date_trunc"
