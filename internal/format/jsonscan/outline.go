package jsonscan

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// An outline says where the wanted values of a flat record lie. It is a row of
// spans, which the function outline fills by following the steps that Append
// has learnt. That checks all the syntax but that of escapes and UTF-8, and gives
// up on a record with a nested value, an exponent, or a key that is new or repeated.

// span is a stretch of a record. The zero span is a value that is missing.
type span struct{ start, end uint32 }

// The places in an outline. Those of the wanted fields start at firstWanted.
const (
	// The first takes the values that no one wants, which spares a branch.
	_ = iota
	// roughText covers the strings that hold an escape or more than ASCII.
	roughText
	firstWanted
)

const (
	spanSize = int(unsafe.Sizeof(span{}))
	// longestOutlined keeps offsets small, and records near any limit for Append.
	longestOutlined = 1 << 20 //nolint:unused // The assembly reads it.
	// A key that comes out of its turn is looked up by the first four bytes of its step, times scatter.
	chainBits = 8
	scatter   = 0x61c88647
	// unmatchable is a mask that asks for more bytes than are compared.
	unmatchable = 1 << Padding
)

// landmark is a step as the function outline needs it.
type landmark struct {
	head [Padding]byte
	// mask has a bit for each byte of head that must match.
	mask uint64
	// slot is the offset in bytes of the value's span.
	slot int
	// bit tells a wanted field that comes twice. It is zero for any other.
	bit uint64
	// sibling is the next step of its chain.
	sibling *step
}

func (n *node) addLandmark(st *step) {
	// A control character could be the one that ends the record.
	if len(st.text) > len(st.head) || slices.Min(st.text) < ' ' {
		st.mask = unmatchable
		return
	}
	st.mask = 1<<copy(st.head[:], st.text) - 1
	if st.target != nil {
		st.slot, st.bit = (firstWanted+st.target.index)*spanSize, 1<<(st.target.index%64)
	}
	chain := &n.chains[binary.LittleEndian.Uint32(st.text)*scatter>>(32-chainBits)]
	st.sibling, *chain = *chain, st
}
