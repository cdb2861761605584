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
}

// SpanOf returns the span of the event times from from up to to. Its End is not after its Start if it holds nothing.
func (p *Plan) SpanOf(from, to int64) (Span, error) {
	if p.eventTime == nil {
		return Span{}, errors.New("the job has no event time; add a watermark that names its column")
	}
	span := Span{Start: from, End: to, From: from, To: to}
	if p.Aggregate == nil {
		return p.datedBy(span, idOf(p.eventTime))
	}
	period := p.Aggregate.Period
	if period == nil || !period.Closes {
		return span, errors.New("the query's groups never close, so no range of time is final; recompute the whole output with ingest reset")
	}
	if window := p.windowOf(p.origins[period.ID]); window != nil {
		return p.windowSpan(span, window, period.ID)
	}
	if period.Unit != nil {
		span.Start, span.End = datetime.EndOf(from-1, *period.Unit, p.Zone), datetime.Truncate(to, *period.Unit, p.Zone)
		span.From, span.To = span.Start, span.End
		if p.Types[period.ID].Kind == schema.Date {
			span.From, _ = datetime.Split(span.Start, p.Zone)
			span.To, _ = datetime.Split(span.End, p.Zone)
		}
	}
	return p.datedBy(span, period.ID)
}

func (p *Plan) datedBy(span Span, id int) (Span, error) {
	name, found := p.outputWhere(func(n *expr.Node) bool { return p.isCopyOf(n, id) })
	if !found {
		return span, errors.New("the output lacks the event time, so the rows of a range cannot be found in the sink; select it")
	}
	span.Column = []string{name}
	return span, nil
}

func (p *Plan) windowSpan(span Span, window *timeWindow, id int) (Span, error) {
	w := window.fixed
	if window.gap == nil {
		span.Start += datetime.FloorMod(w.Offset-span.Start, w.Slide)
		span.End -= datetime.FloorMod(span.End-w.Length-w.Offset, w.Slide)
		if span.From, span.To = span.Start, span.End-w.Length+w.Slide; span.To <= span.From {
			span.End = span.Start
		}
	}
	if name, found := p.outputWhere(func(n *expr.Node) bool { return p.isBoundOf(n, "start", id) }); found {
		span.Column = []string{name}
	} else if name, found := p.outputWhere(func(n *expr.Node) bool { return p.isCopyOf(n, id) }); found {
		span.Column = []string{name, "start"}
	} else if name, found := p.outputWhere(func(n *expr.Node) bool { return p.isBoundOf(n, "end", id) }); found && window.gap == nil {
		span.Column, span.From, span.To = []string{name}, span.From+w.Length, span.To+w.Length
	} else {
		return span, errors.New("the output lacks the window's start, so the rows of a range cannot be found in the sink; select it")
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

// UpToWatermark returns a plan over the same source, whose one column is each event time that moves the watermark.
func (p *Plan) UpToWatermark() *Plan {
	root := *p.Root
	for _, found := root.Step.(*Watermark); !found; _, found = root.Step.(*Watermark) {
		root = *root.Input
	}
	root.Output = []int{idOf(p.eventTime)}
	return &Plan{Root: &root, Width: p.Width, Types: p.Types, Zone: p.Zone, Source: p.Source, eventTime: p.eventTime}
}

// LateFrom returns the watermark at which a row with the event time t is late. For a session it may be later.
func (p *Plan) LateFrom(t int64) int64 {
	if p.Dedupe != nil || p.Aggregate == nil || p.Aggregate.Period == nil {
		return t
	}
	switch period := p.Aggregate.Period; {
	case period.Window != nil:
		return t - datetime.FloorMod(t-period.Window.Offset, period.Window.Slide) + period.Window.Length
	case period.Unit != nil:
		return datetime.EndOf(t, *period.Unit, p.Zone)
	default:
		return t
	}
}

// PeriodLength returns how long the aggregate's window, or calendar unit, at t lasts. A session counts as an instant.
func (p *Plan) PeriodLength(t int64) int64 {
	switch period := p.Aggregate.Period; {
	case period.Window != nil:
		return period.Window.Length
	case period.Unit != nil:
		return datetime.EndOf(t, *period.Unit, p.Zone) - datetime.Truncate(t, *period.Unit, p.Zone)
	default:
		return 0
	}
}

// HasSessions reports whether the plan groups by session_window.
func (p *Plan) HasSessions() bool {
	return p.Aggregate != nil && p.Aggregate.Period != nil && p.Aggregate.Period.Gap != nil
}
