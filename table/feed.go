package table

import (
	"context"
	"slices"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// The values of datafile.ChangeType.
const (
	inserted  = "insert"
	deleted   = "delete"
	preimage  = "update_preimage"
	postimage = "update_postimage"
)

// feedWriter writes the change data feed of one commit.
type feedWriter struct {
	router *datafile.Router
	types  *column.Vector
	// keys and isUpdated, which is by a key's id, are nil unless the batch's rows update others.
	keys      *keySet
	isUpdated []bool
	key       []byte
}

// writeFeed describes the rows that were found and the batch's own. A commit's change files must hold all its changes.
func (r *remover) writeFeed(ctx context.Context, found []*finding) (changes []*txlog.ChangeFile, err error) {
	folder := r.to.folder
	w := &feedWriter{
		router: folder.OfChanges().NewRouter(r.format(), r.newStem()), types: column.New(schema.Of(schema.String)),
	}
	if r.batch.Mode == Merge {
		w.keys, w.isUpdated = r.keys, make([]bool, r.keys.written)
	}
	partitions, err := w.writeAll(ctx, folder, found, r.batch.Files)
	if err != nil {
		w.router.Abort(ctx)
		return nil, err
	}
	for _, file := range slices.Concat(partitions...) {
		r.written = append(r.written, file)
		changes = append(changes,
			&txlog.ChangeFile{Path: file.Path, PartitionValues: file.PartitionValues, Size: file.Size})
	}
	return changes, nil
}

func (w *feedWriter) writeAll(
	ctx context.Context, folder *datafile.Folder, before []*finding, after []*txlog.Add,
) ([][]*txlog.Add, error) {
	err := readFound(ctx, folder, before, folder.Fields, func(chunk datafile.Chunk) error {
		return w.write(ctx, chunk, w.typeOfOld)
	})
	if err != nil {
		return nil, err
	}
	for chunk, err := range folder.Read(ctx, folder.Fields, after...) {
		if err == nil {
			err = w.write(ctx, chunk, w.typeOfNew)
		}
		if err != nil {
			return nil, err
		}
	}
	return w.router.Close(ctx)
}

// write takes the type of each row from the id of its key among the batch's rows, which is -1 if it has none.
func (w *feedWriter) write(ctx context.Context, chunk datafile.Chunk, typeOf func(id int) string) error {
	var key []*column.Vector
	if w.keys != nil {
		key = deltaschema.Pick(chunk.Columns, w.keys.indexes)
	}
	w.types.Reset()
	for row := range chunk.Rows {
		id := -1
		if w.keys != nil {
			id = w.keys.writtenID(key, row, &w.key)
		}
		w.types.AppendString(typeOf(id))
	}
	_, err := w.router.Write(ctx, append(slices.Clip(chunk.Columns), w.types), chunk.Rows)
	return err
}

// typeOfOld pairs one old row with each new one. Another writer may have left more with its key.
func (w *feedWriter) typeOfOld(id int) string {
	if id < 0 || w.isUpdated[id] {
		return deleted
	}
	w.isUpdated[id] = true
	return preimage
}

func (w *feedWriter) typeOfNew(id int) string {
	if id < 0 || !w.isUpdated[id] {
		return inserted
	}
	return postimage
}
