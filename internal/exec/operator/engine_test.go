package operator_test

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/internal/exec/state"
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
				h.end()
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
