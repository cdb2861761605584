package txlog

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"lakehouse.example/ingest/internal/format/parquetio"
)

// packSize is how many tombstones make a pack.
const packSize = 4096

// tombstones are the removals that a log remembers. A table that commits every second gathers a million within its
// retention, and only vacuum reads them. So all but the newest are kept packed, as a log checkpoint stores them.
type tombstones struct {
	loose *btree.Map[string, *Remove]
	// packs is shared between snapshots, so it is replaced and never changed.
	packs []*pack
}

// pack is a Parquet file in memory with the columns of a classic checkpoint, which copies it without decoding it.
type pack struct {
	parquet []byte
	// hashes, of the files' identities, are sorted.
	hashes []uint64
	// newest is the latest deletion timestamp.
	newest int64
}

var identitySeed = maphash.MakeSeed()

func (t tombstones) clone() tombstones { return tombstones{t.loose.Copy(), t.packs} }

func (t tombstones) count() int { return t.loose.Len() + packSize*len(t.packs) }

func (t tombstones) all() iter.Seq[*Remove] {
	return func(yield func(*Remove) bool) {
		for _, p := range t.packs {
			for _, removed := range p.unpack() {
				if !yield(removed) {
					return
				}
			}
		}
		values(t.loose)(yield)
	}
}

// forget drops the tombstone of a file that is added again, as RESTORE does.
func (t *tombstones) forget(id string) {
	hash := maphash.String(identitySeed, id)
	holdsIt := func(p *pack) bool {
		_, found := slices.BinarySearch(p.hashes, hash)
		return found
	}
	for i := slices.IndexFunc(t.packs, holdsIt); i >= 0; i = slices.IndexFunc(t.packs, holdsIt) {
		for _, removed := range t.packs[i].unpack() {
			t.loose.Set(removed.identity(), removed)
		}
		t.packs = slices.Concat(t.packs[:i], t.packs[i+1:])
	}
	t.loose.Delete(id)
}

// expire drops what was removed before cutoff. A pack goes whole, with its newest tombstone.
func (t *tombstones) expire(cutoff int64) {
	t.packs = slices.DeleteFunc(slices.Clone(t.packs), func(p *pack) bool { return p.newest < cutoff })
	t.loose.Copy().Scan(func(id string, removed *Remove) bool {
		if removed.DeletionTimestamp < cutoff {
			t.loose.Delete(id)
		}
		return true
	})
}

// tidy makes as many packs as the loose tombstones fill.
func (t *tombstones) tidy() {
	for t.loose.Len() >= packSize {
		removals := make([]*Remove, packSize)
		for i := range removals {
			_, removals[i], _ = t.loose.PopMin()
		}
		t.packs = append(slices.Clip(t.packs), newPack(removals))
	}
}

func newPack(removals []*Remove) *pack {
	var file bytes.Buffer
	w, err := newCheckpointWriter(&file, false, nil)
	inMemory(err)
	p := &pack{hashes: make([]uint64, len(removals))}
	for i, removed := range removals {
		inMemory(w.writeRemove(removed))
		p.hashes[i] = maphash.String(identitySeed, removed.identity())
		p.newest = max(p.newest, removed.DeletionTimestamp)
	}
	inMemory(w.close())
	slices.Sort(p.hashes)
	p.parquet = bytes.Clone(file.Bytes())
	return p
}

func (p *pack) open() *parquetio.File {
	file, err := parquetio.Open(bytes.NewReader(p.parquet), int64(len(p.parquet)))
	inMemory(err)
	return file
}

func (p *pack) unpack() []*Remove {
	removals := make([]*Remove, 0, packSize)
	for e, err := range parquetEntries(p.open()) {
		inMemory(err)
		removals = append(removals, e.Remove)
	}
	return removals
}

// inMemory takes the error of writing or reading a pack. That involves no store and no input, so it can only be a bug.
func inMemory(err error) {
	if err != nil {
		panic(err)
	}
}
