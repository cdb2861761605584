package postgres

import (
	"context"
	"errors"
	"strconv"

	"github.com/jackc/pgx/v5"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/database"
)

// An entry of a B-tree holds 2,704 bytes with its header, and COPY takes a row of up to 1 GB.
var limits = database.Limits{KeyBytes: 2680, RowBytes: 1_000_000_000, NoNUL: true}

// Plain queries of the catalog see what others committed while this transaction waited for its lock.
const (
	schemaQuery = `
		SELECT current_setting('server_version_num')::int, coalesce(nullif($1, ''), (
			SELECT n.nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE c.oid = to_regclass($2)
		), current_schema()::text, '')`
	// The table's partitions may have rules of their own, and a partitioned table refuses a row that fits none.
	tablesQuery = `
		SELECT coalesce(c.oid, 0), coalesce(c.relkind IN ('r', 'p'), true), marks.oid IS NOT NULL,
			coalesce(c.relkind = 'p' OR c.relispartition OR c.relrowsecurity OR c.relhasrules, false)
				OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('c', 'f', 'x'))
				OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled <> 'D')
				OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND coalesce(indexprs, indpred) IS NOT NULL)
				OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '')
				OR current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII'),
			coalesce((
				SELECT min(oid::regclass::text) FROM pg_class
				WHERE relpersistence <> 'p'
					AND oid = ANY (ARRAY[c.oid, marks.oid] || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)))
			), '')
		FROM pg_namespace n
			LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = $2
			LEFT JOIN pg_class marks ON marks.relnamespace = n.oid AND marks.relname = $3
		WHERE n.nspname = $1`
	// Each step of layers goes from a domain to the type that it is built on, or from an array to its element.
	columnsQuery = `
		WITH RECURSIVE layers (attnum, depth, type, modifier, arrays, has_domain) AS (
			SELECT attnum, 0, atttypid, atttypmod, 0, false FROM pg_attribute
			WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
			UNION ALL
			SELECT attnum, depth + 1, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
				greatest(modifier, typtypmod), arrays + (typtype <> 'd')::int, has_domain OR typtype = 'd'
			FROM layers JOIN pg_type ON oid = type
			WHERE typtype = 'd' OR typinput = 'array_in'::regproc
		)
		SELECT DISTINCT ON (a.attnum) a.attname::text, format_type(a.atttypid, a.atttypmod), a.attnotnull,
			a.atthasdef OR a.attidentity <> '' OR own.typdefault IS NOT NULL,
			a.attgenerated <> '' OR a.attidentity = 'a',
			own.typlen < 0 AND EXISTS (SELECT FROM pg_index WHERE indrelid = $1 AND a.attnum = ANY (indkey)),
			EXISTS (SELECT FROM pg_index WHERE indrelid = $1 AND a.attnum = indkey[0] AND indpred IS NULL),
			has_domain, type, modifier, format_type(type, -1), arrays > 0, base.typtype = 'c', base.typcategory = 'S'
		FROM layers JOIN pg_attribute a USING (attnum)
			JOIN pg_type own ON own.oid = a.atttypid JOIN pg_type base ON base.oid = type
		WHERE a.attrelid = $1
		ORDER BY a.attnum, depth DESC`
	// An index is loose by a collation, or by comparing text as an extension does, such as citext.
	uniquesQuery = `
		SELECT ARRAY(
			SELECT attname::text FROM pg_attribute
			WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
				AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
		), indnullsnotdistinct,
			EXISTS (SELECT FROM pg_collation WHERE oid = ANY (indcollation) AND NOT collisdeterministic) OR EXISTS (
				SELECT FROM pg_opclass o JOIN pg_type t ON t.oid = opcintype
				WHERE o.oid = ANY (indclass) AND typcategory = 'S' AND typname NOT IN ('text', 'bpchar', 'name')
			)
		FROM pg_index WHERE indrelid = $1 AND indisunique`
)

func (t *tx) Describe(ctx context.Context) (*database.Table, error) {
	if err := t.findSchema(ctx); err != nil {
		return nil, err
	}
	table := &database.Table{Limits: limits}
	var oid uint32
	var isTable bool
	var unlogged string
	err := t.conn.QueryRow(ctx, tablesQuery, t.schema, t.name, database.MarksTable).
		Scan(&oid, &isTable, &table.MarksExist, &table.HasRules, &unlogged)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, failure.Settingf("table", "the database has no schema %s; "+
			"create it, or write the table as schema.name with one that it has", quote(t.schema))
	case err != nil:
		return nil, err
	case !isTable:
		return nil, failure.Settingf("table", "%s is not a table; name the table behind it", t.table())
	case unlogged != "":
		return nil, failure.Settingf("table", "%s is UNLOGGED, so a crash of the server would empty it, "+
			"and the job would not write those rows again. Run:\n  ALTER TABLE %[1]s SET LOGGED", unlogged)
	case oid == 0:
		return table, nil
	}
	table.Exists, table.ID = true, strconv.FormatUint(uint64(oid), 10)
	if err := t.describeColumns(ctx, table); err != nil {
		return nil, err
	}
	rows, _ := t.conn.Query(ctx, uniquesQuery, table.ID) // The rows carry any error.
	table.Uniques, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (unique database.Unique, err error) {
		err = row.Scan(&unique.Columns, &unique.NullsEqual, &unique.Loose)
		return unique, err
	})
	return table, err
}

func (t *tx) describeColumns(ctx context.Context, table *database.Table) (err error) {
	rows, _ := t.conn.Query(ctx, columnsQuery, table.ID) // The rows carry any error.
	table.Columns, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (database.Column, error) {
		var found database.Column
		var base baseType
		var hasDomain bool
		err := row.Scan(&found.Name, &found.Type, &found.NotNull, &found.HasDefault, &found.Generated, &found.Indexed,
			&found.LeadsIndex, &hasDomain,
			&base.oid, &base.modifier, &base.name, &base.isArray, &base.isComposite, &base.isString)
		table.HasRules = table.HasRules || hasDomain
		c := base.column()
		c.Name, c.Type, c.Indexed, c.LeadsIndex = found.Name, found.Type, found.Indexed, found.LeadsIndex
		c.NotNull, c.HasDefault, c.Generated = found.NotNull, found.HasDefault, found.Generated
		return c, err
	})
	return err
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
		return failure.Settingf("url", "the server is Postgres %d; ingest needs %d or later, whose keys may hold nulls",
			version/perMajor, oldest)
	}
	t.isChecked = true
	return nil
}
