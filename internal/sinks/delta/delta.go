// Package delta is the sink for Delta tables. A batch is staged as the data
// files themselves, and published by one commit that also holds the job's mark.
package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

type deltaSink struct {
	job     string
	columns []schema.Field
	log     *txlog.Log
	writer  *table.Writer
	upkeep  *upkeep
	// verified is how far the table is known to be the job's own, and not rolled back.
	verified receipt
}

// receipt names a version of one table. The zero receipt names none.
type receipt struct {
	TableID string `json:"tableId"`
	Version int64  `json:"version"`
}

func receiptOf(s *txlog.Snapshot) receipt { return receipt{s.Metadata().ID, s.Version()} }

// Open checks the job's output against the table, if there is one, and writes nothing.
func Open(ctx context.Context, config sink.Config) (sink.Sink, error) {
	settings := config.Settings
	t, err := table.Open(ctx, storage.WithSettings(settings.Path, settings.S3), config.Log)
	if err != nil {
		return nil, err
	}
	properties, err := propertiesOf(settings)
	if err != nil {
		return nil, err
	}
	writer, err := t.NewWriter(ctx, schema.ToArrow(config.Columns), table.WriteOptions{
		PartitionBy: settings.PartitionBy, Properties: properties, MergeSchema: settings.MergeSchema,
		Key: settings.Key, SharedKeys: settings.History,
		Compression: settings.Compression, TargetFileSize: int64(settings.TargetFileSize),
		Zone: config.Zone, OverwriteSchema: config.OverwriteSchema, IndexDir: config.IndexDir,
		RewritesFiles: settings.DeletionVectors != nil && !*settings.DeletionVectors,
	})
	if err != nil {
		return nil, err
	}
	if err := checkClusterBy(config, t.Log().Head()); err != nil {
		return nil, err
	}
	return &deltaSink{
		job: config.Job, columns: config.Columns, log: t.Log(), writer: writer, upkeep: newUpkeep(ctx, t.Log(), config),
	}, nil
}

// propertiesOf adds to the sink's properties the one that deletion_vectors stands for.
func propertiesOf(settings spec.Sink) (map[string]string, error) {
	const name = "delta.enableDeletionVectors"
	if settings.DeletionVectors == nil || !*settings.DeletionVectors {
		return settings.Properties, nil
	}
	properties := map[string]string{name: "true"}
	for given, value := range settings.Properties {
		if strings.EqualFold(given, name) && !strings.EqualFold(value, "true") {
			return nil, failure.Settingf("deletion_vectors",
				"deletion_vectors is true, but properties sets %s to %s; remove one of them", name, value)
		}
		properties[given] = value
	}
	return properties, nil
}

func (d *deltaSink) Inspect(ctx context.Context, since json.RawMessage) (sink.State, error) {
	d.verified = receipt{}
	if len(since) > 0 {
		if err := json.Unmarshal(since, &d.verified); err != nil {
			return sink.State{}, failure.Permanentf("the checkpoint was not written for a Delta table; %s", startOver)
		}
	}
	latest, err := d.log.Refresh(ctx)
	if err == nil {
		err = d.verify(ctx, latest)
	}
	if err != nil {
		return sink.State{}, err
	}
	others := slices.DeleteFunc(latest.Streams(), func(stream string) bool { return stream == d.job })
	return sink.State{Mark: latest.Mark(d.job), OtherJobs: others}, nil
}

const startOver = "run `ingest reset` to start the job over"

// verify checks that s still holds all that the job has committed.
func (d *deltaSink) verify(ctx context.Context, s *txlog.Snapshot) error {
	switch last := d.verified; {
	case last.TableID == "":
	case !s.Exists():
		return failure.Permanentf("the table at %s, which this job wrote, is gone; put it back, or %s", d.log,
			startOver)
	case s.Metadata().ID != last.TableID:
		return failure.Permanentf("the table at %s has the id %s, but this job wrote to %s: it was replaced, "+
			"or sink.path changed; %s",
			d.log, s.Metadata().ID, last.TableID, startOver)
	case s.Version() < last.Version:
		return failure.Permanentf("the table at %s is at version %d, but this job committed version %d: "+
			"its log was cut back; %s",
			d.log, s.Version(), last.Version, startOver)
	default:
		restored, err := d.log.RestoredSince(ctx, s, last.Version)
		if err != nil {
			return err
		}
		if restored >= 0 {
			return failure.Permanentf("version %d of %s is a RESTORE, "+
				"so rows that this job wrote up to version %d may be gone; %s",
				restored, d.log, last.Version, startOver)
		}
	}
	d.verified = receiptOf(s)
	return nil
}

var modes = map[sink.Mode]table.Mode{
	sink.Append: table.Append, sink.Upsert: table.Merge, sink.Replace: table.Replace, sink.Revise: table.Revise,
}

func (d *deltaSink) Stage(ctx context.Context, mark sink.Mark, mode sink.Mode) (sink.Stager, error) {
	batch, err := d.writer.Begin(ctx, table.Change{Mode: modes[mode], Stream: d.job, Mark: mark})
	if err != nil {
		return nil, err
	}
	return stager{batch}, nil
}

type stager struct{ *table.Batch }

func (s stager) Finish(ctx context.Context) (json.RawMessage, error) { return s.Stage(ctx) }

func (d *deltaSink) Publish(
	ctx context.Context, previous, next sink.Mark, staged json.RawMessage,
) (json.RawMessage, error) {
	release, err := d.upkeep.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if d.log.Head().Mark(d.job) != previous {
		if _, err := d.log.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	after, err := d.writer.Publish(ctx, staged, func(base *txlog.Snapshot) error {
		if err := d.verify(ctx, base); err != nil {
			return err
		}
		if found := base.Mark(d.job); found != previous {
			return &sink.FencedError{Found: found, Expected: previous}
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) && failure.IsPermanent(err) || errors.Is(err, datafile.ErrDamaged) {
		err = fmt.Errorf("%w; put it back, or %s", err, startOver)
	}
	if err == nil {
		err = d.verify(ctx, after)
	}
	if err != nil {
		return nil, err
	}
	if found := after.Mark(d.job); found != next {
		return nil, &sink.FencedError{Found: found, Expected: next}
	}
	d.upkeep.wake()
	return json.Marshal(d.verified)
}

func (d *deltaSink) Fetch(ctx context.Context, keys arrow.RecordBatch, take func(arrow.RecordBatch) error) error {
	return d.writer.Fetch(ctx, keys, take)
}

func (d *deltaSink) Close(ctx context.Context) { d.upkeep.finish(ctx) }
