package handover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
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
	program, err := programOf(ctx, p)
	if err != nil || !handOver {
		return program, err
	}
	if _, err := handToSpark(ctx, p, false); err != nil {
		return nil, err
	}
	_, err = handToSpark(ctx, p, true)
	return program, err
}

func planned(p *pipeline.Pipeline) (spark.Pipeline, error) {
	all := spark.Pipeline{Job: p.Job, Tables: maps.Collect(maps.All(p.Catalog.Lookups))}
	for _, s := range p.Sources {
		all.Tables[s.Name] = s.Table
	}
	for _, o := range p.Outputs {
		key, err := o.Key()
		if err != nil {
			return all, p.BlameSink(o, err)
		}
		all.Queries = append(all.Queries, spark.Query{Output: o.Output, Plan: o.Plan, Key: key, EmitAfter: o.EmitAfter})
	}
	return all, nil
}

func programOf(ctx context.Context, p *pipeline.Pipeline) (*spark.Program, error) {
	all, err := planned(p)
	if err != nil {
		return nil, err
	}
	return spark.Generate(ctx, all)
}

// isPlain is spark.Pipeline's IsPlain. Only such a job keeps its place when it changes engines.
func isPlain(p *pipeline.Pipeline) bool { return p.IsSingle() && p.Outputs[0].Plan.IsSimple() }

// handToSpark hands the job over, or without write only checks that it could. It returns nil for a sink without marks.
func handToSpark(ctx context.Context, p *pipeline.Pipeline, write bool) (*handover, error) {
	if !slices.ContainsFunc(p.Outputs, (*pipeline.Output).KeepsMarks) {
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
	switch {
	case write:
		return h, h.toSpark(ctx)
	case !isPlain(p):
		_, err := h.planPipeline(ctx)
		return h, err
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
	program, err := programOf(ctx, p)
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

var sparkSteps = map[string]string{"dedupeWithinWatermark": plan.KindDedupe, "symmetricHashJoin": plan.KindJoin}

func (r *sparkRun) batch(ctx context.Context, report json.RawMessage) error {
	var p progress.Progress
	err := json.Unmarshal(report, &p)
	at := slices.IndexFunc(r.pipeline.Outputs, func(o *pipeline.Output) bool { return o.Name == p.Name })
	if err != nil || at < 0 || len(p.Sources) == 0 {
		return failure.Permanentf("cannot read Spark's progress report %s; use Spark 4.1", report)
	}
	o := r.pipeline.Outputs[at]
	for i := range p.Sources {
		// Spark's own words for a source may hold its settings.
		p.Sources[i].Description = ""
		if len(o.Sources) == 1 {
			p.Sources[i].Description = o.Sources[0].Describe()
		}
	}
	p.Name, p.Sink = r.pipeline.Job.Name,
		progress.SinkProgress{Description: o.Describe(), NumOutputRows: p.Rows.Written}
	p.Rows.Read = p.NumInputRows
	for i, step := range p.StateOperators {
		p.Rows.Late += step.NumRowsDroppedByWatermark
		p.StateOperators[i].OperatorName = cmp.Or(sparkSteps[step.OperatorName], plan.KindAggregate)
	}
	if !isPlain(r.pipeline) {
		p.Outputs = []progress.OutputProgress{{Name: o.Name, Sink: o.Describe(), Rows: p.Rows,
			Watermark: p.EventTime.Watermark}}
	} else if h := r.handover; h != nil {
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
	d.QueryID = p.ID
	d.Spark = &g
	d.Closed = new(closedBy(&last.Record))
	d.Progress = p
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
