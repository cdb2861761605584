package txlog

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"

	"lakehouse.example/ingest/internal/storage"
)

func versionPrefix(version int64) string  { return fmt.Sprintf("%020d", version) }
func commitName(version int64) string     { return versionPrefix(version) + ".json" }
func checkpointName(version int64) string { return versionPrefix(version) + ".checkpoint.parquet" }

// logFile is a file of the log whose name starts with a version.
type logFile struct {
	storage.Object
	version int64
	// kind is what follows the version.
	kind string
}

func (f logFile) isCommit() bool { return f.kind == ".json" }

var checkpointKind = regexp.MustCompile(
	`^\.checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[0-9a-fA-F-]{36}\.(?:json|parquet))$`)

// list yields the log's files from a version on.
func (l *Log) list(ctx context.Context, from int64) iter.Seq2[logFile, error] {
	const digits = 20
	return func(yield func(logFile, error) bool) {
		for object, err := range l.store.List(ctx, "", versionPrefix(from)) {
			if err != nil {
				yield(logFile{}, err)
				return
			}
			if object.Name[0] > '9' {
				return
			}
			if len(object.Name) <= digits {
				continue
			}
			version, err := strconv.ParseInt(object.Name[:digits], 10, 64)
			if err == nil && !yield(logFile{object, version, object.Name[digits:]}, nil) {
				return
			}
		}
	}
}

// checkpointFiles are all the parts of one checkpoint.
type checkpointFiles []logFile

// listing is a stretch of the log, oldest first.
type listing struct {
	commits     []logFile
	checkpoints []checkpointFiles
	// partial holds, by their count, the parts seen so far of checkpoints of the newest version.
	partial map[string]checkpointFiles
}

func (s *listing) add(file logFile) {
	if file.isCommit() {
		s.commits = append(s.commits, file)
		return
	}
	match := checkpointKind.FindStringSubmatch(file.kind)
	if match == nil {
		return
	}
	if match[1] == "" {
		s.checkpoints = append(s.checkpoints, checkpointFiles{file})
		return
	}
	if s.partial == nil {
		s.partial = map[string]checkpointFiles{}
	}
	parts := slices.DeleteFunc(s.partial[match[1]], func(part logFile) bool { return part.version != file.version })
	parts = append(parts, file)
	s.partial[match[1]] = parts
	if fmt.Sprintf("%010d", len(parts)) == match[1] {
		s.checkpoints = append(s.checkpoints, slices.Clone(parts))
	}
}

// newest returns the last version listed, or -1.
func (s *listing) newest() int64 {
	newest := int64(-1)
	commits := len(s.commits)
	if commits > 0 {
		newest = s.commits[commits-1].version
	}
	checkpoints := len(s.checkpoints)
	if checkpoints > 0 {
		newest = max(newest, s.checkpoints[checkpoints-1][0].version)
	}
	return newest
}

// listRange lists the versions from first to last.
func (l *Log) listRange(ctx context.Context, first, last int64) (*listing, error) {
	found := new(listing)
	for file, err := range l.list(ctx, first) {
		if err != nil {
			return nil, err
		}
		if file.version > last {
			break
		}
		found.add(file)
	}
	return found, nil
}
