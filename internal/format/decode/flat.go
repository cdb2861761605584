package decode

import (
	"bytes"
	"context"
	"slices"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/registry"
)

// Avro and Protobuf are decoded by way of JSON, which has all the rules. Their plain records take a shortcut.

// shortcut is for the records of a topic that start with one frame, which names their schema.
type shortcut struct {
	topic string
	frame []byte
	// reader is nil if they must all go through JSON.
	reader cell.RowReader
}

const mostShortcuts = 16

// shortcutFor returns nil for a record whose kind has not been seen.
func (d *Decoder) shortcutFor(record []byte) *shortcut {
	for i := range d.shortcuts {
		if s := &d.shortcuts[i]; s.topic == d.topic && bytes.HasPrefix(record, s.frame) {
			return s
		}
	}
	return nil
}

func (d *Decoder) hasSchemaInHeader(index int) bool {
	return d.batch.format.registry != nil && d.messages.Header(index, registry.Header) != nil
}

// learnShortcut takes a record that has been decoded.
func (d *Decoder) learnShortcut(ctx context.Context, index int, record []byte) {
	f := d.batch.format
	isBinary := f.Name == Avro || f.Name == Protobuf
	if !isBinary || d.rescued != nil || len(d.shortcuts) == mostShortcuts {
		return
	}
	if d.hasSchemaInHeader(index) || d.shortcutFor(record) != nil {
		return
	}
	learnt := shortcut{topic: d.topic}
	if f.registry != nil {
		learnt.frame, learnt.reader = f.registry.Flat(ctx, d.topic, record, d.batch.data)
		learnt.frame = slices.Clone(learnt.frame)
	} else if f.message != nil {
		learnt.reader = f.message.Flat(d.batch.data)
	}
	d.shortcuts = append(d.shortcuts, learnt)
}

// appendFlat is append, but reports whether the record has a shortcut.
func (d *Decoder) appendFlat(index int, record []byte) bool {
	s := d.shortcutFor(record)
	if s == nil || s.reader == nil || len(record) > MaxRecord || d.hasSchemaInHeader(index) {
		return false
	}
	row := len(d.block.Records)
	isTaken := s.reader.AppendRow(d.data, record[len(s.frame):])
	for i, v := range d.data {
		isTaken = isTaken && (!d.batch.data[i].NotNull || !v.IsNull(row))
	}
	if !isTaken {
		for _, v := range d.data {
			v.Truncate(row)
		}
	} else if d.value != nil {
		d.value.AppendBytes(record)
	}
	return isTaken
}
