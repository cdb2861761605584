package lsm

import (
	"bytes"
	"encoding/binary"
)

// A block holds entries of one period: the first one's expiry, the entries, where each starts, and how many they are.
// An entry is its key, or a zero for the first one's; its subkey, whose length also marks a deletion; its expiry less
// the first one's; and its value. Hashes are computed again.

// blockBytes ends a block. A larger one makes a lookup slower, and a smaller one the indexes larger.
const blockBytes = 3 << 10

type blockBuilder struct {
	bytes, starts []byte
	firstKey      []byte
	firstExpiry   int64
}

func (b *blockBuilder) isEmpty() bool { return len(b.starts) == 0 }

func (b *blockBuilder) add(e *Entry) {
	isFirst := b.isEmpty()
	if isFirst {
		b.bytes = little.AppendUint64(b.bytes[:0], uint64(e.Expiry))
		b.firstKey, b.firstExpiry = append(b.firstKey[:0], e.Key...), e.Expiry
	}
	data := b.bytes
	b.starts = little.AppendUint16(b.starts, uint16(len(data)))
	if !isFirst && len(e.Subkey) > 0 && bytes.Equal(e.Key, b.firstKey) {
		data = append(data, 0)
	} else {
		data = append(binary.AppendUvarint(data, uint64(len(e.Key))+1), e.Key...)
	}
	data = append(binary.AppendUvarint(data, uint64(len(e.Subkey))<<1|bit(e.IsDeleted)), e.Subkey...)
	b.bytes = append(binary.AppendVarint(data, e.Expiry-b.firstExpiry), e.Value...)
}

// finish returns the block, which is lent until the next add.
func (b *blockBuilder) finish() []byte {
	b.bytes = little.AppendUint16(append(b.bytes, b.starts...), uint16(len(b.starts)/2))
	b.starts = b.starts[:0]
	return b.bytes
}

type block struct {
	bytes, starts []byte
	firstKey      []byte
}

func parseBlock(piece []byte) (b block, ok bool) {
	const expiryBytes = 8
	if len(piece) < expiryBytes+2 {
		return b, false
	}
	end := len(piece) - 2
	start := end - 2*int(little.Uint16(piece[end:]))
	if start < expiryBytes || start == end {
		return b, false
	}
	p := parser{rest: piece[expiryBytes:start]}
	b = block{piece[:start], piece[start:end], p.take(p.uvarint() - 1)}
	return b, !p.isBroken
}

func (b *block) len() int { return len(b.starts) / 2 }

// read fills in all of an entry but its position.
func (b *block) read(i int, e *Entry) (ok bool) {
	start, end := int(little.Uint16(b.starts[2*i:])), len(b.bytes)
	if i+1 < b.len() {
		end = int(little.Uint16(b.starts[2*i+2:]))
	}
	if start > end || end > len(b.bytes) {
		return false
	}
	p := parser{rest: b.bytes[start:end]}
	e.Key = b.firstKey
	if length := p.uvarint(); length > 0 {
		e.Key = p.take(length - 1)
	}
	length := p.uvarint()
	e.Subkey, e.IsDeleted = p.take(length>>1), length&1 == 1
	e.Expiry = int64(little.Uint64(b.bytes)) + p.varint()
	e.Value = p.rest
	return !p.isBroken
}
