package source

import (
	"context"
	"errors"

	"lakehouse.example/ingest/internal/value/schema"
)

// Stored is a record as the rejects table keeps it.
type Stored struct {
	Position
	Bytes []byte
}

// Redecoder is a Source whose records have bytes of their own, and which can decode them again once it has
// given its Columns. Those of any other are rows as JSON.
type Redecoder interface {
	// Redecode returns a block of records from one file or partition. It may run beside itself.
	Redecode(ctx context.Context, wanted []schema.Field, records []Stored) (*Block, error)
	// KeepsRows reports whether its records' bytes are rows as JSON, with only the columns that were then read.
	KeepsRows() bool
}

// ErrContextGone is Redecode's error for records that mean nothing without a file that is no longer there.
var ErrContextGone = errors.New("their file, which names their columns, is gone")

// BytesOf returns those of each record.
func BytesOf(records []Stored) [][]byte {
	all := make([][]byte, len(records))
	for i, record := range records {
		all[i] = record.Bytes
	}
	return all
}
