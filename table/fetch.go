package table

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Fetch lends take the rows that the table now holds for some keys, in any order. Both have the
// writer's schema, but only the key's columns of keys count. A column that the table lacks is null.
func (w *Writer) Fetch(ctx context.Context, keys arrow.RecordBatch, take func(arrow.RecordBatch) error) error {
	if len(w.options.Key) == 0 {
		return failure.Settingf("key", "fetching rows needs a key")
	}
	latest, err := w.log.Refresh(ctx)
	if err != nil || !latest.Exists() {
		return err
	}
	to, _, err := w.prepare(ctx)
	if err != nil {
		return err
	}
	wanted, err := w.keysOf(to, keys)
	if err != nil {
		return err
	}
	set := newKeySet(to)
	set.add(wanted, int(keys.NumRows()))
	set.seal()
	var selection datafile.Selection
	matches, arrowSchema := set.matcher(), schema.ToArrow(w.fields)
	for file := range latest.Files() {
		if !set.mayMatch(file) {
			continue
		}
		for chunk, err := range to.folder.Read(ctx, to.folder.Fields, file) {
			if err != nil {
				return err
			}
			match, _ := matches(chunk.Columns, chunk.Rows)
			if chunk = selection.Of(chunk, match); chunk.Rows == 0 {
				continue
			}
			if err := take(column.ToRecord(arrowSchema, conform(w.fields, to.folder.Fields, chunk.Columns, chunk.Rows), chunk.Rows)); err != nil {
				return err
			}
		}
	}
	return nil
}
