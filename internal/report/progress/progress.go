// Package progress has the report of a batch. Its JSON is a released format, and checkpoints store it.
package progress

import (
	"encoding/json"
	"math"
	"slices"
	"time"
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
	// Rows counts each record once as read, and the rest for every output.
	Rows Rows `json:"rows"`
	// Rejected holds the batch's first rejected records for each output and reason.
	Rejected []Rejected `json:"rejected,omitempty"`
	// Outputs has each output's own share. Sink and EventTime sum them up.
	Outputs []OutputProgress `json:"outputs,omitempty"`
	// Steps is the job's graph. It is not stored, so a batch that an earlier run computed has none.
	Steps []Step `json:"-"`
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

// StateProgress describes the state of one step after a batch. OperatorName is aggregate, dedupe, join or over.
type StateProgress struct {
	OperatorName              string `json:"operatorName"`
	NumRowsTotal              int64  `json:"numRowsTotal"`
	NumRowsUpdated            int64  `json:"numRowsUpdated"`
	NumRowsRemoved            int64  `json:"numRowsRemoved"`
	NumRowsDroppedByWatermark int64  `json:"numRowsDroppedByWatermark"`
	MemoryUsedBytes           int64  `json:"memoryUsedBytes"`
	// DiskUsedBytes are in state_dir. Of the CheckpointBytes, the batch wrote SavedBytes.
	DiskUsedBytes   int64 `json:"diskUsedBytes"`
	CheckpointBytes int64 `json:"checkpointBytes"`
	SavedBytes      int64 `json:"savedBytes"`
	// IsSpilled says that the step reads its state from files, and does not have it all in memory.
	IsSpilled bool `json:"spilled"`
	// The times are those of reading the step's sources, of giving out what closed, and of saving.
	AllUpdatesTimeMs  int64 `json:"allUpdatesTimeMs"`
	AllRemovalsTimeMs int64 `json:"allRemovalsTimeMs"`
	CommitTimeMs      int64 `json:"commitTimeMs"`
	// ID stays the same from run to run. Outputs names those that the step feeds, with commas between.
	ID      string `json:"id,omitempty"`
	Outputs string `json:"outputs,omitempty"`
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
	Backlog int64  `json:"backlog"`
	Name    string `json:"name,omitempty"`
	// WaitsFor names the source that this one is far ahead of in a join, if it gave nothing for that reason.
	WaitsFor string `json:"waitsFor,omitempty"`
	// NullColumns used to be filled, and now are not. NewFields have appeared in the records, and not in the schema.
	NullColumns []string `json:"nullColumns,omitempty"`
	NewFields   []string `json:"newFields,omitempty"`
}

// OutputProgress says what a batch did for one output.
type OutputProgress struct {
	Name string `json:"name"`
	Sink string `json:"sink"`
	// Rows accounts for the records of the sources that it reads.
	Rows Rows `json:"rows"`
	// Watermark is absent until there is one. HeldBy names the source or view whose own is the least.
	Watermark string `json:"watermark,omitempty"`
	HeldBy    string `json:"heldBy,omitempty"`
	// NextClose is the watermark at which it next writes rows that it holds back.
	NextClose string `json:"nextClose,omitempty"`
}

// Step is a node of a job's graph.
type Step struct {
	// Name is a word such as read, filter, join or write, and Detail says the rest.
	Name   string `json:"name"`
	Detail string `json:"detail"`
	// Inputs are the indexes of earlier steps.
	Inputs []int `json:"inputs,omitempty"`
	// Outputs names those that it feeds.
	Outputs []string `json:"outputs"`
	// StateID matches StateProgress.ID, and Keeps says what the state holds. Both are empty for a step without.
	StateID string `json:"stateId,omitempty"`
	Keeps   string `json:"keeps,omitempty"`
	// Rows went on from it in the batch.
	Rows int64 `json:"rows"`
	// Watermark is a source's or a view's own, or that which a step's state goes by.
	Watermark string `json:"watermark,omitempty"`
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
	// Skipped counts lines that hold no record, such as blank ones and comments. Read leaves them out.
	Skipped int64 `json:"skipped,omitempty"`
	// Deleted counts the keys that the sink was told to remove, whether or not it had them.
	Deleted int64 `json:"deleted,omitempty"`
}

// Plus adds up two batches' counts.
func (r Rows) Plus(o Rows) Rows {
	return Rows{
		r.Read + o.Read, r.Malformed + o.Malformed, r.Future + o.Future, r.Error + o.Error,
		r.Late + o.Late, r.Duplicate + o.Duplicate, r.Tombstone + o.Tombstone, r.Written + o.Written,
		r.Skipped + o.Skipped, r.Deleted + o.Deleted,
	}
}

// Rejects counts those of the records that went to the rejects table.
func Rejects(r Rows) int64 { return Bad(r) + r.Late }

// Bad counts the rejects that are a fault of the record or of the job, which a late one is not.
func Bad(r Rows) int64 { return r.Malformed + r.Future + r.Error }

// Rejected shows one rejected record.
type Rejected struct {
	Reason   string `json:"reason"`
	Detail   string `json:"detail"`
	Position string `json:"position"`
	// Record is the start of its bytes, unless the job keeps none.
	Record string `json:"record,omitempty"`
	Source string `json:"source,omitempty"`
	Output string `json:"output,omitempty"`
}

// FormatTime writes a time as reports do.
func FormatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// FormatMicros is FormatTime for microseconds since 1970. The least and the greatest stand for none, and give "".
func FormatMicros(micros int64) string {
	if micros == math.MinInt64 || micros == math.MaxInt64 {
		return ""
	}
	return FormatTime(time.UnixMicro(micros))
}

// PerSecond returns a rate.
func PerSecond(n int64, d time.Duration) float64 {
	return float64(n) / max(d, time.Millisecond).Seconds()
}

// SparkOffset shows a Kafka position as Spark does, without the topic ids and epochs beside it.
func SparkOffset(position json.RawMessage) json.RawMessage {
	var kafka struct{ Offsets json.RawMessage }
	if json.Unmarshal(position, &kafka) == nil && kafka.Offsets != nil {
		return kafka.Offsets
	}
	return position
}

// FinishedAt returns when the batch ended.
func FinishedAt(p Progress) string {
	started, _ := time.Parse(time.RFC3339, p.Timestamp)
	return FormatTime(started.Add(time.Duration(p.BatchDuration) * time.Millisecond))
}

// Finish returns p with the times that are known once it is published.
func Finish(p Progress, publishing, total time.Duration) Progress {
	p.DurationMs.CommitOffsets = publishing.Milliseconds()
	p.DurationMs.TriggerExecution, p.BatchDuration = total.Milliseconds(), total.Milliseconds()
	p.ProcessedRowsPerSecond = PerSecond(p.NumInputRows, total)
	p.Sources = slices.Clone(p.Sources)
	for i := range p.Sources {
		p.Sources[i].ProcessedRowsPerSecond = PerSecond(p.Sources[i].NumInputRows, total)
	}
	return p
}
