package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/sinks/sink"
)

// sender is a stager whose messages go out at once, in no transaction. What it stages is empty.
type sender struct {
	*stager
	// ctx ends with the first message that fails.
	ctx     context.Context
	fail    context.CancelCauseFunc
	pending sync.WaitGroup
}

func (k *kafka) newSender(ctx context.Context, s *stager) (sink.Stager, error) {
	if err := k.startSending(ctx); err != nil {
		s.Abort(ctx)
		return nil, err
	}
	sending := &sender{stager: s}
	sending.ctx, sending.fail = context.WithCancelCause(ctx)
	s.take = sending.send
	return sending, nil
}

// startSending gives the sink a producer of its own for them, since the other's messages wait for their commit.
func (k *kafka) startSending(ctx context.Context) error {
	if k.immediate != nil {
		return nil
	}
	var found topics
	err := k.step(ctx, func(ctx context.Context) (err error) {
		found, err = k.findTopics(ctx)
		return err
	})
	if err == nil {
		err = k.createTopics(ctx, found)
	}
	if err != nil {
		return err
	}
	k.immediate, err = k.newProducer(ctx, kgo.ProducerLinger(0))
	return err
}

func (s *sender) send(all messages, rows int) error {
	// Only a buffer that stays full holds Produce up.
	defer s.failAfterTimeout().Stop()
	for row := 0; row < rows && s.ctx.Err() == nil; row++ {
		s.pending.Add(1)
		s.immediate.Produce(s.ctx, all.record(s.Settings.Topic, row), s.delivered)
	}
	return s.explainSend(context.Cause(s.ctx))
}

func (s *sender) failAfterTimeout() *time.Timer {
	return time.AfterFunc(requestTimeout, func() { s.fail(kgo.ErrRecordTimeout) })
}

func (s *sender) delivered(_ *kgo.Record, err error) {
	if err != nil {
		s.fail(err)
	}
	s.pending.Done()
}

// Finish waits until the brokers have every message, so that the batch's position never passes one that they lack.
func (s *sender) Finish(ctx context.Context) (json.RawMessage, error) {
	defer s.failAfterTimeout().Stop()
	delivered := make(chan struct{})
	go func() {
		s.pending.Wait()
		close(delivered)
	}()
	select {
	case <-delivered:
	case <-s.ctx.Done():
	}
	if err := cmp.Or(context.Cause(s.ctx), ctx.Err()); err != nil {
		return nil, s.explainSend(err)
	}
	s.fail(nil)
	return s.stager.Finish(ctx)
}

func (s *sender) Abort(ctx context.Context) {
	s.fail(nil)
	s.stager.Abort(ctx)
}
