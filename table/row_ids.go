package table

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// nameRowColumns completes a new table that tracks rows.
func (d *definition) nameRowColumns() {
	d.Protocol = d.Protocol.With("domainMetadata")
	d.setProperty(datafile.RowIDColumn, "_row-id-col-"+uuid.NewString())
	d.setProperty(datafile.RowVersionColumn, "_row-commit-version-col-"+uuid.NewString())
}

// inheritRowIDs returns the batch's files, or copies in which each row that updates one has that row's id.
// Only now, with the commit's base in hand, are those ids known.
func (r *remover) inheritRowIDs(ctx context.Context, found []*finding) (files []*txlog.Add, err error) {
	folder := r.to.folder.WithRowIDs()
	wanted := append(slices.Clip(r.keys.fields), folder.Fields[len(r.to.folder.Fields)])
	inherited := map[int]int64{}
	var key []byte
	err = readFound(ctx, folder, found, wanted, func(chunk datafile.Chunk) error {
		keys, rowIDs := chunk.Columns[:len(r.keys.fields)], chunk.Columns[len(r.keys.fields)]
		for row := range chunk.Rows {
			if id := r.keys.writtenID(keys, row, &key); id >= 0 && !rowIDs.IsNull(row) {
				inherited[id] = rowIDs.Ints[row]
			}
		}
		return nil
	})
	if err != nil || len(inherited) == 0 {
		return slices.Clone(r.batch.Files), err
	}
	for _, file := range r.batch.Files {
		writer := folder.NewWriter(r.format(), r.newStem(), file.PartitionValues)
		copies, err := r.copyWithRowIDs(ctx, file, writer, inherited)
		if err != nil {
			writer.Abort(ctx)
			return nil, err
		}
		for _, copied := range copies {
			copied.ModificationTime = file.ModificationTime
		}
		files = append(files, copies...)
		r.written = append(r.written, copies...)
	}
	r.isRestaged = true
	return files, nil
}

func (r *remover) copyWithRowIDs(
	ctx context.Context, file *txlog.Add, writer *datafile.Writer, inherited map[int]int64,
) ([]*txlog.Add, error) {
	folder := r.to.folder
	rowIDs := column.New(schema.Of(schema.Long))
	versions := column.New(schema.Of(schema.Long))
	var key []byte
	for chunk, err := range folder.Read(ctx, folder.Fields, file) {
		if err != nil {
			return nil, err
		}
		keys := deltaschema.Pick(chunk.Columns, r.keys.indexes)
		rowIDs.Reset()
		for row := range chunk.Rows {
			if rowID, isUpdate := inherited[r.keys.writtenID(keys, row, &key)]; isUpdate {
				rowIDs.AppendInt(rowID)
			} else {
				rowIDs.AppendNull()
			}
		}
		// Every row has changed, so its version is the commit's.
		versions.Reset()
		versions.AppendNulls(chunk.Rows)
		data := append(deltaschema.Pick(chunk.Columns, folder.Data), rowIDs, versions)
		if err := writer.Write(ctx, data, chunk.Rows); err != nil {
			return nil, err
		}
	}
	return writer.Close()
}
