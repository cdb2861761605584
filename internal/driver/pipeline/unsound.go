package pipeline

import (
	"context"
	"slices"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// withUnsound adds to the rows of a changing source those of the block's malformed records whose key and
// order can still be read, with nulls for the rest. Their keys then have no row, rather than a stale one.
func withUnsound(
	ctx context.Context, s *scan, block *source.Block, reader source.Reader,
) (operator.Rows, error) {
	sound := operator.Rows{Columns: s.columns, Records: block.Records}
	narrower, canNarrow := reader.(source.Narrower)
	if !canNarrow || len(s.controls) == len(s.columns) {
		return sound, nil
	}
	readable, err := narrower.Narrow(ctx, s.controls)
	if err != nil || len(readable.Records) == len(block.Records) {
		return sound, err
	}
	fields := s.node.Fields()
	salvaged := source.Project(s.controls, readable.Columns, len(readable.Records), fields)
	rows := operator.Rows{Columns: column.NewAll(fields), Records: readable.Records}
	next := 0
	for row, record := range readable.Records {
		from, at := salvaged, row
		if next < len(block.Records) && block.Records[next] == record {
			from, at = s.columns, next
			next++
		} else {
			rows.Unsound = append(rows.Unsound, record)
		}
		for i, v := range rows.Columns {
			v.AppendRow(from[i], at)
		}
	}
	return rows, nil
}

// controlsOf returns the fields of a scan by which its changes are applied, or nil if it has none.
func controlsOf(node *graph.Node) (fields []schema.Field) {
	for _, edge := range node.Readers {
		changes, isChanging := edge.To.Step.(*plan.Changes)
		if !isChanging {
			continue
		}
		scan := edge.To.Input().Step.(*plan.Scan)
		reads := changes.Reads()
		for i, id := range scan.IDs {
			if slices.Contains(reads, id) {
				fields = append(fields, scan.Fields[i])
			}
		}
		break
	}
	return fields
}
