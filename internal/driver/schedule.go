package driver

import (
	"maps"
	"slices"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spark/handover"
)

// turn is one output's part in a batch. It sits out a batch that it would not have had in a job of its own,
// so that no other output's input changes which of its rows are late.
type turn struct {
	runs, hasInput bool
	watermark      int64
	// clocks follows the plan's, each with what it gives this batch.
	clocks []record.InputClock
}

// idleTurn returns the turn of an output whose watermark stays.
func (s *session) idleTurn(o *pipeline.Output) turn {
	last := &s.last.Outputs[o.Index].Clock
	t := turn{watermark: last.Watermark}
	for _, clock := range o.Plan.Clocks {
		t.clocks = append(t.clocks, last.Input(s.ClockKey(&s.last.Record, clock)))
	}
	return t
}

// schedule fixes each output's watermark, and whether it runs, once the sources have been asked.
func (s *session) schedule(b *batch) {
	cohortRuns := map[string]bool{}
	for i, o := range s.engine.Outputs {
		t, last := &b.turns[i], &s.last.Outputs[o.Index].Clock
		for _, own := range b.suppliesOf(o.Plan.Sources()) {
			t.runs, t.hasInput = t.runs || own.mustBeStored(), t.hasInput || own.hasRecords()
		}
		t.watermark = max(t.watermark, s.leastClock(b, o, t), handover.Withheld(&s.last.Record, o.Plan))
		// The wall clock always moves, so it starts a batch only to close something.
		closes := t.watermark > last.Watermark && o.Plan.ClosesState() &&
			(last.HadInput || t.watermark >= last.NextClose)
		cohortRuns[s.engine.Cohorts[i]] = cohortRuns[s.engine.Cohorts[i]] || t.runs || closes
	}
	for i, o := range s.engine.Outputs {
		b.turns[i].runs = true
		if !cohortRuns[s.engine.Cohorts[i]] {
			b.turns[i] = s.idleTurn(o)
		}
	}
}

func (b *batch) suppliesOf(sources []string) []supply {
	return slices.DeleteFunc(slices.Clone(b.supplies),
		func(own supply) bool { return !slices.Contains(sources, own.Name) })
}

// leastClock notes what each of an output's clocks gives the batch, and returns the least.
func (s *session) leastClock(b *batch, o *pipeline.Output, t *turn) int64 {
	if len(t.clocks) == 0 {
		return state.Beginning
	}
	least := state.Never
	for i, clock := range o.Plan.Clocks {
		t.clocks[i].Gave = s.watermarkOf(b, clock, t.clocks[i])
		least = min(least, t.clocks[i].Gave)
	}
	return least
}

func (s *session) watermarkOf(b *batch, clock *plan.Clock, last record.InputClock) int64 {
	var behind []string
	isIdle := true
	for _, own := range b.suppliesOf(clock.Sources) {
		// The clock of a source that waits stands still, so that waiting makes none of its rows late.
		if own.Range == nil {
			return last.Gave
		}
		entry := s.entryOf(&s.last.Record, own.Source)
		for _, partition := range slices.Concat(entry.Behind, own.Behind) {
			behind = append(behind, pipeline.PartitionOf(clock, own.Name, partition))
		}
		// A bounded run does not look past its first sample, so it cannot see silence after that.
		canTell := s.catchingUp == nil && (!s.run.trigger.IsBounded() || !own.hadRecords)
		isIdle = isIdle && own.Empty && len(own.Behind) == 0 && canTell && entry.IsIdle(clock.Settings, b.Started)
	}
	return last.Next(clock.Settings, behind, b.Started, isIdle).Watermark
}

// recordClock returns the clock of one of the engine's outputs after a batch that it ran in.
func (s *session) recordClock(b *batch, index int) record.Clock {
	t := &b.turns[index]
	open := s.engine.Open(index, t.watermark)
	clock := record.Clock{
		Watermark: t.watermark, HadInput: t.hasInput,
		NextClose: open.NextClose, Holder: open.Kind, FirstSession: open.FirstSession,
	}
	for i, own := range s.engine.Outputs[index].Plan.Clocks {
		clock.Inputs = append(clock.Inputs, t.clocks[i].After(b.tally.Latest(index, own)))
	}
	return clock
}

// horizonsAfter returns how far the event times of all that was read have reached, where a clock has seen them all.
func (s *session) horizonsAfter(b *batch) map[string]int64 {
	last, horizons := &s.last.Record, map[string]int64{}
	if s.catchingUp != nil {
		return last.Horizons
	}
	plans := slices.Clone(s.engine.Probes)
	for _, o := range slices.Backward(s.engine.Outputs) {
		plans = slices.Insert(plans, 0, o.Plan)
	}
	for index, p := range plans {
		for _, clock := range p.Clocks {
			key := s.ClockKey(last, clock)
			before, isKnown := last.Horizons[key]
			if s.IsUnread(last, clock) {
				before, isKnown = state.Beginning, true
			}
			if !isKnown || !clock.SeesAll {
				continue
			}
			if other, found := horizons[key]; found {
				before = other
			}
			horizons[key] = slices.Max(slices.AppendSeq([]int64{before}, maps.Values(b.tally.Latest(index, clock))))
		}
	}
	return horizons
}
