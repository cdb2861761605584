package plan

import (
	"errors"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// Span is the output that a range of event times wholly determines: its whole windows, or its rows.
type Span struct {
	// Start and End are the event times that they cover. Sessions only start there.
	Start, End int64
	// Column is an output column, then any field in it, whose value is in [From, To) for just those rows.
	Column   []string
	From, To int64
	// Lag is how far the watermark must be past End before all of those rows are written.
	Lag int64
}

// IsSimple reports whether each row of the result comes from records of one source, by their own event time, through
// at most the source's dedupe and one aggregate.
func (p *Plan) IsSimple() bool {
	for _, node := range p.Stateful {
		_, isDedupe := node.Step.(*Dedupe)
		if node.Step != Step(p.Aggregate) && !node.onlyCopiesRows() && (!isDedupe || !isSourcesOwn(node)) {
			return false
		}
	}
	return len(p.Scans) == 1 && !slices.ContainsFunc(p.Clocks, func(c *Clock) bool { return c.IsView })
}

// onlyCopiesRows reports whether a stateful node's rows follow from those of the step before, whenever that began.
func (n *Node) onlyCopiesRows() bool {
	return slices.Contains([]string{KindCurrent, KindRemember, KindNet}, n.Kind())
}

func isSourcesOwn(dedupe *Node) bool {
	watermark, ok := dedupe.Input().Step.(*Watermark)
	return ok && !watermark.Clock.IsView && dedupe.Step.(*Dedupe).key == watermark.Clock.dedupeKey
}

// HoldsRows reports whether a row of the result may be written in a later batch than the records behind it.
func (p *Plan) HoldsRows() bool {
	return slices.ContainsFunc(p.Stateful, func(n *Node) bool {
		return n.Kind() != KindDedupe && n.Kind() != KindLookup && !n.IsLookup
	})
}

// SpanOf returns the span of the event times from from up to to. Its End is not after its Start if it holds nothing.
func (p *Plan) SpanOf(from, to int64) (Span, error) {
	if len(p.Clocks) == 0 {
		return Span{}, errors.New("the job has no event time; add a watermark that names its column")
	}
	span := Span{Start: from, End: to, From: from, To: to}
	if p.Aggregate == nil {
		return p.spanOfRows(span)
	}
	period := p.Aggregate.Period
	if !p.Aggregate.Closes() {
		return span, errors.New("the query's groups never close, so no range of time is final; " +
			"recompute the whole output with ingest reset")
	}
	for _, node := range p.Stateful {
		span.Lag = max(span.Lag, node.Lag)
	}
	if window := p.windowAt(period.ID); window != nil {
		return p.windowSpan(span, window, period.ID)
	}
	if period.Unit != nil {
		span.Start = datetime.EndOf(from-1, *period.Unit, p.Zone)
		span.End = datetime.Truncate(to, *period.Unit, p.Zone)
		span.From, span.To = span.Start, span.End
		if p.Types[period.ID].Kind == schema.Date {
			span.From, _ = datetime.Split(span.Start, p.Zone)
			span.To, _ = datetime.Split(span.End, p.Zone)
		}
	}
	return p.datedBy(span, period.ID)
}

// spanOfRows goes by the first event time that the output has in every row.
func (p *Plan) spanOfRows(span Span) (Span, error) {
	for _, time := range p.times {
		span.Lag = time.lag
		found, err := p.datedBy(span, idOf(time.column))
		if time.window != nil {
			found, err = p.windowSpan(span, time.window, idOf(time.column))
		}
		if err == nil && !time.mayBeNull {
			return found, nil
		}
	}
	return span, errUndated
}

var errUndated = errors.New("the output lacks the event time, so the rows of a range cannot be found in the sink; " +
	"select it")

func (p *Plan) datedBy(span Span, id int) (Span, error) {
	name, found := p.outputWhere(func(n *expr.Node) bool { return p.isCopyOf(n, id) })
	if !found {
		return span, errUndated
	}
	span.Column = []string{name}
	return span, nil
}

func (p *Plan) windowSpan(span Span, window *timeWindow, id int) (Span, error) {
	w := window.fixed
	if window.gap == nil {
		span.Start += datetime.FloorMod(w.Offset-span.Start, w.Slide)
		span.End -= datetime.FloorMod(span.End-w.Length-w.Offset, w.Slide)
		span.From, span.To = span.Start, span.End-w.Length+w.Slide
		if span.To <= span.From {
			span.End = span.Start
		}
	}
	start, hasStart := p.outputWhere(func(n *expr.Node) bool { return p.isBoundOf(n, "start", id) })
	whole, hasWhole := p.outputWhere(func(n *expr.Node) bool { return p.isCopyOf(n, id) })
	end, hasEnd := p.outputWhere(func(n *expr.Node) bool { return p.isBoundOf(n, "end", id) })
	switch {
	case hasStart:
		span.Column = []string{start}
	case hasWhole:
		span.Column = []string{whole, "start"}
	case hasEnd && window.gap == nil:
		span.Column = []string{end}
		span.From += w.Length
		span.To += w.Length
	default:
		return span, errors.New("the output lacks the window's start, so the rows of a range cannot be found in " +
			"the sink; select it")
	}
	return span, nil
}

func (p *Plan) outputWhere(matches func(*expr.Node) bool) (name string, found bool) {
	at := slices.IndexFunc(p.outputs, func(a attribute) bool { return matches(a.node) })
	if at < 0 {
		return "", false
	}
	return p.Columns[at].Name, true
}

// LateFrom returns the least watermark at which a record with the event time t is late for some step.
// For a session it may be later.
func (p *Plan) LateFrom(t int64) int64 {
	least := Forever
	for _, node := range p.Stateful {
		period := periodOf(node)
		switch {
		case !node.Closes():
		case period == nil:
			least = min(least, t+node.Lag)
		default:
			least = min(least, period.End(t, p.Zone)+node.Lag)
		}
	}
	if least == Forever {
		return t
	}
	return least
}

// HeldFor returns for how long past the watermark's delay a stateful node keeps what a record at t adds, or Forever.
func (p *Plan) HeldFor(node *Node, t int64) int64 {
	join, isJoin := node.Step.(*StreamJoin)
	switch period := periodOf(node); {
	case !node.Closes():
		return Forever
	case isJoin:
		return max(join.Sides[Left].Keep, join.Sides[Right].Keep)
	case period != nil && period.Window != nil:
		return period.Window.Length
	case period != nil && period.Unit != nil:
		return period.End(t, p.Zone) - datetime.Truncate(t, *period.Unit, p.Zone)
	default:
		return 0
	}
}

// HasSessions reports whether the plan's last aggregate groups by session_window.
func (p *Plan) HasSessions() bool { return p.Aggregate != nil && p.Aggregate.HasSessions() }

// Margin returns how far outside a span the records lie that can count in its rows, or Forever.
func (p *Plan) Margin(span Span) (margin int64) {
	for node := range p.Root.All() {
		reach := p.reachOf(node, span.End)
		if reach == Forever {
			return Forever
		}
		margin += reach
	}
	return margin
}

// reachOf returns how far apart in time a step's inputs and the row that it makes of them can be, near the time t.
func (p *Plan) reachOf(node *Node, t int64) int64 {
	switch step := node.Step.(type) {
	case *Watermark:
		if step.Clock.IsView {
			return Forever
		}
	case *Windows:
		return step.Window.Length
	case *StreamJoin:
		left, right := step.Sides[Left].Keep, step.Sides[Right].Keep
		if !node.Closes() || left == Forever || right == Forever {
			return Forever
		}
		return max(left, -left, right, -right)
	case *Aggregate, *Over:
		period := periodOf(node)
		if period == nil || !node.Closes() || period.Gap != nil || period.Window == nil && period.Unit == nil {
			return Forever
		}
		return 2*p.HeldFor(node, t) + max(period.ahead, -period.ahead)
	}
	return 0
}

// UpToWatermark returns a plan whose one column is each event time that p shows the named source's clock.
// It returns nil unless the source's records come there by just one way.
func (p *Plan) UpToWatermark(source string) *Plan {
	var cut *Plan
	for node := range p.Root.All() {
		step, isClock := node.Step.(*Watermark)
		if !isClock || step.Clock.Name != source {
			continue
		}
		if cut != nil {
			return nil
		}
		root := *node
		root.Output = []int{idOf(step.Time)}
		cut = new(*p)
		cut.Root = &root
		cut.Clocks = []*Clock{step.Clock}
		cut.Stateful = nil
		cut.Aggregate = nil
		cut.Columns = []schema.Field{{Name: p.Names[root.Output[0]], Type: step.Time.Type}}
	}
	return cut
}
