package table

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/txlog"
)

// DeleteOptions say which rows to delete.
type DeleteOptions struct {
	// Where is a condition, as in ScanOptions. It cannot be empty.
	Where string
	// DryRun counts the rows, and changes nothing.
	DryRun bool
}

// Deletion is what a delete found.
type Deletion struct {
	Rows int64
	// Files counts those that held the rows.
	Files int
	// Version is the table's afterwards. No rows make no new version.
	Version int64
}

// Delete commits a version without the rows that meet a condition, including any that other writers add
// meanwhile. It marks them in deletion vectors if the table has those on, and otherwise rewrites their files.
// The marks of streams stay as they are.
func (t *Table) Delete(ctx context.Context, options DeleteOptions) (Deletion, error) {
	if strings.TrimSpace(options.Where) == "" {
		return Deletion{}, failure.Permanentf("a delete needs a condition; true deletes every row")
	}
	scan, err := t.Scan(ctx, ScanOptions{Where: options.Where})
	if err != nil {
		return Deletion{}, err
	}
	w := &Writer{log: t.log, fields: scan.folder.Fields}
	old := &remover{writer: w, batch: staged{Mode: Replace, Where: options.Where}}
	defer old.discard(ctx)
	for plans := 1; ; plans++ {
		base := t.log.Head()
		done, err := old.delete(ctx, base, options.DryRun)
		// A file that the plan read may have been compacted and vacuumed since.
		isOutdated := errors.Is(err, txlog.ErrConflict) || errors.Is(err, fs.ErrNotExist) && w.hasMoved(ctx, base)
		if !isOutdated || plans == mostPlans {
			return done, err
		}
	}
}

func (r *remover) delete(ctx context.Context, base *txlog.Snapshot, isDryRun bool) (Deletion, error) {
	w, done := r.writer, Deletion{Version: base.Version()}
	to, err := w.unchangedTarget(ctx, base)
	if err != nil {
		return done, err
	}
	if err := r.aim(ctx, to); err != nil {
		return done, err
	}
	found, err := r.search(ctx, base)
	for _, f := range found {
		done.Rows, done.Files = done.Rows+int64(f.rows.GetCardinality()), done.Files+1
	}
	if err != nil || isDryRun || done.Rows == 0 {
		return done, err
	}
	tx := txlog.Transaction{Operation: "DELETE", Parameters: map[string]string{"predicate": r.batch.Where}}
	if err := r.plan(ctx, base, to, &tx); err != nil {
		return done, err
	}
	after, err := w.log.Commit(ctx, base, tx)
	if !errors.Is(err, txlog.ErrConflict) {
		r.keep()
	}
	if err == nil {
		done.Version = after.Version()
	}
	return done, err
}

// unchangedTarget is the table as it is, if rows may be taken out of it.
func (w *Writer) unchangedTarget(ctx context.Context, s *txlog.Snapshot) (to target, err error) {
	to.definition = definition{Protocol: s.Protocol(), Metadata: s.Metadata()}
	if to.folder, err = datafile.FolderOf(ctx, w.log, s); err != nil {
		return to, err
	}
	if err := cmp.Or(s.CheckWrite(), to.checkRewrites()); err != nil {
		return to, w.explain(err)
	}
	return to, errors.Join(w.explain(to.folder.CheckHiddenNames(to.hasChangeFeed())), w.probe(ctx, to))
}
