// Package storagetest provides stores that fail on demand, and an S3 server inside the test.
package storagetest

import (
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"lakehouse.example/ingest/internal/storage"
)

// ErrInjected is what a failed call returns.
var ErrInjected = errors.New("injected storage fault")

// Op is a method of storage.Store.
type Op string

// The operations. Create is reported when its upload is committed.
const (
	Read        Op = "Read"
	Open        Op = "Open"
	ReadAt      Op = "ReadAt"
	Stat        Op = "Stat"
	List        Op = "List"
	Put         Op = "Put"
	PutIfAbsent Op = "PutIfAbsent"
	Create      Op = "Create"
	Delete      Op = "Delete"
)

// Call is one call to a store. Name is a listing's prefix, or a deletion's names joined by commas.
type Call struct {
	Op   Op
	Name string
}

// Writes reports whether the call changes the store.
func (c Call) Writes() bool {
	return c.Op == Put || c.Op == PutIfAbsent || c.Op == Create || c.Op == Delete
}

// Fault is what happens to a call.
type Fault int

// The faults.
const (
	// None lets the call through.
	None Fault = iota
	// Fail fails the call before it has any effect.
	Fail
	// LandThenFail lets the call take effect and loses its reply.
	LandThenFail
)

// Faulty wraps a store. It calls before ahead of each call, from the caller's
// goroutine; before may count, block or use the store itself.
func Faulty(store storage.Store, before func(Call) Fault) storage.Store {
	return faulty{store, before}
}

// Serve returns a context in which every location opens as that folder of store.
func Serve(ctx context.Context, store storage.Store) context.Context {
	return storage.WithOpener(ctx, func(location string) (storage.Store, error) {
		return storage.Sub(store, strings.TrimPrefix(storage.Display(location), "s3://")), nil
	})
}

type faulty struct {
	storage.Store
	before func(Call) Fault
}

func read[T any](f faulty, call Call, do func() (T, error)) (result T, err error) {
	if f.before(call) != None {
		return result, ErrInjected
	}
	return do()
}

func (f faulty) write(call Call, do func() error) error {
	switch f.before(call) {
	case None:
		return do()
	case LandThenFail:
		_ = do() // The reply is what gets lost.
	}
	return ErrInjected
}

func (f faulty) Read(ctx context.Context, name string) ([]byte, error) {
	return read(f, Call{Read, name}, func() ([]byte, error) { return f.Store.Read(ctx, name) })
}

func (f faulty) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	return read(f, Call{Open, name}, func() (io.ReadCloser, error) { return f.Store.Open(ctx, name, offset) })
}

func (f faulty) ReadAt(ctx context.Context, name string, p []byte, offset int64) (int, error) {
	return read(f, Call{ReadAt, name}, func() (int, error) { return f.Store.ReadAt(ctx, name, p, offset) })
}

func (f faulty) Stat(ctx context.Context, name string) (storage.Object, error) {
	return read(f, Call{Stat, name}, func() (storage.Object, error) { return f.Store.Stat(ctx, name) })
}

func (f faulty) List(ctx context.Context, prefix, after string) iter.Seq2[storage.Object, error] {
	return func(yield func(storage.Object, error) bool) {
		if f.before(Call{List, prefix}) != None {
			yield(storage.Object{}, ErrInjected)
			return
		}
		f.Store.List(ctx, prefix, after)(yield)
	}
}

func (f faulty) Put(ctx context.Context, name string, data []byte) error {
	return f.write(Call{Put, name}, func() error { return f.Store.Put(ctx, name, data) })
}

func (f faulty) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return f.write(Call{PutIfAbsent, name}, func() error { return f.Store.PutIfAbsent(ctx, name, data) })
}

func (f faulty) Delete(ctx context.Context, names ...string) error {
	return f.write(Call{Delete, strings.Join(names, ",")}, func() error { return f.Store.Delete(ctx, names...) })
}

func (f faulty) Create(ctx context.Context, name string) (storage.Upload, error) {
	upload, err := f.Store.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	return faultyUpload{upload, f, name}, nil
}

type faultyUpload struct {
	storage.Upload
	store faulty
	name  string
}

func (u faultyUpload) Commit() error {
	defer u.Abort()
	return u.store.write(Call{Create, u.name}, u.Upload.Commit)
}
