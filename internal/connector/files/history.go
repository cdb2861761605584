package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"

	"lakehouse.example/ingest/internal/storage"
)

// version is what is known of a file that will not be read again.
type version struct {
	// size and checksum are those of the file as it was read. A checksum of zero is unknown.
	size     int64
	checksum uint64
	// modifiedMillis is the time that the file had when changed was last worked out.
	modifiedMillis int64
	changed        bool
	// skipped is set for a file from before the job's start.
	skipped bool
}

func versionOf(file storage.Object) version {
	return version{size: file.Size, modifiedMillis: file.Modified.UnixMilli()}
}

// history holds the versions of files by name. In the checkpoint each is an entry, "size millis name", of which
// the last for a name counts. After millis come any of ",changed", ",skipped" and a comma with the checksum in hex.
// An entry may also be a shift.
type history struct {
	mutex    sync.Mutex
	versions map[string]version
}

func (h *history) get(name string) (version, bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	v, found := h.versions[name]
	return v, found
}

// set returns the entry for the checkpoint.
func (h *history) set(name string, v version) string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.versions[name] = v
	entry := fmt.Appendf(nil, "%d %d", v.size, v.modifiedMillis)
	if v.checksum != 0 {
		entry = fmt.Appendf(entry, ",%x", v.checksum)
	}
	if v.changed {
		entry = append(entry, ",changed"...)
	}
	if v.skipped {
		entry = append(entry, ",skipped"...)
	}
	return string(entry) + " " + name
}

func (h *history) load(entries []string) error {
	h.versions = make(map[string]version, len(entries))
	for _, entry := range Renamed(entries) {
		name, v, err := parseEntry(entry)
		if err != nil {
			return fmt.Errorf("%q does not describe a file: %w", entry, err)
		}
		h.versions[name] = v
	}
	return nil
}

func parseEntry(entry string) (name string, v version, err error) {
	size, rest, _ := strings.Cut(entry, " ")
	details, name, _ := strings.Cut(rest, " ")
	details, v.skipped = strings.CutSuffix(details, ",skipped")
	details, v.changed = strings.CutSuffix(details, ",changed")
	millis, checksum, hasChecksum := strings.Cut(details, ",")
	v.size, err = strconv.ParseInt(size, 10, 64)
	if err != nil {
		return "", v, err
	}
	v.modifiedMillis, err = strconv.ParseInt(millis, 10, 64)
	if err == nil && hasChecksum {
		v.checksum, err = strconv.ParseUint(checksum, 16, 64)
	}
	return name, v, err
}

// review works out whether a file is still as it was read. A new time alone, as a copy has, is no change.
func (s *files) review(ctx context.Context, file storage.Object, was version) (version, error) {
	now := was
	switch millis := file.Modified.UnixMilli(); {
	case was.skipped:
	case file.Size != was.size:
		// With no time kept, a file that goes on growing needs no new entry.
		now.changed, now.modifiedMillis = true, 0
	case millis == was.modifiedMillis:
	case was.checksum == 0:
		now.changed = true
	default:
		checksum, err := s.checksumOf(ctx, file)
		if errors.Is(err, fs.ErrNotExist) {
			return was, nil
		}
		now.changed, now.modifiedMillis = checksum != was.checksum, millis
		return now, err
	}
	return now, nil
}
