package aggregate

import (
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// The state of a call that keeps its values grows without bound. So that it can be saved by its changes, and need
// not be in memory whole, it also comes in two pieces: a brief state, which only counts the values, and the values.

// ValueFields returns the columns of one value, or nil unless the call keeps its values. The first is its position
// in the source.
func (c *Call) ValueFields() []schema.Field {
	if keeper, ok := c.newAccumulator().(*collector); ok {
		return positionedRowType(keeper.held.fields).Fields
	}
	return nil
}

// KeepsRepeats is false for a call that keeps each value once.
func (c *Call) KeepsRepeats() bool { return c.newAccumulator().(*collector).distinct == nil }

// OnlyCounts reports whether the result follows from the brief state of one group.
func (c *Call) OnlyCounts() bool { return c.name == "count" }

// BriefType is StateType for a Set's Brief.
func (c *Call) BriefType() schema.Type { return brief(c.newAccumulator()).stateType() }

// Brief returns the same set, but with brief states in Export and Merge. Whoever merges one either restores its
// values, or does not ask for a result that needs them.
func (s *Set) Brief() *Set {
	view := &Set{calls: s.calls, unknown: s.unknown}
	for _, a := range s.accumulators {
		view.accumulators = append(view.accumulators, brief(a))
	}
	return view
}

func brief(a accumulator) accumulator {
	if keeper, ok := a.(*collector); ok {
		return briefCollector{keeper}
	}
	return a
}

type briefCollector struct{ *collector }

func (briefCollector) stateType() schema.Type { return longType }

func (b briefCollector) export(groups []int32, states *column.Vector) {
	b.counts.export(groups, states)
}

func (b briefCollector) merge(groups, rows []int32, states *column.Vector) {
	b.counts.merge(groups, rows, states)
}

// Values are those that one call keeps for all groups, numbered as they came.
type Values struct{ c *collector }

// Values returns those of a call that has ValueFields.
func (s *Set) Values(call int) Values { return Values{s.accumulators[call].(*collector)} }

// repeated is the group of a value that turned out to be a repeat.
const repeated = -1

// Len returns the number of the next value.
func (v Values) Len() int { return len(v.c.groups) }

// Repeats counts the calls of MarkRepeated.
func (v Values) Repeats() int { return v.c.repeats }

// FirstUnsaved returns the number of the first value since MarkSaved.
func (v Values) FirstUnsaved() int { return v.c.saved }

// MarkSaved says that all the values so far are.
func (v Values) MarkSaved() { v.c.saved = v.Len() }

// Group returns a value's, unless it was marked as repeated.
func (v Values) Group(number int) (group int32, counts bool) {
	return v.c.groups[number], v.c.groups[number] != repeated
}

// AppendKey appends bytes that are equal for the values that DISTINCT takes for one.
func (v Values) AppendKey(dst []byte, number int) []byte {
	return append(dst, v.c.keyOf(int32(number))...)
}

// Export appends values to a vector for each of the ValueFields.
func (v Values) Export(numbers []int32, columns []*column.Vector) {
	v.c.exportEntries(numbers, columns)
}

// MarkRepeated says that a value's group has it already, among those that were not restored.
func (v Values) MarkRepeated(number int) {
	v.c.counts.cells[v.c.groups[number]]--
	v.c.groups[number] = repeated
	v.c.repeats++
}

// Restore gives a group an exported value, which a brief state has counted.
func (v Values) Restore(group int32, columns []*column.Vector, row int) {
	v.c.keep(group, columns[1:], row, columns[0].Ints[row])
	v.c.counts.cells[group]--
}

// ReserveLike makes room for as many distinct values as another set of the same calls has, wherever this one has
// the fewest already, and one share of them.
func (s *Set) ReserveLike(other *Set, fewest, share int) {
	for i, a := range s.accumulators {
		c, isCollector := a.(*collector)
		if !isCollector || c.distinct == nil || len(c.groups) < fewest {
			continue
		}
		held, expected := len(c.groups), len(other.accumulators[i].(*collector).groups)
		if cap(c.groups) < expected && held*share >= expected {
			expected += expected / 16
			c.distinct.Reserve(expected)
			c.groups = slices.Grow(c.groups, expected-held)
			c.previous = slices.Grow(c.previous, expected-held)
		}
	}
}
