package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

const globCharacters = `*?[{`

// folder is the part of a store that the path key selects.
type folder struct {
	store storage.Store
	base  string
	// pattern is relative to base, and empty for everything. It selects files, or folders with all that is in them.
	pattern string
	// single is set when pattern is the name of one file.
	single bool
	// own are the names of the job's own files and folders under base.
	own []string
	// tables are the folders in which a listing has met a Delta log. Each ends in a slash, or is empty for base.
	tables []string
}

func openFolder(ctx context.Context, settings spec.Source) (f *folder, err error) {
	f = &folder{}
	f.base, f.pattern = splitGlob(strings.TrimRight(settings.Path, "/"))
	if !doublestar.ValidatePattern(f.pattern) {
		return nil, failure.Settingf("path", "%q is not a valid glob: a bracket or brace is left open", f.pattern)
	}
	open := func(base string) (storage.Store, error) {
		return storage.Open(ctx, storage.WithSettings(base, settings.S3))
	}
	if !storage.IsS3(f.base) {
		info, err := os.Stat(f.base)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, failure.Settingf("path", "%s does not exist; create it or correct path, which starts at the job file's folder", f.base)
		} else if err != nil {
			return nil, failure.Settingf("path", "%w", err)
		}
		f.single = f.pattern == "" && !info.IsDir()
	} else if f.pattern == "" && !strings.HasSuffix(settings.Path, "/") {
		if f.single, err = isObject(ctx, f.base, open); err != nil {
			return nil, err
		}
	}
	if f.single {
		f.base, f.pattern = path.Split(f.base)
	}
	for _, own := range settings.Own {
		if name, within := strings.CutPrefix(own, f.path("")); within {
			f.own = append(f.own, name)
		}
	}
	f.store, err = open(f.base)
	return f, err
}

// isObject tells an S3 key from a prefix.
func isObject(ctx context.Context, url string, open func(string) (storage.Store, error)) (bool, error) {
	prefix, name := path.Split(url)
	if prefix == "s3://" {
		return false, nil
	}
	store, err := open(prefix)
	if err != nil {
		return false, err
	}
	// A role may see the prefix and nothing beside it. If S3 is down, listing will say so.
	object, err := store.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) || failure.IsPermanent(err) {
		return false, nil
	}
	return object.Size > 0, err
}

// splitGlob cuts a path before its first segment with a wildcard. A local name that exists is never one.
func splitGlob(location string) (base, pattern string) {
	segments := strings.Split(location, "/")
	for i, segment := range segments {
		if !strings.ContainsAny(segment, globCharacters) {
			continue
		}
		if _, err := os.Stat(strings.Join(segments[:i+1], "/")); err != nil {
			return strings.Join(segments[:i], "/") + "/", strings.Join(segments[i:], "/")
		}
	}
	return location, ""
}

// path returns a file's full path or URL.
func (f *folder) path(name string) string { return strings.TrimSuffix(f.base, "/") + "/" + name }

// list yields, by name, the selected files that sort after the given name. It
// leaves out empty ones, which may be about to be written.
func (f *folder) list(ctx context.Context, after string) iter.Seq2[storage.Object, error] {
	prefix := f.pattern
	if wildcard := strings.IndexAny(prefix, globCharacters+`\`); wildcard >= 0 && !f.single {
		prefix = prefix[:wildcard]
	}
	return func(yield func(storage.Object, error) bool) {
		for file, err := range f.store.List(ctx, prefix, after) {
			if err != nil {
				yield(file, fmt.Errorf("listing %s: %w", f.base, err))
				return
			}
			if table, _, isLog := strings.Cut(file.Name, "_delta_log/"); isLog && isFolder(table) && !slices.Contains(f.tables, table) {
				f.tables = append(f.tables, table)
			}
			if file.Size > 0 && f.selects(file.Name) && !yield(file, nil) {
				return
			}
		}
	}
}

func isFolder(prefix string) bool { return prefix == "" || strings.HasSuffix(prefix, "/") }

// checkNoTable refuses the files of a Delta table, since only its log says which of them count.
func (f *folder) checkNoTable(listed []storage.Object) error {
	for _, table := range f.tables {
		if slices.ContainsFunc(listed, func(file storage.Object) bool { return strings.HasPrefix(file.Name, table) }) {
			return failure.Settingf("path", "%s is a Delta table, whose files also hold deleted and replaced rows; read it with type: delta, or leave it out of path",
				strings.TrimSuffix(f.path(table), "/"))
		}
	}
	return nil
}

func (f *folder) selects(name string) bool {
	if f.single {
		return name == f.pattern
	}
	for segment := range strings.SplitSeq(name, "/") {
		if strings.HasPrefix(segment, "_") || strings.HasPrefix(segment, ".") {
			return false
		}
	}
	for _, own := range f.own {
		if rest, within := strings.CutPrefix(name, own); within && (rest == "" || rest[0] == '/') {
			return false
		}
	}
	if f.pattern == "" {
		return true
	}
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(f.pattern, name) {
			return true
		}
	}
	return false
}
