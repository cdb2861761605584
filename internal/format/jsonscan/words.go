package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"lakehouse.example/ingest/internal/format/cell"
)

// Padding is how many bytes past a record's end the scanner may load. A record
// with this much spare capacity, whose next byte is a control character such as
// a newline, is read in place. Any other is copied first.
const Padding = 32

// cursor reads a padded record without bounds checks. The control character at
// the end stops every token, so no index passes it.
type cursor struct{ base unsafe.Pointer }

func cursorAt(record []byte) cursor { return cursor{unsafe.Pointer(unsafe.SliceData(record))} }

func (c cursor) at(i int) byte { return *(*byte)(unsafe.Add(c.base, i)) }

func (c cursor) word(i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(c.base, i))[:])
}

const (
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte

	nullWord  = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24
	trueWord  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	falseTail = 'a' | 'l'<<8 | 's'<<16 | 'e'<<24
)

// plainText returns the first byte from i on that is a quote, a backslash, a
// control character or not ASCII. Flipping bit 1 moves the quote next to the
// controls, so that one subtraction finds them all.
func (c cursor) plainText(i int) int {
	for ; ; i += 8 {
		w := c.word(i)
		if stops := (((w ^ 0x02*eachByte) - 0x21*eachByte) | ((w ^ '\\'*eachByte) - eachByte)) & topBits; stops != 0 {
			return i + bits.TrailingZeros64(stops)>>3
		}
	}
}

// leadingDigits counts the digits at the start of a word from which '0' has been taken out.
func leadingDigits(digits uint64) int {
	return bits.TrailingZeros64(((digits+0x76*eachByte)|digits)&topBits) >> 3
}

// digitsEnd returns the first byte from i on that is not a digit.
func (c cursor) digitsEnd(i int) int {
	for {
		n := leadingDigits(c.word(i) ^ '0'*eachByte)
		if n < 8 {
			return i + n
		}
		i += 8
	}
}

// eightDigits is the value of a word of digits from which '0' has been taken out.
func eightDigits(w uint64) int64 {
	w = (w * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
	w = (w * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
	return int64(w * (10000<<32 + 1) >> 32)
}

// appendDigits continues value with the digits from i on, eight at a time. It wraps on overflow.
func (c cursor) appendDigits(i int, value int64) (int64, int) {
	for {
		w := c.word(i) ^ '0'*eachByte
		n := leadingDigits(w)
		value = value*cell.PowersOfTen[n] + eightDigits(w<<uint(64-8*n))
		if n < 8 {
			return value, i + n
		}
		i += 8
	}
}

// plainNumber reads a short number without an exponent as unscaled / 10^scale.
// For anything else, valid or not, next is zero.
func (c cursor) plainNumber(i int) (unscaled int64, scale, next int) {
	negative := c.at(i) == '-'
	if negative {
		i++
	}
	unscaled, next = c.appendDigits(i, 0)
	whole := next - i
	if whole == 0 || c.at(i) == '0' && whole > 1 {
		return 0, 0, 0
	}
	if c.at(next) == '.' {
		start := next + 1
		unscaled, next = c.appendDigits(start, unscaled)
		scale = next - start
		if scale == 0 {
			return 0, 0, 0
		}
	}
	if whole+scale > cell.MostPlainDigits || c.at(next)|0x20 == 'e' {
		return 0, 0, 0
	}
	if negative {
		if unscaled == 0 {
			return 0, 0, 0 // A double keeps the sign of zero.
		}
		unscaled = -unscaled
	}
	return unscaled, scale, next
}

// checkedNumber is plainNumber for a value whose syntax has been checked. One that
// fits a word has its point squeezed out, and is then read in one go.
func (c cursor) checkedNumber(value span) (unscaled int64, scale int, ok bool) {
	w, size := c.word(int(value.start))^'0'*eachByte, int(value.end-value.start)
	if byte(w) > 9 || size > 8 {
		unscaled, scale, next := c.plainNumber(int(value.start))
		return unscaled, scale, next != 0
	}
	if whole := leadingDigits(w); whole < size {
		before := uint64(1)<<(8*whole&63) - 1
		w, size, scale = w&before|w>>8&^before, size-1, size-1-whole
	}
	return eightDigits(w << (-8 * size & 63)), scale, true
}
