package spilltest

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"lakehouse.example/ingest/internal/exec/state/lsm"
)

// Files is an lsm.Storage in memory, which forgets nothing.
type Files struct {
	// Read and Written count bytes.
	Read, Written atomic.Int64
	mu            sync.Mutex
	files         map[string]*file
}

// NewFiles returns none.
func NewFiles() *Files { return &Files{files: map[string]*file{}} }

// Create implements lsm.Storage.
func (m *Files) Create(string, bool) (lsm.Draft, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := &file{name: fmt.Sprint(len(m.files)), all: m}
	m.files[f.name] = f
	return f, nil
}

// Open implements lsm.Storage.
func (m *Files) Open(info lsm.Info) lsm.Handle { return m.files[info.Name] }

type file struct {
	content bytes.Buffer
	name    string
	all     *Files
}

func (f *file) Name() string                { return f.name }
func (f *file) Finish() (lsm.Handle, error) { return f, nil }
func (*file) Damaged(cause error) error     { return cause }
func (*file) Abort()                        {}
func (*file) Close()                        {}

func (f *file) Write(data []byte) (int, error) {
	f.all.Written.Add(int64(len(data)))
	return f.content.Write(data)
}

func (f *file) Read(piece []byte, offset int64, isSound func([]byte) bool) error {
	f.all.Read.Add(int64(copy(piece, f.content.Bytes()[offset:])))
	if !isSound(piece) {
		return errors.New("a piece has the wrong checksum")
	}
	return nil
}
