package datafile

import (
	"cmp"
	"context"
	"slices"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/txlog"
)

// Filter returns the test for the rows of a chunk that are to stay.
type Filter func(Chunk) (keep func(row int) bool, err error)

// Without returns the Filter that drops the rows at some positions of one file.
func Without(rows *Positions) Filter {
	contains := rising(rows)
	return func(chunk Chunk) (func(int) bool, error) {
		return func(row int) bool { return !contains(chunk.Position(row)) }, nil
	}
}

// Rewrite copies the live rows of some files of one partition, in order, to new
// files. A filter that is not nil sees all the table's columns. The new files
// are dated like the last of the old, so that they keep their place in time.
// Rows keep their ids in a table that tracks them.
func (f *Folder) Rewrite(
	ctx context.Context, format Format, stem string, files []*txlog.Add, filter Filter,
) ([]*txlog.Add, error) {
	view := *f.keepingRowIDs(files)
	if IsClustered(files[0]) {
		view.indexed = -1
	}
	w := view.NewWriter(format, stem, files[0].PartitionValues)
	if err := w.copy(ctx, files, filter); err != nil {
		w.Abort(ctx)
		return nil, err
	}
	written, err := w.Close()
	if err != nil {
		w.Abort(ctx)
		return nil, err
	}
	dateLike(written, files)
	// What is left of one file still has its range, and its place among the files that were clustered with it.
	if len(files) == 1 && IsClustered(files[0]) {
		for _, file := range written {
			file.Tags, file.ClusteringProvider = files[0].Tags, files[0].ClusteringProvider
		}
	}
	return written, nil
}

func dateLike(written, replaced []*txlog.Add) {
	last := slices.MaxFunc(replaced, func(a, b *txlog.Add) int {
		return cmp.Compare(a.ModificationTime, b.ModificationTime)
	})
	for _, file := range written {
		file.ModificationTime = last.ModificationTime
	}
}

func (w *Writer) copy(ctx context.Context, files []*txlog.Add, filter Filter) error {
	var selection Selection
	for file, err := range w.folder.OpenEach(ctx, files) {
		copied := false
		if err == nil && filter == nil {
			copied, err = w.copyEncoded(ctx, file)
		}
		if err == nil && !copied {
			err = w.copyRows(ctx, file, filter, &selection)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyEncoded takes over a file's row groups as they are, if they are large enough for readers and fit the open file.
func (w *Writer) copyEncoded(ctx context.Context, file *File) (copied bool, err error) {
	const smallestRowGroup = 4 << 20
	isSmall := file.Rows() == 0 || file.add.Size < smallestRowGroup*int64(file.parquet.RowGroups())
	if isSmall || !file.deleted.IsEmpty() || w.folder.hidden > 0 {
		return false, nil
	}
	if w.parquet == nil {
		if err := w.begin(ctx); err != nil {
			return false, err
		}
	}
	if w.parquet.Size()+file.add.Size > w.format.Target() || !w.parquet.CanCopy(file.parquet) {
		return false, nil
	}
	return true, file.explain(w.parquet.Copy(file.parquet))
}

func (w *Writer) copyRows(ctx context.Context, file *File, filter Filter, selection *Selection) error {
	for chunk, err := range file.Read(w.folder.Fields) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if filter != nil {
			keep, err := filter(chunk)
			if err != nil {
				return err
			}
			chunk = selection.Of(chunk, keep)
		}
		if err := w.Write(ctx, deltaschema.Pick(chunk.Columns, w.folder.Data), chunk.Rows); err != nil {
			return err
		}
	}
	return nil
}
