package operator

// bucketFeeder sorts a chunk's rows by bucket and shard.
type bucketFeeder struct {
	buckets *buckets
	stage   *base
	// spans are the chunk's buckets, and numbers their places by id.
	spans   []span
	numbers map[int64]int32
	// Row rows[i] goes to part parts[i]: its bucket's number times the shards, plus its shard.
	rows, parts []int32
	sorted      partition
	dropped     []dropped
	groups      []int32
	// fetcher is nil until the table has spilled.
	fetcher *groupFetcher
}

func (b *buckets) newFeeder(stage *base) feeder {
	return &bucketFeeder{buckets: b, stage: stage, numbers: map[int64]int32{}}
}

func (f *bucketFeeder) route(c *chunk, in *groupInput) error {
	f.spans = f.spans[:0]
	if in.time == nil {
		f.spans = append(f.spans, allTime)
		f.rows, f.parts = appendSequence(f.rows[:0], 0, c.rows), resized(f.parts, c.rows)
		clear(f.parts)
	} else if err := f.routeByTime(c, in); err != nil {
		return err
	}
	g := f.buckets.grouping
	if shards := int32(g.shards()); shards > 1 {
		for i, row := range f.rows {
			f.parts[i] = f.parts[i]*shards + int32(g.shardOf(in.keys.Hashes[row]))
		}
	}
	f.sorted.sort(f.rows, f.parts, len(f.spans)*g.shards())
	return nil
}

func (f *bucketFeeder) routeByTime(c *chunk, in *groupInput) error {
	clear(f.numbers)
	f.dropped = f.dropped[:0]
	rows, parts, previous := f.rows[:0], f.parts[:0], f.buckets.previous
	// Disorder mostly flips between two neighbouring buckets, so remember two.
	var current, other span
	var number, otherNumber int32
	for row, t := range in.time.Ints[:c.rows] {
		if t < current.start || t >= current.end || in.time.IsNull(row) {
			if in.time.IsNull(row) || isExtreme(t) {
				f.dropped = append(f.dropped, dropped{row: row, reason: Malformed})
				continue
			}
			current, other, number, otherNumber = other, current, otherNumber, number
			if t < current.start || t >= current.end {
				current = f.buckets.spanAt(t)
				number = f.numberOf(current)
			}
		}
		if current.expiry <= previous {
			f.dropped = append(f.dropped, dropped{row, Late, current.expiry})
			continue
		}
		rows = append(rows, int32(row))
		parts = append(parts, number)
	}
	f.rows, f.parts = rows, parts
	return f.stage.rejectDropped(c, f.dropped, previous)
}

func (f *bucketFeeder) numberOf(s span) int32 {
	number, known := f.numbers[s.id]
	if !known {
		number = int32(len(f.spans))
		f.numbers[s.id], f.spans = number, append(f.spans, s)
	}
	return number
}

func (f *bucketFeeder) add(shard int, in *groupInput, first int64) error {
	b := f.buckets
	for number, s := range f.spans {
		rows := f.sorted.part(number*len(b.shards) + shard)
		if len(rows) == 0 {
			continue
		}
		k := b.bucket(shard, s.id, s.expiry)
		known := k.keys.Len()
		f.groups = k.keys.InternRows(f.groups[:0], &in.keys, rows)
		k.reserve(b.shards[shard])
		k.grow()
		if !b.isSpilled() {
			k.set.Add(f.groups, rows, in.arguments, first, &in.scratch)
		} else if err := f.addToSpilled(k, s.id, known, rows, in, first); err != nil {
			return err
		}
		k.changes.MarkAll(f.groups)
		k.Report(k.size())
	}
	return nil
}

// addToSpilled first fetches the groups that the bucket did not have, which are those from known on.
func (f *bucketFeeder) addToSpilled(k *bucket, id int64, known int, rows []int32, in *groupInput, first int64) error {
	if f.fetcher == nil {
		f.fetcher = f.buckets.newFetcher()
	}
	if err := f.fetcher.fetch(k, id, known); err != nil {
		return err
	}
	f.fetcher.noteValues(k)
	k.set.Add(f.groups, rows, in.arguments, first, &in.scratch)
	return f.fetcher.findRepeats(k, id)
}
