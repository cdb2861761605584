// Package operator runs a graph over chunks of columns. It does no I/O and reads no
// clock: the driver lends it both, and the goroutines of its workers.
//
// Each [Worker] pushes blocks through its own stages. Steps that keep state are
// shared, and a turnstile lets blocks into each in source order, so results do
// not depend on scheduling. State that passes the memory limit is spilled between
// blocks, to storage that the driver also lends.
//
// A batch is [Engine.Begin]; then, for one source after another, [Engine.BeginSource] and
// [Worker.Process] for each block; then [Engine.Advance], the Commit of each table, and [Engine.End].
// After any error the state is half changed, and the engine must be discarded.
package operator

import (
	"cmp"

	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
)

// Options are the settings that a graph does not hold.
type Options struct {
	Workers int
	// MemoryLimit is what state may take, and Storage where the rest goes.
	MemoryLimit int64
	Storage     lsm.Storage
	// Replay is set when one batch goes over history, with no watermark to free state.
	Replay *Replay
}

// Replay passes over the events that are not in [From, To).
type Replay struct{ From, To int64 }

// Batch is what the stages need to know about the batch under way.
type Batch struct {
	Now int64
	// Outputs follows the graph's.
	Outputs []Output
}

// Output is one output's part in a batch.
type Output struct {
	// Runs is false for an output that sits the batch out. None of its sources may then have input.
	Runs bool
	// Previous decides which rows are late, and Watermark what closes.
	Previous, Watermark int64
	// Write takes the result in order, from one goroutine at a time. The columns are lent for the call.
	Write func(columns []*column.Vector, rows int) error
	// Delete is Write for the rows that leave the result, of which only the key counts. It may be nil.
	Delete func(columns []*column.Vector, rows int) error
	// Fetch lends take the rows that earlier batches wrote under the keys of some rows. It may be nil.
	Fetch func(keys []*column.Vector, rows int, take func(columns []*column.Vector, rows int) error) error
}

// Engine is a graph with its state.
type Engine struct {
	graph   *graph.Graph
	options Options
	batch   Batch
	budget  state.Budget
	workers []*Worker
	// tail has the stages for the rows that steps give out of their state.
	tail *Worker

	// steps and turnstiles follow the graph's nodes.
	steps      []step
	turnstiles [][]*turnstile
	// source is being read, and reached are the turnstiles that each of its blocks must pass.
	source  *graph.Source
	reached []*turnstile
	pauses  pauses
	// pinned holds the state of the steps that have advanced, which is being committed.
	pinned []*state.Part

	joins   map[*plan.LookupJoin]*joinTable
	lookups state.Account
}

// New returns an engine with empty state.
func New(g *graph.Graph, options Options) *Engine {
	e := &Engine{graph: g, options: options, joins: map[*plan.LookupJoin]*joinTable{}}
	e.budget.Limit, e.budget.Storage = options.MemoryLimit, options.Storage
	e.lookups.Part, e.pauses = e.budget.NewPart(), newPauses()
	e.steps = make([]step, len(g.Nodes))
	e.turnstiles = make([][]*turnstile, len(g.Nodes))
	for i, node := range g.Nodes {
		switch {
		case node.Step == nil:
			e.turnstiles[i] = newTurnstiles(1)
		case node.State != nil:
			e.steps[i] = newStep(e, node)
			e.turnstiles[i] = e.steps[i].shared().turnstiles
		}
	}
	for range options.Workers {
		e.workers = append(e.workers, e.newWorker())
	}
	e.tail = e.newWorker()
	e.tail.isAlone = true
	return e
}

// Graph returns what the engine runs.
func (e *Engine) Graph() *graph.Graph { return e.graph }

// Workers returns the workers, each for one goroutine.
func (e *Engine) Workers() []*Worker { return e.workers }

// Tables returns the state of a node, which may have none.
func (e *Engine) Tables(node *graph.Node) []*state.Table {
	if node.State == nil {
		return nil
	}
	return e.Part(node).Tables()
}

// Part returns all the state of a stateful node.
func (e *Engine) Part(node *graph.Node) *state.Part { return e.steps[node.Index].shared().part }

// Begin starts a batch.
func (e *Engine) Begin(batch Batch) error {
	e.batch = batch
	if err := e.budget.Relieve(); err != nil {
		return err
	}
	for _, s := range e.steps {
		if s == nil {
			continue
		}
		own := s.shared()
		output := batch.Outputs[own.node.Outputs[0]]
		own.runs = output.Runs
		own.previous = Lagged(own.node, output.Previous)
		own.watermark = Lagged(own.node, output.Watermark)
		if err := own.part.Begin(); err != nil {
			return err
		}
		s.begin()
	}
	return nil
}

// Lagged returns a node's watermark, given that of its outputs.
func Lagged(node *graph.Node, watermark int64) int64 {
	if watermark == state.Beginning || watermark == state.Never {
		return watermark
	}
	return watermark - node.Lag
}

// BeginSource starts on a source's blocks, which are numbered from 0.
func (e *Engine) BeginSource(source *graph.Source) {
	e.source = source
	e.reached = append(e.reached[:0], e.pauses.finished, e.pauses.resumed)
	e.pauses.reset()
	for i, node := range e.graph.Nodes {
		if node.Reaches(source.Name) {
			e.reached = append(e.reached, e.turnstiles[i]...)
		}
	}
	for _, t := range e.reached {
		t.reset()
	}
}

// Abort releases the workers that wait for a block that will not come.
func (e *Engine) Abort() {
	for _, t := range e.reached {
		t.abort()
	}
}

// Advance has a stateful node give out what the batch's watermark closes. Call it for each, in the graph's order, after
// the last block. It calls settled as soon as the node's tables may be committed, which may go on until End.
// The outcome is lent until the next call.
func (e *Engine) Advance(node *graph.Node, settled func()) (*Outcome, error) {
	e.tail.resetOutcome()
	s := e.steps[node.Index]
	part, isSettled := s.shared().part, false
	settle := func() {
		isSettled = true
		settled()
	}
	if err := cmp.Or(e.budget.Relieve(), part.Flush()); err != nil {
		return nil, err
	}
	part.Pin()
	e.pinned = append(e.pinned, part)
	if s.shared().runs {
		early := settle
		if part.IsSpilled() || part.MaySpillItself() {
			// Its rows may come from the files, which a commit changes.
			early = func() {}
		}
		next := e.tail.after(node)
		if err := s.advance(next, early); err != nil {
			return nil, err
		}
		if err := next.flush(); err != nil {
			return nil, err
		}
	}
	if !isSettled {
		if err := part.Flush(); err != nil {
			return nil, err
		}
		settle()
	}
	return &e.tail.outcome, nil
}

// End frees what the batch's watermark has closed, and forgets what changed.
func (e *Engine) End() {
	for _, s := range e.steps {
		if s == nil {
			continue
		}
		own := s.shared()
		for _, table := range own.part.Tables() {
			table.End(own.watermark)
		}
	}
	for _, part := range e.pinned {
		part.Unpin()
	}
	e.pinned = e.pinned[:0]
}

// Open describes the rows that an output's steps hold back, between batches.
type Open struct {
	// NextClose is the watermark at which the first of them is written, or state.Never.
	NextClose int64
	// Kind is that of the step which holds it.
	Kind string
	// FirstSession is the earliest start of a session, or nil.
	FirstSession *int64
}

// Open describes what an output holds back at its watermark.
func (e *Engine) Open(output int, watermark int64) Open {
	open := Open{NextClose: state.Never}
	for _, s := range e.stepsOf(output) {
		node := s.shared().node
		next := s.nextClose(Lagged(node, watermark))
		if next != state.Never && next+node.Lag < open.NextClose {
			open.NextClose, open.Kind = next+node.Lag, node.Kind()
		}
		if grouped, ok := s.(*grouping); ok {
			open.FirstSession = earlier(open.FirstSession, grouped.firstSession())
		}
	}
	return open
}

func earlier(a, b *int64) *int64 {
	if a == nil || b != nil && *b < *a {
		return b
	}
	return a
}

// LastClose returns the watermark at which all that an output's steps hold back is written, or state.Beginning.
// Later steps may then hold that back in turn.
func (e *Engine) LastClose(output int) int64 {
	last := state.Beginning
	for _, s := range e.stepsOf(output) {
		if own := s.lastClose(); own != state.Beginning {
			last = max(last, own+s.shared().node.Lag)
		}
	}
	return last
}

func (e *Engine) stepsOf(output int) (steps []step) {
	for i, node := range e.graph.Nodes {
		if e.steps[i] != nil && node.Feeds(output) {
			steps = append(steps, e.steps[i])
		}
	}
	return steps
}
