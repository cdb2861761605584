package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

// The kinds of stateful step.
const (
	KindAggregate = "aggregate"
	KindDedupe    = "dedupe"
	KindJoin      = "join"
	KindOver      = "over"
)

// StateSchema says what a step's state holds, in words that a checkpoint stores.
type StateSchema struct {
	Kind string `json:"kind"`
	// Sources are the ids of those whose records reach the step.
	Sources []int `json:"sources"`
	// Filters is a digest of the conditions before the step. They may be edited, so it only tells like steps apart.
	Filters string `json:"filters,omitempty"`
	// Keys are expressions, each followed by its type. A join has those of its left side, and then of its right.
	Keys     []string `json:"keys,omitempty"`
	Mode     string   `json:"mode,omitempty"`
	Window   string   `json:"window,omitempty"`
	ClosedBy string   `json:"closed_by,omitempty"`
	// Rule is whatever else decides which rows a join or a window function keeps.
	Rule       string           `json:"rule,omitempty"`
	Aggregates []AggregateState `json:"aggregates,omitempty"`
	// Reads is a digest of what is computed anew for a row that is taken back. It may not be edited.
	Reads string `json:"reads,omitempty"`
	// Columns are those of the rows that are kept. A join has its left side's, and then its right's.
	Columns []KeptColumn `json:"columns,omitempty"`
}

// AggregateState describes one aggregate call.
type AggregateState struct {
	Call  string `json:"call"`
	State string `json:"state"`
	// Hashes is the type of the values whose hashes the state holds, if it does.
	Hashes string `json:"hashes,omitempty"`
	// Outputs names the output columns that are computed from it.
	Outputs []string `json:"feeds,omitempty"`
}

// Column returns the call's name in state files.
func (a AggregateState) Column() string { return a.Call + " " + a.State }

// KeptColumn is a column of the rows in a step's state. Name is the expression that it stands for.
type KeptColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Naming says how a StateSchema is written.
type Naming struct {
	// Disguise may hide secrets in SQL.
	Disguise func(string) string
	SourceID func(name string) int
}

// Kind returns the kind of a stateful node.
func (n *Node) Kind() string {
	if kind := n.signedKind(); kind != "" {
		return kind
	}
	switch n.Step.(type) {
	case *Aggregate:
		return KindAggregate
	case *Dedupe:
		return KindDedupe
	case *StreamJoin:
		return KindJoin
	default:
		return KindOver
	}
}

// StateSchema describes the state of one of the plan's Stateful nodes.
func (p *Plan) StateSchema(node *Node, naming Naming) StateSchema {
	d := describer{p, naming.Disguise}
	s := StateSchema{Kind: node.Kind(), Filters: d.filters(node), Keys: d.keys(KeysOf(node.Step))}
	reached := node
	if join, joinsLookup := node.Step.(*LookupJoin); joinsLookup {
		reached = join.Static
	}
	for _, name := range reached.Sources() {
		s.Sources = append(s.Sources, naming.SourceID(name))
	}
	if isSignedKind(s.Kind) {
		d.signed(node, &s)
		return s
	}
	switch step := node.Step.(type) {
	case *Aggregate:
		s.Mode, s.Aggregates = string(p.Mode), d.aggregates(step.Calls, step.CallIDs)
		if step.MakesWindow() {
			s.Window = d.disguise(p.origins[step.Period.ID].String())
		}
		if step.Closes() {
			s.ClosedBy = d.disguise(step.Period.Time.String())
		}
	case *StreamJoin:
		s.Rule = d.disguise(joinRule(step))
		s.Columns = d.columns(step.storedNames, slices.Concat(step.Sides[Left].Kept, step.Sides[Right].Kept))
	case *Over:
		s.Rule, s.ClosedBy = d.disguise(overRule(step)), d.disguise(step.Period.Time.String())
		s.Columns = d.columns(step.storedNames, step.Kept)
		for _, call := range step.Cumulative() {
			s.Aggregates = append(s.Aggregates, d.cumulative(call))
		}
	}
	return s
}

// KeysOf returns the keys of a stateful step, in the order of StateSchema.Keys.
func KeysOf(step Step) (keys []*expr.Node) {
	switch step := step.(type) {
	case *Aggregate:
		return Expressions(step.Keys)
	case *Dedupe:
		return step.Keys
	case *StreamJoin:
		return slices.Concat(step.Sides[Left].Keys, step.Sides[Right].Keys)
	case *Over:
		return step.Partition
	default:
		return nil
	}
}

func joinRule(join *StreamJoin) string {
	rule := joinNames[join.Kind] + " join"
	if slices.Contains(join.NullSafe, true) {
		rule += fmt.Sprint(" with equal nulls ", join.NullSafe)
	}
	return rule + ", " + describeKeeping(join)
}

func overRule(step *Over) string {
	rule := "ORDER BY " + list(step.Order)
	if step.Top != nil {
		rule += fmt.Sprintf(", up to %s %d", step.Top.Call.Name, step.Top.Rank)
	}
	if step.IsRunning {
		rule = list(step.Calls) + " " + rule
	}
	return rule
}

// describer writes the parts of a StateSchema.
type describer struct {
	*Plan
	disguise func(string) string
}

func (d describer) filters(node *Node) string {
	digest := sha256.New()
	for under := range node.All() {
		if filter, ok := under.Step.(*Filter); ok {
			fmt.Fprintln(digest, essence(d.disguise(filter.Condition.String())))
		}
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil))
}

// keys adds the time zone to a key that is computed from a time.
func (d describer) keys(keys []*expr.Node) (described []string) {
	isTime := func(arg *expr.Node) bool { return arg.Type.Kind == schema.Timestamp }
	takesTime := func(n *expr.Node) bool { return n.Op != "field" && slices.ContainsFunc(n.Args, isTime) }
	for _, key := range keys {
		text := key.String() + " " + key.Type.String()
		if d.derives(key, takesTime, idSet{}) {
			text += " in " + d.Zone.String()
		}
		described = append(described, d.disguise(text))
	}
	return described
}

// derives reports whether any part of n matches, looking through computed columns.
func (p *Plan) derives(n *expr.Node, matches func(*expr.Node) bool, visited idSet) (found bool) {
	expr.Walk(n, func(part *expr.Node) bool {
		found = found || matches(part)
		id, isColumn := part.ColumnID()
		if isColumn && !found && !visited[id] && p.origins[id] != nil {
			visited[id] = true
			found = p.derives(p.origins[id], matches, visited)
		}
		return !found
	})
	return found
}

func (d describer) columns(names []string, ids []int) (columns []KeptColumn) {
	uses := map[string]int{}
	for _, id := range ids {
		name := d.disguise(names[id])
		uses[name]++
		if uses[name] > 1 {
			name = fmt.Sprintf("%s#%d", name, uses[name])
		}
		columns = append(columns, KeptColumn{name, d.Types[id].String()})
	}
	return columns
}

func (d describer) aggregates(calls []*aggregate.Call, ids []int) (described []AggregateState) {
	outputs := d.outputsByColumn()
	for i, call := range calls {
		state := d.aggregate(call)
		state.Outputs = outputs[ids[i]]
		described = append(described, state)
	}
	return described
}

func (d describer) aggregate(call *aggregate.Call) AggregateState {
	state := AggregateState{Call: d.disguise(call.Meaning()), State: call.StateType().String()}
	if call.HoldsHashes() {
		state.Hashes = call.Args[0].Type.String()
	}
	return state
}

// cumulative tells apart the states of one aggregate whose frames end at different rows.
func (d describer) cumulative(call *OverCall) AggregateState {
	state := d.aggregate(call.Aggregate)
	if call.Frame.EndsBeforeRow() {
		state.Call += " " + call.Frame.String()
	}
	return state
}

// outputsByColumn names, for each column, the outputs that are computed from it.
func (p *Plan) outputsByColumn() map[int][]string {
	names := map[int][]string{}
	for _, output := range p.outputs {
		visited := idSet{}
		for pending := []*expr.Node{output.node}; len(pending) > 0; pending = pending[1:] {
			for _, column := range columnsIn(pending[0]) {
				id := idOf(column)
				if !visited[id] {
					visited[id], names[id] = true, append(names[id], strings.ToLower(output.name))
					pending = append(pending, p.origins[id])
				}
			}
		}
	}
	return names
}

// CountColumn returns the index of the output's column that is the count(*) of its only aggregate, or -1.
func (p *Plan) CountColumn() int {
	if p.Aggregate == nil || !p.IsSimple() {
		return -1
	}
	for i, call := range p.Aggregate.Calls {
		isCount := func(a attribute) bool { return p.isCopyOf(a.node, p.Aggregate.CallIDs[i]) }
		index := slices.IndexFunc(p.outputs, isCount)
		if index >= 0 && (call.Meaning() == "count(*)" || call.Meaning() == "count(1)") {
			return index
		}
	}
	return -1
}
