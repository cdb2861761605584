package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/deltachange"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/txlog"
)

const (
	// usualFiles ends a batch, at the end of a commit, unless the job has its own limit.
	usualFiles = 1000
	// A position that has passed so many commits without rows is stored, or the log's clean-up could overtake it.
	mostUnstored = 100
	// snapshotPartition holds the watermark still, since no block belongs to it.
	// A table's files are in no order of time.
	snapshotPartition = "the table's first snapshot"
)

// position is the next file to read: one of all that Version holds, or of those that its commit adds.
type position struct {
	TableID    string `json:"table_id"`
	Version    int64  `json:"version"`
	Index      int    `json:"index"`
	InSnapshot bool   `json:"in_snapshot,omitempty"`
	// Commit is the digest of the last commit begun, by which a copy is checked. Earlier releases stored none.
	Commit string `json:"commit,omitempty"`
}

// input is a file to read, and the version that brought it.
type input struct {
	*txlog.Add
	version int64
	// changeType is that of the file's rows, and committed the version's time, if the source reads changes.
	changeType string
	committed  int64
	// difference stands for all of a commit that does more than append. Then Add has only a size.
	difference *deltachange.Difference
}

func inputsOf(files []*txlog.Add) []input {
	inputs := make([]input, len(files))
	for i, file := range files {
		inputs[i].Add = file
	}
	return inputs
}

func (s *deltaSource) Plan(ctx context.Context) (*source.Range, error) {
	if s.end == nil || !s.start.Bounded {
		if err := s.sample(ctx); err != nil {
			return nil, err
		}
	}
	start, err := json.Marshal(s.at)
	if err != nil {
		return nil, err
	}
	before := s.at
	files, err := s.take(ctx)
	if err == nil {
		err = s.sign(ctx, before)
	}
	if err != nil {
		return nil, err
	}
	feed := newFeed(ctx, s, files)
	planned := &source.Range{Empty: len(files) == 0, Start: start, NewReader: feed.newReader, Release: feed.close}
	planned.Pinned = s.stored < 0 || s.at.Version-s.stored >= mostUnstored
	if planned.Pinned || !planned.Empty {
		s.stored = s.at.Version
	}
	for _, file := range files {
		planned.Work += file.Size
	}
	unread := max(0, s.lastVersion()+1-s.at.Version)
	if s.step != nil {
		unread = max(0, unread-1)
		for _, file := range s.untaken() {
			planned.Backlog, planned.WorkAfter = planned.Backlog+1, planned.WorkAfter+file.Size
		}
	}
	// Each commit that has not been read counts as one file like those of this range.
	planned.Backlog += unread
	planned.WorkAfter += unread * planned.Work / int64(max(1, len(files)))
	if s.at.InSnapshot {
		planned.Behind = []string{snapshotPartition}
	}
	planned.End, err = json.Marshal(s.at)
	return planned, err
}

// take moves the position over the files of the next batch.
func (s *deltaSource) take(ctx context.Context) (files []input, err error) {
	limit := cmp.Or(s.settings.MaxFilesPerBatch, usualFiles)
	if s.start.Unlimited {
		limit = math.MaxInt
	}
	for len(files) < limit && s.at.Version <= s.lastVersion() {
		err := s.loadStep(ctx)
		if failure.IsPermanent(err) && len(files) > 0 && !s.start.Unlimited {
			break // What came before the trouble is delivered first.
		}
		if err != nil {
			return nil, err
		}
		taken := s.untaken()
		if s.settings.MaxFilesPerBatch > 0 || s.at.InSnapshot {
			taken = taken[:min(len(taken), limit-len(files))]
		}
		files = append(files, taken...)
		s.at.Index += len(taken)
		if s.at.Index == len(s.step) {
			s.at, s.step = position{TableID: s.at.TableID, Version: s.at.Version + 1}, nil
		}
	}
	return files, nil
}

func (s *deltaSource) loadStep(ctx context.Context) (err error) {
	changeType := spec.Upserted
	var step []input
	switch {
	case s.step != nil:
		return nil
	case s.at.InSnapshot:
		changeType = spec.Snapshotted
		step, err = s.snapshotFiles(ctx)
	default:
		step, err = s.addedFiles(ctx)
	}
	if err != nil {
		return err
	}
	for i := range step {
		step[i].version, step[i].changeType = s.at.Version, changeType
	}
	// A change of settings can make a commit that was begun one to skip.
	s.step, s.at.Index = step, min(s.at.Index, len(step))
	return s.dateStep(ctx)
}

func byAge(a, b *txlog.Add) int { return cmp.Compare(a.ModificationTime, b.ModificationTime) }

func (s *deltaSource) snapshotFiles(ctx context.Context) ([]input, error) {
	snapshot, err := s.log.At(ctx, s.at.Version)
	if failure.IsPermanent(err) {
		return nil, fmt.Errorf("%w; or %s", err, startOver)
	} else if err != nil {
		return nil, err
	}
	return inputsOf(slices.SortedStableFunc(snapshot.Files(), byAge)), nil
}

func (s *deltaSource) addedFiles(ctx context.Context) ([]input, error) {
	commit, err := s.log.Read(ctx, s.at.Version)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, failure.Permanentf("version %d of %s was cleaned from its log before this job read it; "+
			"start at a later version or without starting_version, after `ingest reset` if the job has run",
			s.at.Version, s.log)
	} else if err != nil {
		return nil, err
	}
	s.lastRead = commit
	if s.readsChanges() {
		return s.changesOf(ctx, commit)
	}
	if change := deltachange.Of(commit); change != nil {
		files, err := s.changedFiles(ctx, change)
		return inputsOf(files), err
	}
	return inputsOf(slices.DeleteFunc(commit.Adds(), func(file *txlog.Add) bool { return !file.DataChange })), nil
}
