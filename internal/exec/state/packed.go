package state

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
)

// Entries that go to a log are packed a column at a time, which costs little more than copying them. They become
// entries only if the log is ever read.
//
// A column is its number of rows, its nulls, and then its values or lengths, and its children. A list of numbers is
// the least, a width in bytes, and each one's distance from the least. The width is 0 if a short list has one number.

const mostAlike = 1 << 13

// packer has working memory.
type packer struct{ numbers []int64 }

func (r *Rows) vectors() []*column.Vector {
	return append([]*column.Vector{r.Keys, r.Starts, r.Expiries}, r.Columns...)
}

func (p *packer) pack(dst []byte, vectors []*column.Vector) []byte {
	for _, v := range vectors {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(v.Len)), uint64(len(v.Nulls)))
		for _, isNull := range v.Nulls {
			dst = append(dst, byte(bitOf(isNull)))
		}
		switch v.Layout {
		case column.IntLayout:
			dst = packNumbers(dst, v.Ints)
		case column.FloatLayout:
			dst = append(dst, arrow.GetBytes(v.Floats)...)
		case column.DecimalLayout:
			dst = p.packDecimals(dst, v.Decimals)
		case column.BytesLayout, column.ListLayout:
			p.numbers = slices.Grow(p.numbers[:0], v.Len)[:v.Len]
			for i := range p.numbers {
				p.numbers[i] = int64(v.Offsets[i+1] - v.Offsets[i])
			}
			dst = append(packNumbers(dst, p.numbers), v.Bytes...)
		case column.StructLayout:
		}
		dst = p.pack(dst, v.Children)
	}
	return dst
}

func bitOf(isSet bool) int {
	if isSet {
		return 1
	}
	return 0
}

func (p *packer) packDecimals(dst []byte, values []decimal128.Num) []byte {
	p.numbers = slices.Grow(p.numbers[:0], 2*len(values))[:2*len(values)]
	lows, highs := p.numbers[:len(values)], p.numbers[len(values):]
	for i, value := range values {
		lows[i], highs[i] = int64(value.LowBits()), value.HighBits()
	}
	return packNumbers(packNumbers(dst, lows), highs)
}

func packNumbers(dst []byte, numbers []int64) []byte {
	if len(numbers) == 0 {
		return dst
	}
	least, greatest := numbers[0], numbers[0]
	for _, n := range numbers {
		least, greatest = min(least, n), max(greatest, n)
	}
	width := bitOf(len(numbers) > mostAlike)
	for width < 8 && uint64(greatest-least)>>(8*width) != 0 {
		width++
	}
	dst = append(binary.AppendVarint(dst, least), byte(width))
	if width == 0 {
		return dst
	}
	// Each number is written whole, and the next one covers its zeros.
	at := len(dst)
	dst = slices.Grow(dst, width*len(numbers)+8)
	dst = dst[:cap(dst)]
	for _, n := range numbers {
		binary.LittleEndian.PutUint64(dst[at:], uint64(n-least))
		at += width
	}
	return dst[:at]
}

// unpacker takes packed columns off the front of bytes. Once they do not fit, it gives nothing and is broken.
type unpacker struct {
	rest     []byte
	isBroken bool
}

func (u *unpacker) take(n uint64) (taken []byte) {
	u.isBroken = u.isBroken || n > uint64(len(u.rest))
	if u.isBroken {
		return nil
	}
	taken, u.rest = u.rest[:n], u.rest[n:]
	return taken
}

func (u *unpacker) uvarint() uint64 {
	value, width := binary.Uvarint(u.rest)
	if u.take(uint64(width)) == nil || width == 0 {
		u.isBroken = true
		return 0
	}
	return value
}

func (u *unpacker) numbers(count int) []int64 {
	if count == 0 {
		return nil
	}
	least, header := unzigzag(u.uvarint()), u.take(1)
	if u.isBroken || header[0] > 8 || header[0] == 0 && count > mostAlike {
		u.isBroken = true
		return nil
	}
	width := int(header[0])
	data := u.take(uint64(count * width))
	if u.isBroken {
		return nil
	}
	numbers := make([]int64, count)
	for i := range numbers {
		var word [8]byte
		copy(word[:width], data[i*width:])
		numbers[i] = least + int64(binary.LittleEndian.Uint64(word[:]))
	}
	return numbers
}

// unpack fills empty vectors, which must have so many rows, or any one number of them if rows is negative.
func (u *unpacker) unpack(vectors []*column.Vector, rows int) {
	for _, v := range vectors {
		length, nulls := u.uvarint(), u.take(u.uvarint())
		if rows < 0 {
			rows = int(min(length, math.MaxInt32))
		}
		u.isBroken = u.isBroken || length != uint64(rows) || len(nulls) > rows
		if u.isBroken {
			return
		}
		for _, isNull := range nulls {
			v.Nulls = append(v.Nulls, isNull != 0)
		}
		v.Len = rows
		u.unpack(v.Children, u.unpackValues(v))
	}
}

// unpackValues returns the number of rows that v's children have.
func (u *unpacker) unpackValues(v *column.Vector) (below int) {
	switch v.Layout {
	case column.IntLayout:
		v.Ints = u.numbers(v.Len)
	case column.FloatLayout:
		for word := range slices.Chunk(u.take(8*uint64(v.Len)), 8) {
			v.Floats = append(v.Floats, math.Float64frombits(binary.LittleEndian.Uint64(word)))
		}
	case column.DecimalLayout:
		lows := u.numbers(v.Len)
		for i, high := range u.numbers(len(lows)) {
			v.Decimals = append(v.Decimals, decimal128.New(high, uint64(lows[i])))
		}
	case column.BytesLayout, column.ListLayout:
		for _, length := range u.numbers(v.Len) {
			u.isBroken = length < 0 || length > math.MaxInt32-int64(below)
			if u.isBroken {
				return 0
			}
			below += int(length)
			v.Offsets = append(v.Offsets, int32(below))
		}
		if v.Layout == column.BytesLayout {
			v.Bytes = u.take(uint64(below))
		}
	case column.StructLayout:
		below = v.Len
	}
	return below
}

// unpackLog returns the entries in a piece of a log that has the given header.
func (t *Table) unpackLog(header, piece []byte) Entries {
	return func(visit func(*Entry) error) error {
		fields, err := parseHeader(header)
		if err != nil {
			return err
		}
		var e Entry
		for u := (unpacker{rest: piece}); len(u.rest) > 0; {
			rows := newRows(fields)
			u.unpack(rows.vectors(), -1)
			if u.isBroken {
				return ErrMalformed
			}
			for row := range rows.Len() {
				t.encodeRow(&e, &rows, row)
				if err := visit(&e); err != nil {
					return err
				}
			}
		}
		return nil
	}
}
