package signed

import (
	"bytes"
	"container/heap"
	"encoding/binary"
)

// Changes that outgrow their memory wait in the Map as sorted piles, which are merged as they are drained. A pile
// is pages of many changes each, since an entry for every change would cost as much as applying it does.

const pageBytes = 16 << 10

// pageName returns a page's key in the Map.
func (d *Deltas) pageName(pile, page int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(bytes.Clone(d.name), uint64(pile)), uint64(page))
}

func (d *Deltas) moveToOverflow() error {
	d.addUp()
	var page []byte
	number := 0
	for i, e := range d.entries {
		page = binary.AppendUvarint(binary.AppendVarint(page, e.count), uint64(e.length))
		page = append(page, d.bytesOf(e)...)
		if len(page) < pageBytes && i+1 < len(d.entries) {
			continue
		}
		d.overflow.Put(d.pageName(d.piles, number), nil, page)
		if err := d.overflow.Settle(); err != nil {
			return err
		}
		page, number = page[:0], number+1
	}
	d.empty()
	d.piles++
	return nil
}

// pileReader is at one change of a pile.
type pileReader struct {
	pile, nextPage int
	page, rest     []byte
	encoded        []byte
	count          int64
}

// step moves to the next change, if there is one. It removes from the Map what it reads.
func (d *Deltas) step(r *pileReader) bool {
	if len(r.rest) == 0 {
		name := d.pageName(r.pile, r.nextPage)
		page, found := d.overflow.Get(name, nil)
		if !found {
			return false
		}
		r.page, r.nextPage = append(r.page[:0], page...), r.nextPage+1
		r.rest = r.page
		d.overflow.Delete(name, nil)
	}
	count, countWidth := binary.Varint(r.rest)
	length, lengthWidth := binary.Uvarint(r.rest[countWidth:])
	rest := r.rest[countWidth+lengthWidth:]
	r.count, r.encoded, r.rest = count, rest[:length], rest[length:]
	return true
}

// pileHeap has the reader with the least change first.
type pileHeap []*pileReader

func (h pileHeap) Len() int           { return len(h) }
func (h pileHeap) Less(i, j int) bool { return bytes.Compare(h[i].encoded, h[j].encoded) < 0 }
func (h pileHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *pileHeap) Push(reader any)   { *h = append(*h, reader.(*pileReader)) }

func (h *pileHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (d *Deltas) drainOverflow(visit func(run []Delta) error) error {
	if err := d.moveToOverflow(); err != nil {
		return err
	}
	var readers pileHeap
	for pile := range d.piles {
		if r := (&pileReader{pile: pile}); d.step(r) {
			heap.Push(&readers, r)
		}
	}
	for {
		d.mergeRun(&readers)
		if err := d.overflow.Settle(); err != nil || len(d.run) == 0 {
			return err
		}
		if err := visit(d.run); err != nil {
			return err
		}
	}
}

// mergeRun fills d.run from the piles. The entries end with any change that was merged and belongs to the next run.
func (d *Deltas) mergeRun(readers *pileHeap) {
	var encoded []byte
	var count int64
	if len(d.entries) > len(d.run) {
		last := d.entries[len(d.run)]
		encoded, count = bytes.Clone(d.bytesOf(last)), last.count
	}
	d.empty()
	size := 0
	for d.run = d.run[:0]; count != 0 || len(*readers) > 0; count = 0 {
		if count == 0 {
			encoded, count = d.takeLeast(readers, encoded[:0])
		}
		if count == 0 {
			continue
		}
		d.arena.Append(encoded)
		d.note(len(encoded), count)
		next := deltaOf(d.bytesOf(d.entries[len(d.run)]), count)
		if len(d.run) > 0 && endsRun(len(d.run), size, d.run[len(d.run)-1].Key, next.Key) {
			return
		}
		d.run, size = append(d.run, next), size+len(encoded)
	}
}

// takeLeast appends the next change to an empty buffer, and returns its count over all the piles.
func (d *Deltas) takeLeast(readers *pileHeap, encoded []byte) (_ []byte, count int64) {
	encoded = append(encoded, (*readers)[0].encoded...)
	for len(*readers) > 0 && bytes.Equal((*readers)[0].encoded, encoded) {
		count += (*readers)[0].count
		if d.step((*readers)[0]) {
			heap.Fix(readers, 0)
		} else {
			heap.Pop(readers)
		}
	}
	return encoded, count
}
