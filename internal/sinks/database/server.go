// Package database is what the Postgres and MySQL sinks share: the order of a
// transaction, how a job's columns fit a table, and which values a column holds.
// Each of the two supplies its SQL as a [Server].
//
// A value that the database would refuse is looked for while its batch is
// staged. Nothing is decided then, so an edit to the query is a way on.
package database

import (
	"context"
	"errors"

	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/sinks/staged"
	"lakehouse.example/ingest/internal/value/schema"
)

// MarksTable holds the marks for the tables beside it.
const MarksTable = "_ingest_marks"

// NeedsDelete begins the error of [Tx.CheckDelete].
const NeedsDelete = "rows can leave this output's answer, but the user in sink.url may not delete them"

// ErrReadOnly is a passing error. A standby may lag, so its marks say nothing about what the job has written.
var ErrReadOnly = errors.New("the server is read-only, as a standby is; the job needs the primary")

// Server is one table of one database. It has one transaction at a time.
type Server interface {
	// Begin connects if need be, and starts a transaction. On a server that takes no writes it is ErrReadOnly.
	Begin(ctx context.Context) (Tx, error)
	// NewColumn returns the column to create for a field, or says why there can be none.
	NewColumn(field schema.Field) (Column, error)
	// KeyStatement returns SQL that gives the table a unique key under which nulls are equal.
	KeyStatement(table *Table, key []Column) string
	// IndexStatement returns SQL that gives the table an index on a key that rows may share.
	IndexStatement(table *Table, key []Column) string
	// WidenStatement returns SQL that gives a column of the table another type.
	WidenStatement(c Column, sqlType string) string
	// Explain names the setting behind an error, and marks it if it is permanent. Nil stays nil.
	Explain(err error) error
	// LostRace reports whether err ended a transaction that may well succeed at once.
	LostRace(err error) bool
	Close(ctx context.Context)
}

// Tx is a transaction on a Server's table.
type Tx interface {
	// Lock waits until no other ingest process is writing the table, and keeps them out until End.
	Lock(ctx context.Context) error
	// Describe reads the table's definition.
	Describe(ctx context.Context) (*Table, error)
	// Marks returns the jobs' marks, without those of an earlier table of the
	// same name. After Lock it also locks their rows.
	Marks(ctx context.Context, table *Table) (map[string]sink.Mark, error)
	// Prepare creates what the table and the marks lack for a layout. It may commit that.
	Prepare(ctx context.Context, table *Table, layout *Layout) error
	// Delete removes the rows in a span, or all of them for nil.
	Delete(ctx context.Context, span *Span) error
	// CheckDelete fails, with the statement that grants it, unless the user has the right to delete rows.
	CheckDelete(ctx context.Context, table *Table) error
	// DeleteKeys removes every row that has one of keys.
	DeleteKeys(ctx context.Context, keys Keys) error
	// Select reads every row that has one of keys, which are distinct.
	Select(ctx context.Context, keys Keys, into *Selection) error
	// Count describes the rows in a span, or all of them for nil, and adds up the column sum unless that is empty.
	Count(ctx context.Context, span *Span, sum string) (sink.Contents, error)
	// Insert adds rows, which replace others by the layout's key unless they may share it.
	// Unless mayRepeat, no two have one key.
	Insert(ctx context.Context, layout *Layout, rows *staged.Reader, mayRepeat bool) error
	SetMark(ctx context.Context, job string, mark sink.Mark) error
	Commit(ctx context.Context) error
	// End rolls back, unless Commit has succeeded, and gives up the lock.
	End(ctx context.Context)
}

// Span is the rows whose time is at least From and less than To.
type Span struct {
	Column string
	// Path leads to the time within a JSON column.
	Path []string
	// From and To are written as times are in JSON columns, where they sort as text.
	From, To string
}

// Table is a table's definition.
type Table struct {
	Exists, MarksExist bool
	// ID tells the table from an earlier one of its name. It is empty if the table has none yet.
	ID      string
	Columns []Column
	Uniques []Unique
	// HasRules means that only the database can tell whether the table takes a row, as with a check or a trigger.
	HasRules bool
	// Limits also hold for a table that does not exist yet.
	Limits Limits
}

// Unique is a unique index.
type Unique struct {
	// Columns is empty for an index that cannot serve as a key, such as a partial one.
	Columns    []string
	NullsEqual bool
	// Loose means that the index takes some different texts for equal, as by ignoring letter case.
	Loose bool
	// Flaw, if set, says why the index cannot be trusted to find a key's row.
	Flaw string
}

// Limits are what a server cannot store in any column. A size of zero means no limit.
type Limits struct {
	KeyBytes, RowBytes int
	// RowBytesSetting says what raises RowBytes, if anything does.
	RowBytesSetting string
	NoNUL           bool
}
