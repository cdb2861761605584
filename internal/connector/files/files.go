// Package files is the source that reads each file under a path once.
//
// Plan lists the path and picks the batch's files (files.go, pattern.go, history.go).
// A feed opens them a little ahead of the workers and cuts them into pieces (feed.go,
// stream.go, framing.go), which readers decode side by side (reader.go). A large
// local file of JSON lines is not streamed: each reader copies its own part (part.go).
package files

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/avro"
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
	charset  charset
	folder   *folder

	start source.Start
	at    position
	first beginning
	until *passed
	// history holds the files that were read, other than those that at.Through covers.
	history history
	// waiting is what the last listing found and no range has taken, in reading order.
	waiting      []storage.Object
	waitingBytes int64
	listed       bool
	// changed are the paths of the files that the last listing found to have changed.
	changed []string
	// unsaved are the entries of the history that no range has taken to the checkpoint.
	unsaved []string
	feed    *feed
	// avroReader and avroModified are the newest file's schema and time, if the columns came from that.
	avroReader   *avro.Schema
	avroModified time.Time
}

// position is the source's offset.
type position struct {
	Files int64 `json:"files"`
	// Through is the last name read under ordered_names. No name up to it is read again.
	Through string `json:"through,omitempty"`
	// ThroughBytes is that name again if it is not UTF-8, which JSON cannot hold.
	ThroughBytes []byte `json:"through_bytes,omitempty"`
	// ThroughSize is that file's size, by which a copy is checked. Earlier releases stored none.
	ThroughSize int64 `json:"through_size,omitempty"`
}

func (p *position) moveThrough(file storage.Object) {
	p.Through, p.ThroughBytes, p.ThroughSize = file.Name, nil, file.Size
	if !utf8.ValidString(file.Name) {
		p.ThroughBytes = []byte(file.Name)
	}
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
	s := &files{settings: settings, log: env.Log, format: format}
	s.first, err = parseStart(string(settings.Start), cmp.Or(env.Zone, time.UTC))
	if err != nil {
		return nil, err
	}
	s.charset, err = charsetOf(settings.Encoding)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *files) Columns(ctx context.Context) (data, metadata []schema.Field, err error) {
	if s.format.NeedsSample() {
		data, err = s.columnsOfNewest(ctx)
		if err != nil {
			return nil, nil, err
		}
		s.format.Declare(data)
	}
	return s.format.Columns(ctx, schema.Field{Name: fileColumn, Type: schema.Of(schema.String)})
}

func (s *files) connect(ctx context.Context) (err error) {
	if s.folder == nil {
		s.folder, err = openFolder(ctx, s.settings, s.start.Offset != nil && !s.start.Moved)
	}
	return err
}

func (s *files) Resume(ctx context.Context, from source.Start) (err error) {
	if from.Offset != nil {
		if err := json.Unmarshal(from.Offset, &s.at); err != nil {
			return failure.Permanentf("the checkpoint's position is not that of a files source: %w", err)
		}
	}
	if s.at.ThroughBytes != nil {
		s.at.Through = string(s.at.ThroughBytes)
	}
	if err := s.history.load(from.Seen); err != nil {
		return failure.Permanentf("the checkpoint's list of files is damaged: %w", err)
	}
	s.until, err = parseUntil(from.Until)
	if err != nil {
		return err
	}
	s.start, s.start.Seen, s.start.Until = from, nil, nil
	err = s.connect(ctx)
	if err == nil && from.Moved {
		err = s.followMove(ctx, from.Seen)
	}
	return err
}

func (s *files) Plan(ctx context.Context) (*source.Range, error) {
	limit := s.settings.MaxFilesPerBatch
	if limit == 0 || s.start.Unlimited {
		limit = math.MaxInt
	}
	isNew := !s.listed && s.start.Offset == nil
	// A backlog is listed once, not again for each of its batches.
	if !s.listed || !s.start.Bounded && len(s.waiting) <= limit {
		if err := s.list(ctx); err != nil {
			return nil, err
		}
	}
	if isNew {
		s.skipBeforeStart()
	}
	taken := s.waiting[:min(limit, len(s.waiting))]
	s.waiting = s.waiting[len(taken):]
	s.feed = newFeed(s, taken, s.format.NewBatch(s.start.Wanted, s.at.Files == 0))
	next := &source.Range{
		Empty: len(taken) == 0, Backlog: int64(len(s.waiting)), NewReader: s.feed.newReader, Release: s.feed.close,
		Pinned: len(s.unsaved) > 0 || isNew && s.first != beginning{}, Seen: s.unsaved, Changed: s.changed,
	}
	for _, file := range taken {
		next.Work += file.Size
		s.at.Files++
		if s.settings.OrderedNames {
			s.at.moveThrough(file)
		} else {
			next.Seen = append(next.Seen, s.history.set(file.Name, versionOf(file)))
		}
	}
	s.feed.seen, s.unsaved = next.Seen[len(s.unsaved):], nil
	s.waitingBytes -= next.Work
	next.WorkAfter = s.waitingBytes
	var err error
	next.End, err = json.Marshal(s.at)
	return next, err
}

func (s *files) list(ctx context.Context) error {
	s.waiting, s.waitingBytes, s.changed = nil, 0, nil
	var newlyChanged []string
	for file, err := range s.folder.list(ctx, s.at.Through) {
		if err != nil {
			return err
		}
		if !s.until.admits(file.Name) {
			continue
		}
		was, isKnown := s.history.get(file.Name)
		if !isKnown {
			s.waiting, s.waitingBytes = append(s.waiting, file), s.waitingBytes+file.Size
			continue
		}
		now, err := s.review(ctx, file, was)
		if err != nil {
			return explain(s.folder.path(file.Name), err)
		}
		if now != was {
			s.unsaved = append(s.unsaved, s.history.set(file.Name, now))
		}
		if now.changed {
			s.changed = append(s.changed, s.folder.path(file.Name))
		}
		if now.changed && !was.changed {
			newlyChanged = append(newlyChanged, s.folder.path(file.Name))
		}
	}
	if err := s.folder.checkNoTable(s.waiting); err != nil {
		return err
	}
	if len(newlyChanged) > 0 {
		s.log.Warn("a file changed after it was read, and is not read again; put new records in a new file",
			"file", newlyChanged[0], "changed_files", len(newlyChanged))
	}
	if !s.listed && s.start.Offset == nil && s.until == nil && len(s.waiting) == 0 {
		s.log.Warn("no file to read yet; empty files and names that start with _ or . are skipped",
			"path", s.settings.Path)
	}
	s.listed = true
	if !s.settings.OrderedNames {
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
