// Package rate is the source that makes up rows at a steady rate, for trying
// things out. As in Spark, each has a timestamp and a value that counts from 0.
package rate

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	blockRows    = 8192
	maxBatchRows = 5_000_000
	fastest      = 1_000_000_000
)

var columns = []schema.Field{
	{Name: "timestamp", Type: schema.Of(schema.Timestamp)},
	{Name: "value", Type: schema.Of(schema.Long)},
}

// position is the source's offset: the next value, and the schedule that it is on.
type position struct {
	Next int64 `json:"next"`
	// Row First is due at SinceMicros. Both change when the rate does.
	First         int64 `json:"first"`
	SinceMicros   int64 `json:"since_micros"`
	RowsPerSecond int64 `json:"rows_per_second"`
}

func (p position) timeOf(value int64) int64 {
	rows := value - p.First
	return p.SinceMicros + rows/p.RowsPerSecond*datetime.MicrosPerSecond +
		rows%p.RowsPerSecond*datetime.MicrosPerSecond/p.RowsPerSecond
}

// dueAt returns the value after the last one that is due.
func (p position) dueAt(now time.Time) int64 {
	elapsed := now.UnixMicro() - p.SinceMicros
	seconds, micros := elapsed/datetime.MicrosPerSecond, elapsed%datetime.MicrosPerSecond
	return p.First + seconds*p.RowsPerSecond + micros*p.RowsPerSecond/datetime.MicrosPerSecond + 1
}

type rate struct {
	rowsPerSecond int64
	start         source.Start
	at            position
	// sampled is the time of the last Plan, or in a bounded run of the first.
	sampled time.Time
	// until is the value at which Start.Until stops ranges.
	until int64
}

// Open checks the settings of a rate source.
func Open(settings spec.Source, _ source.Env) (source.Source, error) {
	if settings.RowsPerSecond > fastest {
		return nil, failure.Settingf("rows_per_second", "rows_per_second is at most %d", fastest)
	}
	return &rate{rowsPerSecond: int64(cmp.Or(settings.RowsPerSecond, 1))}, nil
}

func (*rate) Columns(context.Context) (data, metadata []schema.Field, err error) {
	return columns, nil, nil
}

func (s *rate) Resume(_ context.Context, from source.Start) error {
	s.start = from
	if from.Until != nil {
		return s.resumeUntil(from)
	}
	if from.Offset == nil {
		// A second's worth waits, so that even one bounded run shows something.
		s.at = position{SinceMicros: time.Now().Add(-time.Second).UnixMicro(), RowsPerSecond: s.rowsPerSecond}
		return nil
	}
	err := json.Unmarshal(from.Offset, &s.at)
	if err != nil || s.at.RowsPerSecond < 1 {
		return failure.Permanentf("the checkpoint's position is not that of a rate source")
	}
	if s.at.RowsPerSecond != s.rowsPerSecond {
		s.at = position{
			Next: s.at.Next, First: s.at.Next, SinceMicros: s.at.timeOf(s.at.Next), RowsPerSecond: s.rowsPerSecond,
		}
	}
	return nil
}

func (s *rate) Plan(context.Context) (*source.Range, error) {
	if !s.start.Bounded || s.sampled.IsZero() {
		s.sampled = time.Now()
	}
	unclaimed, due := s.at, max(s.at.dueAt(s.sampled), s.at.Next)
	if s.start.Until != nil {
		due = max(s.until, s.at.Next)
	}
	s.at.Next = due
	if !s.start.Unlimited {
		s.at.Next = min(due, unclaimed.Next+maxBatchRows)
	}
	stop := s.at.Next
	end, err := json.Marshal(s.at)
	return &source.Range{
		Empty: stop == unclaimed.Next, End: end, Backlog: due - stop,
		Work: stop - unclaimed.Next, WorkAfter: due - stop,
		NewReader: func() source.Reader {
			return &reader{
				unclaimed: &unclaimed, stop: stop, block: source.Block{Columns: column.NewAll(s.start.Wanted)},
			}
		},
	}, err
}

func (*rate) Committed(context.Context, json.RawMessage) {}

func (*rate) Close() {}

type reader struct {
	// unclaimed is shared by the readers of a range.
	unclaimed *position
	stop      int64
	claimed   position
	block     source.Block
}

func (r *reader) Claim(context.Context) (bool, error) {
	r.claimed = *r.unclaimed
	r.block.Read = int(min(blockRows, r.stop-r.claimed.Next))
	r.unclaimed.Next += int64(r.block.Read)
	return r.block.Read > 0, nil
}

func (r *reader) Decode(context.Context) (*source.Block, error) {
	r.block.Records, r.block.Work = r.block.Records[:0], int64(r.block.Read)
	column.ResetAll(r.block.Columns)
	for row := range r.block.Read {
		r.block.Records = append(r.block.Records, int32(row))
		r.appendRow(r.block.Columns, row)
	}
	return &r.block, nil
}

func (r *reader) appendRow(vectors []*column.Vector, row int) {
	value := r.claimed.Next + int64(row)
	for _, v := range vectors {
		if v.Type.Kind == schema.Timestamp {
			v.AppendInt(r.claimed.timeOf(value))
		} else {
			v.AppendInt(value)
		}
	}
}

func (r *reader) Record(row int) (source.Position, []byte) {
	vectors := column.NewAll(columns)
	r.appendRow(vectors, row)
	at := source.Position{File: "rate", Line: r.claimed.Next + int64(row) + 1}
	return at, render.AppendJSONRow(nil, columns, vectors, 0)
}
