package column

import (
	"encoding/binary"
	"unicode/utf8"
)

// HeadBytes is the length of a Head.
const HeadBytes = 16

// Head is the start of a string, filled up with zeros, as two numbers that compare as its bytes do.
type Head struct{ High, Low uint64 }

// headMasks keeps so many bytes of a Head.
var headMasks = func() (masks [HeadBytes + 1]Head) {
	for n := range masks {
		masks[n] = Head{^(^uint64(0) >> (8 * n)), ^(^uint64(0) >> (8 * max(n-8, 0)))}
	}
	return masks
}()

// HeadOf returns that of the value which lies from start to end in data. It takes no branch by the length.
func HeadOf(data []byte, start, end int32) Head {
	window := data[start:]
	if len(window) < HeadBytes {
		window = append(make([]byte, 0, 2*HeadBytes), window...)[:HeadBytes]
	}
	mask := &headMasks[min(end-start, HeadBytes)]
	return Head{binary.BigEndian.Uint64(window) & mask.High, binary.BigEndian.Uint64(window[8:]) & mask.Low}
}

// IsUTF8 is utf8.Valid, but quicker for short ASCII that has capacity to spare.
func IsUTF8(text []byte) bool {
	if len(text) <= HeadBytes && cap(text) >= HeadBytes {
		window, mask := text[:HeadBytes], &headMasks[len(text)]
		all := binary.BigEndian.Uint64(window)&mask.High | binary.BigEndian.Uint64(window[8:])&mask.Low
		if all&0x8080808080808080 == 0 {
			return true
		}
	}
	return utf8.Valid(text)
}
