package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/report/failure"
)

const (
	// A piece ends with the record batch that takes it past either of these.
	pieceBytes   = 512 << 10
	pieceRecords = 4096
	piecesAhead  = 8

	// These bound what one fetch asks of a partition. Kafka still sends a larger record batch whole.
	leastFetch = 32 << 10
	mostFetch  = 2 << 20
	// A distant broker is asked for that much for each nearTrip that it takes to answer, up to mostReach times.
	nearTrip  = 3 * time.Millisecond
	mostReach = 8
	// fetchAhead bounds what is fetched of partitions whose turn has not come.
	fetchAhead = 8 << 20
	// fetchWait is spent only if the records that were sampled are not there.
	fetchWait = 250 * time.Millisecond
)

// piece is a run of record batches from one partition, of which offsets from to stop belong to the range.
type piece struct {
	*partition
	batches    []batch
	from, stop int64
}

// fetcher reads a range's segments in order, a little ahead of the workers.
type fetcher struct {
	source   *kafka
	segments []*segment
	batch    *decode.Batch
	// partitions counts all of the source's, in the range or not.
	partitions int

	pieces chan piece
	// err is set before pieces is closed.
	err error
	// cancel is set once fetching has begun.
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newFetcher(s *kafka, segments []*segment, batch *decode.Batch) *fetcher {
	reach := int(min(max(time.Duration(s.roundTrip.Load())/nearTrip, 1), mostReach))
	for _, one := range segments {
		one.most = int64(reach) * mostFetch
	}
	return &fetcher{source: s, segments: segments, batch: batch, pieces: make(chan piece, reach*piecesAhead)}
}

// next returns the range's next piece. Calls do not overlap.
func (f *fetcher) next(ctx context.Context) (piece, bool, error) {
	if f.cancel == nil {
		var shared context.Context // It outlives the call that happens to come first.
		shared, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
		f.running.Go(func() {
			defer close(f.pieces)
			f.err = f.run(shared)
		})
	}
	select {
	case <-ctx.Done():
		return piece{}, false, ctx.Err()
	case p, ok := <-f.pieces:
		if !ok {
			return piece{}, false, f.err
		}
		return p, true, nil
	}
}

func (f *fetcher) run(ctx context.Context) error {
	for i, head := range f.segments {
		for {
			if err := f.send(ctx, head); err != nil {
				return err
			}
			if head.next >= head.stop {
				break
			}
			if err := f.advance(ctx, f.segments[i:]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *fetcher) send(ctx context.Context, s *segment) error {
	for len(s.fetched) > 0 {
		var count, size, records int
		for ; count < len(s.fetched) && size < pieceBytes && records < pieceRecords; count++ {
			size, records = size+len(s.fetched[count].raw), records+int(s.fetched[count].NumRecords)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case f.pieces <- piece{partition: s.partition, batches: s.fetched[:count], from: s.fetchedFrom, stop: s.stop}:
			s.fetched = s.fetched[count:]
		}
	}
	s.fetched = nil
	return nil
}

// advance fetches until the first of segments has moved. Silence is never taken for its end.
func (f *fetcher) advance(ctx context.Context, segments []*segment) error {
	head, from := segments[0], segments[0].next
	patient, cancel := context.WithTimeout(ctx, f.source.patience)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		f.fetch(patient, window(segments))
		err := f.source.access.Explain(head.err)
		switch {
		case head.next > from:
			return nil
		case errors.Is(err, kerr.OffsetOutOfRange):
			return f.outOfRange(ctx, head)
		case failure.IsPermanent(err):
			return err
		case !sleep(patient, pause):
			if err == nil {
				err = errors.New("the broker sends none of them")
			}
			return fmt.Errorf("fetching offsets %d to %d of %s stalled for %s: %w", from, head.stop-1, head,
				f.source.patience, err)
		case err != nil:
			if err := f.followLeaders(patient, segments); err != nil {
				return err
			}
		}
	}
}

// window picks the first segment and, to save round trips, as many of the next as fetchAhead allows.
func window(segments []*segment) []*segment {
	picked, room := segments[:1:1], fetchAhead
	for _, s := range segments[1:] {
		room -= s.fetchSize()
		if room < 0 {
			break
		}
		if s.fetched == nil && s.next < s.stop {
			picked = append(picked, s)
		}
	}
	return picked
}

// fetch makes one request to each leader of the segments, and leaves its outcome in them.
func (f *fetcher) fetch(ctx context.Context, segments []*segment) {
	partitions := make([]*partition, len(segments))
	segmentOf := map[*partition]*segment{}
	for i, s := range segments {
		partitions[i], segmentOf[s.partition] = s.partition, s
	}
	// Errors stay with their segments, since they matter only when a segment's turn has come.
	_ = f.source.eachLeader(partitions, func(leader kmsg.Requestor, own []*partition) error {
		response, err := fetchRequest(own, segmentOf).RequestWith(ctx, leader)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		for _, p := range own {
			segmentOf[p].err = err
		}
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			// Newer versions of the response name a topic only by its id.
			i := slices.IndexFunc(own, func(p *partition) bool { return p.topicID == topic.TopicID })
			if topic.Topic == "" && i >= 0 {
				topic.Topic = own[i].topic
			}
			for _, answer := range topic.Partitions {
				if i, ok := find(own, topic.Topic, answer.Partition); ok {
					s := segmentOf[own[i]]
					s.err = s.accept(answer)
				}
			}
		}
		return nil
	})
}

func fetchRequest(own []*partition, segmentOf map[*partition]*segment) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.SessionEpoch = readCommitted, -1 // No session.
	request.MinBytes, request.MaxBytes = 1, mostReach*mostFetch+fetchAhead
	request.MaxWaitMillis = int32(fetchWait.Milliseconds())
	for i, p := range own {
		if i == 0 || own[i-1].topic != p.topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.topic, TopicID: p.topicID})
		}
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.CurrentLeaderEpoch = p.id, p.epoch
		wanted.FetchOffset, wanted.PartitionMaxBytes = segmentOf[p].next, int32(segmentOf[p].fetchSize())
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, wanted)
	}
	return request
}

// followLeaders points the segments at their present leaders, if the cluster can say who they are.
func (f *fetcher) followLeaders(ctx context.Context, segments []*segment) error {
	partitions, err := f.source.describe(ctx, f.source.settings.Topics)
	if _, deleted := errors.AsType[missingTopic](err); deleted {
		return err
	}
	for _, s := range segments {
		if i, ok := find(partitions, s.topic, s.id); ok {
			if partitions[i].topicID != s.topicID {
				return fmt.Errorf("topic %q was created again while it was being read", s.topic)
			}
			s.partition = partitions[i]
		}
	}
	return nil
}

// outOfRange handles a log that lost records after the range was planned.
func (f *fetcher) outOfRange(ctx context.Context, s *segment) error {
	start, err := f.source.offsetOf(ctx, s.partition, earliest)
	if err != nil {
		return err
	}
	if start <= s.next {
		return fmt.Errorf("%s was cut back to before offset %d while it was being read", s, s.next)
	}
	from := s.next
	s.next = min(start, s.stop)
	return f.source.lostToRetention(s.partition, from, s.next)
}

func (f *fetcher) stop() {
	if f.cancel != nil {
		f.cancel()
		f.running.Wait()
	}
}

func (f *fetcher) close() {
	f.stop()
	f.batch.Close()
}
