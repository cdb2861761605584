package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/txlog"
)

// mostPlans bounds how often a batch is planned again because other writers got in first.
const mostPlans = 50

// Publish commits a staged batch, which another process may have written, and returns the table after it.
//
// If the batch's stream has its mark already, nothing is done. Otherwise approve,
// unless it is nil, sees each snapshot on which the commit is planned, and can
// stop it with an error. After a failure, publishing a batch with a mark again is safe.
func (w *Writer) Publish(
	ctx context.Context, batch []byte, approve func(*txlog.Snapshot) error,
) (*txlog.Snapshot, error) {
	var s staged
	err := json.Unmarshal(batch, &s)
	if err != nil || s.Format < plainFormat || s.Format > deletesFormat || slices.Contains(s.Files, nil) {
		return nil, failure.Permanentf("a staged batch for %s is damaged, or comes from a newer version of ingest",
			w.log)
	}
	fresh := w.takeFresh(s.Stem)
	if !fresh {
		if _, err := w.log.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	old := &remover{writer: w, batch: s}
	defer old.discard(ctx)
	for plans := 1; ; plans++ {
		base := w.log.Head()
		if s.Stream != "" && base.Exists() && base.Mark(s.Stream) == s.Mark {
			return base, nil
		}
		if approve != nil {
			if err := approve(base); err != nil {
				return nil, err
			}
		}
		after, err := w.attempt(ctx, base, s, old, !fresh)
		if errors.Is(err, fs.ErrNotExist) && w.hasMoved(ctx, base) {
			// A file that the plan read may have been compacted and vacuumed since.
			err, fresh = fmt.Errorf("%s: %w", w.log, txlog.ErrConflict), false
		}
		if !errors.Is(err, txlog.ErrConflict) || plans == mostPlans {
			return after, err
		}
	}
}

func (w *Writer) hasMoved(ctx context.Context, base *txlog.Snapshot) bool {
	latest, err := w.log.Refresh(ctx)
	return err == nil && latest.Version() != base.Version()
}

// takeFresh reports whether this writer staged a batch so lately that its files can be taken to be there.
func (w *Writer) takeFresh(stem string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	began, known := w.fresh[stem]
	delete(w.fresh, stem)
	return known && time.Since(began) < 10*time.Minute
}

func (w *Writer) attempt(
	ctx context.Context, base *txlog.Snapshot, s staged, old *remover, checkFiles bool,
) (*txlog.Snapshot, error) {
	to, err := w.retarget(ctx, base, s)
	if err != nil {
		return nil, err
	}
	for i := 0; checkFiles && i < len(s.Files); i++ {
		if err := to.folder.Check(ctx, s.Files[i]); err != nil {
			return nil, fmt.Errorf("a batch that was staged for %s cannot be committed: %w", w.log, err)
		}
	}
	tx := s.transaction(to, w.nextStamp())
	if !reflect.DeepEqual(to.Protocol, base.Protocol()) {
		tx.Protocol = &to.Protocol
	}
	if s.Mode != Append {
		if err := to.checkRewrites(); err != nil {
			return nil, w.explain(err)
		}
		if err := old.plan(ctx, base, to, &tx); err != nil {
			return nil, err
		}
	}
	if s.Stream == "" && time.Since(s.Began) > datafile.CommitWindow {
		return nil, fmt.Errorf("a write to %s began over %s ago, so vacuum may take its files; write it again", w.log,
			datafile.CommitWindow)
	}
	after, err := w.log.Commit(ctx, base, tx)
	if !errors.Is(err, txlog.ErrConflict) {
		old.keep()
	}
	if err == nil && s.Deleted != nil {
		s.Deleted.discard(ctx, to.folder)
	}
	if err == nil && old.isRestaged {
		to.folder.Discard(ctx, s.Files)
	}
	return after, err
}

// nextStamp returns the time, but later than the last one, so that files sort in the order of their batches.
func (w *Writer) nextStamp() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastStamp = max(w.lastStamp+1, time.Now().UnixMilli())
	return w.lastStamp
}

// retarget checks a staged batch against the table as it is now.
func (w *Writer) retarget(ctx context.Context, base *txlog.Snapshot, s staged) (to target, err error) {
	was := s.Table.Metadata
	if s.TableID != "" && s.TableID != base.Metadata().ID {
		return to, failure.Permanentf("a batch was staged for the table with id %s, which is no longer at %s",
			s.TableID, w.log)
	}
	written, err := deltaschema.Parse(was.SchemaString)
	if err != nil {
		return to, failure.Permanent(err)
	}
	options := WriteOptions{
		PartitionBy: was.PartitionColumns, Properties: s.Properties, MergeSchema: s.MergeSchema,
		OverwriteSchema: s.OverwriteSchema, Key: s.Key,
	}
	if to, err = w.newTarget(ctx, base, written, options); err != nil {
		return to, err
	}
	if !slices.Equal(to.Metadata.PartitionColumns, was.PartitionColumns) {
		return to, failure.Permanentf("%s has been partitioned by %v since a batch was staged for it", w.log,
			to.Metadata.PartitionColumns)
	}
	if to.Metadata.SchemaString == was.SchemaString && maps.Equal(to.Metadata.Configuration, was.Configuration) {
		return to, nil
	}
	// A table that has only now been given column mapping keeps its names as the physical ones.
	if deltaschema.IsMapped(was.Configuration) || s.TableID == "" {
		if path := firstMoved(written, to.folder.Fields, ""); path != "" {
			return to, failure.Permanentf("column %s of %s has been redefined since a batch was staged for it", path,
				w.log)
		}
	}
	return to, w.explain(w.recheck(ctx, to, s.Files))
}

// recheck applies the table's rules to staged files, which were written under others.
func (w *Writer) recheck(ctx context.Context, to target, files []*txlog.Add) error {
	r, err := newRules(to.folder.Layout, to.Metadata.Configuration, to.folder.Fields, w.options.Zone)
	if err != nil {
		return err
	}
	for chunk, err := range to.folder.Read(ctx, to.folder.Fields, files...) {
		if err == nil {
			err = r.apply(slices.Clone(chunk.Columns), chunk.Rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var outputModes = map[Mode]string{Append: "Append", Merge: "Update", Revise: "Update", Replace: "Complete"}

// transaction returns the part of the commit that does not depend on the table's rows.
func (s staged) transaction(to target, stamp int64) txlog.Transaction {
	tx := txlog.Transaction{Operation: "WRITE", Parameters: map[string]string{"mode": "Append"}}
	if s.Mode == Replace {
		tx.Parameters["mode"] = "Overwrite"
	}
	if s.Stream != "" {
		tx.Operation, tx.Txns = "STREAMING UPDATE", s.Mark.Txns(s.Stream)
		tx.Parameters = map[string]string{"outputMode": outputModes[s.Mode], "queryId": s.Stream,
			"epochId": strconv.FormatInt(s.Mark.Batch, 10)}
	}
	if s.isKeyed() {
		tx.Operation = "MERGE"
		delete(tx.Parameters, "mode")
	}
	if s.Where != "" {
		tx.Parameters["predicate"] = s.Where
	}
	if to.changed {
		tx.Metadata = &to.Metadata
	}
	for _, file := range s.Files {
		file.ModificationTime = stamp
		tx.Add = append(tx.Add, file)
	}
	return tx
}
