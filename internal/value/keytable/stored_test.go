package keytable_test

import (
	"encoding/hex"
	"testing"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/sparkhash"
)

// Checkpoints may hold keys and their hashes, so nothing here may change.
var storedKeys = []struct {
	value, key string
	// hash is the key's, and sketched is the value's in approx_count_distinct.
	hash, sketched uint64
}{
	{"CAST(NULL AS STRING)", "00", 0xc44bdff4074eecdb, 0x000000000000002a},
	{"true", "010100000000000000", 0xa048b5cb82162577, 0xa309b38455455929},
	{"-1Y", "01ffffffffffffffff", 0x53a5f4bc2fc0168c, 0x1bfdda8861c06e45},
	{"258S", "010201000000000000", 0xb58e4288a47fa5a7, 0x912f96f57e8b1495},
	{"258", "010201000000000000", 0xb58e4288a47fa5a7, 0x912f96f57e8b1495},
	{"-2L", "01feffffffffffffff", 0x0723823aa3339fbc, 0x61f9a34c796a8aa6},
	{"1.5F", "01000000000000f83f", 0x2b68e3d95bc408b8, 0x55890e6bb0f5007e},
	{"-0.0D", "010000000000000000", 0x313c2dd2ec996e80, 0xb71b47ebda15746c},
	{"double('NaN')", "01010000000000f87f", 0xe67d834ac796167d, 0xd4974f72d7833f32},
	{"1.50BD", "0196000000000000000000000000000000", 0xb592ea0f59255f75, 0xa09b281ce91690b7},
	{"-12345678901234567890.1BD", "01cb93c9d07e60b14ef9ffffffffffffff", 0xae364dedfe411f36, 0x5754285145c16664},
	{"''", "01", 0xe12ef9d2eb86ceeb, 0x98b1582b0977e704},
	{"'é'", "03c3a9", 0xcafcb53eb3b2267f, 0x1ca8e0154f1c6bb4},
	{"X'FF00'", "03ff00", 0xae6e64be200f3f51, 0x65bc5290b9c45b64},
	{"DATE '1970-01-03'", "010200000000000000", 0x04f2c58c2ededcae, 0x74da1a17516438e6},
	{"TIMESTAMP '1970-01-01 00:00:01'", "0140420f0000000000", 0x8c3a490434cad9d3, 0x547b136512fd35df},
	{"TIMESTAMP_NTZ '1970-01-01 00:00:01'", "0140420f0000000000", 0x8c3a490434cad9d3, 0x547b136512fd35df},
	{"INTERVAL 1 SECOND", "0140420f0000000000", 0x8c3a490434cad9d3, 0x547b136512fd35df},
	{"INTERVAL 1 YEAR", "010c00000000000000", 0x28c0fe84492c1c5b, 0x01026b83676d0a07},
	{"array('a', NULL)", "03026100", 0x27a7f3a074fb3026, 0x88e4fe59adf7b0cc},
	{"map('a', 'b')", "0202610262", 0x4fb44280993d4c27, 0x88e4fe59adf7b0cc},
	{"struct('a', array(''))", "0102610201", 0xa1c68947b77160b5, 0xf414c02731b1acf5},
}

func TestKeysAndTheirHashesAreFrozen(t *testing.T) {
	binder := expr.Binder{Functions: functions.Catalog()}
	for _, want := range storedKeys {
		parsed, err := sql.ParseExpr(want.value)
		if err != nil {
			t.Fatal(err)
		}
		n, err := binder.Bind(parsed)
		if err != nil {
			t.Fatal(err)
		}
		got, key := want, n.Value.AppendKey(nil, 0)
		got.key = hex.EncodeToString(key)
		got.hash = keytable.Hash(key)
		got.sketched = new(sparkhash.Hasher).XXHash64(n.Value, 0, sparkhash.Seed)
		if got != want {
			t.Errorf("got  %#v\nwant %#v", got, want)
		}
		back := column.New(n.Type)
		rest := back.AppendFromKey(key)
		if len(rest) > 0 || column.Compare(back, 0, n.Value, 0) != 0 {
			t.Errorf("%s does not come back from its key", want.value)
		}
	}
}

func TestShardsAreFrozen(t *testing.T) {
	for hash, want := range map[uint64]int{0xffffffff_00000000: 0, 0x7fffffff: 7, 0x80000000: 8, 0xffffffff: 15} {
		if got := keytable.Shard(hash, 16); got != want {
			t.Errorf("%#x is in shard %d of 16, want %d", hash, got, want)
		}
	}
}
