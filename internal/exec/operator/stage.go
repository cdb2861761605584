package operator

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
)

// stage is one worker's form of a step.
type stage interface {
	// push takes at least one row.
	push(c *chunk) error
	// flush says that the batch has no more rows. Only stages after an aggregate, and in lookups, hear it.
	flush() error
}

// base is what stages have in common.
type base struct {
	worker *Worker
	next   stage
	// inputs are the columns that arrive, and carried those of them that go on.
	inputs, carried []int
	out             chunk
	selection       []int32
}

// link returns the first of the stages for nodes, which lead to last.
func (w *Worker) link(nodes []*plan.Node, last stage) stage {
	for _, node := range slices.Backward(nodes) {
		last = w.newStage(node, last)
	}
	return last
}

func (w *Worker) newBase(node *plan.Node, next stage) base {
	return base{
		worker: w, next: next, out: newChunk(w.engine.plan.Width),
		inputs: distinct(node.Input.Output), carried: common(node.Output, node.Input.Output),
	}
}

func (w *Worker) newStage(node *plan.Node, next stage) stage {
	b := w.newBase(node, next)
	switch step := node.Step.(type) {
	case *plan.Filter:
		return &filterStage{base: b, program: expr.Compile(step.Condition)}
	case *plan.Project:
		return newProjectStage(b, step)
	case *plan.Watermark:
		return &watermarkStage{base: b, time: step.Time}
	case *plan.Dedupe:
		return newDedupeStage(b, step)
	case *plan.Generate:
		return &generateStage{base: b, step: step, program: expr.Compile(step.List)}
	case *plan.Windows:
		return &windowsStage{base: b, step: step, program: expr.Compile(step.Time)}
	case *plan.Join:
		return newJoinStage(b, node, step)
	case *plan.Aggregate:
		return newGroupStage(b, w.engine.grouping)
	case *plan.Sort:
		return newSortStage(b, step)
	case *plan.Limit:
		return &limitStage{base: b, limit: step.Rows}
	default:
		panic(fmt.Sprintf("no stage for %T", step))
	}
}

func (b *base) flush() error { return b.next.flush() }

func (b *base) batch() *Batch { return &b.worker.engine.batch }

// eval evaluates a program over c. Records for which it fails are rejected, and
// the chunk that comes back, which may be empty, lacks their rows.
func (b *base) eval(program *expr.Program, c *chunk) (*chunk, []*column.Vector, error) {
	for {
		results, failures := program.Eval(expr.Input{Columns: c.columns, Rows: c.rows, Now: b.batch().Now})
		if len(failures) == 0 {
			return c, results, nil
		}
		since := len(b.worker.outcome.Rejects)
		for _, failed := range failures {
			if err := b.worker.reject(c, int(failed.Row), failed.Err.Error()); err != nil {
				return nil, nil, err
			}
		}
		if c = b.withoutRejected(c, since); c.rows == 0 {
			return c, nil, nil
		}
	}
}

// withoutRejected copies c without the records that were rejected since the list had the given length.
func (b *base) withoutRejected(c *chunk, since int) *chunk {
	kept := newChunk(len(c.columns))
	kept.gather(c, b.inputs, b.worker.withoutRejected(nil, c, since))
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
	condition, rows := results[0], s.selection[:0]
	for row := range c.rows {
		if condition.IsTrue(row) {
			rows = append(rows, int32(row))
		}
	}
	s.selection = rows
	return s.forward(c, rows)
}

type projectStage struct {
	base
	columns []plan.Computed
	program *expr.Program
}

func newProjectStage(b base, step *plan.Project) *projectStage {
	return &projectStage{base: b, columns: step.Columns, program: expr.Compile(expressionsOf(step.Columns)...)}
}

func expressionsOf(columns []plan.Computed) (nodes []*expr.Node) {
	for _, computed := range columns {
		nodes = append(nodes, computed.Expr)
	}
	return nodes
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
