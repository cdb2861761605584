package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks"
)

// Key returns the columns by which a row replaces another, under the output's own spelling.
func (o *Output) Key() ([]string, error) {
	settings := o.Sink
	isDatabase := settings.Type == "postgres" || settings.Type == "mysql"
	switch {
	case o.Plan.Sink.IsTable && (o.Plan.KeyColumns != nil || o.Plan.IsOneRow):
		return o.Plan.NamesOf(o.Plan.KeyColumns), nil
	case settings.Key == nil && (isDatabase || settings.Type == "delta" && o.Mode == spec.Update):
		key, err := o.Plan.GroupingColumns()
		return key, failure.Permanent(err)
	case len(settings.Key) == 0:
		return nil, nil
	}
	key, err := o.Plan.ColumnsNamed(settings.Key)
	if err != nil {
		return nil, failure.Settingf("key", "%w", err)
	}
	return o.Plan.NamesOf(key), nil
}

// SinkMode returns what each batch does to a sink with the given key.
func (o *Output) SinkMode(key []string) sinks.Mode {
	switch {
	case o.Mode == spec.Complete || o.Plan.IsOneRow:
		return sinks.Replace
	case o.Sink.History:
		return sinks.Revise
	case len(key) > 0:
		return sinks.Upsert
	default:
		return sinks.Append
	}
}

// DescribeMode says what each batch does to the sink.
func (o *Output) DescribeMode() string {
	switch key, _ := o.Key(); o.SinkMode(key) {
	case sinks.Replace:
		return "each batch replaces all rows"
	case sinks.Revise:
		return "every version of a row is kept, by " + strings.Join(key, ", ")
	case sinks.Upsert:
		return "a row replaces the one with the same " + strings.Join(key, ", ") + o.describeDeletes()
	default:
		return "rows are added" + o.describeDeletes()
	}
}

func (o *Output) describeDeletes() string {
	if o.Plan.Deletes {
		return ", and one that leaves the answer is deleted"
	}
	return ""
}

// mindsOrder reports whether rows with one key may differ, so that the later must win at any parallelism.
func (o *Output) mindsOrder() bool {
	key := slices.Concat(o.Sink.Key, o.Sink.MessageKey)
	grouping, err := o.Plan.GroupingColumns()
	isMissing := func(name string) bool {
		return !slices.ContainsFunc(key, func(own string) bool { return strings.EqualFold(own, name) })
	}
	return len(key) > 0 && (err != nil || o.Plan.Aggregate == nil || slices.ContainsFunc(grouping, isMissing))
}

// KeepsMarks is false for the console and the user's own code, which are at least once.
func (o *Output) KeepsMarks() bool {
	return o.Sink.Type != "console" && !isCode(o.Sink) && o.StandIn == nil
}

// BlameSink gives an error the line of the output's sink.
func (p *Pipeline) BlameSink(o *Output, err error) error {
	// A sink does not know that the job has others.
	if failure.IsPermanent(err) && len(p.Outputs) > 1 && strings.Contains(err.Error(), "ingest reset") {
		err = fmt.Errorf("%w.\nTo leave the other outputs as they are, use ingest reset --output %s", err, o.Name)
	}
	// An error that may pass gets no line.
	if err != nil && !failure.IsPermanent(err) {
		err = fmt.Errorf("%s%w", p.PrefixOf(o), err)
	}
	return p.Job.Blame(o.KeyOf("sink"), err)
}

// OpenSink opens an output's sink. With overwriteSchema, its next batch must replace all rows.
func (p *Pipeline) OpenSink(
	ctx context.Context, o *Output, c *checkpoint.Checkpoint, overwriteSchema bool,
) (*sinks.Sink, error) {
	config := sinkConfig(o.Sink)
	var err error
	if config.Key, err = o.Key(); err != nil {
		return nil, p.BlameSink(o, err)
	}
	if config.Deliver, err = p.deliverer(ctx, o); err != nil {
		return nil, p.BlameSink(o, err)
	}
	config.Schema = schema.ToArrow(o.Plan.Columns)
	config.OverwriteSchema = overwriteSchema
	config.Log = p.Log
	config.Deletes = o.Plan.Deletes && !o.Plan.IsOneRow
	if len(p.Outputs) > 1 {
		config.Log, config.Title = p.Log.With("output", o.Name), "Output: "+o.Name
	}
	opened, err := p.openSink(ctx, c, config)
	return opened, p.BlameSink(o, err)
}

func (p *Pipeline) openSink(ctx context.Context, c *checkpoint.Checkpoint, config sinks.Config) (*sinks.Sink, error) {
	config.Job, config.Zone, config.Staging, config.Console = p.Job.Name, p.Job.Timezone, c.Staging(), p.Console
	config.IndexDir = indexDir(p.Job.StateDir)
	return sinks.Open(ctx, config)
}

// Table returns what a record keeps of a Delta sink, and nil for any other.
func (o *Output) Table() *record.Table {
	if o.Sink.Type != "delta" || o.StandIn != nil {
		return nil
	}
	key, _ := o.Key()
	return &record.Table{
		Path: o.Sink.Path, Columns: schema.DDL(o.Plan.Columns), Key: key, PartitionBy: o.Sink.PartitionBy,
		MergeSchema: o.Sink.MergeSchema, History: o.Sink.History,
	}
}

// OpenTable opens the sink of an output that the job no longer has.
func (p *Pipeline) OpenTable(ctx context.Context, c *checkpoint.Checkpoint, t *record.Table) (*sinks.Sink, error) {
	columns, err := sql.ParseSchema(t.Columns)
	if err != nil {
		return nil, failure.Permanent(err)
	}
	config := sinkConfig(spec.Sink{
		Type: "delta", Path: t.Path, S3: p.Job.S3For(t.Path), Key: t.Key, PartitionBy: t.PartitionBy,
		MergeSchema: t.MergeSchema, History: t.History,
	})
	config.Schema, config.Log = schema.ToArrow(columns), p.Log
	return p.openSink(ctx, c, config)
}

// OpenRejects opens the rejects table. One that an earlier release wrote gains the columns that it lacks.
func (p *Pipeline) OpenRejects(ctx context.Context, c *checkpoint.Checkpoint) (*sinks.Sink, error) {
	path := p.Job.Rejects.Path
	config := sinkConfig(spec.Sink{
		Type: "delta", Path: path, S3: p.Job.S3For(path), MergeSchema: true,
		AutoCompact: true, AutoVacuum: p.Job.VacuumsRejects(),
	})
	config.Schema, config.Log = schema.ToArrow(RejectsColumns), p.Log.With("table", "rejects")
	opened, err := p.openSink(ctx, c, config)
	return opened, p.Job.Blame("rejects", err)
}

// DescribeSink names a sink without its server or any secret.
func DescribeSink(s spec.Sink) string {
	switch s.Type {
	case "delta", "files":
		return s.Type + "[" + s.Path + "]"
	case "kafka":
		return "kafka[" + s.Topic + "]"
	case "console", "python", "go":
		return s.Type
	default:
		return s.Type + "[" + s.Table + "]"
	}
}

// Describe is DescribeSink.
func (o *Output) Describe() string { return DescribeSink(o.Sink) }

func placeOfSink(j *job.Job, s spec.Sink) record.Place {
	moved := s
	moved.Path = fromCheckpoint(j, s.Path)
	return record.Place{DescribeSink(s), DescribeSink(moved)}
}
