package plan

import (
	"math"
	"time"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// Forever is the length of time for which nothing is ever freed.
const Forever int64 = math.MaxInt64

// Step is one of the pointer types in this file or in step_changes.go, or an *Over.
type Step interface {
	// expressions returns all that the step evaluates over its inputs, so that they can be rewritten.
	expressions() []**expr.Node
	// made returns the columns that the step brings in.
	made() []int
}

// Scan reads the named source, or else the named lookup.
type Scan struct {
	Source, Lookup string
	// Fields are what the query uses, down to the fields of structs, and IDs their columns.
	Fields []schema.Field
	IDs    []int

	// isLookup is set for a Source that is a lookup with changes.
	isLookup bool
}

// Watermark shows a clock the event time, and rejects rows whose time is missing or in the future.
type Watermark struct {
	Time  *expr.Node
	Clock *Clock

	// isFiltered is set once a condition has moved before it.
	isFiltered bool
}

// Dedupe drops a row whose keys were seen within the watermark's delay.
type Dedupe struct {
	Keys  []*expr.Node
	Time  *expr.Node
	Delay time.Duration

	// key is where the job file asks for it.
	key string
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

// Union passes on the rows of all its inputs. Columns says, for each input, which of its columns becomes which.
type Union struct{ Columns [][]Computed }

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

// LookupJoin matches its input with the rows of a plan that reads lookups only.
type LookupJoin struct {
	// Kind is inner, left, semi or anti, with the input on the left.
	Kind sql.JoinKind
	// Static is also the node's second input, if any of its lookups has changes.
	Static *Node
	// Keys equal StaticKeys in a match, and Condition, unless nil, is true of the pair.
	Keys, StaticKeys []*expr.Node
	Condition        *expr.Node

	// staticIDs are the columns of Static, and equalKeys gives those that equal a column of the input, by id.
	staticIDs idSet
	equalKeys []Computed
	// isChanging says that Static reads a lookup with changes.
	isChanging bool
}

// The sides of a StreamJoin.
const (
	Left = iota
	Right
)

// StreamJoin matches the rows of two streams.
type StreamJoin struct {
	Kind  sql.JoinKind
	Sides [2]JoinSide
	// NullSafe says of each key whether two nulls match.
	NullSafe []bool
	// Condition, unless nil, is true of a pair besides.
	Condition *expr.Node

	written
	// conditions are all that a pair must meet, until they are sorted into the fields above.
	conditions []*expr.Node
	// storedNames are the plan's Names when the step was made. A later join qualifies those, and outputs that share
	// the step must call its columns the same.
	storedNames []string
	// inferred holds the text of the conditions that were derived for an input.
	inferred map[string]bool
}

// JoinSide is what a StreamJoin does with one input.
type JoinSide struct {
	Keys []*expr.Node
	// Filter, unless nil, is false of a row that cannot match.
	Filter *expr.Node
	// Time is nil if the join has no bound in time. A row is kept until the watermark
	// reaches its Time plus Keep, past which no partner's Time lies. Keep may be Forever.
	Time *expr.Node
	Keep int64
	// Kept lists the columns that are kept of a row.
	Kept []int

	ids idSet
	// names are those that the join's condition can use.
	names []attribute
}

// IsBounded reports whether the watermark frees the rows of either side.
func (j *StreamJoin) IsBounded() bool { return j.Sides[Left].Time != nil }

// WritesPairs is false for the joins that write only rows of the left side.
func (j *StreamJoin) WritesPairs() bool { return j.Kind != sql.SemiJoin && j.Kind != sql.AntiJoin }

// KeepsUnmatched reports whether the join writes the rows of a side that find no partner.
func (j *StreamJoin) KeepsUnmatched(side int) bool {
	if side == Left {
		return j.Kind == sql.LeftJoin || j.Kind == sql.FullJoin || j.Kind == sql.AntiJoin
	}
	return j.Kind == sql.RightJoin || j.Kind == sql.FullJoin
}

// Aggregate groups rows by Keys and, if there is one, by Period.
type Aggregate struct {
	Keys   []Computed
	Period *Period
	Calls  []*aggregate.Call
	// CallIDs are the columns of the calls' results.
	CallIDs []int

	written
}

// Closes reports whether the watermark frees the groups.
func (a *Aggregate) Closes() bool { return a.Period != nil && a.Period.Closes }

// HasSessions reports whether the step groups by session_window.
func (a *Aggregate) HasSessions() bool { return a.Period != nil && a.Period.Gap != nil }

// MakesWindow reports whether the step brings in the column of its Period.
func (a *Aggregate) MakesWindow() bool {
	return a.HasSessions() || a.Period != nil && a.Period.Window != nil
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

	// Linger is how long a session whose rows are signed can still grow after its end. It may be Forever.
	Linger int64

	// isTimed says that Time comes from an event time.
	isTimed bool
	// ahead is the most by which Time is after the event time that it comes from.
	ahead int64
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

// written is where a step stands in the job's SQL, for the mistakes that only the whole plan shows.
type written struct {
	key string
	pos sql.Pos
	// isUnsure is set if a mistake hides where its rows come from.
	isUnsure bool
	// names are those of the columns that its SELECT reads.
	names []attribute
}

func (*Scan) expressions() []**expr.Node { return nil }

func (*Limit) expressions() []**expr.Node { return nil }

func (w *Watermark) expressions() []**expr.Node { return present(&w.Time) }

func (w *Windows) expressions() []**expr.Node { return present(&w.Time) }

func (f *Filter) expressions() []**expr.Node { return present(&f.Condition) }

func (g *Generate) expressions() []**expr.Node { return present(&g.List) }

func (d *Dedupe) expressions() []**expr.Node { return append(addresses(d.Keys), present(&d.Time)...) }

func (p *Project) expressions() []**expr.Node { return values(p.Columns) }

func (s *Sort) expressions() []**expr.Node { return sortValues(s.Keys) }

func (u *Union) expressions() (all []**expr.Node) {
	for _, columns := range u.Columns {
		all = append(all, values(columns)...)
	}
	return all
}

func (j *LookupJoin) expressions() []**expr.Node {
	return append(append(addresses(j.Keys), addresses(j.StaticKeys)...), present(&j.Condition)...)
}

func (j *StreamJoin) expressions() (all []**expr.Node) {
	for i := range j.Sides {
		side := &j.Sides[i]
		all = append(append(all, addresses(side.Keys)...), present(&side.Filter, &side.Time)...)
	}
	return append(all, present(&j.Condition)...)
}

func (a *Aggregate) expressions() []**expr.Node {
	all := values(a.Keys)
	if a.Period != nil {
		all = append(all, present(&a.Period.Time, &a.Period.Gap)...)
	}
	for _, call := range a.Calls {
		all = append(all, callInputs(call)...)
	}
	return all
}

func (s *Scan) made() []int { return s.IDs }

func (p *Project) made() []int { return idsOf(p.Columns) }

func (u *Union) made() []int { return idsOf(u.Columns[0]) }

func (g *Generate) made() []int { return g.IDs }

func (w *Windows) made() []int { return []int{w.ID} }

func (j *LookupJoin) made() []int { return madeBy(j.Static) }

// made lists the keys first.
func (a *Aggregate) made() []int {
	ids := append(idsOf(a.Keys), a.CallIDs...)
	if a.MakesWindow() {
		ids = append(ids, a.Period.ID)
	}
	return ids
}

func (*Watermark) made() []int { return nil }

func (*Dedupe) made() []int { return nil }

func (*Filter) made() []int { return nil }

func (*StreamJoin) made() []int { return nil }

func (*Sort) made() []int { return nil }

func (*Limit) made() []int { return nil }

// madeBy returns every column that node, or a step under it, brings in.
func madeBy(node *Node) (ids []int) {
	for under := range node.All() {
		ids = append(ids, under.Step.made()...)
	}
	return ids
}

func idsOf(columns []Computed) []int {
	ids := make([]int, len(columns))
	for i, c := range columns {
		ids[i] = c.ID
	}
	return ids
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

func sortValues(keys []SortKey) (all []**expr.Node) {
	for i := range keys {
		all = append(all, &keys[i].Expr)
	}
	return all
}

func callInputs(call *aggregate.Call) []**expr.Node {
	return append(addresses(call.Args), present(&call.Filter)...)
}

// present returns those of the optional expressions that are set.
func present(optional ...**expr.Node) (all []**expr.Node) {
	for _, n := range optional {
		if *n != nil {
			all = append(all, n)
		}
	}
	return all
}
