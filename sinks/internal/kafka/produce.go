package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/sinks/internal/staged"
)

// bufferSize bounds the messages that wait for the brokers, but for the largest that the topic takes.
const bufferSize = 16 << 20

// startProducer takes the job's transactional id, which fences any other run.
func (k *kafka) startProducer(ctx context.Context, found topics) (err error) {
	if err := k.createTopics(ctx, found); err != nil {
		return err
	}
	largest := max(k.rules.Load().largestBatch, 512) // The client takes no less.
	k.producer, err = k.newClient(ctx,
		kgo.TransactionalID("ingest/"+k.Settings.Topic+"/"+k.Job), kgo.TransactionTimeout(transactionTimeout),
		kgo.RecordPartitioner(partitioner{kgo.StickyKeyPartitioner(nil), k.marksTopic()}),
		kgo.ProducerBatchMaxBytes(int32(largest)), kgo.MaxBufferedBytes(bufferSize+largest), kgo.MaxBufferedRecords(100_000),
		kgo.RecordDeliveryTimeout(requestTimeout), kgo.UnknownTopicRetries(20))
	if err != nil {
		return err
	}
	return k.step(ctx, func(ctx context.Context) error {
		_, _, err := k.producer.ProducerID(ctx)
		if errors.Is(err, kerr.InvalidTransactionTimeout) {
			return failure.Settingf("brokers", "the brokers' transaction.max.timeout.ms must be at least %d", transactionTimeout.Milliseconds())
		}
		return err
	})
}

// partitioner hashes keys as Kafka's Java client does, and sends marks to partition 0.
type partitioner struct {
	kgo.Partitioner
	marksTopic string
}

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.marksTopic {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return p.Partitioner.ForTopic(topic)
}

func (k *kafka) closeProducer() {
	if k.producer != nil {
		k.producer.Close()
		k.producer = nil
	}
}

// send commits the staged messages and the mark, or neither.
func (k *kafka) send(ctx context.Context, file staged.File, mark *kgo.Record) error {
	messages, err := file.Open(ctx, k.Staging)
	if err != nil {
		return err
	}
	defer messages.Close()
	if err := k.producer.BeginTransaction(); err != nil {
		return k.explainSend(err)
	}
	if err := k.produce(ctx, messages, mark); err != nil {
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

func (k *kafka) produce(ctx context.Context, messages *staged.Reader, mark *kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	delivered := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	err := messages.Each(func(columns []*column.Vector, rows int) error {
		// The client keeps what it is given, and the chunk is only lent.
		keys, values := *columns[0], *columns[1]
		keys.Bytes, values.Bytes = append([]byte{}, keys.Bytes...), bytes.Clone(values.Bytes)
		for row := 0; row < rows && ctx.Err() == nil; row++ {
			record := &kgo.Record{Topic: k.Settings.Topic, Value: values.BytesAt(row)}
			if !keys.IsNull(row) {
				record.Key = keys.BytesAt(row)
			}
			k.producer.Produce(ctx, record, delivered)
		}
		return k.explainSend(context.Cause(ctx))
	})
	if err != nil {
		return err
	}
	k.producer.Produce(ctx, mark, delivered)
	if err := k.producer.Flush(ctx); ctx.Err() == nil {
		return k.explainSend(err)
	}
	return k.explainSend(context.Cause(ctx))
}

func (k *kafka) explainSend(err error) error {
	switch {
	case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch):
		return fmt.Errorf("the transaction on topic %s was ended by another run of this job, or by its timeout: %w", k.Settings.Topic, err)
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge), errors.Is(err, kerr.InvalidRecord):
		return failure.Permanentf("topic %s refused a message of a batch that is already decided. Check its max.message.bytes and cleanup.policy "+
			"and run the job again, or start over with `ingest reset`: %w", k.Settings.Topic, err)
	default:
		return k.access.Explain(err)
	}
}
