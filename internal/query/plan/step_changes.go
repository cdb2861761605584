package plan

import (
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/spec"
)

// Flow says what a node's rows mean for those that it gave before.
type Flow uint8

// The flows.
const (
	// Adds leaves them as they are.
	Adds Flow = iota
	// Upserts replaces the row with the same key, once in a batch. A delete has only the key.
	Upserts
	// Signed adds a row, or takes back a whole earlier one. An Aggregate, a StreamJoin or an
	// Over with this flow is never waiting for the watermark: it corrects what it has written.
	Signed
)

// Changes turns the records of a changing source into the rows that the table has now.
type Changes struct {
	Settings *spec.Changes
	Keys     []*expr.Node
	// Sequence and DeleteWhen may be nil.
	Sequence, DeleteWhen *expr.Node
	// These are the source's metadata, as package spec has them. Each is nil if the format lacks it.
	Type, Position, Time, Unchanged, OldKey *expr.Node
	// Kept lists the columns of a row, and Names gives the source's name for each.
	Kept  []int
	Names []string
	// KeepsRows is false for a mirror, whose state has at most each key and its place in the order.
	KeepsRows bool
	// InSink follows Kept, for a mirror that fills unchanged values from its sink: the output's column, or -1.
	InSink []int
	// History is nil unless every version of a row is wanted.
	History *History

	// key is where the job file has the section.
	key string
}

// History gives the columns for when a version began and ended.
type History struct{ StartID, EndID int }

// The names of a History's columns.
const (
	StartAt = "__START_AT"
	EndAt   = "__END_AT"
)

// Current keeps the last row of each of an aggregate's groups, so that the next can take it back.
type Current struct {
	Keys []*expr.Node
	Kept []int
	// End is the time at which the watermark closes a row's group. It is nil if it never does.
	End *expr.Node
	// Whole is the aggregate if it has no keys, and so has a row before any input.
	Whole *Aggregate
}

// Identify and Remember stand around a step that may give other rows for the same input another time.
// A row that is taken back goes past that step, and Remember takes back what it gave then.
type Identify struct {
	// ID is a new column, with the bytes of the row's Columns.
	ID      int
	Columns []int
}

// Remember is described at Identify.
type Remember struct {
	Identity *expr.Node
	Kept     []int
}

// Everything keeps the rows that are not taken back, and gives all of them in every batch.
type Everything struct{ Kept []int }

// Sweep deletes from the sink the keys of those upserts of which the later steps leave no row.
type Sweep struct {
	// Keys give the columns of the sink's key.
	Keys []*expr.Node
	// IsHistory says that only a delete removes rows, and that several may share a key.
	IsHistory bool
	// AllowsRepeats lets the later of two rows with one key win.
	AllowsRepeats bool
}

// Net reduces a batch's signed rows to one write or one delete for each key of the sink.
type Net struct {
	Keys []*expr.Node
	Kept []int
	// KeepsKeys says that the query does not show the keys to be unique, so that they are counted.
	KeepsKeys bool
	// IsUnkeyed passes on every row that was added or taken back, for a sink that only shows them.
	IsUnkeyed bool
}

func (c *Changes) expressions() []**expr.Node { return append(addresses(c.Keys), c.controls()...) }

func (c *Changes) controls() []**expr.Node {
	return present(&c.Sequence, &c.DeleteWhen, &c.Type, &c.Position, &c.Time, &c.Unchanged, &c.OldKey)
}

// Reads returns the columns that say which row a record changes, and how.
func (c *Changes) Reads() []int { return withColumnsOf(nil, c.expressions()) }

func (c *Current) expressions() []**expr.Node { return append(addresses(c.Keys), present(&c.End)...) }

func (r *Remember) expressions() []**expr.Node { return present(&r.Identity) }

func (s *Sweep) expressions() []**expr.Node { return addresses(s.Keys) }

func (n *Net) expressions() []**expr.Node { return addresses(n.Keys) }

func (*Identify) expressions() []**expr.Node { return nil }

func (*Everything) expressions() []**expr.Node { return nil }

func (c *Changes) made() []int {
	if c.History == nil {
		return nil
	}
	return []int{c.History.StartID, c.History.EndID}
}

func (i *Identify) made() []int { return []int{i.ID} }

func (*Current) made() []int { return nil }

func (*Remember) made() []int { return nil }

func (*Everything) made() []int { return nil }

func (*Sweep) made() []int { return nil }

func (*Net) made() []int { return nil }

// IsOrderedByLog reports whether changes come from a database's log, which a connector may send again.
func (c *Changes) IsOrderedByLog() bool { return c.Settings.HasFormat(spec.DebeziumChanges) }
