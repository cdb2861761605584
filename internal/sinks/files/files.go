// Package files is the sink for a folder of plain Parquet, JSON or CSV files, which readers find by listing it.
//
// A batch is staged in the checkpoint. Publishing it claims the job's next mark, puts each file in place whole
// and under a name that belongs to the batch, and notes that the claim is done. A repeat finishes what is missing.
package files

import (
	"context"
	"encoding/json"
	"slices"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

type files struct {
	sink.Config
	store storage.Store
	marks marks
	// staging is where a batch's rows wait, as Parquet.
	staging  *datafile.Folder
	isProbed bool
}

var errOnlyAppends = failure.Settingf("type", "a files sink can only add rows, and this output's rows change; "+
	"set output_mode: append, or write to delta, postgres or mysql")

// Open checks the settings and looks at the folder. It writes nothing.
func Open(ctx context.Context, config sink.Config) (sink.Sink, error) {
	settings := config.Settings
	if config.Deletes {
		return nil, errOnlyAppends
	}
	if err := formatOf(settings).check(); err != nil {
		return nil, err
	}
	if err := checkColumns(config.Columns, settings); err != nil {
		return nil, err
	}
	store, err := storage.Open(ctx, storage.WithSettings(settings.Path, settings.S3))
	if err != nil {
		return nil, err
	}
	f := &files{Config: config, store: store, marks: marks{storage.Sub(store, marksFolder), config.Job}}
	if f.staging, err = datafile.NewStaging(config.Staging, config.Columns, settings.PartitionBy); err != nil {
		return nil, failure.Permanent(err)
	}
	return f, f.checkFolder(ctx)
}

func checkColumns(columns []schema.Field, settings spec.Sink) error {
	for i, field := range columns {
		name := schema.QuoteName(field.Name)
		switch {
		case schema.Index(columns, field.Name) != i:
			return failure.Permanentf("there are two columns named %s, ignoring case; rename one with AS", name)
		case field.Type.Contains(schema.DayTimeInterval) || field.Type.Contains(schema.YearMonthInterval):
			return failure.Permanentf("column %s holds an interval, which a files sink cannot write; "+
				"CAST it to BIGINT or STRING", name)
		}
	}
	var places []int
	for _, name := range settings.PartitionBy {
		place := schema.Index(columns, name)
		switch {
		case place < 0:
			return failure.Settingf("partition_by", "partition_by names %s, which the query does not select%s",
				name, suggest.Hint(name, schema.Names(columns)))
		case !deltaschema.CanPartition(columns[place].Type):
			return failure.Settingf("partition_by", "cannot partition by %s, which is %s; select a plain value from it",
				name, columns[place].Type)
		case slices.Contains(places, place):
			return failure.Settingf("partition_by", "partition_by names %s twice", name)
		}
		places = append(places, place)
	}
	if len(places) > 0 && len(places) == len(columns) {
		return failure.Settingf("partition_by", "the files need at least one column that is not in partition_by")
	}
	return nil
}

// checkFolder refuses a folder whose readers go by a log, and so would never see the files.
func (f *files) checkFolder(ctx context.Context) error {
	for _, log := range []struct{ folder, advice string }{
		{"_delta_log/", "is a Delta table; set type: delta, or choose another folder"},
		{"_spark_metadata/", "has the log of a Spark stream, and Spark reads no file that is not in it; " +
			"delete _spark_metadata once that stream has ended for good, or choose another folder"},
	} {
		for _, err := range f.store.List(ctx, log.folder, "") {
			if err == nil {
				err = failure.Settingf("path", "%s %s", f.store, log.advice)
			}
			return err
		}
	}
	return nil
}

func (f *files) Inspect(ctx context.Context, since json.RawMessage) (sink.State, error) {
	latest, err := f.marks.latest(ctx)
	if err != nil {
		return sink.State{}, err
	}
	others, err := f.marks.otherJobs(ctx)
	if err != nil {
		return sink.State{}, err
	}
	state := sink.State{Mark: latest.Mark, OtherJobs: others}
	return state, sink.CheckReceipt(since, state.Mark, "the folder "+f.store.String())
}

func (f *files) Close(context.Context) {}
