// Package staged keeps a batch's rows in the checkpoint until they are published.
//
// A staged file is an Arrow IPC stream, which names its own columns, inside an
// S2 stream, which checks each block before it is parsed. The [File] that the
// checkpoint records adds the format's version and a checksum of the whole.
package staged

import (
	"context"
	"hash"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/klauspost/compress/s2"

	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// The formats. A file has the oldest that holds it.
const (
	plain = 1
	// WholeMessages is for Kafka messages with headers, times or tombstones.
	WholeMessages = 2
	// Changes is for a database's batch that deletes rows, or whose rows may share a key.
	Changes = 3
	newest  = Changes
)

const blockSize = 256 << 10

// File describes a staged file. Sinks embed it in what their Stager's Finish returns.
type File struct {
	Version  int    `json:"version"`
	Name     string `json:"file"`
	Rows     int64  `json:"rows"`
	Checksum uint32 `json:"crc32"`
}

// Writer writes one staged file.
type Writer struct {
	store    storage.Store
	file     File
	schema   *arrow.Schema
	upload   storage.Upload
	checksum hash.Hash32
	blocks   *s2.Writer
	records  *ipc.Writer
}

// Create begins the file of the batch that will be published under mark.
func Create(ctx context.Context, store storage.Store, mark sink.Mark, columns []schema.Field) (*Writer, error) {
	return create(ctx, store, sink.StagingPrefix(mark)+".rows", columns)
}

// CreateKeys begins a second file for that batch, of the keys that it deletes.
func CreateKeys(ctx context.Context, store storage.Store, mark sink.Mark, columns []schema.Field) (*Writer, error) {
	return create(ctx, store, sink.StagingPrefix(mark)+".keys", columns)
}

func create(ctx context.Context, store storage.Store, name string, columns []schema.Field) (*Writer, error) {
	upload, err := store.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	w := &Writer{
		store: store, file: File{Version: plain, Name: name}, schema: schema.ToArrow(columns), upload: upload,
		checksum: crc32.NewIEEE(),
	}
	w.blocks = s2.NewWriter(io.MultiWriter(upload, w.checksum), s2.WriterConcurrency(1), s2.WriterBlockSize(blockSize))
	w.records = ipc.NewWriter(w.blocks, ipc.WithSchema(w.schema))
	return w, nil
}

// Rows returns how many rows have been written.
func (w *Writer) Rows() int64 { return w.file.Rows }

// Write adds the first rows of columns.
func (w *Writer) Write(columns []*column.Vector, rows int) error {
	if rows == 0 {
		return nil
	}
	w.file.Rows += int64(rows)
	return w.records.Write(column.ToRecord(w.schema, columns, rows))
}

// Commit makes the file durable.
func (w *Writer) Commit() (File, error) {
	if err := w.records.Close(); err != nil {
		return File{}, err
	}
	if err := w.blocks.Close(); err != nil {
		return File{}, err
	}
	w.file.Checksum = w.checksum.Sum32()
	return w.file, w.upload.Commit()
}

// Abort removes the file, committed or not.
func (w *Writer) Abort(ctx context.Context) {
	w.upload.Abort()
	_ = w.store.Delete(ctx, w.file.Name) // Pruning the checkpoint removes what stays.
}
