package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spark"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks"
)

// A job changes engines by one empty batch, which starts a generation and moves the sink's mark.
// Both engines write only from the mark before, so that batch shuts the old one out, and a crash
// around it is recovered as any other. The new engine reads the open groups' records again, all
// in its first batch so that none is late, and withholds the groups that were closed.

// tenure is a generation that Spark writes.
type tenure struct {
	spark.Handover
	// Attempt stays the same in all of its marks.
	Attempt int64 `json:"attempt"`
	// Delay is the largest watermark delay that it has run with, in microseconds.
	Delay int64 `json:"delay"`
}

// owns reports whether a mark is the hand-over's, or Spark's since. t may be nil.
func (t *tenure) owns(mark sinks.Mark) bool {
	return t != nil && mark.Generation == t.Generation && mark.Attempt == t.Attempt && mark.Batch >= t.FirstMark-1
}

// tenureAt returns Spark's tenure if the sink's mark shows that Spark is its writer, and otherwise nil.
func tenureAt(last *decided, mark sinks.Mark) *tenure {
	t := last.Spark
	if !last.exists() {
		t = &tenure{Handover: spark.Handover{FirstMark: spark.ClaimedFirstMark}}
	}
	if !t.owns(mark) {
		return nil
	}
	return t
}

// closed returns the watermark up to which groups are closed and in the sink.
func (r *record) closed() int64 {
	if r.Closed != nil {
		return max(*r.Closed, r.Clock.Watermark)
	}
	return r.Clock.Watermark
}

// isWithSpark reports whether the checkpoint's last word is that Spark runs the job.
func (d *decided) isWithSpark() bool { return d.Spark != nil && d.Spark.Generation == d.Generation }

// checkMovable fails unless a job that has read input can go on in the other engine.
func (q *query) checkMovable() error {
	switch {
	case q.job.Source.Type != "kafka":
		return fmt.Errorf("only a kafka source can be, and this is a %s source", q.job.Source.Type)
	case q.job.OutputMode == spec.Update && q.plan.Aggregate != nil && q.job.Sink.Key != nil && len(q.job.Sink.Key) == 0:
		return errors.New("with key: [], the rebuilt groups would be written a second time")
	}
	if _, _, err := q.plan.OverlapColumn(); err != nil {
		return err
	}
	return q.plan.CheckRebuild()
}

// handover moves a job between the engines.
type handover struct {
	*publisher
	// mode is that of the job's batches, which decides the keys of a table that the hand-over creates.
	mode sinks.Mode
	last *decided
	// found is the sink's mark, and tenure is set if that is Spark's.
	found  sinks.Mark
	tenure *tenure
}

func (q *query) newHandover(c *checkpoint.Checkpoint, output *sinks.Sink, mode sinks.Mode) *handover {
	return &handover{mode: keepingRows(mode), publisher: &publisher{query: q, checkpoint: c, output: output, onCommit: func(context.Context, *decided, Progress) {}}}
}

// look reads the checkpoint and then the sink.
func (h *handover) look(ctx context.Context) (err error) {
	if h.last, err = latest(ctx, h.checkpoint); err != nil {
		return h.job.Blame(checkpointKey(h.job), err)
	}
	if err := h.checkFit(h.last); err != nil {
		return err
	}
	commit, err := reportOf(ctx, h.checkpoint, h.last)
	if h.receipt = h.last.Output.Receipt; commit != nil {
		h.receipt = commit.Receipt
	}
	if err == nil {
		h.found, _, err = h.output.Inspect(ctx, h.receipt)
	}
	h.mark, h.tenure = h.found, tenureAt(h.last, h.found)
	return h.job.Blame("sink", err)
}

// settle finishes the last batch, unless Spark has written past it. It needs the lease.
func (h *handover) settle(ctx context.Context) error {
	if err := h.look(ctx); err != nil {
		return err
	}
	switch isPending := h.last.Output.Staged != nil && h.found == h.last.Output.Previous; {
	case h.tenure != nil && !isPending && h.found != h.last.outputMark():
		return nil
	case !h.last.exists():
		return h.checkUnclaimed(ctx)
	}
	if err := h.recover(ctx, h.last); err != nil {
		return h.staleIfOvertaken(ctx, err)
	}
	return h.look(ctx)
}

// staleIfOvertaken turns a publish that lost to one of Spark's into a reason to begin again.
func (h *handover) staleIfOvertaken(ctx context.Context, err error) error {
	if before := h.found; errors.Is(err, sinks.ErrFenced) && h.look(ctx) == nil && h.tenure != nil && h.found != before {
		return errStale
	}
	return err
}

// begin returns the batch that starts the next generation.
func (h *handover) begin(position json.RawMessage, closed int64) *batch {
	b := &batch{started: time.Now()}
	b.Batch = checkpoint.Batch{ID: h.last.ID + 1, Generation: h.last.Generation, Attempt: newAttempt()}
	if h.found != (sinks.Mark{}) {
		b.ID, b.Generation = max(b.ID, h.found.Batch+1), max(b.Generation, h.found.Generation)+1
	}
	b.record = record{
		QueryID: uuid.NewString(), Source: h.sourceNames(), Meaning: h.meaning,
		End: position, Reread: reread{From: position}, Clock: newClock(), Closed: &closed,
	}
	b.Progress = Progress{
		ID: b.QueryID, Name: h.job.Name, BatchID: b.ID, Timestamp: formatTime(b.started),
		Sources: []SourceProgress{{Description: describeSource(h.job.Source), EndOffset: sparkOffset(position)}},
	}
	b.output = staging{sink: h.outputSink, mark: b.mark(), mode: h.mode, schema: schema.ToArrow(h.plan.Columns)}
	return b
}

// resolve checks that the source still holds all from a position on, and returns it with every partition that there is now.
func (h *handover) resolve(ctx context.Context, from record, engine string) (json.RawMessage, error) {
	settings := h.job.Source
	settings.OnDataLoss = ""
	q := *h.query
	opened, _, err := q.openSource(ctx, settings)
	if err != nil {
		return nil, h.job.Blame("source", err)
	}
	q.source = opened
	defer func() { q.source.Close() }()
	input, err := q.peek(ctx, settings, h.checkpoint, &decided{record: from}, false)
	if failure.IsPermanent(err) && from.End != nil {
		return nil, failure.Permanentf("the job cannot be handed to %s, which must read the records of its open groups again; "+
			"leave it where it is until they have closed. The source says: %w", engine, err)
	} else if err != nil {
		return nil, err
	}
	release(input)
	return input.Start, nil
}

// planToSpark returns the batch that hands the job to Spark.
func (h *handover) planToSpark(ctx context.Context) (*batch, error) {
	last, from := h.last, record{End: h.last.End, Start: h.last.Start}
	isFresh := last.Reset && (h.job.Source.Type == "kafka" || last.End == nil && cmp.Or(last.Start, startEarliest) == startEarliest)
	if !isFresh {
		err := h.checkMovable()
		if err == nil && h.plan.Aggregate != nil {
			if from.End = last.Reread.From; from.End == nil {
				err = errors.New("its checkpoint does not say where its open groups begin")
			}
		}
		if err != nil {
			return nil, failure.Permanentf("the job has run on ingest's own engine, and cannot be handed to Spark: %w. "+
				"Leave it where it is, or start it anew with ingest reset and then run it on Spark", err)
		}
	}
	var position json.RawMessage
	if h.job.Source.Type == "kafka" {
		var err error
		if position, err = h.resolve(ctx, from, "Spark"); err != nil {
			return nil, err
		}
	}
	b := h.begin(position, last.closed())
	b.Spark = &tenure{Attempt: b.Attempt, Delay: h.delay(), Handover: spark.Handover{
		Generation: b.Generation, FirstMark: b.ID + 1, Offsets: string(sparkOffset(position)), Rebuild: !isFresh && h.plan.Aggregate != nil,
	}}
	if openFrom := h.plan.OpenFrom(last.closed()); openFrom != operator.Beginning {
		b.Spark.OpenFrom = &openFrom
	}
	// A job that has read nothing can come back as it went.
	b.Reset = isFresh
	return b, nil
}

func (q *query) delay() int64 {
	if q.job.Watermark == nil {
		return 0
	}
	return q.job.Watermark.Delay.Microseconds()
}

// toSpark takes the job over, and leaves Spark as the sink's writer.
func (h *handover) toSpark(ctx context.Context) (err error) {
	if h.lease, err = h.checkpoint.BeginRun(ctx); err != nil {
		return h.job.Blame(checkpointKey(h.job), err)
	}
	// The run that was taken over may land one more batch.
	for err = errStale; errors.Is(err, errStale) || errors.Is(err, checkpoint.ErrDecided); {
		err = unlessTakenOver(ctx, h.lease, h.tryToSpark(ctx))
	}
	return err
}

func (h *handover) tryToSpark(ctx context.Context) error {
	if err := h.settle(ctx); err != nil {
		return err
	}
	if h.tenure == nil {
		b, err := h.planToSpark(ctx)
		if err == nil {
			err = h.conclude(ctx, b)
		}
		if err != nil {
			return err
		}
		h.last, h.tenure = &b.decided, b.Spark
		h.log.Info("handed the job to Spark", "batch", b.ID, "reads_from", b.Spark.Offsets)
	}
	saved, err := h.sparkCheckpoint(ctx)
	if err != nil {
		return err
	}
	return saved.Admit(ctx, h.tenure.Handover)
}

func (h *handover) sparkCheckpoint(ctx context.Context) (spark.Checkpoint, error) {
	store, err := storage.Open(ctx, storage.WithSettings(h.job.Checkpoint, h.job.S3For(h.job.Checkpoint)))
	return spark.CheckpointIn(store, h.tenure.Generation), err
}
