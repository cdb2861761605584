package files

import (
	"bytes"
	"context"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/value/render"
)

// reader is one worker's view of a feed.
type reader struct {
	feed    *feed
	decoder *decode.Decoder
	piece   *piece
	// counted bytes of the piece hold newlines newlines. Rejects mostly come in order.
	counted, newlines int
	// firstLine is that of the piece's first record, or zero until it is asked for. leading newlines precede it.
	firstLine, leading int64
}

func (f *feed) newReader() source.Reader { return &reader{feed: f, decoder: f.batch.NewDecoder()} }

func (r *reader) Claim(ctx context.Context) (ok bool, err error) {
	r.piece.recycle()
	r.counted, r.newlines, r.firstLine = 0, 0, 0
	r.piece, err = r.feed.next(ctx)
	return r.piece != nil, err
}

func (r *reader) Decode(ctx context.Context) (*source.Block, error) {
	p := r.piece
	if p.file.parts != nil {
		if err := r.feed.load(ctx, p); err != nil {
			return nil, err
		}
	}
	if p.skipped > 0 {
		r.feed.skippedIn.CompareAndSwap(nil, &p.file.path)
		r.feed.skipped.Add(int64(p.skipped))
	}
	return p.decode(ctx, r.decoder)
}

func (p *piece) decode(ctx context.Context, decoder *decode.Decoder) (block *source.Block, err error) {
	decoder.SetFolders(p.file.folders)
	switch {
	case p.fault != nil:
		block = decoder.Reject(p.fault)
	case p.rows > 0:
		block = decoder.Adopt(p.columns, p.rows, p.file.names)
	default:
		decoder.SetLayout(p.layout)
		block, err = decoder.Decode(ctx, p.records)
		if err != nil {
			return nil, err
		}
	}
	if p.notText != nil {
		block.Reject(func(row int) error { return p.notText[int(block.Records[row])] })
	}
	if p.layout != nil {
		block.Undeclared = p.layout.Undeclared()
	} else if p.file.undeclared != nil {
		block.Undeclared = p.file.undeclared
	}
	block.Work, block.Skipped = p.stored, p.skipped
	for _, fileNames := range decoder.Metadata() {
		for range block.Records {
			fileNames.AppendString(p.file.path)
		}
	}
	return block, nil
}

func (r *reader) Place(index int) source.Position {
	p := r.piece
	if r.firstLine == 0 {
		r.leading = r.newlinesBefore(0)
		r.firstLine = p.line + r.leading
		if p.file.parts != nil {
			r.firstLine += p.file.parts.before(p.part)
		}
	}
	// Unless a part has blank lines, each of its lines is a record.
	if p.rows > 0 || p.file.noLines || p.file.parts != nil && p.skipped == 0 {
		return source.Position{File: p.file.path, Line: r.firstLine + int64(index)}
	}
	return source.Position{File: p.file.path, Line: r.firstLine + r.newlinesBefore(index) - r.leading}
}

// newlinesBefore counts those of the piece that precede a record.
func (r *reader) newlinesBefore(index int) int64 {
	p := r.piece
	if p.rows > 0 || p.file.noLines {
		return 0
	}
	offset := cap(p.data) - cap(p.records[index])
	if offset < r.counted {
		r.counted, r.newlines = 0, 0
	}
	r.counted, r.newlines = offset, r.newlines+bytes.Count(p.data[r.counted:offset], newline)
	return int64(r.newlines)
}

func (r *reader) Record(index int) (source.Position, []byte) {
	p, at := r.piece, r.Place(index)
	if p.rows > 0 {
		return at, render.AppendJSONRow(nil, p.file.fields, p.columns, index)
	}
	record := p.records[index]
	if len(record) > decode.MaxRecord {
		record = record[:keptOfTooLarge]
	}
	return at, record
}
