package publish

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks"
)

// Batch is a batch until it is decided.
type Batch struct {
	record.Decided
	Started time.Time
	// Planned is how long planning took.
	Planned time.Duration
	// Stagings follows the Outputs.
	Stagings     []*Staging
	RejectedRows *Staging
}

// NewBatch returns an attempt at the batch with the given id, which starts from a record and stages no row yet.
func (p *Publisher) NewBatch(id int64, from record.Record, started time.Time) *Batch {
	// Each output has an attempt of its own, which tells its staged files from the others'.
	attempt := 1 + rand.Int64N(math.MaxInt64-int64(len(p.Targets)))
	b := &Batch{Started: started}
	b.Batch, b.Record = checkpoint.Batch{ID: id, Attempt: attempt}, from.Clone()
	b.Reset, b.Rejects = false, record.Delivery{}
	for i, t := range p.Targets {
		generation := b.Outputs[i].Generation
		b.Generation = max(b.Generation, generation)
		b.Stagings = append(b.Stagings, &Staging{
			sink: t.open, Mark: sinks.Mark{Generation: generation, Batch: id, Attempt: attempt + int64(i)},
			Mode: KeepingRows(t.Mode), schema: schema.ToArrow(t.Output.Plan.Columns),
		})
	}
	b.RejectedRows = &Staging{
		sink: p.RejectsSink, Mark: sinks.Mark{Generation: b.Generation, Batch: id, Attempt: attempt},
		Mode: sinks.Append, schema: schema.ToArrow(pipeline.RejectsColumns),
	}
	return b
}

// KeepingRows returns the mode for an empty batch that leaves the sink's rows alone, and creates
// a missing table with the output's key.
func KeepingRows(mode sinks.Mode) sinks.Mode {
	if mode == sinks.Replace {
		return sinks.Append
	}
	return mode
}

// Discard removes what a batch that will never be decided has staged. State that is already stored is left to pruning.
func (b *Batch) Discard(ctx context.Context) {
	b.DiscardState()
	for _, s := range append([]*Staging{b.RejectedRows}, b.Stagings...) {
		if s.stager != nil {
			s.stager.Abort(ctx)
		}
	}
}

// Staging is a batch's rows on their way to one sink. It touches the sink only once there are some.
type Staging struct {
	Mark   sinks.Mark
	Mode   sinks.Mode
	sink   func(context.Context) (*sinks.Sink, error)
	schema *arrow.Schema
	stager *sinks.Stager
}

func (s *Staging) begin(ctx context.Context) error {
	if s.stager != nil {
		return nil
	}
	sink, err := s.sink(ctx)
	if err == nil {
		s.stager, err = sink.Stage(ctx, s.Mark, s.Mode)
	}
	return err
}

// Writer returns the way in for the rows.
func (s *Staging) Writer(ctx context.Context) pipeline.RowTaker {
	return func(columns []*column.Vector, rows int) error {
		if err := s.begin(ctx); err != nil {
			return err
		}
		return s.stager.Write(ctx, column.ToRecord(s.schema, columns, rows))
	}
}

// Deleter returns the way in for the rows that leave. A batch that replaces all rows has only to take place.
func (s *Staging) Deleter(ctx context.Context) pipeline.RowTaker {
	return func(columns []*column.Vector, rows int) error {
		if err := s.begin(ctx); err != nil || s.Mode == sinks.Replace {
			return err
		}
		return s.stager.Delete(ctx, column.ToRecord(s.schema, columns, rows))
	}
}

// finish makes the rows durable, if there is anything to publish, and notes them in the delivery.
func (s *Staging) finish(ctx context.Context, d *record.Delivery) (err error) {
	if s.stager != nil {
		d.Mark = s.Mark
		d.Staged, err = s.stager.Finish(ctx)
	}
	return err
}
