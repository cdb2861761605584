package operator_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"lakehouse.example/ingest/internal/exec/state/lsm"
)

// memoryFiles is an lsm.Storage that forgets nothing, and counts its traffic.
type memoryFiles struct {
	mu            sync.Mutex
	files         map[string]*memoryFile
	read, written int
}

type memoryFile struct {
	content bytes.Buffer
	name    string
	all     *memoryFiles
}

func (m *memoryFiles) Create(string, bool) (lsm.Draft, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := &memoryFile{name: fmt.Sprint(len(m.files)), all: m}
	m.files[f.name] = f
	return f, nil
}

func (m *memoryFiles) Open(file lsm.Info) lsm.Handle { return m.files[file.Name] }

func (m *memoryFiles) count(counter *int, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*counter += bytes
}

func (f *memoryFile) Name() string                { return f.name }
func (f *memoryFile) Finish() (lsm.Handle, error) { return f, nil }
func (f *memoryFile) Damaged(cause error) error   { return cause }
func (*memoryFile) Abort()                        {}
func (*memoryFile) Close()                        {}

func (f *memoryFile) Write(data []byte) (int, error) {
	f.all.count(&f.all.written, len(data))
	return f.content.Write(data)
}

func (f *memoryFile) Read(piece []byte, offset int64, isSound func([]byte) bool) error {
	f.all.count(&f.all.read, copy(piece, f.content.Bytes()[offset:]))
	if !isSound(piece) {
		return errors.New("damaged")
	}
	return nil
}
