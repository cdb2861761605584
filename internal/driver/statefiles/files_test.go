package statefiles

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// place is a checkpoint and a state_dir, with one large file that a batch has stored.
type place struct {
	t        *testing.T
	ctx      context.Context
	settings Settings
	store    storage.Store
	requests int
	isFull   bool
	batch    checkpoint.Batch
	info     lsm.Info
	content  []byte
}

func newPlace(t *testing.T, location, folder string) *place {
	p := &place{t: t, store: storage.NewMemory(), content: make([]byte, 4<<20), batch: checkpoint.Batch{ID: -1}}
	p.settings = Settings{folder, location, 1 << 20, slog.New(slog.DiscardHandler)}
	p.ctx = WithDiskCheck(t.Context(), func() error {
		if p.isFull {
			return syscall.ENOSPC
		}
		return nil
	})
	if isRemote(location) {
		p.ctx = storagetest.Serve(p.ctx, storagetest.Faulty(p.store, func(call storagetest.Call) storagetest.Fault {
			if strings.Contains(call.Name, "/state/") {
				p.requests++
			}
			return storagetest.None
		}))
	}
	_, _ = rand.NewChaCha8([32]byte{}).Read(p.content)
	return p
}

func (p *place) session() *Files {
	c, err := checkpoint.Open(p.ctx, p.settings.Checkpoint, "job")
	must(p.t, err)
	run, err := c.BeginRun(p.ctx)
	must(p.t, err)
	files := New(p.ctx, p.settings)
	files.Attach(run, &p.batch)
	p.t.Cleanup(files.Close)
	p.requests = 0
	return files
}

func (p *place) write(files *Files, isTentative bool) (lsm.Handle, error) {
	draft, err := files.Create("step", isTentative)
	must(p.t, err)
	if _, err := draft.Write(p.content); err != nil {
		draft.Abort()
		return nil, err
	}
	p.info = lsm.Info{Name: draft.Name(), Size: int64(len(p.content)), CRC32C: crc32.Checksum(p.content, castagnoli)}
	return draft.Finish()
}

func (p *place) keep(files *Files) error {
	p.batch.State = []checkpoint.StateFile{{Name: p.info.Name}}
	return errors.Join(files.Keep(&p.batch, p.info.Name, new(Usage)), p.batch.StoreState())
}

// stored has a session write the file, and returns the next session's way to it.
func (p *place) stored(meanwhile func()) lsm.Handle {
	files := p.session()
	_, err := p.write(files, true)
	must(p.t, errors.Join(err, p.keep(files)))
	files.Close()
	meanwhile()
	return p.session().Open(p.info)
}

func (p *place) read(handle lsm.Handle, offset int64) error {
	want := p.content[offset:][:1000]
	return handle.Read(make([]byte, len(want)), offset, func(piece []byte) bool { return bytes.Equal(piece, want) })
}

func (p *place) localFiles() []string {
	files, _ := filepath.Glob(filepath.Join(p.settings.Folder, "*", "*"))
	return files
}

func (p *place) damageLocalFile() {
	must(p.t, os.WriteFile(p.localFiles()[0], make([]byte, len(p.content)), 0o600))
}

func TestAFileIsFetchedOnlyAsFarAsStateDirLacksIt(t *testing.T) {
	for name, c := range map[string]struct {
		trouble  func(*place)
		requests int
	}{
		"kept":    {func(*place) {}, 0},
		"lost":    {func(p *place) { must(t, os.RemoveAll(p.settings.Folder)) }, 1},
		"damaged": {(*place).damageLocalFile, 1},
		"full":    {func(p *place) { p.damageLocalFile(); p.isFull = true }, 1},
	} {
		p := newPlace(t, "s3://job", t.TempDir())
		handle := p.stored(func() { c.trouble(p) })
		must(t, errors.Join(p.read(handle, 5000), p.read(handle, 7000)))
		if p.requests != c.requests {
			t.Errorf("%s: two pieces side by side took %d requests", name, p.requests)
		}
		for offset := int64(0); offset < p.info.Size-1000; offset += 20_000 {
			must(t, p.read(handle, offset))
		}
		if p.requests > 10 {
			t.Errorf("%s: the whole file took %d requests", name, p.requests)
		}
	}
}

func TestAFileThatTheCheckpointLacksIsDamage(t *testing.T) {
	p := newPlace(t, "s3://job", t.TempDir())
	handle := p.stored(func() {
		must(t, errors.Join(os.RemoveAll(p.settings.Folder), p.store.Delete(p.ctx, "job/state/"+p.info.Name)))
	})
	if err := p.read(handle, 0); !failure.IsPermanent(err) || !strings.Contains(err.Error(), "missing") {
		t.Errorf("reading gave %v", err)
	}
}

func TestATentativeFileThatIsDamagedIsNeitherReadNorStored(t *testing.T) {
	p := newPlace(t, "s3://job", t.TempDir())
	files := p.session()
	handle, err := p.write(files, true)
	must(t, err)
	p.damageLocalFile()
	for _, err := range []error{p.read(handle, 0), p.keep(files)} {
		if err == nil || failure.IsPermanent(err) || !strings.Contains(err.Error(), "state_dir") {
			t.Errorf("the error is %v, and should be one to retry", err)
		}
	}
}

func TestOnlyATentativeFileNeedsRoomInStateDir(t *testing.T) {
	p := newPlace(t, "s3://job", t.TempDir())
	files := p.session()
	p.isFull = true
	if _, err := p.write(files, true); !errors.Is(err, syscall.ENOSPC) || failure.IsPermanent(err) {
		t.Errorf("a full disk gave %v", err)
	}
	handle, err := p.write(files, false)
	must(t, errors.Join(err, p.read(handle, 0), p.keep(files)))
	if left := p.localFiles(); len(left) > 0 {
		t.Errorf("state_dir has %q", left)
	}
}

func TestAJobDiscardsItsOwnStaleFilesAndNoOthers(t *testing.T) {
	folder := t.TempDir()
	first, second := newPlace(t, "s3://first", folder), newPlace(t, "s3://second", folder)
	first.stored(func() {})
	second.stored(func() {})
	second.batch.State = nil
	second.session()
	if left := first.localFiles(); len(left) != 1 || filepath.Base(left[0]) != first.info.Name {
		t.Errorf("state_dir has %q, want %s", left, first.info.Name)
	}
}

func TestALocalCheckpointIsReadInPlace(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("HOME", cache)
	t.Setenv("XDG_CACHE_HOME", cache)
	p := newPlace(t, t.TempDir(), "")
	must(t, p.read(p.stored(func() {}), 5000))
	must(t, filepath.WalkDir(cache, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			t.Errorf("%s was left behind", path)
		}
		return err
	}))
}
