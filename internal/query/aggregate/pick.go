package aggregate

import (
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

type pick struct {
	// slot is the row of picker.held plus one; 0 means that nothing is picked.
	slot  int32
	place int64
}

// picker keeps one row of any type for each group: the first, the last, or the
// one whose last argument is least or greatest.
type picker struct {
	cells[pick]
	// direction is 1 to prefer the greatest, -1 the least, and 0 to go by place alone.
	direction int
	// later settles ties.
	later bool
	args  []schema.Field
	// held grows with each new pick, and is compacted once it is mostly replaced rows.
	held []*column.Vector
}

func newPicker(direction int, later bool, args []schema.Field) *picker {
	return &picker{direction: direction, later: later, args: args, held: column.NewAll(args)}
}

func (p *picker) add(groups, rows []int32, args []*column.Vector, first int64) {
	for i, group := range groups {
		p.offer(&p.cells[group], args, int(rows[i]), first+int64(rows[i]))
	}
	p.compact()
}

func (p *picker) offer(current *pick, args []*column.Vector, row int, place int64) {
	if current.slot != 0 {
		better, rank := 0, len(args)-1
		if p.direction != 0 {
			better = p.direction * column.Compare(args[rank], row, p.held[rank], int(current.slot-1))
		}
		if better < 0 || better == 0 && p.later != (place > current.place) {
			return
		}
	}
	for i, arg := range args {
		p.held[i].AppendRow(arg, row)
	}
	*current = pick{int32(p.held[0].Len), place}
}

func (p *picker) compact() {
	if p.held[0].Len <= 2*len(p.cells)+64 {
		return
	}
	live := make([]int32, 0, len(p.cells))
	for i := range p.cells {
		if slot := &p.cells[i].slot; *slot != 0 {
			live = append(live, *slot-1)
			*slot = int32(len(live))
		}
	}
	kept := column.NewAll(p.args)
	for i, v := range kept {
		v.AppendRows(p.held[i], live)
	}
	p.held = kept
}

// stateType has a null place where nothing is picked.
func (p *picker) stateType() schema.Type { return placedRowType(p.args) }

// placedRowType is a row of arguments after its place in the source.
func placedRowType(args []schema.Field) schema.Type {
	return schema.StructOf(append([]schema.Field{field("place", longType)}, args...)...)
}

func (p *picker) merge(groups, rows []int32, states *column.Vector) {
	places, args := states.Children[0], states.Children[1:]
	for i, group := range groups {
		if row := int(rows[i]); !places.IsNull(row) {
			p.offer(&p.cells[group], args, row, places.Ints[row])
		}
	}
	p.compact()
}

func (p *picker) export(groups []int32, states *column.Vector) {
	for _, group := range groups {
		if current := p.cells[group]; current.slot == 0 {
			states.Children[0].AppendNull()
		} else {
			states.Children[0].AppendInt(current.place)
		}
	}
	for i, out := range states.Children[1:] {
		p.appendPicks(groups, p.held[i], out)
	}
	states.Len += len(groups)
}

func (p *picker) result(groups []int32, out *column.Vector) error {
	p.appendPicks(groups, p.held[0], out)
	return nil
}

func (p *picker) appendPicks(groups []int32, held, out *column.Vector) {
	for _, group := range groups {
		if slot := p.cells[group].slot; slot == 0 {
			out.AppendNull()
		} else {
			out.AppendRow(held, int(slot-1))
		}
	}
}

func (p *picker) bytes() int { return p.cells.bytes() + column.SizeOf(p.held) }
