// Package files is the source that reads each file under a path once.
//
// Plan lists the path and picks the batch's files (files.go, pattern.go). A feed
// opens them a little ahead of the workers and cuts them into pieces (feed.go,
// stream.go, framing.go), which readers decode side by side (reader.go). A large
// local file of JSON lines is not streamed: each reader copies its own part (part.go).
package files

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

const fileColumn = "_file"

type files struct {
	settings spec.Source
	log      *slog.Logger
	format   *decode.Format
	encoding encoding.Encoding
	folder   *folder

	start source.Start
	at    position
	// read holds the files that were read, other than those that at.Through covers.
	read map[string]version
	// waiting is what the last listing found and no range has taken, in reading order.
	waiting      []storage.Object
	waitingBytes int64
	listed       bool
	feed         *feed
}

// position is the source's offset.
type position struct {
	Files int64 `json:"files"`
	// Through is the last name read under ordered_names. No name up to it is read again.
	Through string `json:"through,omitempty"`
}

// version tells whether a file is still as it was read.
type version struct{ size, modifiedMillis int64 }

func versionOf(file storage.Object) version { return version{file.Size, file.Modified.UnixMilli()} }

// seenEntry is how the checkpoint remembers a file: "size millis name".
func seenEntry(file storage.Object) string {
	v := versionOf(file)
	return fmt.Sprintf("%d %d %s", v.size, v.modifiedMillis, file.Name)
}

func parseSeenEntry(entry string) (name string, v version, err error) {
	parts := strings.SplitN(entry, " ", 3)
	if len(parts) != 3 {
		return "", v, fmt.Errorf("%q does not describe a file", entry)
	}
	if v.size, err = strconv.ParseInt(parts[0], 10, 64); err == nil {
		v.modifiedMillis, err = strconv.ParseInt(parts[1], 10, 64)
	}
	return parts[2], v, err
}

// Open checks the settings of a files source. It does no I/O.
func Open(settings spec.Source, env source.Env) (source.Source, error) {
	if settings.Path == "" {
		return nil, failure.Settingf("path", "a files source needs a path: a file, a folder or a glob")
	}
	settings.Type = "files"
	format, err := decode.NewFormat(settings, env)
	if err != nil {
		return nil, err
	}
	s := &files{settings: settings, log: env.Log, format: format, encoding: encoding.Nop, read: map[string]version{}}
	if settings.Encoding != "" {
		if s.encoding, err = htmlindex.Get(settings.Encoding); err != nil {
			return nil, failure.Settingf("encoding", "unknown encoding %q; common ones are windows-1252, iso-8859-2, shift_jis and utf-16le", settings.Encoding)
		}
	}
	return s, nil
}

func (s *files) Columns(ctx context.Context) (data, metadata []schema.Field, err error) {
	if s.format.NeedsSample() {
		if data, err = s.columnsOfNewest(ctx); err != nil {
			return nil, nil, err
		}
		s.format.Declare(data)
	}
	return s.format.Columns(ctx, schema.Field{Name: fileColumn, Type: schema.Of(schema.String)})
}

func (s *files) connect(ctx context.Context) (err error) {
	if s.folder == nil {
		s.folder, err = openFolder(ctx, s.settings)
	}
	return err
}

func (s *files) Resume(ctx context.Context, from source.Start) error {
	if from.Offset != nil {
		if err := json.Unmarshal(from.Offset, &s.at); err != nil {
			return failure.Permanentf("the checkpoint's position is not that of a files source: %w", err)
		}
	}
	for _, entry := range from.Seen {
		name, version, err := parseSeenEntry(entry)
		if err != nil {
			return failure.Permanentf("the checkpoint's list of files is damaged: %w", err)
		}
		s.read[name] = version
	}
	s.start, s.start.Seen = from, nil
	return s.connect(ctx)
}

func (s *files) Plan(ctx context.Context) (*source.Range, error) {
	limit := s.settings.MaxFilesPerBatch
	if limit == 0 || s.start.Unlimited {
		limit = math.MaxInt
	}
	// A backlog is listed once, not again for each of its batches.
	if !s.listed || !s.start.Bounded && len(s.waiting) <= limit {
		if err := s.list(ctx); err != nil {
			return nil, err
		}
	}
	taken := s.waiting[:min(limit, len(s.waiting))]
	s.waiting = s.waiting[len(taken):]
	feed := newFeed(s, taken, s.format.NewBatch(s.start.Wanted, s.at.Files == 0))
	s.feed = feed
	next := &source.Range{Empty: len(taken) == 0, Backlog: int64(len(s.waiting)), NewReader: feed.newReader, Release: feed.close}
	for _, file := range taken {
		next.Work += file.Size
		if s.at.Files++; s.settings.OrderedNames {
			s.at.Through = file.Name
		} else {
			s.read[file.Name] = versionOf(file)
			next.Seen = append(next.Seen, seenEntry(file))
		}
	}
	s.waitingBytes -= next.Work
	next.WorkAfter = s.waitingBytes
	var err error
	next.End, err = json.Marshal(s.at)
	return next, err
}

func (s *files) list(ctx context.Context) error {
	s.waiting, s.waitingBytes = nil, 0
	var changed []string
	for file, err := range s.folder.list(ctx, s.at.Through) {
		if err != nil {
			return err
		}
		if was, read := s.read[file.Name]; !read {
			s.waiting, s.waitingBytes = append(s.waiting, file), s.waitingBytes+file.Size
		} else if was != versionOf(file) {
			s.read[file.Name], changed = versionOf(file), append(changed, file.Name)
		}
	}
	if err := s.folder.checkNoTable(s.waiting); err != nil {
		return err
	}
	if len(changed) > 0 {
		s.log.Warn("a file changed after it was read, and is not read again; put new records in a new file",
			"file", s.folder.path(changed[0]), "changed_files", len(changed))
	}
	if !s.listed && s.at.Files == 0 && len(s.waiting) == 0 {
		s.log.Warn("no file to read yet; empty files and names that start with _ or . are skipped", "path", s.settings.Path)
	}
	if s.listed = true; !s.settings.OrderedNames {
		slices.SortStableFunc(s.waiting, func(a, b storage.Object) int { return a.Modified.Compare(b.Modified) })
	}
	return nil
}

func (*files) Committed(context.Context, json.RawMessage) {}

func (s *files) Close() {
	if s.feed != nil {
		s.feed.stop()
	}
}
