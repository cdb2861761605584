package aggregate

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// finisher appends one group's result, from its rows of held in source order.
type finisher func(held []*column.Vector, rows []int32, out *column.Vector) error

// collector keeps a group's rows, or its distinct rows, until a result is wanted.
type collector struct {
	// cells hold each group's newest entry plus one; previous links an entry to the one before.
	cells[int32]
	previous []int32
	groups   []int32
	// positions and held stay empty if the result is the count. The values are then only in distinct.
	positions []int64
	held      heldRows
	// distinct numbers pairs of group and value as the entries are numbered. It is nil if repeats count.
	distinct *keytable.Table
	key      []byte
	// finish is nil if the result is the count.
	finish finisher
	// counts has the number of each group's values, also of those that are not in memory.
	counts         counter
	saved, repeats int
}

func newCollector(args []schema.Field, distinct bool, finish finisher) *collector {
	c := &collector{held: newHeldRows(args), finish: finish}
	if distinct {
		c.distinct = new(keytable.Table)
	}
	return c
}

func (c *collector) grow(n int) {
	c.cells.grow(n)
	c.counts.grow(n)
}

// distinctScratch is working memory that all collectors share, since a job may have thousands.
type distinctScratch struct {
	keys              keytable.Keys
	sequence, entries []int32
}

var distinctScratches = sync.Pool{New: func() any { return new(distinctScratch) }}

func (c *collector) add(groups, rows []int32, args []*column.Vector, first int64) {
	if c.distinct == nil {
		for i, group := range groups {
			c.addEntry(group, args, int(rows[i]), first+int64(rows[i]))
		}
		return
	}
	s := distinctScratches.Get().(*distinctScratch)
	defer distinctScratches.Put(s)
	for len(s.sequence) < len(rows) {
		s.sequence = append(s.sequence, int32(len(s.sequence)))
	}
	s.keys.EncodeWithin(groups, rows, args)
	s.entries = c.distinct.InternRows(s.entries[:0], &s.keys, s.sequence[:len(rows)])
	for i, entry := range s.entries {
		c.keepAs(entry, groups[i], args, int(rows[i]), first+int64(rows[i]))
	}
}

// keep is add for one row.
func (c *collector) keep(group int32, args []*column.Vector, row int, position int64) {
	if c.distinct == nil {
		c.addEntry(group, args, row, position)
		return
	}
	c.key = column.AppendRowKey(binary.LittleEndian.AppendUint32(c.key[:0], uint32(group)), args, row)
	c.keepAs(c.distinct.Intern(c.key, keytable.Hash(c.key)), group, args, row, position)
}

// keepAs takes a row that distinct has given the number of an entry, which may be the next one.
func (c *collector) keepAs(entry, group int32, args []*column.Vector, row int, position int64) {
	if int(entry) >= len(c.groups) {
		c.addEntry(group, args, row, position)
	} else if c.finish != nil {
		c.positions[entry] = min(c.positions[entry], position)
	}
}

func (c *collector) addEntry(group int32, args []*column.Vector, row int, position int64) {
	if c.finish != nil {
		c.held.add(args, row)
		c.positions = append(c.positions, position)
	}
	c.previous = append(c.previous, c.cells[group])
	c.groups = append(c.groups, group)
	c.cells[group] = int32(len(c.groups))
	c.counts.cells[group]++
}

// keyOf returns a distinct entry's value as a key.
func (c *collector) keyOf(entry int32) []byte {
	const groupBytes = 4
	return c.distinct.Key(entry)[groupBytes:]
}

// exportEntries appends their positions and their values.
func (c *collector) exportEntries(entries []int32, columns []*column.Vector) {
	if c.finish != nil {
		columns[0].Ints, columns[0].Len = column.Gather(columns[0].Ints, c.positions, entries),
			columns[0].Len+len(entries)
		c.held.appendTo(columns[1:], entries)
		return
	}
	columns[0].AppendInts(0, len(entries))
	for _, entry := range entries {
		column.AppendRowFromKey(columns[1:], c.keyOf(entry))
	}
}

// entries lists a group's entries in source order, reusing the memory of list.
func (c *collector) entries(list []int32, group int32) []int32 {
	list = list[:0]
	for link := c.cells[group]; link != 0; link = c.previous[link-1] {
		list = append(list, link-1)
	}
	slices.Reverse(list)
	if c.finish != nil {
		slices.SortFunc(list, func(a, b int32) int { return cmp.Compare(c.positions[a], c.positions[b]) })
	}
	return list
}

func (c *collector) stateType() schema.Type { return schema.ArrayOf(positionedRowType(c.held.fields)) }

func (c *collector) merge(groups, rows []int32, states *column.Vector) {
	parts := states.Children[0].Children
	for i, group := range groups {
		start, end := states.Span(int(rows[i]))
		for entry := start; entry < end; entry++ {
			c.keep(group, parts[1:], entry, parts[0].Ints[entry])
		}
	}
}

func (c *collector) export(groups []int32, states *column.Vector) {
	var list []int32
	elements := states.Children[0]
	for _, group := range groups {
		list = c.entries(list, group)
		c.exportEntries(list, elements.Children)
		elements.Len += len(list)
		states.CloseList()
	}
}

func (c *collector) result(groups []int32, out *column.Vector) error {
	if c.finish == nil {
		return c.counts.result(groups, out)
	}
	var list []int32
	for _, group := range groups {
		list = c.entries(list, group)
		page, rows, err := c.held.together(list)
		if err != nil {
			return err
		}
		if err := c.finish(page, rows, out); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) bytes() int {
	size := c.cells.bytes() + c.counts.bytes() + 8*cap(c.previous) + 8*cap(c.positions) + c.held.bytes()
	if c.distinct != nil {
		size += c.distinct.Bytes()
	}
	return size
}

func finishList(held []*column.Vector, rows []int32, out *column.Vector) error {
	out.Children[0].AppendRows(held[0], rows)
	out.CloseList()
	return nil
}

func finishJoined(separator []byte) finisher {
	return func(held []*column.Vector, rows []int32, out *column.Vector) error {
		if len(rows) == 0 {
			out.AppendNull()
			return nil
		}
		out.Bytes = append(out.Bytes, held[0].BytesAt(int(rows[0]))...)
		for _, row := range rows[1:] {
			out.Bytes = append(append(out.Bytes, separator...), held[0].BytesAt(int(row))...)
		}
		out.CloseBytes()
		return nil
	}
}

// finishWith runs another function over a group's rows, which is how DISTINCT works.
func finishWith(newAccumulator func() accumulator) finisher {
	return func(held []*column.Vector, rows []int32, out *column.Vector) error {
		inner := newAccumulator()
		inner.grow(1)
		group := []int32{0}
		for position, row := range rows {
			inner.add(group, rows[position:position+1], held, int64(position)-int64(row))
		}
		return inner.result(group, out)
	}
}

// appendQuantiles appends null, one quantile or an array of them, as the type of out asks.
func appendQuantiles(out *column.Vector, empty bool, fractions []float64, appendOne func(float64, *column.Vector)) {
	switch {
	case empty || len(fractions) == 0:
		out.AppendNull()
	case out.Layout == column.ListLayout:
		for _, fraction := range fractions {
			appendOne(fraction, out.Children[0])
		}
		out.CloseList()
	default:
		appendOne(fractions[0], out)
	}
}
