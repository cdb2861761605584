package txlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
)

// Clean deletes the part of the log that is older than the table's log
// retention and that a checkpoint covers. It returns how many files went.
func (l *Log) Clean(ctx context.Context) (deleted int, err error) {
	head, err := l.Refresh(ctx)
	if err == nil {
		err = head.CheckWrite()
	}
	if err != nil || strings.EqualFold(head.metadata.Configuration["delta.enableExpiredLogCleanup"], "false") {
		return 0, err
	}
	retention, err := head.metadata.LogRetention()
	if err != nil {
		return 0, err
	}
	files, checkpoints, err := l.listExpired(ctx, time.Now().Add(-retention))
	if err != nil {
		return 0, err
	}
	for _, checkpoint := range slices.Backward(checkpoints) {
		// Protected history goes all at once, or not at all.
		if checkpoint[0].version < head.protectedBefore() {
			break
		}
		var commits, others []string
		for _, file := range files {
			switch {
			case file.version >= checkpoint[0].version:
			case file.isCommit():
				commits = append(commits, file.Name)
			default:
				others = append(others, file.Name)
			}
		}
		if len(commits)+len(others) == 0 {
			break
		}
		// The commits are the only other copy of what the checkpoint holds.
		_, err := l.readCheckpoint(ctx, checkpoint)
		if failure.IsPermanent(err) || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return 0, fmt.Errorf("checking %s: %w", checkpoint[0].Name, err)
		}
		// No commit may outlast the checkpoint before it, which readers of a dropped feature need.
		if err := l.store.Delete(ctx, commits...); err != nil {
			return 0, err
		}
		return len(commits) + len(others), l.store.Delete(ctx, others...)
	}
	return 0, nil
}

// listExpired lists the log, oldest first, as far as the last commit before cutoff.
func (l *Log) listExpired(
	ctx context.Context, cutoff time.Time,
) (files []logFile, checkpoints []checkpointFiles, err error) {
	var found listing
	for file, err := range l.list(ctx, 0) {
		if err != nil {
			return nil, nil, err
		}
		if file.isCommit() && file.Modified.After(cutoff) {
			isThisVersion := func(c checkpointFiles) bool { return c[0].version == file.version }
			return files, slices.DeleteFunc(found.checkpoints, isThisVersion), nil
		}
		files = append(files, file)
		found.add(file)
	}
	return files, found.checkpoints, nil
}
