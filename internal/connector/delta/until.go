package delta

import (
	"context"
	"encoding/json"

	"lakehouse.example/ingest/internal/report/failure"
)

// resumeUntil makes ranges stop at Start.Until. A reading of the whole table starts from the last version that the
// job has all of, since a later one may merge rows that the job has read with rows that it will read.
func (s *deltaSource) resumeUntil(ctx context.Context) error {
	head, err := s.log.Refresh(ctx)
	if err != nil {
		return err
	}
	until := position{TableID: head.Metadata().ID}
	if offset := s.start.Until.Offset; offset != nil {
		until = position{}
		err := json.Unmarshal(offset, &until)
		if err != nil || until.TableID == "" || until.Version < 0 || until.Index < 0 {
			return failure.Permanentf("the position to read up to is not that of a delta source; %s", startOver)
		}
	}
	s.until = &until
	if err := s.checkHasRead(head, until.TableID, until.lastBegun()); err != nil {
		return err
	}
	switch {
	case s.start.Offset == nil && s.at.InSnapshot:
		s.at.Version = until.Version
		if !until.InSnapshot {
			s.at.Version, s.at.InSnapshot = max(until.Version-1, 0), until.Version > 0
		}
		s.stored = s.at.Version
	case until.InSnapshot && !s.at.InSnapshot && s.at.Version <= until.Version:
		return failure.Permanentf("this job is still reading version %d of %s as a whole, so it has no place among "+
			"the commits; start from the earliest, or let the job read on first", until.Version, s.log)
	}
	return nil
}

// lastBegun returns the last version of which any part lies before p.
func (p position) lastBegun() int64 {
	if p.Index == 0 && !p.InSnapshot {
		return p.Version - 1
	}
	return p.Version
}

// lastVersion returns the last version that ranges may take files from.
func (s *deltaSource) lastVersion() int64 {
	switch {
	case s.until == nil:
		return s.end.Version()
	case s.at.Version == s.until.Version && s.at.Index >= s.until.Index:
		return s.at.Version - 1
	default:
		return min(s.end.Version(), s.until.lastBegun())
	}
}

// untaken returns the files of the step that ranges have yet to take.
func (s *deltaSource) untaken() []input {
	files := s.step[s.at.Index:]
	if s.until != nil && s.at.Version == s.until.Version {
		return files[:min(len(files), max(s.until.Index-s.at.Index, 0))]
	}
	return files
}
