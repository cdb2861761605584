package postgres

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/sinks/internal/database"
)

// An entry of a B-tree holds 2,704 bytes with its header, and COPY takes a row of up to 1 GB.
var limits = database.Limits{KeyBytes: 2680, RowBytes: 1_000_000_000, NoNUL: true}

// The catalog is read by plain queries, which see what others committed while this transaction waited for its lock.
const (
	schemaQuery = `
		SELECT current_setting('server_version_num')::int, coalesce(nullif($1, ''), (
			SELECT n.nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass($2)
		), current_schema()::text, '')`
	tablesQuery = `
		SELECT coalesce(c.oid, 0), coalesce(c.relkind IN ('r', 'p'), true),
			EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = $3),
			EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('c', 'f', 'x'))
				OR EXISTS (SELECT FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid WHERE a.attrelid = c.oid AND t.typtype = 'd')
				OR current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII')
		FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = $2
		WHERE n.nspname = $1`
	// A domain counts as the type that it is built on.
	columnsQuery = `
		SELECT a.attname::text, format_type(a.atttypid, a.atttypmod),
			CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE a.atttypid END, CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE a.atttypmod END,
			a.attnotnull, a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL, a.attgenerated <> '' OR a.attidentity = 'a',
			coalesce(CASE WHEN NOT l.collisdeterministic THEN l.oid::regcollation::text END, '')
		FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_collation l ON l.oid = a.attcollation
		WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped
		ORDER BY a.attnum`
	uniquesQuery = `
		SELECT ARRAY(
			SELECT attname::text FROM pg_attribute
			WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
				AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
		), indnullsnotdistinct
		FROM pg_index WHERE indrelid = $1 AND indisunique`
)

func (t *tx) Describe(ctx context.Context) (*database.Table, error) {
	if err := t.findSchema(ctx); err != nil {
		return nil, err
	}
	table := &database.Table{Limits: limits}
	var oid uint32
	var isTable bool
	rows, _ := t.conn.Query(ctx, tablesQuery, t.schema, t.name, database.MarksTable) // The rows carry any error.
	found, err := pgx.ForEachRow(rows, []any{&oid, &isTable, &table.MarksExist, &table.HasRules}, func() error { return nil })
	switch {
	case err != nil:
		return nil, err
	case found.RowsAffected() == 0:
		return nil, failure.Settingf("table", "the database has no schema %s; create it, or write the table as schema.name with one that it has", quote(t.schema))
	case !isTable:
		return nil, failure.Settingf("table", "%s is not a table; name the table behind it", t.table())
	case oid == 0:
		return table, nil
	}
	table.Exists, table.ID = true, strconv.FormatUint(uint64(oid), 10)
	rows, _ = t.conn.Query(ctx, columnsQuery, table.ID)
	if table.Columns, err = pgx.CollectRows(rows, scanColumn); err != nil {
		return nil, err
	}
	rows, _ = t.conn.Query(ctx, uniquesQuery, table.ID)
	table.Uniques, err = pgx.CollectRows(rows, pgx.RowToStructByPos[database.Unique])
	return table, err
}

// findSchema checks the server's version and settles which schema an unqualified name is in, once.
func (t *tx) findSchema(ctx context.Context) error {
	if t.isChecked {
		return nil
	}
	var version int
	if err := t.conn.QueryRow(ctx, schemaQuery, t.schema, quote(t.name)).Scan(&version, &t.schema); err != nil {
		return err
	}
	const oldest, perMajor = 15, 10_000
	if version/perMajor < oldest {
		return failure.Settingf("url", "the server is Postgres %d; ingest needs %d or later, whose keys may hold nulls", version/perMajor, oldest)
	}
	t.isChecked = true
	return nil
}

func scanColumn(row pgx.CollectableRow) (database.Column, error) {
	var found database.Column
	var oid uint32
	var modifier int
	err := row.Scan(&found.Name, &found.Type, &oid, &modifier, &found.NotNull, &found.HasDefault, &found.Generated, &found.Collation)
	c := columnOf(oid, modifier)
	c.Name, c.Type, c.Collation = found.Name, found.Type, found.Collation
	c.NotNull, c.HasDefault, c.Generated = found.NotNull, found.HasDefault, found.Generated
	c.Loose = c.Loose || c.Collation != ""
	return c, err
}
