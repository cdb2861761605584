package statefiles

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/report/failure"
)

// folder is a job's place in state_dir, which is made when it is first needed.
type folder struct {
	files *Files
	// isCache is false if files are read from the checkpoint in place. Those here then have no names.
	isCache bool

	making    sync.Once
	made      string
	err       error
	hasWarned atomic.Bool
}

func isRemote(location string) bool { return strings.Contains(location, "://") }

// candidates returns the places to try, in order.
func (d *folder) candidates() (places []string) {
	places = []string{d.files.Folder}
	if d.files.Folder == "" {
		places = []string{filepath.Join(os.TempDir(), fmt.Sprint("ingest-state-", os.Getuid()))}
		if cache, err := os.UserCacheDir(); err == nil {
			places = slices.Insert(places, 0, filepath.Join(cache, "ingest", "state"))
		}
	}
	for i := 0; i < len(places) && d.isCache; i++ {
		places[i] = filepath.Join(places[i], fmt.Sprintf("%.12x", sha256.Sum256([]byte(d.files.Checkpoint))))
	}
	return places
}

func (d *folder) path() (string, error) {
	d.making.Do(func() {
		for _, place := range d.candidates() {
			if d.err = prepare(place); d.err == nil {
				d.made = place
				return
			}
		}
	})
	return d.made, d.err
}

func prepare(place string) error {
	if err := os.MkdirAll(place, 0o700); err != nil {
		return err
	}
	const writeAndSearch = 0o3
	if err := syscall.Access(place, writeAndSearch); err != nil {
		return &fs.PathError{Op: "write", Path: place, Err: err}
	}
	return nil
}

// open returns a local file, which may be new, to read and write.
func (d *folder) open(name string) (*os.File, error) {
	place, err := d.path()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(place, name)
	local, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) && prepare(place) == nil {
		local, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err == nil && (!d.isCache || d.files.run == nil) {
		_ = os.Remove(path) // It lasts while it is open, and no crash leaves it behind.
	}
	return local, err
}

func (d *folder) remove(name string) {
	for _, place := range d.candidates() {
		_ = os.Remove(filepath.Join(place, name)) // The next start tries again.
	}
}

func (d *folder) keepOnly(files []checkpoint.StateFile) {
	if !d.isCache {
		return
	}
	isListed := map[string]bool{}
	for _, file := range files {
		isListed[file.Name] = true
	}
	for _, place := range d.candidates() {
		entries, _ := os.ReadDir(place) // It need not exist.
		for _, entry := range entries {
			if !isListed[entry.Name()] {
				_ = os.Remove(filepath.Join(place, entry.Name()))
			}
		}
	}
}

func (d *folder) removeIfEmpty() {
	if d.isCache && d.made != "" {
		_ = os.Remove(d.made)
	}
}

type diskKey struct{}

// WithDiskCheck makes each write to state_dir ask check first, so that a test can fill the disk.
func WithDiskCheck(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, diskKey{}, check)
}

func (d *folder) write(local *os.File, data []byte, offset int64) error {
	if check, ok := d.files.ctx.Value(diskKey{}).(func() error); ok {
		if err := check(); err != nil {
			return &fs.PathError{Op: "write", Path: local.Name(), Err: err}
		}
	}
	_, err := local.WriteAt(data, offset)
	return err
}

// failed returns the error for state that has nowhere to go.
func (d *folder) failed(cause error) error {
	const text = "state is past memory_limit, and state_dir cannot take it: %w. " +
		"Make room there, set state_dir to another local folder, or raise memory_limit. Nothing is lost"
	for _, lasting := range []error{fs.ErrPermission, syscall.EROFS, syscall.ENOTDIR} {
		if errors.Is(cause, lasting) {
			return failure.Settingf("state_dir", text, cause)
		}
	}
	return fmt.Errorf(text, cause)
}

// warn is for a failure that only costs time.
func (d *folder) warn(cause error) {
	if !d.hasWarned.Swap(true) {
		d.files.Log.Warn("cannot cache state in state_dir, so it is read from the checkpoint, which is slower",
			"error", cause)
	}
}
