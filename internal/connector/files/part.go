package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/storage"
)

const (
	// partOverlap is how far past its end a part is read at first, to finish its last line.
	partOverlap = 4 << 10
	// partLead is how far before its start. Only the last of those bytes counts, but on some processors the kernel
	// copies four times as fast when the file and the buffer are aligned alike.
	partLead = 64
)

// parts divide a file into runs of pieceSize bytes. Each stands for the lines that start in it.
type parts struct {
	// claimed counts the parts that readers have taken.
	claimed int

	mu      sync.Mutex
	counted sync.Cond
	// linesBefore has an entry for each part whose predecessors have all counted their lines.
	linesBefore []int64
	// early holds the counts that came out of turn.
	early map[int]int64

	// checksum adds up those of the parts that have been loaded.
	checksum atomic.Uint64
	loaded   atomic.Int64
}

func newParts() *parts {
	p := &parts{linesBefore: []int64{0}, early: map[int]int64{}}
	p.counted.L = &p.mu
	return p
}

func (p *parts) count(part int, lines int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.early[part] = lines
	for {
		next := len(p.linesBefore) - 1
		lines, isCounted := p.early[next]
		if !isCounted {
			break
		}
		delete(p.early, next)
		p.linesBefore = append(p.linesBefore, p.linesBefore[next]+lines)
	}
	p.counted.Broadcast()
}

// before returns the number of lines ahead of a part. Only rejects need it, so readers seldom
// wait for each other, and never long: the earlier parts are claimed, and need only be copied.
func (p *parts) before(part int) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	for part >= len(p.linesBefore) {
		p.counted.Wait()
	}
	return p.linesBefore[part]
}

// planParts reports whether the file is one that readers copy in parts, and if so prepares that.
func (s *files) planParts(ctx context.Context, f *file) (bool, error) {
	if s.format.Name != decode.JSON || s.settings.Encoding != "" || decode.CompressionOf(f.Name) != "" ||
		f.Size <= pieceSize || storage.IsCloud(f.path) {
		return false, nil
	}
	head := make([]byte, 64<<10)
	n, err := s.folder.store.ReadAt(ctx, f.Name, head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	head = head[:n]
	if bytes.IndexByte(head, '\n') < 0 || head[0] != '{' || !isJSONLines(head) {
		return false, nil
	}
	f.parts = newParts()
	return true, nil
}

// claimPart returns a piece for the file's next part, or nil if there is none.
func (f *file) claimPart() *piece {
	if f.parts == nil || int64(f.parts.claimed)*pieceSize >= f.Size {
		return nil
	}
	p := newPiece(f, 1)
	p.part = f.parts.claimed
	p.stored = min(pieceSize, f.Size-p.partOffset())
	f.parts.claimed++
	return p
}

func (p *piece) partOffset() int64 { return int64(p.part) * pieceSize }

// copyPart fills a piece from its part of the file, and returns how many lines start in it.
func (p *piece) copyPart(ctx context.Context, store storage.Store) (lines int64, err error) {
	// The byte before the part says whether a line starts with it.
	offset := max(p.partOffset()-partLead, 0)
	own := int(min(p.partOffset()+pieceSize, p.file.Size) - offset)
	atEOF, err := p.readMore(ctx, store, offset, own+partOverlap-partLead)
	if err != nil {
		return 0, err
	}
	if len(p.data) < own {
		return 0, errShrunk
	}
	p.file.parts.checksum.Add(weighRun(xxh3.Hash(p.data[p.partOffset()-offset:own]), int64(p.part)))
	start := 0
	if p.part > 0 {
		clear(p.data[:partLead-1])
		start = bytes.IndexByte(p.data[:own-1], '\n') + 1
		if start == 0 {
			return 0, nil
		}
	}
	end := bytes.IndexByte(p.data[own-1:], '\n')
	for end < 0 && !atEOF && len(p.data) <= own+decode.MaxRecord {
		atEOF, err = p.readMore(ctx, store, offset, min(4*len(p.data), own+decode.MaxRecord+1))
		if err != nil {
			return 0, err
		}
		end = bytes.IndexByte(p.data[own-1:], '\n')
	}
	if end >= 0 {
		p.data = p.data[:own+end]
	}
	// The newline before the first line stays in data, and so is counted by whoever asks for a line number.
	p.line -= int64(min(start, 1))
	return p.addJSONLines(p.data[start:]), nil
}

// addJSONLines makes a record of each line that is not blank, and counts them all.
func (p *piece) addJSONLines(text []byte) (lines int64) {
	records := p.records
	for ; len(text) > 0; lines++ {
		// The usual line is taken here, to spare two calls.
		end := bytes.IndexByte(text, '\n')
		if end > 0 && text[end-1] == '}' {
			records, text = append(records, text[:end]), text[end+1:]
			continue
		}
		line, taken, _ := splitJSONLine(text, true)
		text = text[taken:]
		if line != nil {
			records = append(records, line)
		}
	}
	p.records, p.skipped = records, int(lines)-len(records)
	return lines
}

// readMore makes data hold size bytes from offset on, or as many as the file has.
func (p *piece) readMore(ctx context.Context, store storage.Store, offset int64, size int) (atEOF bool, err error) {
	held := len(p.data)
	p.data = slices.Grow(p.data, size+decode.Padding-held)
	n, err := store.ReadAt(ctx, p.file.Name, p.data[held:size], offset+int64(held))
	p.data = p.data[:held+n]
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

// load copies a part. It counts its lines even after an error, so that no later part waits.
func (f *feed) load(ctx context.Context, p *piece) error {
	parts := p.file.parts
	lines, err := p.copyPart(ctx, f.source.folder.store)
	parts.count(p.part, lines)
	if err != nil {
		return explain(p.file.path, err)
	}
	if parts.loaded.Add(1)*pieceSize >= p.file.Size {
		f.noteChecksum(p.file, parts.checksum.Load())
	}
	return nil
}
