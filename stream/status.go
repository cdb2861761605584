package stream

import (
	"context"
	"encoding/json"
	"log/slog"

	"lakehouse.example/ingest/internal/admin"
)

// Status is where a job stands. Times are in UTC, and absent where there is none.
// The fields that [SourceStatus] and [OutputStatus] also have are those of the first source and the first output.
type Status struct {
	Name       string `json:"name"`
	Source     string `json:"source"`
	Sink       string `json:"sink"`
	Checkpoint string `json:"checkpoint"`
	// Rejects is where the rejects table is.
	Rejects string `json:"rejects"`
	// BatchID is -1 before the first batch.
	BatchID    int64           `json:"batchId"`
	Generation int64           `json:"generation"`
	LastBatch  string          `json:"lastBatch,omitempty"`
	Position   json.RawMessage `json:"position,omitempty"`
	Lag        *Lag            `json:"lag,omitempty"`

	Watermark        string      `json:"watermark,omitempty"`
	LatestEventTime  string      `json:"latestEventTime,omitempty"`
	HeldBy           string      `json:"heldBy,omitempty"`
	HoldingPartition string      `json:"holdingPartition,omitempty"`
	NextWindowEnd    string      `json:"nextWindowEnd,omitempty"`
	Partitions       []Partition `json:"partitions,omitempty"`

	State []StateProgress `json:"state"`
	// Rows adds up the batches since the whole job was last reset.
	Rows          Rows       `json:"rows"`
	RecentBatches []Progress `json:"recentBatches"`
	// Problems are what stops the job, and Findings explain in words why the output is as it is.
	Problems []string `json:"problems"`
	Findings []string `json:"findings"`

	// Sources and Outputs are in the job file's order. Steps is absent if the job cannot be planned.
	Sources []SourceStatus `json:"sources"`
	Outputs []OutputStatus `json:"outputs"`
	Steps   []Step         `json:"steps,omitempty"`
}

// SourceStatus is how far one source has been read.
type SourceStatus struct {
	Name     string          `json:"name"`
	Source   string          `json:"source"`
	Position json.RawMessage `json:"position,omitempty"`
	// Lag is nil if the source cannot be asked.
	Lag        *Lag        `json:"lag,omitempty"`
	Partitions []Partition `json:"partitions,omitempty"`
	// WaitsFor names the source that this one is far ahead of in a join, if it gave the last batch nothing for that.
	WaitsFor string `json:"waitsFor,omitempty"`
	// NullColumns used to be filled, and now are not. NewFields have appeared in the records, and not in the schema.
	NullColumns []string `json:"nullColumns,omitempty"`
	NewFields   []string `json:"newFields,omitempty"`
	// ChangedFiles are no longer as they were read.
	ChangedFiles []string `json:"changedFiles,omitempty"`
}

// OutputStatus is where one output stands.
type OutputStatus struct {
	Name string `json:"name"`
	Sink string `json:"sink"`
	// Rows adds up the batches of its Generation.
	Generation int64 `json:"generation"`
	Rows       Rows  `json:"rows"`

	Watermark       string `json:"watermark,omitempty"`
	LatestEventTime string `json:"latestEventTime,omitempty"`
	NextWindowEnd   string `json:"nextWindowEnd,omitempty"`
	// HoldingSource names the source or view with the least watermark. HeldBy is what keeps that from
	// moving: "backlog", "clock" or "input". HoldingPartition goes with the first.
	HoldingSource    string `json:"holdingSource,omitempty"`
	HeldBy           string `json:"heldBy,omitempty"`
	HoldingPartition string `json:"holdingPartition,omitempty"`
	// WithheldUpTo is set if it began in mid-stream. It writes no window that an event up to then could have fallen in.
	WithheldUpTo string `json:"withheldUpTo,omitempty"`
	// CatchingUp is set while it reads again what the job has read.
	CatchingUp bool `json:"catchingUp,omitempty"`
}

// Lag is the input that waits: Records for Kafka, and otherwise Files and their Bytes.
type Lag admin.Lag

// String says how much input waits.
func (l Lag) String() string { return admin.Lag(l).String() }

// Partition is where one Kafka partition stands.
type Partition admin.Partition

// Status reads the checkpoint, and asks the sources and the sinks. It writes nothing, and works whether
// or not the job runs. It fails only if the checkpoint cannot be read. log may be nil.
func (j *Job) Status(ctx context.Context, log *slog.Logger) (_ Status, err error) {
	s, err := admin.StatusOf(ctx, j.settings, log, j.runs.Load() > 0)
	if err != nil {
		return Status{}, j.settings.RedactError(err)
	}
	sources := each(s.Sources, newSourceStatus)
	outputs := each(s.Outputs, newOutputStatus)
	source, output := sources[0], outputs[0]
	return Status{
		Name: s.Name, Checkpoint: s.Checkpoint, BatchID: s.BatchID, Generation: s.Generation, LastBatch: s.LastBatch,
		Source: source.Source, Position: source.Position, Lag: source.Lag, Partitions: source.Partitions,
		Sink: output.Sink, Watermark: output.Watermark, LatestEventTime: output.LatestEventTime,
		HeldBy: output.HeldBy, HoldingPartition: output.HoldingPartition, NextWindowEnd: output.NextWindowEnd,
		State: newStates(s.State), Rows: Rows(s.Rows), RecentBatches: each(s.RecentBatches, newProgress),
		Problems: append([]string{}, s.Problems...), Findings: append([]string{}, s.Findings...),
		Sources: sources, Outputs: outputs, Steps: newSteps(s.Steps), Rejects: s.Rejects,
	}, nil
}

func newSourceStatus(s admin.SourceStatus) SourceStatus {
	return SourceStatus{
		Name: s.Name, Source: s.Source, Position: s.Position, Lag: (*Lag)(s.Lag), WaitsFor: s.WaitsFor,
		Partitions:  each(s.Partitions, func(p admin.Partition) Partition { return Partition(p) }),
		NullColumns: s.NullColumns, NewFields: s.NewFields, ChangedFiles: s.ChangedFiles,
	}
}

func newOutputStatus(o admin.OutputStatus) OutputStatus {
	return OutputStatus{
		Name: o.Name, Sink: o.Sink, Generation: o.Generation, Rows: Rows(o.Rows),
		Watermark: o.Watermark, LatestEventTime: o.LatestEventTime, NextWindowEnd: o.NextWindowEnd,
		HoldingSource: o.HoldingSource, HeldBy: o.HeldBy, HoldingPartition: o.HoldingPartition,
		WithheldUpTo: o.WithheldUpTo, CatchingUp: o.IsCatchingUp,
	}
}
