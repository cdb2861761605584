package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	// fetchBytes is the most that one read asks for. A file no larger is read once, whole.
	fetchBytes = 4 << 20
	// tailBytes is the first guess at the size of a larger file's footer.
	tailBytes = 128 << 10
)

// ErrDamaged is in the error for a file that is damaged, cut short or not Parquet at all.
var ErrDamaged = errors.New("not a whole Parquet file")

// File is an open Parquet file. It is safe for concurrent use.
// Damage to the file is a permanent error; the source's own errors pass through.
type File struct {
	tail         window
	storedFooter []byte
	footer       footer
	root         *node
}

// Open reads the footer of a file of the given size.
func Open(source io.ReaderAt, size int64) (f *File, err error) {
	f = &File{tail: window{source: source, end: size}}
	defer func() { err = explain(err, recover(), f.tail.err) }()
	if size < int64(3*len(magic)) {
		return f, errors.New("it is too short")
	}
	start := int64(0)
	if size > fetchBytes {
		start = size - tailBytes
	}
	if err := f.tail.fetch(start); err != nil {
		return f, err
	}
	if err := f.readFooter(size); err != nil {
		return f, err
	}
	tree := treeReader{elements: f.footer.Schema}
	f.root = tree.root()
	var rows int64
	for _, group := range f.footer.RowGroups {
		if len(group.Columns) != tree.leaves || group.NumRows < 0 {
			return f, errors.New("a row group does not follow the file's schema")
		}
		rows += group.NumRows
	}
	if rows < f.footer.NumRows {
		return f, fmt.Errorf("its row groups hold %d of its %d rows", rows, f.footer.NumRows)
	}
	return f, nil
}

func (f *File) readFooter(size int64) (err error) {
	const encryptedMagic = "PARE"
	trailer := f.tail.data[len(f.tail.data)-4-len(magic):]
	length := int64(binary.LittleEndian.Uint32(trailer))
	if string(trailer[4:]) == encryptedMagic {
		return errEncrypted
	}
	if string(trailer[4:]) != magic || length > size-int64(len(trailer)) {
		return errors.New("it does not end in a footer")
	}
	f.storedFooter = make([]byte, length)
	if _, err := f.tail.ReadAt(f.storedFooter, size-int64(len(trailer))-length); err != nil {
		return err
	}
	f.footer, err = parseFooter(f.storedFooter)
	return err
}

// explain sorts out why a read failed. Some damage shows as a panic, such as an index past a dictionary.
func explain(err error, panicked any, sourceErr error) error {
	if panicked != nil {
		err = fmt.Errorf("%v", panicked)
	}
	switch {
	case err == nil || failure.IsPermanent(err):
		return err
	case sourceErr != nil:
		return sourceErr
	default:
		return failure.Permanentf("%w: %w", ErrDamaged, err)
	}
}

// Fields returns the file's columns. It names the first that has no Spark type.
func (f *File) Fields() ([]schema.Field, error) {
	t, err := f.root.sparkType()
	return t.Fields, err
}

// TypeOf returns the type of the column or struct field at path, if the file has it and Spark could.
func (f *File) TypeOf(path ...string) (schema.Type, bool) {
	n := f.root
	for _, name := range path {
		n = n.child(schema.Field{Name: name})
		if n == nil {
			return schema.Type{}, false
		}
	}
	t, err := n.sparkType()
	return t, err == nil
}

// DataSize returns the file's size without its footer.
func (f *File) DataSize() int64 { return f.tail.end - int64(len(f.storedFooter)) }

// RowGroups counts the row groups.
func (f *File) RowGroups() int { return len(f.footer.RowGroups) }

// RowsIn counts the rows of a row group.
func (f *File) RowsIn(group int) int64 { return f.footer.RowGroups[group].NumRows }

// window reads ahead, so that a column chunk on S3 costs few requests.
type window struct {
	source io.ReaderAt
	// data holds the bytes from start on. No fetch goes past end.
	data       []byte
	start, end int64
	// borrowed is set while data belongs to another window.
	borrowed bool
	// err is the source's last error, which the library may not hand on.
	err error
}

func (w *window) fetch(offset int64) error {
	size := min(w.end-offset, fetchBytes)
	if w.borrowed || int64(cap(w.data)) < size {
		w.data, w.borrowed = make([]byte, size), false
	}
	n, err := w.source.ReadAt(w.data[:size], offset)
	w.data, w.start = w.data[:n], offset
	switch {
	case int64(n) == size:
		return nil
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	default:
		w.err = err
		return err
	}
}

func (w *window) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= w.end {
			return n, io.EOF
		}
		if at < w.start || at >= w.start+int64(len(w.data)) {
			if err := w.fetch(at); err != nil {
				return n, err
			}
		}
		n += copy(p[n:], w.data[at-w.start:])
	}
	return n, nil
}
