package keyindex

import (
	"encoding/binary"
	"hash/crc32"
)

// An index is a segment for each run of the file's rows, so that building it takes little memory.
// A segment is a hash table: a slot for each bucket, and then an entry for each row, by bucket.
//
// A slot is a Bloom filter of its bucket, the first entry, the count of entries, their checksum, and its own.
// So a key that a segment lacks costs one slot, and only the parts that are read need to be checked.
// An entry is 76 bits of the digest, and 20 for the row's place in the segment.
const (
	placeBits   = 20
	segmentRows = 1 << placeBits
	bucketRows  = 32

	filterSize = 32
	slotSize   = filterSize + 16
	entrySize  = 12
)

// The offsets within a slot.
const (
	firstAt = filterSize + 4*iota
	countAt
	entriesSumAt
	slotSumAt
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// segment is where the table for some rows lies in an index.
type segment struct{ firstRow, rows, offset int64 }

func (s segment) buckets() int64   { return s.rows/bucketRows + 1 }
func (s segment) entriesAt() int64 { return s.offset + s.buckets()*slotSize }
func (s segment) end() int64       { return s.entriesAt() + s.rows*entrySize }

func (s segment) bucketOf(d Digest) int64 { return int64(d.Hi >> 32 * uint64(s.buckets()) >> 32) }

// slotSum depends on the slot's place, so that neither zeros nor another slot pass for it.
func (s segment) slotSum(bucket int64, slot []byte) uint32 {
	return crc32.Update(uint32(s.offset+bucket*slotSize+1), castagnoli, slot[:slotSumAt])
}

func segmentsFor(rows int64) (segments []segment) {
	var next segment
	for next.firstRow < rows {
		next.rows = min(segmentRows, rows-next.firstRow)
		segments = append(segments, next)
		next = segment{firstRow: next.firstRow + next.rows, offset: next.end()}
	}
	return segments
}

func sizeFor(rows int64) (size int64) {
	for _, s := range segmentsFor(rows) {
		size = s.end()
	}
	return size
}

// filterBits are the four bits that a key sets in its bucket's filter.
func filterBits(d Digest) [4]byte {
	return [4]byte{byte(d.Hi), byte(d.Hi >> 8), byte(d.Hi >> 16), byte(d.Hi >> 24)}
}

// tag is the part of a digest that an entry holds above the row's place.
func tag(d Digest) uint32 { return uint32(d.Hi) << placeBits }
