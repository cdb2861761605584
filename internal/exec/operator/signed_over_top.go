package operator

import (
	"bytes"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/radix"
	"lakehouse.example/ingest/internal/value/rowcode"
)

// ranker follows the ranks of a partition's rows, to tell where those that are wanted end.
type ranker struct {
	top          *plan.Top
	rows, levels int64
	order        []byte
}

// admit returns how many copies of the next row have a rank that is wanted.
func (r *ranker) admit(subkey []byte, copies int64) int64 {
	order, _ := signed.Split(subkey)
	most, isLevel := int64(r.top.Rank), r.rows > 0 && bytes.Equal(order, r.order)
	switch name := r.top.Call.Name; {
	case name == "row_number":
		copies = max(min(copies, most-r.rows), 0)
	case isLevel:
	case name == "rank" && r.rows >= most, name == "dense_rank" && r.levels >= most:
		return 0
	}
	if !isLevel {
		r.levels, r.order = r.levels+1, append(r.order[:0], order...)
	}
	r.rows += copies
	return copies
}

// storedTop returns a partition's rows with the first ranks.
func (o *signedOver) storedTop(key []byte) (rows []counted) {
	r := ranker{top: o.step.Top}
	for subkey, value := range o.rows.Ascend(key, nil) {
		copies := r.admit(subkey, signed.CountOf(value))
		if copies == 0 {
			break
		}
		rows = append(rows, counted{slices.Clone(subkey), copies})
	}
	return rows
}

// updateTop looks no further into a partition than the ranks that are wanted.
func (o *signedOver) updateTop(key []byte, changes []signed.Delta) error {
	before := o.storedTop(key)
	if o.node.Inputs[0].Flow == plan.Adds {
		return o.compare(before, o.keepOnlyTop(key, before, changes))
	}
	if !o.store(changes) {
		return o.lostRow()
	}
	return o.compare(before, o.storedTop(key))
}

// keepOnlyTop is for input that only grows, where a row that is outranked can never come back.
func (o *signedOver) keepOnlyTop(key []byte, before []counted, changes []signed.Delta) []counted {
	all, _ := merged(before, changes)
	r, after := ranker{top: o.step.Top}, all[:0]
	for _, one := range all {
		copies, stored := r.admit(one.subkey, one.copies), int64(0)
		if len(before) > 0 && bytes.Equal(before[0].subkey, one.subkey) {
			stored, before = before[0].copies, before[1:]
		}
		if copies != stored {
			signed.AddCount(o.rows, key, one.subkey, copies-stored)
		}
		if copies > 0 {
			after = append(after, counted{one.subkey, copies})
		} else if len(before) == 0 {
			break
		}
	}
	return after
}

// contest has the partition and the place in its order of each of a chunk's rows.
type contest struct {
	// rows are those that are still in it.
	rows []int32
	// encoded has a key and then an order for each row, and ends where each part begins and ends.
	encoded []byte
	ends    []int

	partitions keytable.Table
	ranked     []radix.Item
	sorter     radix.Sorter
}

// encode takes the partition's keys; and those of the order, followed by any time.
func (c *contest) encode(step *plan.Over, keys, values []*column.Vector, rows int) {
	c.rows = appendSequence(c.rows[:0], 0, rows)
	c.encoded = c.encoded[:0]
	c.ends = append(c.ends[:0], 0)
	for row := range rows {
		if step.Period != nil {
			c.encoded = rowcode.AppendTime(c.encoded, values[len(step.Order)].Ints[row])
		}
		c.encoded = column.AppendRowKey(c.encoded, keys, row)
		c.ends = append(c.ends, len(c.encoded))
		for i, key := range step.Order {
			order := rowcode.Order{Descending: key.Descending, NullsLast: !key.NullsFirst}
			c.encoded = order.Append(c.encoded, values[i], row)
		}
		c.ends = append(c.ends, len(c.encoded))
	}
}

func (c *contest) keyOf(row int32) []byte { return c.encoded[c.ends[2*row]:c.ends[2*row+1]] }

func (c *contest) orderOf(row int32) []byte { return c.encoded[c.ends[2*row+1]:c.ends[2*row+2]] }

// dropOutranked leaves out the rows that others of the chunk keep from the wanted ranks. Level rows share their fate.
func (c *contest) dropOutranked(top *plan.Top) {
	c.partitions.Reset()
	c.ranked = c.ranked[:0]
	for _, row := range c.rows {
		partition := c.partitions.Intern(c.keyOf(row), keytable.Hash(c.keyOf(row)))
		c.ranked = append(c.ranked, radix.Item{Key: uint64(partition), Value: uint64(row)})
	}
	c.sorter.Sort(c.ranked)
	c.rows = c.rows[:0]
	radix.EachTie(c.ranked, 1, func(rivals []radix.Item) {
		if len(rivals) > top.Rank {
			rivals = c.winners(rivals, top)
		}
		for _, one := range rivals {
			c.rows = append(c.rows, int32(one.Value))
		}
	})
}

func (c *contest) winners(rivals []radix.Item, top *plan.Top) []radix.Item {
	compare := func(a, b radix.Item) int { return bytes.Compare(c.orderOf(int32(a.Value)), c.orderOf(int32(b.Value))) }
	if top.Rank == 1 {
		best := slices.MinFunc(rivals, compare)
		return slices.DeleteFunc(rivals, func(one radix.Item) bool { return compare(one, best) != 0 })
	}
	slices.SortFunc(rivals, compare)
	for i, levels := 1, 1; i < len(rivals); i++ {
		if compare(rivals[i-1], rivals[i]) == 0 {
			continue
		}
		ahead := i
		if top.Call.Name == "dense_rank" {
			ahead = levels
		}
		if ahead >= top.Rank {
			return rivals[:i]
		}
		levels++
	}
	return rivals
}
