package monitor

import (
	"cmp"
	"fmt"
	"slices"

	"lakehouse.example/ingest/stream"
)

// cell is a place in the graph's grid, counted from zero.
type cell struct{ Column, Lane int }

// layout puts each step one column to the right of its furthest input.
type layout struct {
	Columns, Lanes int
	// Edges are SVG paths, in which a cell is 100 wide and high.
	Edges []string
	// cells follows the steps.
	cells []cell
}

// tenant takes a cell of a column: a step, or the line of an earlier one on its way to a later column.
type tenant struct {
	step int
	// from holds the lanes, in the column before, that lead to it.
	from []int
}

func layOut(steps []stream.Step) layout {
	l := layout{cells: make([]cell, len(steps))}
	// reach is the last column in which a step needs a cell.
	reach := make([]int, len(steps))
	for i, step := range steps {
		for _, input := range step.Inputs {
			l.cells[i].Column = max(l.cells[i].Column, l.cells[input].Column+1)
		}
		reach[i] = l.cells[i].Column
		for _, input := range step.Inputs {
			reach[input] = max(reach[input], l.cells[i].Column-1)
		}
		l.Columns = max(l.Columns, l.cells[i].Column+1)
	}
	lanes := make([]int, len(steps))
	for column := range l.Columns {
		var tenants []tenant
		for i, step := range steps {
			switch own := l.cells[i].Column; {
			case own == column:
				tenants = append(tenants, tenant{i, pick(lanes, step.Inputs)})
			case own < column && column <= reach[i]:
				tenants = append(tenants, tenant{i, []int{lanes[i]}})
			}
		}
		l.fill(column, tenants, lanes)
	}
	return l
}

func pick(lanes, steps []int) (picked []int) {
	for _, step := range steps {
		picked = append(picked, lanes[step])
	}
	return picked
}

// wish is the lane that would keep the tenant's line straight.
func (t tenant) wish() int {
	if len(t.from) == 0 {
		return 0
	}
	return slices.Min(t.from)
}

// fill gives each tenant the first free lane from its wish on, and notes that in lanes.
func (l *layout) fill(column int, tenants []tenant, lanes []int) {
	slices.SortStableFunc(tenants, func(a, b tenant) int { return cmp.Compare(a.wish(), b.wish()) })
	free := 0
	for _, t := range tenants {
		lane := max(free, t.wish())
		lanes[t.step], free, l.Lanes = lane, lane+1, max(l.Lanes, lane+1)
		if l.cells[t.step].Column == column {
			l.cells[t.step].Lane = lane
		}
		for _, from := range t.from {
			l.Edges = append(l.Edges, edge(column, from, lane))
		}
	}
}

// edge runs from the middle of a cell to that of one in the next column, and bends in the gap between the steps.
func edge(column, from, to int) string {
	const halfGap = 7
	x, y1, y2 := 100*column, 100*from+50, 100*to+50
	return fmt.Sprintf("M%d %dH%dC%d %d %d %d %d %dH%d", x-50, y1, x-halfGap, x, y1, x, y2, x+halfGap, y2, x+50)
}
