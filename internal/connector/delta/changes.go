package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/deltachange"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/txlog"
)

// changedFiles returns the files to read of a commit that removes rows, as the job's keys have it.
func (s *deltaSource) changedFiles(ctx context.Context, change *deltachange.Change) ([]*txlog.Add, error) {
	onlyRemoves := len(change.Added) == 0
	switch {
	case s.settings.IgnoreChanges:
		return change.Added, nil
	case change.Range() != "" && !onlyRemoves && !s.skipsLoss():
		return nil, s.stopAt(change, "replaces the rows where "+change.Range(),
			"set skip_change_commits: true and on_data_loss: skip, and backfill that range in this job too")
	case s.settings.IgnoreDeletes && onlyRemoves:
		return nil, nil
	case s.settings.SkipChangeCommits:
		return nil, s.skip(ctx, change)
	case onlyRemoves:
		what := "deletes rows"
		if change.Range() != "" {
			what += " where " + change.Range()
		}
		return nil, s.stopAt(change, what, "set ignore_deletes: true, and this job's output keeps them")
	default:
		return nil, s.stopAt(change, "changes rows", "set skip_change_commits: true to leave such commits out, "+
			"or ignore_changes: true to read their rewritten files, repeating rows")
	}
}

func (s *deltaSource) skipsLoss() bool { return s.settings.OnDataLoss == "skip" }

// skip passes over a change, unless new rows would go with it.
func (s *deltaSource) skip(ctx context.Context, change *deltachange.Change) error {
	if s.skipsLoss() {
		s.stored = -1 // The key may be set for one run, after which the job must be past this commit.
	} else {
		const accept = "set on_data_loss: skip, and this job never reads them"
		inserted, err := change.Inserted(ctx, s.log, s.folder)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return s.stopAt(change, "changes rows and may insert others", accept)
		case err != nil:
			return err
		case inserted > 0:
			return s.stopAt(change, "changes rows and inserts "+words.Count(inserted, "row")+" among them", accept)
		}
	}
	s.env.Log.Warn("skipping a commit that changes rows, with all the rows that it adds",
		"table", s.log.String(), "version", change.Version, "operation", change.Operation)
	return nil
}

func (s *deltaSource) stopAt(change *deltachange.Change, what, otherwise string) error {
	jobFile := "JOB"
	if len(s.settings.Own) > 0 {
		jobFile = s.settings.Own[0]
	}
	if strings.ContainsAny(jobFile, " '\"$&();*?") {
		jobFile = "'" + strings.ReplaceAll(jobFile, "'", `'\''`) + "'"
	}
	return failure.Permanentf("version %d of %s %s (%s), which a stream cannot pass on.\n"+
		"To bring this job in line with the table, run\n  ingest reset %s --start earliest --truncate-output\n"+
		"To follow every change from then on, first give the source changes: {format: delta, key: [...]}.\n"+
		"To go on without that, %s", change.Version, s.log, what, change.Operation, jobFile, otherwise)
}

// Lost counts how many of the rows that a job read, up to end, the table no longer holds. An overwrite of a range
// that the job has yet to meet loses none: it is a correction. Call Columns first.
func (s *deltaSource) Lost(ctx context.Context, end json.RawMessage, read int64) (int64, error) {
	var at position
	if err := json.Unmarshal(end, &at); err != nil {
		return 0, failure.Permanentf("the checkpoint's position is not that of a delta source: %w", err)
	}
	head := s.log.Head()
	if at.TableID == head.Metadata().ID {
		lost, err := s.lostByHistory(ctx, at, read)
		untraceable := errors.Is(err, errRewritten) || errors.Is(err, fs.ErrNotExist) || failure.IsPermanent(err)
		if !untraceable {
			return lost, err
		}
	}
	held, err := deltachange.Rows(ctx, s.folder, slices.Collect(head.Files()))
	return max(read-held, 0), err
}

var errRewritten = errors.New("the table was written anew")

func (s *deltaSource) lostByHistory(ctx context.Context, at position, read int64) (int64, error) {
	version := at.Version
	if !at.InSnapshot && at.Index == 0 {
		version--
	}
	snapshot, err := s.log.At(ctx, version)
	if err != nil {
		return 0, err
	}
	held, err := deltachange.Rows(ctx, s.folder, slices.Collect(snapshot.Files()))
	if err != nil {
		return 0, err
	}
	lost := max(read-held, 0)
	for version++; version <= s.log.Head().Version(); version++ {
		commit, err := s.log.Read(ctx, version)
		if err != nil {
			return 0, err
		}
		change := deltachange.Of(commit)
		if change == nil || change.Range() != "" {
			continue
		}
		if change.ReplacesAll() {
			return 0, fmt.Errorf("version %d: %w", version, errRewritten)
		}
		growth, err := change.Growth(ctx, s.log, s.folder)
		if err != nil {
			return 0, err
		}
		lost += max(-growth, 0)
	}
	return min(lost, read), nil
}
