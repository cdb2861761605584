package txlog

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"sync/atomic"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
)

// Log is one table's log, and the newest snapshot seen of it. It is safe for concurrent use.
type Log struct {
	location string
	store    storage.Store
	logger   *slog.Logger

	// turn is held while the head moves.
	turn chan struct{}
	head atomic.Pointer[Snapshot]
	// unprobed is the table's folder on S3, until the first commit has seen it refuse to overwrite a file.
	unprobed storage.Store
	// checkpointed is the version of the newest sound checkpoint seen, or 0.
	checkpointed atomic.Int64
	// wasMissing says that the last listing found no commit.
	wasMissing atomic.Bool
}

// Open returns the log at a location, which need not hold a table yet. It reads nothing.
// Damage that can be worked around is reported to logger, or to the default one if that is nil.
func Open(ctx context.Context, location string, logger *slog.Logger) (*Log, error) {
	root, err := storage.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	l := &Log{
		location: location, store: storage.Sub(root, "_delta_log"), logger: cmp.Or(logger, slog.Default()),
		turn: make(chan struct{}, 1),
	}
	l.head.Store(emptySnapshot(l.String()))
	if storage.IsCloud(location) {
		l.unprobed = root
	}
	return l, nil
}

// Location returns what Open was given.
func (l *Log) Location() string { return l.location }

// String returns the table's path or URL, without settings.
func (l *Log) String() string { return storage.Display(l.location) }

// Head returns the newest snapshot seen so far, without looking for a newer one.
func (l *Log) Head() *Snapshot { return l.head.Load() }

// Refresh returns the latest snapshot, reading only what is new. If there is no
// table, that is a snapshot which does not exist: see [Snapshot.CheckRead].
func (l *Log) Refresh(ctx context.Context) (*Snapshot, error) {
	if err := l.lock(ctx); err != nil {
		return nil, err
	}
	defer l.unlock()
	reloaded, err := l.verifyHead(ctx)
	if err == nil && !reloaded {
		err = l.advance(ctx)
	}
	if err != nil {
		return nil, err
	}
	return l.Head(), nil
}

// At returns the table as it was at a version.
func (l *Log) At(ctx context.Context, version int64) (*Snapshot, error) {
	head := l.Head()
	if head.Exists() && head.version == version {
		return head, nil
	}
	snapshot, err := l.load(ctx, version)
	if err != nil {
		return nil, err
	}
	if snapshot.version == version && snapshot.Exists() {
		return snapshot, nil
	}
	latest, err := l.Refresh(ctx)
	switch {
	case err != nil:
		return nil, err
	case !latest.Exists():
		return nil, latest.CheckRead()
	case version < 0 || version > latest.version:
		return nil, failure.Permanentf("%s has no version %d; its latest is %d", l, version, latest.version)
	default:
		return nil, l.missingCommit(version, version)
	}
}

func (l *Log) lock(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Log) unlock() { <-l.turn }

// verifyHead loads the table afresh unless the head's own commit is still
// there, unchanged. It is not if the table was replaced, or if clean-up has
// passed it; the next version number would then be free but wrong.
func (l *Log) verifyHead(ctx context.Context) (reloaded bool, err error) {
	if head := l.Head(); head.opening != "" {
		opening, err := l.readOpening(ctx, head.version)
		if err != nil || opening == head.opening {
			return false, err
		}
	}
	l.checkpointed.Store(0)
	snapshot, err := l.load(ctx, math.MaxInt64)
	if err != nil {
		return false, err
	}
	l.checkpointed.Store(max(0, snapshot.replayedFrom-1))
	l.head.Store(snapshot)
	return true, nil
}

// readOpening returns the start of a commit file, or "" if there is none.
func (l *Log) readOpening(ctx context.Context, version int64) (string, error) {
	opening := make([]byte, openingBytes)
	n, err := l.store.ReadAt(ctx, commitName(version), opening, 0)
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return string(opening[:n]), err
}

// advance moves the head over the commits that follow it.
func (l *Log) advance(ctx context.Context) error {
	for {
		commit, err := l.Read(ctx, l.Head().version+1)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		l.push(commit)
	}
}

func (l *Log) push(commit *Commit) *Snapshot {
	next := l.Head().clone()
	next.applyCommit(commit)
	l.head.Store(next)
	return next
}
