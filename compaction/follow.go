package compaction

import (
	"context"
	"reflect"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/txlog"
)

// rewrite is a group of files, and the files that hold the same live rows.
type rewrite struct {
	from, to []*txlog.Add
	// isReordered is set unless the rows have kept their order.
	isReordered bool
	// remove and add are the same files with the deletion vectors that they need now. marked are those of add with one.
	remove, add, marked []*txlog.Add
}

func newRewrite(from, to []*txlog.Add, isReordered bool) *rewrite {
	return &rewrite{from: from, to: to, isReordered: isReordered, remove: from, add: to}
}

// follow brings a rewrite that was planned on base up to head, and reports whether it could. Rows that a
// writer has marked as deleted meanwhile are marked in the new files too. Otherwise a job that
// marks rows in every file with every batch would never let a compaction in.
func (r *rewrite) follow(ctx context.Context, folder *datafile.Folder, base, head *txlog.Snapshot) (bool, error) {
	if !reflect.DeepEqual(base.Metadata(), head.Metadata()) {
		return false, nil
	}
	if hasAll(head, r.remove) {
		return true, nil
	}
	now := versionsIn(head, r.from)
	if now == nil || r.isReordered || !base.Metadata().Enabled("delta.enableDeletionVectors") {
		return false, nil
	}
	deleted, err := r.deletedSince(ctx, folder, now)
	if deleted == nil {
		return false, err
	}
	folder.DiscardVectors(ctx, r.marked)
	r.remove, r.add, r.marked = now, nil, nil
	var markings []datafile.Marking
	var first uint64
	for _, file := range r.to {
		rows, _ := deltaschema.Rows(file.Stats) // This package wrote them.
		own := new(datafile.Positions)
		each := deleted.Iterator()
		for each.AdvanceIfNeeded(first); each.HasNext() && each.PeekNext() < first+uint64(rows); {
			own.Add(each.Next() - first)
		}
		first += uint64(rows)
		if own.IsEmpty() {
			r.add = append(r.add, file)
		} else if int64(own.GetCardinality()) < rows {
			markings = append(markings, datafile.Marking{File: file, Deleted: own, Rows: rows})
		}
	}
	r.marked, err = folder.Mark(ctx, markings)
	r.add = append(r.add, r.marked...)
	return err == nil, err
}

// deletedSince returns the places, among all the copied rows, of those that are deleted now. It is nil
// if that cannot be told, or if a row has come back.
func (r *rewrite) deletedSince(
	ctx context.Context, folder *datafile.Folder, now []*txlog.Add,
) (*datafile.Positions, error) {
	places := new(datafile.Positions)
	var first uint64
	for i, file := range r.from {
		rows, isCounted := deltaschema.Rows(now[i].Stats)
		if !isCounted {
			return nil, nil
		}
		skipped, err := folder.Deleted(ctx, file)
		if err != nil {
			return nil, err
		}
		deleted, err := folder.Deleted(ctx, now[i])
		if err != nil || deleted.AndCardinality(skipped) < skipped.GetCardinality() {
			return nil, err
		}
		deleted.AndNot(skipped)
		for each := deleted.Iterator(); each.HasNext(); {
			position := each.Next()
			places.Add(first + position - skipped.Rank(position))
		}
		first += uint64(rows) - skipped.GetCardinality()
	}
	return places, nil
}

func (r *rewrite) discard(ctx context.Context, folder *datafile.Folder) {
	folder.DiscardVectors(ctx, r.marked)
	folder.Discard(ctx, r.to)
}

func hasAll(s *txlog.Snapshot, files []*txlog.Add) bool {
	for _, file := range files {
		if !s.Has(file) {
			return false
		}
	}
	return true
}

// versionsIn returns files with whatever deletion vectors they have in s. It is nil if s lacks one.
func versionsIn(s *txlog.Snapshot, files []*txlog.Add) (versions []*txlog.Add) {
	for _, file := range files {
		version := s.FileAt(file.Path)
		if version == nil {
			return nil
		}
		versions = append(versions, version)
	}
	return versions
}
