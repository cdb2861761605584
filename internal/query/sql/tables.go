package sql

// OneRow is a table with one row and no columns. VALUES and table functions are generators over it.
type OneRow struct{ Pos }

// Values is VALUES (…), (…). An entry that is a struct(…) holds a row's columns.
type Values struct {
	Pos
	Rows    []Expr
	Alias   string
	Columns []string
}

// FileTable is format.`path`.
type FileTable struct {
	Pos
	// Format is in lower case.
	Format, Path string
	// Version and Timestamp are nil, or what follows VERSION AS OF and TIMESTAMP AS OF.
	Version, Timestamp Expr
	Alias              string
	Columns            []string
}

// Pivot is input PIVOT (aggregates FOR columns IN (values)).
type Pivot struct {
	Pos
	Input      Relation
	Aggregates []SelectItem
	Columns    []*Name
	Values     []SelectItem
}

// Unpivot is input UNPIVOT (values FOR label IN (groups)).
type Unpivot struct {
	Pos
	Input      Relation
	KeepsNulls bool
	Values     []string
	Label      string
	Groups     []ColumnGroup
	Alias      string
}

// ColumnGroup is the columns that become one row of an Unpivot.
type ColumnGroup struct {
	Columns []*Name
	// Label is empty if none is written.
	Label string
}
