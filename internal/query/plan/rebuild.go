package plan

import (
	"errors"
	"math"
	"slices"

	"lakehouse.example/ingest/internal/value/datetime"
)

// ClosesGroups reports whether the watermark closes the aggregate's groups.
func (p *Plan) ClosesGroups() bool {
	return p.Aggregate != nil && p.Aggregate.Closes()
}

// CheckRebuild fails unless reading the input again gives the state that a run had. That
// holds when whether a row counts in an open group does not depend on the batch it came in.
func (p *Plan) CheckRebuild() error {
	switch {
	case slices.ContainsFunc(p.Stateful, func(n *Node) bool { return n.Kind() == KindDedupe }):
		return errors.New("which rows dedupe dropped depends on the batches that they came in")
	case p.HasSessions() && p.ClosesGroups():
		return errors.New("which rows an open session holds depends on the batches that they came in")
	case !p.IsSimple():
		return errors.New("only the state of one aggregate over one source can be rebuilt")
	case p.ClosesGroups() && p.Aggregate.Period.ahead != 0:
		return errors.New("its groups go by another time than the event's own")
	default:
		return nil
	}
}

// OpenFrom returns the first event time that counts in a group which the watermark leaves
// open, for a plan that passes CheckRebuild. It is the smallest int64 if every time does.
func (p *Plan) OpenFrom(watermark int64) int64 {
	if !p.ClosesGroups() || watermark == math.MinInt64 {
		return math.MinInt64
	}
	period := p.Aggregate.Period
	if period.Unit != nil {
		return datetime.Truncate(watermark, *period.Unit, p.Zone)
	}
	from := watermark + 1
	if w := p.fixedWindow(); w != nil {
		from -= w.Length
		from += datetime.FloorMod(w.Offset-from, w.Slide)
	}
	return from
}

func (p *Plan) fixedWindow() *Window {
	if window := p.windowAt(p.Aggregate.Period.ID); window != nil && window.gap == nil {
		return &window.fixed
	}
	return nil
}

// OverlapColumn is for windows that overlap, so that rows from OpenFrom on also count in closed
// ones. It returns the output's column, then any field in it, that is lead past a window's start.
// For other plans it returns no column.
func (p *Plan) OverlapColumn() (column []string, lead int64, err error) {
	if !p.ClosesGroups() {
		return nil, 0, nil
	}
	w := p.fixedWindow()
	if w == nil || w.Slide == w.Length {
		return nil, 0, nil
	}
	span, err := p.SpanOf(0, 0)
	if err != nil {
		return nil, 0, errors.New("the windows overlap and the output has neither their start nor their end, " +
			"so the closed ones cannot be withheld")
	}
	return span.Column, span.From - span.Start, nil
}
