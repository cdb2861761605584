package stream

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Aggregate is an aggregate function for a job's SQL. An [Accumulator] of any state is one.
type Aggregate interface {
	internal(name string) (*aggregate.Own, error)
}

// Accumulator defines an aggregate by a state of type S for each group, whose zero value stands for no rows.
// It works in windows, sessions and OVER, and over rows that change.
//
// Checkpoints hold S as CBOR, by the names of its fields, which must all be exported. Fields may be added and removed.
type Accumulator[S any] struct {
	// Params and Returns are as in [Function].
	Params, Returns string
	// Add folds one row of args into a state. It is not called for a row in which any of them is null.
	Add func(state *S, args arrow.RecordBatch, row int)
	// Merge folds into a state that of other rows, which it may keep.
	Merge func(state *S, other S)
	// Result appends one value to out, and leaves the state as it is. An error stops the job.
	Result func(state S, out array.Builder) error
}

func (a Accumulator[S]) internal(name string) (own *aggregate.Own, err error) {
	own = &aggregate.Own{Name: name}
	if own.Params, own.Returns, err = parseSignature(a.Params, a.Returns); err != nil {
		return nil, err
	}
	if a.Add == nil || a.Merge == nil || a.Result == nil || len(own.Params) == 0 {
		return nil, errors.New("it needs Params, Add, Merge and Result")
	}
	params := schema.ToArrow(own.Params)
	own.NewGroups = func() aggregate.OwnGroups {
		return &groups[S]{Accumulator: a, params: params, returns: own.Returns}
	}
	return own, checkState[S]()
}

// groups implements aggregate.OwnGroups.
type groups[S any] struct {
	Accumulator[S]
	params  *arrow.Schema
	returns schema.Type
	states  []S
}

func (g *groups[S]) Grow(n int) { g.states = append(g.states, make([]S, max(n-len(g.states), 0))...) }

func (g *groups[S]) Add(groups, rows []int32, lent []*column.Vector) {
	// A string that Arrow gives out points into its array, and a state may well keep it.
	args := make([]*column.Vector, len(lent))
	for i, v := range lent {
		args[i] = column.New(v.Type)
		args[i].AppendRows(v, rows)
	}
	record := column.ToRecord(g.params, args, len(rows))
	for row, group := range groups {
		g.Accumulator.Add(&g.states[group], record, row)
	}
}

func (g *groups[S]) Encode(group int32) []byte { return encodeState(g.states[group]) }

func (g *groups[S]) Merge(group int32, encoded []byte) error {
	other, err := decodeState[S](encoded)
	if err == nil {
		g.Accumulator.Merge(&g.states[group], other)
	}
	return err
}

func (g *groups[S]) Results(groups []int32) (*column.Vector, error) {
	out := array.NewBuilder(memory.DefaultAllocator, g.returns.Arrow())
	for i, group := range groups {
		if err := g.Result(g.states[group], out); err != nil {
			return nil, err
		}
		if out.Len() != i+1 {
			return nil, fmt.Errorf("its Result appended %d values, and must append one", out.Len()-i)
		}
	}
	results := column.FromArrow(g.returns, out.NewArray())
	return results, results.CheckValues()
}
