package record

import (
	"maps"
	"slices"
)

// Shape is what a source's records have looked like, so that a producer's change is noticed.
type Shape struct {
	// Columns goes by the names of those that outputs read.
	Columns map[string]Filling `json:"columns,omitempty"`
	// Undeclared are the fields outside the schema that the first records had. New are those that came later.
	Undeclared []string `json:"undeclared,omitempty"`
	New        []string `json:"new,omitempty"`
}

// Filling counts a column's values.
type Filling struct {
	// Filled of Rows were not null, and the last Nulls of them were.
	Rows   int64 `json:"rows"`
	Filled int64 `json:"filled"`
	Nulls  int64 `json:"nulls,omitempty"`
}

// Plus returns the counts once later rows have followed f's.
func (f Filling) Plus(later Filling) Filling {
	if later.Filled == 0 {
		later.Nulls += f.Nulls
	}
	return Filling{f.Rows + later.Rows, f.Filled + later.Filled, later.Nulls}
}

// HasTurnedNull reports whether the column was mostly filled, and has been null for too long to be chance.
func (f Filling) HasTurnedNull() bool {
	const shortestRun = 20
	return f.Nulls >= shortestRun && f.Filled > 0 && 2*f.Filled >= f.Rows-f.Nulls
}

// NullColumns names those that have turned null.
func (s Shape) NullColumns() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Columns)), func(name string) bool {
		return !s.Columns[name].HasTurnedNull()
	})
}

// After returns the shape once a batch has followed. isDeclared says whether the schema has a field by now.
func (s Shape) After(columns map[string]Filling, undeclared []string, isDeclared func(string) bool) Shape {
	const mostNames = 100
	next := Shape{Columns: map[string]Filling{}, Undeclared: s.Undeclared}
	for name, later := range columns {
		next.Columns[name] = s.Columns[name].Plus(later)
	}
	if s.Columns == nil {
		next.Undeclared = undeclared[:min(len(undeclared), mostNames)]
		return next
	}
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.New, undeclared))))
	names = slices.DeleteFunc(names,
		func(name string) bool { return isDeclared(name) || slices.Contains(s.Undeclared, name) })
	// Where the first records had more such fields than are kept, there is no telling which are new.
	if len(s.Undeclared) < mostNames {
		next.New = names[:min(len(names), mostNames)]
	}
	return next
}
