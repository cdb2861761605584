package operator_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/spilltest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

var eventFields = []schema.Field{
	{Name: "ts", Type: schema.Of(schema.Timestamp)},
	{Name: "k", Type: schema.Of(schema.String)},
	{Name: "v", Type: schema.Of(schema.Long)},
}

type event struct{ second, key, value int }

// harness drives an engine for one query over eventFields.
type harness struct {
	*operator.Engine
	t        testing.TB
	rows     []string
	discards bool
	sequence int64
	setup
	// previous is the last batch's watermark, and watermark that of the one under way.
	previous, watermark int64
	// counts has what each table said at its last commit.
	counts []state.Counts
}

// setup is what a harness is made from.
type setup struct {
	query   string
	mode    spec.OutputMode
	dedupe  []string
	workers int
	limit   int64
	// isOrdered says that the sink minds the order of rows.
	isOrdered bool
	files     *spilltest.Files
}

const ampleMemory = 1 << 30

func newHarness(t testing.TB, query string, workers int, dedupe ...string) *harness {
	return setup{query: query, mode: spec.Append, dedupe: dedupe, workers: workers, limit: ampleMemory}.start(t)
}

func (s setup) start(t testing.TB) *harness {
	if s.files == nil {
		s.files = spilltest.NewFiles()
	}
	watermark := &spec.Watermark{Column: "ts", Delay: new(time.Hour), MaxFuture: new(time.Hour)}
	source := plan.Source{
		Name: "source", Table: plan.Table{Data: eventFields},
		Timing: spec.Timing{Watermark: watermark, Dedupe: s.dedupe},
	}
	catalog := &plan.Catalog{Zone: time.UTC, Sources: []plan.Source{source}}
	p, mistakes := catalog.Build(plan.Query{SQL: s.query, Mode: s.mode})
	if len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	output := graph.Output{Plan: p, States: map[*plan.Node]graph.State{}, IsOrdered: s.isOrdered}
	naming := plan.Naming{Disguise: strings.Clone, SourceID: func(string) int { return 1 }}
	for _, node := range p.Stateful {
		output.States[node] = graph.State{Schema: p.StateSchema(node, naming)}
	}
	options := operator.Options{Workers: s.workers, MemoryLimit: s.limit, Storage: s.files}
	engine := operator.New(graph.Build([]graph.Output{output}, nil), options)
	return &harness{Engine: engine, t: t, setup: s, previous: state.Beginning}
}

// restarted returns one that goes on from the files of the last batch.
func (h *harness) restarted(workers int, limit int64) *harness {
	s := h.setup
	s.workers, s.limit = workers, limit
	next := s.start(h.t)
	next.rows, next.previous, next.discards = h.rows, h.previous, h.discards
	for i, node := range next.Graph().Stateful() {
		watermark := operator.Lagged(node, h.previous)
		for j, table := range h.Tables(h.Graph().Stateful()[i]) {
			h.must(next.Tables(node)[j].Open(table.Files(), watermark))
		}
		h.must(next.Part(node).Resume(watermark))
	}
	return next
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) begin(watermark int64) {
	output := operator.Output{Runs: true, Previous: h.previous, Watermark: watermark, Write: h.write}
	h.must(h.Begin(operator.Batch{Now: 1 << 55, Outputs: []operator.Output{output}}))
	h.BeginSource(h.Graph().Source("source"))
	h.sequence, h.watermark = 0, watermark
}

func (h *harness) write(columns []*column.Vector, rows int) error {
	for row := 0; row < rows && !h.discards; row++ {
		var line []byte
		for _, v := range columns {
			line = append(render.AppendJSON(line, v, row), ' ')
		}
		h.rows = append(h.rows, string(line))
	}
	return nil
}

// block returns what each scan takes of the events.
func (h *harness) block(events []event) (rows []operator.Rows) {
	columns := column.NewAll(eventFields)
	records := make([]int32, len(events))
	for i, e := range events {
		columns[0].AppendInt(int64(e.second) * 1e6)
		columns[1].AppendString(fmt.Sprint("key-", e.key))
		columns[2].AppendInt(int64(e.value))
		records[i] = int32(i)
	}
	for _, scan := range h.Graph().Source("source").Scans {
		own := operator.Rows{Records: records}
		for _, field := range scan.Fields() {
			own.Columns = append(own.Columns, columns[schema.Index(eventFields, field.Name)])
		}
		rows = append(rows, own)
	}
	return rows
}

// feeder returns a function that processes the events as one more block.
func (h *harness) feeder(events []event) func() {
	rows := h.block(events)
	return func() {
		_, err := h.Workers()[0].Process(h.sequence, rows)
		h.must(err)
		h.sequence++
	}
}

// feedAtOnce has all workers take blocks as they become free, and yield in between so that they overtake each other.
func (h *harness) feedAtOnce(blocks [][]event) {
	var claimed atomic.Int64
	var workers sync.WaitGroup
	for _, worker := range h.Workers() {
		workers.Go(func() {
			for i := claimed.Add(1) - 1; i < int64(len(blocks)); i = claimed.Add(1) - 1 {
				runtime.Gosched()
				if _, err := worker.Process(i, h.block(blocks[i])); err != nil {
					h.t.Error(err)
					h.Abort()
					return
				}
			}
		})
	}
	workers.Wait()
}

// end has the steps give out what closes, and commits them.
func (h *harness) end() {
	h.counts = nil
	for _, node := range h.Graph().Stateful() {
		_, err := h.Advance(node, func() {})
		h.must(err)
		for _, table := range h.Tables(node) {
			counts, err := table.Commit(operator.Lagged(node, h.watermark))
			h.must(err)
			h.counts = append(h.counts, counts)
		}
	}
	h.End()
	h.previous = h.watermark
}

// finish closes all that is open, and returns every row that was written.
func (h *harness) finish() []string {
	h.begin(1 << 56)
	h.end()
	return slices.Sorted(slices.Values(h.rows))
}
