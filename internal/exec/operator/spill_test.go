package operator_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/spec"
)

var seeds = flag.Uint64("seeds", 1, "how many streams to run through each query that spills")

const everyState = "count(DISTINCT v % 50), sum(DISTINCT v % 9), try_sum(DISTINCT v % 9), approx_count_distinct(v), " +
	"percentile_approx(v, 0.5), collect_list(v), collect_set(v % 4), first(v), min(string(v)), max_by(v, ts), " +
	"sum(v * 0.5), sum(v / 7)"

func groupedBy(period, keys string) string {
	return fmt.Sprintf("SELECT %s, %s FROM source GROUP BY %s", keys, everyState, period)
}

func joinedBy(kind string) string {
	return "SELECT a.* FROM source a " + kind + " JOIN source b " +
		"ON a.k = b.k AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL 40 SECONDS AND b.v % 2 = 0"
}

var spillingSetups = []setup{
	{query: groupedBy("window(ts, '1 minute'), k", "window, k")},
	{query: groupedBy("window(ts, '1 minute'), k", "window, k"), mode: spec.Update},
	{query: groupedBy("window(ts, '1 minute', '25 seconds'), k", "window, k")},
	{query: groupedBy("window(ts, '1 minute', '25 seconds'), k", "window, k"), mode: spec.Update},
	{query: groupedBy("window(ts, '2 minutes', '1 minute'), k", "window, k"), mode: spec.Complete},
	{query: groupedBy("ts", "ts")},
	{query: groupedBy("k", "k"), mode: spec.Update},
	{query: "SELECT count(*), count(DISTINCT k, v) FROM source", mode: spec.Update},
	{query: groupedBy("session_window(ts, '9 seconds'), k", "session_window, k")},
	{query: sessions, mode: spec.Complete},
	{query: "SELECT * FROM source", dedupe: []string{"v"}},
	{query: joined},
	{query: joinedBy("INNER")},
	{query: joinedBy("SEMI")},
	{query: joinedBy("ANTI")},
	{query: running},
	{query: "SELECT k, sum(v) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL 9 SECONDS PRECEDING) FROM source"},
	{query: ranked},
	{query: chained, dedupe: []string{"v"}},
}

// outcome is all that a batch shows of itself.
type outcome struct {
	Rows          []string
	Held, Removed []int64
	Open          operator.Open
}

func (h *harness) outcome() outcome {
	o := outcome{Rows: h.rows, Open: h.Open(0, h.previous)}
	h.rows, o.Open.FirstSession = nil, nil
	if !h.isOrdered {
		slices.Sort(o.Rows)
	}
	// Files keep the rows that are outranked by those of another batch, until their window closes.
	for i := 0; i < len(h.counts) && h.query != ranked; i++ {
		o.Held = append(o.Held, h.counts[i].Held)
		o.Removed = append(o.Removed, h.counts[i].Removed)
	}
	return o
}

// One engine has all in memory. The other changes its limit and its workers at each restart.
func TestWhatHasSpilledChangesNoRowCountOrOrder(t *testing.T) {
	for i, s := range spillingSetups {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			for seed := range *seeds {
				compareWithAmpleMemory(t, s, rand.New(rand.NewPCG(seed, uint64(i))), (seed+uint64(i))%3 < 2)
			}
		})
	}
}

func compareWithAmpleMemory(t *testing.T, s setup, random *rand.Rand, isOrdered bool) {
	s.workers, s.limit, s.isOrdered = 1, ampleMemory, isOrdered
	if s.mode == "" {
		s.mode = spec.Append
	}
	want, got, rows := s.start(t), s.start(t), 0
	for batch := range 14 {
		if batch%3 == 0 {
			got = got.restarted(1+random.IntN(3), []int64{1, 40_000, 1, 200_000, ampleMemory}[batch/3])
		}
		blocks := make([][]event, random.IntN(6))
		for i := range blocks {
			for range 1 + random.IntN(150) {
				blocks[i] = append(blocks[i], event{batch*20 + random.IntN(70), random.IntN(60), random.IntN(3000)})
			}
		}
		for _, h := range []*harness{want, got} {
			h.begin(int64(batch*20-5) * 1e6)
			h.feedAtOnce(blocks)
			h.end()
		}
		rows += len(want.rows)
		if diff := cmp.Diff(want.outcome(), got.outcome()); diff != "" {
			t.Fatalf("%s, batch %d (-in memory +limit of %d):\n%.2000s", s.query, batch, got.limit, diff)
		}
	}
	if rows == 0 {
		t.Errorf("%s gave no rows", s.query)
	}
}

// Large batches at a steady pace save their short-lived entries unsorted.
func TestARestartOrASpillFindsWhatWasSavedUnsorted(t *testing.T) {
	t.Parallel()
	for _, query := range []string{tumbling, sessions, joined} {
		s := setup{query: query, mode: spec.Append, workers: 2, limit: ampleMemory, isOrdered: true}
		want := s.start(t)
		got := s.start(t)
		random := rand.New(rand.NewPCG(3, 4))
		for batch, size := range []int{7000, 7000, 7000, 7000, 7000, 40_000, 100} {
			if batch == 3 {
				got = got.restarted(2, 8<<20)
			}
			events := make([]event, size)
			for i := range events {
				events[i] = event{batch*60 + random.IntN(100), random.IntN(50_000), i}
			}
			for _, h := range []*harness{want, got} {
				h.begin(int64(batch*60-1) * 1e6)
				h.feedAtOnce(slices.Collect(slices.Chunk(events, 2000)))
				h.end()
			}
			if a, b := want.outcome(), got.outcome(); !slices.Equal(a.Rows, b.Rows) || !slices.Equal(a.Held, b.Held) {
				t.Fatalf("%s, batch %d: %d rows and %d held, want %d and %d", query, batch, len(b.Rows), b.Held,
					len(a.Rows), a.Held)
			}
		}
	}
}

func TestABatchReadsAndSavesWhatItTouches(t *testing.T) {
	t.Parallel()
	const many = 100_000
	distinct := "SELECT count(DISTINCT v) FROM source"
	for _, s := range []setup{
		{query: tumbling}, {query: sessions}, {query: joined}, {query: running},
		{query: "SELECT * FROM source", dedupe: []string{"v"}}, {query: distinct, mode: spec.Update},
		{query: "SELECT collect_list(v) FROM source GROUP BY window(ts, '1 hour')"},
	} {
		s.workers, s.limit = 2, ampleMemory
		if s.mode == "" {
			s.mode = spec.Append
		}
		h := s.start(t)
		h.discards = true
		h.begin(state.Beginning)
		h.feedAtOnce(slices.Collect(slices.Chunk(manyEvents(many, many), 4096)))
		h.end()
		// As in a job, a batch without input follows.
		h.begin(state.Beginning)
		h.end()
		all := h.files.Written.Load()
		for _, restarts := range []bool{false, true} {
			h.files.Read.Store(0)
			h.files.Written.Store(0)
			if restarts {
				h = h.restarted(2, ampleMemory)
			}
			h.begin(state.Beginning)
			h.feeder(manyEvents(10, 10))()
			h.end()
			if read, written := h.files.Read.Load(), h.files.Written.Load(); written*300 > all || read*10 > all {
				t.Errorf("%s: %d entries took %d bytes; ten more read %d and wrote %d", s.query, many, all,
					read, written)
			}
		}
	}
}
