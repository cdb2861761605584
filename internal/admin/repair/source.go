// Package repair works out what a command that replaces rows would lose, double or bring back.
//
// It reads a source without the job's query: [Source.Survey] finds the records of a range of event time, what is
// missing of those that the job read, and which of them the job dropped as repeats. [Backfill] and [Rebuild] weigh
// that against what the sink holds.
package repair

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/spec/lineage"
	"lakehouse.example/ingest/internal/value/schema"
)

// Source is a job's source, which can be read from its oldest record any number of times.
type Source struct {
	Settings  spec.Source
	Zone      *time.Location
	Watermark *spec.Watermark
	Dedupe    []string
	// Functions are the job's own, which the event time and Dedupe may call.
	Functions map[string]*expr.OwnFunction
	// Dating is the job's as its checkpoint would store it.
	Dating  lineage.Dating
	Open    func(spec.Source, source.Env) (source.Source, error)
	Workers int
	// Reading follows each pass, for a progress bar. It may be nil.
	Reading func(records, done, total int64)

	// snapshot is where the first pass over a Delta table began. The others read the same files.
	snapshot json.RawMessage
}

// opened is a source that has been asked for its columns.
type opened struct {
	source.Source
	fields []schema.Field
}

// open keeps quiet, since each pass would repeat the warnings of the job's own runs.
func (s *Source) open(ctx context.Context, settings spec.Source, zone *time.Location) (*opened, error) {
	settings.Start, settings.StartingVersion, settings.StartingTimestamp = "", "", ""
	if settings.Type == "delta" {
		// Commits since the snapshot are read too, and none of their rows is chosen.
		settings.IgnoreChanges = false
		settings.SkipChangeCommits = true
		settings.OnDataLoss = "skip"
	}
	input, err := s.Open(settings, source.Env{Zone: zone, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	data, metadata, err := input.Columns(ctx)
	if err != nil {
		input.Close()
		return nil, err
	}
	return &opened{input, slices.Concat(data, metadata)}, nil
}

// plan returns all that the source holds. Releasing the range closes the source, as does an error.
func (s *Source) plan(ctx context.Context, input *opened, wanted []schema.Field) (*source.Range, error) {
	var all *source.Range
	err := input.Resume(ctx, source.Start{Offset: s.snapshot, Wanted: wanted, Bounded: true, Unlimited: true})
	if err == nil {
		all, err = input.Plan(ctx)
	}
	if err != nil {
		input.Close()
		return nil, err
	}
	if s.Settings.Type == "delta" {
		s.snapshot = all.Start
	}
	release := all.Release
	all.Release = func() {
		if release != nil {
			release()
		}
		input.Close()
	}
	return all, nil
}

// Read returns all that the source holds. Release the range when done.
func (s *Source) Read(ctx context.Context, wanted []schema.Field) (*source.Range, error) {
	input, err := s.open(ctx, s.Settings, s.Zone)
	if err != nil {
		return nil, err
	}
	return s.plan(ctx, input, wanted)
}
