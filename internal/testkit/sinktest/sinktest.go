// Package sinktest is the contract of package sinks as a test, which runs against every type of sink.
package sinktest

import (
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks"
)

// Target is an empty place for a sink to write.
type Target struct {
	// Config holds the sink's type and where it is.
	Config sinks.Config
	// Rows returns what a reader sees there in the columns k and n, as "k|n" with NULL for a null.
	Rows func() []string
	// Drop removes the table or the topic, and nothing else.
	Drop func()
	// StagedIn is the folder of the staged files, if it is not Config.Staging.
	StagedIn string
}

// Job drives sinks as a run would, with rows written as JSON.
type Job struct {
	sinks.Config
	// Mark and Receipt are those of the last batch that was published.
	Mark    sinks.Mark
	Receipt json.RawMessage
	// resets counts the generations before that of the next batch.
	resets int64

	t    *testing.T
	sink *sinks.Sink
}

// NewJob returns a job whose output has the columns in ddl, and is not open yet.
func NewJob(t *testing.T, config sinks.Config, ddl string, key ...string) *Job {
	t.Helper()
	config.Job, config.Key, config.Zone, config.Staging, config.Log = "job", key, time.UTC, t.TempDir(),
		slog.New(slog.DiscardHandler)
	j := &Job{Config: config, t: t}
	j.SetColumns(ddl)
	t.Cleanup(j.close)
	return j
}

// SetColumns changes the output, from the next Open on.
func (j *Job) SetColumns(ddl string) {
	j.t.Helper()
	columns, err := sql.ParseSchema(ddl)
	j.must(err)
	j.Schema = schema.ToArrow(columns)
}

func (j *Job) must(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

func (j *Job) close() {
	if j.sink != nil {
		j.sink.Close(context.WithoutCancel(j.t.Context()))
		j.sink = nil
	}
}

// Open opens the sink anew, as the next run would.
func (j *Job) Open() (err error) {
	j.close()
	j.sink, err = sinks.Open(j.t.Context(), j.Config)
	return err
}

// Sink returns the sink, which it opens if need be.
func (j *Job) Sink() *sinks.Sink {
	j.t.Helper()
	if j.sink == nil {
		j.must(j.Open())
	}
	return j.sink
}

// Record makes rows of the job's output from JSON objects.
func (j *Job) Record(rows ...string) arrow.RecordBatch {
	j.t.Helper()
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, j.Schema,
		strings.NewReader("["+strings.Join(rows, ",")+"]"))
	j.must(err)
	return record
}

// Batch is a staged batch.
type Batch struct {
	Previous, Mark sinks.Mark
	Staged         json.RawMessage
	stager         *sinks.Stager
}

// StageRecords stages the batch after the job's mark.
func (j *Job) StageRecords(mode sinks.Mode, records ...arrow.RecordBatch) (Batch, error) {
	j.t.Helper()
	return j.stage(mode, nil, records...)
}

// StageChanges stages a batch that deletes the keys of some rows and writes others.
func (j *Job) StageChanges(mode sinks.Mode, deleted []string, written ...string) (Batch, error) {
	j.t.Helper()
	return j.stage(mode, j.Record(deleted...), j.Record(written...))
}

// Change stages and publishes such a batch, which must succeed.
func (j *Job) Change(mode sinks.Mode, deleted []string, written ...string) {
	j.t.Helper()
	b, err := j.StageChanges(mode, deleted, written...)
	j.must(err)
	j.must(j.Publish(b))
}

// Fetch returns the sink's rows for the keys of some rows, as JSON.
func (j *Job) Fetch(keys ...string) (rows []string) {
	j.t.Helper()
	j.must(j.Sink().Fetch(j.t.Context(), j.Record(keys...), func(found arrow.RecordBatch) error {
		rows = append(rows, j.Lines(found)...)
		return nil
	}))
	return rows
}

// Lines returns rows of the job's output as JSON.
func (j *Job) Lines(record arrow.RecordBatch) (rows []string) {
	j.t.Helper()
	if !record.Schema().Equal(j.Schema) {
		j.t.Fatalf("the rows have %v, and the output %v", record.Schema(), j.Schema)
	}
	fields, err := schema.FromArrow(j.Schema.Fields())
	j.must(err)
	columns := column.FromRecord(fields, record)
	for row := range int(record.NumRows()) {
		rows = append(rows, string(render.AppendJSONRow(nil, fields, columns, row)))
	}
	return rows
}

func (j *Job) stage(mode sinks.Mode, deleted arrow.RecordBatch, records ...arrow.RecordBatch) (b Batch, err error) {
	j.t.Helper()
	ctx := j.t.Context()
	b = Batch{Previous: j.Mark, Mark: sinks.Mark{Generation: 1 + j.resets, Attempt: 1 + rand.Int64N(math.MaxInt64)}}
	if j.Mark != (sinks.Mark{}) {
		b.Mark.Batch = j.Mark.Batch + 1
	}
	if b.stager, err = j.Sink().Stage(ctx, b.Mark, mode); err != nil {
		return b, err
	}
	for _, record := range records {
		if err := b.stager.Write(ctx, record); err != nil {
			b.stager.Abort(ctx)
			return b, err
		}
	}
	if deleted != nil {
		if err := b.stager.Delete(ctx, deleted); err != nil {
			b.stager.Abort(ctx)
			return b, err
		}
	}
	b.Staged, err = b.stager.Finish(ctx)
	return b, err
}

// Stage stages rows in two chunks, which must succeed.
func (j *Job) Stage(mode sinks.Mode, rows ...string) Batch {
	j.t.Helper()
	all := j.Record(rows...)
	b, err := j.StageRecords(mode, all.NewSlice(0, all.NumRows()/2), all.NewSlice(all.NumRows()/2, all.NumRows()))
	j.must(err)
	return b
}

// Publish publishes a batch, and moves the job's mark if that succeeds.
func (j *Job) Publish(b Batch) error {
	j.t.Helper()
	receipt, err := j.Sink().Publish(j.t.Context(), b.Previous, b.Mark, b.Staged)
	if err == nil {
		j.Mark, j.Receipt = b.Mark, receipt
	}
	return err
}

// Write stages and publishes rows, which must succeed.
func (j *Job) Write(mode sinks.Mode, rows ...string) {
	j.t.Helper()
	j.must(j.Publish(j.Stage(mode, rows...)))
}

// WantLines checks that got holds the lines of want, in any order.
func WantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)),
		cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%.3000s", diff)
	}
}

// WantRefusal checks that err is permanent and holds each of mentions.
func WantRefusal(t *testing.T, err error, mentions ...string) {
	t.Helper()
	if !failure.IsPermanent(err) {
		t.Errorf("got %v; want a permanent error about %q", err, mentions)
		return
	}
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) {
			t.Errorf("the message lacks %q: %v", mention, err)
		}
	}
}
