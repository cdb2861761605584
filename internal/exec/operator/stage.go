package operator

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
)

// stage is one worker's form of a step.
type stage interface {
	// push takes at least one row.
	push(c *chunk) error
	// flush says that the batch has no more rows. Only stages after a step that holds rows, and in lookups, hear it.
	flush() error
}

// base is what stages have in common.
type base struct {
	worker *Worker
	node   *graph.Node
	// next is nil for a stage whose rows go into state, or to the driver.
	next stage
	// inputs are the columns that arrive, and carried those of them that go on.
	inputs, carried []int
	out             chunk
	selection       []int32
}

func (w *Worker) newBase(edge *graph.Edge) base {
	node, arriving := edge.To, edge.Columns()
	return base{
		worker: w, node: node, out: newChunk(node.Plan.Width()),
		inputs: distinct(arriving), carried: common(node.Output, arriving),
	}
}

// newStage returns the stage at the end of an edge.
func (w *Worker) newStage(edge *graph.Edge) stage {
	b, node := w.newBase(edge), edge.To
	switch {
	case node.Step == nil:
		return &outputStage{base: b}
	case node.State != nil:
		own := w.engine.steps[node.Index]
		if w.isAlone {
			return &relievingStage{own.newStage(b, edge.Input), &w.engine.budget, own.shared().part}
		}
		return own.newStage(b, edge.Input)
	default:
		b.next = w.after(node)
		return newStatelessStage(b, edge.Input)
	}
}

func newStatelessStage(b base, input int) stage {
	switch step := b.node.Step.(type) {
	case *plan.Filter:
		return &filterStage{base: b, program: expr.Compile(step.Condition)}
	case *plan.Project:
		return &projectStage{base: b, columns: step.Columns, program: expr.Compile(plan.Expressions(step.Columns)...)}
	case *plan.Union:
		return newUnionStage(b, step.Columns[input])
	case *plan.Watermark:
		return &watermarkStage{base: b, step: step}
	case *plan.Generate:
		return &generateStage{base: b, step: step, program: expr.Compile(step.List)}
	case *plan.Windows:
		return &windowsStage{base: b, step: step, program: expr.Compile(step.Time)}
	case *plan.LookupJoin:
		return newLookupJoinStage(b, step)
	case *plan.Over:
		return newWholeOverStage(b, step)
	case *plan.Identify:
		return newIdentifyStage(b, step)
	case *plan.Sweep:
		return newSweepStage(b, step)
	case *plan.Sort:
		return newSortStage(b, step)
	case *plan.Limit:
		return &limitStage{base: b, limit: step.Rows}
	default:
		panic(fmt.Sprintf("no stage for %T", step))
	}
}

func newUnionStage(b base, columns []plan.Computed) *renameStage {
	s := &renameStage{next: b.next, out: b.out}
	for _, c := range columns {
		id, _ := c.Expr.ColumnID()
		s.from, s.to = append(s.from, id), append(s.to, c.ID)
	}
	return s
}

func (b *base) flush() error {
	if b.next == nil {
		return nil
	}
	return b.next.flush()
}

func (b *base) now() int64 { return b.worker.engine.batch.Now }

// waitFor returns once it is the block's turn.
func (b *base) waitFor(turn *turnstile) error {
	if b.worker.isAlone {
		return nil
	}
	return turn.wait(b.worker.sequence)
}

// leave gives up the turn if the block can bring no more rows after c. Otherwise it lasts until the block is done.
func (b *base) leave(turn *turnstile, c *chunk) {
	if !b.worker.isAlone && !c.more && !b.node.IsReachedTwice {
		turn.pass(b.worker.sequence)
	}
}

// compilePresent leaves out the nodes that are nil.
func compilePresent(nodes ...*expr.Node) *expr.Program {
	return expr.Compile(slices.DeleteFunc(nodes, func(n *expr.Node) bool { return n == nil })...)
}

// eval evaluates a program over c. Records for which it fails are rejected, and
// the chunk that comes back, which may be empty, lacks their rows.
func (b *base) eval(program *expr.Program, c *chunk) (*chunk, []*column.Vector, error) {
	for {
		results, failures := program.Eval(expr.Input{Columns: c.columns, Rows: c.rows, Now: b.now()})
		if err := program.Interruption(); err != nil {
			return nil, nil, err
		}
		if len(failures) == 0 {
			return c, results, nil
		}
		since := b.rejected()
		for _, failed := range failures {
			if err := b.reject(c, int(failed.Row), Error, failed.Err.Error()); err != nil {
				return nil, nil, err
			}
		}
		c = b.withoutRejected(c, since)
		if c.rows == 0 {
			return c, nil, nil
		}
	}
}

// withoutRejected copies c without the records that were rejected since the list had the given length.
func (b *base) withoutRejected(c *chunk, since int) *chunk {
	kept := newChunk(len(c.columns))
	kept.gather(c, b.inputs, b.unrejected(nil, c, since))
	return &kept
}

// forward passes on the given rows of c, which ascend.
func (b *base) forward(c *chunk, rows []int32) error {
	switch len(rows) {
	case 0:
		return nil
	case c.rows:
		return b.next.push(c)
	default:
		b.out.gather(c, b.carried, rows)
		return b.next.push(&b.out)
	}
}

type filterStage struct {
	base
	program *expr.Program
}

func (s *filterStage) push(c *chunk) error {
	c, results, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	condition, rows, kept := results[0], resized(s.selection, c.rows), 0
	for row, value := range condition.Ints[:c.rows] {
		// With no branch on the value, there is none to guess wrong.
		rows[kept] = int32(row)
		if !condition.IsNull(row) {
			kept += int(value & 1)
		}
	}
	s.selection = rows[:kept]
	return s.forward(c, s.selection)
}

type projectStage struct {
	base
	columns []plan.Computed
	program *expr.Program
}

func (s *projectStage) push(c *chunk) error {
	c, results, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	s.out.share(c)
	for i, computed := range s.columns {
		s.out.columns[computed.ID] = results[i]
	}
	return s.next.push(&s.out)
}

// outputStage hands an output's rows to the driver.
type outputStage struct {
	base
	columns []*column.Vector
}

func (s *outputStage) push(c *chunk) error {
	e := s.worker.engine
	s.columns = c.vectorsOf(s.columns, s.node.Output)
	turn := e.turnstiles[s.node.Index][0]
	if err := s.waitFor(turn); err != nil {
		return err
	}
	if err := s.hand(&e.batch.Outputs[s.node.Outputs[0]], c.rows); err != nil {
		return err
	}
	s.leave(turn, c)
	return nil
}

func (s *outputStage) hand(to *Output, rows int) error {
	outcome := &s.worker.outcome.Nodes[s.node.Index]
	switch {
	case s.worker.retracts && to.Delete == nil:
		return nil
	case s.worker.retracts:
		outcome.Deleted += int64(rows)
		return to.Delete(s.columns, rows)
	case s.worker.sweep != nil:
		if err := s.worker.sweep.noteWritten(s.columns, rows); err != nil {
			return err
		}
	}
	outcome.Rows += int64(rows)
	return to.Write(s.columns, rows)
}
