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
	"sync"
	"syscall"
	"unicode/utf8"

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
	// only holds the globs of the folders key.
	only []string
	// own are the names of the job's own files and folders under base.
	own []string
	// tables are the folders in which a listing has met a Delta log. Each ends in a slash, or is empty for base.
	tables []string
}

// found holds the local paths that this process has seen. It outlasts a source, which is opened anew after any error.
var found sync.Map

// gone is the error for a path that was there before, such as on a disk that is no longer mounted. It may pass.
func gone(location string) error {
	return fmt.Errorf("%s was there before and no longer exists; put it back, or correct path", location)
}

// openFolder takes wasRead for a path that earlier runs have read.
func openFolder(ctx context.Context, settings spec.Source, wasRead bool) (f *folder, err error) {
	f = &folder{}
	for _, glob := range settings.Folders {
		if !doublestar.ValidatePattern(glob) || !fs.ValidPath(strings.TrimSuffix(glob, "/")) {
			return nil, failure.Settingf("folders", "%q is not a folder or a glob under path, such as dt=2025-03-*",
				glob)
		}
		f.only = append(f.only, strings.TrimSuffix(glob, "/"))
	}
	f.base, f.pattern = splitGlob(strings.TrimRight(settings.Path, "/"))
	if !doublestar.ValidatePattern(f.pattern) {
		return nil, failure.Settingf("path", "%q is not a valid glob: a bracket or brace is left open", f.pattern)
	}
	open := func(base string) (storage.Store, error) {
		return storage.Open(ctx, storage.WithSettings(base, settings.S3))
	}
	if !storage.IsCloud(f.base) {
		info, err := os.Stat(f.base)
		_, wasFound := found.Load(f.base)
		switch {
		case errors.Is(err, fs.ErrNotExist) && (wasRead || wasFound):
			return nil, gone(f.base)
		case errors.Is(err, fs.ErrNotExist):
			return nil, failure.Settingf("path",
				"%s does not exist; create it or correct path, which starts at the job file's folder", f.base)
		case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR):
			return nil, failure.Settingf("path", "%w", err)
		case err != nil:
			return nil, err
		}
		found.Store(f.base, true)
		f.single = f.pattern == "" && !info.IsDir()
	} else if f.pattern == "" && !strings.HasSuffix(settings.Path, "/") {
		f.single, err = isObject(ctx, f.base, open)
		if err != nil {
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

// isObject tells an object in a bucket from a prefix.
func isObject(ctx context.Context, url string, open func(string) (storage.Store, error)) (bool, error) {
	prefix, name := path.Split(url)
	if strings.HasSuffix(prefix, "://") {
		return false, nil
	}
	store, err := open(prefix)
	if err != nil {
		return false, err
	}
	// A role may see the prefix and nothing beside it. If the server is down, listing will say so.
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
	return func(yield func(storage.Object, error) bool) {
		for _, prefix := range f.prefixes() {
			for file, err := range f.store.List(ctx, prefix, after) {
				if err != nil {
					yield(file, fmt.Errorf("listing %s: %w", f.base, err))
					return
				}
				f.noteTable(file.Name)
				if file.Size > 0 && f.selects(file.Name) && !yield(file, nil) {
					return
				}
			}
		}
		// To a store, a missing folder is an empty one.
		if !storage.IsCloud(f.base) {
			if _, err := os.Stat(f.base); errors.Is(err, fs.ErrNotExist) {
				yield(storage.Object{}, gone(f.base))
			}
		}
	}
}

// prefixes returns, sorted and with none inside another, what the names of all the selected files start with.
func (f *folder) prefixes() (all []string) {
	if f.single {
		return []string{f.pattern}
	}
	outer := literalStart(f.pattern)
	if len(f.only) == 0 {
		return []string{outer}
	}
	var sorted []string
	for _, glob := range f.only {
		inner := literalStart(glob)
		if strings.HasPrefix(inner, outer) || strings.HasPrefix(outer, inner) {
			sorted = append(sorted, max(inner, outer))
		}
	}
	slices.Sort(sorted)
	for _, prefix := range sorted {
		if all == nil || !strings.HasPrefix(prefix, all[len(all)-1]) {
			all = append(all, prefix)
		}
	}
	return all
}

func literalStart(glob string) string {
	if wildcard := strings.IndexAny(glob, globCharacters+`\`); wildcard >= 0 {
		return glob[:wildcard]
	}
	return glob
}

func (f *folder) noteTable(name string) {
	table, _, isLog := strings.Cut(name, "_delta_log/")
	if isLog && isFolder(table) && !slices.Contains(f.tables, table) {
		f.tables = append(f.tables, table)
	}
}

func isFolder(prefix string) bool { return prefix == "" || strings.HasSuffix(prefix, "/") }

// checkNoTable refuses the files of a Delta table, since only its log says which of them count.
func (f *folder) checkNoTable(listed []storage.Object) error {
	for _, table := range f.tables {
		if slices.ContainsFunc(listed, func(file storage.Object) bool { return strings.HasPrefix(file.Name, table) }) {
			return failure.Settingf("path", "%s is a Delta table, whose files also hold deleted and replaced rows; "+
				"read it with type: delta, or leave it out of path", strings.TrimSuffix(f.path(table), "/"))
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
		rest, within := strings.CutPrefix(name, own)
		if within && (rest == "" || rest[0] == '/') {
			return false
		}
	}
	return (f.pattern == "" || liesIn(f.pattern, name)) && IsInFolders(f.only, name)
}

// liesIn reports whether a glob matches a file, or a folder above it.
func liesIn(glob, name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(glob, name) {
			return true
		}
	}
	return false
}

// escapeInvalid writes the bytes of a path that are not UTF-8 as a URL would, so that a STRING can hold it.
func escapeInvalid(location string) string {
	var escaped []byte
	for len(location) > 0 {
		r, size := utf8.DecodeRuneInString(location)
		if r == utf8.RuneError && size == 1 {
			escaped = fmt.Appendf(escaped, "%%%02X", location[0])
		} else {
			escaped = append(escaped, location[:size]...)
		}
		location = location[size:]
	}
	return string(escaped)
}

// IsInFolders reports whether a file, named as in Range.Seen, lies in any of the folders. None stands for all.
func IsInFolders(folders []string, name string) bool {
	isIn := func(glob string) bool { return liesIn(strings.TrimSuffix(glob, "/"), name) }
	return len(folders) == 0 || slices.ContainsFunc(folders, isIn)
}
