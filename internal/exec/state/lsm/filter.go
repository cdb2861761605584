package lsm

import "github.com/zeebo/xxh3"

// filter is a Bloom filter that sets all of an item's bits in one word, so a test costs one cache miss.
type filter []byte

// With ten bits for an item, one test in fifty passes wrongly, and with sixteen one in two hundred. Each run is asked
// as often as any other, so the bits go to those that are small, where they cost little.
const largeRunBits, smallRunBits = 10, 16

// filterBits returns those for a new run of about so many entries.
func (t *Tree) filterBits(entries int64) int {
	const share = 8
	if entries*share <= t.Totals().Rows {
		return smallRunBits
	}
	return largeRunBits
}

// keyItem stands for all the entries of a name's key.
func keyItem(p Position) uint64 { return (p.Hash ^ uint64(p.Period)) * 0x9e3779b97f4a7c15 }

// entryItem stands for one entry.
func entryItem(n *Name) uint64 {
	if len(n.Subkey) == 0 {
		return keyItem(n.Position)
	}
	return keyItem(n.Position) ^ xxh3.Hash(n.Subkey)
}

func bitsOf(item uint64) uint64 {
	return 1<<(item&63) | 1<<(item>>6&63) | 1<<(item>>12&63) | 1<<(item>>18&63) | 1<<(item>>24&63)
}

func (f filter) word(item uint64) *[8]byte {
	return (*[8]byte)(f[(item>>32*uint64(len(f)/8))>>32*8:])
}

func hasBits(word *[8]byte, item uint64) bool {
	wanted := bitsOf(item)
	return little.Uint64(word[:])&wanted == wanted
}

// appendFilter appends a filter of the items, after its length.
func appendFilter(dst []byte, items []uint64, bitsForEach int) []byte {
	length := (len(items)*bitsForEach/64 + 1) * 8
	dst = appendSized(dst, make([]byte, length))
	f := filter(dst[len(dst)-length:])
	for _, item := range items {
		word := f.word(item)
		little.PutUint64(word[:], little.Uint64(word[:])|bitsOf(item))
	}
	return dst
}
