package stream

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

// Processor is a step through which a view passes its rows, by its key process. A [Keyed] of any state is one.
type Processor interface {
	internal(name string) (*plan.Processor, error)
}

// Keyed defines a processor by a state of type S and timers for each key, as Spark's transformWithState does.
// Both are kept with the job's other state, exactly once. S is stored as in [Accumulator].
//
// Its functions are called one at a time. An error or a panic stops the job, unless it is marked [Temporary].
// A batch that is tried again calls them again, from the state before it.
type Keyed[S any] struct {
	// Columns names and types, as SQL does, what it writes to [Key.Out]. The view has the key's columns, then these.
	Columns string
	// EventTime may name one of the Columns, so that later steps can close windows over it.
	EventTime string
	// OnRows gets a key's rows of one batch, in order of event time and then of arrival. They have the columns of
	// the view's query, and are lent for the call. A large batch may bring several calls.
	OnRows func(key *Key[S], rows arrow.RecordBatch) error
	// OnTimer is called when the watermark has reached one of a key's timers, after the batch's rows. It may be nil
	// if none is set.
	OnTimer func(key *Key[S], at time.Time) error
}

// Key is one key of a [Keyed], lent for a call.
type Key[S any] struct {
	// State is nil for a key that has none. What it points at after the call is kept; set it to nil to forget the key.
	State *S

	call      *plan.KeyCall
	hasTimers bool
	err       error
}

// Values returns the key's columns, as one row.
func (k *Key[S]) Values() arrow.RecordBatch { return k.call.Key }

// Out takes the rows that the processor gives, with a field for each of its Columns.
func (k *Key[S]) Out() *array.RecordBuilder { return k.call.Out }

// Watermark returns the batch's. It is the zero time before there is one.
func (k *Key[S]) Watermark() time.Time {
	if k.call.Watermark == plan.NoTime {
		return time.Time{}
	}
	return time.UnixMicro(k.call.Watermark).UTC()
}

// SetTimer has OnTimer called once the watermark reaches at. A key may have any number, one for each microsecond.
func (k *Key[S]) SetTimer(at time.Time) {
	if !k.hasTimers {
		k.err = errors.New("it sets a timer, and has no OnTimer")
		return
	}
	k.err = errors.Join(k.err, k.call.SetTimer(at.UnixMicro()))
}

// CancelTimer stops a timer, if there is one at that time.
func (k *Key[S]) CancelTimer(at time.Time) { k.call.CancelTimer(at.UnixMicro()) }

func (k Keyed[S]) internal(string) (*plan.Processor, error) {
	columns, err := sql.ParseSchema(k.Columns)
	if err != nil {
		return nil, fmt.Errorf("its Columns: %w", err)
	}
	timed := schema.Index(columns, k.EventTime)
	switch {
	case k.OnRows == nil:
		return nil, errors.New("it has no OnRows")
	case k.EventTime != "" && (timed < 0 || columns[timed].Type.Kind != schema.Timestamp):
		return nil, fmt.Errorf("its EventTime, %s, is no TIMESTAMP among its Columns", k.EventTime)
	}
	return &plan.Processor{
		Columns: columns, EventTime: k.EventTime,
		OnRows: func(call *plan.KeyCall, rows arrow.RecordBatch) error {
			return k.lend(call, func(key *Key[S]) error { return k.OnRows(key, rows) })
		},
		OnTimer: func(call *plan.KeyCall, at int64) error {
			return k.lend(call, func(key *Key[S]) error { return k.OnTimer(key, time.UnixMicro(at).UTC()) })
		},
	}, checkState[S]()
}

func (k Keyed[S]) lend(call *plan.KeyCall, run func(*Key[S]) error) error {
	key := &Key[S]{call: call, hasTimers: k.OnTimer != nil}
	if call.State != nil {
		state, err := decodeState[S](call.State)
		if err != nil {
			return failure.Permanent(err)
		}
		key.State = &state
	}
	switch err := guarded(func() error { return run(key) }); {
	case isTemporary(err):
		return err
	case err != nil || key.err != nil:
		return failure.Permanent(errors.Join(err, key.err))
	}
	call.State = nil
	if key.State != nil {
		call.State = encodeState(*key.State)
	}
	return nil
}
