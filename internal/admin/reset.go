package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/sinks"
)

// ResetOptions say how a new generation begins. Package stream describes the fields.
type ResetOptions struct {
	Start          string
	TruncateOutput bool
	Confirm        func(steps []string) error
	Log            *slog.Logger
	Output         string
	OnlyIfNew      bool
	Force          bool
}

const (
	startLatest  = "latest"
	startCurrent = "current"
)

// resetting is a reset under way.
type resetting struct {
	ResetOptions
	*pipeline.Pipeline
	// publisher has a target for each of the job's outputs. Only the chosen ones are open.
	publisher *publish.Publisher
	chosen    []*resetOutput
	// last is what could be read of the old generation.
	last *pipeline.Aligned
	// starts has an entry for each source that a chosen output reads.
	starts map[*pipeline.Source]*sourceStart
}

// resetOutput is an output that starts anew.
type resetOutput struct {
	*publish.Target
	// isNew says that the job has put no row in its sink.
	isNew bool
	// otherJobs have also written to the sink.
	otherJobs []string
	// counts says what is removed and put back, if any rows are.
	counts string
	// skippedUpTo is the latest event time before the new start, or plan.NoTime if that is of no concern.
	skippedUpTo int64
}

// Reset starts a new generation of one output or of all, with no state and no watermark, and takes the
// job over from any run. It is one empty batch, so it is safe to kill and repeat.
func Reset(ctx context.Context, j *job.Job, options ResetOptions) error {
	p, err := pipeline.Open(ctx, j, options.Log)
	if err != nil {
		return err
	}
	defer p.Close()
	r := &resetting{ResetOptions: options, Pipeline: p, publisher: &publish.Publisher{Pipeline: p}}
	if r.publisher.Checkpoint, err = pipeline.OpenCheckpoint(ctx, j); err != nil {
		return err
	}
	defer r.publisher.Close(ctx)
	if err := r.prepare(ctx); err != nil {
		return err
	}
	if r.Confirm != nil {
		if err := r.Confirm(r.steps()); err != nil {
			return err
		}
	}
	if err := r.publisher.TakeOver(ctx); err != nil {
		return err
	}
	// The run that was taken over may land one more batch.
	for tries := 1; ; tries++ {
		err := publish.UnlessTakenOver(ctx, r.publisher.Lease, r.apply(ctx))
		overtaken := errors.Is(err, checkpoint.ErrDecided) || errors.Is(err, sinks.ErrFenced)
		if !overtaken || tries == 3 {
			return err
		}
	}
}

// isWhole reports whether the reset is of every output.
func (r *resetting) isWhole() bool {
	return r.Output == "" || len(r.Outputs) == 1 && r.Outputs[0].Name == r.Output
}

func (r *resetting) isChosen(o *pipeline.Output) bool { return r.Output == "" || o.Name == r.Output }

// readLast does without a damaged batch, which is one reason for a reset.
func (r *resetting) readLast(ctx context.Context) (err error) {
	r.last, err = pipeline.Latest(ctx, r.Job, r.publisher.Checkpoint)
	if failure.IsPermanent(err) && r.Start != startCurrent && r.isWhole() {
		r.last = pipeline.Align(r.Job, record.BeforeFirst())
		return nil
	}
	return err
}

// prepare does all that can be done without writing.
func (r *resetting) prepare(ctx context.Context) error {
	if err := r.readLast(ctx); err != nil {
		return err
	}
	if err := r.choose(ctx); err != nil {
		return err
	}
	for _, o := range r.chosen {
		if err := r.checkSink(ctx, o); err != nil {
			return err
		}
	}
	if err := r.findStarts(ctx); err != nil {
		return err
	}
	for _, o := range r.chosen {
		if err := r.weigh(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// choose opens the sinks of the outputs that start anew. There are none if the job no longer has the named one.
func (r *resetting) choose(ctx context.Context) error {
	for _, o := range r.Outputs {
		target := &publish.Target{Output: o}
		if r.isChosen(o) {
			var err error
			target, err = publish.OpenTarget(ctx, r.Pipeline, r.publisher.Checkpoint, o, r.TruncateOutput)
			if err != nil {
				return err
			}
			r.chosen = append(r.chosen, &resetOutput{Target: target, skippedUpTo: plan.NoTime})
		}
		r.publisher.Targets = append(r.publisher.Targets, target)
	}
	isRemoved := slices.ContainsFunc(r.last.Removed, func(o record.Output) bool { return o.Name == r.Output })
	switch {
	case len(r.chosen) == 0 && (!isRemoved || r.TruncateOutput || r.OnlyIfNew):
		_, err := r.ChooseOutput(r.Output)
		return err
	case !r.isWhole() && r.last.Spark != nil:
		return failure.Permanentf("the job has run on Spark; reset all of it, without --output")
	}
	return nil
}

func (r *resetting) checkSink(ctx context.Context, o *resetOutput) error {
	settings, entry := o.Output.Sink, &r.last.Outputs[o.Output.Index]
	mark, others, err := o.Sink.Inspect(ctx, nil)
	if err != nil {
		return r.BlameSink(o.Output, err)
	}
	isUnclaimed := r.last.IsAdded[o.Output.Index] && mark == sinks.Mark{}
	o.otherJobs = others
	o.isNew = isUnclaimed || entry.IsFresh && isTruncated(entry)
	switch {
	case r.OnlyIfNew && (!o.isNew || r.Output == ""):
		return failure.Permanentf("say what becomes of the rows already written: " +
			"give either --keep-output or --truncate-output")
	case r.OnlyIfNew && isUnclaimed:
		return r.publisher.CheckUnclaimed(ctx, o.Target)
	case r.TruncateOutput && !holdsRows(o.Output):
		return failure.Permanentf("a %s sink cannot be truncated; use --keep-output", settings.Type)
	case r.TruncateOutput && settings.Shared && len(others) > 0:
		return failure.Permanentf("truncating %s would also delete the rows of the job %s; use --keep-output, "+
			"and delete this job's rows yourself", o.Output.Describe(), others[0])
	}
	return nil
}

// isTruncated reports whether an output's generation began with none of the job's rows in the sink.
func isTruncated(o *record.Output) bool {
	for _, own := range o.Lineage {
		if !own.Truncated {
			return false
		}
	}
	return len(o.Lineage) > 0
}

// holdsRows is true of the sinks whose rows can be counted and removed.
func holdsRows(o *pipeline.Output) bool {
	return slices.Contains([]string{"delta", "postgres", "mysql"}, o.Sink.Type)
}

func (r *resetting) steps() []string {
	steps := []string{"stop any run of " + r.Job.Name + ", which exits 3"}
	if len(r.chosen) == 0 {
		return append(steps, "give up the rows of the last batch that the removed output "+r.Output+" may still lack")
	}
	open, whose := int64(0), ""
	for _, step := range r.last.Progress.StateOperators {
		if r.isWhole() || step.Outputs == r.Output {
			open += step.NumRowsTotal
		}
	}
	if !r.isWhole() {
		whose = " of the output " + r.Output
	}
	steps = append(steps, fmt.Sprintf("discard the watermark and the state%s (%d open groups and keys)", whose, open))
	for _, s := range r.Sources {
		if start := r.starts[s]; start != nil {
			steps = append(steps, r.describeStart(s, start))
		}
	}
	for _, o := range r.chosen {
		steps = append(steps, r.describeOutcome(o))
		if horizon := r.horizonOf(o); horizon != nil && o.Output.Plan.CanWithhold() {
			steps = append(steps,
				fmt.Sprintf("withhold the windows that a record up to %s could have fallen in, since "+
					"they would be partial; ingest backfill writes them once they have closed",
					progress.FormatMicros(*horizon)))
		}
	}
	return append(steps, "keep the rejects table")
}

func (r *resetting) describeOutcome(o *resetOutput) string {
	sink := o.Output.Describe()
	text := "keep the rows of " + sink + "; input that is read again is written again, unless the sink has a key"
	switch {
	case r.TruncateOutput && len(o.otherJobs) > 0:
		text = "DELETE EVERY ROW of " + sink + ", those of the job " + strings.Join(o.otherJobs, " and ") + " included"
	case r.TruncateOutput:
		text = "DELETE EVERY ROW of " + sink
	case o.isNew:
		text = "begin to write to " + sink
	case o.Output.Plan.Deletes:
		text = "keep the rows of " + sink + "; the new answer replaces them by key, and any that it never has stay"
	}
	if o.counts != "" {
		text += ":\n    " + o.counts
	}
	return text
}
