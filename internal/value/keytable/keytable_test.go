package keytable

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestATableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The second hash makes most keys collide.
	for _, hash := range []func([]byte) uint64{Hash, func(key []byte) uint64 { return Hash(key) >> 60 << 60 }} {
		var table Table
		ids := map[string]int32{}
		for range 5000 {
			key := []byte(strconv.Itoa(random.IntN(3000))[1:])
			want, known := ids[string(key)]
			found := table.Find(key, hash(key))
			if known && found != want || !known && found != -1 {
				t.Fatalf("found %q as %d", key, found)
			}
			if !known {
				want = int32(len(ids))
				ids[string(key)] = want
			}
			got := table.Intern(key, hash(key))
			if got != want || string(table.Key(got)) != string(key) {
				t.Fatalf("%q is %d, want %d", key, got, want)
			}
			if random.IntN(500) == 0 {
				table.Reserve(random.IntN(4000))
			}
		}
	}
}
