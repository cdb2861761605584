package txlog

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"lakehouse.example/ingest/internal/report/failure"
)

const pointerName = "_last_checkpoint"

// pointer is the content of _last_checkpoint. It is only a hint of where to start listing.
type pointer struct {
	Version int64 `json:"version"`
	Size    int64 `json:"size"`
}

func (l *Log) readPointer(ctx context.Context) (version int64, err error) {
	data, err := l.store.Read(ctx, pointerName)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	var p pointer
	if err == nil && json.Unmarshal(data, &p) == nil {
		return max(p.Version, 0), nil
	}
	return 0, err
}

// load builds the snapshot of the newest version that is not past last.
func (l *Log) load(ctx context.Context, last int64) (_ *Snapshot, err error) {
	// The pointer only shortens the listing, and a log that was just missing has a short one.
	var first int64
	if !l.wasMissing.Swap(false) {
		if first, err = l.readPointer(ctx); err != nil {
			return nil, err
		}
	}
	damaged := map[string]bool{}
	for {
		if first > last {
			first = 0
		}
		found, err := l.listRange(ctx, first, last)
		if err != nil {
			return nil, err
		}
		snapshot, err := l.loadCheckpoint(ctx, found.checkpoints, damaged)
		if err != nil {
			return nil, err
		}
		if snapshot.Exists() || first == 0 {
			l.wasMissing.Store(found.newest() < 0)
			return snapshot, l.replay(ctx, snapshot, found.newest())
		}
		first = 0
	}
}

// loadCheckpoint reads the newest sound checkpoint, or returns an empty snapshot.
func (l *Log) loadCheckpoint(
	ctx context.Context, checkpoints []checkpointFiles, damaged map[string]bool,
) (*Snapshot, error) {
	for _, files := range slices.Backward(checkpoints) {
		if damaged[files[0].Name] {
			continue
		}
		snapshot, err := l.readCheckpoint(ctx, files)
		if !failure.IsPermanent(err) && !errors.Is(err, fs.ErrNotExist) {
			return snapshot, err
		}
		damaged[files[0].Name] = true
		l.logger.Warn("skipping a damaged log checkpoint", "table", l.String(), "file", files[0].Name, "error", err)
	}
	return emptySnapshot(l.String()), nil
}

// replay brings a snapshot that nobody else has seen up to a version.
func (l *Log) replay(ctx context.Context, s *Snapshot, version int64) error {
	s.replayedFrom = s.version + 1
	// A checkpoint's own commit is read too, for what checkpoints do not hold.
	for next := min(s.replayedFrom, max(version, 0)); next <= version; next++ {
		commit, err := l.Read(ctx, next)
		switch {
		case errors.Is(err, fs.ErrNotExist) && next == s.version:
		case errors.Is(err, fs.ErrNotExist):
			return l.missingCommit(next, version)
		case err != nil:
			return err
		default:
			s.applyCommit(commit)
		}
	}
	if s.Exists() && !s.isDefined() {
		return failure.Permanentf("the log of %s is damaged: it has no protocol or no metadata at version %d",
			l, s.version)
	}
	return nil
}

func (s *Snapshot) isDefined() bool { return s.protocol.MinReaderVersion > 0 && s.metadata.ID != "" }

func (l *Log) missingCommit(missing, wanted int64) error {
	return failure.Permanentf(
		"cannot read version %d of %s: commit %d is no longer in its log, and no sound checkpoint covers it; "+
			"if delta.logRetentionDuration removed it, read a later version, "+
			"and otherwise put the log back from a backup",
		wanted, l, missing)
}
