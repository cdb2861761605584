package source

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Reject makes a malformed record of each row for which fault gives an error. Columns that are still empty stay so.
func (b *Block) Reject(fault func(row int) error) {
	var kept []int32
	for row, record := range b.Records {
		if err := fault(row); err != nil {
			b.Malformed = append(b.Malformed, Malformed{Record: int(record), Detail: err.Error()})
		} else {
			kept = append(kept, int32(row))
		}
	}
	for _, v := range b.Columns {
		if v.Len > 0 {
			rest := column.New(v.Type)
			rest.AppendRows(v, kept)
			*v = *rest
		}
	}
	b.Records = column.Gather(nil, b.Records, kept)
	slices.SortFunc(b.Malformed, func(x, y Malformed) int { return x.Record - y.Record })
}

// CheckText returns an error if rows start to end of the columns hold a STRING that is not UTF-8.
// Formats that store strings as bytes do not promise that they are.
func CheckText(fields []schema.Field, columns []*column.Vector, start, end int) error {
	for i, v := range columns {
		if v.Len > 0 && !v.IsValidText(start, end) {
			return fmt.Errorf("column %s: the text is not UTF-8; store or declare the column as BINARY", fields[i].Name)
		}
	}
	return nil
}

// RejectNotText rejects the rows that CheckText would. It returns the columns as they were, a row for each record.
func (b *Block) RejectNotText(fields []schema.Field) (before []*column.Vector) {
	if CheckText(fields, b.Columns, 0, len(b.Records)) == nil {
		return b.Columns
	}
	for _, v := range b.Columns {
		before = append(before, new(*v))
	}
	b.Reject(func(row int) error { return CheckText(fields, before, row, row+1) })
	return before
}
