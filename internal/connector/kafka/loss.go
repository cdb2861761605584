package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"lakehouse.example/ingest/internal/report/failure"
)

func (s *kafka) skipsLoss() bool { return s.settings.OnDataLoss == "skip" }

// lost stops the job, unless it is set to go on.
func (s *kafka) lost(format string, args ...any) error {
	what := fmt.Sprintf(format, args...)
	if !s.skipsLoss() {
		return failure.Permanentf("%s; set on_data_loss: skip to go on with what is there, "+
			"or start afresh with `ingest reset`", what)
	}
	s.log.Warn(what + "; going on, since on_data_loss is skip")
	return nil
}

func (s *kafka) lostToRetention(p *partition, from, to int64) error {
	return s.lost("offsets %d to %d of %s (up to %d records) were deleted before they were read",
		from, to-1, p, to-from)
}

// reconcile makes the position fit the partitions as they now are. It reports whether it skipped a loss.
func (s *kafka) reconcile(ctx context.Context, partitions []*partition) (skipped bool, err error) {
	if skipped, err = s.reconcileTopics(ctx, partitions); err != nil {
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
		skipped = skipped || kept != offset
		if !placed || kept != offset {
			s.at.moveTo(p, kept)
		}
	}
	return skipped, nil
}

// reconcileTopics looks for each topic that the job has read. It reports whether it skipped a loss.
func (s *kafka) reconcileTopics(ctx context.Context, partitions []*partition) (skipped bool, err error) {
	for _, topic := range slices.Sorted(maps.Keys(s.at.Offsets)) {
		var isLost bool
		switch first, isListed := find(partitions, topic, 0); {
		case !s.subscribes(topic):
		case isListed:
			isLost, err = s.checkListed(partitions[first])
		case !s.at.Deleted[topic]:
			isLost, err = s.checkUnlisted(ctx, topic)
		}
		if err != nil {
			return false, err
		}
		skipped = skipped || isLost
	}
	return skipped, nil
}

// checkListed starts a topic over if it is not the one that was read.
func (s *kafka) checkListed(p *partition) (isLost bool, err error) {
	was, is := s.at.TopicIDs[p.topic], p.topicIDText()
	delete(s.hidden, p.topic)
	if was == "" || is == "" || was == is {
		delete(s.at.Deleted, p.topic)
		return false, nil
	}
	if !s.at.Deleted[p.topic] {
		err := s.lost("topic %q was deleted and created again (its id was %s and is %s), "+
			"so any records after %s are gone", p.topic, was, is, s.describeOffsets(p.topic))
		if err != nil {
			return false, err
		}
	}
	s.forget(p.topic)
	return true, nil
}

// checkUnlisted asks for a topic by name, since a listing leaves out those that an ACL hides as it does deleted ones.
func (s *kafka) checkUnlisted(ctx context.Context, topic string) (isLost bool, err error) {
	var answer error
	err = s.ask(ctx, func(ctx context.Context) error {
		_, answer = s.describe(ctx, []string{topic})
		if errors.Is(answer, missingTopic(topic)) || errors.Is(answer, kerr.TopicAuthorizationFailed) {
			return nil
		}
		return answer
	})
	switch {
	case err != nil || answer == nil:
		return false, err
	case errors.Is(answer, kerr.TopicAuthorizationFailed):
		return false, s.passHidden(topic)
	}
	if err := s.lost("topic %q was deleted, with any records after %s", topic, s.describeOffsets(topic)); err != nil {
		return false, err
	}
	s.at.Deleted[topic] = true
	if s.at.TopicIDs[topic] == "" {
		s.forget(topic) // Without an id, nothing would tell a new topic of its name from this one.
	}
	return true, nil
}

// passHidden stops the job at a topic that it may not see, unless it is set to go on. The topic's offsets stay.
func (s *kafka) passHidden(topic string) error {
	what := fmt.Sprintf("the cluster's ACLs hide topic %q, which the job has read up to %s",
		topic, s.describeOffsets(topic))
	if !s.skipsLoss() {
		return failure.Settingf("topic_pattern", "%s; grant this user Describe and Read on it, "+
			"or change topic_pattern to leave it out", what)
	}
	if !s.hidden[topic] {
		s.log.Warn(what + "; it is read from there once this user has Describe and Read on it again")
	}
	s.hidden[topic] = true
	return nil
}

func (s *kafka) forget(topic string) {
	s.at.forget(topic)
	delete(s.checkedEpochs, topic)
	delete(s.bounds, topic)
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
	err = s.lost("%s was cut back to offset %d, and the job is at offset %d: "+
		"the topic was created again, or a broker lost records", p, intact, offset)
	if p.topicIDText() == "" && intact >= p.end {
		return p.start, err // Without ids, a new topic is the likelier cause.
	}
	return max(intact, p.start), err
}

// intactUpTo returns how far towards offset the log is the one that was read.
func (s *kafka) intactUpTo(ctx context.Context, p *partition, offset int64) (int64, error) {
	read, hasEpoch := s.at.Epochs.get(p)
	checked, ok := s.checkedEpochs.get(p)
	if hasEpoch && p.epoch > read && (!ok || checked != p.epoch) {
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
