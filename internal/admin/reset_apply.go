package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spark/handover"
	"lakehouse.example/ingest/internal/spec/lineage"
	"lakehouse.example/ingest/sinks"
)

// apply finishes the last batch, and writes the reset's. It needs the lease.
func (r *resetting) apply(ctx context.Context) error {
	c := r.publisher.Checkpoint
	// This comes first, so that a batch which lands later is either finished or collides with the reset.
	free, err := c.NextID(ctx)
	if err != nil {
		return err
	}
	if err := r.readLast(ctx); err != nil {
		return err
	}
	if err := r.finishLast(ctx); err != nil || len(r.chosen) == 0 {
		return err
	}
	id, generation, err := r.nextNumbers(ctx, max(free, r.last.ID+1))
	if err != nil {
		return err
	}
	// A mark that is ahead must mean a lost checkpoint, and not a batch that has landed meanwhile.
	if now, err := c.NextID(ctx); err != nil || now != free {
		return cmp.Or(err, checkpoint.ErrDecided)
	}
	if r.Start == startCurrent {
		if err := handover.CheckCurrentIsKnown(&r.last.Record, r.chosen[0].Mark); err != nil {
			return err
		}
	}
	return r.conclude(ctx, id, generation)
}

// finishLast publishes a batch that was decided and not committed, to all the sinks that can still take it.
func (r *resetting) finishLast(ctx context.Context) error {
	if !r.last.Exists() {
		return nil
	}
	c := r.publisher.Checkpoint
	if commit, err := record.ReportOf(ctx, c, &r.last.Decided); err != nil || commit != nil {
		return err
	}
	for i, target := range r.publisher.Targets {
		if target.Sink != nil || r.last.IsAdded[i] {
			continue
		}
		opened, err := publish.OpenTarget(ctx, r.Pipeline, c, target.Output, false)
		if err != nil {
			return err
		}
		*target = *opened
	}
	err := r.publisher.Recover(ctx, r.last)
	if !failure.IsPermanent(err) || r.Start == startCurrent {
		return err
	}
	r.Pipeline.Log.Warn("the old generation's last batch cannot be published, and is dropped",
		"batch", r.last.ID, "error", err)
	if r.isWhole() {
		return nil
	}
	return r.publisher.Recover(ctx, r.withoutChosen())
}

// withoutChosen returns the last batch as if it had had nothing for the output that is reset.
func (r *resetting) withoutChosen() *pipeline.Aligned {
	rest := *r.last
	rest.Record, rest.IsAdded = rest.Clone(), slices.Clone(rest.IsAdded)
	rest.Removed = slices.DeleteFunc(slices.Clone(rest.Removed),
		func(o record.Output) bool { return o.Name == r.Output })
	for _, o := range r.chosen {
		rest.Outputs[o.Output.Index].Delivery = record.Delivery{}
		rest.IsAdded[o.Output.Index] = true
	}
	return &rest
}

// nextNumbers puts the reset above all that the checkpoint and the sinks have seen, and takes their marks as they are.
func (r *resetting) nextNumbers(ctx context.Context, free int64) (id, generation int64, err error) {
	rejects, err := r.publisher.RejectsSink(ctx)
	if err != nil {
		return 0, 0, err
	}
	rejectsMark, _, err := rejects.Inspect(ctx, nil)
	if err != nil {
		return 0, 0, r.Job.Blame("rejects", err)
	}
	marks := []sinks.Mark{rejectsMark}
	for _, o := range r.chosen {
		if o.Mark, _, err = o.Sink.Inspect(ctx, nil); err != nil {
			return 0, 0, r.BlameSink(o.Output, err)
		}
		o.Receipt, marks = nil, append(marks, o.Mark)
	}
	id, generation = free, r.last.Generation+1
	for _, mark := range marks {
		if mark != (sinks.Mark{}) {
			id, generation = max(id, mark.Batch+1), max(generation, mark.Generation+1)
		}
	}
	return id, generation, nil
}

func (r *resetting) conclude(ctx context.Context, id, generation int64) error {
	commit, err := record.ReportOf(ctx, r.publisher.Checkpoint, &r.last.Decided)
	if err != nil && !r.isWhole() {
		return err
	}
	next := r.last.Clone()
	if r.isWhole() {
		next.Totals, next.Handover, next.QueryID = progress.Rows{}, record.Handover{}, ""
	}
	for _, o := range r.chosen {
		next.Outputs[o.Output.Index] = r.newOutput(o, generation)
	}
	// Other outputs that are new stay out of the record, so that a run still admits them as new.
	outputs, targets := []record.Output{}, []*publish.Target{}
	for i, target := range r.publisher.Targets {
		switch own := &next.Outputs[i]; {
		case r.isChosen(target.Output):
		case r.last.IsAdded[i]:
			continue
		default:
			target.Mark, target.Receipt = own.Delivery.Final(), publish.ReceiptOf(own, commit)
		}
		outputs = append(outputs, next.Outputs[i])
		targets = append(targets, target)
	}
	next.Outputs, next.QueryID = outputs, cmp.Or(next.QueryID, uuid.NewString())
	all := r.publisher.Targets
	defer func() { r.publisher.Targets = all }()
	r.publisher.Targets = targets

	b := r.publisher.NewBatch(id, next, time.Now())
	b.Reset, b.State, b.Progress = true, r.last.State, r.progressOf(b)
	for i, target := range targets {
		if r.TruncateOutput && r.isChosen(target.Output) {
			b.Stagings[i].Mode = sinks.Replace
		}
	}
	if err := r.moveSources(ctx, b); err != nil {
		return err
	}
	b.State = b.Needed(b.State)
	return r.publisher.Conclude(ctx, b)
}

func (r *resetting) newOutput(o *resetOutput, generation int64) record.Output {
	old := &r.last.Outputs[o.Output.Index]
	next := record.NewOutput(old.ID, generation)
	next.Name, next.Place, next.Horizon = old.Name, old.Place, r.horizonOf(o)
	next.Lineage, next.ReplaysFrom = map[int]lineage.Lineage{}, old.ReplaysFrom
	if r.Start != startCurrent {
		// What it rejected it may now read again, and a replay would count that twice.
		next.ReplaysFrom = map[string]int64{}
		for _, reason := range pipeline.AllReasons {
			next.ReplaysFrom[string(reason)] = r.last.ID + 1
		}
	}
	for _, s := range o.Output.Sources {
		id := r.last.Sources[s.Index].ID
		next.Lineage[id] = old.Lineage[id].AfterReset(r.TruncateOutput || o.isNew)
		if r.starts[s].catchesUp {
			next.CatchUp = append(next.CatchUp, record.Source{ID: id, Start: r.startIn(s)})
		}
	}
	return next
}

// progressOf keeps the state of the other outputs, for ingest status.
func (r *resetting) progressOf(b *publish.Batch) progress.Progress {
	p := progress.Progress{ID: b.QueryID, Name: r.Job.Name, BatchID: b.ID, Timestamp: progress.FormatTime(b.Started)}
	for _, step := range r.last.Progress.StateOperators {
		if !r.isWhole() && step.Outputs != r.Output {
			p.StateOperators = append(p.StateOperators, step)
		}
	}
	return p
}

// moveSources gives a batch the new position in each source that no other output reads.
func (r *resetting) moveSources(ctx context.Context, b *publish.Batch) error {
	b.Horizons = maps.Clone(b.Horizons)
	for _, s := range r.Sources {
		entry, start := &b.Sources[s.Index], r.starts[s]
		if start == nil {
			// A source that has moved must still show a run that it holds the same input.
			if from := r.last.MovedFrom[s.Index]; from != "" {
				entry.Place = record.Place{from, from}
			}
			continue
		}
		for _, o := range r.chosen {
			record.SetFiles(&b.Batch, record.CatchUpOwner(entry.ID, r.last.Outputs[o.Output.Index].ID), nil)
		}
		if start.catchesUp || r.startIn(s) == startCurrent {
			continue
		}
		*entry = record.Source{ID: entry.ID, Name: entry.Name, Place: entry.Place, Start: r.startIn(s)}
		r.forgetHorizons(b, s)
		owner := record.SeenOwner(entry.ID)
		record.SetFiles(&b.Batch, owner, nil)
		if start.pinned == nil {
			continue
		}
		entry.End = start.pinned.End
		err := record.AddSeen(ctx, r.publisher.Checkpoint, r.publisher.Lease, &b.Batch, owner, start.pinned.Seen)
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *resetting) forgetHorizons(b *publish.Batch, s *pipeline.Source) {
	for _, o := range r.chosen {
		for _, clock := range o.Output.Plan.Clocks {
			if slices.Contains(clock.Sources, s.Name) {
				delete(b.Horizons, r.ClockKey(&b.Record, clock))
			}
		}
	}
}
