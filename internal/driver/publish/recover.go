package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/sinks"
)

// ErrStale means that the checkpoint has moved on since it was read, which is no fault.
var ErrStale = errors.New("the checkpoint has a newer batch")

// Disagreement explains marks that do not match. o is nil for the rejects table.
func (p *Publisher) Disagreement(o *pipeline.Output, cause error) error {
	reset := "ingest reset"
	if o != nil && len(p.Pipeline.Outputs) > 1 {
		reset += " --output " + o.Name
		cause = fmt.Errorf("output %s: %w", o.Name, cause)
	}
	return failure.Permanentf("%w.\nEither the checkpoint %s was deleted or an older copy put back, or the sink was "+
		"changed, emptied or rolled back. Going on would skip or double rows. Put back the newest checkpoint and "+
		"its sink, or start a new generation with %s", cause, p.Pipeline.Job.Checkpoint, reset)
}

// CheckUnclaimed fails if an output without batches would write where a job has written.
func (p *Publisher) CheckUnclaimed(ctx context.Context, t *Target) error {
	o, name := t.Output, p.Pipeline.Job.Name
	mark, others, err := t.Sink.Inspect(ctx, nil)
	switch {
	case err != nil:
	case mark != sinks.Mark{}:
		return p.Disagreement(o, fmt.Errorf("the sink holds %s of the job %s, but its checkpoint has no batch for it",
			mark, name))
	case len(others) > 0 && !o.Sink.Shared:
		err = failure.Permanentf("%s is already written by the ingest job %s. If this job was renamed, change its "+
			"name back, or it would write every row again; if both jobs should write there, add \"shared: true\" "+
			"to the sink", o.Describe(), strings.Join(others, " and "))
	}
	return p.Pipeline.BlameSink(o, err)
}

// ReceiptOf returns that of an output's last publish. commit is that of its batch, or nil.
func ReceiptOf(last *record.Output, commit *record.Report) json.RawMessage {
	if commit != nil {
		return commit.Receipts[last.ID]
	}
	return last.Delivery.Receipt
}

// CheckMarks fails unless a sink is where the last batch, whose commit may be nil, left it.
func (p *Publisher) CheckMarks(ctx context.Context, t *Target, last *record.Output, commit *record.Report) error {
	receipt := ReceiptOf(last, commit)
	expected := last.Delivery.Final()
	mark, _, err := t.Sink.Inspect(ctx, receipt)
	if err != nil {
		return p.Pipeline.BlameSink(t.Output, err)
	}
	isPending := commit == nil && mark == last.Delivery.Previous
	if t.Output.KeepsMarks() && mark != expected && !isPending {
		return p.Disagreement(t.Output, fmt.Errorf("the sink holds %s of this job, but the checkpoint expects %s",
			mark, expected))
	}
	t.Mark, t.Receipt = expected, receipt
	return nil
}

// Recover brings the sinks up to the last decided batch.
func (p *Publisher) Recover(ctx context.Context, last *pipeline.Aligned) error {
	if !last.Exists() {
		return nil
	}
	commit, err := record.ReportOf(ctx, p.Checkpoint, &last.Decided)
	if err != nil {
		return err
	}
	for i, t := range p.Targets {
		if last.IsAdded[i] {
			continue
		}
		if err := p.CheckMarks(ctx, t, &last.Outputs[i], commit); err != nil {
			return err
		}
	}
	if commit != nil {
		return nil
	}
	return p.Finish(ctx, last)
}

// Finish publishes a batch that was decided and not committed, also to the outputs that the job no longer has.
func (p *Publisher) Finish(ctx context.Context, last *pipeline.Aligned) error {
	p.Pipeline.Log.Info("finishing a batch that an earlier attempt had decided", "batch", last.ID)
	if last.Rejects.Staged != nil {
		if _, err := p.RejectsSink(ctx); err != nil {
			return err
		}
	}
	// The commit also has the receipts of removed outputs, in case they are put back before another batch.
	receipts := map[int]json.RawMessage{}
	for i, removed := range last.Removed {
		var err error
		if receipts[removed.ID], err = p.finishRemoved(ctx, last.ID, &last.Removed[i]); err != nil {
			return err
		}
	}
	spent := last.Progress.DurationMs
	started := time.Now().Add(-time.Duration(spent.LatestOffset+spent.AddBatch) * time.Millisecond)
	return p.publish(ctx, &last.Decided, started, receipts)
}

// finishRemoved returns the output's receipt.
func (p *Publisher) finishRemoved(ctx context.Context, batch int64, o *record.Output) (json.RawMessage, error) {
	d := &o.Delivery
	if d.Staged == nil || slices.Contains([]string{"console", "python", "go"}, o.Place[0]) {
		return d.Receipt, nil
	}
	err := failure.Permanentf("the job no longer says how to reach it")
	if d.Table != nil {
		var receipt json.RawMessage
		if receipt, err = p.publishTable(ctx, d); err == nil {
			return receipt, nil
		}
	}
	if !failure.IsPermanent(err) && !errors.Is(err, sinks.ErrFenced) {
		return nil, err
	}
	return nil, failure.Permanentf("the output %s was removed while %s may still lack batch %d: %w.\n"+
		"Put the output back for one run, or give up those rows with: ingest reset --output %[1]s --keep-output",
		o.Name, o.Place[0], batch, err)
}

func (p *Publisher) publishTable(ctx context.Context, d *record.Delivery) (json.RawMessage, error) {
	sink, err := p.Pipeline.OpenTable(ctx, p.Checkpoint, d.Table)
	if err != nil {
		return nil, err
	}
	defer sink.Close(ctx)
	if err := p.Lease.Check(ctx); err != nil {
		return nil, err
	}
	return sink.Publish(ctx, d.Previous, d.Mark, d.Staged)
}

// UnlessTakenOver returns err, unless a newer run has begun. That explains most
// surprises, such as a pruned file or a moved mark. lease may be nil.
func UnlessTakenOver(ctx context.Context, lease *checkpoint.Run, err error) error {
	if err == nil || lease == nil || errors.Is(err, failure.ErrTakenOver) {
		return err
	}
	taken := lease.Check(ctx)
	if errors.Is(taken, failure.ErrTakenOver) {
		return taken
	}
	return UnlessInDoubt(err, taken)
}

// UnlessInDoubt returns err, but as one to retry if an outage kept us from looking for another run.
func UnlessInDoubt(err, lookErr error) error {
	if lookErr == nil || failure.IsPermanent(lookErr) || !failure.IsPermanent(err) {
		return err
	}
	return fmt.Errorf("%s\nAnother run may be the cause, but the checkpoint cannot be read: %w", err.Error(), lookErr)
}

// NoteFailure leaves a message for ingest status, if the checkpoint can be reached. lease may be nil.
func NoteFailure(ctx context.Context, lease *checkpoint.Run, message string) {
	const patience = 2 * time.Second
	if lease != nil {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = lease.NoteFailure(ctx, message) // The log has it too.
	}
}
