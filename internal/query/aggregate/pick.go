package aggregate

import (
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

type pick struct {
	// slot is the row of picker.held plus one; 0 means that nothing is picked.
	slot     int32
	position int64
}

// picker keeps one row of any type for each group: the first, the last, or the
// one whose last argument is least or greatest.
type picker struct {
	cells[pick]
	// direction is 1 to prefer the greatest, -1 the least, and 0 to go by position alone.
	direction int
	// later settles ties.
	later bool
	// held grows with each new pick, and is compacted once it is mostly replaced rows.
	held heldRows
}

func newPicker(direction int, later bool, args []schema.Field) *picker {
	return &picker{direction: direction, later: later, held: newHeldRows(args)}
}

func (p *picker) add(groups, rows []int32, args []*column.Vector, first int64) {
	for i, group := range groups {
		p.offer(&p.cells[group], args, int(rows[i]), first+int64(rows[i]))
	}
	p.compact()
}

func (p *picker) offer(current *pick, args []*column.Vector, row int, position int64) {
	if current.slot != 0 {
		better, rank := 0, len(args)-1
		if p.direction != 0 {
			page, picked := p.held.at(current.slot - 1)
			better = p.direction * column.Compare(args[rank], row, page[rank], picked)
		}
		if better < 0 || better == 0 && p.later != (position > current.position) {
			return
		}
	}
	p.held.add(args, row)
	*current = pick{p.held.count, position}
}

func (p *picker) compact() {
	if int(p.held.count) <= 2*len(p.cells)+64 {
		return
	}
	kept := newHeldRows(p.held.fields)
	for i := range p.cells {
		slot := &p.cells[i].slot
		if *slot != 0 {
			kept.add(p.held.at(*slot - 1))
			*slot = kept.count
		}
	}
	p.held = kept
}

// stateType has a null position where nothing is picked.
func (p *picker) stateType() schema.Type { return positionedRowType(p.held.fields) }

// positionedRowType is a row of arguments after its position in the source.
func positionedRowType(args []schema.Field) schema.Type {
	return schema.StructOf(append([]schema.Field{field("place", longType)}, args...)...)
}

func (p *picker) merge(groups, rows []int32, states *column.Vector) {
	positions, args := states.Children[0], states.Children[1:]
	for i, group := range groups {
		if row := int(rows[i]); !positions.IsNull(row) {
			p.offer(&p.cells[group], args, row, positions.Ints[row])
		}
	}
	p.compact()
}

func (p *picker) export(groups []int32, states *column.Vector) {
	for _, group := range groups {
		current := p.cells[group]
		if current.slot == 0 {
			states.Children[0].AppendNull()
		} else {
			states.Children[0].AppendInt(current.position)
		}
	}
	for arg, out := range states.Children[1:] {
		p.appendPicks(groups, arg, out)
	}
	states.Len += len(groups)
}

func (p *picker) result(groups []int32, out *column.Vector) error {
	p.appendPicks(groups, 0, out)
	return nil
}

func (p *picker) appendPicks(groups []int32, arg int, out *column.Vector) {
	for _, group := range groups {
		slot := p.cells[group].slot
		if slot == 0 {
			out.AppendNull()
		} else {
			page, row := p.held.at(slot - 1)
			out.AppendRow(page[arg], row)
		}
	}
}

func (p *picker) bytes() int { return p.cells.bytes() + p.held.bytes() }
