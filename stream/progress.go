package stream

import (
	"encoding/json"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/exec/operator"
)

// Progress reports one batch. Its JSON has the names of Spark's
// StreamingQueryProgress, and times in UTC to the millisecond.
type Progress struct {
	ID                     string           `json:"id"`
	RunID                  string           `json:"runId"`
	Name                   string           `json:"name"`
	Timestamp              string           `json:"timestamp"`
	BatchID                int64            `json:"batchId"`
	BatchDuration          int64            `json:"batchDuration"`
	NumInputRows           int64            `json:"numInputRows"`
	InputRowsPerSecond     float64          `json:"inputRowsPerSecond"`
	ProcessedRowsPerSecond float64          `json:"processedRowsPerSecond"`
	DurationMs             Durations        `json:"durationMs"`
	EventTime              EventTimes       `json:"eventTime"`
	StateOperators         []StateProgress  `json:"stateOperators"`
	Sources                []SourceProgress `json:"sources"`
	Sink                   SinkProgress     `json:"sink"`
	Rows                   Rows             `json:"rows"`
	// Rejected holds the batch's first rejected record for each reason.
	Rejected []Rejected `json:"rejected,omitempty"`
}

// Durations are the milliseconds that a batch's steps took.
type Durations struct {
	// LatestOffset is planning, AddBatch computing and staging, WalCommit deciding, and CommitOffsets publishing.
	LatestOffset     int64 `json:"latestOffset"`
	AddBatch         int64 `json:"addBatch"`
	WalCommit        int64 `json:"walCommit"`
	CommitOffsets    int64 `json:"commitOffsets"`
	TriggerExecution int64 `json:"triggerExecution"`
}

// EventTimes sums up a batch's event times. As in Spark, the watermark starts at 1970.
type EventTimes struct {
	Min       string `json:"min,omitempty"`
	Avg       string `json:"avg,omitempty"`
	Max       string `json:"max,omitempty"`
	Watermark string `json:"watermark,omitempty"`
}

// StateProgress describes the state of the aggregate or of dedupe after a batch.
type StateProgress struct {
	OperatorName              string `json:"operatorName"`
	NumRowsTotal              int64  `json:"numRowsTotal"`
	NumRowsUpdated            int64  `json:"numRowsUpdated"`
	NumRowsRemoved            int64  `json:"numRowsRemoved"`
	NumRowsDroppedByWatermark int64  `json:"numRowsDroppedByWatermark"`
	MemoryUsedBytes           int64  `json:"memoryUsedBytes"`
}

// SourceProgress says what a batch read. Only Kafka has a LatestOffset.
type SourceProgress struct {
	Description            string          `json:"description"`
	StartOffset            json.RawMessage `json:"startOffset"`
	EndOffset              json.RawMessage `json:"endOffset"`
	LatestOffset           json.RawMessage `json:"latestOffset"`
	NumInputRows           int64           `json:"numInputRows"`
	InputRowsPerSecond     float64         `json:"inputRowsPerSecond"`
	ProcessedRowsPerSecond float64         `json:"processedRowsPerSecond"`
	// Backlog counts the records, or files, that waited after the batch when it was planned.
	Backlog int64 `json:"backlog"`
}

// SinkProgress says what a batch wrote.
type SinkProgress struct {
	Description   string `json:"description"`
	NumOutputRows int64  `json:"numOutputRows"`
}

// Rows accounts for a batch's records. Malformed, Future, Error and Late are in the rejects table.
type Rows struct {
	Read      int64 `json:"read"`
	Malformed int64 `json:"malformed"`
	Future    int64 `json:"future"`
	Error     int64 `json:"error"`
	Late      int64 `json:"late"`
	Duplicate int64 `json:"duplicate"`
	Tombstone int64 `json:"tombstone"`
	Written   int64 `json:"written"`
}

// Plus adds up two batches' counts.
func (r Rows) Plus(o Rows) Rows {
	return Rows{r.Read + o.Read, r.Malformed + o.Malformed, r.Future + o.Future, r.Error + o.Error,
		r.Late + o.Late, r.Duplicate + o.Duplicate, r.Tombstone + o.Tombstone, r.Written + o.Written}
}

func (r Rows) rejected() int64 { return r.Malformed + r.Future + r.Error + r.Late }

// Rejected shows one rejected record.
type Rejected struct {
	Reason   string `json:"reason"`
	Detail   string `json:"detail"`
	Position string `json:"position"`
	// Record is the start of its bytes, unless the job keeps none.
	Record string `json:"record,omitempty"`
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func formatMicros(micros int64) string { return formatTime(time.UnixMicro(micros)) }

func perSecond(n int64, d time.Duration) float64 {
	return float64(n) / max(d, time.Millisecond).Seconds()
}

func (t *tally) rows() Rows {
	return Rows{
		Read: t.read, Duplicate: t.duplicates, Tombstone: t.tombstones, Written: t.written,
		Malformed: t.rejected[operator.Malformed], Future: t.rejected[operator.Future], Error: t.rejected[operator.Error], Late: t.rejected[operator.Late],
	}
}

func (s *session) progressOf(b *batch, states []StateProgress) Progress {
	t := &b.tally
	p := Progress{
		ID: b.QueryID, RunID: s.run.id, Name: s.job.Name, Timestamp: formatTime(b.started), BatchID: b.ID, NumInputRows: t.read,
		DurationMs:     Durations{LatestOffset: b.planned.Milliseconds()},
		StateOperators: append([]StateProgress{}, states...),
		Sink:           SinkProgress{describeSink(s.job.Sink), t.written},
		Rows:           t.rows(),
		Rejected:       t.firstOf(allReasons...),
	}
	if !s.lastStarted.IsZero() {
		p.InputRowsPerSecond = perSecond(t.read, b.started.Sub(s.lastStarted))
	}
	p.Sources = []SourceProgress{{
		Description: describeSource(s.job.Source), StartOffset: sparkOffset(s.last.End), EndOffset: sparkOffset(b.End),
		LatestOffset: b.input.Latest, NumInputRows: t.read, InputRowsPerSecond: p.InputRowsPerSecond, Backlog: b.input.Backlog,
	}}
	if len(states) > 0 {
		p.StateOperators[0].NumRowsDroppedByWatermark = p.Rows.Late
	}
	if s.job.Watermark != nil {
		p.EventTime.Watermark = formatMicros(0)
	}
	if b.watermark != operator.Beginning {
		p.EventTime.Watermark = formatMicros(b.watermark)
	}
	if times := t.times; times.Count > 0 {
		p.EventTime.Min, p.EventTime.Max = formatMicros(times.Earliest), formatMicros(times.Latest)
		p.EventTime.Avg = formatMicros(min(max(int64(times.Sum/float64(times.Count)), times.Earliest), times.Latest))
	}
	return p
}

// sparkOffset shows a Kafka position as Spark does, without the topic ids and epochs beside it.
func sparkOffset(position json.RawMessage) json.RawMessage {
	var kafka struct{ Offsets json.RawMessage }
	if json.Unmarshal(position, &kafka) == nil && kafka.Offsets != nil {
		return kafka.Offsets
	}
	return position
}

func (p Progress) finishedAt() string {
	started, _ := time.Parse(time.RFC3339, p.Timestamp)
	return formatTime(started.Add(time.Duration(p.BatchDuration) * time.Millisecond))
}

// finished returns p with the times that are known once it is published.
func (p Progress) finished(publishing, total time.Duration) Progress {
	p.DurationMs.CommitOffsets = publishing.Milliseconds()
	p.DurationMs.TriggerExecution, p.BatchDuration = total.Milliseconds(), total.Milliseconds()
	p.ProcessedRowsPerSecond = perSecond(p.NumInputRows, total)
	p.Sources = slices.Clone(p.Sources)
	for i := range p.Sources {
		p.Sources[i].ProcessedRowsPerSecond = p.ProcessedRowsPerSecond
	}
	return p
}
