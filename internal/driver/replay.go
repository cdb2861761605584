package driver

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
)

// A replay is one batch whose input is the rejects table. Its record says up to which batch the rejects have
// been taken, so it is decided and published once like any other. A record that fails again is a reject of that batch.

// ReplayOptions say which rejected records to feed again. Package stream describes the fields.
type ReplayOptions struct {
	Reasons []string
	DryRun  bool
	Log     *slog.Logger
}

// replaying is a run's task, if that is a replay.
type replaying struct {
	reasons []operator.Reason
	report  progress.Replay
}

// Replay feeds rejected records to a job again. It takes the job over only if there are any.
func Replay(ctx context.Context, j *job.Job, options ReplayOptions) (progress.Replay, error) {
	task := &replaying{reasons: pipeline.BadReasons}
	if len(options.Reasons) > 0 {
		task.reasons = nil
	}
	for _, name := range options.Reasons {
		reason := operator.Reason(name)
		if !slices.Contains(pipeline.AllReasons, reason) {
			return task.report,
				failure.Permanentf("there is no reason %q; choose malformed, error, future or late", name)
		}
		task.reasons = append(task.reasons, reason)
	}
	isNeeded, err := task.look(ctx, j, options.Log)
	if err != nil || !isNeeded || options.DryRun {
		return task.report, err
	}
	err = Run(ctx, j, Options{AvailableNow: true, Log: options.Log, replay: task})
	return task.report, err
}

// look fills in the report without writing, and reports whether there is anything to feed or to finish.
func (r *replaying) look(ctx context.Context, j *job.Job, log *slog.Logger) (isNeeded bool, err error) {
	p, err := pipeline.Open(ctx, j, log)
	if err != nil {
		return false, err
	}
	defer p.Close()
	c, err := pipeline.OpenCheckpoint(ctx, j)
	if err != nil {
		return false, err
	}
	last, err := pipeline.Latest(ctx, j, c)
	if err != nil || !last.Exists() {
		return false, err
	}
	if err := p.CheckFit(last, false); err != nil {
		return false, err
	}
	found, err := p.FindRejected(ctx, last, r.reasons)
	if err != nil {
		return false, err
	}
	r.report = found.Replay
	commit, err := record.ReportOf(ctx, c, &last.Decided)
	return found.Records > 0 || commit == nil, err
}

func (s *session) runReplay(ctx context.Context) error {
	task := s.run.replay
	if s.catchingUp != nil {
		return failure.Permanentf("the output %s is still reading its input again; let the job finish that",
			s.catchingUp.Name)
	}
	found, err := s.FindRejected(ctx, s.last, task.reasons)
	if err != nil {
		return err
	}
	task.report = found.Replay
	if found.Records == 0 {
		return nil
	}
	b := s.newBatch(time.Now())
	b.replayed = found
	for i := range b.turns {
		b.turns[i].runs = s.sharesStateWithFed(i, found)
	}
	if err := s.runBatch(ctx, b); err != nil {
		return err
	}
	for i := range task.report.Outputs {
		s.reportReplay(&task.report.Outputs[i], b.tally, i)
	}
	return nil
}

// sharesStateWithFed reports whether an output gets records, or must run in the same batches as one that does.
func (s *session) sharesStateWithFed(output int, found *pipeline.Rejected) bool {
	for other, own := range found.Outputs {
		if own.Records > 0 && s.engine.Cohorts[other] == s.engine.Cohorts[output] {
			return true
		}
	}
	return false
}

func (s *session) reportReplay(report *progress.OutputReplay, tally *pipeline.Tally, output int) {
	const shown = 5
	rows := tally.Rows(output)
	report.Bad, report.Late = progress.Bad(rows), report.Late+rows.Late
	report.Examples = append(tally.Examples(output, shown, pipeline.AllReasons...), report.Examples...)
	if times := tally.Times(); rows.Late > 0 {
		day := func(t int64, later int) string {
			return time.UnixMicro(t).In(s.Job.Timezone).AddDate(0, 0, later).Format(time.DateOnly)
		}
		report.From, report.To = day(times.Earliest, 0), day(times.Latest, 1)
	}
}

// recordReplay notes that the rejects before a batch have been taken, and leaves the clocks as they were.
func (s *session) recordReplay(b *batch) {
	for i := range b.Outputs {
		own, before := &b.Outputs[i], &s.last.Outputs[i]
		own.Clock.Inputs, own.Clock.HadInput = before.Clock.Inputs, before.Clock.HadInput
		own.ReplaysFrom = map[string]int64{}
		maps.Copy(own.ReplaysFrom, before.ReplaysFrom)
		for _, reason := range s.run.replay.reasons {
			if reason != operator.Late {
				own.ReplaysFrom[string(reason)] = b.ID
			}
		}
	}
}
