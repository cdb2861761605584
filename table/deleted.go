package table

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// keyFile holds the keys that a staged batch deletes, as Parquet. It is named like the
// batch's data files, so that vacuum keeps it as long as those. No commit ever names it.
type keyFile struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// keyWriter writes a keyFile.
type keyWriter struct {
	name    string
	upload  storage.Upload
	parquet *parquetio.Writer
}

// Delete takes out the table's rows with the keys of rows, whose other columns do not count.
// It needs the mode Merge or Revise, and leaves the batch's own rows alone.
func (b *Batch) Delete(ctx context.Context, rows arrow.RecordBatch) (err error) {
	if !b.staged.isKeyed() {
		return failure.Permanentf("only Merge and Revise delete rows by key")
	}
	keys, err := b.writer.keysOf(b.target, rows)
	if err != nil || rows.NumRows() == 0 {
		return err
	}
	if b.deleted == nil {
		if b.deleted, err = newKeyWriter(ctx, b.target, b.staged.Stem); err != nil {
			return err
		}
	}
	return b.deleted.parquet.Write(keys, 0, int(rows.NumRows()))
}

// keysOf returns the key's columns of some rows, as the table would store them.
func (w *Writer) keysOf(to target, rows arrow.RecordBatch) ([]*column.Vector, error) {
	given, err := w.columnsOf(rows)
	if err != nil {
		return nil, err
	}
	keys := conform(to.keyFields(), w.fields, given, int(rows.NumRows()))
	for i, index := range to.key {
		if to.folder.IsPartition(index) {
			keys[i] = emptyAsNull(keys[i])
		}
	}
	return keys, nil
}

func (t target) keyFields() []schema.Field {
	return deltaschema.Plain(deltaschema.Pick(t.folder.Fields, t.key))
}

func newKeyWriter(ctx context.Context, to target, stem string) (_ *keyWriter, err error) {
	w := &keyWriter{name: stem + ".keys"}
	if w.upload, err = to.folder.Store.Create(ctx, w.name); err != nil {
		return nil, err
	}
	if w.parquet, err = parquetio.NewWriter(w.upload, to.keyFields(), ""); err != nil {
		w.upload.Abort()
		return nil, err
	}
	return w, nil
}

func (w *keyWriter) close() (*keyFile, error) {
	if err := w.parquet.Close(); err != nil {
		return nil, err
	}
	return &keyFile{Name: w.name, Size: w.parquet.Size()}, w.upload.Commit()
}

func (w *keyWriter) abort(ctx context.Context, folder *datafile.Folder) {
	w.upload.Abort()
	(&keyFile{Name: w.name}).discard(ctx, folder)
}

// addTo puts the file's keys in a set.
func (f *keyFile) addTo(ctx context.Context, to target, set *keySet) error {
	if err := to.folder.CheckSize(ctx, f.Name, f.Size); err != nil {
		return err
	}
	file, err := parquetio.Open(storage.ReaderAt(ctx, to.folder.Store, f.Name), f.Size)
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	for chunk, err := range file.Read(to.keyFields()) {
		if err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
		set.add(chunk.Columns, chunk.Rows)
	}
	return nil
}

func (f *keyFile) discard(ctx context.Context, folder *datafile.Folder) {
	_ = folder.Store.Delete(ctx, f.Name) // Vacuum takes what stays.
}
