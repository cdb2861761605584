package driver

import (
	"context"
	"slices"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spark/handover"
	"lakehouse.example/ingest/internal/value/datetime"
)

// input is a source that the session reads.
type input struct {
	*pipeline.Source
	// planned is a range that no batch has taken yet, or nil.
	planned *source.Range
	// hasMoved is set until a batch has stored the source's new place.
	hasMoved bool
	// hadRecords is set once the session has read any.
	hadRecords bool
	// isDone is set where there is nothing to catch up with.
	isDone bool
}

func (s *session) addInput(ctx context.Context, from *pipeline.Source) (err error) {
	in := &input{Source: from, hasMoved: s.last.MovedFrom[from.Index] != ""}
	s.inputs = append(s.inputs, in)
	how := source.Start{
		Wanted: s.engine.Wanted(from), Bounded: s.run.trigger.IsBounded(), Moved: in.hasMoved,
		Continuous: s.isContinuous(),
		Unlimited:  s.run.trigger.Once || from.IsLookup || handover.Rebuilds(&s.last.Record, s.Outputs[0].Plan),
	}
	position, err := s.last.PositionOf(ctx, s.checkpoint, from)
	if err == nil && s.catchingUp != nil {
		how.Bounded = true
		how.Until = &source.Place{Offset: position.End, Seen: position.Seen}
		in.isDone = position.End == nil || !from.CanReplay()
		position, err = s.catchUpPosition(ctx, in)
	}
	if err != nil || in.isDone {
		return err
	}
	if err := s.Resume(ctx, from, from.Source.Source, position, how); err != nil {
		return err
	}
	in.planned, err = s.plan(in)
	return err
}

// plan returns a source's next range.
func (s *session) plan(in *input) (next *source.Range, err error) {
	switch {
	case in.isDone:
		return &source.Range{Empty: true}, nil
	case in.planned != nil:
		next, in.planned = in.planned, nil
		return next, nil
	}
	next, err = in.Input.Plan(s.sourceCtx)
	return next, s.Job.Blame(in.Key, err)
}

// supply is what one source gives a batch.
type supply struct {
	*input
	// Range is nil if the source was not asked: it waits for waitsFor, or the batch only closes windows.
	*source.Range
	waitsFor string
}

func (s supply) hasRecords() bool { return s.Range != nil && !s.Empty }

// mustBeStored reports whether the source needs a batch, even one without records.
func (s supply) mustBeStored() bool {
	return s.Range != nil && (!s.Empty || s.Pinned || len(s.Seen) > 0 || s.hasMoved)
}

// planInputs asks the sources for their ranges. One waits only while another has records for the batch.
func (s *session) planInputs(b *batch) (err error) {
	waiting := s.waitingSources()
	for _, in := range s.inputs {
		// A batch stores each source's new place, so one that has moved must give its position there.
		if in.hasMoved {
			delete(waiting, in.Name)
		}
		b.supplies = append(b.supplies, supply{input: in, waitsFor: waiting[in.Name]})
	}
	planAll := func() error {
		for i := range b.supplies {
			own := &b.supplies[i]
			if own.Range != nil || own.waitsFor != "" {
				continue
			}
			if own.Range, err = s.plan(own.input); err != nil {
				return err
			}
		}
		return nil
	}
	if err := planAll(); err != nil {
		return err
	}
	for i, own := range b.supplies {
		isAwaited := func(other supply) bool { return other.Name == own.waitsFor && other.hasRecords() }
		if !slices.ContainsFunc(b.supplies, isAwaited) {
			b.supplies[i].waitsFor = ""
		}
	}
	return planAll()
}

// waitingSources names, for each source that is far ahead of one that it is joined to and that has a backlog,
// the latter. The join would have to keep all that the first gave.
func (s *session) waitingSources() map[string]string {
	waiting := map[string]string{}
	for _, o := range s.engine.Outputs {
		for _, node := range o.Plan.Stateful {
			join, isJoin := node.Step.(*plan.StreamJoin)
			if !isJoin || !join.IsBounded() || s.run.trigger.Once {
				continue
			}
			for side, input := range node.Inputs {
				s.addWaiting(waiting, o, input, node.Inputs[1-side], datetime.MicrosPerHour+join.LongestKeep())
			}
		}
	}
	return waiting
}

func (s *session) addWaiting(waiting map[string]string, o *pipeline.Output, ahead, behind *plan.Node, lead int64) {
	last := &s.last.Record
	latest := func(clock *plan.Clock) int64 {
		return last.Outputs[o.Index].Clock.Input(s.ClockKey(last, clock)).Latest
	}
	hasBacklog := func(name string) bool { return s.entryOf(last, s.Source(name)).Backlog > 0 }
	for _, slow := range behind.Clocks() {
		awaited := slices.IndexFunc(slow.Sources, hasBacklog)
		if awaited < 0 || latest(slow) == plan.NoTime {
			continue
		}
		for _, fast := range ahead.Clocks() {
			for _, name := range fast.Sources {
				if latest(fast) > latest(slow)+lead && !slices.Contains(slow.Sources, name) {
					waiting[name] = slow.Sources[awaited]
				}
			}
		}
	}
}

// recordInputs notes in a batch's record how far it has read.
func (s *session) recordInputs(b *batch) {
	for _, own := range b.supplies {
		entry := s.entryOf(&b.Record, own.Source)
		if entry.FirstBatch.IsZero() {
			entry.FirstBatch = b.Started.UTC()
		}
		if own.Range == nil {
			continue
		}
		entry.End = own.End
		entry.Behind = own.Behind
		entry.Backlog = own.Backlog
		own.hasMoved = false
		entry.Read += b.tally.Sources[own.Index].Read
		if own.hasRecords() {
			entry.LastInput, own.hadRecords = b.Started.UTC(), true
		}
		shape := b.tally.ShapeAfter(own.Source, entry.Shape)
		s.warnOfShape(own.Source, entry.Shape, shape)
		entry.Shape = shape
	}
}

// warnOfShape speaks up when a producer seems to have renamed or dropped a field.
func (s *session) warnOfShape(source *pipeline.Source, before, now record.Shape) {
	for _, name := range now.NullColumns() {
		if !before.Columns[name].HasTurnedNull() {
			s.LogOf(source).Warn("a column that used to be filled has turned null; if its field was renamed, "+
				"declare the new one too, and use coalesce", "column", name, "records", now.Columns[name].Nulls,
				"new_fields", now.New)
		}
	}
	added := slices.DeleteFunc(slices.Clone(now.New),
		func(name string) bool { return slices.Contains(before.New, name) })
	if len(added) > 0 {
		s.LogOf(source).Warn("the records have new fields, which the schema lacks", "fields", added)
	}
}

// saveSeen stores the names that a batch's ranges have listed. It may read what the batch before has only now stored.
func (s *session) saveSeen(ctx context.Context, b *batch) error {
	for _, own := range b.supplies {
		if own.Range == nil {
			continue
		}
		err := record.AddSeen(ctx, s.checkpoint, s.run.lease, &b.Batch.Batch, s.seenOwner(own.input), own.Seen)
		if err != nil {
			return err
		}
	}
	return nil
}
