package admin

import (
	"context"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/value/column"
)

// checkRejects holds the range's records to the rule of a batch.
func (b *backfill) checkRejects() error {
	rows, limit := b.tally.Rows(0), b.Job.Rejects.MaxRatio
	bad, records := progress.Rejects(rows), rows.Read-rows.Tombstone
	isJudged := records >= pipeline.SmallestJudged || limit == 0 || bad == records
	if !isJudged || float64(bad) <= limit*float64(records) {
		return nil
	}
	return b.Job.Blame("rejects.max_ratio", failure.Permanentf(
		"%d of the range's %d records were rejected, which is past rejects.max_ratio (%v)%s\n"+
			"Nothing was changed. Correct the job or the input, or raise rejects.max_ratio to leave them out",
		bad, records, limit, b.tally.DescribeRejects(0, pipeline.BadReasons...)))
}

// lossesOfTheJob lists the losses that follow from the job's settings, and from who else writes to its sink.
func (b *backfill) lossesOfTheJob(otherJobs []string) (losses []string) {
	if len(otherJobs) > 0 {
		losses = append(losses, fmt.Sprintf("the job %s has also written to %s, and its rows in the range would "+
			"be deleted", otherJobs[0], b.output.Describe()))
	}
	if b.werePeriodsEdited() {
		losses = append(losses, "the query's windows or their event time were edited after rows were written, so "+
			"records may be lost at one edge of the range and doubled at the other; write the table again with "+
			"ingest reset --truncate-output")
	}
	// What is late, and what is a duplicate long after the first, depends on where the job's batches ended.
	totals := b.entry.Totals
	if b.keys != nil && totals.Late+totals.Duplicate > 0 && slices.Contains(b.keys.replaced, true) {
		losses = append(losses, "rows outside the range replace some in it by sink.key, and the sink may lack them, "+
			"since the job has dropped late or duplicate records. Widen the range to take them in")
	}
	return losses
}

// werePeriodsEdited compares the last aggregate with the one that the checkpoint has.
func (b *backfill) werePeriodsEdited() bool {
	var was, now plan.StateSchema
	for _, step := range b.entry.Steps {
		if step.Kind == plan.KindAggregate {
			was = step.StateSchema
		}
	}
	states, _ := b.States(b.output, b.last)
	for _, node := range b.plan.Stateful {
		if node.Kind() == plan.KindAggregate {
			now = states[node].Schema
		}
	}
	// Without a window, it is a key that names the period.
	differ := was.Window != now.Window || was.ClosedBy != now.ClosedBy ||
		now.Window == "" && !slices.Equal(was.Keys, now.Keys)
	return differ && !b.entry.IsFresh
}

// checkSessionsClosed fails if the job held a session that starts in the span, which it will write itself.
func (b *backfill) checkSessionsClosed() error {
	open := b.entry.Clock.FirstSession
	if open != nil && *open < b.span.End {
		return failure.Permanentf("the session that starts at %s is still open; end the range there or before",
			progress.FormatMicros(*open))
	}
	return nil
}

// checkNothingWaits fails if the job has yet to read records of the span for
// which it would write rows. Closed windows need no check: such records are late.
func (b *backfill) checkNothingWaits(ctx context.Context, outcome string) error {
	if b.plan.Aggregate != nil && !b.plan.HasSessions() || !b.hasPositions() {
		return nil
	}
	tally, err := b.replayWaiting(ctx, operator.Replay{From: b.span.Start, To: b.span.End}, pipeline.DiscardRows)
	if err != nil || tally.Timed() == 0 {
		return err
	}
	return failure.Permanentf("%d records of the range came after the job's batch %d, so %s; "+
		"let the job read them, and run the backfill again", tally.Timed(), b.last.ID, outcome)
}

// checkKeysStand fails if a record that came during the backfill has the key of a row that it wrote.
// The job may have published that record first.
func (b *backfill) checkKeysStand(ctx context.Context) error {
	if b.keys == nil || b.plan.Aggregate != nil || !b.hasPositions() {
		return nil
	}
	_, err := b.replayWaiting(ctx, pipeline.AllOfTime, func(columns []*column.Vector, n int) error {
		b.keys.encode(columns, n)
		for row := range int32(n) {
			if b.keys.find(row) >= 0 && !b.keys.isReplaced(row) {
				return failure.Permanentf("the range was replaced, but a newer record for one of its keys " +
					"came meanwhile; run the backfill again")
			}
		}
		return nil
	})
	return err
}
