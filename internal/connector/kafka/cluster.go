package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/connector/kafkaclient"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
)

const (
	noEpoch = -1
	// The isolation levels of requests.
	readUncommitted = 0
	readCommitted   = 1
)

// partition is one partition as it was sampled.
type partition struct {
	topic   string
	topicID [16]byte
	id      int32
	leader  int32
	epoch   int32
	// start is its first offset. end is its last stable offset, which open transactions hold back.
	start, end int64
}

// String is Kafka's own name for the partition.
func (p *partition) String() string { return fmt.Sprintf("%s-%d", p.topic, p.id) }

// topicIDText is the id as Kafka's tools print it, or empty if the cluster has no ids.
func (p *partition) topicIDText() string {
	if p.topicID == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(p.topicID[:])
}

// subscribes leaves the sinks' marks out of any pattern.
func (s *kafka) subscribes(topic string) bool {
	if s.pattern == nil {
		return slices.Contains(s.settings.Topics, topic)
	}
	return s.pattern.MatchString(topic) && !strings.HasPrefix(topic, kafkaclient.MarksPrefix)
}

// retry repeats a call while Kafka says that it may yet work, as during a change of leader.
func retry(ctx context.Context, call func() error) error {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := call()
		if failure.IsPermanent(err) || !kerr.IsRetriable(err) || !sleep(ctx, pause) {
			return err
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// ask is retry with a deadline, and with errors that name a setting.
func (s *kafka) ask(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	return s.access.Explain(retry(ctx, func() error { return call(ctx) }))
}

// sample returns the job's partitions in order, with their offsets. It takes two round trips.
func (s *kafka) sample(ctx context.Context) (partitions []*partition, err error) {
	partitions = s.sampleEnds(ctx)
	if partitions != nil {
		return partitions, nil
	}
	err = s.ask(ctx, func(ctx context.Context) error {
		if partitions, err = s.findPartitions(ctx); err != nil {
			return err
		}
		var group errgroup.Group
		group.Go(func() error {
			return s.listOffsets(ctx, partitions, earliest, readCommitted, func(p *partition, offset int64) {
				p.start = offset
			})
		})
		group.Go(func() error {
			return s.listOffsets(ctx, partitions, latest, readCommitted, func(p *partition, offset int64) {
				p.end = offset
			})
		})
		return group.Wait()
	})
	if err == nil {
		s.sampled, s.sampledAt = partitions, time.Now()
	}
	return partitions, err
}

// sampleEnds is sample in one request, for a continuous run that has just made them all. It returns nil if anything
// seems amiss. What it cannot see, the fetch does, since that names the topic's id and the leader's epoch.
func (s *kafka) sampleEnds(ctx context.Context) (partitions []*partition) {
	const recent = 250 * time.Millisecond
	if !s.start.Continuous || time.Since(s.sampledAt) > recent {
		return nil
	}
	for _, p := range s.sampled {
		partitions = append(partitions, new(*p))
	}
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	hasShrunk := false
	err := s.listOffsets(ctx, partitions, latest, readCommitted, func(p *partition, offset int64) {
		p.end, hasShrunk = offset, hasShrunk || offset < p.end
	})
	if err != nil || hasShrunk {
		return nil
	}
	s.sampled = partitions
	return partitions
}

// findPartitions gives a topic that is missing a moment to appear: one just created takes that to reach every broker.
func (s *kafka) findPartitions(ctx context.Context) ([]*partition, error) {
	const looks, pause = 5, 100 * time.Millisecond
	for look := 1; ; look++ {
		partitions, err := s.describe(ctx, s.settings.Topics)
		missing, isMissing := errors.AsType[missingTopic](err)
		if !isMissing {
			return partitions, err
		}
		if look == looks || !sleep(ctx, pause) {
			return nil, s.explainMissing(ctx, string(missing))
		}
	}
}

type missingTopic string

func (m missingTopic) Error() string { return fmt.Sprintf("topic %q does not exist", string(m)) }

func (s *kafka) explainMissing(ctx context.Context, topic string) error {
	if s.at != nil && s.at.Offsets[topic] != nil {
		return failure.Settingf("topics",
			"topic %q was deleted, with any records not yet read; create it again and set "+
				"on_data_loss: skip, or start afresh with `ingest reset`", topic)
	}
	var names []string
	if all, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, s.client); err == nil {
		for _, other := range all.Topics {
			if other.Topic != nil && !other.IsInternal {
				names = append(names, *other.Topic)
			}
		}
	}
	slices.Sort(names)
	return failure.Settingf("topics", "%w%s", missingTopic(topic), suggest.Hint(topic, names))
}

// describe returns the partitions of the named topics, or with none of all that the job subscribes to.
func (s *kafka) describe(ctx context.Context, topics []string) ([]*partition, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return nil, err
	}
	var partitions []*partition
	for _, topic := range response.Topics {
		if topic.Topic == nil || !s.subscribes(*topic.Topic) || topic.IsInternal && s.pattern != nil {
			continue
		}
		switch err := kerr.ErrorForCode(topic.ErrorCode); {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			return nil, missingTopic(*topic.Topic)
		case err != nil:
			return nil, fmt.Errorf("topic %q: %w", *topic.Topic, err)
		}
		for _, found := range topic.Partitions {
			p := &partition{
				topic: *topic.Topic, topicID: topic.TopicID,
				id: found.Partition, leader: found.Leader, epoch: found.LeaderEpoch,
			}
			partitions = append(partitions, p)
			if p.leader < 0 {
				return nil, fmt.Errorf("%s: %w", p, kerr.LeaderNotAvailable)
			}
		}
	}
	slices.SortFunc(partitions, comparePartitions)
	return partitions, nil
}

func comparePartitions(a, b *partition) int {
	return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.id, b.id))
}

// find returns the place of a partition among some that are in order.
func find(partitions []*partition, topic string, id int32) (int, bool) {
	return slices.BinarySearchFunc(partitions, &partition{topic: topic, id: id}, comparePartitions)
}

// eachLeader calls ask for all the leaders at once, each with its own partitions in their order.
func (s *kafka) eachLeader(partitions []*partition, ask func(leader kmsg.Requestor, own []*partition) error) error {
	byLeader := map[int32][]*partition{}
	for _, p := range partitions {
		byLeader[p.leader] = append(byLeader[p.leader], p)
	}
	var group errgroup.Group
	for leader, own := range byLeader {
		group.Go(func() error { return ask(s.client.Broker(int(leader)), own) })
	}
	return group.Wait()
}

func (s *kafka) noteRoundTrip(took time.Duration) {
	if least := s.roundTrip.Load(); least == 0 || int64(took) < least {
		s.roundTrip.Store(int64(took))
	}
}

// listOffsets gives found the offset of each partition at a time, or at earliest or latest. Calls to found do not
// overlap.
func (s *kafka) listOffsets(
	ctx context.Context, partitions []*partition, millis int64, isolation int8, found func(*partition, int64),
) error {
	var mutex sync.Mutex
	return s.eachLeader(partitions, func(leader kmsg.Requestor, own []*partition) error {
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel = isolation
		for i, p := range own {
			if i == 0 || own[i-1].topic != p.topic {
				request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic})
			}
			topic := &request.Topics[len(request.Topics)-1]
			topic.Partitions = append(topic.Partitions,
				kmsg.ListOffsetsRequestTopicPartition{Partition: p.id, CurrentLeaderEpoch: p.epoch, Timestamp: millis,
					MaxNumOffsets: 1})
		}
		asked := time.Now()
		response, err := request.RequestWith(ctx, leader)
		if err != nil {
			return err
		}
		s.noteRoundTrip(time.Since(asked))
		mutex.Lock()
		defer mutex.Unlock()
		answers := 0
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
					return fmt.Errorf("%s-%d: %w", topic.Topic, answer.Partition, err)
				}
				if i, ok := find(own, topic.Topic, answer.Partition); ok {
					found(own[i], answer.Offset)
					answers++
				}
			}
		}
		if answers != len(own) {
			return fmt.Errorf("a broker gave offsets for %d of %d partitions", answers, len(own))
		}
		return nil
	})
}

// offsetsAt returns each partition's first offset at or after a time, or else latest.
func (s *kafka) offsetsAt(ctx context.Context, partitions []*partition, millis int64) (byPartition[int64], error) {
	offsets := byPartition[int64]{}
	return offsets, s.ask(ctx, func(ctx context.Context) error {
		return s.listOffsets(ctx, partitions, millis, readCommitted, offsets.set)
	})
}

// offsetOf returns one partition's earliest or latest offset, open transactions included.
func (s *kafka) offsetOf(ctx context.Context, p *partition, which int64) (offset int64, err error) {
	err = s.ask(ctx, func(ctx context.Context) error {
		return s.listOffsets(ctx, []*partition{p}, which, readUncommitted, func(_ *partition, found int64) {
			offset = found
		})
	})
	return offset, err
}

// epochEnd returns where, in the leader's log, what was written up to an epoch ends. It is negative if that is unknown.
func (s *kafka) epochEnd(ctx context.Context, p *partition, epoch int32) (end int64, err error) {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: p.topic,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: p.id, CurrentLeaderEpoch: p.epoch,
			LeaderEpoch: epoch}},
	}}
	end = -1
	err = s.ask(ctx, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, s.client.Broker(int(p.leader)))
		if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
			return err
		}
		answer := response.Topics[0].Partitions[0]
		end = answer.EndOffset
		return kerr.ErrorForCode(answer.ErrorCode)
	})
	return end, err
}
