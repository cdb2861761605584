package txlog

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"math"
	"slices"
	"sort"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
)

const inCommitTimestamps = "delta.enableInCommitTimestamps"

// listCommits returns the commits that the log still has, with times that always rise.
func (l *Log) listCommits(ctx context.Context) ([]logFile, error) {
	found, err := l.listRange(ctx, 0, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	if len(found.commits) == 0 {
		return nil, emptySnapshot(l.String()).CheckRead()
	}
	var previous time.Time
	for i := range found.commits {
		modified := found.commits[i].Modified.Truncate(time.Millisecond).UTC()
		if !modified.After(previous) {
			modified = previous.Add(time.Millisecond)
		}
		found.commits[i].Modified, previous = modified, modified
	}
	return found.commits, nil
}

func (l *Log) readWithTime(ctx context.Context, file logFile) (*Commit, error) {
	commit, err := l.Read(ctx, file.version)
	if err != nil {
		return nil, err
	}
	commit.Time = file.Modified
	millis := commit.inCommitTimestamp()
	if millis != 0 {
		commit.Time = time.UnixMilli(millis).UTC()
	}
	return commit, nil
}

// History yields the commits that the log still has, newest first.
func (l *Log) History(ctx context.Context) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) {
		files, err := l.listCommits(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, file := range slices.Backward(files) {
			commit, err := l.readWithTime(ctx, file)
			if errors.Is(err, fs.ErrNotExist) || !yield(commit, err) || err != nil {
				return
			}
		}
	}
}

// VersionAt returns the version that was the latest at a time.
func (l *Log) VersionAt(ctx context.Context, t time.Time) (int64, error) {
	files, after, err := l.search(ctx, func(committed time.Time) bool { return committed.After(t) })
	if err != nil {
		return 0, err
	}
	if after == 0 {
		return 0, failure.Permanentf("the log of %s starts after %s; see ingest table history",
			l, t.Format(time.RFC3339Nano))
	}
	return files[after-1].version, nil
}

// VersionFrom returns the first version committed at or after a time. If there is none, that is the next one to come.
func (l *Log) VersionFrom(ctx context.Context, t time.Time) (int64, error) {
	files, first, err := l.search(ctx, func(committed time.Time) bool { return !committed.Before(t) })
	if err != nil {
		return 0, err
	}
	if first == len(files) {
		return files[first-1].version + 1, nil
	}
	return files[first].version, nil
}

// search returns the commits, and the place of the first whose time is late.
func (l *Log) search(ctx context.Context, late func(time.Time) bool) (files []logFile, first int, err error) {
	files, err = l.listCommits(ctx)
	if err != nil {
		return nil, 0, err
	}
	first = sort.Search(len(files), func(i int) bool {
		commit, readErr := l.readWithTime(ctx, files[i])
		err = errors.Join(err, readErr)
		return readErr == nil && late(commit.Time)
	})
	return files, first, err
}

// RestoredSince returns the version of a RESTORE that came after a version and
// is part of s, or -1. It cannot see one whose commit has been cleaned up.
func (l *Log) RestoredSince(ctx context.Context, s *Snapshot, version int64) (int64, error) {
	if s.restored > version {
		return s.restored, nil
	}
	for earlier := s.replayedFrom - 1; earlier > version; earlier-- {
		commit, err := l.Read(ctx, earlier)
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return -1, err
		}
		if commit.Operation() == OperationRestore {
			return earlier, nil
		}
	}
	return -1, nil
}
