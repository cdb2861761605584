package keyindex

import (
	"errors"
	"hash/crc32"
	"os"
	"slices"
)

// Builder writes one file's index.
type Builder struct {
	cache *Cache
	file  File
	out   *os.File
	err   error

	// open is the segment that digests are for.
	open    segment
	digests []Digest
	encoded []byte
}

// Add takes the encoded key of the file's next row.
func (b *Builder) Add(key []byte) {
	if b.digests == nil {
		b.digests = make([]Digest, 0, min(segmentRows, b.file.Rows))
	}
	b.digests = append(b.digests, b.cache.Digest(key))
	if len(b.digests) == segmentRows {
		b.flush()
	}
}

// Close keeps the index if it has every row of the file.
func (b *Builder) Close() {
	defer b.cache.builders.Add(-1)
	if len(b.digests) > 0 {
		b.flush()
	}
	isWhole := errors.Join(b.err, b.out.Close()) == nil && b.open.firstRow == b.file.Rows
	// It is not synced, since its checksums show what a crash has lost.
	if !isWhole || os.Rename(b.out.Name(), b.cache.path(b.file, "index")) != nil {
		_ = os.Remove(b.out.Name())
	}
	_ = os.Remove(b.cache.path(b.file, "scans"))
}

func (b *Builder) flush() {
	s := b.open
	s.rows = int64(len(b.digests))
	b.encoded = slices.Grow(b.encoded[:0], int(s.end()-s.offset))[:s.end()-s.offset]
	s.encode(b.encoded, b.digests)
	if b.err == nil {
		_, b.err = b.out.Write(b.encoded)
	}
	b.open = segment{firstRow: s.firstRow + s.rows, offset: s.end()}
	b.digests = b.digests[:0]
}

// encode sorts the digests into their buckets by counting.
func (s segment) encode(out []byte, digests []Digest) {
	slots := out[:s.entriesAt()-s.offset]
	entries := out[s.entriesAt()-s.offset:]
	clear(slots)
	next := make([]uint32, s.buckets()+1)
	for _, d := range digests {
		next[s.bucketOf(d)+1]++
	}
	for bucket := range s.buckets() {
		next[bucket+1] += next[bucket]
	}
	for place, d := range digests {
		bucket := s.bucketOf(d)
		entry, filter := entries[next[bucket]*entrySize:], slots[bucket*slotSize:]
		next[bucket]++
		order.PutUint64(entry, d.Lo)
		order.PutUint32(entry[8:], tag(d)|uint32(place))
		for _, bit := range filterBits(d) {
			filter[bit/8] |= 1 << (bit % 8)
		}
	}
	var first uint32
	for bucket := range s.buckets() {
		slot, end := slots[bucket*slotSize:], next[bucket]
		order.PutUint32(slot[firstAt:], first)
		order.PutUint32(slot[countAt:], end-first)
		order.PutUint32(slot[entriesSumAt:], crc32.Checksum(entries[first*entrySize:end*entrySize], castagnoli))
		order.PutUint32(slot[slotSumAt:], s.slotSum(bucket, slot))
		first = end
	}
}
