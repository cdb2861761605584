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
		var names []string
		for _, file := range files {
			if file.version < checkpoint[0].version {
				names = append(names, file.Name)
			}
		}
		if len(names) == 0 {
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
		return len(names), l.store.Delete(ctx, names...)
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
