package aggregate

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
)

// Set is a query's accumulators for one table of groups.
type Set struct {
	calls        []*Call
	accumulators []accumulator
	// unknown marks, for each call, the groups that were open before the query had it.
	unknown [][]bool
}

// NewSet returns accumulators without any groups.
func NewSet(calls []*Call) *Set {
	s := &Set{calls: calls, accumulators: make([]accumulator, len(calls)), unknown: make([][]bool, len(calls))}
	for i, call := range calls {
		s.accumulators[i] = call.newAccumulator()
	}
	return s
}

// Scratch is working memory that one goroutine lends to any Set.
type Scratch struct{ groups, rows []int32 }

// Grow makes room for n groups.
func (s *Set) Grow(n int) {
	for _, a := range s.accumulators {
		a.grow(n)
	}
}

// Add folds row rows[i] into groups[i]. inputs holds the value of each call's
// Inputs, one call after another. first is the position in the source of row 0.
func (s *Set) Add(groups, rows []int32, inputs []*column.Vector, first int64, scratch *Scratch) {
	for i, call := range s.calls {
		args := inputs[:len(call.Args)]
		inputs = inputs[len(args):]
		keptGroups, keptRows := groups, rows
		if call.Filter != nil {
			keptGroups, keptRows = scratch.keepTrue(keptGroups, keptRows, inputs[0])
			inputs = inputs[1:]
		}
		for _, arg := range args[call.nullableArgs:] {
			keptGroups, keptRows = scratch.keepSet(keptGroups, keptRows, arg)
		}
		s.accumulators[i].add(keptGroups, keptRows, args, first)
	}
}

// keepSet drops the rows where v is null. Its input may be its own last output.
func (s *Scratch) keepSet(groups, rows []int32, v *column.Vector) (keptGroups, keptRows []int32) {
	if !v.MayHaveNulls() {
		return groups, rows
	}
	s.groups, s.rows = s.groups[:0], s.rows[:0]
	for i, row := range rows {
		if !v.IsNull(int(row)) {
			s.groups = append(s.groups, groups[i])
			s.rows = append(s.rows, row)
		}
	}
	return s.groups, s.rows
}

func (s *Scratch) keepTrue(groups, rows []int32, condition *column.Vector) (keptGroups, keptRows []int32) {
	groups, rows = s.keepSet(groups, rows, condition)
	s.groups = slices.Grow(s.groups[:0], len(rows))
	s.rows = slices.Grow(s.rows[:0], len(rows))
	keptGroups, keptRows = s.groups[:len(rows)], s.rows[:len(rows)]
	kept := 0
	for i, row := range rows {
		// With no branch, there is none to guess wrong.
		keptGroups[kept], keptRows[kept] = groups[i], row
		kept += int(condition.Ints[row] & 1)
	}
	return keptGroups[:kept], keptRows[:kept]
}

// Merge folds row rows[i] of exported states, a vector for each call, into
// groups[i]. A null state makes the group's result null for good.
func (s *Set) Merge(groups, rows []int32, states []*column.Vector, scratch *Scratch) {
	for i, a := range s.accumulators {
		knownGroups, knownRows := scratch.keepSet(groups, rows, states[i])
		a.merge(knownGroups, knownRows, states[i])
		if len(knownRows) == len(rows) {
			continue
		}
		s.unknown[i] = append(s.unknown[i], make([]bool, max(0, int(slices.Max(groups))+1-len(s.unknown[i])))...)
		for j, row := range rows {
			if states[i].IsNull(int(row)) {
				s.unknown[i][groups[j]] = true
			}
		}
	}
}

// Export appends the state of the given groups to a vector for each call. A caller that cannot bound
// what they hold asks each vector's CheckSize before it reads them.
func (s *Set) Export(groups []int32, states []*column.Vector) {
	for i, a := range s.accumulators {
		a.export(groups, states[i])
		s.hideUnknown(i, groups, states[i])
	}
}

// Results appends the value of the given groups to a vector for each call.
func (s *Set) Results(groups []int32, out []*column.Vector) error {
	for i, a := range s.accumulators {
		err := a.result(groups, out[i])
		if err == nil {
			err = out[i].CheckSize()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.calls[i], err)
		}
		s.hideUnknown(i, groups, out[i])
	}
	return nil
}

func (s *Set) hideUnknown(call int, groups []int32, appended *column.Vector) {
	unknown := s.unknown[call]
	if len(unknown) == 0 {
		return
	}
	for i, group := range groups {
		if int(group) < len(unknown) && unknown[group] {
			appended.SetNull(appended.Len - len(groups) + i)
		}
	}
}

// Bytes returns the memory that the accumulators hold.
func (s *Set) Bytes() int {
	total := 0
	for _, a := range s.accumulators {
		total += a.bytes()
	}
	return total
}
