package kafka

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
)

const markVersion = 1

// storedMark is a message in partition 0 of the marks' topic. Its key is the job's name.
type storedMark struct {
	Version int `json:"version"`
	// TopicID voids the mark once the output's topic has been deleted.
	TopicID string `json:"topicId"`
	sink.Mark
}

func (k *kafka) markRecord(topicID string, mark sink.Mark) *kgo.Record {
	value, _ := json.Marshal(storedMark{markVersion, topicID, mark}) // It always marshals.
	return &kgo.Record{Topic: k.marksTopic(), Key: []byte(k.Job), Value: value}
}

// readMarks returns the committed mark of each job that has written the topic.
func (k *kafka) readMarks(ctx context.Context) (found topics, marks map[string]sink.Mark, err error) {
	err = k.step(ctx, func(ctx context.Context) error {
		found, err = k.findTopics(ctx)
		if err != nil || found.id == "" || found.marksID == "" {
			return err
		}
		if k.marks == nil || k.marks.id != found.marksID {
			if err := k.openMarks(ctx, found.marksID); err != nil {
				return err
			}
		}
		err := k.marks.catchUp(ctx, k.admin)
		marks = k.marks.of(found.id)
		return err
	})
	return found, marks, err
}

// markReader follows the marks' topic. It reads uncommitted and settles
// transactions itself: a committed reader would stop at one that a crash left
// open, and miss the marks that other jobs have committed behind it.
type markReader struct {
	client    *kgo.Client
	topic, id string
	next      int64
	committed map[string]storedMark
	// open holds, by producer, the mark of a transaction that has not ended.
	open map[int64]*kgo.Record
}

func (k *kafka) openMarks(ctx context.Context, id string) error {
	k.closeMarks()
	topic := k.marksTopic()
	client, err := k.newClient(ctx, kgo.KeepControlRecords(), kgo.FetchIsolationLevel(kgo.ReadUncommitted()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}))
	if err == nil {
		k.marks = &markReader{
			client: client, topic: topic, id: id, committed: map[string]storedMark{}, open: map[int64]*kgo.Record{},
		}
	}
	return err
}

func (k *kafka) closeMarks() {
	if k.marks != nil {
		k.marks.client.Close()
		k.marks = nil
	}
}

// catchUp reads to the topic's present end.
func (r *markReader) catchUp(ctx context.Context, admin *kadm.Client) error {
	ends, err := admin.ListEndOffsets(ctx, r.topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return err
	}
	end, ok := ends.Lookup(r.topic, 0)
	if !ok {
		return errNotYet
	}
	for r.next < end.Offset {
		fetches := r.client.PollFetches(ctx)
		for record := range fetches.RecordsAll() {
			if err := r.take(record); err != nil {
				return err
			}
			r.next = record.Offset + 1
		}
		if err := fetches.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (r *markReader) take(record *kgo.Record) error {
	const commitMarker = "\x00\x00\x00\x01"
	switch {
	case record.Attrs.IsControl():
		mark := r.open[record.ProducerID]
		delete(r.open, record.ProducerID)
		if mark == nil || string(record.Key) != commitMarker {
			return nil
		}
		record = mark
	case record.Attrs.IsTransactional():
		r.open[record.ProducerID] = record
		return nil
	}
	var mark storedMark
	if record.Value == nil {
		delete(r.committed, string(record.Key))
		return nil
	}
	err := json.Unmarshal(record.Value, &mark)
	if err != nil || mark.Version != markVersion {
		return failure.Permanentf("offset %d of topic %s is not a mark that this ingest can read; "+
			"run a newer version, or delete that topic and run `ingest reset`", record.Offset, r.topic)
	}
	r.committed[string(record.Key)] = mark
	return nil
}

// of returns the marks for the topic with the given id.
func (r *markReader) of(topicID string) map[string]sink.Mark {
	marks := map[string]sink.Mark{}
	for job, mark := range r.committed {
		if mark.TopicID == topicID {
			marks[job] = mark.Mark
		}
	}
	return marks
}
