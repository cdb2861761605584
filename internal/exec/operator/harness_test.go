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
}

func newHarness(t testing.TB, query string, workers int, dedupe ...string) *harness {
	watermark := &spec.Watermark{Column: "ts", Delay: new(time.Hour), MaxFuture: new(time.Hour)}
	source := plan.Source{
		Name: "source", Table: plan.Table{Data: eventFields}, Timing: spec.Timing{Watermark: watermark, Dedupe: dedupe},
	}
	catalog := &plan.Catalog{Zone: time.UTC, Sources: []plan.Source{source}}
	p, mistakes := catalog.Build(plan.Query{SQL: query, Mode: spec.Append})
	if len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	output := graph.Output{Plan: p, States: map[*plan.Node]graph.State{}}
	naming := plan.Naming{Disguise: strings.Clone, SourceID: func(string) int { return 1 }}
	for _, node := range p.Stateful {
		output.States[node] = graph.State{Schema: p.StateSchema(node, naming)}
	}
	options := operator.Options{Workers: workers, MemoryLimit: 1 << 30}
	return &harness{Engine: operator.New(graph.Build([]graph.Output{output}, nil), options), t: t}
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) begin(watermark int64) {
	output := operator.Output{Runs: true, Previous: state.Beginning, Watermark: watermark, Write: h.write}
	h.Begin(operator.Batch{Now: 1 << 55, Outputs: []operator.Output{output}})
	h.BeginSource(h.Graph().Source("source"))
	h.sequence = 0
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
	columns, records := column.NewAll(eventFields), make([]int32, len(events))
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

func (h *harness) advance() {
	for _, node := range h.Graph().Stateful() {
		_, err := h.Advance(node, func() {})
		h.must(err)
	}
}

func (h *harness) firstTable() *state.Table { return h.Tables(h.Graph().Stateful()[0])[0] }

// finish ends the batch, closes all that is open, and returns every row that was written.
func (h *harness) finish() []string {
	h.End()
	h.begin(state.Never)
	h.advance()
	return slices.Sorted(slices.Values(h.rows))
}
