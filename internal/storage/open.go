package storage

import (
	"context"
	"io"
	"iter"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"lakehouse.example/ingest/internal/report/failure"
)

type openerKey struct{}

// WithOpener returns a context in which Open calls open, so that a test can
// put its own stores behind packages that take only a location.
func WithOpener(ctx context.Context, open func(location string) (Store, error)) context.Context {
	return context.WithValue(ctx, openerKey{}, open)
}

// Open returns the store at a path, a file:// URL, s3://bucket/prefix?settings or the URL of another cloud.
// It makes no network call and creates nothing.
func Open(ctx context.Context, location string) (Store, error) {
	if open, ok := ctx.Value(openerKey{}).(func(string) (Store, error)); ok {
		return open(location)
	}
	scheme, _, isURL := strings.Cut(location, "://")
	switch {
	case location == "":
		return nil, failure.Permanentf("the path is empty")
	case IsCloud(location):
		return openCloud(ctx, location)
	case scheme == "file" && isURL:
		parsed, err := url.Parse(location)
		if err != nil || parsed.Host != "" && parsed.Host != "localhost" {
			return nil, failure.Permanentf("%s is not a file URL; write file:///absolute/path, or a plain path",
				location)
		}
		location = parsed.Path
	case isURL && !strings.Contains(scheme, "/"):
		return nil, failure.Permanentf("%s:// is not supported; use a local path, %s", scheme, Schemes)
	}
	root, err := filepath.Abs(location)
	return disk{root}, err
}

// roots holds a store for each bucket, query of settings and loan, so that stores share connections and credentials.
var roots sync.Map

func openCloud(ctx context.Context, location string) (Store, error) {
	path, query := split(location)
	root := RootOf(path)
	scheme, name, _ := strings.Cut(root, "://")
	if name == "" {
		return nil, failure.Permanentf("%s names no bucket; write %s://bucket/prefix", path, scheme)
	}
	type identity struct {
		root, query string
		lent        *loan
	}
	key := identity{root, query, loanFor(path)}
	store, isOpen := roots.Load(key)
	if !isOpen {
		var err error
		switch scheme {
		case "s3":
			store, err = newBucket(ctx, name, query, key.lent)
		case "gs":
			store, err = newGCSBucket(name, key.lent)
		default:
			store, err = newContainer(root, key.lent)
		}
		if err != nil {
			return nil, err
		}
		store, _ = roots.LoadOrStore(key, store)
	}
	return Sub(store.(Store), strings.TrimPrefix(path, root)), nil
}

// Sub returns the store for a folder inside store.
func Sub(store Store, folder string) Store {
	folder = strings.Trim(folder, "/")
	if folder == "" {
		return store
	}
	if local, ok := store.(disk); ok {
		return disk{local.path(folder)}
	}
	return sub{store, folder + "/"}
}

type sub struct {
	parent Store
	prefix string
}

func (s sub) String() string { return Join(s.parent.String(), s.prefix) }

func (s sub) Read(ctx context.Context, name string) ([]byte, error) {
	return s.parent.Read(ctx, s.prefix+name)
}

func (s sub) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	return s.parent.Open(ctx, s.prefix+name, offset)
}

func (s sub) ReadAt(ctx context.Context, name string, p []byte, offset int64) (int, error) {
	return s.parent.ReadAt(ctx, s.prefix+name, p, offset)
}

func (s sub) Stat(ctx context.Context, name string) (Object, error) {
	object, err := s.parent.Stat(ctx, s.prefix+name)
	object.Name = name
	return object, err
}

func (s sub) List(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	if after != "" {
		after = s.prefix + after
	}
	return func(yield func(Object, error) bool) {
		for object, err := range s.parent.List(ctx, s.prefix+prefix, after) {
			object.Name = strings.TrimPrefix(object.Name, s.prefix)
			if !yield(object, err) {
				return
			}
		}
	}
}

func (s sub) Put(ctx context.Context, name string, data []byte) error {
	return s.parent.Put(ctx, s.prefix+name, data)
}

func (s sub) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return s.parent.PutIfAbsent(ctx, s.prefix+name, data)
}

func (s sub) Create(ctx context.Context, name string) (Upload, error) {
	return s.parent.Create(ctx, s.prefix+name)
}

func (s sub) Delete(ctx context.Context, names ...string) error {
	full := make([]string, len(names))
	for i, name := range names {
		full[i] = s.prefix + name
	}
	return s.parent.Delete(ctx, full...)
}

// ReaderAt returns an object as an io.ReaderAt. Each read is one call to the store.
func ReaderAt(ctx context.Context, store Store, name string) io.ReaderAt {
	return readerAt{ctx, store, name}
}

type readerAt struct {
	ctx   context.Context
	store Store
	name  string
}

func (r readerAt) ReadAt(p []byte, offset int64) (int, error) {
	return r.store.ReadAt(r.ctx, r.name, p, offset)
}
