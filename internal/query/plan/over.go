package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// Over computes the window functions that share a partitioning and an order.
// All that it reads, but for Period's time, are plain columns.
type Over struct {
	Partition []*expr.Node
	Order     []SortKey
	Calls     []*OverCall
	// Period says when a row is final. It is nil where each batch brings all rows.
	Period *Period
	// IsRunning says that a partition goes on for good, in the order of its event time.
	// Its last rows count in later frames for Memory, which may be Forever.
	IsRunning bool
	Memory    int64
	// Top, unless nil, says that later steps drop the rows past a rank.
	Top *Top
	// Kept lists the columns that are kept of a row.
	Kept []int

	written
	// storedNames is as in StreamJoin.
	storedNames []string
}

// Top is the rows for which a ranking function gives at most Rank.
type Top struct {
	Call *OverCall
	Rank int
}

// OverCall is one window function: an aggregate, or else the function with the given name.
type OverCall struct {
	ID        int
	Name      string
	Aggregate *aggregate.Call
	// Value is the first argument of lag, lead and nth_value, and Default the third of lag and lead.
	Value, Default *expr.Node
	// Number is the offset of lag (negated) and lead, the place of nth_value or the count of ntile.
	Number      int
	IgnoreNulls bool
	Frame       Frame
}

// Frame is the rows around the current one that a call reads.
type Frame struct {
	ByRows     bool
	Start, End Bound
	// Key is the order's key as the type of the bounds' Limits. It is nil if neither has one.
	Key *expr.Node
}

// Bound is one end of a Frame. The zero Bound is the current row, or for RANGE its last peer in that direction.
type Bound struct {
	IsUnbounded bool
	// Rows is the distance for ROWS, negative if preceding.
	Rows int
	// Limit is the key's value at the bound, for RANGE with an offset.
	Limit *expr.Node

	text string
}

var (
	rankingFunctions = []string{"row_number", "rank", "dense_rank"}
	overFunctions    = slices.Concat(rankingFunctions,
		[]string{"percent_rank", "cume_dist", "ntile", "lag", "lead", "nth_value"})
)

func (o *Over) expressions() []**expr.Node {
	all := append(addresses(o.Partition), sortValues(o.Order)...)
	for _, call := range o.Calls {
		all = append(all, call.expressions()...)
	}
	if o.Period != nil {
		all = append(all, &o.Period.Time)
	}
	return all
}

func (c *OverCall) expressions() []**expr.Node {
	all := present(&c.Value, &c.Default, &c.Frame.Key, &c.Frame.Start.Limit, &c.Frame.End.Limit)
	if c.Aggregate != nil {
		all = append(all, callInputs(c.Aggregate)...)
	}
	return all
}

// Reads returns the columns that the order and the calls read, ascending.
func (o *Over) Reads() []int {
	all := sortValues(o.Order)
	for _, call := range o.Calls {
		all = append(all, call.expressions()...)
	}
	return withColumnsOf(nil, all)
}

func (o *Over) made() (ids []int) {
	for _, call := range o.Calls {
		ids = append(ids, call.ID)
	}
	return ids
}

// HasFrame reports whether the frame decides the call's value.
func (c *OverCall) HasFrame() bool { return c.Aggregate != nil || c.Name == "nth_value" }

// String returns the call as SQL, with its frame.
func (c *OverCall) String() string {
	text := c.Name + "()"
	switch {
	case c.Aggregate != nil:
		text = c.Aggregate.String()
	case c.Default != nil:
		text = fmt.Sprintf("%s(%s, %d, %s)", c.Name, c.Value, c.Number, c.Default)
	case c.Value != nil:
		text = fmt.Sprintf("%s(%s, %d)", c.Name, c.Value, c.Number)
	case c.Number > 0:
		text = fmt.Sprintf("%s(%d)", c.Name, c.Number)
	}
	if c.IgnoreNulls {
		text += " IGNORE NULLS"
	}
	if !c.HasFrame() {
		return text
	}
	return text + " " + c.Frame.String()
}

// String returns the frame as SQL.
func (f *Frame) String() string {
	unit := "RANGE"
	if f.ByRows {
		unit = "ROWS"
	}
	return fmt.Sprintf("%s BETWEEN %s AND %s", unit, f.Start.text, f.End.text)
}

// EndsBeforeRow is for the frames of a running step, which never end after the current row.
func (f *Frame) EndsBeforeRow() bool { return f.End.Rows < 0 || f.End.Limit != nil }

// Window returns the partitioning and the order as SQL.
func (o *Over) Window() string {
	var parts []string
	if len(o.Partition) > 0 {
		parts = append(parts, "PARTITION BY "+list(o.Partition))
	}
	if len(o.Order) > 0 {
		parts = append(parts, "ORDER BY "+list(o.Order))
	}
	return "(" + strings.Join(parts, " ") + ")"
}

// String returns the key as SQL.
func (k SortKey) String() string {
	text := k.Expr.String()
	if k.Descending {
		text += " DESC"
	}
	switch {
	case k.Descending && k.NullsFirst:
		text += " NULLS FIRST"
	case !k.Descending && !k.NullsFirst:
		text += " NULLS LAST"
	}
	return text
}

// overs collects the window functions of one SELECT.
type overs struct {
	named []sql.NamedWindow
	steps []*Over
	// ids are the columns of their results.
	ids idSet
}

// resolve follows a window's name to its definition.
func (o *overs) resolve(spec *sql.WindowSpec) (*sql.WindowSpec, error) {
	for range len(o.named) + 1 {
		if spec.Name == "" {
			return spec, nil
		}
		i := slices.IndexFunc(o.named, func(w sql.NamedWindow) bool { return strings.EqualFold(w.Name, spec.Name) })
		if i < 0 {
			break
		}
		spec = o.named[i].Spec
	}
	return nil, sql.Errorf(spec.Pos, "no window is defined as %s; add WINDOW %[1]s AS (PARTITION BY … ORDER BY …)",
		spec.Name)
}

func (s scope) overCall(written *sql.Call) (*expr.Node, error) {
	found := s.overs
	if found == nil {
		return nil, sql.Errorf(written.Pos, "a window function cannot be used in %s; it belongs in SELECT or QUALIFY, "+
			"or in a subquery", s.clause)
	}
	spec, err := found.resolve(written.Over)
	if err != nil {
		return nil, err
	}
	s.overs, s.clause = nil, "another window function"
	step, windowErr := s.bindPartitioning(spec)
	call, resultType, err := s.bindOverFunction(written)
	if err := errors.Join(windowErr, err); err != nil {
		return nil, err
	}
	if err := s.bindFrame(call, spec, step.Order); err != nil {
		return nil, err
	}
	step.Calls, step.pos = []*OverCall{call}, written.Pos
	if slices.ContainsFunc(step.expressions(), func(n **expr.Node) bool { return found.ids.readBy(*n) }) {
		return nil, sql.Errorf(written.Pos, "a window function cannot read another of the same SELECT; "+
			"move that to a subquery")
	}
	return s.resultOfOver(found, step, resultType), nil
}

// resultOfOver returns the column for a step's one call, computing each distinct call once.
func (s scope) resultOfOver(found *overs, step *Over, resultType schema.Type) *expr.Node {
	call, window := step.Calls[0], step.Window()
	isSame := func(a, b **expr.Node) bool { return expr.Equal(*a, *b) }
	meaning := call.String() + " OVER " + window
	i := slices.IndexFunc(found.steps, func(known *Over) bool {
		return known.Window() == window &&
			slices.EqualFunc(addresses(known.Partition), addresses(step.Partition), isSame) &&
			slices.EqualFunc(sortValues(known.Order), sortValues(step.Order), isSame)
	})
	if i < 0 {
		found.steps = append(found.steps, step)
	} else {
		for _, known := range found.steps[i].Calls {
			if known.String() == call.String() && slices.EqualFunc(known.expressions(), call.expressions(), isSame) {
				return expr.Column(known.ID, s.Names[known.ID], resultType, step.pos)
			}
		}
		found.steps[i].Calls = append(found.steps[i].Calls, call)
	}
	result := s.newColumn(meaning, resultType, step.pos)
	call.ID = idOf(result)
	found.ids[call.ID] = true
	if s.grouping != nil {
		s.grouping.resultIDs[call.ID] = true
	}
	return result
}

func (s scope) bindPartitioning(spec *sql.WindowSpec) (*Over, error) {
	keys, err := s.bindAll(spec.Expressions())
	if err != nil {
		return nil, err
	}
	if len(keys) != len(spec.Expressions()) {
		return nil, sql.Errorf(spec.Pos, "* cannot stand in OVER; name the columns")
	}
	for _, key := range keys {
		if !key.Type.IsComparable() {
			return nil, sql.Errorf(key.Pos, "cannot partition or order by %s, which holds a map; use to_json of it",
				key)
		}
	}
	partitioned := len(spec.PartitionBy)
	step := &Over{Partition: keys[:partitioned:partitioned]}
	// Reordering PARTITION BY must not change the state.
	slices.SortStableFunc(step.Partition, func(a, b *expr.Node) int { return strings.Compare(a.String(), b.String()) })
	for i, key := range spec.OrderBy {
		step.Order = append(step.Order, SortKey{keys[partitioned+i], key.Descending, key.NullsFirst})
	}
	return step, nil
}

var overUsages = map[string]struct {
	arguments   string
	least, most int
}{
	"ntile": {"buckets", 1, 1}, "nth_value": {"x, n", 2, 2},
	"lag": {"x[, offset[, default]]", 1, 3}, "lead": {"x[, offset[, default]]", 1, 3},
}

func (s scope) bindOverFunction(written *sql.Call) (*OverCall, schema.Type, error) {
	call := &OverCall{Name: written.Name}
	if s.catalog.isAggregate(written.Name) {
		var err error
		if call.Aggregate, err = s.bindAggregate(written); err != nil {
			return nil, schema.Type{}, err
		}
		return call, call.Aggregate.Type, nil
	}
	args, err := s.bindAll(written.Args)
	usage := overUsages[written.Name]
	switch {
	case !slices.Contains(overFunctions, written.Name):
		err = sql.Errorf(written.Pos, "%s is neither an aggregate nor a window function, so it takes no OVER",
			written.Name)
	case err != nil:
	case len(args) < usage.least || len(args) > usage.most || written.Distinct || written.Filter != nil:
		err = sql.Errorf(written.Pos, "write %s(%s) OVER (…)", written.Name, usage.arguments)
	default:
		call.IgnoreNulls = written.IgnoreNulls
		err = s.takeOverArguments(call, args)
	}
	switch {
	case err != nil:
		return nil, schema.Type{}, err
	case call.Value != nil:
		return call, call.Value.Type, nil
	case call.Name == "percent_rank" || call.Name == "cume_dist":
		return call, schema.Of(schema.Double), nil
	default:
		return call, schema.Of(schema.Int), nil
	}
}

func (s scope) takeOverArguments(call *OverCall, args []*expr.Node) (err error) {
	switch call.Name {
	case "ntile":
		call.Number, err = wholeNumber(args[0], 1)
	case "nth_value":
		call.Value = args[0]
		call.Number, err = wholeNumber(args[1], 1)
	case "lag", "lead":
		call.Value, call.Number = args[0], 1
		if len(args) > 1 {
			call.Number, err = wholeNumber(args[1], -math.MaxInt32)
		}
		if len(args) > 2 && err == nil {
			call.Default, err = s.operators.Cast(args[2], call.Value.Type)
		}
		if call.Name == "lag" {
			call.Number = -call.Number
		}
	}
	return err
}

func wholeNumber(n *expr.Node, least int64) (int, error) {
	value, isConstant := n.Constant()
	isWhole := isConstant && n.Type.Kind.IsIntegral() && !value.IsNull(0)
	if !isWhole || value.Ints[0] < least || value.Ints[0] > math.MaxInt32 {
		return 0, sql.Errorf(n.Pos, "this must be a constant whole number, from %d to %d", least, math.MaxInt32)
	}
	return int(value.Ints[0]), nil
}

// addOver adds a step to r, after one that computes what it reads. An error there still has a record to blame.
func (p *planner) addOver(r *relation, step *Over) {
	inputs := step.expressions()
	values := make([]*expr.Node, len(inputs))
	for i, input := range inputs {
		values[i] = *input
	}
	for i, column := range p.project(r, values...) {
		*inputs[i] = column
	}
	step.written, step.storedNames = p.writtenAt(step.pos, r), slices.Clone(p.Names)
	r.add(step)
}

// Cumulative returns the aggregates of a running step whose frames reach back to a partition's first row.
func (o *Over) Cumulative() (calls []*OverCall) {
	for _, call := range o.Calls {
		if o.IsRunning && call.Aggregate != nil && call.Frame.Start.IsUnbounded {
			calls = append(calls, call)
		}
	}
	return calls
}

// Reach returns the most rows that lie between the first and the last that the calls read for one row,
// or -1 if that has no bound.
func (o *Over) Reach() int {
	var back, ahead int
	for _, call := range o.Calls {
		first, last := call.Number, call.Number
		frame := &call.Frame
		switch {
		case call.HasFrame() && frame.ByRows && !frame.Start.IsUnbounded && !frame.End.IsUnbounded:
			first, last = frame.Start.Rows, frame.End.Rows
		case call.HasFrame() || call.Value == nil || call.IgnoreNulls:
			return -1
		}
		back, ahead = max(back, -first), max(ahead, last)
	}
	return back + ahead
}
