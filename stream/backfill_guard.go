package stream

import (
	"context"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
)

// checkRejects holds the range's records to the rule of a batch.
func (b *backfill) checkRejects() error {
	const smallestJudged = 100
	t, limit := &b.tally, b.job.Rejects.MaxRatio
	bad, records := t.rows().rejected(), t.read-t.tombstones
	isJudged := records >= smallestJudged || limit == 0 || bad == records
	if !isJudged || float64(bad) <= limit*float64(records) {
		return nil
	}
	problem := fmt.Sprintf("%d of the range's %d records were rejected, which is past rejects.max_ratio (%v)",
		bad, records, limit)
	for _, first := range t.firstOf(badReasons...) {
		problem += fmt.Sprintf("\n  %d %s; the first at %s: %s",
			t.rejected[operator.Reason(first.Reason)], first.Reason, first.Position, first.Detail)
	}
	return b.job.Blame("rejects.max_ratio", failure.Permanentf(
		"%s\nNothing was changed. Correct the job or the input, or raise rejects.max_ratio to leave them out", problem))
}

// lossesOfTheJob lists the losses that follow from the job's settings, and from who else writes to its sink.
func (b *backfill) lossesOfTheJob(otherJobs []string) (losses []string) {
	if len(otherJobs) > 0 {
		losses = append(losses, fmt.Sprintf("the job %s has also written to %s, and its rows in the range would "+
			"be deleted", otherJobs[0], describeSink(b.job.Sink)))
	}
	was, now := b.last.Meaning, b.meaning
	// Without a window, it is a key that names the period.
	periodsDiffer := was.Window != now.Window || was.ClosedBy != now.ClosedBy ||
		now.Window == "" && !slices.Equal(was.Keys, now.Keys)
	if periodsDiffer && !b.last.Reset {
		losses = append(losses, "the query's windows or their event time were edited after rows were written, so "+
			"records may be lost at one edge of the range and doubled at the other; write the table again with "+
			"ingest reset --truncate-output")
	}
	// What is late, and what is a duplicate long after the first, depends on where the job's batches ended.
	if b.keys != nil && b.last.Totals.Late+b.last.Totals.Duplicate > 0 && slices.Contains(b.keys.replaced, true) {
		losses = append(losses, "rows outside the range replace some in it by sink.key, and the sink may lack them, "+
			"since the job has dropped late or duplicate records. Widen the range to take them in")
	}
	return losses
}

// checkSessionsClosed fails if the job held a session that starts in the span, which it will write itself.
func (b *backfill) checkSessionsClosed() error {
	open := b.last.Clock.FirstSession
	if b.plan.HasSessions() && open != nil && *open < b.span.End {
		return failure.Permanentf("the session that starts at %s is still open; end the range there or before",
			formatMicros(*open))
	}
	return nil
}

// checkNothingWaits fails if the job has yet to read records of the span for
// which it would write rows. Closed windows need no check: such records are late.
func (b *backfill) checkNothingWaits(ctx context.Context, outcome string) error {
	if b.plan.Aggregate != nil && !b.plan.HasSessions() || !b.hasSourceOf(b.last) {
		return nil
	}
	var waiting tally
	err := b.replay(ctx, b.last, operator.Replay{From: b.span.Start, To: b.span.End}, &waiting, discardRows)
	if err != nil || waiting.timed == 0 {
		return err
	}
	return failure.Permanentf("%d records of the range came after the job's batch %d, so %s; "+
		"let the job read them, and run the backfill again", waiting.timed, b.last.ID, outcome)
}

// checkKeysStand fails if a record that came during the backfill has the key of a row that it wrote.
// The job may have published that record first.
func (b *backfill) checkKeysStand(ctx context.Context) error {
	if b.keys == nil || b.plan.Aggregate != nil || !b.hasSourceOf(b.last) {
		return nil
	}
	return b.replay(ctx, b.last, allOfTime, new(tally), func(columns []*column.Vector, n int) error {
		b.keys.encode(columns, n)
		for row := range int32(n) {
			if b.keys.find(row) >= 0 && !b.keys.isReplaced(row) {
				return failure.Permanentf("the range was replaced, but a newer record for one of its keys " +
					"came meanwhile; run the backfill again")
			}
		}
		return nil
	})
}
