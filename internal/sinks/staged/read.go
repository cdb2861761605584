package staged

import (
	"context"
	"encoding/json"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/klauspost/compress/s2"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Decode reads what a Stager's Finish returned. Batch embeds a [File].
func Decode[Batch interface{ format() int }](description json.RawMessage) (Batch, error) {
	var batch Batch
	switch err := json.Unmarshal(description, &batch); {
	case err != nil || batch.format() < 1:
		return batch, failure.Permanentf("the checkpoint's last batch was staged for another type of sink; " +
			"change sink.type back, or run `ingest reset`")
	case batch.format() > newest:
		return batch, failure.Permanentf("the checkpoint's last batch was staged in format %d by a newer ingest; "+
			"run that version, or `ingest reset`", batch.format())
	}
	return batch, nil
}

func (f File) format() int { return f.Version }

// Reader reads a staged file once.
type Reader struct {
	// Columns are those that the file was written with.
	Columns []schema.Field

	path    string
	file    File
	stored  *checkedReader
	records *ipc.Reader
}

// checkedReader sums what it reads, and remembers the store's own error, which is not damage.
type checkedReader struct {
	io.ReadCloser
	checksum hash.Hash32
	err      error
}

func (c *checkedReader) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.checksum.Write(p[:n])
	if err != nil && !errors.Is(err, io.EOF) {
		c.err = err
	}
	return n, err
}

// Open reads the file's columns. Close the reader when done.
func (f File) Open(ctx context.Context, store storage.Store) (*Reader, error) {
	r := &Reader{path: store.String() + "/" + f.Name, file: f}
	stored, err := store.Open(ctx, f.Name, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, r.lost("missing")
	} else if err != nil {
		return nil, err
	}
	r.stored = &checkedReader{ReadCloser: stored, checksum: crc32.NewIEEE()}
	if r.records, err = ipc.NewReader(s2.NewReader(r.stored, s2.ReaderMaxBlockSize(blockSize))); err == nil {
		r.Columns, err = schema.FromArrow(r.records.Schema().Fields())
	}
	if err != nil {
		r.Close()
		return nil, r.unreadable()
	}
	return r, nil
}

// Each lends visit the rows, a chunk at a time. They are known to be whole only
// once it has returned nil, so nothing may commit before that.
func (r *Reader) Each(visit func(columns []*column.Vector, rows int) error) error {
	for r.records.Next() {
		record := r.records.RecordBatch()
		if err := visit(column.FromRecord(r.Columns, record), int(record.NumRows())); err != nil {
			return err
		}
	}
	_, err := io.Copy(io.Discard, r.stored)
	if err != nil || r.records.Err() != nil || r.stored.checksum.Sum32() != r.file.Checksum {
		return r.unreadable()
	}
	return nil
}

// Close releases the file.
func (r *Reader) Close() { r.stored.Close() }

func (r *Reader) unreadable() error {
	if r.stored.err != nil {
		return r.stored.err
	}
	return r.lost("damaged")
}

func (r *Reader) lost(how string) error {
	return failure.Permanentf("%s, which holds the rows of a batch that is not yet published, is %s; "+
		"put back a good copy, or run `ingest reset` to start the job over", r.path, how)
}
