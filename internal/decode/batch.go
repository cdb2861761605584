package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"lakehouse.example/ingest/internal/column"
	"lakehouse.example/ingest/internal/schema"
	"lakehouse.example/ingest/internal/suggest"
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

// Columnar returns the columns to read from typed input, for Decoder.Adopt. It is
// false if rows must be decoded one by one: to convert times, keep bytes or check for nulls.
func (b *Batch) Columnar() ([]schema.Field, bool) {
	settings := b.format.settings
	return b.data, settings.TimestampFormat == "" && settings.DateFormat == "" && !hasRequired(b.data) &&
		!slices.ContainsFunc(b.wanted, func(field schema.Field) bool { return field.Name == valueColumn || field.Name == rescuedColumn })
}

func hasRequired(fields []schema.Field) bool {
	return slices.ContainsFunc(fields, func(field schema.Field) bool {
		return field.NotNull || field.Type.Kind == schema.Struct && hasRequired(field.Type.Fields)
	})
}

// Close ends the batch.
func (b *Batch) Close() {
	s := &b.survey
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.rows == 0 {
		return
	}
	declared := leaves(b.format.declared, nil, "")
	undeclared := slices.DeleteFunc(slices.Sorted(maps.Keys(s.names)), func(name string) bool {
		return slices.ContainsFunc(declared, func(l leaf) bool { return strings.HasPrefix(strings.ToLower(l.name+"."), strings.ToLower(name+".")) })
	})
	for _, unseen := range s.unseen {
		message := fmt.Sprintf("column %s is null in every record of the first batch", unseen.name)
		if nearest, ok := suggest.Nearest(unseen.name, undeclared); ok && !s.names[unseen.name] {
			message += fmt.Sprintf("; the data has %q, which schema does not declare", nearest)
		}
		b.format.log.Warn(message)
	}
	s.unseen = nil
}

const (
	// surveyedRecords is how many records of each block give their names.
	surveyedRecords = 8
	mostNames       = 10_000
)

// survey looks for columns that never hold a value.
type survey struct {
	mutex  sync.Mutex
	unseen []leaf
	names  map[string]bool
	rows   int
}

// leaf is a column, or a field of a struct, with the indexes that lead to it.
type leaf struct {
	name string
	path []int
}

func leaves(fields []schema.Field, path []int, prefix string) (all []leaf) {
	for i, field := range fields {
		here := append(slices.Clone(path), i)
		if field.Type.Kind == schema.Struct {
			all = append(all, leaves(field.Type.Fields, here, prefix+field.Name+".")...)
		} else {
			all = append(all, leaf{prefix + field.Name, here})
		}
	}
	return all
}

func (s *survey) isOpen() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.unseen) > 0
}

func (s *survey) addNames(names []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, name := range names {
		if len(s.names) < mostNames {
			s.names[name] = true
		}
	}
}

func (s *survey) addRows(columns []*column.Vector, rows int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.rows += rows
	s.unseen = slices.DeleteFunc(s.unseen, func(l leaf) bool {
		v := columns[l.path[0]]
		for _, child := range l.path[1:] {
			v = v.Children[child]
		}
		return len(v.Nulls) < v.Len || slices.Contains(v.Nulls, false)
	})
}
