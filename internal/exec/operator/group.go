package operator

import (
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// grouping is an aggregate's state, which all workers share.
type grouping struct {
	engine *Engine
	step   *plan.Aggregate
	mode   spec.OutputMode
	// closes says that the watermark frees groups.
	closes     bool
	store      groupStore
	turnstiles []*turnstile
	places     places
	emitter    *emitter
}

// groupStore holds groups by time bucket or by session.
type groupStore interface {
	store
	begin()
	// newFeeder returns one worker's way to add rows.
	newFeeder(w *Worker) feeder
	// emit passes on the groups that the mode writes, in order of time.
	emit(to *emitter) error
	open(watermark int64) Open
}

// feeder adds a chunk to a groupStore in two steps, of which only the second waits for other workers.
type feeder interface {
	// route decides where each row goes, and rejects what is late.
	route(c *chunk, in *groupInput) error
	// add folds in the rows of one shard. first is the place in the source of row 0.
	add(shard int, in *groupInput, first int64) error
}

// groupInput is a chunk's evaluated keys, period and arguments.
type groupInput struct {
	keys      keytable.Keys
	time, gap *column.Vector
	arguments []*column.Vector
	scratch   aggregate.Scratch
}

func newGrouping(e *Engine, step *plan.Aggregate, mode spec.OutputMode, shards int) *grouping {
	g := &grouping{engine: e, step: step, mode: mode, turnstiles: newTurnstiles(shards), places: make(places, shards)}
	g.closes = step.Period != nil && step.Period.Closes
	g.emitter = newEmitter(g)
	if step.Period != nil && step.Period.Gap != nil {
		g.store = newSessions(g)
	} else {
		g.store = newBuckets(g)
	}
	return g
}

func (g *grouping) shards() int { return len(g.turnstiles) }

func (g *grouping) shardOf(hash uint64) int { return keytable.Shard(hash, g.shards()) }

// expiry returns the watermark that frees a group whose period ends at end.
func (g *grouping) expiry(end int64) int64 {
	if !g.closes {
		return Never
	}
	return end
}

// newStates returns empty vectors for the exported state of each call.
func (g *grouping) newStates() []*column.Vector {
	states := make([]*column.Vector, len(g.step.Calls))
	for i, call := range g.step.Calls {
		states[i] = column.New(call.StateType())
	}
	return states
}

// emitted returns the range (after, upTo] of the period ends that the batch writes.
func (g *grouping) emitted() (after, upTo int64) {
	batch := &g.engine.batch
	after, upTo = g.engine.options.EmitAfter, Never
	if g.closes {
		after = max(after, batch.Previous)
	}
	if g.mode == spec.Append {
		upTo = batch.Watermark
	}
	return after, upTo
}

func (g *grouping) emit(next stage) error {
	g.emitter.next = next
	if err := g.store.emit(g.emitter); err != nil {
		return err
	}
	if err := g.emitter.flush(); err != nil {
		return err
	}
	return next.flush()
}

// groupStage is the end of a worker's chain when the plan has an aggregate.
type groupStage struct {
	base
	grouping *grouping
	program  *expr.Program
	feeder   feeder
	input    groupInput
}

func newGroupStage(b base, g *grouping) *groupStage {
	nodes := expressionsOf(g.step.Keys)
	if period := g.step.Period; period != nil {
		if nodes = append(nodes, period.Time); period.Gap != nil {
			nodes = append(nodes, period.Gap)
		}
	}
	for _, call := range g.step.Calls {
		nodes = append(nodes, call.Inputs()...)
	}
	return &groupStage{base: b, grouping: g, program: expr.Compile(nodes...), feeder: g.store.newFeeder(b.worker)}
}

func (s *groupStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	g, in := s.grouping, &s.input
	in.keys.Encode(values[:len(g.step.Keys)], c.rows)
	values = values[len(g.step.Keys):]
	if period := g.step.Period; period != nil {
		if in.time, values = values[0], values[1:]; period.Gap != nil {
			in.gap, values = values[0], values[1:]
		}
	}
	in.arguments = values
	if err := s.feeder.route(c, in); err != nil {
		return err
	}
	for shard, turn := range g.turnstiles {
		if err := turn.wait(s.worker.sequence); err != nil {
			return err
		}
		if err := s.feeder.add(shard, in, g.places[shard]); err != nil {
			return err
		}
		g.places[shard] += int64(c.rows)
		if !c.more {
			turn.pass(s.worker.sequence)
		}
	}
	return nil
}
