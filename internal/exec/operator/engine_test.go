package operator_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

func manyEvents(n, keys int) (events []event) {
	for i := range n {
		events = append(events, event{second: i % 100, key: i % keys, value: i})
	}
	return events
}

const (
	tumbling = "SELECT window.start, k, count(*), sum(v), avg(v), max(v) FROM source WHERE v % 3 > 0 GROUP BY " +
		"window(ts, '1 minute'), k"
	sliding  = "SELECT window.start, k, sum(v) FROM source GROUP BY window(ts, '1 minute', '25 seconds'), k"
	sessions = "SELECT session_window.start, k, sum(v) FROM source GROUP BY session_window(ts, '5 seconds'), k"
)

const (
	joined = "SELECT a.k, a.v, b.v AS w FROM source a LEFT JOIN source b " +
		"ON a.k = b.k AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL 30 SECONDS AND b.v % 2 = 0"
	ranked = "SELECT k, v, row_number() OVER (PARTITION BY window(ts, '1 minute'), k ORDER BY v % 5) AS n " +
		"FROM source QUALIFY n <= 2"
	running = "SELECT k, lag(v) OVER w, sum(v) OVER w FROM source WINDOW w AS (PARTITION BY k ORDER BY ts)"
	firsts  = "SELECT window.start, k, first(v), last(v), collect_list(v) FROM source GROUP BY window(ts, '1 " +
		"minute'), k"
	chained = "SELECT window.start, first(k), sum(n) FROM (SELECT window, k, sum(v) AS n FROM source " +
		"GROUP BY window(ts, '10 seconds'), k) GROUP BY window(window, '1 minute')"
)

// The dedupe keeps the first of each v, and many of the queries show the order in which their rows came.
func TestSeveralWorkersGiveTheRowsOfOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var blocks [][]event
	for range 40 {
		block := make([]event, random.IntN(300))
		for i := range block {
			block[i] = event{second: random.IntN(600), key: random.IntN(200), value: random.IntN(5000)}
		}
		blocks = append(blocks, block)
	}
	for _, query := range []string{tumbling, sliding, sessions, joined, ranked, running, firsts, chained} {
		for _, dedupe := range [][]string{nil, {"v"}} {
			rowsWith := func(workers int) []string {
				h := newHarness(t, query, workers, dedupe...)
				h.begin(state.Beginning)
				h.feedAtOnce(blocks)
				h.advance()
				return h.finish()
			}
			want := rowsWith(1)
			for _, workers := range []int{2, 7} {
				if diff := cmp.Diff(want, rowsWith(workers)); diff != "" || len(want) == 0 {
					t.Errorf("%s, dedupe %v (-one +%d workers):\n%.1000s", query, dedupe, workers, diff)
				}
			}
		}
	}
}

func TestAChunkOfKnownGroupsAllocatesNothing(t *testing.T) {
	for query, dedupe := range map[string][]string{
		tumbling: nil, sliding: nil, sessions: nil,
		"SELECT ts, k, v + 1 FROM source WHERE v > 9": nil, "SELECT * FROM source": {"v"},
	} {
		h := newHarness(t, query, 2, dedupe...)
		h.discards = true
		feed := h.feeder(manyEvents(4096, 1000))
		h.begin(state.Beginning)
		feed()
		if allocations := testing.AllocsPerRun(10, feed); allocations > 0 {
			t.Errorf("%s: %v allocations for each chunk", query, allocations)
		}
	}
}

func TestSavingStateCostsWhatChanged(t *testing.T) {
	for _, query := range []string{tumbling, sessions, joined, running} {
		h := newHarness(t, query, 2)
		var sizes [2]bytes.Buffer
		for i, groups := range []int{100_000, 10} {
			h.begin(state.Beginning)
			h.feeder(manyEvents(groups, groups))()
			h.advance()
			_, err := h.firstTable().Write(&sizes[i], false, state.Beginning)
			h.must(err)
			h.End()
		}
		if all, few := sizes[0].Len(), sizes[1].Len(); few*500 > all {
			t.Errorf("%s: 100,000 groups took %d bytes, and then ten of them %d", query, all, few)
		}
	}
}

// FuzzStateFile stores the state of some events. Intact, it gives the same rows; damaged, it gives an error.
func FuzzStateFile(f *testing.F) {
	const everyState = "SELECT window.start, k, count(DISTINCT v), approx_count_distinct(v), percentile_approx(v, " +
		"0.5), collect_list(v), first(v), " +
		"min(string(v)), max_by(v, ts), sum(v * 0.5) FROM source GROUP BY window(ts, '1 minute'), k"
	for kind := range uint8(4) {
		f.Add(kind, []byte("\x01\x01\x01\x04\x01\x02\x90\x02\x03"), uint16(kind)*90, []byte{0, 1, 255}[:kind])
	}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte, at uint16, damage []byte) {
		query, events := []string{everyState, tumbling, sliding, sessions}[kind%4], []event{{0, 0, 1}}
		for i := 0; i+3 <= len(data); i += 3 {
			events = append(events, event{int(data[i]), int(data[i+1] % 8), int(int8(data[i+2]))})
		}
		before, after, store := newHarness(t, query, 1+int(kind)%3), newHarness(t, query, 2), storage.NewMemory()
		before.begin(state.Beginning)
		before.feeder(events)()
		before.advance()

		ctx := storagetest.Serve(t.Context(), store)
		c, err := checkpoint.Open(ctx, "s3://c", "job")
		before.must(err)
		run, err := c.BeginRun(ctx)
		before.must(err)
		var batch checkpoint.Batch
		file, err := run.WriteState(ctx, &batch, "aggregate", func(w io.Writer) error {
			_, err := before.firstTable().Write(w, true, state.Beginning)
			return err
		})
		before.must(err)
		before.must(batch.StoreState())
		intact, err := store.Read(ctx, "c/state/"+file.Name)
		before.must(err)
		start := int(at) % len(intact)
		stored := slices.Concat(intact[:start], damage, intact[min(start+int(kind/4), len(intact)):])
		before.must(store.Put(ctx, "c/state/"+file.Name, stored))

		err = c.ReadState(ctx, file, func(r io.Reader) error { return after.firstTable().Read(r, state.Beginning) })
		if !bytes.Equal(stored, intact) {
			if !failure.IsPermanent(err) {
				t.Errorf("a damaged file gave %v", err)
			}
		} else if diff := cmp.Diff(before.finish(), after.finish()); err != nil || diff != "" {
			t.Errorf("%v (-before +after):\n%s", err, diff)
		}
	})
}
