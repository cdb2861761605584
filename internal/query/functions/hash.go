package functions

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"hash/crc32"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/sparkhash"
)

func hashFunctions() []*expr.Function {
	return []*expr.Function{
		{Signature: "md5(data BINARY) STRING", Prepare: digest(md5.New), Summary: "The MD5 digest in hexadecimal."},
		{
			Signature: "sha1(data BINARY) STRING",
			Aliases:   "sha",
			Prepare:   digest(sha1.New),
			Summary:   "The SHA-1 digest in hexadecimal.",
		},
		{
			Signature: "sha2(data BINARY, bits INT) STRING",
			Prepare:   sha2,
			Summary:   "The SHA-2 digest of 224, 256 (or 0), 384 or 512 bits; null for other sizes.",
		},
		{
			Signature: "crc32(data BINARY) BIGINT",
			Row:       func(s *expr.Step) error { return s.PutLong(int64(crc32.ChecksumIEEE(s.Bytes(0)))) },
			Summary:   "The CRC-32 checksum.",
		},
		{
			Signature: "hash(first, more...) INT",
			Typing:    typeHash,
			Prepare:   hashArguments,
			SeesNulls: true,
			Summary:   "Spark's 32-bit Murmur3 hash of the values.",
		},
		{
			Signature: "xxhash64(first, more...) BIGINT",
			Typing:    typeHash,
			Prepare:   hashArguments,
			SeesNulls: true,
			Summary:   "Spark's 64-bit xxHash of the values.",
		},
		{
			Signature: "uuid(seed?) STRING",
			Syntax:    "uuid()",
			Typing:    unseeded,
			Varies:    expr.ByRow,
			Row:       func(s *expr.Step) error { return s.PutString(uuid.NewString()) },
			Summary:   "A random UUID.",
		},
	}
}

func putDigest(s *expr.Step, h hash.Hash) error {
	h.Reset()
	h.Write(s.Bytes(0))
	s.Scratch = h.Sum(s.Scratch[:0])
	return s.PutAppended(hex.AppendEncode(s.Out.Bytes, s.Scratch))
}

func digest(newHash func() hash.Hash) func(*expr.Node) expr.RowFunc {
	return func(*expr.Node) expr.RowFunc {
		h := newHash()
		return func(s *expr.Step) error { return putDigest(s, h) }
	}
}

func sha2(*expr.Node) expr.RowFunc {
	bySize := map[int]hash.Hash{
		0: sha256.New(), 224: sha256.New224(), 256: sha256.New(), 384: sha512.New384(), 512: sha512.New(),
	}
	return func(s *expr.Step) error {
		if h := bySize[s.Int(1)]; h != nil {
			return putDigest(s, h)
		}
		return nil
	}
}

func typeHash(b *expr.Binding, n *expr.Node) *expr.Node {
	for _, arg := range n.Args {
		if arg.Type.Contains(schema.Variant) {
			return b.Failf(arg.Pos, "%s cannot take a variant, which has many encodings; use to_json(…)", n.Op)
		} else if arg.Type.Contains(schema.Map) {
			return b.Failf(arg.Pos, "%s cannot take a map, whose order means nothing; use sort_array(map_entries(…))",
				n.Op)
		}
	}
	return n
}

// hashArguments computes xxhash64 for a BIGINT result, and otherwise hash.
func hashArguments(n *expr.Node) expr.RowFunc {
	var h sparkhash.Hasher
	kind := n.Type.Kind
	return func(s *expr.Step) error {
		sum := uint64(sparkhash.Seed)
		for arg, v := range s.Args {
			if kind == schema.Long {
				sum = h.XXHash64(v, s.At(arg), sum)
			} else {
				sum = h.Murmur3(v, s.At(arg), sum)
			}
		}
		return s.PutLong(wrap(int64(sum), kind))
	}
}
