package table

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/txlog"
)

// Mode says what becomes of the rows that a table has.
type Mode int

// The modes. In Merge and Replace, the last of a batch's rows with one key wins.
const (
	// Append keeps them.
	Append Mode = iota
	// Merge replaces those with the same key as a new row. It touches only the files that hold one.
	Merge
	// Replace removes them all, or those that meet Change.Where.
	Replace
	// Revise removes those whose key is given to [Batch.Delete]. Any number of rows may share a key.
	Revise
)

// Change says what a batch does. The zero Change appends.
type Change struct {
	Mode Mode
	// Where limits Replace to the rows that meet a condition, as in ScanOptions. The new rows must meet it too.
	Where string
	// Stream, if set, gets Mark in the same commit. Vacuum then keeps the batch's
	// files until the stream's mark reaches Mark. Without a stream, a batch must
	// be published within twelve hours of its beginning.
	Stream string
	Mark   txlog.Mark
}

// Batch is a write in progress, for one goroutine at a time. No reader sees it before [Writer.Publish].
type Batch struct {
	writer *Writer
	target target
	rules  *rules
	router *datafile.Router
	// within tests Change.Where, and latest follows keys. Either may be nil.
	within matcher
	latest *latestRows
	// deleted is nil until a key is deleted.
	deleted *keyWriter
	staged  staged
}

// The forms of staged. A batch has the oldest that holds it.
const (
	plainFormat = 1
	// deletesFormat adds Deleted and the mode Revise.
	deletesFormat = 2
)

// staged is all that publishing a batch takes, in this process or another.
type staged struct {
	Format int       `json:"format"`
	Began  time.Time `json:"began"`
	Stem   string    `json:"stem"`

	Mode   Mode       `json:"mode"`
	Where  string     `json:"where,omitempty"`
	Stream string     `json:"stream,omitempty"`
	Mark   txlog.Mark `json:"mark,omitzero"`

	// These are the options of the writer that staged it. The one that publishes it may have others.
	Key             []string          `json:"key,omitempty"`
	Properties      map[string]string `json:"properties,omitempty"`
	MergeSchema     bool              `json:"mergeSchema,omitempty"`
	OverwriteSchema bool              `json:"overwriteSchema,omitempty"`
	RewritesFiles   bool              `json:"rewritesFiles,omitempty"`

	// Table is what the files were written for. TableID is empty if it was yet to be created.
	Table   definition   `json:"table"`
	TableID string       `json:"tableId,omitempty"`
	Files   []*txlog.Add `json:"files"`
	Deleted *keyFile     `json:"deleted,omitempty"`
}

func (s staged) isKeyed() bool { return s.Mode == Merge || s.Mode == Revise }

func (s staged) replacesAll() bool { return s.Mode == Replace && s.Where == "" }

// Begin starts a batch. The context of each Write must last until Stage.
func (w *Writer) Begin(ctx context.Context, change Change) (*Batch, error) {
	to, r, err := w.prepare(ctx)
	if err != nil {
		return nil, err
	}
	b := &Batch{writer: w, target: to, rules: r, staged: staged{
		Format: plainFormat, Began: time.Now(), Stem: datafile.NewStem(change.Stream, change.Mark),
		Table: to.definition,
		Mode:  change.Mode, Where: change.Where, Stream: change.Stream, Mark: change.Mark,
		Properties: w.options.Properties, MergeSchema: w.options.MergeSchema, OverwriteSchema: to.overwritten,
		RewritesFiles: w.options.RewritesFiles,
	}}
	if w.log.Head().Metadata().ID == to.Metadata.ID {
		b.staged.TableID = to.Metadata.ID
	}
	b.router = to.folder.NewRouter(w.options.format(), b.staged.Stem)
	switch {
	case b.staged.isKeyed() && len(to.key) == 0:
		return nil, failure.Settingf("key", "a merge needs a key")
	case change.Mode != Replace && change.Where != "":
		return nil, failure.Permanentf("only Replace takes a condition")
	case to.overwritten && !b.staged.replacesAll():
		return nil, failure.Permanentf("only a Replace of every row can overwrite the schema of %s", w.log)
	}
	if err := w.probe(ctx, to); err != nil {
		return nil, err
	}
	if change.Mode == Append {
		return b, nil
	}
	b.staged.Key = w.options.Key
	if change.Mode == Merge || change.Mode == Replace && len(to.key) > 0 && !w.options.SharedKeys {
		b.latest = new(latestRows)
	}
	if change.Where != "" {
		where, err := newCondition(change.Where, to.folder.Layout)
		if err != nil {
			return nil, err
		}
		b.within = where.matcher()
	}
	if err := to.checkRewrites(); err != nil {
		return nil, w.explain(err)
	}
	return b, nil
}

// Write adds rows, which it does not keep. After an error the batch can only be aborted.
func (b *Batch) Write(ctx context.Context, rows arrow.RecordBatch) error {
	given, err := b.writer.columnsOf(rows)
	if err != nil {
		return err
	}
	count := int(rows.NumRows())
	columns := conform(b.target.folder.Fields, b.writer.fields, given, count)
	if err := b.check(columns, count); err != nil {
		return b.writer.explain(err)
	}
	routes, err := b.router.Write(ctx, columns, count)
	if err == nil && b.latest != nil {
		b.latest.observe(deltaschema.Pick(columns, b.target.key), routes)
	}
	return err
}

func (b *Batch) check(columns []*column.Vector, rows int) error {
	if err := b.rules.apply(columns, rows); err != nil || b.within == nil {
		return err
	}
	match, err := b.within(columns, rows)
	for row := 0; row < rows && err == nil; row++ {
		if !match(row) {
			err = failure.Permanentf("a new row is outside the rows being replaced (%s)", b.staged.Where)
		}
	}
	return err
}

// Stage makes the rows durable, and returns JSON that describes the batch to [Writer.Publish].
func (b *Batch) Stage(ctx context.Context) ([]byte, error) {
	partitions, err := b.router.Close(ctx)
	if err != nil {
		return nil, err
	}
	for id, files := range partitions {
		if b.latest != nil {
			if files, err = b.dropSuperseded(ctx, id, files); err != nil {
				return nil, err
			}
		}
		b.staged.Files = append(b.staged.Files, files...)
	}
	if b.deleted != nil {
		if b.staged.Deleted, err = b.deleted.close(); err != nil {
			return nil, err
		}
	}
	if b.deleted != nil || b.staged.Mode == Revise {
		b.staged.Format = deletesFormat
	}
	b.writer.mu.Lock()
	defer b.writer.mu.Unlock()
	b.writer.fresh[b.staged.Stem] = b.staged.Began
	return json.Marshal(b.staged)
}

// dropSuperseded rewrites the files of a partition if later rows have replaced some of theirs.
func (b *Batch) dropSuperseded(ctx context.Context, partition int, files []*txlog.Add) ([]*txlog.Add, error) {
	filter := b.latest.filter(partition)
	if filter == nil {
		return files, nil
	}
	kept, err := b.target.folder.Rewrite(ctx, b.writer.options.format(),
		fmt.Sprintf("%s-%d-last", b.staged.Stem, partition), files, filter)
	b.target.folder.Discard(ctx, files)
	return kept, err
}

// Abort deletes the files of a batch that will never be published. It also works after Stage.
func (b *Batch) Abort(ctx context.Context) {
	b.writer.takeFresh(b.staged.Stem)
	b.router.Abort(ctx)
	if b.deleted != nil {
		b.deleted.abort(ctx, b.target.folder)
	}
	if b.latest != nil {
		b.target.folder.Discard(ctx, b.staged.Files)
	}
}
