package decode

import (
	"slices"

	"lakehouse.example/ingest/internal/value/schema"
)

// Narrowed returns the decoder for some of d's columns, which has a block of its own.
// It takes no part in the batch's survey, which has seen the records through d.
func (d *Decoder) Narrowed(wanted []schema.Field) *Decoder {
	for _, narrowed := range d.narrowed {
		if schema.StructOf(narrowed.batch.wanted...).Equal(schema.StructOf(wanted...)) {
			return narrowed
		}
	}
	narrowed := d.batch.format.NewBatch(slices.Clone(wanted), false).NewDecoder()
	d.narrowed = append(d.narrowed, narrowed)
	return narrowed
}

// Batch returns the batch that says which columns d decodes.
func (d *Decoder) Batch() *Batch { return d.batch }
