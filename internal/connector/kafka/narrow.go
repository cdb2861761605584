package kafka

import (
	"context"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/value/schema"
)

// Narrow implements source.Narrower. The records are still unpacked.
func (r *reader) Narrow(ctx context.Context, wanted []schema.Field) (*source.Block, error) {
	return r.decodeWith(ctx, r.decoder.Narrowed(wanted))
}
