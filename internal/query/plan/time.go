package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/spec"
)

// Once a plan is whole, one pass follows the event times from the watermarks to the
// result. It decides what closes each stateful step, and refuses what nothing would close.

// eventTime is a column that the watermark bounds: in every later batch it is
// past the watermark less lag, unless the row is late. For a window that holds of its end.
type eventTime struct {
	column *expr.Node
	lag    int64
	// window is nil for a plain time.
	window *timeWindow
	// mayBeNull is set on the side of an outer join that may be missing.
	mayBeNull bool
	// isPerRow is set for a view's time, of which one record may have several.
	isPerRow bool
}

// timing is what is known of the event times of a node's rows.
type timing struct {
	streaming bool
	times     []eventTime
	// gaps holds, for the ids of two times, the most by which the first is after the second.
	gaps map[[2]int]int64
	// clocks are the watermarks that the rows have passed.
	clocks []*Clock
	// isGathered is set once rows come from a step's state, and no longer from one record.
	isGathered bool
	// isUnchecked is set while no step has turned away the rows that are late.
	isUnchecked bool
	// isRewritten is set, in complete mode, once each batch brings all rows again.
	isRewritten bool
}

func (t timing) find(id int) (eventTime, bool) {
	i := slices.IndexFunc(t.times, func(time eventTime) bool { return idOf(time.column) == id })
	if i < 0 {
		return eventTime{}, false
	}
	return t.times[i], true
}

// gap returns the most by which one time is after another, or Forever.
func (t timing) gap(later, earlier eventTime) int64 {
	pair := [2]int{idOf(later.column), idOf(earlier.column)}
	if pair[0] == pair[1] {
		return 0
	}
	if most, known := t.gaps[pair]; known {
		return most
	}
	return Forever
}

// withGap returns t knowing that later is at most so much after earlier, and all that follows.
func (t timing) withGap(later, earlier eventTime, most int64) timing {
	gaps := map[[2]int]int64{}
	maps.Copy(gaps, t.gaps)
	for _, a := range t.times {
		for _, b := range t.times {
			before, after := t.gap(a, later), t.gap(earlier, b)
			if before != Forever && after != Forever {
				gaps[[2]int{idOf(a.column), idOf(b.column)}] = min(t.gap(a, b), before+most+after)
			}
		}
	}
	t.gaps = gaps
	return t
}

// heldBack returns the times that are still bounded after a step has held rows until root is lag behind the watermark.
func (t timing) heldBack(root eventTime, lag int64) (times []eventTime) {
	for _, time := range t.times {
		if gap := t.gap(root, time); gap != Forever {
			time.lag, time.isPerRow = max(time.lag, lag+max(gap, 0)), false
			times = append(times, time)
		}
	}
	return times
}

// timeValue is an expression that is an event time plus shift.
type timeValue struct {
	eventTime
	shift int64
	// isWhole is set for the column itself, and isWindow if that is a struct.
	isWhole, isWindow bool
}

// timeOf recognises an event time, a window of it, and the window's start, end and window_time.
func (p *Plan) timeOf(t timing, n *expr.Node) (timeValue, bool) {
	if id, bare := n.ColumnID(); bare {
		if time, found := t.find(id); found {
			return timeValue{eventTime: time, isWhole: true, isWindow: time.window != nil}, true
		}
		if p.origins[id] == nil {
			return timeValue{}, false
		}
		return p.timeOf(t, p.origins[id])
	}
	name, isField := n.FieldName()
	offset, isMoved := constantOffset(n)
	if !isField && !isMoved {
		return timeValue{}, false
	}
	inner, ok := p.timeOf(t, n.Args[0])
	if !ok || inner.window == nil {
		return timeValue{}, false
	}
	value := timeValue{eventTime: inner.eventTime, shift: inner.shift + offset}
	if name == "start" {
		value.shift = -inner.window.fixed.Length
		return value, inner.window.gap == nil
	}
	return value, isField || offset == -1
}

// instant returns n as a TIMESTAMP, which for a window is its end.
func (p *planner) instant(n *expr.Node, value timeValue) *expr.Node {
	if !value.isWindow {
		return n
	}
	end, err := p.operators.Field(n, "end")
	p.sound(err)
	return end
}

// followTime is the pass.
func (p *planner) followTime() {
	p.times = p.timingOf(p.Root).times
	for node := p.Root; p.Aggregate == nil && node.hasOneStream(); node = node.Input() {
		if step, ok := node.Step.(*Aggregate); ok && slices.Contains(p.Stateful, node) {
			p.Aggregate = step
		}
	}
	if p.Mode == spec.Complete {
		p.gatherAll(&p.Root)
	}
}

func (n *Node) hasOneStream() bool {
	_, joinsLookup := n.Step.(*LookupJoin)
	return joinsLookup || len(n.Inputs) == 1
}

func (p *planner) timingOf(node *Node) timing {
	if scan, ok := node.Step.(*Scan); ok {
		node.IsLookup = scan.isLookup
		return timing{streaming: scan.Source != ""}
	}
	inputs := make([]timing, len(node.Inputs))
	for i, input := range node.Inputs {
		inputs[i] = p.timingOf(input)
	}
	node.Flow, node.IsLookup = node.Input().Flow, node.Input().IsLookup
	in := inputs[0]
	if step, ok := node.Step.(*Dedupe); ok {
		return p.timeDedupe(node, step, in)
	}
	if !in.streaming {
		return in
	}
	switch step := node.Step.(type) {
	case *Watermark:
		return p.timeWatermark(node, step, in)
	case *Windows:
		return p.timeWindows(step, in)
	case *Union:
		return p.timeUnion(node, step, inputs)
	case *Aggregate:
		return p.timeAggregate(node, step, in)
	case *StreamJoin:
		return p.timeJoin(node, step, [2]timing(inputs))
	case *Over:
		return p.timeOver(node, step, in)
	case *Process:
		return p.timeProcess(node, step, in)
	case *Filter:
		noteTop(node.Input(), step.Condition)
	case *Changes:
		node.Flow, p.Stateful = Upserts, append(p.Stateful, node)
	case *LookupJoin:
		p.timeLookup(node, step)
	case *Sort:
		if p.gatherAll(&node.Inputs[0]) {
			node.Flow, in.isRewritten = Adds, true
		}
	}
	return in
}

// timeLookup makes a lookup with changes an input of its join, now that no condition will move through that.
func (p *planner) timeLookup(node *Node, step *LookupJoin) {
	if !step.isChanging {
		return
	}
	p.timingOf(step.Static)
	p.sign(&step.Static)
	p.guardVolatile(&step.Static)
	node.Inputs, p.Stateful = append(node.Inputs, step.Static), append(p.Stateful, node)
}

func (p *planner) timeWatermark(node *Node, step *Watermark, in timing) timing {
	clock := step.Clock
	switch {
	case node.Flow != Adds && !in.isGathered:
		p.passes(clock.Key, fmt.Errorf("the view %s reads rows that change, which are never late; "+
			"remove its watermark", clock.Name))
	case in.isGathered:
		p.passes(clock.Key, fmt.Errorf("the view %s has an aggregate, a join of streams or a window function, "+
			"so a late row would have no record to reject; "+
			"set the watermark before that step, and its time goes through it", clock.Name))
	}
	clock.SeesAll, in.isUnchecked = clock.SeesAll || !step.isFiltered, true
	own := eventTime{column: step.Time, isPerRow: clock.IsView}
	isOwn := func(t eventTime) bool { return idOf(t.column) == idOf(step.Time) }
	others := slices.DeleteFunc(slices.Clone(in.times), isOwn)
	in.times = append([]eventTime{own}, others...)
	in.clocks = append([]*Clock{clock}, in.clocks...)
	return in
}

func (p *planner) timeDedupe(node *Node, step *Dedupe, in timing) timing {
	if node.Flow != Adds {
		p.passes(step.key, errors.New("dedupe cannot read rows that change; remove it, or use SELECT DISTINCT"))
		return in
	}
	usable := slices.IndexFunc(in.times, func(t eventTime) bool { return !t.mayBeNull })
	if usable < 0 {
		if p.failures == 0 {
			p.passes(step.key, errors.New("dedupe needs a watermark, "+
				"whose delay says how long a key is remembered; add one"))
		}
		return in
	}
	time := in.times[usable]
	step.Time = p.instant(time.column, timeValue{isWindow: time.window != nil})
	for _, clock := range in.clocks {
		step.Delay = max(step.Delay, *clock.Settings.Delay)
	}
	if own, ok := node.Input().Step.(*Watermark); ok {
		step.Delay = *own.Clock.Settings.Delay
	}
	node.Lag, node.TimesEachRow = time.lag, time.isPerRow
	p.Stateful = append(p.Stateful, node)
	return in
}

func (p *planner) timeWindows(step *Windows, in timing) timing {
	value, ok := p.timeOf(in, step.Time)
	if !ok {
		return in
	}
	window := p.windows[step.ID]
	own := eventTime{column: window.column, window: window, lag: value.lagOfWindows()}
	in.times = append(slices.Clone(in.times), own)
	in = in.withGap(own, value.eventTime, step.Window.Length+value.shift)
	return in.withGap(value.eventTime, own, -value.shift-1)
}

// lagOfWindows returns the lag of windows over the value, which hold no time at their end.
func (v timeValue) lagOfWindows() int64 { return v.lag + max(0, -v.shift-1) }

func (p *planner) timeUnion(node *Node, step *Union, inputs []timing) timing {
	out := timing{streaming: true}
	if p.signInputs(node) {
		node.Flow = Signed
	}
	for i, in := range inputs {
		out.isUnchecked = out.isUnchecked || in.isUnchecked
		out.clocks = append(out.clocks, in.clocks...)
		out.isGathered = out.isGathered || in.isGathered
		if in.isRewritten {
			p.refuseRewritten(node.Inputs[i], "a UNION")
		}
	}
	for i, first := range step.Columns[0] {
		time := eventTime{column: expr.Column(first.ID, p.Names[first.ID], p.Types[first.ID], 0)}
		isTimed := true
		for j, in := range inputs {
			value, ok := p.timeOf(in, step.Columns[j][i].Expr)
			if j == 0 && value.isWindow {
				time.window = value.window
			}
			isTimed = isTimed && ok && (!value.isWindow || time.window != nil)
			if isTimed && value.isWindow && value.window.fixed != time.window.fixed {
				time.window = unevenWindows
			}
			time.lag = max(time.lag, value.lag-value.shift)
			time.mayBeNull = time.mayBeNull || value.mayBeNull
			time.isPerRow = time.isPerRow || value.isPerRow
		}
		if isTimed {
			out.times = append(out.times, time)
		}
	}
	return out
}

// unevenWindows stands for windows of several lengths, of which, as of sessions, only the end is bounded.
var unevenWindows = &timeWindow{gap: expr.Text("", 0)}

// refuseRewritten blames the aggregate under node, all of whose rows each batch brings, for the step that
// would read them.
func (p *planner) refuseRewritten(node *Node, reader string) {
	for ; node.hasOneStream(); node = node.Input() {
		if step, ok := node.Step.(*Aggregate); ok {
			p.refuse(step.written, "in complete mode each batch writes all of this aggregate's rows, "+
				"so %s cannot read them; set output_mode to update", reader)
			return
		}
	}
}
