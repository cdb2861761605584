package parquetio

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// Storing how each value differs from the one before takes a fraction of the time that a codec needs to find the
// same repeats, and leaves it little to do.

// differences is working memory for one page.
type differences struct {
	prefixes, lengths []int32
	suffixes, encoded []byte
}

// appendTo appends a page's PLAIN values in whichever encoding suits them.
func (d *differences) appendTo(dst, plain []byte, physical format.Type) (_ []byte, _ format.Encoding, err error) {
	const smallPage = 4 << 10
	if len(plain) < smallPage {
		return append(dst, plain...), format.Plain, nil
	}
	start, encoding := len(dst), format.DeltaBinaryPacked
	switch {
	case physical == format.Int64:
		d.encoded, err = parquet.DeltaBinaryPacked.EncodeInt64(d.encoded, arrow.GetData[int64](plain))
		dst = append(dst, d.encoded...)
	case physical == format.Int32:
		dst, err = d.appendInts(dst, arrow.GetData[int32](plain))
	case physical == format.ByteArray && d.sharesPrefixes(plain):
		encoding = format.DeltaByteArray
		dst, err = d.appendStrings(dst, plain)
	}
	if size := len(dst) - start; size == 0 || size > len(plain)/4*3 {
		return append(dst[:start], plain...), format.Plain, err
	}
	return dst, encoding, err
}

func (d *differences) appendInts(dst []byte, values []int32) (_ []byte, err error) {
	d.encoded, err = parquet.DeltaBinaryPacked.EncodeInt32(d.encoded, values)
	return append(dst, d.encoded...), err
}

// sharesPrefixes goes by the first values.
func (d *differences) sharesPrefixes(plain []byte) bool {
	const sample = 64
	taken := d.split(plain, sample)
	return taken >= 2*len(d.suffixes)
}

// split takes apart up to so many values, and returns the bytes that they took.
func (d *differences) split(plain []byte, most int) (taken int) {
	prefixes, lengths, suffixes := d.prefixes[:0], d.lengths[:0], d.suffixes[:0]
	var previous []byte
	for ; taken < len(plain) && most > 0; most-- {
		value := plain[taken+4:][:binary.LittleEndian.Uint32(plain[taken:])]
		shared := sharedPrefix(previous, value)
		prefixes = append(prefixes, int32(shared))
		lengths = append(lengths, int32(len(value)-shared))
		suffixes = append(suffixes, value[shared:]...)
		previous = value
		taken += 4 + len(value)
	}
	d.prefixes, d.lengths, d.suffixes = prefixes, lengths, suffixes
	return taken
}

func (d *differences) appendStrings(dst, plain []byte) (_ []byte, err error) {
	d.split(plain, len(plain))
	if dst, err = d.appendInts(dst, d.prefixes); err != nil {
		return nil, err
	}
	dst, err = d.appendInts(dst, d.lengths)
	return append(dst, d.suffixes...), err
}

// sharedPrefix reads whole words, also past the ends where there is room.
func sharedPrefix(a, b []byte) (shared int) {
	most := min(len(a), len(b))
	for room := min(cap(a), cap(b)); shared < most && shared+8 <= room; shared += 8 {
		differing := binary.LittleEndian.Uint64(a[shared:shared+8]) ^ binary.LittleEndian.Uint64(b[shared:shared+8])
		if differing != 0 {
			return min(shared+bits.TrailingZeros64(differing)/8, most)
		}
	}
	for shared < most && a[shared] == b[shared] {
		shared++
	}
	return min(shared, most)
}
