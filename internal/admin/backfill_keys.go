package admin

import (
	"context"
	"slices"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// spanKeys follows the sink keys of a span's rows where a row from another time can replace one.
// Writing such a row back would repeat its key, or undo the later row.
type spanKeys struct {
	// indexes are those of the key's columns in the output.
	indexes []int
	table   keytable.Table
	encoded keytable.Keys
	// replaced says, for each key in table, whether its last row lies outside the span.
	replaced []bool
}

// newSpanKeys returns nil if rows with one key have one time.
func (b *backfill) newSpanKeys() (*spanKeys, error) {
	key, err := b.output.Key()
	if err != nil || len(key) == 0 || slices.Contains(key, b.span.Column[0]) {
		return nil, err
	}
	k := new(spanKeys)
	for _, name := range key {
		k.indexes = append(k.indexes, schema.Index(b.plan.Columns, name))
	}
	return k, nil
}

// encode prepares find for a chunk of the output.
func (k *spanKeys) encode(columns []*column.Vector, rows int) {
	k.encoded.Encode(pick(columns, k.indexes), rows)
}

// find returns the id of a row's key, or -1 if the span has no such key.
func (k *spanKeys) find(row int32) int32 {
	return k.table.Find(k.encoded.At(row), k.encoded.Hashes[row])
}

// isReplaced is false for a key that findReplaced did not meet, such as one from uuid().
func (k *spanKeys) isReplaced(row int32) bool {
	id := k.find(row)
	return id >= 0 && k.replaced[id]
}

// findReplaced reads the source once for the keys alone.
func (b *backfill) findReplaced(ctx context.Context) error {
	k, keep, written := b.keys, pipeline.AllOfTime, state.Never
	if b.plan.Aggregate != nil && b.margin() == 0 {
		keep.From = b.span.Start
	}
	if b.plan.Aggregate != nil && b.output.Mode == spec.Append {
		// A window that is still open has replaced nothing yet.
		closed, err := b.plan.SpanOf(b.span.Start, b.closedUpTo(b.span.Lag))
		if err != nil {
			return err
		}
		written = closed.To
	}
	earliest := func(*pipeline.Source) (pipeline.Position, error) { return fromEarliest, nil }
	_, err := b.newReplay(keep).from(ctx, earliest, func(columns []*column.Vector, n int) error {
		k.encode(columns, n)
		for i, t := range b.timesOf(columns)[:n] {
			row := int32(i)
			if t < b.span.From || t >= b.span.To {
				if id := k.find(row); id >= 0 && t < written {
					k.replaced[id] = true
				}
				continue
			}
			id := k.table.Intern(k.encoded.At(row), k.encoded.Hashes[row])
			if int(id) == len(k.replaced) {
				k.replaced = append(k.replaced, false)
			}
			k.replaced[id] = false
		}
		return nil
	})
	return err
}
