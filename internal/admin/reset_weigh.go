package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/admin/repair"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/sinks"
)

// weigh fails if a reset would lose an output's rows, by removing them or by replacing them with partial ones.
func (r *resetting) weigh(ctx context.Context, o *resetOutput) error {
	switch {
	case !holdsRows(o.Output):
		return nil
	// In complete mode, the next batch replaces the rows that the reset keeps.
	case r.TruncateOutput || o.Mode == sinks.Replace:
		return r.weighRemoval(ctx, o)
	case o.Mode == sinks.Upsert && o.Output.Plan.HoldsRows() && !o.isNew:
		return r.weighKept(ctx, o)
	}
	return nil
}

// weighRemoval works out what the reset would remove, and what the next run would put back.
func (r *resetting) weighRemoval(ctx context.Context, o *resetOutput) (err error) {
	w := &repair.Rebuild{
		Rereads: r.Start == "" || r.Start == pipeline.Earliest, OwnStart: r.Start == "",
		Records: repair.Uncounted, Rows: repair.Uncounted,
	}
	if w.Old, err = r.countOld(ctx, o); err != nil {
		return err
	}
	if w.Old.Rows != 0 {
		if w.History, w.Loss, err = r.findLoss(ctx, o); err != nil {
			return err
		}
		hasNoPast := slices.ContainsFunc(o.Output.Sources, func(s *pipeline.Source) bool { return !s.CanReplay() })
		if hasNoPast || r.Start == startLatest || r.Start == startCurrent {
			w.Records, w.Rows = 0, 0
		} else if err := r.countRebuilt(ctx, o.Output, w); err != nil {
			return err
		}
	}
	o.counts = w.Counts()
	if err := w.Concerns().Settle(r.Force, nil); err != nil {
		return fmt.Errorf("%sthe reset would %s.\n%w", r.PrefixOf(o.Output), o.counts, err)
	}
	return nil
}

func (r *resetting) countOld(ctx context.Context, o *resetOutput) (sinks.Contents, error) {
	old, err := o.Sink.Count(ctx, nil, 0, 0, "")
	if failure.IsPermanent(err) {
		return sinks.Contents{Rows: repair.Uncounted}, nil
	}
	return old, r.BlameSink(o.Output, err)
}

// findLoss sums up, over an output's sources, what the job has read and what of that is gone.
func (r *resetting) findLoss(ctx context.Context, o *resetOutput) (all repair.History, lost repair.Loss, err error) {
	for _, s := range o.Output.Sources {
		history, err := historyOf(ctx, r.publisher.Checkpoint, r.last, o.Output, s)
		if failure.IsPermanent(err) { // Damage is one reason for a reset.
			history = repair.History{Partial: true}
		} else if err != nil {
			return all, lost, err
		}
		loss := repair.Loss{Records: history.Read, Read: history.Read}
		if s.CanReplay() {
			loss, err = repairSource(r.Pipeline, s, pipeline.Workers(r.Job, 0)).Loss(ctx, history)
			if err != nil && (!r.Force || !failure.IsPermanent(err)) {
				return all, lost, r.Job.Blame(s.Key, err)
			}
		}
		all.Read, all.Partial, lost = all.Read+history.Read, all.Partial || history.Partial, lost.Plus(loss)
	}
	return all, lost, nil
}

// countRebuilt leaves the counts alone if the query cannot take all of its input as one batch.
func (r *resetting) countRebuilt(ctx context.Context, o *pipeline.Output, w *repair.Rebuild) error {
	counter, err := newRowCounter(o)
	if err != nil {
		return err
	}
	run := replay{Pipeline: r.Pipeline, output: o, workers: pipeline.Workers(r.Job, 0), keep: pipeline.AllOfTime}
	tally, err := run.from(ctx, func(s *pipeline.Source) (pipeline.Position, error) {
		return pipeline.Position{Start: r.startIn(s)}, nil
	}, counter.add)
	if failure.IsPermanent(err) {
		r.Pipeline.Log.Warn("cannot count the rows of the new table ahead", "error", err)
		return nil
	} else if err != nil {
		return err
	}
	w.Records, w.Rows = tally.Rows(0).Read, counter.rows()
	return nil
}

// weighKept sees to it that no row of a keyed sink is replaced by one that lacks some of its records.
func (r *resetting) weighKept(ctx context.Context, o *resetOutput) error {
	old, err := r.countOld(ctx, o)
	if err != nil || old.Rows == 0 {
		return err
	}
	var concerns repair.Concerns
	skips := slices.ContainsFunc(o.Output.Sources, func(s *pipeline.Source) bool {
		return !strings.EqualFold(r.startOf(s), pipeline.Earliest)
	})
	if skips && o.Output.Plan.Aggregate != nil && !o.Output.Plan.IsAggregateTimed() {
		concerns.Losses = append(concerns.Losses, "the query's groups have no window, so each kept row would be "+
			"replaced by one that counts only the records from the new start on; use --start earliest")
	}
	if !skips {
		_, loss, err := r.findLoss(ctx, o)
		if err != nil {
			return err
		}
		if loss.Any() {
			concerns.Losses = append(concerns.Losses, loss.String()+", so kept rows may be replaced by ones that "+
				"lack them; use --start current, which withholds the windows that it cannot complete")
		}
	}
	if err := concerns.Settle(r.Force, nil); err != nil {
		return fmt.Errorf("%s%w", r.PrefixOf(o.Output), err)
	}
	if skips && r.Start != startCurrent {
		return r.findSkipped(ctx, o)
	}
	return nil
}
