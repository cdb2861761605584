package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spark"
)

// ExportOptions say what [Job.ExportSpark] does besides.
type ExportOptions struct {
	// HandOver stops any run of the job, and makes Spark its sink's writer.
	HandOver bool
	// Log may be nil.
	Log *slog.Logger
}

// ExportSpark returns the job as a PySpark program, and what Spark will do differently.
func (j *Job) ExportSpark(ctx context.Context, options ExportOptions) (program string, differences []string, err error) {
	q, err := openQuery(ctx, j.settings, cmp.Or(options.Log, slog.Default()))
	if err != nil {
		return "", nil, err
	}
	defer func() { q.source.Close() }()
	generated, err := q.sparkProgram(ctx)
	if err == nil && options.HandOver {
		if _, err = q.handToSpark(ctx, false); err == nil {
			_, err = q.handToSpark(ctx, true)
		}
	}
	if err != nil {
		return "", nil, err
	}
	return generated.Text, generated.Differences, nil
}

func (q *query) sparkProgram(ctx context.Context) (*spark.Program, error) {
	tables, err := q.lookupColumns(ctx)
	if err != nil {
		return nil, err
	}
	data, metadata, err := q.source.Columns(ctx)
	if err != nil {
		return nil, q.job.Blame("source", err)
	}
	tables[""] = plan.Table{Data: data, Metadata: metadata}
	key, err := q.sinkKey()
	if err != nil {
		return nil, q.job.Blame("sink", err)
	}
	return spark.Generate(spark.Query{Job: q.job, Plan: q.plan, Tables: tables, Key: key, EmitAfter: q.emitAfter})
}

// handToSpark hands the job over, or without write only checks that it could. It returns nil for a sink without marks.
func (q *query) handToSpark(ctx context.Context, write bool) (*handover, error) {
	if !keepsMarks(q.job) {
		return nil, nil
	}
	c, err := openCheckpoint(ctx, q.job)
	if err != nil {
		return nil, err
	}
	output, mode, err := q.openOutput(ctx, c, false)
	if err != nil {
		return nil, err
	}
	h := q.newHandover(c, output, mode)
	// This waits for compaction, which must not run beside Spark.
	defer h.close(ctx)
	if write {
		return h, h.toSpark(ctx)
	}
	if err := h.look(ctx); err != nil || h.tenure != nil {
		return h, err
	}
	if !h.last.exists() {
		if err := h.checkUnclaimed(ctx); err != nil {
			return h, err
		}
	}
	_, err = h.planToSpark(ctx)
	return h, err
}

// SparkOptions change how a job runs on Spark.
type SparkOptions struct {
	// Parallelism is the number of Spark's shuffle partitions, and Observer.Reading is not called.
	RunOptions
	// Conf holds Spark's own settings, each as key=value.
	Conf []string
	// Output takes what Spark prints. It may be nil.
	Output io.Writer
}

// sparkRun follows a program that is running.
type sparkRun struct {
	SparkOptions
	*query
	// handover is nil until Spark is ready, and for a sink without marks.
	handover *handover
	checked  time.Time
}

// RunOnSpark runs the job through spark-submit, or on the Spark Connect server that SPARK_REMOTE
// names. It hands the job over only once Spark has shown that it can run it, and retries nothing.
func (j *Job) RunOnSpark(ctx context.Context, options SparkOptions) error {
	if options.Finalize {
		return failure.Permanentf("Spark cannot --finalize: only rows move its watermark. Run the last batches without --engine spark")
	}
	q, err := openQuery(ctx, j.settings, cmp.Or(options.Log, slog.Default()))
	if err != nil {
		return err
	}
	defer func() { q.source.Close() }()
	program, err := q.sparkProgram(ctx)
	if err != nil {
		return err
	}
	if _, err := q.handToSpark(ctx, false); err != nil {
		return err
	}
	r := &sparkRun{SparkOptions: options, query: q}
	if r.Parallelism > 0 {
		r.Conf = append([]string{fmt.Sprint("spark.sql.shuffle.partitions=", r.Parallelism)}, r.Conf...)
	}
	err = program.Run(ctx, spark.Options{
		Conf: r.Conf, AvailableNow: r.AvailableNow, Stop: r.Stop, Output: r.Output,
		Ready: func() (err error) {
			r.handover, err = q.handToSpark(ctx, true)
			return err
		},
		Running: func() error { return r.running(ctx) },
		Batch:   func(progress json.RawMessage) error { return r.batch(ctx, progress) },
	})
	if errors.Is(err, spark.ErrStopped) {
		if r.AvailableNow || j.Bounded() {
			return errInterrupted
		}
		return nil
	}
	return r.explain(ctx, err)
}

func (r *sparkRun) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if redacted := r.job.Redact(err.Error()); redacted != err.Error() && failure.IsPermanent(err) {
		err = failure.Permanent(errors.New(redacted))
	} else if redacted != err.Error() {
		err = errors.New(redacted)
	}
	if r.handover == nil {
		return err
	}
	if err = unlessTakenOver(ctx, r.handover.lease, err); !errors.Is(err, failure.ErrTakenOver) {
		(&runner{job: r.job, lease: r.handover.lease}).noteFailure(ctx, err)
	}
	return err
}

func (r *sparkRun) running(ctx context.Context) error {
	if r.Observer.Health != nil {
		r.Observer.Health(nil)
	}
	if r.handover == nil || time.Since(r.checked) < takeoverInterval {
		return nil
	}
	r.checked = time.Now()
	return r.onlyTakeover(r.handover.lease.Check(ctx))
}

// onlyTakeover lets Spark go on through other errors, since the sink's mark guards its writes.
func (r *sparkRun) onlyTakeover(err error) error {
	if err == nil || errors.Is(err, failure.ErrTakenOver) {
		return err
	}
	r.log.Warn("could not reach the checkpoint; Spark goes on", "error", err)
	return nil
}

func (r *sparkRun) batch(ctx context.Context, report json.RawMessage) error {
	var p Progress
	if err := json.Unmarshal(report, &p); err != nil || len(p.Sources) != 1 {
		return failure.Permanentf("cannot read Spark's progress report %s; use Spark 4.1", report)
	}
	p.Name, p.Sources[0].Description, p.Sink = r.job.Name, describeSource(r.job.Source), SinkProgress{describeSink(r.job.Sink), p.Rows.Written}
	p.Rows.Read = p.NumInputRows
	for i, state := range p.StateOperators {
		p.Rows.Late += state.NumRowsDroppedByWatermark
		p.StateOperators[i].OperatorName = "aggregate"
		if state.OperatorName == "dedupeWithinWatermark" {
			p.StateOperators[i].OperatorName = "dedupe"
		}
	}
	var err error
	if h := r.handover; h != nil {
		p.BatchID += h.tenure.FirstMark
		err = r.onlyTakeover(h.note(ctx, p))
	}
	if r.Observer.Batch != nil {
		r.Observer.Batch(p)
	}
	return err
}

// note copies a batch that Spark has written into the checkpoint, for ingest status and to
// shorten what is read again on the way back. Nothing goes wrong if a batch is left out.
func (h *handover) note(ctx context.Context, p Progress) error {
	last, t := h.last, *h.tenure
	if p.BatchID <= last.ID {
		return nil
	}
	t.Delay = max(t.Delay, h.delay())
	d := &decided{Batch: checkpoint.Batch{ID: p.BatchID, Generation: t.Generation, Attempt: t.Attempt}}
	d.record = record{
		QueryID: p.ID, Source: h.sourceNames(), Meaning: h.meaning, Spark: &t, Closed: new(last.closed()),
		Clock: newClock(), Totals: last.Totals.Plus(p.Rows), Output: delivery{Previous: d.mark(), Receipt: h.receipt}, Progress: p,
	}
	if watermark, err := time.Parse(time.RFC3339, p.EventTime.Watermark); err == nil {
		d.Clock.Watermark, d.Clock.Latest = watermark.UnixMicro(), last.Clock.Latest
	}
	if latest, err := time.Parse(time.RFC3339, p.EventTime.Max); err == nil {
		d.Clock.Latest = max(d.Clock.Latest, latest.UnixMicro())
	}
	if h.job.Source.Type == "kafka" {
		d.End, d.Reread = kafkaPosition(p.Sources[0].EndOffset), last.Reread
	}
	// A batch's watermark bounds all the records before it, also those of batches that were left out. The first has no start.
	if p.BatchID > t.FirstMark && d.Clock.Watermark != operator.Beginning && h.checkMovable() == nil {
		d.Reread = d.Reread.after(kafkaPosition(p.Sources[0].StartOffset), h.latestBefore(d.Clock.Watermark), h.plan.OpenFrom(d.closed()))
	}
	var err error
	if d.Content, err = json.Marshal(d.record); err != nil {
		return err
	}
	if err := h.lease.Check(ctx); err != nil {
		return err
	}
	if err := h.lease.Decide(ctx, &d.Batch); err != nil {
		return unlessTakenOver(ctx, h.lease, err)
	}
	h.last = d
	return h.publish(ctx, d, time.Now().Add(-time.Duration(p.DurationMs.TriggerExecution)*time.Millisecond))
}
