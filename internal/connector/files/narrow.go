package files

import (
	"context"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/value/schema"
)

// Narrow implements source.Narrower.
func (r *reader) Narrow(ctx context.Context, wanted []schema.Field) (*source.Block, error) {
	decoder, p := r.decoder.Narrowed(wanted), r.piece
	if p.fault != nil || r.feed.source.format.Name != decode.Parquet {
		return p.decode(ctx, decoder)
	}
	// Which columns are wanted decides whether Parquet rows go through JSON, and which of their text is checked.
	fields, asColumns := decoder.Batch().FromTyped(p.file.schema)
	rows := max(p.rows, len(p.records))
	chunk := parquetio.Chunk{Columns: source.Project(p.file.fields, p.columns, rows, fields), Rows: rows}
	narrowed := newPiece(p.file, p.line)
	defer narrowed.recycle()
	narrowed.stored = p.stored
	narrowed.takeChunk(decoder.Batch(), fields, chunk, asColumns)
	return narrowed.decode(ctx, decoder)
}
