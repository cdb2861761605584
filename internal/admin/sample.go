package admin

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

var errEnough = errors.New("the sample is complete")

// feedSample runs about so many records after from through an engine of one worker, with a share from each
// partition. enter sees each block first, and may be nil.
func feedSample(
	ctx context.Context, engine *pipeline.Engine, s *pipeline.Source, from pipeline.Position, records int,
	tally *pipeline.Tally, enter func(*source.Block),
) error {
	p, settings := engine.Pipeline, withBatchLimits(s.Source.Source, records, 0)
	input, err := p.Peek(ctx, s, settings, from, source.Start{Wanted: engine.Wanted(s)})
	if err != nil {
		return err
	}
	defer pipeline.Release(input)
	feeder := engine.Feeders(s)[0]
	defer tally.Add(feeder)
	sequence, read := int64(-1), 0
	err = pipeline.EachBlock(ctx, input, func(block *source.Block, reader source.Reader) error {
		sequence, read = sequence+1, read+block.Read
		if enter != nil {
			enter(block)
		}
		err := feeder.Feed(ctx, sequence, block, reader)
		if err == nil && read >= records && s.Type != "kafka" {
			return errEnough
		}
		return err
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return p.Job.Blame(s.Key, err)
}

// withBatchLimits replaces a source's limits on a batch. Zero files is no limit.
func withBatchLimits(s spec.Source, records, files int) spec.Source {
	s.MaxRecordsPerBatch, s.MaxFilesPerBatch = records, files
	return s
}

// peekNewest plans the last file of a source, the last records of each partition, or the last commits of a table.
func peekNewest(
	ctx context.Context, p *pipeline.Pipeline, s *pipeline.Source, wanted []schema.Field,
) (*source.Range, error) {
	const recordsOfPartition, commits = 200, 3
	settings, how := s.Source.Source, source.Start{Wanted: wanted, Unlimited: true}
	settings.OrderedNames = false // The range then lists its files.
	all, err := p.Peek(ctx, s, settings, fromEarliest, how)
	if err != nil || all.Empty {
		return all, err
	}
	pipeline.Release(all)
	from := fromEarliest
	switch s.Type {
	case "files":
		from.Seen = all.Seen[:len(all.Seen)-1]
	case "kafka":
		offsets := parseOffsets(all.End)
		first := parseOffsets(all.Start)
		for topic, partitions := range offsets {
			for id, end := range partitions {
				partitions[id] = max(end-recordsOfPartition, first[topic][id])
			}
		}
		start, _ := json.Marshal(offsets) // It holds only numbers and text.
		from.Start = string(start)
	case "delta":
		var end struct{ Version int64 }
		if err := json.Unmarshal(all.End, &end); err != nil {
			return nil, err
		}
		from.Start = strconv.FormatInt(max(end.Version-commits, 0), 10)
		settings.IgnoreChanges = false
		settings.SkipChangeCommits = true
		settings.OnDataLoss = "skip"
	}
	newest, err := p.Peek(ctx, s, settings, from, how)
	if s.Type == "delta" && failure.IsPermanent(err) {
		return &source.Range{Empty: true}, nil // The log may no longer have those commits.
	}
	return newest, err
}

// parseOffsets returns a Kafka position by topic and partition.
func parseOffsets(position json.RawMessage) (topics map[string]map[string]int64) {
	_ = json.Unmarshal(progress.SparkOffset(position), &topics) // A new job has none.
	return topics
}
