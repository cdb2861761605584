package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/value/schema"
)

// keysTable is like batchTable, for the keys by which rows are found.
const keysTable = "pg_temp.ingest_keys"

func (t *tx) CheckDelete(ctx context.Context, table *database.Table) error {
	if !table.Exists {
		return nil // The user will own it.
	}
	var user string
	var mayDelete bool
	const query = `SELECT current_user::text, has_table_privilege($1::oid, 'DELETE')`
	if err := t.conn.QueryRow(ctx, query, table.ID).Scan(&user, &mayDelete); err != nil || mayDelete {
		return err
	}
	return failure.Settingf("url", "%s. Run:\n  GRANT DELETE ON %s TO %s", database.NeedsDelete, t.table(), quote(user))
}

func (t *tx) DeleteKeys(ctx context.Context, keys database.Keys) error {
	conditions, err := t.loadKeys(ctx, keys)
	if err != nil {
		return err
	}
	var statements []string
	for _, condition := range conditions {
		statements = append(statements,
			fmt.Sprintf("DELETE FROM %s AS target USING %s AS batch WHERE %s", t.table(), keysTable, condition))
	}
	return t.exec(ctx, statements...)
}

func (t *tx) Select(ctx context.Context, keys database.Keys, into *database.Selection) error {
	conditions, err := t.loadKeys(ctx, keys)
	if err != nil {
		return err
	}
	values := make([]string, len(into.Columns))
	forms := make([]copiedColumn, len(into.Columns))
	for i, c := range into.Columns {
		value := "target." + quote(c.Name)
		// A key comes back as it was asked for, though the table may spell it otherwise, as it does a uuid.
		if part := slices.Index(into.Key, i); part >= 0 {
			value = fmt.Sprintf("batch.c%d", part)
		}
		forms[i] = fetchedAs(c, into.Fields[i].Type)
		values[i] = value + "::" + forms[i].String()
	}
	for _, condition := range conditions {
		query := fmt.Sprintf("SELECT %s FROM %s AS target, %s AS batch WHERE %s",
			strings.Join(values, ", "), t.table(), keysTable, condition)
		if err := t.readRows(ctx, query, forms, into); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) readRows(ctx context.Context, query string, forms []copiedColumn, into *database.Selection) error {
	rows := t.conn.PgConn().ExecParams(ctx, query, nil, nil, nil, []int16{pgx.BinaryFormatCode})
	for rows.NextRow() {
		columns := into.Next()
		for i, value := range rows.Values() {
			if err := forms[i].readField(columns[i], value); err != nil {
				_, _ = rows.Close() // The first error is the one to show.
				return into.Unreadable(i, err)
			}
		}
	}
	_, err := rows.Close()
	return err
}

// loadKeys fills keysTable, and returns conditions that together join it to the target. There is one for
// each arrangement of nulls among the keys, since no index serves IS NOT DISTINCT FROM.
func (t *tx) loadKeys(ctx context.Context, keys database.Keys) ([]string, error) {
	copied, err := t.load(ctx, keysTable, keys.Columns, keys.Fields, keys.Each)
	if err != nil {
		return nil, err
	}
	// Without statistics, the planner takes a few keys for thousands and scans the target.
	if err := t.exec(ctx, "ANALYZE "+keysTable); err != nil {
		return nil, err
	}
	areNull := make([]string, len(copied))
	for i := range copied {
		areNull[i] = fmt.Sprintf("c%d IS NULL", i)
	}
	query := fmt.Sprintf("SELECT DISTINCT ARRAY[%s] FROM %s", strings.Join(areNull, ", "), keysTable)
	rows, _ := t.conn.Query(ctx, query) // The rows carry any error.
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		var nulls []bool
		err := row.Scan(&nulls)
		parts := make([]string, len(nulls))
		for i, isNull := range nulls {
			parts[i] = sameValue(keys.Columns[i], copied[i], fmt.Sprintf("batch.c%d", i), isNull)
		}
		return strings.Join(parts, " AND "), err
	})
}

// sameValue returns the condition that the target's column holds a given value, in a form that an index serves.
func sameValue(c database.Column, copied copiedColumn, given string, isNull bool) string {
	stored := "target." + quote(c.Name)
	switch {
	case isNull:
		return fmt.Sprintf("%s IS NULL AND %s IS NULL", stored, given)
	case c.Class == database.Text:
		return fmt.Sprintf("%s = %s::%s AND %s = %s", stored, given, c.Type, exactText(stored), exactText(given))
	case c.Class == database.Array:
		given += "::" + c.Type
		return fmt.Sprintf("%s = %s AND %s = %s", stored, given, exactText(stored), exactText(given))
	case copied.oid == pgtype.TextOID:
		return fmt.Sprintf("%s = %s::%s", stored, given, c.Type)
	default:
		return stored + " = " + given
	}
}

// fetchedAs is copiedAs, but with decimals as text.
func fetchedAs(c database.Column, t schema.Type) copiedColumn {
	form := copiedAs(c, t)
	if form.oid == pgtype.NumericOID {
		form.sqlType = sqlTypes[schema.String]
	}
	return form
}
