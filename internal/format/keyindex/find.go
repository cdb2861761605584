package keyindex

import (
	"hash/crc32"
	"os"
	"slices"
)

// readCost is how many bytes can be copied in the time of one more read.
const readCost = 4096

// Find returns, in no order, the positions of a file's rows that have one of some distinct keys.
// It reports false if the file has no sound index.
func (c *Cache) Find(f File, keys []Digest) (positions []uint64, ok bool) {
	in, err := os.Open(c.path(f, "index"))
	if err != nil {
		return nil, false
	}
	defer in.Close()
	r := reader{in: in}
	for _, s := range segmentsFor(f.Rows) {
		if !r.search(s, keys) {
			_ = os.Remove(in.Name()) // Or the next index replaces it.
			return nil, false
		}
	}
	return r.positions, true
}

// reader's methods report false for damage.
type reader struct {
	in             *os.File
	slots, entries []byte
	positions      []uint64
}

func (r *reader) read(into *[]byte, offset, size int64) bool {
	*into = slices.Grow((*into)[:0], int(size))[:size]
	_, err := r.in.ReadAt(*into, offset)
	return err == nil
}

func (r *reader) search(s segment, keys []Digest) bool {
	allSlots := s.entriesAt() - s.offset
	readsAll := int64(len(keys))*readCost >= allSlots
	if readsAll && !r.read(&r.slots, s.offset, allSlots) {
		return false
	}
	for _, d := range keys {
		bucket := s.bucketOf(d)
		at := bucket * slotSize
		if !readsAll {
			if !r.read(&r.slots, s.offset+at, slotSize) {
				return false
			}
			at = 0
		}
		slot := r.slots[at : at+slotSize]
		if order.Uint32(slot[slotSumAt:]) != s.slotSum(bucket, slot) {
			return false
		}
		if mayHold(slot, d) && !r.searchBucket(s, slot, d) {
			return false
		}
	}
	return true
}

func mayHold(filter []byte, d Digest) bool {
	all := byte(1)
	for _, bit := range filterBits(d) {
		all &= filter[bit/8] >> (bit % 8)
	}
	return all == 1
}

func (r *reader) searchBucket(s segment, slot []byte, d Digest) bool {
	first := int64(order.Uint32(slot[firstAt:]))
	count := int64(order.Uint32(slot[countAt:]))
	if first+count > s.rows || !r.read(&r.entries, s.entriesAt()+first*entrySize, count*entrySize) {
		return false
	}
	for entry := range slices.Chunk(r.entries, entrySize) {
		place := order.Uint32(entry[8:]) ^ tag(d)
		if order.Uint64(entry) == d.Lo && place < segmentRows {
			r.positions = append(r.positions, uint64(s.firstRow)+uint64(place))
		}
	}
	return crc32.Checksum(r.entries, castagnoli) == order.Uint32(slot[entriesSumAt:])
}
