package sql

import "slices"

// Query is a SELECT with the clauses around it.
type Query struct {
	Pos      Pos
	With     []CommonTable
	Distinct bool
	Items    []SelectItem
	// From is nil when there is no FROM clause.
	From    Relation
	Where   Expr
	GroupBy []Expr
	// GroupingSets is nil without ROLLUP, CUBE or GROUPING SETS. Each set lists places in GroupBy.
	GroupingSets [][]int
	// GroupByAll is GROUP BY ALL.
	GroupByAll bool
	Having     Expr
	Windows    []NamedWindow
	Qualify    Expr
	OrderBy    []SortKey
	Limit      Expr
}

// CommonTable is one entry of WITH.
type CommonTable struct {
	Pos     Pos
	Name    string
	Columns []string
	Query   *Query
}

// SelectItem is one entry of the select list. Its expression may be a *Star.
type SelectItem struct {
	Expr Expr
	// Aliases is empty, one name, or several for a generator: explode(m) AS (k, v).
	Aliases []string
}

// SortKey is one entry of ORDER BY, with the default place of nulls filled in.
type SortKey struct {
	Expr       Expr
	Descending bool
	NullsFirst bool
}

// Relation is an entry of FROM: a *TableName, *Subquery, *Union, *Join or *LateralView, or a type of tables.go.
type Relation interface{ Position() Pos }

// TableName names a source, a view, a lookup or a common table.
type TableName struct {
	Pos
	Name    string
	Alias   string
	Columns []string
}

// Subquery is a query in parentheses.
type Subquery struct {
	Pos
	Query   *Query
	Alias   string
	Columns []string
}

// Union is the rows of several queries. A Query around it holds its DISTINCT, ORDER BY and LIMIT.
type Union struct {
	Pos
	Queries []*Query
}

// JoinKind says which rows a join keeps.
type JoinKind uint8

// The kinds of join. A comma and CROSS JOIN are inner joins without a condition.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
	SemiJoin
	AntiJoin
)

// Join joins two relations by On, by Using, by their common names, or by nothing.
type Join struct {
	Pos
	Kind        JoinKind
	Left, Right Relation
	On          Expr
	Using       []string
	Natural     bool
}

// LateralView is LATERAL VIEW [OUTER] generator(...) [alias] [AS columns].
type LateralView struct {
	Pos
	Input     Relation
	Outer     bool
	Generator *Call
	Alias     string
	Columns   []string
}

// Name is a dotted name: a column, perhaps after its table and before struct fields.
type Name struct {
	Pos
	Parts []string
}

// Star is *, table.* or struct.*, in a select list or in count(*).
type Star struct {
	Pos
	Qualifier []string
	// Except lists the columns of * EXCEPT (...).
	Except []*Name
}

// Call is a function call as written.
type Call struct {
	Pos
	// Name is in lower case.
	Name        string
	Args        []Expr
	Distinct    bool
	Filter      Expr
	IgnoreNulls bool
	// Over is set for a window function.
	Over *WindowSpec
	// Order is that of WITHIN GROUP. Its expressions are among Args too.
	Order []SortKey
	// Subquery is set for a query inside an expression. Name is then exists, in or scalarsubquery, and the one
	// of Args is what comes before IN.
	Subquery *Query
}

// WindowSpec is what follows OVER: the name of an entry of WINDOW, or else the rest.
type WindowSpec struct {
	Pos
	Name        string
	PartitionBy []Expr
	OrderBy     []SortKey
	// Frame is nil if none is written.
	Frame *Frame
}

// NamedWindow is one entry of WINDOW.
type NamedWindow struct {
	Name string
	Spec *WindowSpec
}

// Frame is ROWS or RANGE with its bounds.
type Frame struct {
	Pos
	ByRows     bool
	Start, End FrameBound
}

// FrameBound is one end of a frame. Offset is nil for UNBOUNDED and for CURRENT ROW.
type FrameBound struct {
	Direction Direction
	Offset    Expr
}

// Direction says on which side of the current row a bound lies.
type Direction int

// The directions.
const (
	Preceding Direction = iota - 1
	CurrentRow
	Following
)

// Expressions returns those of PARTITION BY and ORDER BY.
func (w *WindowSpec) Expressions() []Expr {
	all := slices.Clone(w.PartitionBy)
	for _, key := range w.OrderBy {
		all = append(all, key.Expr)
	}
	return all
}
