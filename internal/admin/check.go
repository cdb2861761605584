package admin

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/extension"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
)

// Review is what [Check] learned. A part is empty if a problem kept it from being checked.
type Review struct {
	// Outputs are in the job file's order.
	Outputs []OutputReview
	Steps   []progress.Step
	// Checkpoint says how the job goes on from it.
	Checkpoint string
	// Warnings are about what may be intended.
	Warnings []string
}

// OutputReview is one output's part of a Review.
type OutputReview struct {
	Name string
	// Plan has a line for each step, in the order that rows take.
	Plan    []string
	Columns []Column
	Sample  *Sample
	// Sink says what a batch does to the sink.
	Sink string
}

// Column is a column of an output, with its SQL type.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// checking is a check under way. Each step goes as far as the problems before it allow.
type checking struct {
	*pipeline.Pipeline
	review   Review
	problems []error
	offline  bool
	// checkpoint is nil if it cannot be read, and last is nil unless the job can go on from it.
	checkpoint *checkpoint.Checkpoint
	last       *pipeline.Aligned
}

// startingPoint returns the record that a run would go on from. A job that cannot go on is checked as a new one.
func (c *checking) startingPoint() *pipeline.Aligned {
	if c.last == nil {
		return pipeline.Align(c.Job, record.BeforeFirst())
	}
	return c.last
}

// Check reads a job file, connects to all that it names, and tries the queries on some input. With offline, it
// reaches no server. It writes nothing. The error lists every problem, with its line. log may be nil.
func Check(ctx context.Context, path string, added extension.Set, offline bool, log *slog.Logger) (Review, error) {
	settings, problems := job.LoadPartly(path, offline)
	if settings == nil {
		return Review{}, job.Combine(problems)
	}
	settings.Extensions = added
	c := &checking{Pipeline: pipeline.New(settings, log), problems: problems, offline: offline}
	defer c.Close()
	c.planQueries(ctx)
	if offline {
		c.checkKeys()
	} else {
		c.checkCheckpoint(ctx)
		c.checkSinks(ctx)
		c.checkSources(ctx)
	}
	c.describe()
	return c.review, job.Combine(c.problems)
}

// passes notes err, if there is one, at the line of the key.
func (c *checking) passes(key string, err error) bool {
	if err == nil {
		return true
	}
	err = c.Job.Blame(key, failure.Permanent(err))
	if !includes(c.problems, err) {
		c.problems = append(c.problems, err)
	}
	return false
}

func includes(problems []error, err error) bool {
	return slices.ContainsFunc(problems, func(known error) bool { return known.Error() == err.Error() })
}

func (c *checking) warn(format string, args ...any) {
	warning := c.Job.Redact(fmt.Sprintf(format, args...))
	if !slices.Contains(c.review.Warnings, warning) {
		c.review.Warnings = append(c.review.Warnings, warning)
	}
}

// planned returns the outputs whose queries are sound.
func (c *checking) planned() []*pipeline.Output {
	return slices.DeleteFunc(slices.Clone(c.Outputs), func(o *pipeline.Output) bool { return o.Plan == nil })
}

func (c *checking) isWhollyPlanned() bool {
	return len(c.Outputs) > 0 && len(c.planned()) == len(c.Outputs)
}

// describe fills in the plans, and says which steps are computed once for several outputs.
func (c *checking) describe() {
	outputs := c.planned()
	if len(outputs) == 0 {
		return
	}
	engine := c.NewEngine(c.startingPoint(), pipeline.EngineOptions{Outputs: outputs, Workers: 1})
	c.review.Steps, _ = engine.Describe()
	for i, o := range outputs {
		own := &c.review.Outputs[o.Index]
		sharing := func(node *plan.Node) string {
			names := engine.NamesOf(engine.Graph().Outputs[i][node])
			others := slices.DeleteFunc(names, func(name string) bool { return name == o.Name })
			if len(others) == 0 {
				return ""
			}
			return " (shared with " + strings.Join(others, ", ") + ")"
		}
		for _, line := range o.Plan.Explain(sharing) {
			own.Plan = append(own.Plan, c.Job.Redact(line))
		}
		for _, field := range o.Plan.Columns {
			own.Columns = append(own.Columns, Column{field.Name, field.Type.String()})
		}
		for _, warning := range o.Plan.Warnings() {
			c.warn("%s%s", c.PrefixOf(o), warning)
		}
	}
}

func (c *checking) checkCheckpoint(ctx context.Context) {
	j := c.Job
	if j.Checkpoint == "" || j.HasMistakeIn("name", "checkpoint", "sink", "s3", j.CheckpointKey()) {
		return
	}
	opened, err := pipeline.OpenCheckpoint(ctx, j)
	var last *pipeline.Aligned
	if err == nil {
		last, err = pipeline.Latest(ctx, j, opened)
	}
	if !c.passes(j.CheckpointKey(), err) {
		return
	}
	c.checkpoint = opened
	if !c.isWhollyPlanned() || !c.passes(c.Outputs[0].QueryKey, c.CheckFit(last, false)) {
		return
	}
	c.last = last
	c.review.Checkpoint = fmt.Sprintf("%s fits; the job goes on after batch %d", j.Checkpoint, last.ID)
	if !last.Exists() {
		c.review.Checkpoint = j.Checkpoint + " has no batch yet; the job starts anew"
	}
	for i, o := range c.Outputs {
		if last.IsAdded[i] && last.Exists() {
			c.warn("the output %s is new, and begins at the job's position; to give it the earlier records too, "+
				"run: ingest reset --output %[1]s --start earliest", o.Name)
		}
	}
	for _, removed := range last.Removed {
		c.warn("the job no longer has the output %s; its state goes with the next batch", removed.Name)
	}
}
