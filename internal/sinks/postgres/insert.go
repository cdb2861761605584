package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/sinks/staged"
	"lakehouse.example/ingest/internal/value/schema"
)

// batchTable has the columns c0, c1 and so on, and then each row's place in the batch.
const batchTable = "pg_temp.ingest_batch"

func (t *tx) Insert(ctx context.Context, layout *database.Layout, rows *staged.Reader, mayRepeat bool) error {
	copied, err := t.load(ctx, batchTable, layout.Columns, rows.Columns, rows.Each)
	if err != nil {
		return err
	}
	for i, c := range layout.Columns {
		if !c.Parses(rows.Columns[i].Type) {
			continue
		}
		if err := t.checkParsed(ctx, c, fmt.Sprint("c", i)); err != nil {
			return err
		}
	}
	// Deferred constraints must speak up in a trial too, which never commits.
	return t.exec(ctx, t.insertStatement(layout, copied, mayRepeat), "SET CONSTRAINTS ALL IMMEDIATE")
}

// load copies rows that are meant for some columns into a new temporary table.
func (t *tx) load(
	ctx context.Context, table string, columns []database.Column, fields []schema.Field, each database.EachChunk,
) (copied []copiedColumn, err error) {
	var definitions strings.Builder
	for i, field := range fields {
		copied = append(copied, copiedAs(columns[i], field.Type))
		fmt.Fprintf(&definitions, "c%d %s, ", i, copied[i])
	}
	create := fmt.Sprintf("CREATE TEMPORARY TABLE %s (%splace bigint) ON COMMIT DROP", table, &definitions)
	if err := t.exec(ctx, create); err != nil {
		return nil, err
	}
	return copied, t.copyRows(ctx, table, each, copied)
}

func (t *tx) copyRows(ctx context.Context, table string, each database.EachChunk, copied []copiedColumn) error {
	from, to := io.Pipe()
	var encoding errgroup.Group
	encoding.Go(func() error {
		err := writeCopy(to, each, copied)
		to.CloseWithError(err)
		return err
	})
	_, err := t.conn.PgConn().CopyFrom(ctx, from, "COPY "+table+" FROM STDIN (FORMAT binary)")
	from.Close()
	// Postgres only echoes an error in reading the staged file.
	cause := encoding.Wait()
	if cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}

// checkParsed refuses a text that a cast to the column's type would cut or round, which Postgres does without a word.
func (t *tx) checkParsed(ctx context.Context, c database.Column, given string) error {
	stored := given + "::" + c.Type
	var differences []string
	if c.Unlimited != "" {
		differences = append(differences, fmt.Sprintf("%s::%s <> %s::%[2]s", stored, c.Unlimited, given))
	}
	if c.DropsDigits {
		// Zeros and punctuation come and go with the spelling.
		const digits = `regexp_replace(%s::text COLLATE "C", '[^1-9]', '', 'g')`
		differences = append(differences, fmt.Sprintf(digits+" <> "+digits, stored, given))
	}
	if len(differences) == 0 {
		return nil
	}
	query := fmt.Sprintf("SELECT %s::text, %s::text FROM %s WHERE %s LIMIT 1",
		given, stored, batchTable, strings.Join(differences, " OR "))
	var before, after string
	switch err := t.conn.QueryRow(ctx, query).Scan(&before, &after); {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return err
	}
	return failure.Permanent(&database.RefusedError{Reason: fmt.Sprintf(
		"column %s (%s) of %s would store %.80q as %.80q", schema.QuoteName(c.Name), c.Type, t.table(), before, after)})
}

func (t *tx) insertStatement(layout *database.Layout, copied []copiedColumn, mayRepeat bool) string {
	var values, key, updates, sameTexts []string
	for i, c := range layout.Columns {
		value, name := fmt.Sprintf("batch.c%d", i), quote(c.Name)
		// Only text needs a cast. To a text type, one would cut a value short instead of failing.
		if copied[i].oid == pgtype.TextOID && c.Class != database.Text {
			value += "::" + c.Type
		}
		values = append(values, value)
		if !slices.Contains(layout.Key, i) {
			updates = append(updates, fmt.Sprintf("%s = excluded.%[1]s", name))
			continue
		}
		key = append(key, asCompared(value, c))
		if mayMerge(c) {
			sameTexts = append(sameTexts, exactText("target."+name)+" IS NOT DISTINCT FROM "+
				exactText("excluded."+name))
		}
	}
	insert := fmt.Sprintf("INSERT INTO %s AS target (%s) SELECT ", t.table(), list(layout.Columns))
	from := strings.Join(values, ", ") + " FROM " + batchTable + " AS batch"
	if len(key) == 0 || layout.SharedKeys {
		return insert + from
	}
	if mayRepeat {
		from = fmt.Sprintf("DISTINCT ON (%s) %s ORDER BY %[1]s, place DESC", strings.Join(key, ", "), from)
	}
	action := conflictAction(layout, updates, sameTexts)
	return fmt.Sprintf("%s%s ON CONFLICT (%s) %s", insert, from, list(layout.KeyColumns()), action)
}

// conflictAction replaces the row with the same key. If the index took another text for that
// key, a row would be lost, so the statement fails, by a subquery that has one row too many.
func conflictAction(layout *database.Layout, updates, sameTexts []string) string {
	if len(updates) == 0 && len(sameTexts) == 0 {
		return "DO NOTHING"
	}
	if len(updates) == 0 {
		updates = []string{fmt.Sprintf("%s = target.%[1]s", quote(layout.KeyColumns()[0].Name))}
	}
	action := "DO UPDATE SET " + strings.Join(updates, ", ")
	if len(sameTexts) == 0 {
		return action
	}
	return fmt.Sprintf("%s WHERE CASE WHEN %s THEN true ELSE (SELECT true UNION ALL SELECT true) END",
		action, strings.Join(sameTexts, " AND "))
}

// mayMerge reports whether the key's index may take two different values of a column for equal.
func mayMerge(c database.Column) bool {
	return c.Loose && (c.Class == database.Text || c.Class == database.Array)
}

func exactText(value string) string { return value + `::text COLLATE "C"` }

// asCompared returns a value that equals another exactly when the two are one key.
func asCompared(value string, c database.Column) string {
	if c.Class == database.Text || mayMerge(c) {
		return exactText(value)
	}
	return fmt.Sprintf("CAST(%s AS %s)", value, c.Type)
}
