// Package operator runs a plan over chunks of columns. It does no I/O, reads no
// clock and starts no goroutine: the driver lends it all three.
//
// Each [Worker] pushes blocks through its own chain of stages. Stages that keep
// state split it into shards by the key's hash, and a turnstile lets blocks into
// each shard in source order, so results do not depend on scheduling.
//
// A batch is [Engine.Begin], [Worker.Process] for each block, [Engine.Emit] and
// [State.Save] in either order or at once, then [Engine.End]. After any error
// the state is half changed, and the engine must be discarded.
package operator

import (
	"math"
	"slices"

	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
)

// Times are microseconds since 1970. These two stand for none.
const (
	// Beginning is the watermark before any event.
	Beginning int64 = math.MinInt64
	// Never is when state closes if no watermark closes it.
	Never int64 = math.MaxInt64
)

// Options are the settings that a plan does not hold.
type Options struct {
	Workers int
	// Meaning names the aggregates in state files.
	Meaning plan.Meaning
	// MaxFuture is how far an event may be ahead of the clock, in microseconds.
	MaxFuture int64
	// EmitAfter withholds the groups that end at or before it. It may be Beginning.
	EmitAfter   int64
	MemoryLimit int64
	// Replay is set when one batch goes over history, with no watermark to free state.
	Replay *Replay
}

// Replay passes over the events that are not in [From, To).
type Replay struct{ From, To int64 }

// Batch is what the stages need to know about the batch under way.
type Batch struct {
	// Previous decides which rows are late, and Watermark which groups close.
	Previous, Watermark int64
	Now                 int64
	// Output takes the result in order, from one goroutine at a time. The columns are lent for the call.
	Output func(columns []*column.Vector, rows int) error
}

// Engine is a plan with its state.
type Engine struct {
	plan    *plan.Plan
	options Options
	batch   Batch
	workers []*Worker
	memory  memory

	dedupe   *dedupe
	grouping *grouping
	// tail takes the aggregate's rows.
	tail   stage
	output *turnstile
	joins  map[*plan.Join]*joinTable
	// turnstiles are all that a block must pass.
	turnstiles []*turnstile
}

// New returns an engine with empty state.
func New(p *plan.Plan, options Options) *Engine {
	e := &Engine{plan: p, options: options, joins: map[*plan.Join]*joinTable{}}
	e.memory.limit = options.MemoryLimit
	head := chain(p.Root)
	var tail []*plan.Node
	if at := slices.IndexFunc(head, func(n *plan.Node) bool { return n.Step == plan.Step(p.Aggregate) }); at >= 0 {
		head, tail = head[:at+1], head[at+1:]
		e.grouping = newGrouping(e, p.Aggregate, p.Mode, options.Workers)
		e.turnstiles = append(e.turnstiles, e.grouping.turnstiles...)
		w := &Worker{engine: e}
		e.tail = w.link(tail, &outputStage{engine: e})
	} else {
		e.output = newTurnstile()
		e.turnstiles = append(e.turnstiles, e.output)
	}
	if p.Dedupe != nil {
		e.dedupe = newDedupe(e, options.Workers)
		e.turnstiles = append(e.turnstiles, e.dedupe.turnstiles...)
	}
	for range options.Workers {
		w := &Worker{engine: e, input: newChunk(p.Width)}
		w.first = w.link(head, &outputStage{engine: e, worker: w})
		e.workers = append(e.workers, w)
	}
	return e
}

// chain lists the steps between the scan and root, in the order that rows take.
func chain(root *plan.Node) (nodes []*plan.Node) {
	for node := root; node.Input != nil; node = node.Input {
		nodes = append(nodes, node)
	}
	slices.Reverse(nodes)
	return nodes
}

// Workers returns the workers, each for one goroutine.
func (e *Engine) Workers() []*Worker { return e.workers }

// Begin starts a batch, whose blocks are numbered from 0.
func (e *Engine) Begin(batch Batch) {
	e.batch = batch
	for _, t := range e.turnstiles {
		t.reset()
	}
	if e.grouping != nil {
		e.grouping.store.begin()
	}
}

// Abort releases the workers that wait for a block that will not come.
func (e *Engine) Abort() {
	for _, t := range e.turnstiles {
		t.abort()
	}
}

// Emit writes the aggregate's rows for the batch, after its last block.
func (e *Engine) Emit() error {
	if e.grouping == nil {
		return nil
	}
	return e.grouping.emit(e.tail)
}

// End frees what the batch's watermark has closed, and forgets what changed.
func (e *Engine) End() {
	for _, state := range e.States() {
		state.store.end(e.batch.Watermark)
	}
}

// Open describes the groups that a later watermark will close.
type Open struct {
	// FirstEnd and LastEnd are Never and Beginning if there are none.
	FirstEnd, LastEnd int64
	// FirstSession is the earliest start of a session, or nil.
	FirstSession *int64
}

var noneOpen = Open{FirstEnd: Never, LastEnd: Beginning}

// OpenWindows describes the groups that are open at a watermark.
func (e *Engine) OpenWindows(watermark int64) Open {
	if e.grouping == nil || !e.grouping.closes {
		return noneOpen
	}
	return e.grouping.store.open(watermark)
}

// outputStage hands the result to the driver. Without a worker it follows the aggregate.
type outputStage struct {
	engine  *Engine
	worker  *Worker
	columns []*column.Vector
}

func (s *outputStage) push(c *chunk) error {
	e := s.engine
	s.columns = s.columns[:0]
	for _, id := range e.plan.Root.Output {
		s.columns = append(s.columns, c.columns[id])
	}
	if s.worker != nil {
		if err := e.output.wait(s.worker.sequence); err != nil {
			return err
		}
	}
	return e.batch.Output(s.columns, c.rows)
}

func (*outputStage) flush() error { return nil }
