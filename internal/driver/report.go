package driver

import (
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/progress"
)

// progressOf reports a batch whose record is complete.
func (s *session) progressOf(b *batch) progress.Progress {
	rows := b.tally.Total()
	p := progress.Progress{
		ID: b.QueryID, RunID: s.run.id, Name: s.Job.Name, Timestamp: progress.FormatTime(b.Started), BatchID: b.ID,
		NumInputRows: rows.Read, InputRowsPerSecond: s.inputRate(b, rows.Read),
		DurationMs: progress.Durations{LatestOffset: b.Planned.Milliseconds()},
		EventTime:  s.eventTimesOf(b), StateOperators: s.statesOf(b), Sources: s.sourcesOf(b),
		Rows: rows, Rejected: b.tally.AllExamples(), Steps: s.stepsOf(b),
	}
	var sinks []string
	for i, o := range s.engine.Outputs {
		t := b.turns[i]
		own := progress.OutputProgress{
			Name: o.Name, Sink: o.Describe(), Rows: b.tally.Rows(i), Watermark: progress.FormatMicros(t.watermark),
			NextClose: progress.FormatMicros(b.Outputs[o.Index].Clock.NextClose),
		}
		least := state.Never
		for j, clock := range t.clocks {
			if clock.Gave < least {
				least, own.HeldBy = clock.Gave, o.Plan.Clocks[j].Name
			}
		}
		p.Outputs = append(p.Outputs, own)
		sinks = append(sinks, own.Sink)
	}
	p.Sink = progress.SinkProgress{Description: strings.Join(sinks, ", "), NumOutputRows: rows.Written}
	return p
}

func (s *session) inputRate(b *batch, records int64) float64 {
	if s.lastStarted.IsZero() {
		return 0
	}
	return progress.PerSecond(records, b.Started.Sub(s.lastStarted))
}

// eventTimesOf gives the least watermark of the outputs that it frees state of, or failing those, of all.
func (s *session) eventTimesOf(b *batch) (times progress.EventTimes) {
	closes := func(o *pipeline.Output) bool { return o.Plan.ClosesState() }
	least, anyCloses := state.Never, slices.ContainsFunc(s.engine.Outputs, closes)
	for i, t := range b.turns {
		if len(t.clocks) > 0 && (closes(s.engine.Outputs[i]) || !anyCloses) {
			least = min(least, t.watermark)
		}
	}
	if least == state.Beginning {
		least = 0
	}
	times.Watermark = progress.FormatMicros(least)
	if seen := b.tally.Times(); seen.Count > 0 {
		times.Min = progress.FormatMicros(seen.Earliest)
		times.Max = progress.FormatMicros(seen.Latest)
		times.Avg = progress.FormatMicros(min(max(int64(seen.Sum/float64(seen.Count)), seen.Earliest), seen.Latest))
	}
	return times
}

func (s *session) statesOf(b *batch) []progress.StateProgress {
	for i, node := range s.engine.Graph().Stateful() {
		b.states[i].NumRowsDroppedByWatermark = b.tally.Nodes[node.Index].Late
		for _, in := range s.inputs {
			if node.Reaches(in.Name) {
				b.states[i].AllUpdatesTimeMs += b.tally.Sources[in.Index].Took.Milliseconds()
			}
		}
	}
	return b.states
}

func (s *session) sourcesOf(b *batch) (sources []progress.SourceProgress) {
	for i, in := range s.inputs {
		before := s.entryOf(&s.last.Record, in.Source)
		after := s.entryOf(&b.Record, in.Source)
		read := b.tally.Sources[in.Index].Read
		own := progress.SourceProgress{
			Name: in.Name, Description: in.Describe(),
			StartOffset: progress.SparkOffset(before.End), EndOffset: progress.SparkOffset(after.End),
			NumInputRows: read, InputRowsPerSecond: s.inputRate(b, read), Backlog: after.Backlog,
			NullColumns: after.Shape.NullColumns(), NewFields: after.Shape.New,
		}
		if b.supplies != nil {
			own.WaitsFor = b.supplies[i].waitsFor
		}
		if b.supplies != nil && b.supplies[i].Range != nil {
			own.LatestOffset = b.supplies[i].Latest
		}
		sources = append(sources, own)
	}
	return sources
}

func (s *session) stepsOf(b *batch) []progress.Step {
	steps := slices.Clone(s.engine.described)
	for i, node := range s.engine.shown {
		steps[i].Rows = b.tally.Nodes[node.Index].Rows
		output := node.Outputs[0]
		if step, isClock := node.Step.(*plan.Watermark); isClock {
			isOwn := func(clock *plan.Clock) bool { return clock.Name == step.Clock.Name }
			own := b.turns[output].clocks[slices.IndexFunc(s.engine.Outputs[output].Plan.Clocks, isOwn)]
			steps[i].Watermark = progress.FormatMicros(own.Gave)
		} else if node.Step == nil || node.State != nil && node.Closes() {
			steps[i].Watermark = progress.FormatMicros(watermarkAt(node, b.turns))
		}
	}
	return steps
}
