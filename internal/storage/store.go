// Package storage is the one way to files: on disk, on S3, Google Cloud Storage or Azure, and in memory for tests.
package storage

import (
	"context"
	"io"
	"iter"
	"time"
)

// Store is a folder or a prefix in a bucket. Names are relative to it and use slashes.
// A missing object is fs.ErrNotExist. Every write is durable when it returns,
// and all of it appears at once. A Store is safe for concurrent use.
type Store interface {
	// Read returns a whole object.
	Read(ctx context.Context, name string) ([]byte, error)
	// Open streams an object from the given offset to its end.
	Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
	// ReadAt fills p from the given offset, as io.ReaderAt does.
	ReadAt(ctx context.Context, name string, p []byte, offset int64) (int, error)
	// Stat describes an object.
	Stat(ctx context.Context, name string) (Object, error)
	// List yields, in byte order and at any depth, the objects whose names start
	// with prefix and sort after the name after. A missing folder is empty.
	List(ctx context.Context, prefix, after string) iter.Seq2[Object, error]
	// Put writes an object, replacing any of that name.
	Put(ctx context.Context, name string, data []byte) error
	// PutIfAbsent writes an object, or fails with fs.ErrExist. After any error,
	// that one included, the write may have landed: callers read it back.
	PutIfAbsent(ctx context.Context, name string, data []byte) error
	// Create streams an object of any size. It costs one request if it stays small.
	Create(ctx context.Context, name string) (Upload, error)
	// Delete removes objects. Missing ones are no error.
	Delete(ctx context.Context, names ...string) error
	// String returns the path or URL for messages, without settings.
	String() string
}

// Object describes a stored file.
type Object struct {
	Name     string
	Size     int64
	Modified time.Time
}

// Upload is an object being written. Nobody sees it before Commit.
type Upload interface {
	io.Writer
	Commit() error
	// Abort discards what was written. After Commit it does nothing.
	Abort()
}
