package decode

import (
	"bytes"
	"slices"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/schema"
)

// A record past largeSample may be much of its block, so only one in largeSampleEvery is scanned a second time.
const (
	largeSample      = 16 << 10
	largeSampleEvery = 32
)

// sampler finds the names that the schema lacks in the last record of each block.
type sampler struct {
	names []string
	large int
}

// lastWithValue returns the index of the last record that is no tombstone, or -1.
func lastWithValue(records [][]byte) int {
	last := len(records) - 1
	for last >= 0 && records[last] == nil {
		last--
	}
	return last
}

// sampleUndeclared must follow the decoding of records.
func (d *Decoder) sampleUndeclared(records [][]byte) []string {
	json, hasNames := d.scanner.(*jsonscan.Scanner)
	records = records[:lastWithValue(records)+1]
	if !hasNames || len(records) == 0 {
		return nil
	}
	s, text := &d.sampler, bytes.TrimPrefix(records[len(records)-1], byteOrderMark)
	if f := d.batch.format; f.registry != nil || f.message != nil {
		text = d.transcoded
	}
	if len(text) > largeSample {
		s.large++
		if s.large%largeSampleEvery != 1 || len(text) > MaxRecord {
			return nil
		}
	}
	s.names = json.AppendUndeclaredNames(s.names[:0], text)
	return s.names
}

// Undeclared returns the names of the stored columns that the schema lacks.
func (f *Format) Undeclared(stored []schema.Field) []string {
	return slices.DeleteFunc(schema.Names(stored), func(name string) bool {
		return schema.Index(f.declared, name) >= 0
	})
}
