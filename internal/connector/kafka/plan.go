package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"math"

	"lakehouse.example/ingest/internal/connector/source"
)

func (s *kafka) Plan(ctx context.Context) (*source.Range, error) {
	partitions, err := s.sample(ctx)
	if err != nil {
		return nil, err
	}
	next := &source.Range{}
	if s.at == nil {
		if s.at, err = s.resolveStart(ctx, partitions); err != nil {
			return nil, err
		}
		next.Pinned = s.first.millis != earliest
		if len(partitions) == 0 {
			s.log.Warn("no topic matches yet; the pattern must match a whole name", "topic_pattern",
				s.settings.TopicPattern)
		}
	}
	s.forgiveLossPastUntil(partitions)
	skipped, err := s.reconcile(ctx, partitions)
	if err != nil {
		return nil, err
	}
	if next.Start, err = json.Marshal(s.at); err != nil {
		return nil, err
	}
	ends := byPartition[int64]{}
	for _, p := range partitions {
		ends.set(p, p.end)
	}
	if next.Latest, err = json.Marshal(ends); err != nil {
		return nil, err
	}
	segments := s.cut(partitions, next)
	s.fetcher = newFetcher(s, segments, s.format.NewBatch(s.start.Wanted, s.fresh))
	s.fetcher.partitions = len(partitions)
	next.NewReader, next.Release = s.fetcher.newReader, s.fetcher.close
	next.Empty, next.Pinned = len(segments) == 0, next.Pinned || skipped
	s.fresh = s.fresh && next.Empty
	next.End, err = json.Marshal(s.at)
	return next, err
}

// cut takes each partition's share of the batch, moves the position past it, and notes in next what it leaves.
func (s *kafka) cut(partitions []*partition, next *source.Range) (segments []*segment) {
	backlogs := s.backlogs(partitions)
	limit := int64(cmp.Or(s.settings.MaxRecordsPerBatch, defaultMaxRecords))
	if s.start.Unlimited {
		limit = math.MaxInt64
	}
	for i, taken := range share(backlogs, limit) {
		p := partitions[i]
		if p.start > 0 {
			next.Trimmed = append(next.Trimmed, p.String())
		}
		if left := backlogs[i] - taken; left > 0 {
			next.Behind, next.Backlog = append(next.Behind, p.String()), next.Backlog+left
		}
		from, _ := s.at.Offsets.get(p)
		if taken > 0 {
			segments = append(segments, &segment{partition: p, next: from, stop: from + taken})
			s.at.moveTo(p, from+taken)
			next.Work += taken
		}
	}
	next.WorkAfter = next.Backlog
	return segments
}

// backlogs counts the offsets that wait in each partition.
func (s *kafka) backlogs(partitions []*partition) []int64 {
	if s.start.Bounded && s.bounds == nil {
		s.bounds = byPartition[int64]{}
		for _, p := range partitions {
			s.bounds.set(p, p.end)
		}
	}
	backlogs := make([]int64, len(partitions))
	for i, p := range partitions {
		end := s.within(p, p.end)
		bound, _ := s.bounds.get(p)
		if s.start.Bounded {
			end = min(end, bound)
		}
		from, _ := s.at.Offsets.get(p)
		backlogs[i] = max(end-from, 0)
	}
	return backlogs
}

// share divides limit in proportion to the backlogs, so that partitions cover
// about the same stretch of time. As in Spark, each that has any gets at least one.
func share(backlogs []int64, limit int64) []int64 {
	var total float64
	for _, backlog := range backlogs {
		total += float64(backlog)
	}
	if total <= float64(limit) {
		return backlogs
	}
	shares := make([]int64, len(backlogs))
	for i, backlog := range backlogs {
		shares[i] = min(max(int64(float64(limit)*float64(backlog)/total), 1), backlog)
	}
	return shares
}
