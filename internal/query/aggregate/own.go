package aggregate

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Own is an aggregate function that a program adds.
type Own struct {
	Name    string
	Params  []schema.Field
	Returns schema.Type
	// NewGroups returns its states for a table that has no group yet.
	NewGroups func() OwnGroups
}

// OwnGroups holds the state of an Own for each group of a table.
type OwnGroups interface {
	// Grow makes room for at least n groups.
	Grow(n int)
	// Add folds row rows[i] of the arguments into groups[i].
	Add(groups, rows []int32, args []*column.Vector)
	// Encode returns a group's state, and Merge folds one that Encode returned into a group.
	Encode(group int32) []byte
	Merge(group int32, encoded []byte) error
	// Results returns the value of each of the groups.
	Results(groups []int32) (*column.Vector, error)
}

// Bind checks a call. args and filter are the call's own, already bound.
func (o *Own) Bind(binder *expr.Binder, written *sql.Call, args []*expr.Node, filter *expr.Node) (*Call, error) {
	call := &Call{Args: args, Filter: filter, Type: o.Returns, name: "`" + o.Name + "`", distinct: written.Distinct}
	b := &binding{call, binder, written}
	if err := binder.CastToParams(written.Pos, o.Name, o.Params, args); err != nil {
		return nil, err
	}
	if written.IgnoreNulls {
		return nil, b.errorf("does not take IGNORE NULLS; it never sees a row with a null")
	}
	call.newAccumulator = func() accumulator { return &ownAccumulator{OwnGroups: o.NewGroups()} }
	return call, b.applyDistinct()
}

type ownAccumulator struct {
	OwnGroups
	groups int
	// stateBytes and states add up those that have been encoded, to estimate the memory of all.
	stateBytes, states int
	// broken is the error of a state that could not be read. No result counts after it.
	broken error
	// unreadable holds such states by their group, so that they are saved as they were.
	unreadable map[int32][]byte
}

func (a *ownAccumulator) grow(n int) {
	a.groups = max(a.groups, n)
	a.Grow(n)
}

func (a *ownAccumulator) add(groups, rows []int32, args []*column.Vector, _ int64) {
	if len(groups) == 0 {
		return
	}
	a.Add(groups, rows, args)
	a.measure(a.Encode(groups[len(groups)-1]))
}

func (a *ownAccumulator) measure(state []byte) {
	const remembered = 16
	if a.states == remembered {
		a.stateBytes, a.states = a.stateBytes/2, a.states/2
	}
	a.stateBytes, a.states = a.stateBytes+len(state), a.states+1
}

func (a *ownAccumulator) merge(groups, rows []int32, states *column.Vector) {
	for i, group := range groups {
		state := states.BytesAt(int(rows[i]))
		a.measure(state)
		if err := a.Merge(group, state); err != nil {
			if a.unreadable == nil {
				a.unreadable = map[int32][]byte{}
			}
			a.broken, a.unreadable[group] = err, slices.Clone(state)
		}
	}
}

func (*ownAccumulator) stateType() schema.Type { return schema.Of(schema.Binary) }

func (a *ownAccumulator) export(groups []int32, states *column.Vector) {
	for _, group := range groups {
		if state, isUnreadable := a.unreadable[group]; isUnreadable {
			states.AppendBytes(state)
		} else {
			states.AppendBytes(a.Encode(group))
		}
	}
}

func (a *ownAccumulator) result(groups []int32, out *column.Vector) error {
	if a.broken != nil {
		return a.broken
	}
	results, err := a.Results(groups)
	if err == nil {
		out.AppendRange(results, 0, len(groups))
	}
	return err
}

func (a *ownAccumulator) bytes() int {
	// A value in memory takes about twice its encoding, and a slot.
	const slot = 32
	return a.groups * (slot + 2*a.stateBytes/max(a.states, 1))
}
