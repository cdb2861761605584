package handover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spark"
	"lakehouse.example/ingest/sinks"
)

// Export returns a job as a PySpark program.
// With handOver it stops any run of the job, and makes Spark its sink's writer.
func Export(ctx context.Context, j *job.Job, handOver bool, log *slog.Logger) (*spark.Program, error) {
	p, err := pipeline.Open(ctx, j, log)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	program, err := programOf(p)
	if err != nil || !handOver {
		return program, err
	}
	if _, err := handToSpark(ctx, p, false); err != nil {
		return nil, err
	}
	_, err = handToSpark(ctx, p, true)
	return program, err
}

func programOf(p *pipeline.Pipeline) (*spark.Program, error) {
	s, o := p.Sources[0], p.Outputs[0]
	tables := map[string]plan.Table{"": s.Table}
	maps.Copy(tables, p.Catalog.Lookups)
	key, err := o.Key()
	if err != nil {
		return nil, p.BlameSink(o, err)
	}
	return spark.Generate(spark.Query{
		Job: p.Job, Stream: s.Source, Output: o.Output, Plan: o.Plan, Tables: tables, Key: key, EmitAfter: o.EmitAfter,
	})
}

// handToSpark hands the job over, or without write only checks that it could. It returns nil for a sink without marks.
func handToSpark(ctx context.Context, p *pipeline.Pipeline, write bool) (*handover, error) {
	if !p.Outputs[0].KeepsMarks() {
		return nil, nil
	}
	c, err := pipeline.OpenCheckpoint(ctx, p.Job)
	if err != nil {
		return nil, err
	}
	publisher, err := publish.Open(ctx, p, c)
	if err != nil {
		return nil, err
	}
	h := newHandover(publisher)
	// This waits for compaction, which must not run beside Spark.
	defer h.Close(ctx)
	if write {
		return h, h.toSpark(ctx)
	}
	if err := h.look(ctx); err != nil || h.spark != nil {
		return h, err
	}
	if h.last.IsAdded[0] {
		if err := h.CheckUnclaimed(ctx, h.target); err != nil {
			return h, err
		}
	}
	_, err = h.planToSpark(ctx)
	return h, err
}

// Options change how a job runs on Spark.
type Options struct {
	AvailableNow bool
	// Parallelism is the number of Spark's shuffle partitions, if it is positive.
	Parallelism int
	// Conf holds Spark's own settings, each as key=value.
	Conf     []string
	Stop     <-chan struct{}
	Observer progress.Observer
	// Log, and Output for what Spark prints, may be nil.
	Log    *slog.Logger
	Output io.Writer
}

// sparkRun follows a program that is running.
type sparkRun struct {
	Options
	pipeline *pipeline.Pipeline
	// handover is nil until Spark is ready, and for a sink without marks.
	handover *handover
	checked  time.Time
}

// Run runs a job on Spark. It hands the job over only once Spark has shown that it can run it, and retries nothing.
func Run(ctx context.Context, j *job.Job, options Options) error {
	p, err := pipeline.Open(ctx, j, options.Log)
	if err != nil {
		return err
	}
	defer p.Close()
	program, err := programOf(p)
	if err != nil {
		return err
	}
	if _, err := handToSpark(ctx, p, false); err != nil {
		return err
	}
	r := &sparkRun{Options: options, pipeline: p}
	if r.Parallelism > 0 {
		r.Conf = append([]string{fmt.Sprint("spark.sql.shuffle.partitions=", r.Parallelism)}, r.Conf...)
	}
	err = program.Run(ctx, spark.Options{
		Conf: r.Conf, AvailableNow: r.AvailableNow, Stop: r.Stop, Output: r.Output,
		Ready: func() (err error) {
			r.handover, err = handToSpark(ctx, p, true)
			return err
		},
		Running: func() error { return r.running(ctx) },
		Batch:   func(report json.RawMessage) error { return r.batch(ctx, report) },
	})
	if errors.Is(err, spark.ErrStopped) {
		if r.AvailableNow || j.Trigger.IsBounded() {
			return failure.ErrInterrupted
		}
		return nil
	}
	return r.explain(ctx, err)
}

func (r *sparkRun) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	redacted := r.pipeline.Job.Redact(err.Error())
	switch {
	case redacted == err.Error():
	case failure.IsPermanent(err):
		err = failure.Permanent(errors.New(redacted))
	default:
		err = errors.New(redacted)
	}
	if r.handover == nil {
		return err
	}
	err = publish.UnlessTakenOver(ctx, r.handover.Lease, err)
	if !errors.Is(err, failure.ErrTakenOver) {
		publish.NoteFailure(ctx, r.handover.Lease, err.Error())
	}
	return err
}

func (r *sparkRun) running(ctx context.Context) error {
	const takeoverInterval = 2 * time.Second
	if r.Observer.Health != nil {
		r.Observer.Health(nil)
	}
	if r.handover == nil || time.Since(r.checked) < takeoverInterval {
		return nil
	}
	r.checked = time.Now()
	return r.onlyTakeover(r.handover.Lease.Check(ctx))
}

// onlyTakeover lets Spark go on through other errors, since the sink's mark guards its writes.
func (r *sparkRun) onlyTakeover(err error) error {
	if err == nil || errors.Is(err, failure.ErrTakenOver) {
		return err
	}
	r.pipeline.Log.Warn("could not reach the checkpoint; Spark goes on", "error", err)
	return nil
}

func (r *sparkRun) batch(ctx context.Context, report json.RawMessage) error {
	var p progress.Progress
	if err := json.Unmarshal(report, &p); err != nil || len(p.Sources) != 1 {
		return failure.Permanentf("cannot read Spark's progress report %s; use Spark 4.1", report)
	}
	p.Name, p.Sources[0].Description = r.pipeline.Job.Name, r.pipeline.Sources[0].Describe()
	p.Sink = progress.SinkProgress{Description: r.pipeline.Outputs[0].Describe(), NumOutputRows: p.Rows.Written}
	p.Rows.Read = p.NumInputRows
	for i, step := range p.StateOperators {
		p.Rows.Late += step.NumRowsDroppedByWatermark
		p.StateOperators[i].OperatorName = "aggregate"
		if step.OperatorName == "dedupeWithinWatermark" {
			p.StateOperators[i].OperatorName = "dedupe"
		}
	}
	var err error
	if h := r.handover; h != nil {
		p.BatchID += h.spark.FirstMark
		err = r.onlyTakeover(h.note(ctx, p))
	}
	if r.Observer.Batch != nil {
		r.Observer.Batch(p)
	}
	return err
}

// note copies a batch that Spark has written into the checkpoint, for ingest status and to
// shorten what is read again on the way back. Nothing goes wrong if a batch is left out.
func (h *handover) note(ctx context.Context, p progress.Progress) error {
	if p.BatchID <= h.last.ID {
		return nil
	}
	d := h.recordOf(p)
	if err := h.Lease.Check(ctx); err != nil {
		return err
	}
	if err := h.Decide(ctx, d); err != nil {
		return publish.UnlessTakenOver(ctx, h.Lease, err)
	}
	h.last = pipeline.Align(h.Pipeline.Job, d)
	return h.Publish(ctx, d, time.Now().Add(-time.Duration(p.DurationMs.TriggerExecution)*time.Millisecond))
}

func (h *handover) recordOf(p progress.Progress) *record.Decided {
	last, g := h.last, *h.spark
	g.Delay = max(g.Delay, h.delay())
	d := &record.Decided{
		Batch:  checkpoint.Batch{ID: p.BatchID, Generation: g.Generation, Attempt: g.Attempt},
		Record: h.newRecord(g.Generation, nil),
	}
	d.QueryID, d.Spark, d.Closed, d.Progress = p.ID, &g, new(closedBy(&last.Record)), p
	d.Totals = last.Totals.Plus(p.Rows)
	s, o := &d.Sources[0], &d.Outputs[0]
	s.Read, o.Totals = d.Totals.Read, d.Totals
	mark := sinks.Mark{Generation: g.Generation, Batch: d.ID, Attempt: g.Attempt}
	o.Delivery = record.Delivery{Previous: mark, Receipt: h.target.Receipt}

	input := o.Clock.Input(record.SourceClock(s.ID))
	if watermark, err := time.Parse(time.RFC3339, p.EventTime.Watermark); err == nil {
		o.Clock.Watermark, input.Gave = watermark.UnixMicro(), watermark.UnixMicro()
		input.Latest = latestOf(&last.Record)
	}
	if latest, err := time.Parse(time.RFC3339, p.EventTime.Max); err == nil {
		input.Latest = max(input.Latest, latest.UnixMicro())
	}
	o.Clock.Inputs = []record.InputClock{input}
	if h.source.Type == "kafka" {
		s.End, d.Reread = kafkaPosition(p.Sources[0].EndOffset), last.Reread
	}
	// A batch's watermark bounds all the records before it, also those of batches that were left out.
	// The first has no start.
	if p.BatchID > g.FirstMark && o.Clock.Watermark != state.Beginning && checkMovable(h.Pipeline) == nil {
		start := kafkaPosition(p.Sources[0].StartOffset)
		d.Reread = d.Reread.After(start, h.latestBefore(o.Clock.Watermark), h.plan.OpenFrom(closedBy(&d.Record)))
	}
	return d
}
