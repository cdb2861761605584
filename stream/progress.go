package stream

import (
	"slices"

	"lakehouse.example/ingest/internal/report/progress"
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

type (
	// Durations are the milliseconds that a batch's steps took.
	Durations progress.Durations
	// EventTimes sums up a batch's event times. As in Spark, the watermark starts at 1970.
	EventTimes progress.EventTimes
	// StateProgress describes the state of one step after a batch.
	StateProgress progress.StateProgress
	// SourceProgress says what a batch read of one source.
	SourceProgress progress.SourceProgress
	// SinkProgress says what a batch wrote.
	SinkProgress progress.SinkProgress
	// Rows accounts for records. Malformed, Future, Error and Late are in the rejects table.
	Rows progress.Rows
	// Rejected shows one rejected record.
	Rejected progress.Rejected
	// Step is a node of a job's graph.
	Step progress.Step
)

// Plus adds up two batches' counts.
func (r Rows) Plus(o Rows) Rows { return Rows(progress.Rows(r).Plus(progress.Rows(o))) }

func newProgress(p progress.Progress) Progress {
	return Progress{
		ID: p.ID, RunID: p.RunID, Name: p.Name, Timestamp: p.Timestamp, BatchID: p.BatchID,
		BatchDuration: p.BatchDuration, NumInputRows: p.NumInputRows,
		InputRowsPerSecond: p.InputRowsPerSecond, ProcessedRowsPerSecond: p.ProcessedRowsPerSecond,
		DurationMs: Durations(p.DurationMs), EventTime: EventTimes(p.EventTime), Sink: SinkProgress(p.Sink),
		StateOperators: newStates(p.StateOperators),
		Sources:        each(p.Sources, func(s progress.SourceProgress) SourceProgress { return SourceProgress(s) }),
		Rows:           Rows(p.Rows), Rejected: newRejected(p.Rejected), Steps: newSteps(p.Steps),
		Outputs: each(p.Outputs, func(o progress.OutputProgress) OutputProgress {
			return OutputProgress{o.Name, o.Sink, Rows(o.Rows), o.Watermark, o.HeldBy, o.NextClose}
		}),
	}
}

func newStates(all []progress.StateProgress) []StateProgress {
	return each(all, func(s progress.StateProgress) StateProgress { return StateProgress(s) })
}

func newRejected(all []progress.Rejected) []Rejected {
	return slices.Concat(each(all, func(r progress.Rejected) Rejected { return Rejected(r) }))
}

func newSteps(all []progress.Step) []Step {
	return each(all, func(s progress.Step) Step { return Step(s) })
}

// each converts a list. The result is never nil, so that its JSON is a list.
func each[From, To any](all []From, convert func(From) To) []To {
	converted := make([]To, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}
