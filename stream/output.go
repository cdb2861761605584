package stream

import (
	"context"
	"slices"
	"strings"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks"
)

// sinkKey returns the columns by which a row replaces another, under the output's own spelling.
func (q *query) sinkKey() ([]string, error) {
	settings := q.job.Sink
	isDatabase := settings.Type == "postgres" || settings.Type == "mysql"
	if settings.Key == nil && (isDatabase || settings.Type == "delta" && q.job.OutputMode == spec.Update) {
		key, err := q.plan.GroupingColumns()
		return key, failure.Permanent(err)
	}
	var key []string
	for _, name := range settings.Key {
		at := schema.Index(q.plan.Columns, name)
		switch {
		case at < 0:
			return nil, failure.Settingf("key", "the key names %s, which the query does not select%s", name, suggest.Hint(name, schema.Names(q.plan.Columns)))
		case q.plan.Columns[at].Type.Contains(schema.Map):
			return nil, failure.Settingf("key", "the key names %s, which holds a map and cannot be compared; use to_json of it", name)
		case !slices.Contains(key, q.plan.Columns[at].Name):
			key = append(key, q.plan.Columns[at].Name)
		}
	}
	return key, nil
}

// openOutput opens the job's sink, and returns what each batch does to it.
func (q *query) openOutput(ctx context.Context, c *checkpoint.Checkpoint, overwriteSchema bool) (*sinks.Sink, sinks.Mode, error) {
	key, err := q.sinkKey()
	if err != nil {
		return nil, "", q.job.Blame("sink", err)
	}
	mode := sinks.Append
	if q.job.OutputMode == spec.Complete {
		mode = sinks.Replace
	} else if len(key) > 0 {
		mode = sinks.Upsert
	}
	s := q.job.Sink
	config := sinks.Config{
		Job: q.job.Name, Schema: schema.ToArrow(q.plan.Columns), Zone: q.job.Timezone, Staging: c.Staging(), Log: q.log,
		OverwriteSchema: overwriteSchema,

		Type: s.Type, Key: key, MergeSchema: s.MergeSchema,
		Path: s.Path, S3: (*sinks.S3)(s.S3), PartitionBy: s.PartitionBy, Compression: s.Compression,
		TargetFileSize: int64(s.TargetFileSize), Properties: s.Properties, AutoCompact: s.AutoCompact, AutoVacuum: s.AutoVacuum,
		URL: string(s.URL), Table: s.Table,
		Brokers: s.Brokers, Topic: s.Topic, MessageKey: s.MessageKey, TLS: (*sinks.TLS)(s.TLS),
		Limit: s.Limit,
	}
	if s.SASL != nil {
		config.SASL = &sinks.SASL{Mechanism: s.SASL.Mechanism, Username: s.SASL.Username, Password: string(s.SASL.Password)}
	}
	opened, err := sinks.Open(ctx, config)
	return opened, mode, q.job.Blame("sink", err)
}

// keepingRows returns the mode for an empty batch that leaves the sink's rows alone, and creates a missing table with the job's key.
func keepingRows(mode sinks.Mode) sinks.Mode {
	if mode == sinks.Replace {
		return sinks.Append
	}
	return mode
}

func describeMode(j *job.Job, key []string) string {
	switch {
	case j.OutputMode == spec.Complete:
		return "each batch replaces all rows"
	case len(key) > 0:
		return "a row replaces the one with the same " + strings.Join(key, ", ")
	default:
		return "rows are added"
	}
}

func (q *query) openRejects(ctx context.Context, c *checkpoint.Checkpoint) (*sinks.Sink, error) {
	path := q.job.Rejects.Path
	opened, err := sinks.Open(ctx, sinks.Config{
		Job: q.job.Name, Schema: rejectsSchema, Zone: q.job.Timezone, Staging: c.Staging(), Log: q.log.With("table", "rejects"),
		Type: "delta", Path: path, S3: (*sinks.S3)(q.job.S3For(path)), AutoCompact: true, AutoVacuum: q.job.Sink.AutoVacuum,
	})
	return opened, q.job.Blame("rejects", err)
}

// keepsMarks is false for the console, which is at least once.
func keepsMarks(j *job.Job) bool { return j.Sink.Type != "console" }
