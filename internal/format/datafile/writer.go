package datafile

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/txlog"
)

// DefaultTargetSize is the size at which a file is closed, unless a Format says otherwise.
const DefaultTargetSize = 128 << 20

// Format says how files are written. The zero Format is snappy at DefaultTargetSize.
type Format struct {
	Compression string
	TargetSize  int64
}

// Target returns the size at which a file is closed.
func (f Format) Target() int64 { return cmp.Or(f.TargetSize, DefaultTargetSize) }

// Writer writes the rows of one partition, and begins a new file whenever one is full.
type Writer struct {
	folder    *Folder
	format    Format
	stem      string
	partition txlog.PartitionValues

	name    string
	upload  storage.Upload
	parquet *parquetio.Writer
	files   []*txlog.Add
}

// NewWriter returns a writer of files whose names start with stem, which no other writer has.
func (f *Folder) NewWriter(format Format, stem string, partition txlog.PartitionValues) *Writer {
	return &Writer{folder: f, format: format, stem: stem, partition: partition}
}

// Write adds rows, which hold the columns of Layout.Data. The context must last until Close.
func (w *Writer) Write(ctx context.Context, data []*column.Vector, rows int) error {
	// Steps are short enough that a small target is not passed by much.
	step := max(1, int(min(float64(rows), float64(w.format.Target())/4*float64(rows)/float64(1+column.SizeOf(data)))))
	for start := 0; start < rows; start += step {
		if w.parquet == nil {
			if err := w.begin(ctx); err != nil {
				return err
			}
		}
		if err := w.parquet.Write(data, start, min(rows, start+step)); err != nil {
			return err
		}
		full, err := w.parquet.Reached(w.format.Target())
		if full && err == nil {
			err = w.finish()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) begin(ctx context.Context) (err error) {
	w.name = w.folder.fileName(fmt.Sprintf("%s-%05d", w.stem, len(w.files)), w.partition, w.format)
	if w.upload, err = w.folder.Store.Create(ctx, w.name); err != nil {
		return err
	}
	w.parquet, err = parquetio.NewWriter(w.upload, deltaschema.Pick(w.folder.Physical, w.folder.Data),
		w.format.Compression)
	return err
}

func (w *Writer) finish() error {
	if err := w.parquet.Close(); err != nil {
		return err
	}
	stats := w.parquet.Stats()
	stats = stats[:len(stats)-w.folder.hidden]
	if w.folder.indexed >= 0 {
		stats = stats[:min(len(stats), w.folder.indexed)]
	}
	// The file is listed first, so that Abort removes it even if only the reply is lost.
	w.files = append(w.files, &txlog.Add{
		Path: escape(w.name, inURI), PartitionValues: w.partition, Size: w.parquet.Size(),
		ModificationTime: time.Now().UnixMilli(),
		Stats:            deltaschema.FormatStats(w.parquet.Rows(), stats),
	})
	upload := w.upload
	w.upload, w.parquet = nil, nil
	return upload.Commit()
}

// Close finishes the last file and returns them all, in order. Without rows there are none.
func (w *Writer) Close() ([]*txlog.Add, error) {
	if w.parquet == nil {
		return w.files, nil
	}
	err := w.finish()
	return w.files, err
}

// Abort deletes what was written.
func (w *Writer) Abort(ctx context.Context) {
	if w.upload != nil {
		w.upload.Abort()
	}
	w.folder.Discard(ctx, w.files)
	w.upload, w.parquet, w.files = nil, nil, nil
}
