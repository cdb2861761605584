package operator

import (
	"bytes"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/query/plan"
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
