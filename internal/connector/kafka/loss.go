package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/report/failure"
)

func (s *kafka) skipsLoss() bool { return s.settings.OnDataLoss == "skip" }

// lost stops the job, unless it is set to go on.
func (s *kafka) lost(format string, args ...any) error {
	what := fmt.Sprintf(format, args...)
	if !s.skipsLoss() {
		return failure.Permanentf("%s; set on_data_loss: skip to go on with what is there, or start afresh with `ingest reset`", what)
	}
	s.log.Warn(what + "; going on, since on_data_loss is skip")
	return nil
}

func (s *kafka) lostToRetention(p *partition, from, to int64) error {
	return s.lost("offsets %d to %d of %s (up to %d records) were deleted before they were read", from, to-1, p, to-from)
}

// reconcile makes the position fit the partitions as they now are. It reports whether it skipped a loss.
func (s *kafka) reconcile(ctx context.Context, partitions []*partition) (skipped bool, err error) {
	if skipped, err = s.forgetLostTopics(partitions); err != nil {
		return false, err
	}
	known := maps.Clone(s.at.Offsets)
	for _, p := range partitions {
		// A partition that was added to a known topic is owed from offset 0.
		offset, placed := s.at.Offsets.get(p)
		if known[p.topic] == nil {
			offset = p.start
		}
		kept, err := s.surviving(ctx, p, offset)
		if err != nil {
			return false, err
		}
		if skipped = skipped || kept != offset; !placed || kept != offset {
			s.at.moveTo(p, kept)
		}
	}
	return skipped, nil
}

// forgetLostTopics drops those that were deleted, whether or not they were then created again.
func (s *kafka) forgetLostTopics(partitions []*partition) (forgot bool, err error) {
	for _, topic := range slices.Sorted(maps.Keys(s.at.Offsets)) {
		first, exists := find(partitions, topic, 0)
		switch was := s.at.TopicIDs[topic]; {
		case !s.subscribes(topic):
			continue
		case !exists:
			err = s.lost("topic %q was deleted, with any records after %s", topic, s.describeOffsets(topic))
		case was != "" && partitions[first].topicIDText() != "" && partitions[first].topicIDText() != was:
			err = s.lost("topic %q was deleted and created again (its id was %s and is %s), so any records after %s are gone",
				topic, was, partitions[first].topicIDText(), s.describeOffsets(topic))
		default:
			continue
		}
		if err != nil {
			return false, err
		}
		s.at.forget(topic)
		delete(s.checkedEpochs, topic)
		delete(s.bounds, topic)
		forgot = true
	}
	return forgot, nil
}

func (s *kafka) describeOffsets(topic string) string {
	const longestList = 8
	offsets := s.at.Offsets[topic]
	var parts []string
	for _, id := range slices.Sorted(maps.Keys(offsets)) {
		if len(parts) == longestList {
			return strings.Join(parts, ", ") + " and so on"
		}
		parts = append(parts, fmt.Sprintf("offset %d of partition %d", offsets[id], id))
	}
	return strings.Join(parts, ", ")
}

// surviving returns offset if the log still goes on from there, and else where to go on.
func (s *kafka) surviving(ctx context.Context, p *partition, offset int64) (int64, error) {
	if offset < p.start {
		return p.start, s.lostToRetention(p, offset, p.start)
	}
	intact, err := s.intactUpTo(ctx, p, offset)
	if err != nil || intact >= offset {
		return offset, err
	}
	err = s.lost("%s was cut back to offset %d, and the job is at offset %d: the topic was created again, or a broker lost records",
		p, intact, offset)
	if p.topicIDText() == "" && intact >= p.end {
		return p.start, err // Without ids, a new topic is the likelier cause.
	}
	return max(intact, p.start), err
}

// intactUpTo returns how far towards offset the log is the one that was read.
func (s *kafka) intactUpTo(ctx context.Context, p *partition, offset int64) (int64, error) {
	read, hasEpoch := s.at.Epochs.get(p)
	if checked, ok := s.checkedEpochs.get(p); hasEpoch && p.epoch > read && (!ok || checked != p.epoch) {
		end, err := s.epochEnd(ctx, p, read)
		if err != nil || end >= 0 && end < offset {
			return end, err
		}
		s.checkedEpochs.set(p, p.epoch)
	}
	if offset > p.end {
		return s.offsetOf(ctx, p, latest)
	}
	return offset, nil
}
