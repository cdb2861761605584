// Package publish takes a staged batch through decide, publish and commit, and finishes one that a crash cut short.
//
// A batch is decided once for all outputs. Their sinks then commit one after another, each with its own mark,
// and the rejects table last. A sink that holds the batch's mark already is left alone, so all of it is safe to repeat.
package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks"
)

// Publisher holds a job's open sinks, and concludes one batch at a time.
type Publisher struct {
	Pipeline   *pipeline.Pipeline
	Checkpoint *checkpoint.Checkpoint
	// Lease must be set before anything is written.
	Lease *checkpoint.Run
	// Targets follows the pipeline's outputs.
	Targets []*Target
	// OnCommit may be nil.
	OnCommit func(context.Context, *record.Decided, progress.Progress)

	// rejects is opened by the first batch that needs it, before that batch is handed over.
	rejects *sinks.Sink
	// rejectsMark is nil until the rejects table has been inspected.
	rejectsMark *sinks.Mark

	// done closes when the batch under way has ended with err. It is nil when there is none.
	done chan struct{}
	err  error
}

// Target is an output's sink.
type Target struct {
	Output *pipeline.Output
	// Sink is nil for an output that the batch leaves alone.
	Sink *sinks.Sink
	// Mode is what each of the output's batches does to it.
	Mode sinks.Mode
	// Mark and Receipt come from the last publish.
	Mark    sinks.Mark
	Receipt json.RawMessage
}

func (t *Target) open(context.Context) (*sinks.Sink, error) { return t.Sink, nil }

// OpenTarget opens an output's sink. With overwriteSchema, its next batch must replace all rows.
func OpenTarget(
	ctx context.Context, p *pipeline.Pipeline, c *checkpoint.Checkpoint, o *pipeline.Output, overwriteSchema bool,
) (*Target, error) {
	sink, err := p.OpenSink(ctx, o, c, overwriteSchema)
	if err != nil {
		return nil, err
	}
	key, _ := o.Key() // The sink would not have opened.
	return &Target{Output: o, Sink: sink, Mode: o.SinkMode(key)}, nil
}

// Open opens every output's sink. Close it when done.
func Open(ctx context.Context, p *pipeline.Pipeline, c *checkpoint.Checkpoint) (*Publisher, error) {
	publisher := &Publisher{Pipeline: p, Checkpoint: c}
	for _, o := range p.Outputs {
		target, err := OpenTarget(ctx, p, c, o, false)
		if err != nil {
			publisher.Close(ctx)
			return nil, err
		}
		publisher.Targets = append(publisher.Targets, target)
	}
	return publisher, nil
}

// Close waits for the sinks' upkeep, unless ctx has ended.
func (p *Publisher) Close(ctx context.Context) {
	for _, t := range p.Targets {
		if t.Sink != nil {
			t.Sink.Close(ctx)
		}
	}
	if p.rejects != nil {
		p.rejects.Close(ctx)
	}
}

// RejectsSink returns the rejects table.
func (p *Publisher) RejectsSink(ctx context.Context) (*sinks.Sink, error) {
	if p.rejects != nil {
		return p.rejects, nil
	}
	opened, err := p.Pipeline.OpenRejects(ctx, p.Checkpoint)
	p.rejects = opened
	return opened, err
}

// TakeOver makes this the job's only writer, unless it is already.
func (p *Publisher) TakeOver(ctx context.Context) (err error) {
	if p.Lease == nil {
		p.Lease, err = p.Checkpoint.BeginRun(ctx)
	}
	return p.Pipeline.Job.Blame(p.Pipeline.Job.CheckpointKey(), err)
}

// Start concludes b in the background. Call Wait first.
func (p *Publisher) Start(ctx context.Context, b *Batch) {
	done := make(chan struct{})
	p.done = done
	go func() {
		defer close(done)
		p.err = p.Conclude(ctx, b)
	}()
}

// Done closes when Wait will return at once. It is nil if no batch is under way.
func (p *Publisher) Done() <-chan struct{} { return p.done }

// Wait returns how the last batch ended.
func (p *Publisher) Wait() error {
	if p.done != nil {
		<-p.done
		p.done = nil
	}
	return p.err
}

// Fetch lends take the rows that an output's sink holds under some keys, once the batch under way is in it.
func (p *Publisher) Fetch(
	ctx context.Context, o *pipeline.Output, keys []*column.Vector, rows int, take pipeline.RowTaker,
) error {
	if err := p.Wait(); err != nil {
		return err
	}
	asked := column.ToRecord(schema.ToArrow(o.Plan.Columns), keys, rows)
	err := p.Targets[o.Index].Sink.Fetch(ctx, asked, func(found arrow.RecordBatch) error {
		return take(column.FromRecord(o.Plan.Columns, found), int(found.NumRows()))
	})
	return p.Pipeline.BlameSink(o, err)
}

// Conclude decides, publishes and commits a batch.
func (p *Publisher) Conclude(ctx context.Context, b *Batch) error {
	if err := p.finishStaging(ctx, b); err != nil {
		b.Discard(ctx)
		return err
	}
	staged := time.Now()
	b.Progress.DurationMs.AddBatch = staged.Sub(b.Started.Add(b.Planned)).Milliseconds()
	err := p.Decide(ctx, &b.Decided)
	if errors.Is(err, checkpoint.ErrDecided) {
		b.Discard(ctx)
	}
	if err != nil {
		return err // Any other write may yet land, so the staged files must stay.
	}
	b.Progress.DurationMs.WalCommit = time.Since(staged).Milliseconds()
	return p.Publish(ctx, &b.Decided, b.Started)
}

// Decide stores a batch's record, for good.
func (p *Publisher) Decide(ctx context.Context, d *record.Decided) (err error) {
	if d.Content, err = json.Marshal(d.Record); err != nil {
		return err
	}
	return p.Lease.Decide(ctx, &d.Batch)
}

// finishStaging makes a batch's rows and state durable, all side by side.
func (p *Publisher) finishStaging(ctx context.Context, b *Batch) error {
	var all errgroup.Group
	for i, t := range p.Targets {
		all.Go(func() error {
			err := t.finish(ctx, b.Stagings[i], &b.Outputs[i].Delivery, b.Reset)
			return p.Pipeline.BlameSink(t.Output, err)
		})
	}
	all.Go(func() error { return p.Pipeline.Job.Blame("rejects", p.finishRejects(ctx, b)) })
	all.Go(b.StoreState)
	return all.Wait()
}

func (t *Target) finish(ctx context.Context, s *Staging, d *record.Delivery, isReset bool) error {
	*d = record.Delivery{Previous: t.Mark, Receipt: t.Receipt}
	if t.Sink == nil {
		return nil
	}
	// An answer of one row replaces the sink's only when it changes.
	if t.Output.Plan.IsOneRow && s.stager == nil && !isReset {
		s.Mode = KeepingRows(s.Mode)
	}
	// The first batch of a generation claims the sink even without rows.
	if s.Mode == sinks.Replace || t.Mark.Generation != s.Mark.Generation {
		if err := s.begin(ctx); err != nil {
			return err
		}
	}
	if s.stager != nil {
		d.Table = t.Output.Table()
	}
	return s.finish(ctx, d)
}

// finishRejects takes the rejects table as it is, so that people may delete or move it.
func (p *Publisher) finishRejects(ctx context.Context, b *Batch) error {
	if b.RejectedRows.stager == nil {
		return nil
	}
	if p.rejectsMark == nil {
		mark, _, err := p.rejects.Inspect(ctx, nil)
		if err != nil {
			return err
		}
		if mark.Batch >= b.ID && mark != (sinks.Mark{}) {
			return p.Disagreement(nil,
				fmt.Errorf("the rejects table holds %s, but the checkpoint is at batch %d", mark, b.ID))
		}
		p.rejectsMark = &mark
	}
	b.Rejects.Previous = *p.rejectsMark
	return b.RejectedRows.finish(ctx, &b.Rejects)
}

// Publish applies a decided batch, whose Outputs follow the Targets, to the sinks and commits it.
func (p *Publisher) Publish(ctx context.Context, d *record.Decided, started time.Time) error {
	return p.publish(ctx, d, started, map[int]json.RawMessage{})
}

func (p *Publisher) publish(
	ctx context.Context, d *record.Decided, started time.Time, receipts map[int]json.RawMessage,
) error {
	publishing := time.Now()
	report := record.Report{Receipts: receipts}
	if err := p.Lease.Check(ctx); err != nil {
		return err
	}
	for i, t := range p.Targets {
		if err := p.deliver(ctx, t, &d.Outputs[i].Delivery); err != nil {
			return err
		}
		receipts[d.Outputs[i].ID] = t.Receipt
	}
	maps.DeleteFunc(receipts, func(_ int, receipt json.RawMessage) bool { return receipt == nil })
	if err := p.deliverRejects(ctx, &d.Rejects); err != nil {
		return err
	}
	report.Progress = progress.Finish(d.Progress, time.Since(publishing), time.Since(started))
	return p.commit(ctx, d, report)
}

func (p *Publisher) deliver(ctx context.Context, t *Target, d *record.Delivery) (err error) {
	receipt := d.Receipt
	if d.Staged != nil {
		receipt, err = t.Sink.Publish(ctx, d.Previous, d.Mark, d.Staged)
	}
	if errors.Is(err, sinks.ErrFenced) {
		return p.Disagreement(t.Output, err)
	}
	if err == nil {
		t.Mark, t.Receipt = d.Final(), receipt
	}
	return p.Pipeline.BlameSink(t.Output, err)
}

func (p *Publisher) deliverRejects(ctx context.Context, d *record.Delivery) error {
	if d.Staged == nil {
		return nil
	}
	_, err := p.rejects.Publish(ctx, d.Previous, d.Mark, d.Staged)
	if errors.Is(err, sinks.ErrFenced) {
		return p.Disagreement(nil, err)
	}
	p.rejectsMark = new(d.Mark)
	return p.Pipeline.Job.Blame("rejects", err)
}

func (p *Publisher) commit(ctx context.Context, d *record.Decided, report record.Report) error {
	content, err := json.Marshal(report)
	if err != nil {
		return err
	}
	if err := p.Lease.Commit(ctx, &d.Batch, content); err != nil {
		return err
	}
	if p.OnCommit != nil {
		p.OnCommit(ctx, d, report.Progress)
	}
	err = p.Lease.Prune(ctx, &d.Batch)
	if err == nil || errors.Is(err, failure.ErrTakenOver) {
		return err
	}
	p.Pipeline.Log.Warn("could not prune the checkpoint; a later batch will", "error", err)
	return nil
}
