// Package table reads and writes the rows of a Delta Lake table as Arrow batches.
//
// [Table.Scan] streams any version of a table that any engine wrote. A [Writer]
// appends, merges by key or replaces, either at once or in two steps that a
// crash may come between. Package txlog, underneath, describes locations.
//
// Arrow types map to Delta's one to one. Timestamps are in microseconds: with a
// time zone they are timestamp, and without one timestamp_ntz.
package table

import (
	"cmp"
	"context"
	"log/slog"

	"lakehouse.example/ingest/txlog"
)

// Table is a Delta table, or the place for one. It is safe for concurrent use.
type Table struct {
	log    *txlog.Log
	logger *slog.Logger
}

// Open returns the table at a location. It reads nothing, and the table need
// not exist until it is scanned. Warnings go to logger, or to the default one if that is nil.
func Open(ctx context.Context, location string, logger *slog.Logger) (*Table, error) {
	log, err := txlog.Open(ctx, location, logger)
	if err != nil {
		return nil, err
	}
	return &Table{log, cmp.Or(logger, slog.Default())}, nil
}

// Log returns the table's log, for its versions, history and upkeep.
func (t *Table) Log() *txlog.Log { return t.log }
