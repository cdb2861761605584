package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/sinks/sink"
)

type tx struct {
	*server
	isLocked bool
}

// The marks name their table as a regclass: they follow it through a rename
// or a dump and restore, and are void once it is dropped.
const marksDefinition = `(
	target regclass NOT NULL,
	job text NOT NULL,
	generation bigint NOT NULL,
	batch bigint NOT NULL,
	attempt bigint NOT NULL,
	updated_at timestamptz NOT NULL DEFAULT now(),
	PRIMARY KEY (target, job)
)`

// Lock is advisory, since it must also work before the table or the job's mark exists.
func (t *tx) Lock(ctx context.Context) error {
	t.isLocked = true
	return t.lockName(ctx, t.table())
}

func (t *tx) lockName(ctx context.Context, name string) error {
	_, err := t.conn.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('ingest ' || $1, 0))`, name)
	return err
}

func (t *tx) Marks(ctx context.Context, table *database.Table) (map[string]sink.Mark, error) {
	query := `SELECT job, generation, batch, attempt FROM ` + t.marks() + ` WHERE target = $1::oid::regclass`
	if t.isLocked {
		query += ` FOR UPDATE`
	}
	marks := map[string]sink.Mark{}
	var job string
	var mark sink.Mark
	rows, _ := t.conn.Query(ctx, query, table.ID) // The rows carry any error.
	_, err := pgx.ForEachRow(rows, []any{&job, &mark.Generation, &mark.Batch, &mark.Attempt}, func() error {
		marks[job] = mark
		return nil
	})
	return marks, err
}

// SetMark clears away the marks of dropped tables when it adds a row. They are
// dumped as bare numbers, which after a restore may stand for other tables.
func (t *tx) SetMark(ctx context.Context, job string, mark sink.Mark) error {
	var isNew, mayDelete bool
	err := t.conn.QueryRow(ctx, `INSERT INTO `+t.marks()+` (target, job, generation, batch, attempt)
		VALUES ($1::text::regclass, $2, $3, $4, $5)
		ON CONFLICT (target, job) DO UPDATE SET generation = $3, batch = $4, attempt = $5, updated_at = now()
		RETURNING xmax = 0, has_table_privilege(tableoid, 'DELETE')`,
		t.table(), job, mark.Generation, mark.Batch, mark.Attempt).Scan(&isNew, &mayDelete)
	if err != nil || !isNew || !mayDelete {
		return err
	}
	return t.exec(ctx, `DELETE FROM `+t.marks()+` WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = target)`)
}

func (t *tx) Prepare(ctx context.Context, table *database.Table, layout *database.Layout) error {
	var statements, definitions []string
	if !table.MarksExist {
		// A job that writes another table may be creating the marks too.
		if err := t.lockName(ctx, t.marks()); err != nil {
			return err
		}
		statements = append(statements, "CREATE TABLE IF NOT EXISTS "+t.marks()+" "+marksDefinition)
	}
	for _, c := range layout.Missing {
		definitions = append(definitions, quote(c.Name)+" "+c.Type)
	}
	switch {
	case !table.Exists:
		if len(layout.Key) > 0 && !layout.SharedKeys {
			definitions = append(definitions, keyConstraint(layout.KeyColumns()))
		}
		create := fmt.Sprintf("CREATE TABLE %s (%s)", t.table(), strings.Join(definitions, ", "))
		statements = append(statements, create, t.identityStatement())
		if len(layout.Key) > 0 && layout.SharedKeys {
			statements = append(statements, t.IndexStatement(table, layout.KeyColumns()))
		}
	case len(definitions) > 0:
		added := strings.Join(definitions, ", ADD COLUMN ")
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s", t.table(), added))
	}
	if len(statements) == 0 {
		return nil
	}
	return t.exec(ctx, statements...)
}

func keyConstraint(key []database.Column) string {
	return "UNIQUE NULLS NOT DISTINCT (" + list(key) + ")"
}

// identityStatement lets a publication carry updates and deletes. A key that may hold nulls cannot identify rows there.
func (s *server) identityStatement() string {
	return "ALTER TABLE " + s.table() + " REPLICA IDENTITY FULL"
}

func (s *server) KeyStatement(_ *database.Table, key []database.Column) string {
	return "ALTER TABLE " + s.table() + " ADD " + keyConstraint(key)
}

func (s *server) IndexStatement(_ *database.Table, key []database.Column) string {
	return "CREATE INDEX ON " + s.table() + " (" + list(key) + ")"
}

func (s *server) WidenStatement(c database.Column, sqlType string) string {
	return fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s", s.table(), quote(c.Name), sqlType)
}

func (t *tx) Commit(ctx context.Context) error { return t.exec(ctx, "COMMIT") }

func (t *tx) End(ctx context.Context) {
	const idle = 'I'
	if t.conn.PgConn().TxStatus() != idle && t.exec(ctx, "ROLLBACK") != nil {
		t.Close(ctx)
	}
}
