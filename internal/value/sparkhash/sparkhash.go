// Package sparkhash hashes values as Spark's hash and xxhash64 do. Checkpoints hold sketches made of these hashes.
package sparkhash

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Hasher hashes values as Spark does, for one goroutine.
type Hasher struct{ scratch []byte }

// Seed is the hash of no values.
const Seed = 42

// XXHash64 folds a value into the hash so far.
func (h *Hasher) XXHash64(v *column.Vector, row int, sum uint64) uint64 {
	return h.value(xxHash, v, row, sum)
}

// Murmur3 folds a value into the hash so far, which has 32 bits.
func (h *Hasher) Murmur3(v *column.Vector, row int, sum uint64) uint64 {
	return h.value(murmur3, v, row, sum)
}

// hashFunc hashes bytes. Each value is hashed with the hash so far as its seed.
type hashFunc func(data []byte, seed uint64) uint64

func (h *Hasher) value(f hashFunc, v *column.Vector, row int, sum uint64) uint64 {
	switch {
	case v.IsNull(row):
	case v.Layout == column.BytesLayout:
		sum = f(v.BytesAt(row), sum)
	case v.Layout == column.StructLayout:
		for _, child := range v.Children {
			sum = h.value(f, child, row, sum)
		}
	case v.Layout == column.ListLayout:
		for i, end := v.Span(row); i < end; i++ {
			sum = h.value(f, v.Children[0], i, sum)
		}
	default:
		h.scratch = appendHashed(h.scratch[:0], v, row)
		sum = f(h.scratch, sum)
	}
	return sum
}

// appendHashed appends the bytes of a fixed-width value as the JVM holds it.
func appendHashed(dst []byte, v *column.Vector, row int) []byte {
	const javaNaN, javaFloatNaN, longDigits = 0x7ff8000000000000, 0x7fc00000, 18
	kind := v.Type.Kind
	switch {
	case kind == schema.Float && math.IsNaN(v.Floats[row]):
		return binary.LittleEndian.AppendUint32(dst, javaFloatNaN)
	case kind == schema.Float:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(column.NormalizeFloat(v.Floats[row]))))
	case kind == schema.Double && math.IsNaN(v.Floats[row]):
		return binary.LittleEndian.AppendUint64(dst, javaNaN)
	case kind == schema.Double:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(column.NormalizeFloat(v.Floats[row])))
	case kind == schema.Decimal && v.Type.Precision <= longDigits:
		return binary.LittleEndian.AppendUint64(dst, v.Decimals[row].LowBits())
	case kind == schema.Decimal:
		// The shortest big-endian two's complement.
		dst = binary.BigEndian.AppendUint64(dst, uint64(v.Decimals[row].HighBits()))
		dst = binary.BigEndian.AppendUint64(dst, v.Decimals[row].LowBits())
		for len(dst) > 1 && dst[0] == byte(int8(dst[1])>>7) {
			dst = append(dst[:0], dst[1:]...)
		}
		return dst
	case kind == schema.Time: // Spark counts nanoseconds.
		return binary.LittleEndian.AppendUint64(dst, uint64(v.Ints[row]*1000))
	case kind <= schema.Int || kind == schema.Date || kind == schema.YearMonthInterval:
		return binary.LittleEndian.AppendUint32(dst, uint32(v.Ints[row]))
	default:
		return binary.LittleEndian.AppendUint64(dst, uint64(v.Ints[row]))
	}
}

func xxHash(data []byte, seed uint64) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(seed)
	_, _ = d.Write(data) // A hash takes any bytes.
	return d.Sum64()
}

// murmur3 is Murmur3 x86_32 but for the last one to three bytes, which Spark mixes as a word each.
func murmur3(data []byte, seed uint64) uint64 {
	h := uint32(seed)
	for rest := data; len(rest) > 0; {
		word, width := uint32(int8(rest[0])), 1
		if len(rest) >= 4 {
			word, width = binary.LittleEndian.Uint32(rest), 4
		}
		h ^= bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593
		h, rest = bits.RotateLeft32(h, 13)*5+0xe6546b64, rest[width:]
	}
	h ^= uint32(len(data))
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return uint64(h ^ h>>16)
}
