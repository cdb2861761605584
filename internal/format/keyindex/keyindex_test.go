package keyindex_test

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/format/keyindex"
)

// In these files a row's key is its position modulo distinct.
const distinct = 700_000

func key(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n%distinct)) }

// build gives an index the keys of so many rows, and returns the cache's files.
func build(t *testing.T, root string, cache *keyindex.Cache, file keyindex.File, rows int64) []string {
	t.Helper()
	builder := cache.Scanning(file)
	for scans := 1; builder == nil && scans < 10; scans++ {
		builder = cache.Scanning(file)
	}
	if builder == nil {
		t.Skip("the disk has no gigabyte to spare")
	}
	for n := range rows {
		builder.Add(key(n))
	}
	builder.Close()
	names, _ := filepath.Glob(filepath.Join(root, "*", "*"))
	return names
}

// ask returns the digests of so many keys, half of them absent, and the positions that they have.
func ask(cache *keyindex.Cache, file keyindex.File, count int64) (digests []keyindex.Digest, want []uint64) {
	for i := range count {
		n := i * 37
		digests = append(digests, cache.Digest(key(n)), cache.Digest(append(key(n), 0)))
		for ; n < file.Rows; n += distinct {
			want = append(want, uint64(n))
		}
	}
	slices.Sort(want)
	return digests, want
}

func TestEveryRowOfAKeyIsFoundInEverySegment(t *testing.T) {
	root := t.TempDir()
	cache := keyindex.New(root, "table")
	file := keyindex.File{Name: "a", Rows: 1<<20 + 500_000}
	build(t, root, cache, file, file.Rows)
	for _, count := range []int64{3, 10_000} {
		digests, want := ask(cache, file, count)
		got, ok := keyindex.New(root, "table").Find(file, digests)
		slices.Sort(got)
		if !ok || !slices.Equal(got, want) {
			t.Errorf("%d keys have %d rows, want %d", count, len(got), len(want))
		}
	}
	if _, ok := keyindex.New(root, "another table").Find(file, nil); ok {
		t.Error("another table's index was used")
	}
}

func TestADamagedIndexNeverGivesAWrongAnswer(t *testing.T) {
	root, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	cache := keyindex.New(root, "table")
	file := keyindex.File{Name: "a", Rows: 9000}
	name := build(t, root, cache, file, file.Rows)[0]
	whole, _ := os.ReadFile(name)
	digests, want := ask(cache, file, 240)
	refused := 0
	for round := range 300 {
		damaged, at := slices.Clone(whole), random.IntN(len(whole))
		switch round % 3 {
		case 0:
			damaged[at] ^= 1 << random.IntN(8)
		case 1:
			clear(damaged[at:min(at+4096, len(damaged))])
		default:
			damaged = damaged[:at]
		}
		if err := os.WriteFile(name, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		got, ok := cache.Find(file, digests)
		slices.Sort(got)
		if ok && !slices.Equal(got, want) {
			t.Fatalf("damage %d at %d gives %d rows, want %d", round%3, at, len(got), len(want))
		}
		if !ok {
			refused++
		}
	}
	if refused < 200 {
		t.Errorf("only %d were refused", refused)
	}
}

func TestAnIndexThatLacksRowsIsNotKept(t *testing.T) {
	root := t.TempDir()
	if names := build(t, root, keyindex.New(root, "table"), keyindex.File{Name: "a", Rows: 9000}, 8999); names != nil {
		t.Errorf("left %q", names)
	}
}

func TestTidyingKeepsOnlyLiveFilesAndTables(t *testing.T) {
	root := t.TempDir()
	live := keyindex.File{Name: "live", Rows: 9000}
	removed := keyindex.File{Name: "removed", Rows: 9000}
	abandoned := filepath.Dir(build(t, root, keyindex.New(root, "abandoned"), live, live.Rows)[0])
	longAgo := time.Now().AddDate(0, -1, 0)
	if err := os.Chtimes(abandoned, longAgo, longAgo); err != nil {
		t.Fatal(err)
	}
	cache := keyindex.New(root, "table")
	other := keyindex.New(root, "other")
	build(t, root, other, removed, removed.Rows)
	build(t, root, cache, removed, removed.Rows)
	build(t, root, cache, live, live.Rows)
	cache.Tidy(func() []keyindex.File { return []keyindex.File{live} })
	_, hasLive := cache.Find(live, nil)
	_, hasOther := other.Find(removed, nil)
	if names, _ := filepath.Glob(filepath.Join(root, "*", "*")); len(names) != 2 || !hasLive || !hasOther {
		t.Errorf("left %q", names)
	}
}

// FuzzIndex writes any bytes over any part of an index, which must then give the right answer or none.
func FuzzIndex(f *testing.F) {
	f.Add(uint(0), []byte{0xff})
	f.Add(uint(500), make([]byte, 64))
	f.Fuzz(func(t *testing.T, at uint, damage []byte) {
		root := t.TempDir()
		cache := keyindex.New(root, "table")
		file := keyindex.File{Name: "a", Rows: 300}
		name := build(t, root, cache, file, file.Rows)[0]
		content, _ := os.ReadFile(name)
		copy(content[at%uint(len(content)):], damage)
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
		digests, want := ask(cache, file, 8)
		got, ok := cache.Find(file, digests)
		slices.Sort(got)
		if ok && !slices.Equal(got, want) {
			t.Errorf("it gives the rows %v, want %v", got, want)
		}
	})
}
