// Package sink is the contract that every type of sink meets.
//
// A batch is staged first, where no reader sees it. Once the checkpoint has
// decided the batch, it is published together with its mark in one
// transaction, by this process or by the one that recovers after it.
package sink

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

// Config is what opening a sink takes.
type Config struct {
	// Job names the mark.
	Job string
	// Settings is the job's sink section. Its Key is final: empty means none.
	Settings spec.Sink
	Columns  []schema.Field
	Zone     *time.Location
	// Staging holds staged rows for sinks that have nowhere better. Names there
	// start with StagingPrefix, by which the checkpoint later removes them.
	Staging storage.Store
	// IndexDir is a local folder for indexes of a Delta table by key, or empty for none.
	IndexDir string
	Log      *slog.Logger
	// Console is where the console sink prints, with any Title above each batch.
	Console io.Writer
	Title   string
	// OverwriteSchema says that the next batch is a Replace, which may give a
	// Delta table these Columns and this partitioning. Databases ignore it.
	OverwriteSchema bool
	// Deletes says that rows can leave the output, so that opening checks for the right to delete them.
	Deletes bool
}

// Sink is an open sink. Opening checks what exists against Config and writes
// nothing; the first Publish creates what is missing. Stage and its Stager may
// run beside the Finish and the Publish of the batch before. What was staged
// describes itself: the run that publishes it may have other Columns.
type Sink interface {
	// Inspect reads the sink's marks. since is the receipt of this job's last
	// Publish, or nil. It is a permanent error if the sink is no longer the one
	// that gave the receipt, or has been rolled back since.
	Inspect(ctx context.Context, since json.RawMessage) (State, error)
	// Stage begins the batch that will be published under mark.
	Stage(ctx context.Context, mark Mark, mode Mode) (Stager, error)
	// Publish applies what was staged and moves the job's mark from previous to
	// next, atomically. If the mark is next already it changes nothing and
	// succeeds. Any other mark is a *FencedError. After any other error the
	// outcome is unknown, and calling it again is safe.
	Publish(ctx context.Context, previous, next Mark, staged json.RawMessage) (receipt json.RawMessage, err error)
	// Close waits for upkeep that is under way, unless ctx has ended.
	Close(ctx context.Context)
}

// Stager takes one batch's rows, in source order, from one goroutine at a time.
type Stager interface {
	// Write takes rows that are lent for the call.
	Write(ctx context.Context, rows arrow.RecordBatch) error
	// Delete takes rows, lent likewise, of which only the key's columns count. See sinks.Stager.Delete.
	Delete(ctx context.Context, rows arrow.RecordBatch) error
	// Finish makes the rows durable and describes them for Publish. A batch may have no rows.
	Finish(ctx context.Context) (staged json.RawMessage, err error)
	// Abort discards a batch that will not be decided. It also works after Finish.
	Abort(ctx context.Context)
}

// Mode says what a batch does to the rows that the sink holds.
type Mode string

// The modes.
const (
	Append Mode = "append"
	// Upsert replaces rows by key. Nulls compare equal and the later row wins.
	Upsert Mode = "upsert"
	// Replace makes the batch the sink's whole content. With a key, the later row wins.
	Replace Mode = "replace"
	// Revise removes all rows with a deleted key, and then adds the written ones. Rows may share a key.
	Revise Mode = "revise"
	// Immediate appends rows as they are written.
	// Finish returns once the sink has them all, and Publish moves only the mark.
	Immediate Mode = "immediate"
)

// State is what Inspect finds.
type State struct {
	// Mark is this job's, or zero.
	Mark Mark
	// OtherJobs names the other ingest jobs that have a mark here.
	OtherJobs []string
}

// Fetcher is a Sink that can give back its rows by key. See sinks.Sink.Fetch.
type Fetcher interface {
	Fetch(ctx context.Context, keys arrow.RecordBatch, take func(arrow.RecordBatch) error) error
}

// Backfiller is a Sink that can replace the rows of a span of time.
type Backfiller interface {
	// Backfill begins a replacement. It touches no mark, and the job may go on publishing beside it.
	Backfill(ctx context.Context, span Span) (Replacement, error)
	// Count describes the rows in a span, or all of them if it has no Column. sum may name a BIGINT column.
	Count(ctx context.Context, span Span, sum string) (Contents, error)
}

// Span is the rows whose time is at least From and less than To.
type Span struct {
	// Column is a TIMESTAMP, TIMESTAMP_NTZ or DATE column, then any field within it.
	Column []string
	// From and To are in the column's unit: microseconds, or days for a DATE.
	From, To int64
}

// Replacement takes the rows that are to fill a Span. With a key, the later row wins.
type Replacement interface {
	// Write takes rows that are lent for the call.
	Write(ctx context.Context, rows arrow.RecordBatch) error
	// Commit removes the span's rows and adds the written ones, atomically, unless CheckNoReset fails.
	// It returns ErrSpanChanged if the span has changed since the start. A database sees only a change in its count.
	Commit(ctx context.Context) error
	// Abort discards what was written. After Commit it does nothing.
	Abort(ctx context.Context)
}
