package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
)

// sourceStart is where the outputs that are reset go on in one source.
type sourceStart struct {
	// catchesUp says that the job's position stays, for other outputs' sake, and the reset one reads up to it alone.
	catchesUp bool
	// pinned is set where the start was fixed at this moment, as "latest" is. It has an End and a Seen.
	pinned *source.Range
}

func (r *resetting) findStarts(ctx context.Context) error {
	var outputs, others []*pipeline.Output
	for _, o := range r.Outputs {
		if r.isChosen(o) {
			outputs = append(outputs, o)
		} else {
			others = append(others, o)
		}
	}
	sources := pipeline.SourcesOf(outputs)
	shared := pipeline.SourcesOf(others)
	isShared := func(s *pipeline.Source) bool { return slices.Contains(shared, s) }
	// An output that must catch up in one source does so in all, so that its joins keep little.
	catchesUp := slices.ContainsFunc(sources, isShared) && r.Start != startCurrent
	streams := slices.DeleteFunc(slices.Clone(sources), func(s *pipeline.Source) bool { return s.IsLookup })
	r.starts = map[*pipeline.Source]*sourceStart{}
	for _, s := range sources {
		hasMoved := r.last.MovedFrom[s.Index] != ""
		r.starts[s] = &sourceStart{catchesUp: catchesUp && !hasMoved}
		if hasMoved && isShared(s) {
			return failure.Permanentf("the source %s has moved, and other outputs read it too; "+
				"run once with --source-moved, or reset the whole job", s.Name)
		}
		if err := r.checkStart(ctx, s, len(streams)); err != nil {
			return err
		}
	}
	return nil
}

// checkStart tries the new start on a source, and fixes "latest" at this moment.
func (r *resetting) checkStart(ctx context.Context, s *pipeline.Source, sources int) error {
	if s.IsLookup {
		return r.checkLookup(s)
	}
	start, from := r.starts[s], pipeline.Position{Start: r.Start}
	isWord := slices.Contains([]string{"", pipeline.Earliest, startLatest}, r.Start)
	_, notTime := pipeline.ParseTime(r.Job, r.Start)
	switch {
	case r.Start == startCurrent && (!r.last.Exists() || r.last.MovedFrom[s.Index] != ""):
		return failure.Permanentf("--start current needs a checkpoint of this same source; choose earliest or latest")
	case s.Changes != nil && (r.Start == startCurrent || r.Start == startLatest) && !r.Force:
		return failure.Permanentf("the rows of %s change, so an output that starts at %s would lack those that "+
			"stay as they are; use --start earliest, or --force to go without them", s.Name, r.Start)
	case r.Start == startCurrent:
		return nil
	case start.catchesUp && strings.EqualFold(r.startOf(s), startLatest):
		return failure.Permanentf("other outputs read on from the job's position, so this one cannot start at "+
			"latest in %s; choose --start current or earliest", s.Describe())
	case !isWord && !s.CanReplay():
		return failure.Permanentf("a %s source can start at earliest, latest or current, not at %q", s.Type, r.Start)
	case !isWord && sources > 1 && (notTime != nil || !strings.Contains(r.Start, "-")):
		return failure.Permanentf("several sources start anew, so --start is earliest, latest, current or a time")
	case r.Start == startLatest && s.Type != "files":
		from = fromEarliest
	}
	input, err := r.Peek(ctx, s, s.Source.Source, from, source.Start{Wanted: s.Wanted(r.Outputs), Unlimited: true})
	if err != nil {
		return err
	}
	pipeline.Release(input)
	if !start.catchesUp && (r.Start == startLatest || input.Empty && input.Pinned) {
		start.pinned = input
	}
	return nil
}

// checkLookup fails unless a lookup with changes can be read again from its own start, whatever the streams' is.
func (r *resetting) checkLookup(s *pipeline.Source) error {
	isOthers := func(o *pipeline.Output) bool { return !r.isChosen(o) && o.Reads(s) }
	if r.starts[s].catchesUp || !slices.ContainsFunc(r.Outputs, isOthers) {
		return nil
	}
	return failure.Permanentf("other outputs read on from the job's position in the lookup %s, and this one needs "+
		"its earlier changes; use --start earliest, or give the output a lookup of its own under another name", s.Name)
}

// startIn returns what a record keeps of the reset's start in a source.
func (r *resetting) startIn(s *pipeline.Source) string {
	if s.IsLookup {
		return ""
	}
	return r.Start
}

// startOf returns the reset's start, or else the source's own.
func (r *resetting) startOf(s *pipeline.Source) string {
	return cmp.Or(r.startIn(s), string(s.Start), s.StartingVersion, s.StartingTimestamp, pipeline.Earliest)
}

func (r *resetting) describeStart(s *pipeline.Source, start *sourceStart) string {
	where := map[string]string{
		"":                "from where a new job would start",
		pipeline.Earliest: "from its earliest record",
		startLatest:       "from now on, skipping all that it holds",
		startCurrent:      "from where the job stopped, so the records behind the discarded state are not read again",
	}
	text := "make the next run read " + s.Describe() + " " + cmp.Or(where[r.startIn(s)], "from "+r.Start)
	if start.catchesUp {
		text += ", for this output alone; the others wait until it has caught up"
	}
	return text
}

// horizonOf returns the latest event time of the records that an output will have missed, or nil.
func (r *resetting) horizonOf(o *resetOutput) *int64 {
	horizon := o.skippedUpTo
	if r.Start == startCurrent || r.Start == startLatest && !r.TruncateOutput {
		read, _ := r.Horizon(o.Output, &r.last.Record)
		horizon = max(horizon, read)
		if earlier := r.last.Outputs[o.Output.Index].Horizon; earlier != nil {
			horizon = max(horizon, *earlier)
		}
	}
	if horizon == plan.NoTime || !o.Output.Plan.HoldsRows() {
		return nil
	}
	return &horizon
}

// findSkipped notes how far in event time the records before the new start reach.
func (r *resetting) findSkipped(ctx context.Context, o *resetOutput) error {
	options := pipeline.EngineOptions{
		Outputs: []*pipeline.Output{o.Output}, Workers: pipeline.Workers(r.Job, 0), Replay: &pipeline.AllOfTime,
	}
	for _, clock := range o.Output.Plan.Clocks {
		times := *o.Output
		times.Plan, _ = r.Catalog.UpToWatermark(clock.Name)
		if times.Plan == nil {
			continue
		}
		options.Outputs[0] = &times
		engine, err := r.BeginReplay(ctx, options, state.Never, pipeline.DiscardRows)
		if err != nil {
			return err
		}
		tally := engine.NewTally()
		for _, name := range clock.Sources {
			if err := r.readSkipped(ctx, engine, r.Source(name), tally); err != nil {
				return err
			}
		}
		if err := engine.AdvanceAll(tally); err != nil {
			return err
		}
		if seen := tally.Times(); seen.Count > 0 {
			o.skippedUpTo = max(o.skippedUpTo, seen.Latest)
		}
	}
	return nil
}

func (r *resetting) readSkipped(
	ctx context.Context, engine *pipeline.Engine, s *pipeline.Source, tally *pipeline.Tally,
) error {
	if !s.CanReplay() || strings.EqualFold(r.startOf(s), pipeline.Earliest) {
		return nil
	}
	settings := withBatchLimits(s.Source.Source, 1, 1)
	how := source.Start{Wanted: engine.Wanted(s)}
	settings.OrderedNames = false // The range then lists the files that it skips, before the one that it takes.
	first, err := r.Peek(ctx, s, settings, pipeline.Position{Start: r.Start}, how)
	if err != nil {
		return err
	}
	pipeline.Release(first)
	how.Unlimited = true
	how.Until = &source.Place{Offset: first.Start, Seen: first.Seen}
	if s.Type == "files" && !first.Empty {
		how.Until.Seen = first.Seen[:len(first.Seen)-1]
	}
	skipped, err := r.Peek(ctx, s, settings, fromEarliest, how)
	if err != nil {
		return err
	}
	defer pipeline.Release(skipped)
	return engine.Read(ctx, s, skipped, pipeline.Reading{Tally: tally})
}
