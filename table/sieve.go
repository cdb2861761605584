package table

import (
	"math/bits"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// sieve rules out most keys that are not in a set, a column at a time and without encoding them.
type sieve struct {
	words []uint64
	shift int
}

// newSieve takes the result of mix for each of the set's keys.
func newSieve(mixed []uint64) sieve {
	// A sieve that outgrows the processor's caches saves nothing.
	const bitsPerKey, leastWidth, mostWidth = 64, 6, 26
	width := min(max(bits.Len(uint(len(mixed)*bitsPerKey)), leastWidth), mostWidth)
	s := sieve{words: make([]uint64, 1<<width/64), shift: 64 - width}
	for _, hash := range mixed {
		bit := hash >> s.shift
		s.words[bit/64] |= 1 << (bit % 64)
	}
	return s
}

func (s sieve) mayHold(hash uint64) bool {
	bit := hash >> (s.shift & 63)
	return s.words[bit/64]&(1<<(bit%64)) != 0
}

// mix folds the integers and texts among some columns into a hash for each row. Equal keys get equal hashes.
func mix(hashes []uint64, columns []*column.Vector) {
	const golden = 0x9e3779b97f4a7c15
	for _, v := range columns {
		switch v.Layout {
		case column.IntLayout:
			for row, value := range v.Ints[:len(hashes)] {
				if !v.IsNull(row) {
					hashes[row] = (bits.RotateLeft64(hashes[row], 29) ^ uint64(value)) * golden
				}
			}
		case column.BytesLayout:
			for row := range hashes {
				if !v.IsNull(row) {
					hashes[row] = (bits.RotateLeft64(hashes[row], 29) ^ keytable.Hash(v.BytesAt(row))) * golden
				}
			}
		case column.StructLayout:
			mix(hashes, v.Children)
		default:
		}
	}
}
