// Package poison overwrites buffers that are about to be reused, so that a stale read of them gives garbage
// rather than a plausible value. It does so only in a build with the tag invariants, and otherwise costs nothing.
package poison

// Fill overwrites values that nothing may read any more.
func Fill[T any](stale []T, garbage T) {
	if !Enabled {
		return
	}
	for i := range stale {
		stale[i] = garbage
	}
}

// The garbage for bytes is not UTF-8, and that for numbers is no index.
const (
	Byte = 0xFB
	Int  = -0x21524111
)

// Bytes fills stale with Byte.
func Bytes(stale []byte) { Fill(stale, Byte) }

// Ints fills stale with Int.
func Ints[T int | int32 | int64](stale []T) { Fill(stale, Int) }
