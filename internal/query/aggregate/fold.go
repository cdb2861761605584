package aggregate

import (
	"math"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

type foldOperation uint8

const (
	foldMin foldOperation = iota
	foldMax
	foldAnd
	foldOr
	foldXor
)

type folded struct {
	value int64
	seen  bool
}

// folder combines fixed-width values by an operation that ignores their order.
// Floats are held as their bits.
type folder struct {
	cells[folded]
	operation foldOperation
	input     schema.Type
}

func (f *folder) add(groups, rows []int32, args []*column.Vector, _ int64) {
	values := args[0]
	if values.Layout == column.FloatLayout {
		for i, group := range groups {
			f.foldFloat(&f.cells[group], values.Floats[rows[i]])
		}
	} else {
		for i, group := range groups {
			f.foldInt(&f.cells[group], values.Ints[rows[i]])
		}
	}
}

func (f *folder) foldInt(cell *folded, value int64) {
	switch {
	case !cell.seen:
		*cell = folded{value, true}
	case f.operation == foldMin:
		cell.value = min(cell.value, value)
	case f.operation == foldMax:
		cell.value = max(cell.value, value)
	case f.operation == foldAnd:
		cell.value &= value
	case f.operation == foldOr:
		cell.value |= value
	default:
		cell.value ^= value
	}
}

func (f *folder) foldFloat(cell *folded, value float64) {
	order := column.CompareFloats(value, math.Float64frombits(uint64(cell.value)))
	if !cell.seen || f.operation == foldMin && order < 0 || f.operation == foldMax && order > 0 {
		*cell = folded{int64(math.Float64bits(value)), true}
	}
}

func (f *folder) stateType() schema.Type { return schema.StructOf(field("value", f.input)) }

func (f *folder) merge(groups, rows []int32, states *column.Vector) {
	for i, row := range rows {
		if !states.Children[0].IsNull(int(row)) {
			f.add(groups[i:i+1], rows[i:i+1], states.Children, 0)
		}
	}
}

func (f *folder) export(groups []int32, states *column.Vector) {
	f.appendValues(groups, states.Children[0])
	states.Len += len(groups)
}

func (f *folder) result(groups []int32, out *column.Vector) error {
	f.appendValues(groups, out)
	return nil
}

func (f *folder) appendValues(groups []int32, out *column.Vector) {
	for _, group := range groups {
		cell := f.cells[group]
		switch {
		case !cell.seen:
			out.AppendNull()
		case out.Layout == column.FloatLayout:
			out.AppendFloat(math.Float64frombits(uint64(cell.value)))
		default:
			out.AppendInt(cell.value)
		}
	}
}
