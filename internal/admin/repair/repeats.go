package repair

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"lakehouse.example/ingest/internal/value/keytable"
)

// A stream forgets a key when the watermark of the batch before passes the key's first time plus the delay. So
// which repeats it drops depends on where its batches ended, and the checkpoint says that only of the last ones.

// sighting is a record with one of the span's dedupe keys.
type sighting struct {
	place place
	time  int64
	key   int32
	// batch is an index in the schedule, and rank orders the files within it.
	batch, rank int32
}

// schedule is the job's batches as far as they are known. Its first entry stands for all that came before those.
type schedule struct {
	ends []boundary
	// watermarks are those that each batch ran with.
	watermarks []int64
}

func scheduleOf(h History) schedule {
	var s schedule
	if len(h.Recent) == 0 || h.Recent[0].Read == h.Recent[0].Records {
		s.ends, s.watermarks = []boundary{{}}, []int64{beginning}
	}
	for _, batch := range h.Recent {
		s.ends = append(s.ends, batch.boundary())
		s.watermarks = append(s.watermarks, batch.Watermark)
	}
	return s
}

// watermarkBefore returns the watermark by which a batch forgot keys, if that is known.
func (s schedule) watermarkBefore(batch int32) (int64, bool) {
	if batch == 0 || int(batch) == len(s.ends) {
		return 0, false
	}
	return s.watermarks[batch-1], true
}

func (v *Survey) findRepeats(ctx context.Context, keys *keytable.Table, h History) error {
	s := v.source
	p, err := s.begin(ctx, s.plainDating(), s.Dedupe)
	if err != nil {
		return err
	}
	o, batches := newOrder(s.Settings.Type, p, h), scheduleOf(h)
	var sightings []sighting
	err = p.each(ctx, func(block *datedBlock) {
		info := o.enter(block)
		for record, t := range block.times {
			if t == undated {
				continue
			}
			at, row := block.place(record), block.rows[record]
			key := keys.Find(block.keys.At(row), block.keys.Hashes[row])
			if key < 0 {
				continue
			}
			batch := sort.Search(len(batches.ends), func(i int) bool { return o.isBefore(at, info, batches.ends[i]) })
			sightings = append(sightings, sighting{at, t, key, int32(batch), int32(info.rank)})
		}
	})
	if err != nil {
		return err
	}
	slices.SortStableFunc(sightings, func(a, b sighting) int {
		order := cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.batch, b.batch), cmp.Compare(a.rank, b.rank))
		if order == 0 && a.batch == 0 && s.Settings.Type == "kafka" {
			return cmp.Compare(a.time, b.time) // The best guess at the order across partitions.
		}
		return order
	})
	d := deduper{Survey: v, batches: batches, delay: s.Watermark.Delay.Microseconds()}
	for len(sightings) > 0 {
		n := 1
		for n < len(sightings) && sightings[n].key == sightings[0].key {
			n++
		}
		d.decide(sightings[:n])
		sightings = sightings[n:]
	}
	return nil
}

// deduper decides which of a key's records stay.
type deduper struct {
	*Survey
	batches schedule
	delay   int64
	// kept holds the times of the key's records that stay, in order.
	kept []int64
}

func (d *deduper) decide(sightings []sighting) {
	d.kept = d.kept[:0]
	expiry := beginning
	var passedOver []sighting
	for _, s := range sightings {
		distance := d.distanceToKept(s.time)
		watermark, isKnown := d.batches.watermarkBefore(s.batch)
		var isRepeat bool
		switch {
		case s.batch == 0:
			isRepeat = distance <= 2*d.delay
		case !isKnown || s.time <= watermark:
			passedOver = append(passedOver, s)
			continue
		default:
			isRepeat = expiry > watermark
		}
		isGuess := s.batch == 0 || d.source.Settings.Type == "delta"
		if isGuess && distance > d.delay && len(d.kept) > 0 {
			d.doubts++
		}
		if isRepeat {
			d.drop(s)
		} else {
			d.keep(s)
			expiry = max(expiry, s.time+d.delay)
		}
	}
	// The stream never judged the records that were late, or that it has yet to read.
	for _, s := range passedOver {
		if d.distanceToKept(s.time) <= 2*d.delay {
			d.drop(s)
		} else {
			d.keep(s)
		}
	}
}

func (d *deduper) distanceToKept(t int64) int64 {
	distance := never
	next, _ := slices.BinarySearch(d.kept, t)
	if next < len(d.kept) {
		distance = d.kept[next] - t
	}
	if next > 0 {
		distance = min(distance, t-d.kept[next-1])
	}
	return distance
}

func (d *deduper) keep(s sighting) {
	next, _ := slices.BinarySearch(d.kept, s.time)
	d.kept = slices.Insert(d.kept, next, s.time)
}

func (d *deduper) drop(s sighting) {
	d.repeats.add(s.place)
	if d.span.holds(s.time) {
		d.Repeats++
	}
}
