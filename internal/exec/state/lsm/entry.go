package lsm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// The first and the last of times.
const (
	Beginning int64 = math.MinInt64
	Never     int64 = math.MaxInt64
)

// Position is the part of a name that files and merges are cut by.
type Position struct {
	Period int64
	// Hash is that of the key.
	Hash uint64
}

func (p Position) isBefore(o Position) bool {
	return p.Period < o.Period || p.Period == o.Period && p.Hash < o.Hash
}

// Name identifies an entry.
type Name struct {
	Position
	Key, Subkey []byte
}

func (n *Name) compare(o *Name) int {
	switch {
	case n.isBefore(o.Position):
		return -1
	case n.Position != o.Position:
		return 1
	default:
		return cmp.Or(bytes.Compare(n.Key, o.Key), bytes.Compare(n.Subkey, o.Subkey))
	}
}

func (n *Name) hasKeyOf(o *Name) bool { return n.Position == o.Position && bytes.Equal(n.Key, o.Key) }

// copy makes n equal to o in memory of its own.
func (n *Name) copy(o *Name) {
	n.Position, n.Key, n.Subkey = o.Position, append(n.Key[:0], o.Key...), append(n.Subkey[:0], o.Subkey...)
}

// Entry is a value or a deletion.
type Entry struct {
	Name
	// Expiry is the watermark that frees the entry. It is never before that of an older entry of the same name,
	// so an entry can be forgotten at its time without bringing that one back.
	Expiry    int64
	Value     []byte
	IsDeleted bool
}

// Entries visits entries, each lent for the call, until the first error.
type Entries func(visit func(*Entry) error) error

var errMalformed = errors.New("a state file is malformed")

var little = binary.LittleEndian

func appendSized(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// parser takes values off the front of bytes. Once they do not fit, it gives zeros and is broken.
type parser struct {
	rest     []byte
	isBroken bool
}

func (p *parser) uvarint() uint64 {
	if len(p.rest) > 0 && p.rest[0] < 0x80 {
		value := p.rest[0]
		p.rest = p.rest[1:]
		return uint64(value)
	}
	value, width := binary.Uvarint(p.rest)
	if width <= 0 {
		p.isBroken = true
		return 0
	}
	p.rest = p.rest[width:]
	return value
}

func (p *parser) varint() int64 {
	value := p.uvarint()
	return int64(value>>1) ^ -int64(value&1)
}

func (p *parser) take(n uint64) (taken []byte) {
	if n > uint64(len(p.rest)) {
		p.isBroken = true
		return nil
	}
	taken, p.rest = p.rest[:n:n], p.rest[n:]
	return taken
}

func (p *parser) sized() []byte { return p.take(p.uvarint()) }

func bit(isSet bool) uint64 {
	if isSet {
		return 1
	}
	return 0
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
