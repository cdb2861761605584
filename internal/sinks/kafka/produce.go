package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/staged"
	"lakehouse.example/ingest/internal/value/column"
)

// bufferSize bounds the messages that wait for the brokers, but for the largest that the topic takes.
const bufferSize = 16 << 20

// startProducer takes the job's transactional id, which fences any other run.
func (k *kafka) startProducer(ctx context.Context, found topics) (err error) {
	if err := k.createTopics(ctx, found); err != nil {
		return err
	}
	k.producer, err = k.newProducer(ctx,
		kgo.TransactionalID("ingest/"+k.Settings.Topic+"/"+k.Job), kgo.TransactionTimeout(transactionTimeout))
	if err != nil {
		return err
	}
	return k.step(ctx, func(ctx context.Context) error {
		_, _, err := k.producer.ProducerID(ctx)
		if errors.Is(err, kerr.InvalidTransactionTimeout) {
			return failure.Settingf("brokers", "the brokers' transaction.max.timeout.ms must be at least %d",
				transactionTimeout.Milliseconds())
		}
		return err
	})
}

func (k *kafka) newProducer(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	largest := k.batchLimit()
	options = append(options,
		kgo.RecordPartitioner(partitioner{k.marksTopic(), len(k.Settings.MessageKey) > 0}),
		kgo.ProducerBatchMaxBytes(int32(largest)), kgo.MaxBufferedBytes(bufferSize+largest),
		kgo.MaxBufferedRecords(100_000), kgo.UnknownTopicRetries(20))
	return k.newClient(ctx, options...)
}

func (k *kafka) batchLimit() int {
	return max(cmp.Or(k.batchBytes, k.rules.Load().largestBatch), clientsSmallest)
}

// resizeBatches is for a topic whose limit is hidden or has changed. It makes record batches smaller,
// down to the size of the file's largest message, and reports whether there was a size left to try.
func (k *kafka) resizeBatches(ctx context.Context, file staged.File) (isResized bool, err error) {
	reader, err := file.Open(ctx, k.Staging)
	if err != nil {
		return false, err
	}
	defer reader.Close()
	refused := k.batchLimit()
	next := max(refused/4, clientsSmallest)
	err = reader.Each(func(columns []*column.Vector, rows int) error {
		for row := range rows {
			next = max(next, messages(columns).size(row))
		}
		return nil
	})
	if err != nil || next == refused {
		return false, err
	}
	k.batchBytes = next
	return true, nil
}

// partitioner hashes keys as Kafka's Java client does, and sends marks to partition 0.
type partitioner struct {
	marksTopic string
	// isNullAKey keeps the messages without a key together, and so in order.
	isNullAKey bool
}

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.marksTopic {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	hashed := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	if p.isNullAKey {
		return nullsFirst{hashed}
	}
	return hashed
}

// nullsFirst sends a null key to partition 0.
type nullsFirst struct{ hashed kgo.TopicPartitioner }

func (nullsFirst) RequiresConsistency(*kgo.Record) bool { return true }

func (p nullsFirst) Partition(record *kgo.Record, partitions int) int {
	if record.Key == nil {
		return 0
	}
	return p.hashed.Partition(record, partitions)
}

func (k *kafka) closeProducer() {
	if k.producer != nil {
		k.producer.Close()
		k.producer = nil
	}
}

// send commits the staged messages and the mark, or neither.
func (k *kafka) send(ctx context.Context, file staged.File, mark *kgo.Record) error {
	reader, err := file.Open(ctx, k.Staging)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := k.producer.BeginTransaction(); err != nil {
		return k.explainSend(err)
	}
	if err := k.produce(ctx, reader, mark); err != nil {
		// Readers of the topic wait until the transaction ends. If this fails, the next run or a timeout ends it.
		ending, cancel := context.WithTimeout(ctx, requestTimeout/10)
		defer cancel()
		if k.producer.AbortBufferedRecords(ending) == nil {
			_ = k.producer.EndTransaction(ending, kgo.TryAbort)
		}
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return k.explainSend(k.producer.EndTransaction(ctx, kgo.TryCommit))
}

func (k *kafka) produce(ctx context.Context, reader *staged.Reader, mark *kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// The client's own timeout counts from a message's time, which may be long past.
	stalled := time.AfterFunc(requestTimeout, func() { fail(kgo.ErrRecordTimeout) })
	defer stalled.Stop()
	delivered := func(_ *kgo.Record, err error) {
		stalled.Reset(requestTimeout)
		if err != nil {
			fail(err)
		}
	}
	err := reader.Each(func(columns []*column.Vector, rows int) error {
		for row := 0; row < rows && ctx.Err() == nil; row++ {
			k.producer.Produce(ctx, messages(columns).record(k.Settings.Topic, row), delivered)
		}
		return k.explainSend(context.Cause(ctx))
	})
	if err != nil {
		return err
	}
	k.producer.Produce(ctx, mark, delivered)
	err = k.producer.Flush(ctx)
	return k.explainSend(cmp.Or(context.Cause(ctx), err))
}

func (k *kafka) explainSend(err error) error {
	switch {
	case isAny(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch):
		return fmt.Errorf("the transaction on topic %s was ended by another run of this job, or by its timeout: %w",
			k.Settings.Topic, err)
	case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp):
		return failure.Permanentf("topic %s refused a message of a batch that is already decided. "+
			"Check its max.message.bytes, cleanup.policy and message.timestamp settings and run the job again, "+
			"or start over with `ingest reset`: %w", k.Settings.Topic, err)
	default:
		return k.access.Explain(err)
	}
}
