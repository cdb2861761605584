package infer

import (
	"context"
	"log/slog"
	"time"

	"lakehouse.example/ingest/internal/connector/delta"
	"lakehouse.example/ingest/internal/connector/files"
	"lakehouse.example/ingest/internal/connector/kafka"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// A sample ends with the block that takes it past either of these.
const (
	sampleRecords = 50_000
	sampleBytes   = 32 << 20
)

var (
	openers = map[string]func(spec.Source, source.Env) (source.Source, error){
		"delta": delta.Open, "files": files.Open, "kafka": kafka.Open,
	}
	// The job itself will give any warnings.
	quiet = source.Env{Zone: time.UTC, Log: slog.New(slog.DiscardHandler)}
)

// chooser picks the columns to read.
type chooser func(data, metadata []schema.Field) []schema.Field

// read gives visit the first blocks of a source.
func read(ctx context.Context, settings spec.Source, choose chooser, visit func(*source.Block)) error {
	settings.MaxRecordsPerBatch = sampleRecords // So that every partition has its share.
	opened, err := openers[settings.Type](settings, quiet)
	if err != nil {
		return err
	}
	defer opened.Close()
	data, metadata, err := opened.Columns(ctx)
	if err != nil {
		return err
	}
	if err := opened.Resume(ctx, source.Start{Wanted: choose(data, metadata), Bounded: true}); err != nil {
		return err
	}
	planned, err := opened.Plan(ctx)
	if err != nil || planned.Empty {
		return err
	}
	if planned.Release != nil {
		defer planned.Release()
	}
	reader := planned.NewReader()
	for records, size := 0, 0; records < sampleRecords && size < sampleBytes; {
		more, err := reader.Claim(ctx)
		if !more || err != nil {
			return err
		}
		block, err := reader.Decode(ctx)
		if err != nil {
			return err
		}
		visit(block)
		records, size = records+block.Read, size+column.SizeOf(block.Columns)
	}
	return nil
}

// readRaw gives visit the bytes of each record that is well formed in the format of settings.
func readRaw(ctx context.Context, settings spec.Source, visit func(record []byte)) error {
	settings.Schema = "unused STRING"
	return read(ctx, settings, func(_, metadata []schema.Field) []schema.Field {
		return []schema.Field{metadata[schema.Index(metadata, "_value")]}
	}, func(block *source.Block) {
		for row := range block.Records {
			visit(block.Columns[0].BytesAt(row))
		}
	})
}
