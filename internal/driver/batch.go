package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spark/handover"
	"lakehouse.example/ingest/internal/spec/lineage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/sinks"
)

// batch is one batch, from its plan until it is handed to the publisher.
type batch struct {
	// Batch is nil until there is reason to run.
	*publish.Batch
	Started time.Time
	Planned time.Duration
	// supplies follows the session's inputs if they were asked, and turns the engine's outputs.
	supplies []supply
	turns    []turn
	// endsCatchUp marks the empty batch after which an output runs with the others.
	endsCatchUp bool
	// replayed is nil unless the input is the rejects table.
	replayed *pipeline.Rejected

	tally  *pipeline.Tally
	states []progress.StateProgress
}

func (s *session) newBatch(started time.Time) *batch {
	b := &batch{Started: started}
	for _, o := range s.engine.Outputs {
		b.turns = append(b.turns, s.idleTurn(o))
	}
	return b
}

// runBatch computes and stages a batch, and starts to publish it.
func (s *session) runBatch(ctx context.Context, b *batch) error {
	b.Batch = s.publisher.NewBatch(s.last.ID+1, s.last.Record, b.Started)
	b.Batch.Planned, b.State, b.tally = b.Planned, s.last.State, s.engine.NewTally()
	if s.run.Observer.Begin != nil {
		s.run.Observer.Begin(b.ID)
	}
	s.files.Begin(&b.Batch.Batch)
	err := s.compute(ctx, b)
	if err == nil && s.isContinuous() {
		err = s.flow(ctx, b)
	}
	// The batch before must have committed before this one is decided.
	if earlier := s.publisher.Wait(); err == nil {
		err = earlier
	}
	if err == nil {
		err = s.saveSeen(ctx, b)
	}
	if err != nil {
		b.Discard(ctx)
		return err
	}
	s.completeRecord(b)
	next := record.Decided{Batch: b.Batch.Batch, Record: b.Clone()}
	s.last, s.lastStarted = pipeline.Align(s.Job, &next), b.Started
	// The publisher owns b from here on.
	s.publisher.Start(ctx, b.Batch)
	return nil
}

func (s *session) compute(ctx context.Context, b *batch) error {
	if err := s.engine.Begin(ctx, b.Started, s.outputsOf(ctx, b)); err != nil {
		return err
	}
	rejects := pipeline.NewRejectWriter(s.Job, b.ID, b.Started, b.RejectedRows.Writer(ctx))
	if err := s.read(ctx, b, rejects); err != nil {
		return err
	}
	if err := s.checkRejects(b); err != nil {
		return err
	}
	if err := s.advance(b); err != nil {
		return err
	}
	// The rows of a changing source have met the query only now, and may have been rejected too.
	if err := s.checkRejects(b); err != nil {
		return err
	}
	if err := cmp.Or(rejects.AddChanges(ctx, b.tally), rejects.Flush()); err != nil {
		return err
	}
	s.engine.End()
	return nil
}

func (s *session) outputsOf(ctx context.Context, b *batch) (outputs []operator.Output) {
	for i, o := range s.engine.Outputs {
		t, staging := b.turns[i], b.Stagings[o.Index]
		if t.runs {
			staging.Mode = s.publisher.Targets[o.Index].Mode
		}
		blamed := func(take pipeline.RowTaker) pipeline.RowTaker {
			return func(columns []*column.Vector, rows int) error { return s.BlameSink(o, take(columns, rows)) }
		}
		if s.isContinuous() {
			staging.Mode = sinks.Immediate
		}
		outputs = append(outputs, operator.Output{
			Runs: t.runs, Previous: s.last.Outputs[o.Index].Clock.Watermark, Watermark: t.watermark,
			Write: blamed(staging.Writer(ctx)), Delete: blamed(staging.Deleter(ctx)),
			Fetch: func(keys []*column.Vector, rows int, take pipeline.RowTaker) error {
				return s.publisher.Fetch(ctx, o, keys, rows, take)
			},
		})
	}
	return outputs
}

// read takes the sources one after another, in the job file's order but for lookups.
func (s *session) read(ctx context.Context, b *batch, rejects *pipeline.RejectWriter) error {
	var sources []*pipeline.Source
	ranges := map[*pipeline.Source]*source.Range{}
	for _, own := range b.supplies {
		if own.hasRecords() || own.IsLookup && own.Range != nil {
			sources, ranges[own.Source] = append(sources, own.Source), own.Range
		}
	}
	s.meter.Expect(slices.Collect(maps.Values(ranges))...)
	to := pipeline.Reading{Tally: b.tally, Rejects: rejects, Meter: &s.meter, IsContinuous: s.isContinuous()}
	if b.replayed != nil {
		return s.engine.ReadRejected(ctx, b.replayed, to)
	}
	for _, from := range pipeline.LookupsFirst(sources) {
		if err := s.engine.Read(ctx, from, ranges[from], to); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) checkRejects(b *batch) error {
	if b.replayed != nil {
		return nil
	}
	for i, o := range s.engine.Outputs {
		if totals := s.last.Outputs[o.Index].Totals; totals.Read == totals.Tombstone {
			if err := b.tally.CheckFirstBatch(i); err != nil {
				return err
			}
		}
		if err := b.tally.CheckRatios(i); err != nil {
			return err
		}
	}
	return nil
}

// completeRecord notes all that the next batch starts from.
func (s *session) completeRecord(b *batch) {
	b.QueryID = cmp.Or(b.QueryID, uuid.NewString())
	b.Totals = b.Totals.Plus(b.tally.Total())
	b.Horizons = s.horizonsAfter(b)
	for i, o := range s.engine.Outputs {
		own := &b.Outputs[o.Index]
		own.Steps, own.CatchUp = s.engine.steps[i], slices.Clone(own.CatchUp)
		if b.turns[i].runs {
			own.IsFresh, own.Clock, own.Totals = false, s.recordClock(b, i), own.Totals.Plus(b.tally.Rows(i))
			own.Lineage = s.lineageAfter(o)
		}
	}
	s.recordInputs(b)
	if b.replayed != nil {
		s.recordReplay(b)
	}
	b.Progress = s.progressOf(b)
	if b.endsCatchUp {
		b.Outputs[s.catchingUp.Index].CatchUp = nil
	}
	var start json.RawMessage
	if len(b.supplies) == 1 {
		start = b.supplies[0].Start
	}
	b.Handover = record.Handover{Reread: handover.RereadAfter(s.Pipeline, &s.last.Record, &b.Record, start)}
	b.State = b.Needed(b.State)
}

func (s *session) lineageAfter(o *pipeline.Output) map[int]lineage.Lineage {
	all := map[int]lineage.Lineage{}
	maps.Copy(all, s.last.Outputs[o.Index].Lineage)
	for _, source := range o.Sources {
		entry := s.entryOf(&s.last.Record, source)
		all[entry.ID] = all[entry.ID].After(s.DatingOf(source), s.last.ID, entry.Read, entry.End)
	}
	return all
}
