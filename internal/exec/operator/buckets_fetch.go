package operator

import (
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
)

// groupFetcher is one goroutine's way to the groups that have spilled. It leaves their values in the files.
type groupFetcher struct {
	buckets *buckets
	groups  *state.Finder
	// values and before follow the buckets' values. before is how many a bucket had at noteValues.
	values   []*state.Finder
	before   []int
	sequence []int32
	subkeys  []byte
	scratch  aggregate.Scratch
}

func (b *buckets) newFetcher() *groupFetcher {
	f := &groupFetcher{buckets: b, groups: b.table.NewFinder(), before: make([]int, len(b.values))}
	for _, v := range b.values {
		f.values = append(f.values, v.table.NewFinder())
	}
	return f
}

// fetch gives a bucket's groups from first on, which are empty, their stored states.
func (f *groupFetcher) fetch(k *bucket, id int64, first int) error {
	return f.groups.Fetch(id, &k.keys, first, func(rows *state.Rows, groups []int32) error {
		f.sequence = appendSequence(f.sequence, len(f.sequence), rows.Len())
		k.set.Brief().Merge(groups, f.sequence[:rows.Len()], rows.Columns, &f.scratch)
		return nil
	})
}

func (f *groupFetcher) noteValues(k *bucket) {
	for i, v := range f.buckets.values {
		f.before[i] = k.set.Values(v.calls[0]).Len()
	}
}

// findRepeats marks the distinct values that a bucket has gained since noteValues, if the files have them already.
func (f *groupFetcher) findRepeats(k *bucket, id int64) error {
	for i, v := range f.buckets.values {
		if !v.table.FindsEntries {
			continue
		}
		values, finder, first := k.set.Values(v.calls[0]), f.values[i], f.before[i]
		finder.Begin()
		f.subkeys = f.subkeys[:0]
		for number := first; number < values.Len(); number++ {
			start := len(f.subkeys)
			f.subkeys = values.AppendKey(f.subkeys, number)
			group, _ := values.Group(number)
			finder.AskEntry(id, k.keys.Key(group), f.subkeys[start:])
		}
		for number := first; number < values.Len(); number++ {
			if finder.Get(number-first) == nil {
				continue
			}
			for _, call := range v.calls {
				k.set.Values(call).MarkRepeated(number)
			}
		}
		if err := finder.Err(); err != nil {
			return err
		}
	}
	return nil
}
