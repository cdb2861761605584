package stream

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
)

// checkSourceReachesBack keeps a backfill from replacing good rows with what retention has left of their input.
func (b *backfill) checkSourceReachesBack() error {
	if b.Force {
		return nil
	}
	const remedy = "Nothing was changed. Choose a later range, or add --force to replace it with what the source still holds"
	if b.tally.timed == 0 {
		return failure.Permanentf("the source holds no record of that range, so the backfill would only delete rows. %s", remedy)
	}
	partitions := b.trimmed
	if b.job.Source.Type != "kafka" && b.hasSourceOf(b.last) && b.tally.read < b.last.Totals.Read {
		partitions = slices.Sorted(maps.Keys(b.tally.partitions))
	}
	for _, partition := range partitions {
		times, holds := b.tally.partitions[partition]
		latest, known := b.last.Clock.Partitions[partition]
		if holds && times.Earliest > b.span.Start-b.job.Watermark.Delay.Microseconds() || !holds && known && latest >= b.span.Start {
			return failure.Permanentf("the source has lost its oldest records, and %s no longer reaches back before %s. %s",
				cmp.Or(partition, "what is left"), formatMicros(b.span.Start), remedy)
		}
	}
	return nil
}

// checkSessionsClosed fails if the job held a session that starts in the span, which it will write itself.
func (b *backfill) checkSessionsClosed() error {
	open := b.last.Clock.FirstSession
	if b.plan.HasSessions() && open != nil && *open < b.span.End {
		return failure.Permanentf("the session that starts at %s is still open; end the range there or before", formatMicros(*open))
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
	err := b.replay(ctx, b.last, operator.Replay{From: b.span.Start, To: b.span.End}, &waiting, &meter{}, func([]*column.Vector, int) error { return nil })
	if err != nil || waiting.timed == 0 {
		return err
	}
	return failure.Permanentf("%d records of the range came after the job's batch %d, so %s; let the job read them, and run the backfill again",
		waiting.timed, b.last.ID, outcome)
}

// checkReplacedWereWritten fails if the row that replaces one of the span may be one that the job never wrote.
// What is late, and what is a duplicate long after the first, depends on where the job's batches ended.
func (b *backfill) checkReplacedWereWritten() error {
	if b.Force || b.last.Totals.Late+b.last.Totals.Duplicate == 0 || !slices.Contains(b.keys.replaced, true) {
		return nil
	}
	return failure.Permanentf("rows outside the range replace some in it by sink.key, and the sink may lack them, since the job has dropped late or duplicate records. " +
		"Nothing was changed. Widen the range to take them in, or add --force")
}

// checkKeysStand fails if a record that came during the backfill has the key of a row that it wrote.
// The job may have published that record first.
func (b *backfill) checkKeysStand(ctx context.Context) error {
	if b.keys == nil || b.plan.Aggregate != nil || !b.hasSourceOf(b.last) {
		return nil
	}
	return b.replay(ctx, b.last, allOfTime, new(tally), &meter{}, func(columns []*column.Vector, n int) error {
		b.keys.encode(columns, n)
		for row := range int32(n) {
			if b.keys.find(row) >= 0 && !b.keys.isReplaced(row) {
				return failure.Permanentf("the range was replaced, but a newer record for one of its keys came meanwhile; run the backfill again")
			}
		}
		return nil
	})
}
