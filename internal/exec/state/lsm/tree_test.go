package lsm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// memory is a Storage that counts its traffic.
type memory struct {
	files         map[string][]byte
	read, written int64
	writing       sync.Mutex
}

type memoryFile struct {
	bytes.Buffer
	storage *memory
	name    string
}

func (m *memory) Create(string, bool) (Draft, error) {
	m.writing.Lock()
	defer m.writing.Unlock()
	name := fmt.Sprint(m.written, "-", len(m.files))
	m.files[name] = nil
	return &memoryFile{storage: m, name: name}, nil
}

func (m *memory) Open(file Info) Handle { return &memoryFile{storage: m, name: file.Name} }

func (f *memoryFile) Name() string { return f.name }
func (f *memoryFile) Abort()       {}
func (f *memoryFile) Close()       { delete(f.storage.files, f.name) }

func (f *memoryFile) Finish() (Handle, error) {
	f.storage.writing.Lock()
	defer f.storage.writing.Unlock()
	f.storage.files[f.name] = f.Bytes()
	f.storage.written += int64(f.Len())
	return f, nil
}

var errDamaged = errors.New("damaged")

func (f *memoryFile) Damaged(error) error { return errDamaged }

func (f *memoryFile) Read(piece []byte, offset int64, isSound func([]byte) bool) error {
	f.storage.read += int64(copy(piece, f.storage.files[f.name][offset:]))
	if !isSound(piece) {
		return errDamaged
	}
	return nil
}

func newTree(fileBytes int64) (*Tree, *memory) {
	storage := &memory{files: map[string][]byte{}}
	options := Options{Storage: storage, FileBytes: fileBytes, SortBytes: 8 << 10, FindsEntries: true, IsRevised: true}
	return Open(options, nil, Beginning), storage
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reopened goes by way of the notes, as a restart does.
func reopened(t testing.TB, tree *Tree) *Tree {
	var files []Info
	for _, f := range tree.Files() {
		info := Info{Name: f.Name, Size: f.Size, Rows: f.Rows, Expiry: f.Expiry}
		_, err := info.ReadNote(f.Note())
		must(t, err)
		files = append(files, info)
	}
	next := Open(tree.Options, files, tree.freed)
	next.Credit = tree.Credit
	return next
}

func describe(e *Entry) string {
	return fmt.Sprintf("%d %q %q %d %.20q", e.Period, e.Key, e.Subkey, e.Expiry, e.Value)
}

func collect(t testing.TB, entries Entries) (all []string) {
	must(t, entries(func(e *Entry) error {
		all = append(all, describe(e))
		return nil
	}))
	return all
}

// model is what a tree should hold.
type model map[string]*Entry

func nameOf(n *Name) string { return fmt.Sprintf("%d %q %q", n.Period, n.Key, n.Subkey) }

func (m model) list(keep func(*Entry) bool) (all []string) {
	kept := slices.DeleteFunc(slices.Collect(maps.Values(m)), func(e *Entry) bool { return e.IsDeleted || !keep(e) })
	slices.SortFunc(kept, func(a, b *Entry) int { return a.compare(&b.Name) })
	for _, e := range kept {
		all = append(all, describe(e))
	}
	return all
}

func randomName(random *rand.Rand, tree *Tree) Name {
	name := Name{Position: Position{Period: random.Int64N(3) - 1}, Key: fmt.Append(nil, random.IntN(400))}
	if random.IntN(2) == 0 {
		name.Key = []byte("a long and busy key"[:random.IntN(3)*9])
		name.Subkey = fmt.Append(nil, "a common prefix "[:random.IntN(2)*16], random.IntN(1500))
	}
	name.Hash = tree.hash(name.Key)
	return name
}

func TestATreeHoldsWhatAMapWould(t *testing.T) {
	defer func(usual int) { partBytes = usual }(partBytes)
	partBytes = 16 << 10
	for seed := range uint64(3) {
		random, want := rand.New(rand.NewPCG(seed, 1)), model{}
		tree, storage := newTree(4 << 10 << random.IntN(8))
		tree.IsUnhashed = seed == 2
		for batch := range int64(24) {
			for range random.IntN(6) {
				for range random.IntN(1 << random.IntN(12)) {
					e := &Entry{Name: randomName(random, tree), Expiry: batch*10 + random.Int64N(200)}
					if old := want[nameOf(&e.Name)]; old != nil {
						e.Expiry = max(e.Expiry, old.Expiry)
					}
					e.IsDeleted = random.IntN(4) == 0
					if !e.IsDeleted {
						e.Value = bytes.Repeat([]byte{byte(batch)}, random.IntN(1<<random.IntN(9)))
					}
					tree.Add(e)
					want[nameOf(&e.Name)] = e
				}
				must(t, errors.Join(tree.Flush(), tree.MergeFresh()))
				tree.KeepIndexes(random.Int64N(8 << 10))
			}
			checkSearches(t, tree, want, random)
			if random.IntN(3) == 0 {
				logSome(t, tree, want, random, batch*10)
			}
			checkEndOfBatch(t, tree, want, batch*10)
			if len(storage.files) != len(tree.Files()) {
				t.Fatalf("%d files are open, and the tree has %d", len(storage.files), len(tree.Files()))
			}
			if random.IntN(4) == 0 {
				tree = reopened(t, tree)
			}
		}
	}
}

func unpackJSON(_, piece []byte) Entries {
	return func(visit func(*Entry) error) error {
		for entries := json.NewDecoder(bytes.NewReader(piece)); entries.More(); {
			var e Entry
			if err := errors.Join(entries.Decode(&e), visit(&e)); err != nil {
				return err
			}
		}
		return nil
	}
}

func logSome(t *testing.T, tree *Tree, want model, random *rand.Rand, watermark int64) {
	checkEndOfBatch(t, tree, want, watermark)
	tree.Unpack = unpackJSON
	for range random.IntN(500) {
		e := &Entry{Name: randomName(random, tree), Expiry: watermark + 200, Value: []byte("logged")}
		must(t, tree.Log(1, e.Expiry, func(dst []byte) []byte {
			encoded, _ := json.Marshal(e)
			return append(dst, encoded...)
		}))
		want[nameOf(&e.Name)] = e
	}
	must(t, tree.CloseLog())
	tree.Free(watermark)
	must(t, errors.Join(tree.Merge(Upkeep{IsSearched: true, Held: int64(len(want))}), tree.SortLogs()))
}

func checkEqual(t *testing.T, what string, want, got []string) {
	t.Helper()
	if !slices.Equal(want, got) {
		t.Fatalf("%s (-want +got):\n%.2000s", what, cmp.Diff(want, got))
	}
}

func checkSearches(t *testing.T, tree *Tree, want model, random *rand.Rand) {
	r, names := tree.NewReader(), make([]Name, 50)
	for i := range names {
		names[i] = randomName(random, tree)
	}
	for i, runs := range r.ProbeAll(names, OneEntry) {
		got := r.Get(&names[i], runs)
		stored := want[nameOf(&names[i])]
		isHeld := stored != nil && !stored.IsDeleted
		if (got != nil) != isHeld || isHeld && describe(got) != describe(stored) {
			t.Fatalf("Get(%s) = %v, want %v", nameOf(&names[i]), got, stored)
		}
	}
	for _, name := range names[:4] {
		runs := r.Probe(&name, WholeKey)
		r.Ascend(&name, runs)
		checkEqual(t, "ascending", want.list(func(e *Entry) bool { return e.hasKeyOf(&name) && e.compare(&name) >= 0 }),
			collect(t, r.Rest))
		r.Descend(&name, runs)
		got := collect(t, r.Rest)
		slices.Reverse(got)
		checkEqual(t, "descending", want.list(func(e *Entry) bool {
			return e.hasKeyOf(&name) && (name.Subkey == nil || e.compare(&name) < 0)
		}), got)
	}
}

func checkEndOfBatch(t *testing.T, tree *Tree, want model, watermark int64) {
	isDue := func(e *Entry) bool { return e.Expiry <= watermark }
	checkEqual(t, "due", want.list(isDue), collect(t, tree.Due(watermark)))
	maps.DeleteFunc(want, func(_ string, e *Entry) bool { return isDue(e) })
	next := Never
	all := want.list(func(e *Entry) bool {
		next = min(next, e.Expiry)
		return true
	})
	tree.Free(watermark)
	must(t, tree.Merge(Upkeep{IsSearched: true, Held: int64(len(all))}))
	checkEqual(t, "all", all, collect(t, tree.All()))
	if got, err := tree.NextDue(); got != next || err != nil {
		t.Fatalf("NextDue() = %d, %v; want %d", got, err, next)
	}
}

func TestMergesAreSpreadOverBatchesAndRewriteLittle(t *testing.T) {
	const fileBytes, batches, each = 256 << 10, 300, 1000
	tree, storage := newTree(fileBytes)
	var flushed, longest int64
	mostRuns := 0
	for batch := range batches {
		for i := range each {
			tree.Add(&Entry{Name: Name{Key: little.AppendUint64(nil, uint64(batch*each+i))}, Expiry: Never})
		}
		must(t, tree.Flush())
		flushed += tree.written
		before := storage.written
		tree.Free(0)
		must(t, tree.Merge(Upkeep{IsSearched: true, Held: int64(batch+1) * each}))
		longest, mostRuns = max(longest, storage.written-before), max(mostRuns, len(tree.runs))
	}
	if storage.written > 6*flushed || longest > 2*fileBytes || mostRuns > 20 {
		t.Errorf("%d bytes were flushed and %d written, %d by one batch's merges, in up to %d runs",
			flushed, storage.written, longest, mostRuns)
	}
}

// FuzzFile damages a file, and may mend the checksums, so that the damage reaches the parsers.
func FuzzFile(f *testing.F) {
	tree, storage := newTree(1 << 20)
	random := rand.New(rand.NewPCG(1, 2))
	for range 250 {
		tree.Add(&Entry{Name: randomName(random, tree), Expiry: random.Int64N(100), Value: []byte("value")})
	}
	must(f, tree.Flush())
	tree.Free(0)
	info, intact := tree.Files()[0], collect(f, tree.All())
	content := storage.files[info.Name]
	pieces := piecesOf(f, tree.runs[0].files[0])
	for i, at := range pieces {
		f.Add(uint16(at.offset)+uint16(i), []byte{0xff, 0x80, 1}, true)
		f.Add(uint16(at.offset)+uint16(at.length)-6, []byte{0xfe}, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, at uint16, damage []byte, isMended bool) {
		stored := bytes.Clone(content)
		copy(stored[int(at)%len(stored):], damage)
		for _, piece := range pieces {
			if end := piece.offset + int64(piece.length-crc32.Size); isMended {
				little.PutUint32(stored[end:], checksum(saltOf(info.Name), piece.offset, stored[piece.offset:end]))
			}
		}
		options := tree.Options
		options.Storage = &memory{files: map[string][]byte{info.Name: stored}}
		damaged, rows := Open(options, []Info{info}, 0), 0
		err := damaged.All()(func(*Entry) error { rows++; return nil })
		if !isMended && err == nil && rows != len(intact) {
			t.Errorf("read %d entries of %d without an error", rows, len(intact))
		}
		_ = damaged.Due(50)(func(*Entry) error { return nil })
		r := damaged.NewReader()
		name := Name{Position: Position{Hash: tree.hash(nil)}}
		r.Descend(&name, r.Probe(&name, WholeKey))
		_ = r.Rest(func(*Entry) error { return nil })
	})
}

func piecesOf(t testing.TB, f *file) []extent {
	pieces := []extent{{f.Size - f.footerBytes, int(f.footerBytes)}}
	for i := range f.timings.len() {
		pieces = append(pieces, f.timings.extent(i))
	}
	for segment := range f.segments.len() {
		index, err := new(indexReader).read(f, segment)
		must(t, err)
		pieces = append(pieces, f.segments.extent(segment))
		for i := range index.blocks.len() {
			pieces = append(pieces, index.blocks.extent(i))
		}
	}
	return pieces
}
