// Package statefiles is the I/O under the state layer: it writes the files of state to the checkpoint, and reads
// them in place from the nearest copy.
//
// The checkpoint has every file that a decided batch lists. Small files are also held in memory. state_dir has the
// files of the batch under way that may yet be merged away, and serves as a cache of the rest, unless the
// checkpoint is a local folder and no state_dir was named.
//
// A cached file is filled in as it is read, and has holes meanwhile. No note is kept of what it has: each piece has
// a checksum, so a hole, damage and a lost folder all look alike, and are fetched. Files never change and their
// names are unique, so two runs of a job that overlap need no lock.
package statefiles

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/storage"
)

// Settings say where a job's files go.
type Settings struct {
	// Folder is state_dir, or empty for the default.
	Folder string
	// Checkpoint is the place of the job's, as people see it.
	Checkpoint string
	// MemoryLimit is that of the state.
	MemoryLimit int64
	Log         *slog.Logger
}

// Files is the lsm.Storage of one session. Until Attach, it keeps files only for as long as the process needs them.
type Files struct {
	Settings
	// ctx is the session's. The state layer knows of no context.
	ctx    context.Context
	folder folder
	// run and store are nil until Attach.
	run   *checkpoint.Run
	store storage.Store

	mu sync.Mutex
	// batch is the one that would adopt a new file, and token and counts, by owner, make its name unique.
	batch  int64
	counts map[string]int
	token  uint64
	// waiting counts the batch's large uploads that are written and not committed.
	waiting atomic.Int64
	open    map[string]*file
}

// New returns storage that has touched nothing yet.
func New(ctx context.Context, settings Settings) *Files {
	f := &Files{Settings: settings, ctx: ctx, token: rand.Uint64(), counts: map[string]int{}, open: map[string]*file{}}
	f.folder.files, f.folder.isCache = f, f.Folder != "" || isRemote(f.Checkpoint)
	return f
}

// Attach ties the files to a checkpoint, whose newest batch is last. It discards the local files that are not last's.
func (f *Files) Attach(run *checkpoint.Run, last *checkpoint.Batch) {
	f.run, f.store, f.batch = run, run.StateStore(), last.ID+1
	f.folder.keepOnly(last.State)
}

// Begin takes the attempt at a batch that new files are for. Pruning goes by its ID.
func (f *Files) Begin(batch *checkpoint.Batch) {
	f.batch, f.token = batch.ID, uint64(batch.Attempt)
	clear(f.counts)
	f.waiting.Store(0)
}

// smallBytes is the size up to which a file is held in memory.
func (f *Files) smallBytes() int64 { return min(f.MemoryLimit/256, 256<<10) }

// CanSpill reports whether state_dir can be written.
func (f *Files) CanSpill() bool {
	_, err := f.folder.path()
	return err == nil
}

// Create implements lsm.Storage.
func (f *Files) Create(owner string, isTentative bool) (lsm.Draft, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts[owner]++
	name := fmt.Sprintf("%020d-%016x-%d-%s", f.batch, f.token, f.counts[owner], owner)
	f.open[name] = &file{files: f, name: name, mu: newLock(), users: 1, isNew: true}
	return &draft{file: f.open[name], isTentative: isTentative || f.run == nil}, nil
}

// Open implements lsm.Storage. Steps that an edit has split share their files.
func (f *Files) Open(info lsm.Info) lsm.Handle {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open[info.Name] == nil {
		f.open[info.Name] = &file{files: f, name: info.Name, mu: newLock(), size: info.Size, crc: info.CRC32C}
	}
	f.open[info.Name].users++
	return f.open[info.Name]
}

// Usage adds up the bytes of some files: in the checkpoint, those of them that one batch adds, and in state_dir.
type Usage struct{ Stored, Added, Local int64 }

// Keep has a batch store a file that it lists, unless an earlier one has, and counts it.
func (f *Files) Keep(batch *checkpoint.Batch, name string, usage *Usage) error {
	f.mu.Lock()
	kept := f.open[name]
	f.mu.Unlock()
	return kept.keep(batch, usage)
}

// Close lets go of all files. Those that are cached stay.
func (f *Files) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, open := range f.open {
		open.release(open.isNew)
	}
	clear(f.open)
	f.folder.removeIfEmpty()
}
