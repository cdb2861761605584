package operator

import (
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// grouping is an aggregate.
type grouping struct {
	stepBase
	step *plan.Aggregate
	mode spec.OutputMode
	// closes says that the watermark frees groups.
	closes bool
	store  groupStore
	// table is nil for an aggregate over a lookup, which keeps no state.
	table *state.Table
	// arrivals holds, for each shard, the place in the stream of the next row, for first and last.
	arrivals []int64
	emitter  *emitter
}

// groupStore holds groups by time bucket or by session.
type groupStore interface {
	state.Store
	// addTables makes it the step's state, and returns the table of the groups.
	addTables() *state.Table
	begin()
	// newFeeder returns one stage's way to add rows.
	newFeeder(b *base) feeder
	// emit passes on the groups that the mode writes, in order of time.
	emit(to *emitter) error
	// emitSpilled is emit for groups that are in files.
	emitSpilled(to *emitter) error
	nextClose(watermark int64) int64
	lastClose() int64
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

func newGrouping(base stepBase, mode spec.OutputMode, shards int) *grouping {
	step := base.node.Step.(*plan.Aggregate)
	g := &grouping{stepBase: base, step: step, mode: mode, closes: step.Closes(), arrivals: make([]int64, shards)}
	g.turnstiles, g.emitter = newTurnstiles(shards), newEmitter(g)
	if step.HasSessions() {
		g.store = newSessions(g)
	} else {
		g.store = newBuckets(g)
	}
	if g.node.State != nil {
		g.table = g.store.addTables()
	}
	return g
}

func (g *grouping) begin() {
	if g.runs {
		g.store.begin()
	}
}

func (g *grouping) nextClose(watermark int64) int64 {
	if !g.closes {
		return state.Never
	}
	return g.store.nextClose(watermark)
}

func (g *grouping) lastClose() int64 {
	if !g.closes {
		return state.Beginning
	}
	return g.store.lastClose()
}

// firstSession returns the earliest start of a session that will close, or nil.
func (g *grouping) firstSession() *int64 {
	if s, ok := g.store.(*sessions); ok && g.closes {
		return s.firstStart()
	}
	return nil
}

func (g *grouping) isSpilled() bool { return g.table != nil && g.table.IsSpilled() }

func (g *grouping) shards() int { return len(g.turnstiles) }

func (g *grouping) shardOf(hash uint64) int { return keytable.Shard(hash, g.shards()) }

// expiry returns the watermark that frees a group whose period ends at end.
func (g *grouping) expiry(end int64) int64 {
	if !g.closes {
		return state.Never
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
	after, upTo = g.node.Withheld.EndsBy, state.Never
	if g.closes {
		after = max(after, g.previous)
	}
	if g.mode == spec.Append {
		upTo = g.watermark
	}
	return after, upTo
}

func (g *grouping) advance(next stage, settled func()) error {
	settled()
	g.emitter.next = next
	emit := g.store.emit
	if g.isSpilled() {
		emit = g.store.emitSpilled
	}
	if err := emit(g.emitter); err != nil {
		return err
	}
	return g.emitter.flush()
}

// groupStage folds a worker's rows into their groups.
type groupStage struct {
	base
	grouping *grouping
	program  *expr.Program
	feeder   feeder
	input    groupInput
}

// groupInputs lists what an aggregate evaluates: the keys, any time, any gap, and the inputs of the calls.
func groupInputs(step *plan.Aggregate) []*expr.Node {
	nodes := plan.Expressions(step.Keys)
	if step.Period != nil {
		nodes = append(nodes, step.Period.Time)
	}
	if step.HasSessions() {
		nodes = append(nodes, step.Period.Gap)
	}
	for _, call := range step.Calls {
		nodes = append(nodes, call.Inputs()...)
	}
	return nodes
}

func (g *grouping) newStage(b base, _ int) stage {
	s := &groupStage{base: b, grouping: g, program: expr.Compile(groupInputs(g.step)...)}
	s.feeder = g.store.newFeeder(&s.base)
	return s
}

func (s *groupStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	g, in := s.grouping, &s.input
	in.keys.Encode(values[:len(g.step.Keys)], c.rows)
	values = values[len(g.step.Keys):]
	if g.step.Period != nil {
		in.time, values = values[0], values[1:]
	}
	if g.step.HasSessions() {
		in.gap, values = values[0], values[1:]
	}
	in.arguments = values
	if err := s.feeder.route(c, in); err != nil {
		return err
	}
	for shard, turn := range g.turnstiles {
		if err := s.waitFor(turn); err != nil {
			return err
		}
		if err := s.feeder.add(shard, in, g.arrivals[shard]); err != nil {
			return err
		}
		g.arrivals[shard] += int64(c.rows)
		s.leave(turn, c)
	}
	return nil
}
