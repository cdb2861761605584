package kafka

import (
	"encoding/json"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/report/failure"
)

// parseUntil returns nil for a reading that has no end.
func parseUntil(place *source.Place) (*position, error) {
	if place == nil {
		return nil, nil
	}
	until := newPosition()
	if place.Offset == nil {
		return until, nil
	}
	if err := json.Unmarshal(place.Offset, until); err != nil {
		return nil, failure.Permanentf("the position to read up to is not that of a kafka source: %w", err)
	}
	return until, nil
}

// within caps one of a partition's offsets at Start.Until. A topic that was created again has nothing before that.
func (s *kafka) within(p *partition, offset int64) int64 {
	if s.until == nil {
		return offset
	}
	was, is := s.until.TopicIDs[p.topic], p.topicIDText()
	if was != "" && is != "" && was != is {
		return 0
	}
	stop, _ := s.until.Offsets.get(p)
	return min(offset, stop)
}

// forgiveLossPastUntil keeps the deletion of records that this reading would never take from counting as a loss.
func (s *kafka) forgiveLossPastUntil(partitions []*partition) {
	for _, p := range partitions {
		p.start = s.within(p, p.start)
	}
}
