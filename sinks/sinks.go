// Package sinks writes a job's batches to Delta, Postgres, MySQL, Kafka, plain files or the console.
//
// A batch is staged first, where no reader sees it. Once the checkpoint has
// decided it, it is published in one transaction with the job's [Mark], by this
// process or by the one that recovers after it.
package sinks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/txlog"
)

// Mark names the last batch that a job published to a sink. The zero Mark means none.
// It has the fields of [txlog.Mark], and converts to it.
type Mark txlog.Mark

func (m Mark) String() string { return txlog.Mark(m).String() }

// Mode says what a batch does to the rows that the sink holds.
type Mode sink.Mode

// The modes.
const (
	Append  = Mode(sink.Append)
	Upsert  = Mode(sink.Upsert)
	Replace = Mode(sink.Replace)
	// Revise is for a sink with Config.History, where any number of rows may share a key.
	Revise = Mode(sink.Revise)
	// Immediate is for Kafka and the console.
	// Rows go out as they are written, and again if their batch is never published.
	Immediate = Mode(sink.Immediate)
)

// ErrFenced means that the sink's mark is not the one that Publish was told to expect.
var ErrFenced = errors.New("the checkpoint and the sink disagree")

// Sink is an open sink.
type Sink struct{ opened sink.Sink }

// Inspect returns the job's mark and the names of other jobs that have one. It
// fails if the sink is not the one that gave the receipt, which may be nil, or has been rolled back.
func (s *Sink) Inspect(ctx context.Context, receipt json.RawMessage) (mark Mark, otherJobs []string, err error) {
	state, err := s.opened.Inspect(ctx, receipt)
	return Mark(state.Mark), state.OtherJobs, err
}

// Stage begins the batch that will be published under mark. It may run beside the batch before.
func (s *Sink) Stage(ctx context.Context, mark Mark, mode Mode) (*Stager, error) {
	stager, err := s.opened.Stage(ctx, sink.Mark(mark), sink.Mode(mode))
	if err != nil {
		return nil, err
	}
	return &Stager{stager}, nil
}

// Publish applies what was staged and moves the job's mark from previous to
// next, atomically. If the mark is next already, it changes nothing. After an
// error other than [ErrFenced] the outcome is unknown, and calling it again is safe.
func (s *Sink) Publish(
	ctx context.Context, previous, next Mark, staged json.RawMessage,
) (receipt json.RawMessage, err error) {
	receipt, err = s.opened.Publish(ctx, sink.Mark(previous), sink.Mark(next), staged)
	if fenced, ok := errors.AsType[*sink.FencedError](err); ok {
		return nil, fmt.Errorf("%w: %w", ErrFenced, fenced)
	}
	return receipt, err
}

// Fetch lends take the rows that a table holds for some keys, in any order. Both have the output's schema, but
// only the key's columns of keys count. A column that the table lacks is null. No Publish may be under way.
func (s *Sink) Fetch(ctx context.Context, keys arrow.RecordBatch, take func(arrow.RecordBatch) error) error {
	fetcher, ok := s.opened.(sink.Fetcher)
	if !ok {
		return failure.Settingf("type", "this sink cannot give back its rows; delta, postgres and mysql can")
	}
	return fetcher.Fetch(ctx, keys, take)
}

// Close waits for upkeep that is under way, unless ctx has ended.
func (s *Sink) Close(ctx context.Context) { s.opened.Close(ctx) }

// Stager takes one batch's rows, in order, from one goroutine at a time.
type Stager struct{ stager sink.Stager }

// Write takes rows that are lent for the call.
func (s *Stager) Write(ctx context.Context, rows arrow.RecordBatch) error {
	return s.stager.Write(ctx, rows)
}

// Delete removes the rows that the sink held before this batch under the keys of rows, which are lent for the
// call. They have the output's schema, but only the key's columns count. A key that the sink lacks is no error.
//
// In the mode Upsert, a batch that deletes has each key at most once, written or deleted.
// In the mode Revise it may both delete and write a key. Kafka writes a tombstone in any mode.
func (s *Stager) Delete(ctx context.Context, rows arrow.RecordBatch) error {
	return s.stager.Delete(ctx, rows)
}

// Finish makes the rows durable and describes them for [Sink.Publish].
func (s *Stager) Finish(ctx context.Context) (staged json.RawMessage, err error) {
	return s.stager.Finish(ctx)
}

// Abort discards a batch that will never be published. It also works after Finish.
func (s *Stager) Abort(ctx context.Context) { s.stager.Abort(ctx) }
