package decode

import (
	"slices"
	"time"

	"lakehouse.example/ingest/internal/value/schema"
)

// Batch is what the decoders of one range share.
type Batch struct {
	format *Format
	// data are the wanted columns that are not metadata.
	wanted, data []schema.Field
	survey       survey
}

// NewBatch prepares to decode the wanted columns. In a job's first batch, Close
// warns of those that were null throughout, which is usually a misspelling.
func (f *Format) NewBatch(wanted []schema.Field, first bool) *Batch {
	b := &Batch{format: f, wanted: wanted}
	for _, field := range wanted {
		if schema.Index(f.metadata, field.Name) < 0 {
			b.data = append(b.data, field)
		}
	}
	if first {
		b.survey.unseen, b.survey.names = leaves(b.data, nil, ""), map[string]bool{}
	}
	return b
}

// Close ends the batch.
func (b *Batch) Close() {
	for _, warning := range b.survey.finish(b.format.declared) {
		b.format.log.Warn(warning)
	}
}

// FromTyped says how to read input whose columns are stored. If asColumns, the
// fields go to Decoder.Adopt. Otherwise each row must be decoded as a record of
// JSON: to convert its values, keep its bytes or check it for nulls.
func (b *Batch) FromTyped(stored []schema.Field) (fields []schema.Field, asColumns bool) {
	if !b.wantsRecord() && b.readsAsIs(schema.StructOf(stored...), schema.StructOf(b.data...)) {
		return b.data, true
	}
	return b.asDeclared(schema.StructOf(stored...), schema.StructOf(b.data...)).Fields, false
}

func (b *Batch) wantsRecord() bool {
	return schema.Index(b.wanted, valueColumn) >= 0 || schema.Index(b.wanted, rescuedColumn) >= 0
}

// Uses reports whether a stored column's values can reach the job.
func (b *Batch) Uses(name string) bool { return b.wantsRecord() || schema.Index(b.data, name) >= 0 }

// WarnOfDropped warns if a file has a column that the newest one, which gave the job its own, lacks.
func (f *Format) WarnOfDropped(path string, stored []schema.Field) {
	if f.settings.Schema != "" {
		return
	}
	known := leaves(f.declared, nil, "")
	for _, own := range leaves(stored, nil, "") {
		if !slices.ContainsFunc(known, func(l leaf) bool { return l.isWithin(own.name) || own.isWithin(l.name) }) {
			f.WarnOfFile(path, "column "+own.name+" is left out, since the file that gave the columns lacks it; "+
				"declare them in schema, or select _rescued")
		}
	}
}

// readsAsIs reports whether every stored value is also a wanted one, with the same meaning.
func (b *Batch) readsAsIs(stored, wanted schema.Type) bool {
	switch from, to := stored.Kind, wanted.Kind; {
	case from == schema.Struct && to == schema.Struct:
		return !slices.ContainsFunc(wanted.Fields, func(field schema.Field) bool {
			place := schema.Index(stored.Fields, field.Name)
			return field.NotNull || place >= 0 && !b.readsAsIs(stored.Fields[place].Type, field.Type)
		})
	case from == to && from.IsNested():
		return slices.EqualFunc(stored.Fields, wanted.Fields, func(s, w schema.Field) bool {
			return b.readsAsIs(s.Type, w.Type)
		})
	case from == schema.TimestampNTZ && to == schema.Timestamp:
		return b.format.cells.Zone == time.UTC
	default:
		return stored.Equal(wanted) || from == schema.Null || from.IsIntegral() && to.IsIntegral() && from < to ||
			from == schema.Float && to == schema.Double || isBytes(stored) && isBytes(wanted)
	}
}

func isBytes(t schema.Type) bool { return t.Kind == schema.String || t.Kind == schema.Binary }

// asDeclared returns stored with the wanted type for each plain value that reads as it is. Then it has the same
// value as it would in columns: a FLOAT widens exactly, and bytes that an old writer did not mark as text are text.
func (b *Batch) asDeclared(stored, wanted schema.Type) schema.Type {
	if !stored.Kind.IsNested() && b.readsAsIs(stored, wanted) {
		return wanted
	}
	if stored.Kind != wanted.Kind {
		return stored
	}
	stored.Fields = slices.Clone(stored.Fields)
	for i, field := range stored.Fields {
		place := i
		if stored.Kind == schema.Struct {
			place = schema.Index(wanted.Fields, field.Name)
		}
		if place >= 0 {
			stored.Fields[i].Type = b.asDeclared(field.Type, wanted.Fields[place].Type)
		}
	}
	return stored
}
