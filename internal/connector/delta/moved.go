package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/zeebo/xxh3"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/txlog"
)

// digestOf tells a commit from one that another copy of the table made under the same number.
// It is stored in checkpoints, and so must never change.
func digestOf(commit *txlog.Commit) string {
	text := fmt.Appendf(nil, "%s", commit.Info)
	for _, file := range commit.Adds() {
		text = fmt.Appendf(text, "\n+%s", file.Path)
	}
	for _, file := range commit.Removes() {
		text = fmt.Appendf(text, "\n-%s", file.Path)
	}
	return strconv.FormatUint(xxh3.Hash(text), 16)
}

// digestAt is empty for a version whose commit the log does not have.
func (s *deltaSource) digestAt(ctx context.Context, version int64) (string, error) {
	if version < 0 {
		return "", nil
	}
	commit, err := s.readCommit(ctx, version)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return digestOf(commit), nil
}

// readCommit spares reading the last one again.
func (s *deltaSource) readCommit(ctx context.Context, version int64) (_ *txlog.Commit, err error) {
	if s.lastRead == nil || s.lastRead.Version != version {
		s.lastRead, err = s.log.Read(ctx, version)
	}
	return s.lastRead, err
}

// sign gives a position that is new, or has moved from before, the digest of the last commit before it.
func (s *deltaSource) sign(ctx context.Context, before position) (err error) {
	if s.at != before || s.stored < 0 {
		s.at.Commit, err = s.digestAt(ctx, s.at.lastBegun())
	}
	return err
}

// checkMove fails unless the table is a copy of the one that was read, at least up to the position.
func (s *deltaSource) checkMove(ctx context.Context) error {
	head, err := s.log.Refresh(ctx)
	if err != nil {
		return err
	}
	read := s.at.lastBegun()
	switch {
	case head.Metadata().ID != s.at.TableID:
		return failure.Permanentf("the table at %s has the id %s, but this job has been reading %s, so it is no copy "+
			"of that; copy the table's folder with its _delta_log, or %s",
			s.log, head.Metadata().ID, s.at.TableID, startOver)
	case head.Version() < read:
		return failure.Permanentf("%s is at version %d, but this job has read version %d; copy the later commits "+
			"and their files too, or %s", s.log, head.Version(), read, startOver)
	}
	digest, err := s.digestAt(ctx, read)
	switch {
	case err != nil:
		return err
	case read >= 0 && (digest == "" || s.at.Commit == ""):
		s.env.Log.Warn("the table has the id of the one that was read, but their histories cannot be compared",
			"table", s.log.String(), "version", read)
	case digest != s.at.Commit:
		return failure.Permanentf("version %d of %s is not the one that this job read: the two tables were written "+
			"to after the copy; copy the table again, or %s", read, s.log, startOver)
	}
	return nil
}
