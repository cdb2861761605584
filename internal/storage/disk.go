package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
)

// tempPrefix starts the name of a file that is being written. List hides these.
const tempPrefix = ".ingest-tmp-"

// disk is a local folder.
type disk struct{ root string }

func (d disk) String() string { return d.root }

func (d disk) path(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

// diskError marks the errors that no retry mends.
func diskError(err error) error {
	for _, cause := range []error{
		fs.ErrPermission, syscall.EROFS, syscall.ENOTDIR, syscall.EISDIR, syscall.ENAMETOOLONG,
	} {
		if errors.Is(err, cause) {
			return failure.Permanent(err)
		}
	}
	return err
}

// readError also makes a folder, or a name below a file, a missing object, as it is on S3.
func (d disk) readError(name string, err error) error {
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR) {
		return &fs.PathError{Op: "read", Path: d.path(name), Err: fs.ErrNotExist}
	}
	return diskError(err)
}

func (d disk) Read(_ context.Context, name string) ([]byte, error) {
	data, err := os.ReadFile(d.path(name))
	return data, d.readError(name, err)
}

func (d disk) Open(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, d.readError(name, err)
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (d disk) ReadAt(_ context.Context, name string, p []byte, offset int64) (int, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return 0, d.readError(name, err)
	}
	defer file.Close()
	return file.ReadAt(p, offset)
}

func (d disk) Stat(_ context.Context, name string) (Object, error) {
	info, err := os.Stat(d.path(name))
	if err == nil && !info.Mode().IsRegular() {
		err = syscall.EISDIR
	}
	if err != nil {
		return Object{}, d.readError(name, err)
	}
	return Object{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil
}

func (d disk) List(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		folder, _ := path.Split(prefix)
		d.walk(ctx, folder, prefix, after, yield)
	}
}

func (d disk) walk(ctx context.Context, folder, prefix, after string, yield func(Object, error) bool) bool {
	names, err := d.children(folder, prefix, after)
	if err = errors.Join(err, ctx.Err()); err != nil {
		yield(Object{}, err)
		return false
	}
	for _, name := range names {
		if strings.HasSuffix(name, "/") {
			if !d.walk(ctx, name, prefix, after, yield) {
				return false
			}
			continue
		}
		object, err := d.Stat(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // Deleted meanwhile, or a link to something that is not a file.
		}
		if !yield(object, err) || err != nil {
			return false
		}
	}
	return true
}

// children returns, sorted, the names in a folder that a listing may want.
// Folders end in a slash, which sorts them as S3 sorts their keys.
func (d disk) children(folder, prefix, after string) ([]string, error) {
	dir, err := os.Open(d.path(folder))
	var names []string
	if err == nil {
		defer dir.Close()
	}
	for err == nil {
		var entries []fs.DirEntry
		entries, err = dir.ReadDir(1024)
		for _, entry := range entries {
			name := folder + entry.Name()
			if entry.IsDir() {
				name += "/"
			}
			wanted := name > after || entry.IsDir() && strings.HasPrefix(after, name)
			if wanted && strings.HasPrefix(name, prefix) && !strings.HasPrefix(entry.Name(), tempPrefix) {
				names = append(names, name)
			}
		}
	}
	err = d.readError(folder, err)
	if !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

func (d disk) Put(_ context.Context, name string, data []byte) error {
	return d.write(name, data, os.Rename)
}

func (d disk) PutIfAbsent(_ context.Context, name string, data []byte) error {
	return d.write(name, data, os.Link)
}

func (d disk) Create(_ context.Context, name string) (Upload, error) {
	return d.begin(name, os.Rename)
}

func (d disk) write(name string, data []byte, place func(temp, final string) error) error {
	upload, err := d.begin(name, place)
	if err != nil {
		return err
	}
	defer upload.Abort()
	if _, err := upload.Write(data); err != nil {
		return err
	}
	return upload.Commit()
}

func (d disk) begin(name string, place func(temp, final string) error) (Upload, error) {
	final := d.path(name)
	if err := makeFolder(filepath.Dir(final)); err != nil {
		return nil, diskError(err)
	}
	file, err := os.OpenFile(filepath.Join(filepath.Dir(final), tempPrefix+rand.Text()),
		os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, diskError(err)
	}
	return &diskUpload{File: file, final: final, place: place}, nil
}

// makeFolder is os.MkdirAll whose new folders survive a power cut.
func makeFolder(folder string) error {
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(folder)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(folder string) error {
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

type diskUpload struct {
	*os.File
	final string
	// place is os.Rename, which replaces, or os.Link, which does not.
	place func(temp, final string) error
	// unsent counts the bytes that the disk has not been told of.
	unsent int
}

func (u *diskUpload) Write(data []byte) (int, error) {
	const worthSending = 4 << 20
	n, err := u.File.Write(data)
	u.unsent += n
	if u.unsent >= worthSending {
		startWriteback(u.File)
		u.unsent = 0
	}
	return n, err
}

func (u *diskUpload) Commit() error {
	defer u.Abort()
	if err := errors.Join(u.Sync(), u.Close()); err != nil {
		return err
	}
	if err := u.place(u.Name(), u.final); err != nil {
		return diskError(err)
	}
	return syncFolder(filepath.Dir(u.final))
}

func (u *diskUpload) Abort() {
	u.Close()
	os.Remove(u.Name())
}

func (d disk) Delete(_ context.Context, names ...string) error {
	for _, name := range names {
		if err := os.Remove(d.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return diskError(err)
		}
	}
	return nil
}

// RemoveAbandoned deletes the half-written files that killed processes left in
// a local store before the given time. S3 leaves that to a lifecycle rule.
func RemoveAbandoned(store Store, before time.Time) error {
	local, ok := store.(disk)
	if !ok {
		return nil
	}
	return filepath.WalkDir(local.root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), tempPrefix) {
			var info fs.FileInfo
			info, err = entry.Info()
			if err == nil && info.ModTime().Before(before) {
				err = os.Remove(name)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
