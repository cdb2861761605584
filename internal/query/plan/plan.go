// Package plan turns an output's SQL into a checked tree of logical steps.
//
// A plan has Spark's types and the SQL's positions, and no kernels. Columns are
// known by ids that are unique in the plan, so a step can move without
// renumbering, and a column's name is the expression that it stands for.
//
// Each output is planned alone, and a view or common table anew at each use,
// since the conditions around a use decide which rows move the watermark.
// Package graph then merges the steps that came out equal.
package plan

import (
	"iter"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// Plan is a query that is ready to run. It does not change.
type Plan struct {
	Query
	// Root's Output holds the ids of Columns, in their order.
	Root    *Node
	Columns []schema.Field
	// Types and Names describe each column by its id.
	Types []schema.Type
	Names []string
	Zone  *time.Location
	// RunsOnce is set for a query that is no job's, and has no stream.
	RunsOnce bool

	// Scans are where streams enter, and Lookups where static tables do.
	Scans, Lookups []*Scan
	// Views names those that the query reads, each after the ones that it reads itself.
	Views []string
	// Clocks are the watermarks that the query passes. Its own is the least of them.
	Clocks []*Clock
	// Stateful are the nodes that keep state between batches, inputs before their readers.
	Stateful []*Node
	// Aggregate is the last aggregate of the stream, if every row of the result comes from it.
	Aggregate *Aggregate
	Upkeep

	// isOneAggregateNetted is set where a plan has steps for signed rows only because its sink's key may change.
	isOneAggregateNetted bool
	// times are the event times that the result's rows still have.
	times []eventTime
	// outputs are the result's columns as the query wrote them.
	outputs []attribute
	// origins holds the expression behind each computed column.
	origins map[int]*expr.Node
	// windows holds the windows and sessions by the id of their column.
	windows map[int]*timeWindow
}

// Width is one more than the largest column id.
func (p *Plan) Width() int { return len(p.Types) }

// Sources names the sources that the plan reads, each once.
func (p *Plan) Sources() []string { return p.Root.Sources() }

// Clock is the watermark of a source or a view, as one output sees it.
type Clock struct {
	// Name is the source's or the view's, and Key the place of its watermark in the job file.
	Name, Key string
	IsView    bool
	Settings  *spec.Watermark
	// Sources are those whose records reach it.
	Sources []string
	// SeesAll is false if the output's conditions keep some rows from it.
	SeesAll bool

	dedupeKey string
}

// Node is a step and the rows that it works on.
type Node struct {
	Step Step
	// Inputs has none for a Scan, several for a Union, two for a StreamJoin or for a LookupJoin whose lookup
	// changes, and otherwise one.
	Inputs []*Node
	Flow   Flow
	// IsLookup says that only the changes of lookups reach the node.
	IsLookup bool
	// Output lists the columns that later steps use.
	Output []int
	// Lag is how far the step's watermark stays behind the output's, in
	// microseconds, since steps before it hold rows back for so long.
	Lag int64
	// TimesEachRow says that the rows of one record have event times of their own, so that some may be late alone.
	TimesEachRow bool
}

// Input returns the input of a node that has one.
func (n *Node) Input() *Node { return n.Inputs[0] }

// All yields the nodes of the stream up to n, inputs before their readers. It leaves out the static side of a join.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.visit(yield) }
}

func (n *Node) visit(yield func(*Node) bool) bool {
	for _, input := range n.Inputs {
		if !input.visit(yield) {
			return false
		}
	}
	return yield(n)
}

// Sources names the sources whose records reach n, each once.
func (n *Node) Sources() (names []string) {
	for node := range n.All() {
		scan, isScan := node.Step.(*Scan)
		if isScan && scan.Source != "" && !slices.Contains(names, scan.Source) {
			names = append(names, scan.Source)
		}
	}
	return names
}

// Clocks returns the watermarks that n's rows have passed.
func (n *Node) Clocks() (clocks []*Clock) {
	for node := range n.All() {
		if step, ok := node.Step.(*Watermark); ok && !slices.Contains(clocks, step.Clock) {
			clocks = append(clocks, step.Clock)
		}
	}
	return clocks
}

// ClosesState reports whether a moving watermark emits or frees anything.
func (p *Plan) ClosesState() bool { return slices.ContainsFunc(p.Stateful, (*Node).Closes) }

// Closes reports whether the watermark frees any of a stateful node's state.
func (n *Node) Closes() bool {
	switch step := n.Step.(type) {
	case *Aggregate:
		return step.Closes()
	case *StreamJoin:
		return step.IsBounded()
	case *Over:
		return step.Period != nil
	case *Current:
		return step.End != nil
	case *Process:
		return step.Time != nil
	case *Dedupe:
		return true
	default:
		return false
	}
}
