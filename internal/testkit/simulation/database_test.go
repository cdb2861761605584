package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/sinks/staged"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// databaseSink is a model of one table in Postgres or MySQL, beneath the code that their sinks share.
type databaseSink struct {
	*scheduler
	name      string
	committed databaseTable
	// holder has the lock.
	holder *transaction
}

type databaseTable struct {
	database.Table
	rows  []databaseRow
	marks map[string]sink.Mark
}

// databaseRow holds each column's value as JSON.
type databaseRow map[string]string

func (r databaseRow) isIn(span *database.Span) bool {
	if span == nil {
		return true
	}
	at := strings.Trim(r[span.Column], `"`)
	return span.From <= at && at < span.To
}

func (s *databaseSink) lines(context.Context) ([]string, error) {
	lines := make([]string, len(s.committed.rows))
	for i, row := range s.committed.rows {
		if err := json.Unmarshal([]byte(row["line"]), &lines[i]); err != nil {
			return nil, err
		}
	}
	return lines, nil
}

// connection is one process's.
type connection struct {
	table *databaseSink
	actor *actor
}

func (c connection) Begin(context.Context) (database.Tx, error) {
	return &transaction{connection: c}, nil
}

func (connection) NewColumn(field schema.Field) (database.Column, error) {
	c := database.IntegerOf(64)
	switch kind := field.Type.Kind; {
	case kind == schema.Timestamp:
		c = database.Column{Class: database.Timestamp, Min: math.MinInt64, Max: math.MaxInt64, Scale: 6}
	case kind == schema.Decimal:
		c = database.Column{Class: database.Decimal}
	case !kind.IsIntegral():
		c = database.Column{Class: database.Text}
	}
	c.Name = field.Name
	return c, nil
}

func (connection) KeyStatement(*database.Table, []database.Column) string   { return "" }
func (connection) IndexStatement(*database.Table, []database.Column) string { return "" }
func (connection) WidenStatement(database.Column, string) string            { return "" }
func (connection) Explain(err error) error                                  { return err }
func (connection) LostRace(error) bool                                      { return false }
func (connection) Close(context.Context)                                    {}

// transaction changes a copy of the table. Taking the lock, reading and committing are calls that may meet a fault.
type transaction struct {
	connection
	copy         databaseTable
	isCommitting bool
}

var errSessionEnded = errors.New("the server has ended a silent session")

func (tx *transaction) Lock(ctx context.Context) error {
	for {
		var isTaken bool
		err := tx.actor.request(ctx, "lock", tx.table.name, false, func(context.Context) error {
			// The server loses patience with a holder that is paused or dead.
			isTaken = tx.table.holder == nil || tx.table.random.IntN(4) == 0
			if isTaken {
				tx.table.holder = tx
			}
			return nil
		})
		if err != nil || isTaken {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (tx *transaction) Describe(ctx context.Context) (*database.Table, error) {
	return query(ctx, tx.actor, "describe", tx.table.name, func(context.Context) (*database.Table, error) {
		now := tx.table.committed
		tx.copy = databaseTable{now.Table, slices.Clone(now.rows), maps.Collect(maps.All(now.marks))}
		return &now.Table, nil
	})
}

func (tx *transaction) Marks(context.Context, *database.Table) (map[string]sink.Mark, error) {
	return maps.Clone(tx.copy.marks), nil
}

func (tx *transaction) Prepare(_ context.Context, _ *database.Table, layout *database.Layout) error {
	if !tx.copy.Exists {
		key := database.Unique{Columns: database.Names(layout.KeyColumns(), strings.Clone), NullsEqual: true}
		tx.copy.Table = database.Table{Exists: true, MarksExist: true, Columns: layout.Columns}
		if len(key.Columns) > 0 {
			tx.copy.Uniques = []database.Unique{key}
		}
	}
	return nil
}

func (tx *transaction) Delete(_ context.Context, span *database.Span) error {
	tx.copy.rows = slices.DeleteFunc(tx.copy.rows, func(row databaseRow) bool { return row.isIn(span) })
	return nil
}

func (tx *transaction) CheckDelete(context.Context, *database.Table) error { return nil }

func eachRow(chunks database.EachChunk, names []database.Column, visit func(databaseRow)) error {
	return chunks(func(columns []*column.Vector, rows int) error {
		for at := range rows {
			row := databaseRow{}
			for i, c := range names {
				row[c.Name] = string(render.AppendJSON(nil, columns[i], at))
			}
			visit(row)
		}
		return nil
	})
}

func (tx *transaction) deleteLike(like databaseRow, key []database.Column) {
	tx.copy.rows = slices.DeleteFunc(tx.copy.rows, func(row databaseRow) bool {
		return !slices.ContainsFunc(key, func(c database.Column) bool { return row[c.Name] != like[c.Name] })
	})
}

func (tx *transaction) DeleteKeys(_ context.Context, keys database.Keys) error {
	return eachRow(keys.Each, keys.Columns, func(key databaseRow) { tx.deleteLike(key, keys.Columns) })
}

func (tx *transaction) Insert(_ context.Context, layout *database.Layout, rows *staged.Reader, _ bool) error {
	return eachRow(rows.Each, layout.Columns, func(row databaseRow) {
		if len(layout.Key) > 0 {
			tx.deleteLike(row, layout.KeyColumns())
		}
		tx.copy.rows = append(tx.copy.rows, row)
	})
}

func (tx *transaction) Select(context.Context, database.Keys, *database.Selection) error {
	return errors.ErrUnsupported // Only a mirror reads its rows back, and none is drawn.
}

func (tx *transaction) Count(_ context.Context, span *database.Span, _ string) (contents sink.Contents, _ error) {
	for _, row := range tx.copy.rows {
		contents.Total++
		if row.isIn(span) {
			contents.Rows++
		}
	}
	return contents, nil
}

func (tx *transaction) SetMark(_ context.Context, job string, mark sink.Mark) error {
	tx.copy.marks[job] = mark
	return nil
}

func (tx *transaction) Commit(ctx context.Context) error {
	tx.isCommitting = true
	return tx.actor.request(ctx, "commit", tx.table.name, true, func(context.Context) error {
		if tx.table.holder != tx {
			return errSessionEnded
		}
		tx.table.committed, tx.table.holder = tx.copy, nil
		tx.table.judge.checkTables("out/" + tx.table.name + "/")
		return nil
	})
}

// End leaves the lock to a commit that may still be on its way.
func (tx *transaction) End(context.Context) {
	tx.table.mu.Lock()
	defer tx.table.mu.Unlock()
	if tx.table.holder == tx && !tx.isCommitting {
		tx.table.holder = nil
	}
}
