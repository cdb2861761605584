// Package kafka is the sink for a Kafka topic. A batch is one transaction that
// holds its rows and the job's mark, in a compacted topic beside them.
//
// The job's name and topic make its transactional id. A run that takes that id
// fences the run before it and settles what that one left open, so the mark
// that it reads next cannot move until it commits.
package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/connector/kafkaclient"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/encode"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/sinks/staged"
)

const (
	// requestTimeout is the deadline of every step but sending a batch's rows.
	requestTimeout = 30 * time.Second
	// transactionTimeout is also how long a crash can hold up readers of the topic, if no run follows it.
	transactionTimeout = 5 * time.Minute
)

type kafka struct {
	sink.Config
	access kafkaclient.Settings
	client *kgo.Client
	admin  *kadm.Client
	layout layout
	// encoder is nil unless the format is Avro or Protobuf.
	encoder *encode.Encoder
	// rules are the topic's, as they were last seen.
	rules atomic.Pointer[rules]

	marks *markReader
	// producer is nil until a Publish needs it, and after one fails.
	producer *kgo.Client
	// immediate is nil until a batch is staged in that mode.
	immediate *kgo.Client
	// batchBytes is 0 until the topic refuses a record batch for its size. It then stands in for the rules' limit.
	batchBytes int
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,235}$`)

// Open checks the settings and reaches the cluster. It writes nothing, and fences no run.
func Open(ctx context.Context, config sink.Config) (_ sink.Sink, err error) {
	settings := config.Settings
	access := kafkaclient.Settings{Brokers: settings.Brokers, TLS: settings.TLS, SASL: settings.SASL}
	k := &kafka{Config: config, access: access}
	if err := cmp.Or(access.Check(), checkFormat(settings)); err != nil {
		return nil, err
	}
	if !topicName.MatchString(settings.Topic) {
		return nil, failure.Settingf("topic",
			"a topic's name has up to 235 letters, digits, dots, hyphens and underscores")
	}
	if k.layout, err = newLayout(settings, config.Columns); err != nil {
		return nil, err
	}
	if config.Deletes && k.layout.key == nil {
		return nil, errNoKeyToDelete
	}
	if settings.SchemaRegistry != nil {
		if k.encoder, err = encode.Open(ctx, settings, pick(config.Columns, k.layout.value)); err != nil {
			return nil, err
		}
	}
	if k.client, err = k.newClient(ctx); err != nil {
		return nil, err
	}
	k.admin = kadm.NewClient(k.client)
	if err := k.checkTopic(ctx); err != nil {
		k.Close(ctx)
		return nil, err
	}
	return k, nil
}

func (k *kafka) checkTopic(ctx context.Context) error {
	err := k.step(ctx, func(ctx context.Context) error {
		if err := k.client.Ping(ctx); err != nil {
			return err
		}
		return k.readRules(ctx)
	})
	switch {
	case err != nil:
		return err
	case k.rules.Load().needsKey && k.layout.key == nil:
		return failure.Settingf("topic", "topic %s is compacted, so every message needs a key; set message_key",
			k.Settings.Topic)
	case k.rules.Load().areHidden:
		k.Log.Warn("this user lacks DescribeConfigs on the topic, so a message that the topic refuses "+
			"is found only after its batch is decided", "topic", k.Settings.Topic)
	}
	return nil
}

func (k *kafka) newClient(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	// A topic or a coordinator that has just been created is ready within moments.
	backoff := func(tries int) time.Duration { return min(20*time.Millisecond<<min(tries, 6), time.Second) }
	options = append(options, kgo.MetadataMinAge(50*time.Millisecond), kgo.RetryBackoffFn(backoff))
	return k.access.NewClient(ctx, options...)
}

// step runs requests under a deadline, again while Kafka says that they may yet work.
func (k *kafka) step(ctx context.Context, requests func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := requests(ctx)
		if !kerr.IsRetriable(err) && !errors.Is(err, errNotYet) {
			return k.access.Explain(err)
		}
		select {
		case <-ctx.Done():
			return k.access.Explain(fmt.Errorf("%w: %w", ctx.Err(), err))
		case <-time.After(pause):
		}
	}
}

var errNotYet = errors.New("the brokers have not caught up")

func (k *kafka) Inspect(ctx context.Context, since json.RawMessage) (sink.State, error) {
	_, marks, err := k.readMarks(ctx)
	if err != nil {
		return sink.State{}, err
	}
	state := sink.State{Mark: marks[k.Job]}
	delete(marks, k.Job)
	state.OtherJobs = slices.Sorted(maps.Keys(marks))
	return state, sink.CheckReceipt(since, state.Mark, "the topic "+k.Settings.Topic)
}

func (k *kafka) Publish(
	ctx context.Context, previous, next sink.Mark, description json.RawMessage,
) (json.RawMessage, error) {
	file, err := staged.Decode[staged.File](description)
	if err != nil {
		return nil, err
	}
	for {
		refusal := k.publish(ctx, previous, next, file)
		if refusal == nil {
			return sink.Receipt(next), nil
		}
		k.closeProducer()
		if !isAny(refusal, kerr.MessageTooLarge, kerr.RecordListTooLarge) {
			return nil, refusal
		}
		isResized, err := k.resizeBatches(ctx, file)
		if err != nil || !isResized {
			return nil, cmp.Or(err, refusal)
		}
	}
}

func (k *kafka) publish(ctx context.Context, previous, next sink.Mark, file staged.File) error {
	// The first look keeps a run that has fallen behind from fencing the one ahead of it.
	found, isDone, err := k.compareMark(ctx, previous, next)
	if err == nil && !isDone && k.producer == nil {
		if err = k.startProducer(ctx, found); err == nil {
			found, isDone, err = k.compareMark(ctx, previous, next)
		}
	}
	if err != nil || isDone {
		return err
	}
	if err := k.send(ctx, file, k.markRecord(found.id, next)); err != nil {
		return err
	}
	// A commit is answered before it reaches the partitions, and the receipt promises that it has.
	return k.step(ctx, func(ctx context.Context) error {
		err := k.marks.catchUp(ctx, k.admin)
		if err == nil && k.marks.of(found.id)[k.Job] == previous {
			return errNotYet
		}
		return err
	})
}

func (k *kafka) compareMark(ctx context.Context, previous, next sink.Mark) (found topics, isDone bool, err error) {
	found, marks, err := k.readMarks(ctx)
	mark := marks[k.Job]
	if err == nil && mark != previous && mark != next {
		err = &sink.FencedError{Found: mark, Expected: previous}
	}
	return found, mark == next, err
}

func (k *kafka) Close(context.Context) {
	if k.immediate != nil {
		k.immediate.Close()
	}
	k.closeProducer()
	k.closeMarks()
	k.admin.Close()
}
