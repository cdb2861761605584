package plan

import (
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/value/schema"
)

// A refusal proposes an edit, so it must call an event time what the query can call it at that place.

// timeName is SQL for an event time, or for a window of one.
type timeName struct {
	attribute
	isWindow, isQualified bool
}

func (n timeName) column() string {
	if n.isQualified && n.table != "" {
		return schema.QuoteName(n.table) + "." + schema.QuoteName(n.name)
	}
	return schema.QuoteName(n.name)
}

// instant returns SQL of the type TIMESTAMP.
func (n timeName) instant() string {
	if n.isWindow {
		return "window_time(" + n.column() + ")"
	}
	return n.column()
}

// findTime returns the first of the names that is an event time. It prefers one that is never null.
func (p *planner) findTime(names []attribute, in timing) (best timeName, found bool) {
	for _, a := range names {
		if a.node == nil {
			continue
		}
		value, isTime := p.timeOf(in, a.node)
		if !isTime || found && value.mayBeNull {
			continue
		}
		isNamesake := func(other attribute) bool { return other != a && strings.EqualFold(other.name, a.name) }
		best = timeName{a, value.isWindow, slices.ContainsFunc(names, isNamesake)}
		found = true
		if !value.mayBeNull {
			break
		}
	}
	return best, found
}

// qualifiedTime returns an event time of one side of a join, or "" if the side selects none.
func (p *planner) qualifiedTime(names []attribute, in timing) string {
	name, found := p.findTime(names, in)
	if !found {
		return ""
	}
	name.isQualified = true
	return name.instant()
}

// timeAt returns the name of an event time in a SELECT, or else the name that it has once it is selected.
func (p *planner) timeAt(place written, in timing) timeName {
	if name, found := p.findTime(place.names, in); found {
		return name
	}
	if in.times[0].window != nil {
		return timeName{attribute: attribute{name: "window"}, isWindow: true}
	}
	return timeName{attribute: attribute{name: in.clocks[0].Settings.Column}}
}
