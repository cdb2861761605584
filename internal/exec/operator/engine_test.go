package operator_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

var eventFields = []schema.Field{
	{Name: "ts", Type: schema.Of(schema.Timestamp)}, {Name: "k", Type: schema.Of(schema.String)}, {Name: "v", Type: schema.Of(schema.Long)},
}

type event struct{ second, key, value int }

// harness drives an engine for a query that uses all of eventFields.
type harness struct {
	*operator.Engine
	t        testing.TB
	rows     []string
	sequence int64
}

func newHarness(t testing.TB, query string, workers int, dedupe ...string) *harness {
	j := &job.Job{Query: query, OutputMode: spec.Append, Timezone: time.UTC, Dedupe: dedupe, Watermark: &spec.Watermark{Column: "ts", Delay: new(time.Hour)}}
	p, err := plan.Build(j, plan.Table{Data: eventFields}, nil)
	if err != nil {
		t.Fatal(err)
	}
	options := operator.Options{Workers: workers, Meaning: p.Meaning(func(text string) string { return text }), EmitAfter: operator.Beginning, MemoryLimit: 1 << 30}
	return &harness{Engine: operator.New(p, options), t: t}
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) begin(watermark int64) {
	h.sequence = 0
	h.Begin(operator.Batch{Previous: operator.Beginning, Watermark: watermark, Now: 1 << 55, Output: func(columns []*column.Vector, rows int) error {
		for row := 0; row < rows && watermark == operator.Never; row++ {
			var line []byte
			for _, v := range columns {
				line = append(render.AppendJSON(line, v, row), ' ')
			}
			h.rows = append(h.rows, string(line))
		}
		return nil
	}})
}

// feeder returns a function that processes the events as one more block.
func (h *harness) feeder(events []event) func() {
	columns, records := column.NewAll(eventFields), make([]int32, len(events))
	for i, e := range events {
		columns[0].AppendInt(int64(e.second) * 1e6)
		columns[1].AppendString(fmt.Sprint("key-", e.key))
		columns[2].AppendInt(int64(e.value))
		records[i] = int32(i)
	}
	return func() {
		_, err := h.Workers()[0].Process(h.sequence, columns, records)
		h.must(err)
		h.sequence++
	}
}

func (h *harness) finish() []string {
	h.begin(operator.Never)
	h.must(h.Emit())
	return slices.Sorted(slices.Values(h.rows))
}

func manyEvents(n, keys int) (events []event) {
	for i := range n {
		events = append(events, event{second: i % 100, key: i % keys, value: i})
	}
	return events
}

const (
	tumbling = "SELECT window.start, k, count(*), sum(v), avg(v), max(v) FROM source WHERE v % 3 > 0 GROUP BY window(ts, '1 minute'), k"
	sliding  = "SELECT window.start, k, sum(v) FROM source GROUP BY window(ts, '1 minute', '25 seconds'), k"
	sessions = "SELECT session_window.start, k, sum(v) FROM source GROUP BY session_window(ts, '5 seconds'), k"
)

func TestAChunkOfKnownGroupsAllocatesNothing(t *testing.T) {
	for query, dedupe := range map[string][]string{
		tumbling: nil, sliding: nil, sessions: nil, "SELECT ts, k, v + 1 FROM source WHERE v > 9": nil, "SELECT * FROM source": {"v"},
	} {
		h := newHarness(t, query, 2, dedupe...)
		feed := h.feeder(manyEvents(4096, 1000))
		h.begin(operator.Beginning)
		if feed(); testing.AllocsPerRun(10, feed) > 0 {
			t.Errorf("%s: %v allocations for each chunk", query, testing.AllocsPerRun(10, feed))
		}
	}
}

func TestSavingStateCostsWhatChanged(t *testing.T) {
	for _, query := range []string{tumbling, sessions} {
		h := newHarness(t, query, 2)
		var sizes [2]bytes.Buffer
		for i, groups := range []int{100_000, 10} {
			h.begin(operator.Beginning)
			h.feeder(manyEvents(groups, groups))()
			_, err := h.States()[0].Save(&sizes[i], false)
			h.must(err)
			h.End()
		}
		if all, few := sizes[0].Len(), sizes[1].Len(); few*1000 > all {
			t.Errorf("%s: 100,000 groups took %d bytes, and then ten of them %d", query, all, few)
		}
	}
}

// FuzzStateFile stores the state of some events. Intact, it gives the same rows; damaged, it gives an error.
func FuzzStateFile(f *testing.F) {
	const everyState = "SELECT window.start, k, count(DISTINCT v), approx_count_distinct(v), percentile_approx(v, 0.5), collect_list(v), first(v), " +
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
		before.begin(operator.Beginning)
		before.feeder(events)()

		ctx := storagetest.Serve(t.Context(), store)
		c, err := checkpoint.Open(ctx, "s3://c", "job")
		before.must(err)
		run, err := c.BeginRun(ctx)
		before.must(err)
		var batch checkpoint.Batch
		file, err := run.WriteState(ctx, &batch, "aggregate", func(w io.Writer) error {
			_, err := before.States()[0].Save(w, true)
			return err
		})
		before.must(err)
		before.must(batch.StoreState())
		intact, err := store.Read(ctx, "c/state/"+file.Name)
		before.must(err)
		start := int(at) % len(intact)
		stored := slices.Concat(intact[:start], damage, intact[min(start+int(kind/4), len(intact)):])
		before.must(store.Put(ctx, "c/state/"+file.Name, stored))

		err = c.ReadState(ctx, file, func(r io.Reader) error { return after.States()[0].Load(r, operator.Beginning) })
		if !bytes.Equal(stored, intact) {
			if !failure.IsPermanent(err) {
				t.Errorf("a damaged file gave %v", err)
			}
		} else if diff := cmp.Diff(before.finish(), after.finish()); err != nil || diff != "" {
			t.Errorf("%v (-before +after):\n%s", err, diff)
		}
	})
}
