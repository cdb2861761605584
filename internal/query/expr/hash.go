package expr

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"hash/crc32"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"
	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func hashFunctions() []*function {
	return []*function{
		{signature: "md5(data BINARY) STRING", prepare: digest(md5.New), summary: "The MD5 digest in hexadecimal."},
		{signature: "sha1(data BINARY) STRING", aliases: "sha", prepare: digest(sha1.New), summary: "The SHA-1 digest in hexadecimal."},
		{signature: "sha2(data BINARY, bits INT) STRING", prepare: sha2, summary: "The SHA-2 digest of 224, 256 (or 0), 384 or 512 bits; null for other sizes."},
		{signature: "crc32(data BINARY) BIGINT", summary: "The CRC-32 checksum.",
			row: func(s *step) error { return s.putLong(int64(crc32.ChecksumIEEE(s.bytes(0)))) }},
		{signature: "hash(first, more...) INT", typing: typeHash, prepare: hashArguments(murmur3), seesNulls: true, summary: "Spark's 32-bit Murmur3 hash of the values."},
		{signature: "xxhash64(first, more...) BIGINT", typing: typeHash, prepare: hashArguments(xxHash), seesNulls: true, summary: "Spark's 64-bit xxHash of the values."},
		{signature: "uuid(seed?) STRING", syntax: "uuid()", typing: unseeded, varies: byRow, summary: "A random UUID.",
			row: func(s *step) error { return s.putString(uuid.NewString()) }},
	}
}

func (s *step) putDigest(h hash.Hash) error {
	h.Reset()
	h.Write(s.bytes(0))
	s.scratch = h.Sum(s.scratch[:0])
	return s.putAppended(hex.AppendEncode(s.out.Bytes, s.scratch))
}

func digest(newHash func() hash.Hash) func(*Node) rowFunc {
	return func(*Node) rowFunc {
		h := newHash()
		return func(s *step) error { return s.putDigest(h) }
	}
}

func sha2(*Node) rowFunc {
	bySize := map[int]hash.Hash{0: sha256.New(), 224: sha256.New224(), 256: sha256.New(), 384: sha512.New384(), 512: sha512.New()}
	return func(s *step) error {
		if h := bySize[s.int(1)]; h != nil {
			return s.putDigest(h)
		}
		return nil
	}
}

func typeHash(b *binding, n *Node) *Node {
	for _, arg := range n.Args {
		if arg.Type.Contains(schema.Map) {
			return b.failf(arg.Pos, "%s cannot take a map, whose order means nothing; use sort_array(map_entries(…))", n.Op)
		}
	}
	return n
}

// Hasher hashes values as Spark does, for one goroutine.
type Hasher struct{ scratch []byte }

const sparkSeed = 42

// XXHash64 is xxhash64 of one value.
func (h *Hasher) XXHash64(v *column.Vector, row int) uint64 {
	return h.value(xxHash, v, row, sparkSeed)
}

// hashFunc hashes bytes. Each value is hashed with the hash so far as its seed.
type hashFunc func(data []byte, seed uint64) uint64

func hashArguments(f hashFunc) func(*Node) rowFunc {
	return func(*Node) rowFunc {
		var h Hasher
		return func(s *step) error {
			sum := uint64(sparkSeed)
			for arg, v := range s.args {
				sum = h.value(f, v, s.at(arg), sum)
			}
			return s.putLong(wrap(int64(sum), s.node.Type.Kind))
		}
	}
}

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
	switch kind := v.Type.Kind; {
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
		dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(v.Decimals[row].HighBits())), v.Decimals[row].LowBits())
		for len(dst) > 1 && dst[0] == byte(int8(dst[1])>>7) {
			dst = append(dst[:0], dst[1:]...)
		}
		return dst
	case kind == schema.Boolean || bitSize(kind) <= 32:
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
