package stream

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/connector/delta"
	"lakehouse.example/ingest/internal/connector/files"
	"lakehouse.example/ingest/internal/connector/kafka"
	"lakehouse.example/ingest/internal/connector/rate"
	"lakehouse.example/ingest/internal/connector/socket"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/datetime"
)

// Job is a job file that has been read.
type Job struct{ settings *job.Job }

// Load reads a job file. Its error lists every mistake in the file's keys and
// values, with their lines. The query is checked when the job is run or checked.
func Load(path string) (*Job, error) {
	settings, err := job.Load(path)
	if err != nil {
		return nil, err
	}
	return &Job{settings}, nil
}

var sourceOpeners = map[string]func(spec.Source, source.Env) (source.Source, error){
	"delta": delta.Open, "files": files.Open, "kafka": kafka.Open, "rate": rate.Open, "socket": socket.Open,
}

// query is a job's plan, with the source that it was planned over.
type query struct {
	job     *job.Job
	log     *slog.Logger
	source  source.Source
	plan    *plan.Plan
	meaning plan.Meaning
	// emitAfter is watermark.emit_after, or operator.Beginning.
	emitAfter int64
}

// openQuery reads the schemas and plans the query. Close its source when done.
func openQuery(ctx context.Context, j *job.Job, log *slog.Logger) (_ *query, err error) {
	q := &query{job: j, log: log}
	lookups, err := q.lookupColumns(ctx)
	if err != nil {
		return nil, err
	}
	var table plan.Table
	if q.source, table, err = q.openSource(ctx, j.Source); err != nil {
		return nil, j.Blame("source", err)
	}
	if mistakes := q.build(table, lookups); q.plan == nil {
		q.source.Close()
		return nil, job.Combine(mistakes)
	}
	return q, nil
}

// build plans the query, or else lists the mistakes, each with its line.
func (q *query) build(table plan.Table, lookups map[string]plan.Table) []error {
	j := q.job
	built, mistakes := plan.Build(j, table, lookups)
	if q.emitAfter = operator.Beginning; j.Watermark != nil && j.Watermark.EmitAfter != "" {
		var err error
		if q.emitAfter, err = parseTime(j, j.Watermark.EmitAfter); err != nil {
			built, mistakes = nil, append(mistakes, j.Blame("watermark.emit_after", err))
		}
	}
	if built == nil {
		for i, mistake := range mistakes {
			mistakes[i] = j.Blame("", mistake)
		}
		return mistakes
	}
	q.plan, q.meaning = built, built.Meaning(j.Redact)
	return nil
}

func (q *query) lookupColumns(ctx context.Context) (map[string]plan.Table, error) {
	lookups := map[string]plan.Table{}
	for _, name := range slices.Sorted(maps.Keys(q.job.Lookups)) {
		var err error
		if lookups[name], err = q.lookupTable(ctx, name); err != nil {
			return nil, q.job.Blame("lookups."+name, err)
		}
	}
	return lookups, nil
}

func (q *query) lookupTable(ctx context.Context, name string) (plan.Table, error) {
	opened, table, err := q.openSource(ctx, q.job.Lookups[name].Source)
	if err == nil {
		opened.Close()
	}
	return table, err
}

func (q *query) openSource(ctx context.Context, settings spec.Source) (source.Source, plan.Table, error) {
	opened, err := sourceOpeners[settings.Type](settings, source.Env{Zone: q.job.Timezone, Log: q.log})
	if err != nil {
		return nil, plan.Table{}, err
	}
	var table plan.Table
	if table.Data, table.Metadata, err = opened.Columns(ctx); err != nil {
		opened.Close()
		return nil, table, err
	}
	return opened, table, nil
}

// reopenSource replaces the source, which resumes only once.
func (q *query) reopenSource(ctx context.Context, settings spec.Source) error {
	opened, _, err := q.openSource(ctx, settings)
	if err != nil {
		return q.job.Blame("source", err)
	}
	q.source.Close()
	q.source = opened
	return nil
}

// peek plans the input after last on a source of its own, with the given settings. Release the range when done.
func (q *query) peek(ctx context.Context, settings spec.Source, c *checkpoint.Checkpoint, last *decided, unlimited bool) (*source.Range, error) {
	if last.End == nil && last.Start != "" {
		settings = withStart(settings, last.Start)
	}
	if err := q.reopenSource(ctx, settings); err != nil {
		return nil, err
	}
	position := &decided{Batch: last.Batch, record: record{End: last.End}}
	if err := q.resume(ctx, c, position, source.Start{Bounded: true, Unlimited: unlimited}); err != nil {
		return nil, err
	}
	input, err := q.source.Plan(ctx)
	return input, q.job.Blame("source", err)
}

// canReplay is false for the sources that have no past.
func canReplay(s spec.Source) bool { return s.Type != "rate" && s.Type != "socket" }

// fromEarliest stands for a batch after which the source is read from its oldest record.
func fromEarliest() *decided { return &decided{record: record{Start: startEarliest}} }

// resume points the source at the input after last.
func (q *query) resume(ctx context.Context, c *checkpoint.Checkpoint, last *decided, start source.Start) (err error) {
	if last.End == nil && last.Start != "" {
		if err := q.reopenSource(ctx, withStart(q.job.Source, last.Start)); err != nil {
			return err
		}
	}
	start.Offset, start.Wanted = last.End, q.plan.Source.Fields
	if start.Seen, err = readSeen(ctx, c, last.State); err != nil {
		return err
	}
	return q.job.Blame("source", q.source.Resume(ctx, start))
}

func (q *query) newEngine(workers int, replay *operator.Replay) *operator.Engine {
	options := operator.Options{Workers: workers, Meaning: q.meaning, EmitAfter: q.emitAfter, MemoryLimit: memoryLimit(q.job), Replay: replay}
	if replay != nil {
		options.EmitAfter = operator.Beginning
	}
	if q.job.Watermark != nil {
		options.MaxFuture = q.job.Watermark.MaxFuture.Microseconds()
	}
	return operator.New(q.plan, options)
}

// parseTime reads a time that a person wrote, in the job's zone unless it names one.
func parseTime(j *job.Job, text string) (int64, error) {
	micros, ok := datetime.ParseTimestamp([]byte(text), j.Timezone)
	if !ok {
		return 0, failure.Permanentf("%q is not a time; write it as in 2025-03-01 or 2025-03-01T10:00:00Z", text)
	}
	return micros, nil
}

func openCheckpoint(ctx context.Context, j *job.Job) (*checkpoint.Checkpoint, error) {
	c, err := checkpoint.Open(ctx, storage.WithSettings(j.Checkpoint, j.S3For(j.Checkpoint)), j.Name)
	return c, j.Blame(checkpointKey(j), err)
}

// checkpointKey returns the key that decides where the checkpoint is.
func checkpointKey(j *job.Job) string {
	if j.Sink.Type == "delta" && strings.HasPrefix(j.Checkpoint, j.Sink.Path+"/") {
		return "sink.path"
	}
	return "checkpoint"
}

// describeSource names a source without its servers, which may change, or any secret.
func describeSource(s spec.Source) string {
	switch {
	case s.TopicPattern != "":
		return fmt.Sprintf("kafka[%s]", s.TopicPattern)
	case s.Type == "kafka":
		return fmt.Sprintf("kafka[%s]", strings.Join(slices.Sorted(slices.Values(s.Topics)), ", "))
	case s.Path != "":
		return fmt.Sprintf("%s[%s]", s.Type, s.Path)
	default:
		return s.Type
	}
}

// relativeSource is describeSource with a local path seen from the checkpoint, so that the two can move together.
func relativeSource(j *job.Job) string {
	s := j.Source
	if s.Path != "" && !storage.IsS3(s.Path) && !storage.IsS3(j.Checkpoint) {
		if relative, err := filepath.Rel(j.Checkpoint, s.Path); err == nil {
			s.Path = relative
		}
	}
	return describeSource(s)
}

func describeSink(s spec.Sink) string {
	switch s.Type {
	case "delta":
		return "delta[" + s.Path + "]"
	case "kafka":
		return "kafka[" + s.Topic + "]"
	case "console":
		return s.Type
	default:
		return s.Type + "[" + s.Table + "]"
	}
}
