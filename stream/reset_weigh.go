package stream

import (
	"context"

	"lakehouse.example/ingest/internal/admin/repair"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
)

// removesRows is also true in complete mode, where the next batch replaces the rows that the reset keeps.
func (r *resetting) removesRows() bool {
	holdsRows := r.job.Sink.Type != "kafka" && r.job.Sink.Type != "console"
	return holdsRows && (r.TruncateOutput || r.job.OutputMode == spec.Complete)
}

// weigh works out what the reset would remove, and what the next run would put back.
func (r *resetting) weigh(ctx context.Context) (*repair.Rebuild, error) {
	w := &repair.Rebuild{
		Rereads: r.Start == "" || r.Start == startEarliest, OwnStart: r.Start == "",
		Records: repair.Uncounted, Rows: repair.Uncounted,
	}
	var err error
	w.History, err = r.historyOf(ctx, r.checkpoint, r.last)
	if failure.IsPermanent(err) { // Damage is one reason for a reset.
		w.History = repair.History{Partial: true}
	} else if err != nil {
		return nil, err
	}
	w.Old, err = r.output.Count(ctx, nil, 0, 0, "")
	if failure.IsPermanent(err) {
		w.Old.Rows = repair.Uncounted
	} else if err != nil {
		return nil, r.job.Blame("sink", err)
	}
	if !canReplay(r.job.Source) {
		w.Loss = repair.Loss{Records: w.History.Read, Read: w.History.Read}
		w.Records, w.Rows = 0, 0
		return w, nil
	}
	if w.Old.Rows == 0 {
		return w, nil
	}
	w.Loss, err = r.repairSource(workerCount(r.job, 0)).Loss(ctx, w.History)
	if err != nil && (!r.Force || !failure.IsPermanent(err)) {
		return nil, r.job.Blame("source", err)
	}
	if r.Start == startLatest || r.Start == startCurrent {
		w.Records, w.Rows = 0, 0
		return w, nil
	}
	return w, r.countRebuilt(ctx, w)
}

// countRebuilt leaves the counts alone if the query cannot take all of its input as one batch.
func (r *resetting) countRebuilt(ctx context.Context, w *repair.Rebuild) error {
	input, err := r.peek(ctx, r.job.Source, r.checkpoint, &decided{record: record{Start: r.Start}}, true)
	if err != nil {
		return err
	}
	defer release(input)
	counter, err := r.newRowCounter()
	if err != nil {
		return err
	}
	var t tally
	count := func(columns []*column.Vector, rows int) error {
		counter.add(columns, rows)
		return nil
	}
	err = r.replayRange(ctx, input, replaying{workerCount(r.job, 0), allOfTime, &t, &meter{}, count})
	if failure.IsPermanent(err) {
		r.log.Warn("cannot count the rows of the new table ahead", "error", err)
		return nil
	}
	w.Records, w.Rows = t.read, counter.rows()
	return err
}
