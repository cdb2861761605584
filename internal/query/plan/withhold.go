package plan

import (
	"errors"
	"math"
	"time"

	"lakehouse.example/ingest/internal/value/datetime"
)

// NoTime is before every event time.
const NoTime int64 = math.MinInt64

// Withheld is the periods that a step does not write: those that end by EndsBy, and sessions that start by StartsBy.
type Withheld struct{ EndsBy, StartsBy int64 }

// NoneWithheld lets every period through.
var NoneWithheld = Withheld{NoTime, NoTime}

// Withholding says what the last steps with periods must not write: the periods that end by emitAfter,
// and those that an event up to horizon could have fallen in. Either may be NoTime.
func (p *Plan) Withholding(emitAfter, horizon int64) map[*Node]Withheld {
	all := map[*Node]Withheld{}
	var visit func(node *Node)
	visit = func(node *Node) {
		if periodOf(node) == nil {
			for _, input := range node.Inputs {
				visit(input)
			}
			return
		}
		withheld := NoneWithheld
		if horizon != NoTime && periodOf(node).isTimed {
			withheld = p.reachedBy(node, horizon)
		}
		withheld.EndsBy = max(withheld.EndsBy, emitAfter)
		all[node] = withheld
	}
	visit(p.Root)
	return all
}

func periodOf(node *Node) *Period {
	switch step := node.Step.(type) {
	case *Aggregate:
		return step.Period
	case *Over:
		if !step.IsRunning {
			return step.Period
		}
	}
	return nil
}

// reachedBy returns the periods of a node that an event up to horizon can count in.
func (p *Plan) reachedBy(node *Node, horizon int64) Withheld {
	period := periodOf(node)
	latest := p.latestOf(node.Input(), horizon) + period.ahead
	if period.Gap == nil {
		return Withheld{EndsBy: period.End(latest, p.Zone), StartsBy: NoTime}
	}
	gap, _ := duration(period.Gap)
	return Withheld{EndsBy: NoTime, StartsBy: latest + gap + p.calendarSlack()}
}

// latestOf returns the latest event time, or window's end, in a node's rows that an event up to horizon can count in.
func (p *Plan) latestOf(node *Node, horizon int64) int64 {
	latest := horizon
	for _, input := range node.Inputs {
		latest = max(latest, p.latestOf(input, horizon))
	}
	switch step := node.Step.(type) {
	case *Windows:
		return step.Window.LastStart(latest) + step.Window.Length
	case *StreamJoin:
		return latest + step.LongestKeep()
	case *Aggregate:
		switch period := step.Period; {
		case period == nil || period.Gap != nil:
		case period.Unit != nil:
			return max(latest, period.End(latest+period.ahead, p.Zone)-1)
		default:
			return max(latest, period.End(latest+period.ahead, p.Zone))
		}
	}
	return latest
}

// CheckWithholding fails unless Withholding is enough to keep partial rows from a plan that starts in mid-stream.
func (p *Plan) CheckWithholding() error {
	last := p.Withholding(NoTime, NoTime)
	for _, node := range p.Stateful {
		if node.onlyCopiesRows() || node.IsLookup || node.Kind() == KindLookup {
			continue
		}
		period := periodOf(node)
		if period == nil || !period.isTimed {
			return errors.New(stepName(node.Kind()) + " depends on the records before")
		}
		if period.Gap == nil {
			continue
		}
		_, isLast := last[node]
		if _, err := duration(period.Gap); err != nil || !isLast {
			return errors.New("its sessions may reach back to any record before")
		}
	}
	return nil
}

// LastStart returns the start of the last window that holds t.
func (w Window) LastStart(t int64) int64 { return t - datetime.FloorMod(t-w.Offset, w.Slide) }

// End returns the end of the last period that holds t. A session counts as an instant.
func (p *Period) End(t int64, zone *time.Location) int64 {
	switch {
	case p.Window != nil:
		return p.Window.LastStart(t) + p.Window.Length
	case p.Unit != nil:
		return datetime.EndOf(t, *p.Unit, zone)
	default:
		return t
	}
}

// CanWithhold reports whether the result comes from groups that have a period.
func (p *Plan) CanWithhold() bool { return len(p.Withholding(NoTime, NoTime)) > 0 }

// IsAggregateTimed reports whether the groups of the plan's last aggregate have a period that Withholding knows.
func (p *Plan) IsAggregateTimed() bool {
	return p.Aggregate.Period != nil && p.Aggregate.Period.isTimed
}
