package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"lakehouse.example/ingest/internal/decode"
	"lakehouse.example/ingest/internal/storage"
)

// partOverlap is how far past its end a part is read at first, to finish its last line.
const partOverlap = 4 << 10

// part stands for the lines that start in pieceSize bytes of a file.
type part struct {
	offset int64
	// firstLine delivers the number of the part's first line, once the parts before it
	// have counted theirs.
	firstLine chan lineNumber
	next      *part
}

type lineNumber struct {
	line int64
	err  error
}

func newPart(offset int64) *part { return &part{offset: offset, firstLine: make(chan lineNumber, 1)} }

// planParts reports whether the file is one that readers copy in parts, and if so prepares that.
func (s *files) planParts(ctx context.Context, f *file) (bool, error) {
	if s.format.Name != decode.JSON || s.settings.Encoding != "" || compressionOf(f.Name) != "" ||
		f.Size <= pieceSize || storage.IsS3(f.path) {
		return false, nil
	}
	head := make([]byte, 64<<10)
	n, err := s.folder.store.ReadAt(ctx, f.Name, head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	if head = head[:n]; bytes.IndexByte(head, '\n') < 0 || head[0] != '{' || !isJSONLines(head) {
		return false, nil
	}
	f.unclaimed = newPart(0)
	f.unclaimed.firstLine <- lineNumber{line: 1}
	return true, nil
}

func (f *file) claimPart() *piece {
	p := newPiece(f, 0)
	if p.part = f.unclaimed; p.part.offset+pieceSize < f.Size {
		p.part.next = newPart(p.part.offset + pieceSize)
	}
	f.unclaimed, p.stored = p.part.next, min(pieceSize, f.Size-p.part.offset)
	return p
}

// copyPart fills a piece from its part of the file, and returns how many lines start in it.
func (p *piece) copyPart(ctx context.Context, store storage.Store) (lines int64, err error) {
	// The byte before the part says whether a line starts with it.
	offset := max(p.part.offset-1, 0)
	own := int(min(p.part.offset+pieceSize, p.file.Size) - offset)
	atEOF, err := p.readMore(ctx, store, offset, own+partOverlap-1)
	if err != nil {
		return 0, err
	}
	if len(p.data) < own {
		return 0, errShrunk
	}
	start := 0
	if p.part.offset > 0 {
		if start = bytes.IndexByte(p.data[:own-1], '\n') + 1; start == 0 {
			return 0, nil
		}
	}
	end := bytes.IndexByte(p.data[own-1:], '\n')
	for end < 0 && !atEOF && len(p.data) <= own+decode.MaxRecord {
		if atEOF, err = p.readMore(ctx, store, offset, min(4*len(p.data), own+decode.MaxRecord+1)); err != nil {
			return 0, err
		}
		end = bytes.IndexByte(p.data[own-1:], '\n')
	}
	if end >= 0 {
		p.data = p.data[:own+end]
	}
	// The newline before the first line stays in data, and so is counted by whoever asks for a line number.
	p.line = -int64(min(start, 1))
	return p.addJSONLines(p.data[start:]), nil
}

// addJSONLines makes a record of each line that is not blank, and counts them all.
func (p *piece) addJSONLines(text []byte) (lines int64) {
	records := p.records
	for ; len(text) > 0; lines++ {
		// The usual line is taken here, to spare two calls.
		if end := bytes.IndexByte(text, '\n'); end > 0 && text[end-1] == '}' {
			records, text = append(records, text[:end]), text[end+1:]
			continue
		}
		line, taken, _ := splitJSONLine(text, true)
		if text = text[taken:]; line != nil {
			records = append(records, line)
		}
	}
	p.records = records
	return lines
}

// readMore makes data hold size bytes from offset on, or as many as the file has.
func (p *piece) readMore(ctx context.Context, store storage.Store, offset int64, size int) (atEOF bool, err error) {
	held := len(p.data)
	p.data = slices.Grow(p.data, size+decode.Padding-held)
	n, err := store.ReadAt(ctx, p.file.Name, p.data[held:size], offset+int64(held))
	if p.data = p.data[:held+n]; errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

// load copies the part and learns its line number. The part before it was
// claimed earlier and needs only to be copied too, so the wait is short.
func (p *piece) load(ctx context.Context, store storage.Store) error {
	lines, err := p.copyPart(ctx, store)
	var first lineNumber
	select {
	case first = <-p.part.firstLine:
	case <-ctx.Done():
		first.err = ctx.Err()
	}
	if err = cmp.Or(first.err, err); p.part.next != nil {
		p.part.next.firstLine <- lineNumber{first.line + lines, err}
	}
	if err != nil {
		return explain(p.file.path, err)
	}
	p.line += first.line
	return nil
}
