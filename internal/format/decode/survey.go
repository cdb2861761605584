package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	// surveyedRecords is how many records of each block give their names.
	surveyedRecords = 8
	mostNames       = 10_000
	mostWarnings    = 20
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

// isWithin reports whether the leaf has the dotted name, or lies in a struct that has.
func (l leaf) isWithin(name string) bool {
	return strings.HasPrefix(strings.ToLower(l.name)+".", strings.ToLower(name)+".")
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

// finish returns a warning for each column that held no value.
func (s *survey) finish(declared []schema.Field) (warnings []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.rows == 0 {
		return nil
	}
	known := leaves(declared, nil, "")
	undeclared := slices.DeleteFunc(slices.Sorted(maps.Keys(s.names)), func(name string) bool {
		return slices.ContainsFunc(known, func(l leaf) bool { return l.isWithin(name) })
	})
	for i, unseen := range s.unseen {
		if i == mostWarnings {
			warnings = append(warnings,
				fmt.Sprintf("%d more columns are null in every record of the first batch", len(s.unseen)-i))
			break
		}
		warning := fmt.Sprintf("column %s is null in every record of the first batch", unseen.name)
		nearest, ok := suggest.Nearest(unseen.name, undeclared)
		if ok && !s.names[unseen.name] {
			warning += fmt.Sprintf("; the data has %q, which schema does not declare", nearest)
		}
		warnings = append(warnings, warning)
	}
	s.unseen = nil
	return warnings
}
