package stream

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks"
)

// batch is one batch, from its plan until it is handed to the publisher.
type batch struct {
	decided
	started   time.Time
	planned   time.Duration
	input     *source.Range
	watermark int64

	tally           tally
	output, rejects staging
}

// staging is a batch's rows on their way to one sink. It touches the sink only once there are some.
type staging struct {
	sink   func(context.Context) (*sinks.Sink, error)
	mark   sinks.Mark
	mode   sinks.Mode
	schema *arrow.Schema
	stager *sinks.Stager
}

func (s *staging) begin(ctx context.Context) error {
	if s.stager != nil {
		return nil
	}
	sink, err := s.sink(ctx)
	if err == nil {
		s.stager, err = sink.Stage(ctx, s.mark, s.mode)
	}
	return err
}

func (s *staging) write(ctx context.Context, columns []*column.Vector, rows int) error {
	if err := s.begin(ctx); err != nil {
		return err
	}
	return s.stager.Write(ctx, column.ToRecord(s.schema, columns, rows))
}

// discard removes what a batch that will never be decided has staged. State that is already stored is left to pruning.
func (b *batch) discard(ctx context.Context) {
	b.DiscardState()
	for _, s := range []*staging{&b.output, &b.rejects} {
		if s.stager != nil {
			s.stager.Abort(ctx)
		}
	}
}

func newAttempt() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// runBatch computes and stages a batch, and starts to publish it.
func (s *session) runBatch(ctx context.Context, b *batch) error {
	b.Batch = checkpoint.Batch{ID: s.last.ID + 1, Generation: s.last.Generation, Attempt: newAttempt()}
	b.output = staging{sink: s.publisher.outputSink, mark: b.mark(), mode: s.mode, schema: schema.ToArrow(s.plan.Columns)}
	b.rejects = staging{sink: s.publisher.rejectsSink, mark: b.mark(), mode: sinks.Append, schema: rejectsSchema}
	err := cmp.Or(s.compute(ctx, b), s.publisher.wait())
	if err == nil {
		// This may read what the batch before has only now stored.
		err = saveSeen(ctx, s.checkpoint, s.run.lease, &b.Batch, filesOf(s.last.State, seenOwner), b.input.Seen)
	}
	if err != nil {
		b.discard(ctx)
		return err
	}
	// The publisher owns b from here on.
	s.last = &decided{Batch: b.Batch, record: b.record}
	s.lastStarted = b.started
	s.publisher.start(ctx, b)
	return nil
}

func (s *session) compute(ctx context.Context, b *batch) error {
	if err := s.lookups.refresh(ctx, b.started); err != nil {
		return err
	}
	s.engine.Begin(operator.Batch{
		Previous: s.last.Clock.Watermark, Watermark: b.watermark, Now: b.started.UnixMicro(),
		Output: func(columns []*column.Vector, rows int) error {
			b.tally.written += int64(rows)
			return s.job.Blame("sink", b.output.write(ctx, columns, rows))
		},
	})
	rejects := newRejectWriter(s.job, b.ID, b.started, &b.rejects)
	if err := s.read(ctx, s.engine, b.input, &b.tally, rejects, &s.meter); err != nil {
		return err
	}
	if err := b.tally.checkRatios(s.job, s.last.Totals.Read == s.last.Totals.Tombstone); err != nil {
		return err
	}
	var states []StateProgress
	saved := make(chan error, 1)
	go func() {
		var err error
		b.State, states, err = s.saveState(ctx, b)
		saved <- err
	}()
	if err := cmp.Or(s.job.Blame("", s.engine.Emit()), rejects.flush(ctx), <-saved); err != nil {
		return err
	}
	s.engine.End()

	b.record = record{
		QueryID: cmp.Or(s.last.QueryID, uuid.NewString()), Source: s.sourceNames(), Meaning: s.meaning,
		End: b.input.End, Clock: s.last.Clock.after(b), Totals: s.last.Totals.Plus(b.tally.rows()),
	}
	b.Lineage = s.last.Lineage.After(s.dating(), s.last.ID, s.last.Totals.Read, s.last.End)
	open := s.engine.OpenWindows(b.watermark)
	b.Clock.NextClose, b.Clock.FirstSession = open.FirstEnd, open.FirstSession
	b.Reread, b.Progress = s.rereadAfter(b), s.progressOf(b, states)
	return nil
}
