package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/sinks"
)

// publisher takes staged batches through decide, publish and commit, one at a time.
type publisher struct {
	*query
	checkpoint *checkpoint.Checkpoint
	lease      *checkpoint.Run
	output     *sinks.Sink
	onCommit   func(context.Context, *decided, Progress)

	// rejects is opened by the first batch that needs it, before that batch is handed over.
	rejects *sinks.Sink
	// mark and receipt come from the output's last publish.
	mark    sinks.Mark
	receipt json.RawMessage
	// rejectsMark is nil until the rejects table has been inspected.
	rejectsMark *sinks.Mark

	// done closes when the batch under way has ended with err. It is nil when there is none.
	done chan struct{}
	err  error
}

func (p *publisher) outputSink(context.Context) (*sinks.Sink, error) { return p.output, nil }

func (p *publisher) rejectsSink(ctx context.Context) (*sinks.Sink, error) {
	if p.rejects != nil {
		return p.rejects, nil
	}
	opened, err := p.openRejects(ctx, p.checkpoint)
	p.rejects = opened
	return opened, err
}

func (p *publisher) close(ctx context.Context) {
	p.output.Close(ctx)
	if p.rejects != nil {
		p.rejects.Close(ctx)
	}
}

// start concludes b in the background. Call wait first.
func (p *publisher) start(ctx context.Context, b *batch) {
	done := make(chan struct{})
	p.done = done
	go func() {
		defer close(done)
		p.err = p.conclude(ctx, b)
	}()
}

// wait returns how the last batch ended.
func (p *publisher) wait() error {
	if p.done != nil {
		<-p.done
		p.done = nil
	}
	return p.err
}

func (p *publisher) conclude(ctx context.Context, b *batch) error {
	stored := make(chan error, 1)
	go func() { stored <- b.StoreState() }()
	if err := cmp.Or(p.finishStaging(ctx, b), <-stored); err != nil {
		b.discard(ctx)
		return err
	}
	staged := time.Now()
	b.Progress.DurationMs.AddBatch = staged.Sub(b.started.Add(b.planned)).Milliseconds()
	var err error
	if b.Content, err = json.Marshal(b.record); err != nil {
		return err
	}
	if err := p.lease.Decide(ctx, &b.Batch); errors.Is(err, checkpoint.ErrDecided) {
		b.discard(ctx)
		return err
	} else if err != nil {
		return err // The write may yet land, so the staged files must stay.
	}
	b.Progress.DurationMs.WalCommit = time.Since(staged).Milliseconds()
	return p.publish(ctx, &b.decided, b.started)
}

// finishStaging makes a batch's rows durable, and notes in its record which marks they follow.
func (p *publisher) finishStaging(ctx context.Context, b *batch) (err error) {
	b.Output = delivery{Previous: p.mark, Receipt: p.receipt}
	// The first batch of a generation claims the sink even without rows.
	if b.output.mode == sinks.Replace || p.mark.Generation != b.Generation {
		err = b.output.begin(ctx)
	}
	if err == nil && b.output.stager != nil {
		b.Output.Staged, err = b.output.stager.Finish(ctx)
	}
	if err != nil || b.rejects.stager == nil {
		return p.job.Blame("sink", err)
	}
	if b.Rejects.Previous, err = p.rejectsMarkBefore(ctx, b.ID); err == nil {
		b.Rejects.Staged, err = b.rejects.stager.Finish(ctx)
	}
	return p.job.Blame("rejects", err)
}

// rejectsMarkBefore takes the rejects table as it is, so that people may delete or move it.
func (p *publisher) rejectsMarkBefore(ctx context.Context, id int64) (sinks.Mark, error) {
	if p.rejectsMark != nil {
		return *p.rejectsMark, nil
	}
	mark, _, err := p.rejects.Inspect(ctx, nil)
	if err == nil && mark.Batch >= id && mark != (sinks.Mark{}) {
		err = p.disagreement(fmt.Errorf("the rejects table holds %s, but the checkpoint is at batch %d", mark, id))
	}
	return mark, err
}

// publish applies a decided batch to the sinks and commits it. It is safe to repeat.
func (p *publisher) publish(ctx context.Context, d *decided, started time.Time) (err error) {
	publishing := time.Now()
	if err := p.lease.Check(ctx); err != nil {
		return err
	}
	receipt := d.Output.Receipt
	if d.Output.Staged != nil {
		if receipt, err = p.output.Publish(ctx, d.Output.Previous, d.mark(), d.Output.Staged); err != nil {
			return p.explain("sink", err)
		}
	}
	p.mark, p.receipt = d.outputMark(), receipt
	if d.Rejects.Staged != nil {
		if _, err := p.rejects.Publish(ctx, d.Rejects.Previous, d.mark(), d.Rejects.Staged); err != nil {
			return p.explain("rejects", err)
		}
		p.rejectsMark = new(d.mark())
	}
	progress := d.Progress.finished(time.Since(publishing), time.Since(started))
	content, err := json.Marshal(report{Progress: progress, Receipt: receipt})
	if err != nil {
		return err
	}
	if err := p.lease.Commit(ctx, &d.Batch, content); err != nil {
		return err
	}
	p.onCommit(ctx, d, progress)
	if err := p.lease.Prune(ctx, &d.Batch); errors.Is(err, failure.ErrTakenOver) {
		return err
	} else if err != nil {
		p.log.Warn("could not prune the checkpoint; a later batch will", "error", err)
	}
	return nil
}

func (p *publisher) explain(section string, err error) error {
	if errors.Is(err, sinks.ErrFenced) {
		return p.disagreement(err)
	}
	return p.job.Blame(section, err)
}

func (p *publisher) disagreement(cause error) error {
	return failure.Permanentf("%w.\nEither the checkpoint %s was deleted or an older copy put back, or the sink was changed, emptied or rolled back. "+
		"Going on would skip or double rows. Put back the newest checkpoint and its sink, or start a new generation with ingest reset",
		cause, p.job.Checkpoint)
}

// checkUnclaimed fails if a job without batches would write where a job has written.
func (p *publisher) checkUnclaimed(ctx context.Context) error {
	mark, others, err := p.output.Inspect(ctx, nil)
	switch {
	case err != nil:
		return p.job.Blame("sink", err)
	case mark != sinks.Mark{}:
		return p.disagreement(fmt.Errorf("the sink holds %s of the job %s, but its checkpoint has no batch", mark, p.job.Name))
	case len(others) > 0 && !p.job.Sink.Shared:
		return p.job.Blame("sink", failure.Permanentf("%s is already written by the ingest job %s. If this job was renamed, change its name back, "+
			"or it would write every row again; if both jobs should write there, add \"shared: true\" to the sink",
			describeSink(p.job.Sink), strings.Join(others, " and ")))
	}
	return nil
}

// checkMarks fails unless the output is where last, whose commit may be nil, left it.
func (p *publisher) checkMarks(ctx context.Context, last *decided, commit *report) error {
	receipt := last.Output.Receipt
	if commit != nil {
		receipt = commit.Receipt
	}
	mark, _, err := p.output.Inspect(ctx, receipt)
	if err != nil {
		return p.job.Blame("sink", err)
	}
	if keepsMarks(p.job) && mark != last.outputMark() && (commit != nil || mark != last.Output.Previous) {
		return p.disagreement(fmt.Errorf("the sink holds %s of this job, but the checkpoint expects %s", mark, last.outputMark()))
	}
	p.mark, p.receipt = last.outputMark(), receipt
	return nil
}

// recover brings the sinks up to the last decided batch.
func (p *publisher) recover(ctx context.Context, last *decided) error {
	if !last.exists() {
		return nil
	}
	commit, err := reportOf(ctx, p.checkpoint, last)
	if err != nil {
		return err
	}
	if err := p.checkMarks(ctx, last, commit); err != nil || commit != nil {
		return err
	}
	p.log.Info("finishing a batch that an earlier attempt had decided", "batch", last.ID)
	if last.Rejects.Staged != nil {
		if _, err := p.rejectsSink(ctx); err != nil {
			return err
		}
	}
	spent := last.Progress.DurationMs
	return p.publish(ctx, last, time.Now().Add(-time.Duration(spent.LatestOffset+spent.AddBatch)*time.Millisecond))
}
