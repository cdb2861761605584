package deltachange

import (
	"context"
	"iter"
	"slices"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// Side is some files' part in the rows that a commit takes out of a table, or in those that it puts in.
type Side struct {
	Files []*txlog.Add

	// others holds, by path, the files that the other side has too, with another deletion vector.
	others map[string]*txlog.Add
	// changeTypes are set if Files are of the change data feed, and say which of their rows count.
	changeTypes []string
}

// The last column of a change file, and its values.
var (
	changeType = schema.Field{Name: datafile.ChangeType, Type: schema.Of(schema.String)}
	leaving    = []string{"delete", "update_preimage"}
	coming     = []string{"insert", "update_postimage"}
)

// SidesOf returns the rows that leave with a commit and those that come. For one that only adds files, isAppend is set.
func SidesOf(ctx context.Context, log *txlog.Log, commit *txlog.Commit) (before, after Side, isAppend bool, err error) {
	var feed []*txlog.Add
	for _, file := range commit.ChangeFiles() {
		feed = append(feed, &txlog.Add{Path: file.Path, PartitionValues: file.PartitionValues, Size: file.Size})
	}
	if feed != nil {
		return Side{Files: feed, changeTypes: leaving}, Side{Files: feed, changeTypes: coming}, false, nil
	}
	change := Of(commit)
	if change == nil {
		added := slices.DeleteFunc(commit.Adds(), func(file *txlog.Add) bool { return !file.DataChange })
		return Side{}, Side{Files: added}, true, nil
	}
	isVague := func(file *txlog.Remove) bool { return file.DataChange && !file.ExtendedFileMetadata }
	if slices.ContainsFunc(commit.Removes(), isVague) {
		if err := change.FindStats(ctx, log); err != nil {
			return before, after, false, err
		}
	}
	before = Side{Files: change.Removed, others: byPath(change.Added)}
	return before, Side{Files: change.Added, others: byPath(change.Removed)}, false, nil
}

func byPath(files []*txlog.Add) map[string]*txlog.Add {
	named := make(map[string]*txlog.Add, len(files))
	for _, file := range files {
		name, _ := datafile.Decode(file.Path)
		named[name] = file
	}
	return named
}

// Chunk is some rows of a side. It is lent until the next one is read.
type Chunk struct {
	datafile.Chunk
	// File is the place of their file in the side's, and Name its path.
	File int
	Name string
}

// Read yields the side's rows.
func (s Side) Read(ctx context.Context, folder *datafile.Folder, wanted []schema.Field) iter.Seq2[Chunk, error] {
	if s.changeTypes != nil {
		folder = folder.OfChanges()
		wanted = append(slices.Clip(wanted), changeType)
	}
	return func(yield func(Chunk, error) bool) {
		index := 0
		for file, err := range folder.OpenEach(ctx, s.Files) {
			more := true
			if err == nil {
				err = s.readFile(ctx, folder, file, s.Files[index], wanted, func(chunk datafile.Chunk) bool {
					more = yield(Chunk{chunk, index, file.Name()}, nil)
					return more
				})
			}
			if err != nil {
				yield(Chunk{}, err)
			}
			if err != nil || !more {
				return
			}
			index++
		}
	}
}

func (s Side) readFile(
	ctx context.Context, folder *datafile.Folder, file *datafile.File, add *txlog.Add, wanted []schema.Field,
	visit func(datafile.Chunk) bool,
) error {
	chunks, err := s.chunksOf(ctx, folder, file, add, wanted)
	if err != nil {
		return err
	}
	var selection datafile.Selection
	for chunk, err := range chunks {
		if err == nil && s.changeTypes != nil {
			chunk, err = s.selectChanges(&selection, chunk, file)
		}
		if err != nil {
			return err
		}
		if chunk.Rows > 0 && !visit(chunk) {
			return nil
		}
	}
	return ctx.Err()
}

func (s Side) selectChanges(
	selection *datafile.Selection, chunk datafile.Chunk, file *datafile.File,
) (_ datafile.Chunk, err error) {
	last := len(chunk.Columns) - 1
	types := chunk.Columns[last]
	chunk.Columns = chunk.Columns[:last]
	chunk = selection.Of(chunk, func(row int) bool {
		kind := string(types.BytesAt(row))
		if !slices.Contains(leaving, kind) && !slices.Contains(coming, kind) {
			err = failure.Permanentf("%s has a row whose _change_type is %q, which the protocol does not know",
				file.Name(), types.BytesAt(row))
		}
		return slices.Contains(s.changeTypes, kind)
	})
	return chunk, err
}

// chunksOf leaves out the rows that the other side has of the same file.
func (s Side) chunksOf(
	ctx context.Context, folder *datafile.Folder, file *datafile.File, add *txlog.Add, wanted []schema.Field,
) (iter.Seq2[datafile.Chunk, error], error) {
	name, _ := datafile.Decode(add.Path)
	other := s.others[name]
	if other == nil {
		return file.Read(wanted), nil
	}
	own, err := folder.Deleted(ctx, other)
	if err != nil {
		return nil, err
	}
	deleted, err := folder.Deleted(ctx, add)
	if err != nil {
		return nil, err
	}
	own.AndNot(deleted)
	return file.ReadAt(wanted, own), nil
}
