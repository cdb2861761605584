package storage

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"
)

// NewMemory returns an empty store that lives in memory.
func NewMemory() Store { return &memory{objects: map[string]memoryObject{}} }

type memory struct {
	mu      sync.Mutex
	objects map[string]memoryObject
}

type memoryObject struct {
	Object
	data []byte
}

func (m *memory) String() string { return "memory:" }

func (m *memory) get(ctx context.Context, name string) (memoryObject, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	object, ok := m.objects[name]
	if !ok {
		return object, &fs.PathError{Op: "read", Path: Join(m.String(), name), Err: fs.ErrNotExist}
	}
	return object, ctx.Err()
}

func (m *memory) Read(ctx context.Context, name string) ([]byte, error) {
	object, err := m.get(ctx, name)
	return bytes.Clone(object.data), err
}

func (m *memory) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	object, err := m.get(ctx, name)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(object.data[min(offset, object.Size):])), nil
}

func (m *memory) ReadAt(ctx context.Context, name string, p []byte, offset int64) (int, error) {
	object, err := m.get(ctx, name)
	if err != nil {
		return 0, err
	}
	return bytes.NewReader(object.data).ReadAt(p, offset)
}

func (m *memory) Stat(ctx context.Context, name string) (Object, error) {
	object, err := m.get(ctx, name)
	return object.Object, err
}

func (m *memory) List(_ context.Context, prefix, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		var found []Object
		m.mu.Lock()
		for name, object := range m.objects {
			if name > after && strings.HasPrefix(name, prefix) {
				found = append(found, object.Object)
			}
		}
		m.mu.Unlock()
		slices.SortFunc(found, func(a, b Object) int { return strings.Compare(a.Name, b.Name) })
		for _, object := range found {
			if !yield(object, nil) {
				return
			}
		}
	}
}

func (m *memory) Put(ctx context.Context, name string, data []byte) error {
	return m.put(ctx, name, data, true)
}

func (m *memory) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return m.put(ctx, name, data, false)
}

func (m *memory) put(ctx context.Context, name string, data []byte, replace bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, exists := m.objects[name]; exists && !replace {
		return &fs.PathError{Op: "create", Path: Join(m.String(), name), Err: fs.ErrExist}
	}
	m.objects[name] = memoryObject{Object{Name: name, Size: int64(len(data)), Modified: time.Now()}, bytes.Clone(data)}
	return nil
}

func (m *memory) Create(ctx context.Context, name string) (Upload, error) {
	return &memoryUpload{commit: func(data []byte) error { return m.Put(ctx, name, data) }}, nil
}

type memoryUpload struct {
	bytes.Buffer
	commit func([]byte) error
}

func (u *memoryUpload) Commit() error { return u.commit(u.Bytes()) }
func (u *memoryUpload) Abort()        { u.Reset() }

func (m *memory) Delete(ctx context.Context, names ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		delete(m.objects, name)
	}
	return nil
}
