package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks"
)

// ResetOptions say how a new generation begins.
type ResetOptions struct {
	// Start is "earliest", "latest", "current" for where the checkpoint is, a time,
	// Kafka offsets as JSON, or a Delta version. Empty means where a new job would start.
	Start string
	// TruncateOutput deletes the sink's rows. Otherwise they stay.
	TruncateOutput bool
	// Force deletes them even if the source can no longer give them again.
	Force bool
	// Confirm is told what will happen, before anything does. An error from it ends the reset. It may be nil.
	Confirm func(steps []string) error
	// Log may be nil.
	Log *slog.Logger
}

const (
	startEarliest = "earliest"
	startLatest   = "latest"
	startCurrent  = "current"
)

// resetting is a reset under way.
type resetting struct {
	ResetOptions
	*publisher
	// last is what could be read of the old generation.
	last *decided
	// position holds the new generation's End and Seen, if it starts at "latest".
	position source.Range
	// mode is that of the job's batches.
	mode sinks.Mode
	// otherJobs have also written to the sink.
	otherJobs []string
	// counts says what is removed and put back, if any rows are.
	counts string
}

// Reset starts a new generation with no state and no watermark, and takes the
// job over from any run. It is one empty batch, so it is safe to kill and repeat.
func (j *Job) Reset(ctx context.Context, options ResetOptions) error {
	q, err := openQuery(ctx, j.settings, cmp.Or(options.Log, slog.Default()))
	if err != nil {
		return err
	}
	defer func() { q.source.Close() }()
	r := &resetting{ResetOptions: options,
		publisher: &publisher{query: q, onCommit: func(context.Context, *decided, Progress) {}}}
	if r.checkpoint, err = openCheckpoint(ctx, q.job); err != nil {
		return err
	}
	if r.output, r.mode, err = q.openOutput(ctx, r.checkpoint, r.TruncateOutput); err != nil {
		return err
	}
	defer r.close(ctx)
	if err := r.check(ctx); err != nil {
		return err
	}
	if r.Confirm != nil {
		if err := r.Confirm(r.steps()); err != nil {
			return err
		}
	}
	if r.lease, err = r.checkpoint.BeginRun(ctx); err != nil {
		return q.job.Blame(checkpointKey(q.job), err)
	}
	// The run that was taken over may land one more batch.
	for tries := 1; ; tries++ {
		err := unlessTakenOver(ctx, r.lease, r.apply(ctx))
		overtaken := errors.Is(err, checkpoint.ErrDecided) || errors.Is(err, sinks.ErrFenced)
		if !overtaken || tries == 3 {
			return err
		}
	}
}

// readLast does without a damaged batch, which is one reason for a reset.
func (r *resetting) readLast(ctx context.Context) (err error) {
	r.last, err = latest(ctx, r.checkpoint)
	if failure.IsPermanent(err) && r.Start != startCurrent {
		r.last = beforeFirst()
		return nil
	}
	return err
}

func (r *resetting) check(ctx context.Context) error {
	if err := r.readLast(ctx); err != nil {
		return err
	}
	_, others, err := r.output.Inspect(ctx, nil)
	switch r.otherJobs = others; {
	case err != nil:
		return r.job.Blame("sink", err)
	case r.TruncateOutput && (r.job.Sink.Type == "kafka" || r.job.Sink.Type == "console"):
		return failure.Permanentf("a %s sink cannot be truncated; use --keep-output", r.job.Sink.Type)
	case r.TruncateOutput && r.job.Sink.Shared && len(others) > 0:
		return failure.Permanentf("truncating %s would also delete the rows of the job %s; use --keep-output, "+
			"and delete this job's rows yourself",
			describeSink(r.job.Sink), others[0])
	}
	if err := r.checkStart(ctx); err != nil || !r.removesRows() {
		return err
	}
	rebuild, err := r.weigh(ctx)
	if err != nil {
		return err
	}
	r.counts = rebuild.Counts()
	if err := rebuild.Concerns().Settle(r.Force, nil); err != nil {
		return fmt.Errorf("the reset would %s.\n%w", r.counts, err)
	}
	return nil
}

// checkStart tries the new start on the source, and fixes "latest" at this moment.
func (r *resetting) checkStart(ctx context.Context) error {
	from, kind := &decided{}, r.job.Source.Type
	switch r.Start {
	case startCurrent:
		if !r.last.exists() || !r.hasSourceOf(r.last) {
			return failure.Permanentf("--start current needs a checkpoint of this same source; " +
				"choose earliest or latest")
		}
		return nil
	case "", startEarliest:
		from.Start = r.Start
	case startLatest:
		from.Start = startEarliest
	default:
		if kind != "kafka" && kind != "delta" {
			return failure.Permanentf("a %s source can start at earliest, latest or current, not at %q", kind, r.Start)
		}
		from.Start = r.Start
	}
	input, err := r.peek(ctx, r.job.Source, r.checkpoint, from, true)
	if err != nil {
		return err
	}
	release(input)
	if r.Start == startLatest || input.Empty && input.Pinned {
		r.position = source.Range{End: input.End, Seen: input.Seen}
	}
	return nil
}

// withStart returns a source's settings with another place to start.
func withStart(s spec.Source, start string) spec.Source {
	s.Start, s.StartingVersion, s.StartingTimestamp = "", "", ""
	_, notNumber := strconv.ParseInt(start, 10, 64)
	switch {
	case s.Type == "kafka":
		s.Start = spec.Text(start)
	case s.Type != "delta" || start == startEarliest:
	case notNumber == nil:
		s.StartingVersion = start
	default:
		s.StartingTimestamp = start
	}
	return s
}

func (r *resetting) steps() []string {
	open := int64(0)
	for _, state := range r.last.Progress.StateOperators {
		open += state.NumRowsTotal
	}
	reading := map[string]string{
		"":            "from where a new job would start",
		startEarliest: "from its earliest record",
		startLatest:   "from now on, skipping all that it holds",
		startCurrent:  "from where the job stopped, so the records behind the discarded state are not read again",
	}
	output := "keep the rows of " + describeSink(r.job.Sink) + "; input that is read again is written again, " +
		"unless the sink has a key"
	if r.TruncateOutput {
		output = "DELETE EVERY ROW of " + describeSink(r.job.Sink)
		if len(r.otherJobs) > 0 {
			output += ", those of the job " + strings.Join(r.otherJobs, " and ") + " included"
		}
	}
	if r.counts != "" {
		output += ":\n    " + r.counts
	}
	return []string{
		"stop any run of " + r.job.Name + ", which exits 3",
		fmt.Sprintf("discard the watermark and the state (%d open groups and keys)", open),
		"make the next run read " + describeSource(r.job.Source) + " " + cmp.Or(reading[r.Start], "from "+r.Start),
		output,
		"keep the rejects table",
	}
}

func (r *resetting) apply(ctx context.Context) error {
	// This comes first, so that a batch which lands later is either finished or collides with the reset.
	free, err := r.checkpoint.NextID(ctx)
	if err != nil {
		return err
	}
	if err := r.readLast(ctx); err != nil {
		return err
	}
	if err := r.finishLast(ctx); err != nil {
		return err
	}
	b := &batch{started: time.Now()}
	if b.Batch, err = r.nextBatch(ctx, max(free, r.last.ID+1)); err != nil {
		return err
	}
	// A mark that is ahead must mean a lost checkpoint, and not a batch that has landed meanwhile.
	if now, err := r.checkpoint.NextID(ctx); err != nil || now != free {
		return cmp.Or(err, checkpoint.ErrDecided)
	}
	if r.Start == startCurrent {
		if err := checkCurrentIsKnown(r.last, r.mark); err != nil {
			return err
		}
	}
	b.record = record{QueryID: uuid.NewString(), Source: r.sourceNames(), Reset: true, Start: r.Start,
		End: r.position.End, Clock: newClock()}
	b.Lineage = r.last.Lineage.AfterReset(r.TruncateOutput)
	b.Progress = Progress{ID: b.QueryID, Name: r.job.Name, BatchID: b.ID, Timestamp: formatTime(b.started)}
	if r.Start == startCurrent {
		b.Start, b.End, b.State = r.last.Start, r.last.End, filesOf(r.last.State, seenOwner)
	} else if err = saveSeen(ctx, r.checkpoint, r.lease, &b.Batch, nil, r.position.Seen); err != nil {
		return err
	}
	b.output = staging{sink: r.outputSink, mark: b.mark(), mode: keepingRows(r.mode),
		schema: schema.ToArrow(r.plan.Columns)}
	if r.TruncateOutput {
		b.output.mode = sinks.Replace
	}
	return r.conclude(ctx, b)
}

// finishLast publishes a batch that was decided and not committed, if it still can be.
func (r *resetting) finishLast(ctx context.Context) error {
	if !r.last.exists() {
		return nil
	}
	if commit, err := reportOf(ctx, r.checkpoint, r.last); err != nil || commit != nil {
		return err
	}
	err := r.recover(ctx, r.last)
	if failure.IsPermanent(err) && r.Start != startCurrent {
		r.log.Warn("the old generation's last batch cannot be published, and is dropped", "batch", r.last.ID, "error",
			err)
		return nil
	}
	return err
}

// nextBatch numbers the reset above all that the checkpoint and the sinks have seen, and takes the output's mark as
// it is.
func (r *resetting) nextBatch(ctx context.Context, id int64) (checkpoint.Batch, error) {
	b := checkpoint.Batch{ID: id, Generation: r.last.Generation + 1, Attempt: newAttempt()}
	rejects, err := r.rejectsSink(ctx)
	if err != nil {
		return b, err
	}
	rejectsMark, _, err := rejects.Inspect(ctx, nil)
	if err != nil {
		return b, r.job.Blame("rejects", err)
	}
	if r.mark, _, err = r.output.Inspect(ctx, nil); err != nil {
		return b, r.job.Blame("sink", err)
	}
	r.receipt = nil
	for _, mark := range []sinks.Mark{r.mark, rejectsMark} {
		if mark != (sinks.Mark{}) {
			b.ID, b.Generation = max(b.ID, mark.Batch+1), max(b.Generation, mark.Generation+1)
		}
	}
	return b, nil
}
