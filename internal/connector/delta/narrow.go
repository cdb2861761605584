package delta

import (
	"context"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/value/schema"
)

// Narrow implements source.Narrower. A table's rows have only one fault: text that is not UTF-8.
func (r *reader) Narrow(_ context.Context, wanted []schema.Field) (*source.Block, error) {
	block := r.block
	block.Columns = source.Project(r.feed.wanted, r.records, block.Read, wanted)
	block.Records, block.Malformed = make([]int32, block.Read), nil
	for row := range block.Records {
		block.Records[row] = int32(row)
	}
	block.RejectNotText(wanted)
	return &block, nil
}
