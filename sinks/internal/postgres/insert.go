package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks/internal/database"
	"lakehouse.example/ingest/sinks/internal/staged"
)

// batchTable has the columns c0, c1 and so on, and then each row's place in the batch.
const batchTable = "pg_temp.ingest_batch"

func (t *tx) Insert(ctx context.Context, layout *database.Layout, rows *staged.Reader, mayRepeat bool) error {
	var definitions []string
	for i, field := range rows.Columns {
		definitions = append(definitions, fmt.Sprintf("c%d %s", i, copyType(field.Type)))
	}
	err := t.exec(ctx, fmt.Sprintf("CREATE TEMPORARY TABLE %s (%s, place bigint) ON COMMIT DROP", batchTable, strings.Join(definitions, ", ")))
	if err == nil {
		err = t.copyRows(ctx, rows)
	}
	if err != nil {
		return err
	}
	// Deferred constraints must speak up in a trial too, which never commits.
	return t.exec(ctx, t.insertStatement(layout, rows.Columns, mayRepeat), "SET CONSTRAINTS ALL IMMEDIATE")
}

// copyType sends nested values as text, since the table may keep them as jsonb, json or text.
func copyType(t schema.Type) string {
	if t.Kind.IsNested() {
		return "text"
	}
	return sqlTypes[t.Kind].name
}

func (t *tx) copyRows(ctx context.Context, rows *staged.Reader) error {
	from, to := io.Pipe()
	encoded := make(chan error, 1)
	go func() {
		err := writeCopy(to, rows)
		to.CloseWithError(err)
		encoded <- err
	}()
	_, err := t.conn.PgConn().CopyFrom(ctx, from, "COPY "+batchTable+" FROM STDIN (FORMAT binary)")
	from.Close()
	// Postgres only echoes an error in reading the staged file.
	if cause := <-encoded; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}

func (t *tx) insertStatement(layout *database.Layout, fields []schema.Field, mayRepeat bool) string {
	var values, key, updates []string
	for i, c := range layout.Columns {
		value := fmt.Sprintf("c%d", i)
		// Only text needs a cast. To a text type, one would cut a value short instead of failing.
		if copyType(fields[i].Type) == "text" && c.Class != database.Text {
			value += "::" + c.Type
		}
		values = append(values, value)
		if slices.Contains(layout.Key, i) {
			key = append(key, asCompared(value, c))
		} else {
			updates = append(updates, fmt.Sprintf("%s = excluded.%[1]s", quote(c.Name)))
		}
	}
	insert := fmt.Sprintf("INSERT INTO %s AS target (%s) SELECT ", t.table(), list(layout.Columns))
	from := strings.Join(values, ", ") + " FROM " + batchTable + " AS batch"
	if len(key) == 0 {
		return insert + from
	}
	if mayRepeat {
		from = fmt.Sprintf("DISTINCT ON (%s) %s ORDER BY %[1]s, place DESC", strings.Join(key, ", "), from)
	}
	action := "DO NOTHING"
	if len(updates) > 0 {
		action = "DO UPDATE SET " + strings.Join(updates, ", ")
	}
	return fmt.Sprintf("%s%s ON CONFLICT (%s) %s", insert, from, list(layout.KeyColumns()), action)
}

// asCompared returns a value that equals another exactly when the column's index says so.
func asCompared(value string, c database.Column) string {
	switch {
	case c.Collation != "":
		return fmt.Sprintf("CAST(batch.%s AS %s) COLLATE %s", value, c.Type, c.Collation)
	case c.Class == database.Text && !c.Loose:
		return "batch." + value + ` COLLATE "C"` // The quickest order.
	default:
		return fmt.Sprintf("CAST(batch.%s AS %s)", value, c.Type)
	}
}
