package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/connector/delta"
	"lakehouse.example/ingest/internal/connector/files"
	"lakehouse.example/ingest/internal/connector/kafka"
	"lakehouse.example/ingest/internal/connector/rate"
	"lakehouse.example/ingest/internal/connector/socket"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/spec/lineage"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

// openers holds each type of source by its name in the job file.
var openers = map[string]func(spec.Source, source.Env) (source.Source, error){
	"delta": delta.Open, "files": files.Open, "kafka": kafka.Open, "rate": rate.Open, "socket": socket.Open,
}

// Earliest is the start at a source's oldest record.
const Earliest = "earliest"

func (p *Pipeline) open(
	ctx context.Context, settings spec.Source, log *slog.Logger,
) (source.Source, plan.Table, error) {
	opened, err := p.Opener(settings)(settings, source.Env{Zone: p.Job.Timezone, Log: log})
	if err != nil {
		return nil, plan.Table{}, err
	}
	var table plan.Table
	if table.Data, table.Metadata, err = opened.Columns(ctx); err != nil {
		opened.Close()
		return nil, plan.Table{}, err
	}
	return opened, table, nil
}

// OpenSource opens a source anew with the given settings, since it resumes only once.
func (p *Pipeline) OpenSource(ctx context.Context, s *Source, settings spec.Source) error {
	opened, table, err := p.open(ctx, settings, p.LogOf(s))
	if err != nil {
		return p.Job.Blame(s.Key, err)
	}
	if s.Input != nil {
		s.Input.Close()
	}
	if s.Table.Unknown {
		s.Table = table
	}
	s.Input = opened
	return nil
}

// LogOf returns the log for what concerns one source.
func (p *Pipeline) LogOf(s *Source) *slog.Logger {
	if len(p.Sources) == 1 {
		return p.Log
	}
	return p.Log.With("source", s.Name)
}

// TableOf returns the columns of a source or a lookup with the given settings.
func (p *Pipeline) TableOf(ctx context.Context, settings spec.Source) (plan.Table, error) {
	opened, table, err := p.open(ctx, settings, p.Log)
	if err == nil {
		opened.Close()
	}
	return table, err
}

// SourcesOf returns those that any of the outputs reads, in the job file's order.
func SourcesOf(outputs []*Output) (sources []*Source) {
	for _, o := range outputs {
		sources = append(sources, o.Sources...)
	}
	slices.SortFunc(sources, func(a, b *Source) int { return a.Index - b.Index })
	return slices.Compact(sources)
}

// LookupsFirst returns sources in the order of reading, in which a batch's changes of lookups precede its streams.
func LookupsFirst(sources []*Source) []*Source {
	isLookup := func(s *Source) bool { return s.IsLookup }
	streams := slices.DeleteFunc(slices.Clone(sources), isLookup)
	return append(slices.DeleteFunc(slices.Clone(sources), func(s *Source) bool { return !s.IsLookup }), streams...)
}

// Position is where a reading of a source goes on. The zero Position is the source's own start.
type Position struct {
	// Start replaces the source's own start if there is no End.
	Start string
	End   json.RawMessage
	Seen  []string
}

// Resume points a source that has just been opened with the given settings at the input after from.
func (p *Pipeline) Resume(ctx context.Context, s *Source, settings spec.Source, from Position, how source.Start) error {
	if from.End == nil && from.Start != "" {
		if err := p.OpenSource(ctx, s, withStart(settings, from.Start)); err != nil {
			return err
		}
	}
	how.Offset, how.Seen = from.End, from.Seen
	return p.Job.Blame(s.Key, s.Input.Resume(ctx, how))
}

// Peek opens a source anew, and plans the input after from up to what is there now. Release the range when done.
func (p *Pipeline) Peek(
	ctx context.Context, s *Source, settings spec.Source, from Position, how source.Start,
) (*source.Range, error) {
	if from.End == nil && from.Start != "" {
		settings, from.Start = withStart(settings, from.Start), ""
	}
	if err := p.OpenSource(ctx, s, settings); err != nil {
		return nil, err
	}
	how.Bounded = true
	if err := p.Resume(ctx, s, settings, from, how); err != nil {
		return nil, err
	}
	input, err := s.Input.Plan(ctx)
	return input, p.Job.Blame(s.Key, err)
}

// withStart returns a source's settings with another place to start.
func withStart(s spec.Source, start string) spec.Source {
	s.Start, s.StartingVersion, s.StartingTimestamp = "", "", ""
	_, notNumber := strconv.ParseInt(start, 10, 64)
	switch {
	case start == Earliest && s.Type != "kafka":
	case s.Type != "delta":
		s.Start = spec.Text(start)
	case notNumber == nil:
		s.StartingVersion = start
	default:
		s.StartingTimestamp = start
	}
	return s
}

// Release frees a range, which may be nil.
func Release(input *source.Range) {
	if input != nil && input.Release != nil {
		input.Release()
	}
}

// DatingOf returns the settings that give a source's records their event time.
func (p *Pipeline) DatingOf(s *Source) lineage.Dating {
	return lineage.DatingOf(s.Source.Source, s.Watermark, p.Job.Timezone, p.Job.Redact)
}

// CanReplay is false for the sources that have no past.
func (s *Source) CanReplay() bool { return s.Type != "rate" && s.Type != "socket" && s.Type != "go" }

// Wanted returns the columns that any of the outputs reads of the source, with the fields of structs that any reads.
func (s *Source) Wanted(outputs []*Output) []schema.Field {
	var read [][]schema.Field
	for _, o := range outputs {
		for _, scan := range o.Plan.Scans {
			if scan.Source == s.Name {
				read = append(read, scan.Fields)
			}
		}
	}
	return unionOf(slices.Concat(s.Table.Data, s.Table.Metadata), read)
}

// unionOf returns as much of the declared fields as any of the parts has.
func unionOf(declared []schema.Field, parts [][]schema.Field) (union []schema.Field) {
	if len(parts) == 1 {
		return parts[0]
	}
	children := map[string][][]schema.Field{}
	for _, part := range parts {
		for _, field := range part {
			children[field.Name] = append(children[field.Name], field.Type.Fields)
		}
	}
	for _, field := range declared {
		if children[field.Name] == nil {
			continue
		}
		if field.Type.Kind == schema.Struct {
			field.Type = schema.StructOf(unionOf(field.Type.Fields, children[field.Name])...)
		}
		// A column of the data hides metadata of its name.
		union, children[field.Name] = append(union, field), nil
	}
	return union
}

// DescribeSource names a source without its servers, which may change, or any secret.
func DescribeSource(s spec.Source) string {
	switch {
	case s.TopicPattern != "":
		return fmt.Sprintf("kafka[%s]", s.TopicPattern)
	case s.Type == "kafka":
		return fmt.Sprintf("kafka[%s]", strings.Join(slices.Sorted(slices.Values(s.Topics)), ", "))
	case s.Type == "go":
		return fmt.Sprintf("go[%s]", strings.ToLower(s.Function))
	case s.Path != "":
		return fmt.Sprintf("%s[%s]", s.Type, s.Path)
	default:
		return s.Type
	}
}

// Describe is DescribeSource.
func (s *Source) Describe() string { return DescribeSource(s.Source.Source) }

func placeOfSource(j *job.Job, s spec.Source) record.Place {
	moved := s
	moved.Path = fromCheckpoint(j, s.Path)
	return record.Place{DescribeSource(s), DescribeSource(moved)}
}

// fromCheckpoint returns a local path as seen from the checkpoint, so that the two can move together.
func fromCheckpoint(j *job.Job, path string) string {
	if path == "" || storage.IsCloud(path) || storage.IsCloud(j.Checkpoint) {
		return path
	}
	relative, err := filepath.Rel(j.Checkpoint, path)
	if err != nil {
		return path
	}
	return relative
}
