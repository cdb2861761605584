package files

import (
	"strings"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/datetime"
)

// beginning is where a new job starts: after all the files that it finds, or else after those modified before a time.
type beginning struct {
	isLatest bool
	time     time.Time
}

func parseStart(text string, zone *time.Location) (beginning, error) {
	text = strings.TrimSpace(text)
	micros, isTime := datetime.ParseTimestamp([]byte(text), zone)
	switch {
	case text == "" || strings.EqualFold(text, "earliest"):
		return beginning{}, nil
	case strings.EqualFold(text, "latest"):
		return beginning{isLatest: true}, nil
	case isTime && strings.Contains(text, "-"): // A bare number would be read as a year.
		return beginning{time: time.UnixMicro(micros)}, nil
	default:
		return beginning{}, failure.Settingf("start",
			"for files, start is earliest, latest or a time such as 2025-03-01T10:00:00Z; not %q", text)
	}
}

// skipBeforeStart passes over the first of the waiting files. The checkpoint remembers them by name, so that
// a later copy does not make them new, and a file that arrives late with an old time is still read.
func (s *files) skipBeforeStart() {
	skipped := 0
	for _, file := range s.waiting {
		if !s.first.isLatest && !file.Modified.Before(s.first.time) {
			break
		}
		if s.settings.OrderedNames {
			s.at.moveThrough(file)
		} else {
			s.unsaved = append(s.unsaved, s.history.set(file.Name, version{skipped: true}))
		}
		skipped, s.waitingBytes = skipped+1, s.waitingBytes-file.Size
	}
	if skipped > 0 {
		s.log.Info("files from before start are skipped", "files", skipped)
	}
	s.waiting = s.waiting[skipped:]
}
