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

func (p *picker) offer(current *pick, args []*column.Vector, row int, place int64) {
	if current.slot != 0 {
		better, rank := 0, len(args)-1
		if p.direction != 0 {
			page, picked := p.held.at(current.slot - 1)
			better = p.direction * column.Compare(args[rank], row, page[rank], picked)
		}
		if better < 0 || better == 0 && p.later != (place > current.place) {
			return
		}
	}
	p.held.add(args, row)
	*current = pick{p.held.count, place}
}

func (p *picker) compact() {
	if int(p.held.count) <= 2*len(p.cells)+64 {
		return
	}
	kept := newHeldRows(p.held.fields)
	for i := range p.cells {
		if slot := &p.cells[i].slot; *slot != 0 {
			kept.add(p.held.at(*slot - 1))
			*slot = kept.count
		}
	}
	p.held = kept
}

// stateType has a null place where nothing is picked.
func (p *picker) stateType() schema.Type { return placedRowType(p.held.fields) }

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
		if slot := p.cells[group].slot; slot == 0 {
			out.AppendNull()
		} else {
			page, row := p.held.at(slot - 1)
			out.AppendRow(page[arg], row)
		}
	}
}

func (p *picker) bytes() int { return p.cells.bytes() + p.held.bytes() }
