package kafka

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/datetime"
)

// byPartition is keyed by topic, then partition. As JSON it is Spark's {"topic":{"0":123}}.
type byPartition[T any] map[string]map[int32]T

func (m byPartition[T]) get(p *partition) (T, bool) {
	value, ok := m[p.topic][p.id]
	return value, ok
}

func (m byPartition[T]) set(p *partition, value T) {
	if m[p.topic] == nil {
		m[p.topic] = map[int32]T{}
	}
	m[p.topic][p.id] = value
}

// position is the source's offset.
type position struct {
	// Offsets are the next to read.
	Offsets byPartition[int64] `json:"offsets"`
	// TopicIDs show when a topic was deleted and created again. Old brokers have none.
	TopicIDs map[string]string `json:"topic_ids,omitempty"`
	// Epochs are those of the leaders that reported the offsets. They show when a log was cut back.
	Epochs byPartition[int32] `json:"epochs,omitempty"`
	// Deleted are topics whose loss the job has gone past. Their offsets stay until a topic
	// of that name has another id, since a broker that is behind also calls a topic unknown.
	Deleted map[string]bool `json:"deleted,omitempty"`
}

func newPosition() *position {
	return &position{
		Offsets: byPartition[int64]{}, TopicIDs: map[string]string{}, Epochs: byPartition[int32]{},
		Deleted: map[string]bool{},
	}
}

func (at *position) moveTo(p *partition, offset int64) {
	at.Offsets.set(p, offset)
	if p.epoch != noEpoch {
		at.Epochs.set(p, p.epoch)
	}
	if id := p.topicIDText(); id != "" {
		at.TopicIDs[p.topic] = id
	}
}

func (at *position) forget(topic string) {
	delete(at.Offsets, topic)
	delete(at.TopicIDs, topic)
	delete(at.Epochs, topic)
	delete(at.Deleted, topic)
}

// Kafka's, and Spark's, stand-ins for an offset or a time.
const (
	latest   = -1
	earliest = -2
)

// start is where a new job begins: at offsets if there are any, and else at a time.
type start struct {
	offsets byPartition[int64]
	// millis may also be earliest or latest.
	millis int64
}

func parseStart(text string, zone *time.Location) (start, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "" || strings.EqualFold(text, "earliest"):
		return start{millis: earliest}, nil
	case strings.EqualFold(text, "latest"):
		return start{millis: latest}, nil
	case text[0] == '{':
		if offsets, ok := parseOffsets(text); ok {
			return start{offsets: offsets}, nil
		}
	default:
		millis, err := strconv.ParseInt(text, 10, 64)
		isNumber := err == nil
		if isNumber && millis > 0 && len(text) == len("1709978400000") {
			return start{millis: millis}, nil
		}
		if micros, ok := datetime.ParseTimestamp([]byte(text), zone); ok && !isNumber {
			return start{millis: max(micros/datetime.MicrosPerMilli, 0)}, nil
		}
	}
	return start{}, failure.Settingf("start", `start is earliest, latest, a time such as 2024-03-09T10:00:00Z, `+
		`epoch milliseconds, or offsets such as {"orders": {"0": 23, "1": -2}}; not %q`, text)
}

// parseOffsets also takes numbers in quotes, which is how a variable brings them.
func parseOffsets(text string) (byPartition[int64], bool) {
	var written byPartition[json.Number]
	if json.Unmarshal([]byte(text), &written) != nil {
		return nil, false
	}
	offsets := byPartition[int64]{}
	for topic, numbers := range written {
		for id, number := range numbers {
			offset, err := number.Int64()
			if err != nil {
				return nil, false
			}
			offsets.set(&partition{topic: topic, id: id}, offset)
		}
	}
	return offsets, len(offsets) > 0
}

// resolveStart returns a new job's position.
func (s *kafka) resolveStart(ctx context.Context, partitions []*partition) (*position, error) {
	offsets := s.first.offsets
	if offsets != nil {
		if err := checkCovers(offsets, partitions); err != nil {
			return nil, err
		}
	} else if s.first.millis >= 0 {
		var err error
		if offsets, err = s.offsetsAt(ctx, partitions, s.first.millis); err != nil {
			return nil, err
		}
	}
	at := newPosition()
	for _, p := range partitions {
		offset, given := offsets.get(p)
		if !given {
			offset = s.first.millis
		}
		switch {
		case offset == earliest:
			offset = p.start
		case offset == latest: // Also the answer for a time that no record has reached.
			offset = p.end
		case s.first.offsets != nil && (offset < p.start || offset > p.end) && !s.skipsLoss():
			return nil, failure.Settingf("start", "start has offset %d for %s, which holds offsets %d to %d; "+
				"use -2 for its earliest or -1 for its latest, or set on_data_loss: skip", offset, p, p.start, p.end)
		}
		at.moveTo(p, offset)
	}
	return at, nil
}

// checkCovers requires, as Spark does, an offset for each partition and for nothing else.
func checkCovers(offsets byPartition[int64], partitions []*partition) error {
	for topic, ids := range offsets {
		for id := range ids {
			if _, exists := find(partitions, topic, id); !exists {
				return failure.Settingf("start",
					"start names partition %d of %q, which the job's topics do not have", id, topic)
			}
		}
	}
	for _, p := range partitions {
		offset, ok := offsets.get(p)
		if !ok || offset < earliest {
			return failure.Settingf("start",
				"start has no offset for %s; give one, or -2 for its earliest or -1 for its latest", p)
		}
	}
	return nil
}
