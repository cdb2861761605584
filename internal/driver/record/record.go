// Package record is the content of a decided batch: what to publish, and all that the next batch
// starts from besides state files. Its JSON is a stored format.
package record

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spec/lineage"
	"lakehouse.example/ingest/sinks"
)

// Record is a batch's content. Batches share its slices and maps, so an edit copies first.
type Record struct {
	// QueryID stays the same until the whole job is reset.
	QueryID string `json:"query_id"`
	// Reset marks the empty batch of a reset.
	Reset   bool     `json:"reset,omitempty"`
	Sources []Source `json:"sources"`
	Outputs []Output `json:"outputs"`
	// LastSourceID is the highest that was ever given. Horizons, clocks and lineage may outlast a removed source,
	// so a new one must not get its id.
	LastSourceID int `json:"last_source_id,omitempty"`
	// Horizons holds the latest event time of all that was read, by the key of a clock. One that is absent is unknown.
	Horizons map[string]int64 `json:"horizons,omitempty"`
	// Totals adds up the batches of this QueryID.
	Totals  progress.Rows `json:"totals"`
	Rejects Delivery      `json:"rejects"`
	Handover
	// Progress lacks the times of the steps after decide.
	Progress progress.Progress `json:"progress"`
}

// Place describes a source or a sink twice, of which one must still match: as written, and from the checkpoint's
// folder.
type Place [2]string

// Is reports whether two places are the same.
func (p Place) Is(other Place) bool { return p[0] == other[0] || p[1] == other[1] }

// Source is how far one source has been read.
type Source struct {
	// ID is given once, and stays through a renaming.
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Place Place  `json:"place"`
	// Start replaces the source's own start, until there is an End.
	Start string          `json:"start,omitempty"`
	End   json.RawMessage `json:"end,omitempty"`
	// Read counts the records since the job's start.
	Read int64 `json:"read"`
	// Behind names the partitions that the last range did not read to their end, and Backlog is that range's.
	Behind  []string `json:"behind,omitempty"`
	Backlog int64    `json:"backlog,omitempty"`
	// FirstBatch is when a batch first had the source, and LastInput when one last had input from it.
	FirstBatch time.Time `json:"first_batch,omitzero"`
	LastInput  time.Time `json:"last_input,omitzero"`
	Shape      Shape     `json:"shape,omitzero"`
}

// HasPosition reports whether the source goes on from elsewhere than its own start.
func (s *Source) HasPosition() bool { return s.End != nil || s.Start != "" }

// Output is where one output stands.
type Output struct {
	// ID is given once, and stays through a renaming.
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Place Place  `json:"place"`
	// Generation grows with each reset of the output. It is in the sink's mark.
	Generation int64 `json:"generation"`
	// IsFresh says that no batch has run for it since it was added or reset, so it fits any query.
	IsFresh bool   `json:"fresh,omitempty"`
	Steps   []Step `json:"steps,omitempty"`
	Clock   Clock  `json:"clock"`
	// Totals adds up the generation's batches.
	Totals progress.Rows `json:"totals"`
	// Lineage goes by the ids of sources.
	Lineage map[int]lineage.Lineage `json:"lineage,omitempty"`
	// Horizon is set if the output began in mid-stream. It writes no window that an event up to it could have fallen
	// in.
	Horizon *int64 `json:"horizon,omitempty"`
	// CatchUp is set while the output reads again what the job has read, and says how far it has come.
	CatchUp  []Source `json:"catch_up,omitempty"`
	Delivery Delivery `json:"delivery"`
	// ReplaysFrom gives, by their reason, the first batch whose rejects no replay has taken.
	ReplaysFrom map[string]int64 `json:"replays_from,omitempty"`
}

// NewOutput returns an output at the start of a generation.
func NewOutput(id int, generation int64) Output {
	return Output{ID: id, Generation: generation, IsFresh: true, Clock: NewClock()}
}

// Step is a stateful step of an output. Outputs that share one list the same ID.
type Step struct {
	ID string `json:"id"`
	plan.StateSchema
}

// Delivery is a batch's business with one sink.
type Delivery struct {
	// Previous and Receipt come from the last publish before this batch.
	Previous sinks.Mark      `json:"previous"`
	Receipt  json.RawMessage `json:"receipt,omitempty"`
	// Staged and Mark are absent when the batch leaves the sink alone.
	Staged json.RawMessage `json:"staged,omitempty"`
	Mark   sinks.Mark      `json:"mark,omitzero"`
	// Table lets what was staged for a Delta table be published even if the job no longer has the output.
	Table *Table `json:"table,omitempty"`
}

// Table is enough of a Delta sink to open it.
type Table struct {
	Path        string   `json:"path"`
	Columns     string   `json:"columns"`
	Key         []string `json:"key,omitempty"`
	PartitionBy []string `json:"partition_by,omitempty"`
	MergeSchema bool     `json:"merge_schema,omitempty"`
	History     bool     `json:"history,omitempty"`
}

// Final returns the sink's mark once the batch is published.
func (d *Delivery) Final() sinks.Mark {
	if d.Staged == nil {
		return d.Previous
	}
	return d.Mark
}

// Report is what a commit stores.
type Report struct {
	Progress progress.Progress `json:"progress"`
	// Receipts goes by the ids of outputs.
	Receipts map[int]json.RawMessage `json:"receipts,omitempty"`
}

// Decided is a batch as the checkpoint has it.
type Decided struct {
	checkpoint.Batch
	Record
}

// BeforeFirst stands for the batch before a new job's first.
func BeforeFirst() *Decided { return &Decided{Batch: checkpoint.Batch{ID: -1, Generation: 1}} }

// Exists is false for BeforeFirst.
func (d *Decided) Exists() bool { return d.ID >= 0 }

// Is reports whether two are the same attempt at one batch.
func (d *Decided) Is(other *Decided) bool { return d.ID == other.ID && d.Attempt == other.Attempt }

// Clone returns a copy whose Sources and Outputs may be replaced.
func (r *Record) Clone() Record {
	clone := *r
	clone.Sources = slices.Clone(r.Sources)
	clone.Outputs = slices.Clone(r.Outputs)
	return clone
}

// Latest returns the newest decided batch, or BeforeFirst.
func Latest(ctx context.Context, c *checkpoint.Checkpoint) (*Decided, error) {
	batch, err := c.Latest(ctx)
	if err != nil || batch == nil {
		return BeforeFirst(), err
	}
	d := &Decided{Batch: *batch}
	err = json.Unmarshal(batch.Content, &d.Record)
	if err == nil && d.Outputs == nil {
		err = d.upgrade()
	}
	return d, failure.Permanent(err)
}

// ReportOf returns a batch's commit, or nil if it has none yet.
func ReportOf(ctx context.Context, c *checkpoint.Checkpoint, d *Decided) (*Report, error) {
	if !d.Exists() {
		return nil, nil
	}
	content, err := c.Report(ctx, &d.Batch)
	if err != nil || content == nil {
		return nil, err
	}
	return parseReport(content)
}

// Reports returns the commits that the checkpoint still has, oldest first.
func Reports(ctx context.Context, c *checkpoint.Checkpoint) (reports []*Report, err error) {
	contents, err := c.Reports(ctx)
	if err != nil {
		return nil, err
	}
	for _, content := range contents {
		report, err := parseReport(content)
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}
