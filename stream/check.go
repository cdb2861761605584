package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/table"
)

// Review is what [Check] learned. A part is empty if a problem kept it from being checked.
type Review struct {
	// Plan has a line for each step, in the order that rows take.
	Plan    []string `json:"plan"`
	Columns []Column `json:"columns"`
	Sample  *Sample  `json:"sample,omitempty"`
	// Sink says what a batch does to the sink, and Checkpoint how the job goes on from it.
	Sink       string `json:"sink,omitempty"`
	Checkpoint string `json:"checkpoint,omitempty"`
}

// Column is a column of the output, with its SQL type.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// checking is a check under way. Each step goes as far as the problems before it allow.
type checking struct {
	*query
	Review
	problems []error
	// checkpoint is nil if it cannot be read, and last is nil unless the job can go on from it.
	checkpoint *checkpoint.Checkpoint
	last       *decided
}

// Check reads a job file, connects to all that it names, and tries the query on
// some input. It writes nothing. The error lists every problem, with its line. log may be nil.
func Check(ctx context.Context, path string, log *slog.Logger) (Review, error) {
	settings, problems := job.LoadPartly(path)
	if settings == nil {
		return Review{}, job.Combine(problems)
	}
	c := &checking{query: &query{job: settings, log: cmp.Or(log, slog.Default())}, problems: problems}
	c.planQuery(ctx)
	if c.source != nil {
		defer func() { c.source.Close() }()
	}
	c.checkCheckpoint(ctx)
	c.checkSink(ctx)
	c.checkSource(ctx)
	return c.Review, job.Combine(c.problems)
}

// passes notes err, if there is one, at the line of the key.
func (c *checking) passes(key string, err error) bool {
	if err == nil {
		return true
	}
	err = c.job.Blame(key, failure.Permanent(err))
	if !includes(c.problems, err) {
		c.problems = append(c.problems, err)
	}
	return false
}

func (c *checking) planQuery(ctx context.Context) {
	j := c.job
	var source plan.Table
	var err error
	if sourceOpeners[j.Source.Type] != nil {
		// A mistake that is known may be the cause of this one.
		if c.source, source, err = c.openSource(ctx, j.Source); !j.HasMistakeIn("source", "s3") {
			c.passes("source", err)
		}
	}
	source.Unknown = c.source == nil
	lookups := c.checkLookups(ctx)
	switch {
	case j.HasMistakeIn("lookups") && len(lookups) == 0:
		// Not even the names of the tables are known.
		_, err := sql.ParseQuery(j.Query)
		c.passes("query", err)
	case j.HasMistakeIn("watermark", "dedupe", "output_mode", "query"):
		c.checkQueryAlone(source, lookups)
	default:
		for _, mistake := range c.build(source, lookups) {
			c.passes("", mistake)
		}
	}
	if c.plan != nil {
		c.Plan = redactAll(j, c.plan.Explain())
		for _, field := range c.plan.Columns {
			c.Columns = append(c.Columns, Column{field.Name, field.Type.String()})
		}
	}
}

func (c *checking) checkLookups(ctx context.Context) map[string]plan.Table {
	lookups := map[string]plan.Table{}
	for _, name := range slices.Sorted(maps.Keys(c.job.Lookups)) {
		lookups[name] = plan.Table{Unknown: true}
		if c.job.HasMistakeIn("lookups") {
			continue
		}
		if columns, err := c.lookupTable(ctx, name); c.passes("lookups."+name, err) {
			lookups[name] = columns
		}
	}
	return lookups
}

// checkQueryAlone finds the mistakes in the SQL that a mistake in another key would hide.
func (c *checking) checkQueryAlone(source plan.Table, lookups map[string]plan.Table) {
	loose := *c.job
	loose.Dedupe = nil
	if w := c.job.Watermark; w != nil {
		loose.Watermark = &spec.Watermark{Column: w.Column, Expression: w.Expression, Delay: new(time.Duration)}
	}
	mistakesIn := func(mode spec.OutputMode) []error {
		loose.OutputMode = mode
		_, mistakes := plan.Build(&loose, source, lookups)
		return mistakes
	}
	// Only what is wrong in any output mode is sure to be a mistake.
	inComplete := mistakesIn(spec.Complete)
	for _, mistake := range mistakesIn(spec.Update) {
		if setting, ok := errors.AsType[*failure.SettingError](mistake); ok && setting.Key == "query" && includes(inComplete, mistake) {
			c.passes("", mistake)
		}
	}
}

func includes(problems []error, err error) bool {
	return slices.ContainsFunc(problems, func(known error) bool { return known.Error() == err.Error() })
}

func redactAll(j *job.Job, lines []string) []string {
	for i, line := range lines {
		lines[i] = j.Redact(line)
	}
	return lines
}

func (c *checking) checkCheckpoint(ctx context.Context) {
	if c.job.HasMistakeIn("name", "checkpoint", "sink", "s3") {
		return
	}
	opened, err := openCheckpoint(ctx, c.job)
	var last *decided
	if err == nil {
		last, err = latest(ctx, opened)
	}
	if !c.passes(checkpointKey(c.job), err) {
		return
	}
	if c.checkpoint = opened; c.plan == nil || !c.passes("query", c.checkFit(last)) {
		return
	}
	c.last, c.Checkpoint = last, fmt.Sprintf("%s fits; the job goes on after batch %d", c.job.Checkpoint, last.ID)
	if !last.exists() {
		c.Checkpoint = c.job.Checkpoint + " has no batch yet; the job starts anew"
	}
}

func (c *checking) checkSink(ctx context.Context) {
	switch {
	case c.checkpoint == nil:
	case c.plan == nil:
		c.passes("sink", c.reachSink(ctx))
	case c.passes("sink", c.inspectSink(ctx, c.checkpoint, c.last)):
		key, _ := c.sinkKey()
		c.Sink = describeSink(c.job.Sink) + ": " + describeMode(c.job, key)
	}
}

// reachSink connects and logs in, where the output's columns are not known.
func (c *checking) reachSink(ctx context.Context) error {
	settings := c.job.Sink
	if settings.Type == "delta" {
		t, err := table.Open(ctx, storage.WithSettings(settings.Path, settings.S3), c.log)
		if err == nil {
			_, err = t.Log().Refresh(ctx)
		}
		return err
	}
	loose, standIn := *c.job, &plan.Plan{}
	loose.Sink.Key = []string{}
	for _, name := range settings.MessageKey {
		standIn.Columns = append(standIn.Columns, schema.Field{Name: name, Type: schema.Of(schema.String)})
	}
	err := (&query{job: &loose, log: c.log, plan: standIn}).inspectSink(ctx, c.checkpoint, nil)
	if setting, ok := errors.AsType[*failure.SettingError](err); ok && setting.Key == "table" {
		return nil // A database's table may only be missing the columns.
	}
	return err
}

// inspectSink fails as a run would at its start. Without last, it leaves out the marks.
func (q *query) inspectSink(ctx context.Context, c *checkpoint.Checkpoint, last *decided) error {
	output, _, err := q.openOutput(ctx, c, false)
	if err != nil {
		return err
	}
	defer output.Close(ctx)
	if last == nil {
		return nil
	}
	p := &publisher{query: q, checkpoint: c, output: output}
	commit, err := reportOf(ctx, c, last)
	if err == nil && last.exists() {
		err = p.checkMarks(ctx, last, commit)
	} else if err == nil {
		err = p.checkUnclaimed(ctx)
	}
	if err == nil || p.isWrittenBySpark(ctx, last) {
		return nil
	}
	// A running job moves its mark, but only after the checkpoint.
	if newest, readErr := latest(ctx, c); readErr == nil && newest.mark() != last.mark() {
		return nil
	}
	return err
}

func (c *checking) checkSource(ctx context.Context) {
	if c.source == nil || c.job.HasMistakeIn("source", "s3") || !canReplay(c.job.Source) {
		return
	}
	if c.plan == nil {
		c.plan = &plan.Plan{Source: &plan.Scan{}} // Enough to connect with.
	}
	input, err := c.peek(ctx, c.job.Source, c.checkpoint, cmp.Or(c.last, beforeFirst()), false)
	if release(input); !c.passes("source", err) || c.plan.Root == nil {
		return
	}
	from := cmp.Or(c.last, beforeFirst())
	if input.Empty {
		from = fromEarliest()
	}
	c.Sample, err = c.sample(ctx, c.checkpoint, from)
	c.passes("source", err)
}
