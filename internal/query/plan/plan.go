// Package plan turns a job's SQL into a checked graph of logical steps.
//
// A plan has Spark's types and the SQL's positions, and no kernels. Columns are
// known by ids that are unique in the plan, so a step can move without
// renumbering, and a column's name is the expression that it stands for.
package plan

import (
	"time"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// Plan is a query that is ready to run. It does not change.
type Plan struct {
	// Root's Output holds the ids of Columns, in their order.
	Root    *Node
	Columns []schema.Field
	// Width is one more than the largest column id.
	Width int
	// Types holds each column's type as declared, before unused fields are pruned from the source.
	Types []schema.Type
	Mode  spec.OutputMode
	Zone  *time.Location

	// Source is where the stream enters, and Lookups where the static tables do.
	Source  *Scan
	Lookups []*Scan
	// Dedupe and Aggregate are the steps that keep state between batches, or nil.
	Dedupe    *Dedupe
	Aggregate *Aggregate

	// eventTime is the watermark's column, or nil.
	eventTime *expr.Node
	// outputs are the result's columns as the query wrote them.
	outputs []attribute
	// origins holds the expression behind each computed column.
	origins map[int]*expr.Node
	// windows holds the windows and sessions by the id of their column.
	windows map[int]*timeWindow
}

// Node is a step and the rows that it works on.
type Node struct {
	Step Step
	// Input is nil for a Scan.
	Input *Node
	// Output lists the columns that later steps use.
	Output []int
}

// Step is one of the pointer types in this file.
type Step interface {
	// expressions returns all that the step evaluates over its input, so that they can be rewritten.
	expressions() []**expr.Node
}

// Scan reads the source, or the named lookup.
type Scan struct {
	Lookup string
	// Fields are what the query uses, down to the fields of structs, and IDs their columns.
	Fields []schema.Field
	IDs    []int
}

// Watermark observes the event time, and rejects rows whose time is missing or in the future.
type Watermark struct{ Time *expr.Node }

// Dedupe drops a row whose keys were seen within the watermark's delay.
type Dedupe struct {
	Keys  []*expr.Node
	Time  *expr.Node
	Delay time.Duration
}

// Filter keeps the rows where Condition is true.
type Filter struct{ Condition *expr.Node }

// Computed is a new column and its value.
type Computed struct {
	ID   int
	Expr *expr.Node
}

// Project adds columns.
type Project struct{ Columns []Computed }

// Generate repeats a row for each element of an array or entry of a map.
type Generate struct {
	List *expr.Node
	// Outer keeps a row whose list is null or empty, with nulls.
	Outer bool
	// IDs are the new columns: the position if Positions is set, then the
	// element, the key and value, or the element's fields if Inline is set.
	IDs       []int
	Positions bool
	Inline    bool
}

// Window is a family of fixed windows, in microseconds. Offset is in [0, Slide).
type Window struct{ Length, Slide, Offset int64 }

// Windows repeats a row for each window that holds its time. An Aggregate that
// groups by the window itself needs no such step.
type Windows struct {
	Time   *expr.Node
	Window Window
	ID     int
}

// Join matches its input with the rows of a plan that reads lookups only.
type Join struct {
	// Kind is inner, left, semi or anti, with the input on the left.
	Kind   sql.JoinKind
	Static *Node
	// Keys equal StaticKeys in a match, and Condition, unless nil, is true of the pair.
	Keys, StaticKeys []*expr.Node
	Condition        *expr.Node

	// staticIDs are the columns of Static, and equalKeys gives those that equal a column of the input, by id.
	staticIDs idSet
	equalKeys []Computed
}

// Aggregate groups rows by Keys and, if there is one, by Period.
type Aggregate struct {
	Keys   []Computed
	Period *Period
	Calls  []*aggregate.Call
	// CallIDs are the columns of the calls' results.
	CallIDs []int
}

// Period is the stretch of time that a group covers. With none of Window, Gap
// and Unit, the keys name the period and Time is its end.
type Period struct {
	Time   *expr.Node
	Window *Window
	// Gap ends a session. It is a STRING or a day-time interval.
	Gap *expr.Node
	// ID is the column for a window or a session, or else the key that names the period.
	ID int
	// Unit is the calendar unit, in the job's zone, that a key cuts Time to.
	Unit *datetime.Unit
	// Closes says that the watermark frees the groups, after which their rows are late.
	Closes bool
}

// SortKey is one entry of ORDER BY.
type SortKey struct {
	Expr                   *expr.Node
	Descending, NullsFirst bool
}

// Sort orders all of a batch's rows.
type Sort struct{ Keys []SortKey }

// Limit keeps a batch's first rows.
type Limit struct{ Rows int }

func (*Scan) expressions() []**expr.Node        { return nil }
func (*Limit) expressions() []**expr.Node       { return nil }
func (w *Watermark) expressions() []**expr.Node { return []**expr.Node{&w.Time} }
func (w *Windows) expressions() []**expr.Node   { return []**expr.Node{&w.Time} }
func (f *Filter) expressions() []**expr.Node    { return []**expr.Node{&f.Condition} }
func (g *Generate) expressions() []**expr.Node  { return []**expr.Node{&g.List} }
func (d *Dedupe) expressions() []**expr.Node    { return append(addresses(d.Keys), &d.Time) }
func (p *Project) expressions() []**expr.Node   { return values(p.Columns) }

func (j *Join) expressions() []**expr.Node {
	return withOptional(append(addresses(j.Keys), addresses(j.StaticKeys)...), &j.Condition)
}

func (a *Aggregate) expressions() []**expr.Node {
	all := values(a.Keys)
	if a.Period != nil {
		all = withOptional(append(all, &a.Period.Time), &a.Period.Gap)
	}
	for _, call := range a.Calls {
		all = withOptional(append(all, addresses(call.Args)...), &call.Filter)
	}
	return all
}

func (s *Sort) expressions() (all []**expr.Node) {
	for i := range s.Keys {
		all = append(all, &s.Keys[i].Expr)
	}
	return all
}

func addresses(nodes []*expr.Node) (all []**expr.Node) {
	for i := range nodes {
		all = append(all, &nodes[i])
	}
	return all
}

func values(columns []Computed) (all []**expr.Node) {
	for i := range columns {
		all = append(all, &columns[i].Expr)
	}
	return all
}

func withOptional(all []**expr.Node, optional **expr.Node) []**expr.Node {
	if *optional == nil {
		return all
	}
	return append(all, optional)
}

// ClosesState reports whether a moving watermark emits or frees anything.
func (p *Plan) ClosesState() bool {
	return p.Dedupe != nil || p.Aggregate != nil && p.Aggregate.Period != nil && p.Aggregate.Period.Closes
}
