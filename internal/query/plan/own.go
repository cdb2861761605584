package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
)

// Code is what a job or its program adds to SQL, by names in lower case.
type Code struct {
	Functions  map[string]*expr.OwnFunction
	Aggregates map[string]*aggregate.Own
	Processors map[string]*Processor
}

// isAggregate reports whether a name that a query calls is an aggregate function.
func (c *Code) isAggregate(name string) bool {
	return c.Aggregates[name] != nil || c.Functions[name] == nil && aggregate.Exists(name)
}

// IsReserved reports whether a function's name gives a query its shape, so that a job cannot define it anew.
func IsReserved(name string) bool { return isWindowCall(name) || generatorFor(name) != nil }

// mostExpansions bounds the calls that one function of SQL stands for, which double with each that calls two.
const mostExpansions = 10_000

// FunctionMistakes lists what is wrong with the functions that are written in SQL. keyOf gives the place of a
// function's body in the job file. Queries may be planned only if there is none.
func (c *Catalog) FunctionMistakes(keyOf func(name string) string) (mistakes []error) {
	names, sizes := slices.Sorted(maps.Keys(c.Functions)), map[string]int{}
	for _, name := range names {
		if _, err := c.expansions(name, nil, sizes); err != nil {
			return []error{failure.Settingf(keyOf(name), "%w", err)}
		}
	}
	// Those that others call come first, so that a mistake is told once.
	slices.SortStableFunc(names, func(a, b string) int { return sizes[a] - sizes[b] })
	p := c.newPlanner(Query{})
	for _, name := range names {
		f := c.Functions[name]
		if f.Body == nil || p.failures > 0 && sizes[name] > 1 {
			continue
		}
		_, err := p.newScope(&relation{}, "a function").binder().BindBody(f)
		p.passes(keyOf(name), err)
	}
	return p.listMistakes()
}

// expansions counts a function and all that it calls of the job's own. callers are those that led to it.
func (c *Catalog) expansions(name string, callers []string, sizes map[string]int) (size int, err error) {
	f := c.Functions[name]
	switch first := slices.Index(callers, name); {
	case f == nil:
		return 0, nil
	case first >= 0:
		return 0, fmt.Errorf("the functions form a cycle: %s calls %s; SQL functions cannot recur",
			strings.Join(callers[first:], " calls "), name)
	case sizes[name] > 0:
		return sizes[name], nil
	}
	size = 1
	sql.Walk(f.Body, func(part sql.Expr) bool {
		if call, isCall := part.(*sql.Call); isCall && err == nil {
			var inner int
			inner, err = c.expansions(call.Name, append(slices.Clone(callers), name), sizes)
			size += inner
		}
		return err == nil
	})
	sizes[name] = size
	if size > mostExpansions && err == nil {
		err = errors.New("the function stands for over 10,000 calls of others, which is the limit")
	}
	return size, err
}
