package operator

import (
	"fmt"
	"math"
	"slices"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
)

const noRow = -1

// compute appends a call's value for each new row.
func (f *frames) compute(call *plan.OverCall, out *column.Vector) error {
	switch {
	case call.Aggregate != nil && call.Frame.Start.IsUnbounded:
		return f.accumulate(call, out)
	case call.Aggregate != nil:
		return f.slide(call, out)
	case call.Value != nil:
		f.pick(call, out)
		return nil
	default:
		return f.rank(call, out)
	}
}

func (f *frames) rank(call *plan.OverCall, out *column.Vector) error {
	for _, p := range f.partitions {
		rows, level := p.end-p.first, p.before.levels
		if p.before.rows+int64(rows) > math.MaxInt32 {
			return fmt.Errorf("[ARITHMETIC_OVERFLOW] a partition has more rows than the INT of %s can count; "+
				"add a window to PARTITION BY", call)
		}
		for row := p.first; row < p.end; row++ {
			peers := f.peers[row]
			if peers.start == row {
				level++
			}
			switch call.Name {
			case "row_number":
				out.AppendInt(p.before.rows + int64(row-p.first) + 1)
			case "rank":
				out.AppendInt(p.before.rows + int64(peers.start-p.first) + 1)
			case "dense_rank":
				out.AppendInt(level)
			case "percent_rank":
				out.AppendFloat(float64(peers.start-p.first) / float64(max(rows-1, 1)))
			case "cume_dist":
				out.AppendFloat(float64(peers.end-p.first) / float64(rows))
			default:
				out.AppendInt(int64(tileOf(row-p.first, rows, call.Number)))
			}
		}
	}
	return nil
}

// tileOf is ntile, whose first tiles take the rows that are left over.
func tileOf(row, rows, tiles int) int {
	size, larger := rows/tiles, rows%tiles
	if row < larger*(size+1) {
		return row/(size+1) + 1
	}
	return (row-larger)/size + 1
}

// candidates appends the rows of a partition whose value lag, lead or nth_value may take.
func (f *frames) candidates(rows []int32, call *plan.OverCall, p framed) []int32 {
	values := f.column(call.Value)
	for row := p.start; row < p.end; row++ {
		if !call.IgnoreNulls || !values.IsNull(row) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// pick is lag, lead and nth_value.
func (f *frames) pick(call *plan.OverCall, out *column.Vector) {
	values := f.column(call.Value)
	var candidates []int32
	for _, p := range f.partitions {
		candidates = f.candidates(candidates[:0], call, p)
		for row := p.first; row < p.end; row++ {
			switch picked := f.picked(call, p, row, candidates); {
			case picked != noRow:
				out.AppendRow(values, picked)
			case call.Default != nil:
				out.AppendRow(f.column(call.Default), row)
			default:
				out.AppendNull()
			}
		}
	}
}

func (f *frames) picked(call *plan.OverCall, p framed, row int, candidates []int32) int {
	from := func(row int) int {
		index, _ := slices.BinarySearch(candidates, int32(row))
		return index
	}
	index, end := 0, p.end
	switch {
	case call.HasFrame():
		frame := f.frameOf(&call.Frame, p, row)
		index, end = from(frame.start)+call.Number-1, frame.end
	case call.Number == 0:
		return row
	case call.Number < 0:
		index = from(row) + call.Number
	default:
		index = from(row+1) + call.Number - 1
	}
	if index < 0 || index >= len(candidates) || int(candidates[index]) >= end {
		return noRow
	}
	return int(candidates[index])
}

func (f *frames) inputsOf(call *aggregate.Call) (inputs []*column.Vector) {
	for _, input := range call.Inputs() {
		inputs = append(inputs, f.column(input))
	}
	return inputs
}

// accumulate is an aggregate whose frame starts with the partition, so that each row is added once.
func (f *frames) accumulate(call *plan.OverCall, out *column.Vector) error {
	set, arrived := aggregate.NewSet([]*aggregate.Call{call.Aggregate}), int64(0)
	if f.past != nil {
		set, arrived = f.past.setOf(call), f.past.arrived[0]
	} else {
		set.Grow(len(f.partitions))
	}
	inputs := f.inputsOf(call.Aggregate)
	values := []*column.Vector{column.New(out.Type)}
	var scratch aggregate.Scratch
	var rows, groups, picks []int32
	for i, p := range f.partitions {
		group := []int32{int32(i)}
		if f.past != nil {
			group[0] = p.id
		}
		// A frame that ends before its row has left the last rows of earlier batches to be added.
		added := p.first
		if p.start < p.first && call.Frame.EndsBeforeRow() {
			added = f.frameOf(&call.Frame, p, p.first-1).end
		}
		for row := p.first; row < p.end; row++ {
			end := f.frameOf(&call.Frame, p, row).end
			if end > added || row == p.first {
				rows, groups = appendSequence(rows[:0], added, end), groups[:0]
				for range rows {
					groups = append(groups, group[0])
				}
				set.Add(groups, rows, inputs, arrived, &scratch)
				if err := set.Results(group, values); err != nil {
					return err
				}
				added = max(added, end)
			}
			picks = append(picks, int32(values[0].Len-1))
		}
	}
	out.AppendRows(values[0], picks)
	return nil
}

// slide is an aggregate whose frame moves. Like Spark, it adds up each frame anew, so sums of floats do not drift.
func (f *frames) slide(call *plan.OverCall, out *column.Vector) error {
	const mostRows = 1 << 16
	inputs := f.inputsOf(call.Aggregate)
	var scratch aggregate.Scratch
	var rows, groups, all []int32
	finish := func() error {
		set := aggregate.NewSet([]*aggregate.Call{call.Aggregate})
		set.Grow(len(all))
		set.Add(groups, rows, inputs, 0, &scratch)
		err := set.Results(all, []*column.Vector{out})
		rows, groups, all = rows[:0], groups[:0], all[:0]
		return err
	}
	for _, p := range f.partitions {
		for row := p.first; row < p.end; row++ {
			frame, group := f.frameOf(&call.Frame, p, row), int32(len(all))
			rows = appendSequence(rows, frame.start, frame.end)
			all = append(all, group)
			for len(groups) < len(rows) {
				groups = append(groups, group)
			}
			if len(rows) < mostRows {
				continue
			}
			if err := finish(); err != nil {
				return err
			}
		}
	}
	return finish()
}
