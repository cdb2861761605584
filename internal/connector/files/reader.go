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
}

func (f *feed) newReader() source.Reader { return &reader{feed: f, decoder: f.batch.NewDecoder()} }

func (r *reader) Claim(ctx context.Context) (ok bool, err error) {
	r.piece.recycle()
	r.counted, r.newlines = 0, 0
	r.piece, err = r.feed.next(ctx)
	return r.piece != nil, err
}

func (r *reader) Decode(ctx context.Context) (block *source.Block, err error) {
	p := r.piece
	if p.fault != nil {
		block = r.decoder.Reject(p.fault)
		block.Work = p.stored
		return block, nil //nolint:nilerr // The fault is the record's, and goes to the rejects.
	}
	if p.file.parts != nil {
		if err := p.load(ctx, r.feed.source.folder.store); err != nil {
			return nil, err
		}
	}
	r.decoder.SetFolders(p.file.folders)
	if r.decoder.SetLayout(p.file.layout); p.rows > 0 {
		block = r.decoder.Adopt(p.columns, p.rows, p.file.names)
	} else if block, err = r.decoder.Decode(ctx, p.records); err != nil {
		return nil, err
	}
	block.Work = p.stored
	for _, fileNames := range r.decoder.Metadata() {
		for range block.Records {
			fileNames.AppendString(p.file.path)
		}
	}
	return block, nil
}

func (r *reader) Record(index int) (source.Position, []byte) {
	p := r.piece
	at := source.Position{File: p.file.path, Line: p.line + int64(index)}
	if p.rows > 0 {
		return at, render.AppendJSONRow(nil, p.file.fields, p.columns, index)
	}
	record := p.records[index]
	if !p.file.noLines {
		offset := cap(p.data) - cap(record)
		if offset < r.counted {
			r.counted, r.newlines = 0, 0
		}
		r.counted, r.newlines = offset, r.newlines+bytes.Count(p.data[r.counted:offset], newline)
		at.Line = p.line + int64(r.newlines)
	}
	if p.file.parts != nil {
		at.Line += p.file.parts.before(p.part)
	}
	if len(record) > decode.MaxRecord {
		record = record[:keptOfTooLarge]
	}
	return at, record
}
