// Package signed holds what the steps share whose rows can be taken back: a batch's changes, added up and
// in order; counted rows; and timers. All of it is bytes, in or beside a state.Map.
package signed

import (
	"bytes"
	"encoding/binary"
	"iter"
	"runtime"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/value/arena"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/radix"
)

// Delta is how many copies of a row a batch adds under a key. It is negative if it takes some back.
type Delta struct {
	Key, Row []byte
	Count    int64
}

// Deltas collects the changes of a batch. Past its share of memory it moves them to a Map, where it leaves
// nothing behind. It is for one goroutine at a time.
type Deltas struct {
	overflow *state.Map
	// name begins its keys in that Map.
	name      []byte
	mostBytes int

	// arena holds, for each entry, the start of its key's hash, the key's length, the key and the row.
	// So keys come out in the order of the files of state, and one lookup finds the way to the next in the cache.
	arena   arena.Arena
	entries []entry
	// piles counts those in the Map.
	piles int
	run   []Delta
}

type entry struct {
	start, length int
	count         int64
}

const hashBytes = 4

// entrySize includes what sorting takes.
const entrySize = 80

// NewDeltas returns one that holds mostBytes in memory. name tells it from others with the same Map.
func NewDeltas(overflow *state.Map, name string, mostBytes int) *Deltas {
	return &Deltas{overflow: overflow, name: []byte(name + "/"), mostBytes: mostBytes}
}

// Add notes a change.
func (d *Deltas) Add(key, row []byte, count int64) {
	var room [hashBytes + binary.MaxVarintLen64]byte
	head := binary.BigEndian.AppendUint32(room[:0], uint32(keytable.Hash(key)>>32))
	head = binary.AppendUvarint(head, uint64(len(key)))
	encoded := d.arena.Extend(len(head) + len(key) + len(row))
	_ = append(append(append(encoded[:0], head...), key...), row...)
	d.note(len(encoded), count)
}

// note makes an entry of the arena's last bytes.
func (d *Deltas) note(length int, count int64) {
	if len(d.entries) == cap(d.entries) {
		d.entries = slices.Grow(d.entries, len(d.entries))
	}
	d.entries = append(d.entries, entry{d.arena.End() - length, length, count})
}

func (d *Deltas) bytesOf(e entry) []byte { return d.arena.At(e.start, e.length) }

func (d *Deltas) empty() {
	d.arena.Reset()
	d.entries = d.entries[:0]
}

// Settle keeps to the share of memory. Call it every few thousand changes.
func (d *Deltas) Settle() error {
	if d.arena.End()+entrySize*len(d.entries) <= d.mostBytes {
		return nil
	}
	return d.moveToOverflow()
}

// addUp sorts the entries, and leaves one for each row whose changes do not cancel out.
func (d *Deltas) addUp() {
	order := make([]radix.Item, len(d.entries))
	for i := range order {
		order[i].Value = uint64(i)
	}
	new(radix.Sorter).SortByBytes(order, func(value uint64) []byte { return d.bytesOf(d.entries[value]) })
	kept := make([]entry, 0, len(order))
	for i, item := range order {
		if i%touchedTogether == 0 {
			d.touch(order[i:min(i+touchedTogether, len(order))])
		}
		e, last := d.entries[item.Value], len(kept)-1
		if last < 0 || !bytes.Equal(d.bytesOf(kept[last]), d.bytesOf(e)) {
			kept = append(kept, e)
		} else if kept[last].count += e.count; kept[last].count == 0 {
			kept = kept[:last]
		}
	}
	d.entries = kept
}

const touchedTogether = 64

// touch lets the cache misses of several entries overlap, since they lie far apart.
func (d *Deltas) touch(order []radix.Item) {
	var touched byte
	for _, item := range order {
		touched |= d.arena.At(d.entries[item.Value].start, 1)[0]
	}
	runtime.KeepAlive(touched)
}

// A run ends with the first key that takes it past runLength changes or runBytes. Only a key with
// longestRun times as much is cut in two.
const (
	runLength  = 4096
	runBytes   = 4 << 20
	longestRun = 8
)

// Drain passes on the changes a run at a time, and forgets them. Those of a key are together, in the order of
// their rows. The runs are lent for the call, and do not depend on the order of adding.
func (d *Deltas) Drain(visit func(run []Delta) error) error {
	defer d.forget()
	if d.piles > 0 {
		return d.drainOverflow(visit)
	}
	d.addUp()
	for rest := d.entries; len(rest) > 0; rest = rest[len(d.run):] {
		d.cutRun(rest)
		if err := visit(d.run); err != nil {
			return err
		}
	}
	return nil
}

// forget lets go of what an unusually large batch took.
func (d *Deltas) forget() {
	d.empty()
	d.piles = 0
	if d.arena.Bytes() > runBytes {
		d.arena.Release()
		d.entries, d.run = nil, nil
	}
}

// cutRun fills d.run from the first of the entries.
func (d *Deltas) cutRun(entries []entry) {
	d.run = d.run[:0]
	var touched byte
	for _, e := range entries[:min(len(entries), runLength)] {
		encoded := d.bytesOf(e)
		touched |= encoded[0] | encoded[len(encoded)/2] | encoded[len(encoded)-1]
	}
	runtime.KeepAlive(touched)
	size := 0
	for _, e := range entries {
		next := deltaOf(d.bytesOf(e), e.count)
		if len(d.run) > 0 && endsRun(len(d.run), size, d.run[len(d.run)-1].Key, next.Key) {
			return
		}
		d.run, size = append(d.run, next), size+e.length
	}
}

// endsRun reports whether a run of so many changes and bytes ends between two keys.
func endsRun(length, size int, last, next []byte) bool {
	isFull := func(times int) bool { return length >= times*runLength || size >= times*runBytes }
	return isFull(1) && (!bytes.Equal(last, next) || isFull(longestRun))
}

func deltaOf(encoded []byte, count int64) Delta {
	encoded = encoded[hashBytes:]
	length, width := binary.Uvarint(encoded)
	return Delta{Key: encoded[width:][:length], Row: encoded[width:][length:], Count: count}
}

// ByKey yields the parts of a run that have one key.
func ByKey(run []Delta) iter.Seq[[]Delta] {
	return func(yield func([]Delta) bool) {
		for len(run) > 0 {
			end := 1
			for end < len(run) && bytes.Equal(run[end].Key, run[0].Key) {
				end++
			}
			if !yield(run[:end]) {
				return
			}
			run = run[end:]
		}
	}
}
