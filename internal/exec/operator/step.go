package operator

import (
	"fmt"

	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/schema"
)

// step is a node that keeps state. All workers share it.
type step interface {
	shared() *stepBase
	// newStage returns one worker's way into an input.
	newStage(b base, input int) stage
	begin()
	// advance passes on what the watermark closes. It may call settled once it will change its tables no more.
	// If they are spilled, they have been flushed.
	advance(next stage, settled func()) error
	// nextClose and lastClose are the watermarks at which the first and the last row that it
	// holds back are written. They are state.Never and state.Beginning if there is none.
	nextClose(watermark int64) int64
	lastClose() int64
}

// stepBase is what steps have in common.
type stepBase struct {
	engine     *Engine
	node       *graph.Node
	part       *state.Part
	turnstiles []*turnstile

	// runs is false while the step's outputs sit a batch out.
	runs bool
	// previous decides which rows are late, and watermark what closes.
	previous, watermark int64
}

func (s *stepBase) shared() *stepBase { return s }

func newStep(e *Engine, node *graph.Node) step {
	base := stepBase{engine: e, node: node, part: e.budget.NewPart()}
	base.part.ID = node.State.ID
	if own := newSignedStep(base); own != nil {
		return own
	}
	switch own := node.Step.(type) {
	case *plan.Aggregate:
		return newGrouping(base, node.Plan.Mode, e.options.Workers)
	case *plan.Dedupe:
		return newDedupe(base, own, e.options.Workers)
	case *plan.StreamJoin:
		return newStreamJoin(base, own)
	case *plan.Over:
		return newOver(base, own)
	default:
		panic(fmt.Sprintf("%T keeps no state", own))
	}
}

// addTable makes a store part of the step's state.
func (s *stepBase) addTable(store state.Store, keys []*expr.Node, layout state.Layout) *state.Table {
	layout.Fit = s.node.State.Fit
	for _, key := range keys {
		layout.KeyTypes = append(layout.KeyTypes, key.Type)
	}
	// A join lists the keys of both sides, which are alike.
	layout.Fit.Keys = layout.Fit.Keys[:min(len(keys), len(layout.Fit.Keys))]
	return s.part.NewTable(store, layout)
}

// aggregateColumns returns the columns for the states of the calls that the step's schema lists.
func (s *stepBase) aggregateColumns(calls []*aggregate.Call) (columns []state.Column) {
	for i, call := range calls {
		field := schema.Field{Name: s.node.State.Schema.Aggregates[i].Column(), Type: call.StateType()}
		columns = append(columns, state.Column{Field: field, Widen: call.WidenState})
	}
	return columns
}

// keptColumns returns the columns for kept rows, which the step's schema lists from first on.
func (s *stepBase) keptColumns(ids []int, first int) (columns []state.Column) {
	for i, id := range ids {
		field := schema.Field{Name: s.node.State.Schema.Columns[first+i].Name, Type: s.node.Plan.Types[id]}
		columns = append(columns, state.Column{Field: field})
	}
	return columns
}
