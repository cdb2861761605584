package stream

import (
	"context"
	"encoding/json"
	"strings"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec/lineage"
	"lakehouse.example/ingest/sinks"
)

// record is the content of a decided batch: what to publish, and all that the
// next batch starts from besides state files. Its JSON is a stored format.
type record struct {
	// QueryID stays the same through a generation.
	QueryID string `json:"query_id"`
	// Source describes the source twice, of which one must still match: as written, and from the checkpoint's folder.
	Source  [2]string    `json:"source"`
	Meaning plan.Meaning `json:"meaning"`
	// Reset marks the empty batch that starts a generation, which fits any job.
	Reset bool `json:"reset,omitempty"`
	// Start replaces the source's own start, until there is an End.
	Start string          `json:"start,omitempty"`
	End   json.RawMessage `json:"end,omitempty"`
	Clock clock           `json:"clock"`
	// Totals adds up the generation's batches, this one included.
	Totals Rows `json:"totals"`

	Lineage lineage.Lineage `json:"lineage,omitzero"`

	Reread reread `json:"reread,omitzero"`
	// Spark is set from the hand-over to Spark up to the batch that takes the job back. In those
	// records, Closed is the watermark that an earlier engine reached.
	Spark  *tenure `json:"spark,omitempty"`
	Closed *int64  `json:"closed,omitempty"`

	Output  delivery `json:"output"`
	Rejects delivery `json:"rejects"`
	// Progress lacks the times of the steps after decide.
	Progress Progress `json:"progress"`
}

// delivery is a batch's business with one sink.
type delivery struct {
	// Previous and Receipt come from the last publish before this batch.
	Previous sinks.Mark      `json:"previous"`
	Receipt  json.RawMessage `json:"receipt,omitempty"`
	// Staged is absent when the batch leaves the sink alone.
	Staged json.RawMessage `json:"staged,omitempty"`
}

// report is what a commit stores.
type report struct {
	Progress Progress        `json:"progress"`
	Receipt  json.RawMessage `json:"receipt,omitempty"`
}

// decided is a batch as the checkpoint has it.
type decided struct {
	checkpoint.Batch
	record
}

func (d *decided) mark() sinks.Mark {
	return sinks.Mark{Generation: d.Generation, Batch: d.ID, Attempt: d.Attempt}
}

// outputMark returns the output's mark once the batch is published.
func (d *decided) outputMark() sinks.Mark {
	if d.Output.Staged == nil {
		return d.Output.Previous
	}
	return d.mark()
}

// beforeFirst stands for the batch before a new job's first.
func beforeFirst() *decided {
	return &decided{Batch: checkpoint.Batch{ID: -1, Generation: 1}, record: record{Reset: true, Clock: newClock()}}
}

func (d *decided) exists() bool { return d.ID >= 0 }

// latest returns the newest decided batch, or beforeFirst.
func latest(ctx context.Context, c *checkpoint.Checkpoint) (*decided, error) {
	batch, err := c.Latest(ctx)
	if err != nil || batch == nil {
		return beforeFirst(), err
	}
	d := &decided{Batch: *batch}
	return d, failure.Permanent(json.Unmarshal(batch.Content, &d.record))
}

// reportOf returns a batch's commit, or nil if it has none yet.
func reportOf(ctx context.Context, c *checkpoint.Checkpoint, d *decided) (*report, error) {
	content, err := c.Report(ctx, &d.Batch)
	if err != nil || content == nil {
		return nil, err
	}
	var r report
	return &r, failure.Permanent(json.Unmarshal(content, &r))
}

func (q *query) sourceNames() [2]string {
	return [2]string{describeSource(q.job.Source), relativeSource(q.job)}
}

func (q *query) hasSourceOf(last *decided) bool {
	names := q.sourceNames()
	return names[0] == last.Source[0] || names[1] == last.Source[1]
}

// checkFit fails if the job was edited so that it cannot go on after last.
func (q *query) checkFit(last *decided) error {
	var differences []string
	if !last.Reset {
		differences = q.meaning.Differences(last.Meaning)
	}
	if hasPosition := last.End != nil || last.Start != ""; hasPosition && !q.hasSourceOf(last) {
		differences = append(differences, "the source changed from "+last.Source[0]+" to "+describeSource(q.job.Source))
	}
	if len(differences) == 0 {
		return nil
	}
	return failure.Permanentf("the job no longer fits its checkpoint %s:\n  %s\nUndo the edit, or start a new generation with ingest reset",
		q.job.Checkpoint, strings.Join(differences, "\n  "))
}
