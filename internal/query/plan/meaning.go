package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

// Meaning says what a plan's state means, in words that a checkpoint stores.
type Meaning struct {
	Dedupe []string `json:"dedupe,omitempty"`
	// Mode and the rest are empty without an aggregate.
	Mode     string   `json:"mode,omitempty"`
	Window   string   `json:"window,omitempty"`
	ClosedBy string   `json:"closed_by,omitempty"`
	Keys     []string `json:"keys,omitempty"`
	// Aggregates follow Aggregate.Calls.
	Aggregates []AggregateMeaning `json:"aggregates,omitempty"`
}

// AggregateMeaning describes one aggregate call.
type AggregateMeaning struct {
	Call  string `json:"call"`
	State string `json:"state"`
	// Feeds names the output columns that are computed from it.
	Feeds []string `json:"feeds,omitempty"`
}

// Meaning describes the plan's state. All SQL passes through disguise, which may hide secrets.
func (p *Plan) Meaning(disguise func(string) string) Meaning {
	var m Meaning
	if p.Dedupe != nil {
		for _, key := range p.Dedupe.Keys {
			m.Dedupe = append(m.Dedupe, disguise(p.describeKey(key)))
		}
	}
	a := p.Aggregate
	if a == nil {
		return m
	}
	m.Mode = string(p.Mode)
	for _, key := range a.Keys {
		m.Keys = append(m.Keys, disguise(p.describeKey(key.Expr)))
	}
	if period := a.Period; period != nil && (period.Window != nil || period.Gap != nil) {
		m.Window = disguise(p.origins[period.ID].String())
	}
	if a.Period != nil && a.Period.Closes {
		m.ClosedBy = disguise(a.Period.Time.String())
	}
	feeds := p.feeds()
	for i, call := range a.Calls {
		m.Aggregates = append(m.Aggregates, AggregateMeaning{Call: disguise(call.Meaning()), State: call.StateType().String(), Feeds: feeds[a.CallIDs[i]]})
	}
	return m
}

// feeds names, for each column, the outputs that are computed from it.
func (p *Plan) feeds() map[int][]string {
	feeds := map[int][]string{}
	for _, output := range p.outputs {
		visited := idSet{}
		for pending := []*expr.Node{output.node}; len(pending) > 0; pending = pending[1:] {
			for _, column := range columnsIn(pending[0]) {
				if id := idOf(column); !visited[id] {
					visited[id], feeds[id] = true, append(feeds[id], strings.ToLower(output.name))
					pending = append(pending, p.origins[id])
				}
			}
		}
	}
	return feeds
}

// describeKey adds the time zone to a key that is computed from a time.
func (p *Plan) describeKey(key *expr.Node) string {
	text := key.String() + " " + key.Type.String()
	takesTime := func(n *expr.Node) bool {
		return n.Op != "field" && slices.ContainsFunc(n.Args, func(arg *expr.Node) bool { return arg.Type.Kind == schema.Timestamp })
	}
	if p.derives(key, takesTime, map[int]bool{}) {
		text += " in " + p.Zone.String()
	}
	return text
}

// derives reports whether any part of n matches, looking through computed columns.
func (p *Plan) derives(n *expr.Node, matches func(*expr.Node) bool, visited map[int]bool) (found bool) {
	expr.Walk(n, func(part *expr.Node) bool {
		found = found || matches(part)
		if id, bare := part.ColumnID(); bare && !found && !visited[id] && p.origins[id] != nil {
			visited[id] = true
			found = p.derives(p.origins[id], matches, visited)
		}
		return !found
	})
	return found
}

// Differences lists why state with the meaning old cannot serve m. Removing an aggregate or adding one is no reason.
func (m Meaning) Differences(old Meaning) (differences []string) {
	compare := func(what, before, after string) {
		if before != after {
			differences = append(differences, fmt.Sprintf("%s changed from %s to %s", what, cmp.Or(before, "none"), cmp.Or(after, "none")))
		}
	}
	compare("the dedupe keys", strings.Join(old.Dedupe, ", "), strings.Join(m.Dedupe, ", "))
	switch {
	case old.Mode == "" && m.Mode != "":
		return append(differences, "the query now has an aggregate, and had none")
	case old.Mode != "" && m.Mode == "":
		return append(differences, "the query had an aggregate, and now has none")
	}
	compare("the grouping keys", strings.Join(old.Keys, ", "), strings.Join(m.Keys, ", "))
	compare("the window", old.Window, m.Window)
	compare("output_mode", old.Mode, m.Mode)
	if len(differences) == 0 {
		compare("the event time that closes groups", old.ClosedBy, m.ClosedBy)
	}
	gone := without(old.Aggregates, m.Aggregates)
	for _, added := range without(m.Aggregates, old.Aggregates) {
		for _, removed := range gone {
			if added.Call == removed.Call {
				differences = append(differences, fmt.Sprintf("the type of the values in %s changed", added.Call))
			} else if i := slices.IndexFunc(added.Feeds, func(name string) bool { return slices.Contains(removed.Feeds, name) }); i >= 0 {
				compare("the aggregate behind "+added.Feeds[i], removed.Call, added.Call)
			}
		}
	}
	return differences
}

func without(all, others []AggregateMeaning) []AggregateMeaning {
	known := map[[2]string]bool{}
	for _, other := range others {
		known[[2]string{other.Call, other.State}] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(a AggregateMeaning) bool { return known[[2]string{a.Call, a.State}] })
}
