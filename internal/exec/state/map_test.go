package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"lakehouse.example/ingest/internal/testkit/spilltest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mapRun is a Map in a job of its own.
type mapRun struct {
	*Map
	t     testing.TB
	files *spilltest.Files
}

func startMap(t testing.TB, files *spilltest.Files, limit int64, stored []File) mapRun {
	part := (&Budget{Limit: limit, Storage: files}).NewPart()
	m := part.NewMap("")
	must(t, m.table.Open(stored, Beginning))
	must(t, part.Resume(Beginning))
	return mapRun{m, t, files}
}

func (r mapRun) endBatch() Counts {
	must(r.t, r.Settle())
	must(r.t, r.table.part.Flush())
	counts, err := r.table.Commit(Beginning)
	must(r.t, err)
	r.table.End(Beginning)
	must(r.t, r.table.part.Begin())
	return counts
}

// plainMap holds each key's values by subkey.
type plainMap map[string]map[string]string

func (p plainMap) scan(key string, bound []byte, direction, most int) (entries []string) {
	subkeys := slices.Sorted(maps.Keys(p[key]))
	if direction == descending {
		slices.Reverse(subkeys)
	}
	for _, subkey := range subkeys {
		if len(entries) < most && (bound == nil || subkey < string(bound) == (direction == descending)) {
			entries = append(entries, subkey+"="+p[key][subkey])
		}
	}
	return entries
}

func firstOf(entries iter.Seq2[[]byte, []byte], most int) (first []string) {
	for subkey, value := range entries {
		first = append(first, fmt.Sprintf("%s=%s", subkey, value))
		if len(first) == most {
			break
		}
	}
	return first
}

func TestAMapHoldsWhatAPlainOneWould(t *testing.T) {
	for seed := range uint64(6) {
		random, want := rand.New(rand.NewPCG(seed, 3)), plainMap{}
		r := startMap(t, spilltest.NewFiles(), 1<<30, nil)
		for range 25 {
			if random.IntN(3) == 0 {
				r = startMap(t, r.files, []int64{1, 8 << 10, 64 << 10, 1 << 30}[random.IntN(4)], r.table.Files())
			}
			for range random.IntN(800) {
				r.takeRandomStep(random, want)
			}
			r.checkKeys(want)
			held := 0
			for _, entries := range want {
				held += len(entries)
			}
			if counts := r.endBatch(); counts.Held != int64(held) {
				t.Fatalf("seed %d: it counts %d entries, and has %d", seed, counts.Held, held)
			}
		}
	}
}

func (r mapRun) takeRandomStep(random *rand.Rand, want plainMap) {
	key := []string{"", "busy", "busy", fmt.Sprint(random.IntN(200))}[random.IntN(4)]
	subkey := fmt.Append(nil, random.IntN(1000))[random.IntN(2):]
	if want[key] == nil {
		want[key] = map[string]string{}
	}
	switch draw := random.IntN(100); {
	case draw < 60:
		value := bytes.Repeat([]byte{'a' + byte(draw%26)}, random.IntN(9))
		r.Put([]byte(key), subkey, value)
		want[key][string(subkey)] = string(value)
	case draw < 70:
		r.Delete([]byte(key), subkey)
		delete(want[key], string(subkey))
	case draw < 80:
		value, isHeld := want[key][string(subkey)]
		if got, found := r.Get([]byte(key), subkey); found != isHeld || string(got) != value {
			r.t.Fatalf("Get(%q, %q) = %q, %t; want %q, %t", key, subkey, got, found, value, isHeld)
		}
	case draw < 98:
		if random.IntN(3) > 0 {
			subkey = nil
		}
		r.scanAndPerhapsDelete(random, want, key, subkey)
	default:
		must(r.t, r.Settle())
	}
}

func (r mapRun) scanAndPerhapsDelete(random *rand.Rand, want plainMap, key string, bound []byte) {
	direction, scan, most := ascending, r.Ascend, 1+random.IntN(1<<random.IntN(7))
	if random.IntN(2) == 0 {
		direction, scan = descending, r.Descend
	}
	got := firstOf(scan([]byte(key), bound), most)
	if expected := want.scan(key, bound, direction, most); !slices.Equal(got, expected) {
		r.t.Fatalf("%q from %q in the direction %d has %q, want %q", key, bound, direction, got, expected)
	}
	if random.IntN(8) > 0 {
		return
	}
	for _, entry := range got {
		subkey, _, _ := bytes.Cut([]byte(entry), []byte("="))
		r.Delete([]byte(key), subkey)
		delete(want[key], string(subkey))
	}
}

func (r mapRun) checkKeys(want plainMap) {
	maps.DeleteFunc(want, func(_ string, entries map[string]string) bool { return len(entries) == 0 })
	var got []string
	for key := range r.Keys() {
		got = append(got, string(key))
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
		r.t.Fatalf("it has the keys %q, want %q", got, slices.Sorted(maps.Keys(want)))
	}
}

// Each batch takes a hundred entries off one end of a key, and adds as many to the other.
func TestAQueueThatHasSpilledDoesNotReadWhatItHasDeleted(t *testing.T) {
	const length, each, batches = 100_000, 100, 300
	for _, sign := range []int{1, -1} {
		r := startMap(t, spilltest.NewFiles(), 1<<20, nil)
		key := []byte("queue")
		subkeyOf := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(1<<30+sign*n)) }
		for n := range length {
			r.Put(key, subkeyOf(n), nil)
		}
		r.endBatch()
		scan := map[int]func(key, bound []byte) iter.Seq2[[]byte, []byte]{1: r.Ascend, -1: r.Descend}[sign]
		r.files.Read.Store(0)
		for n := range each * batches {
			if got := firstOf(scan(key, nil), 1); got[0] != string(subkeyOf(n))+"=" {
				t.Fatalf("entry %d is %q", n, got)
			}
			r.Delete(key, subkeyOf(n))
			r.Put(key, subkeyOf(length+n), nil)
			if n%each == 0 {
				r.endBatch()
			}
		}
		if read := r.files.Read.Load() / batches; !r.table.IsSpilled() || read > 100<<10 {
			t.Errorf("a batch read %d bytes", read)
		}
	}
}

func TestWhatComesAndGoesWithinABatchIsNotSaved(t *testing.T) {
	r := startMap(t, spilltest.NewFiles(), 1<<30, nil)
	r.Put([]byte("stays"), nil, nil)
	r.Put([]byte("too"), nil, nil)
	r.endBatch()
	before := r.files.Written.Load()
	r.Put([]byte("goes"), nil, nil)
	r.Delete([]byte("goes"), nil)
	r.endBatch()
	if r.files.Written.Load() != before {
		t.Errorf("%d bytes were saved", r.files.Written.Load()-before)
	}
}

func BenchmarkMap(b *testing.B) {
	for name, limit := range map[string]int64{"whole": 1 << 32, "spilled": 8 << 20} {
		b.Run(name, func(b *testing.B) {
			r := startMap(b, spilltest.NewFiles(), limit, nil)
			random := rand.New(rand.NewPCG(1, 2))
			key := make([]byte, 8)
			for n := 0; b.Loop(); n++ {
				binary.LittleEndian.PutUint64(key, random.Uint64N(1<<20))
				r.Get(key, nil)
				r.Put(key, nil, key)
				if n%50_000 == 0 {
					r.endBatch()
				}
			}
		})
	}
}
