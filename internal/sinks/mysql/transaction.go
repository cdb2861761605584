package mysql

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"

	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/sinks/sink"
)

type tx struct {
	*server
	conn     *sql.Conn
	isLocked bool

	// Describe finds these.
	id, comment   string
	largestPacket int
	// hashed names, in order, the columns by which an index on keyColumn finds rows.
	hashed []string
}

// A mark counts only while table_id is the id in its table's comment.
const createMarks = `CREATE TABLE IF NOT EXISTS ` + database.MarksTable + ` (
	table_name varbinary(256) NOT NULL,
	job varbinary(128) NOT NULL,
	table_id varbinary(26) NOT NULL,
	generation bigint NOT NULL,
	batch bigint NOT NULL,
	attempt bigint NOT NULL,
	updated_at datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
	PRIMARY KEY (table_name, job)
) ENGINE=InnoDB`

func (t *tx) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := t.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// each visits the rows of a query whose one parameter is the table's name.
func (t *tx) each(ctx context.Context, query string, visit func(*sql.Rows) error) error {
	rows, err := t.conn.QueryContext(ctx, query, t.name)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Lock takes a named lock, which unlike a row's outlasts the commit that DDL brings.
func (t *tx) Lock(ctx context.Context) error {
	const query = `SELECT GET_LOCK(SHA2(CONCAT('ingest ', DATABASE(), '.', ?), 256), ?) <=> 1`
	err := t.conn.QueryRowContext(ctx, query, t.name, int(database.LockTimeout.Seconds())).Scan(&t.isLocked)
	if err != nil || t.isLocked {
		return err
	}
	return t.lockedOut()
}

func (t *tx) Marks(ctx context.Context, table *database.Table) (map[string]sink.Mark, error) {
	query := `SELECT job, table_id, generation, batch, attempt FROM ` + database.MarksTable + ` WHERE table_name = ?`
	if t.isLocked {
		query += ` FOR UPDATE`
	}
	marks := map[string]sink.Mark{}
	return marks, t.each(ctx, query, func(row *sql.Rows) error {
		var job, id string
		var mark sink.Mark
		err := row.Scan(&job, &id, &mark.Generation, &mark.Batch, &mark.Attempt)
		if id == table.ID {
			marks[job] = mark
		}
		return err
	})
}

func (t *tx) SetMark(ctx context.Context, job string, mark sink.Mark) error {
	_, err := t.conn.ExecContext(ctx, `INSERT INTO `+database.MarksTable+`
		(table_name, job, table_id, generation, batch, attempt) VALUES (?, ?, ?, ?, ?, ?)
		ON DUPLICATE KEY UPDATE table_id = VALUES(table_id), generation = VALUES(generation),
			batch = VALUES(batch), attempt = VALUES(attempt)`,
		t.name, job, t.id, mark.Generation, mark.Batch, mark.Attempt)
	return err
}

func (t *tx) Prepare(ctx context.Context, table *database.Table, layout *database.Layout) error {
	if !table.MarksExist {
		if err := t.exec(ctx, createMarks); err != nil {
			return err
		}
	}
	var definitions []string
	for _, c := range layout.Missing {
		definitions = append(definitions, quote(c.Name)+" "+c.Type)
	}
	if !table.Exists {
		return t.create(ctx, definitions, layout)
	}
	if len(definitions) > 0 {
		alter := fmt.Sprintf("ALTER TABLE %s ADD COLUMN (%s)", t.table(), strings.Join(definitions, ", "))
		if err := t.exec(ctx, alter); err != nil {
			return err
		}
	}
	if table.ID != "" {
		return nil
	}
	return t.identify(ctx, table)
}

func (t *tx) create(ctx context.Context, definitions []string, layout *database.Layout) error {
	switch key := layout.KeyColumns(); {
	case len(key) == 0:
	case layout.SharedKeys:
		definitions = append(definitions, keyDefinition(key), "INDEX ("+keyColumn+")")
	default:
		definitions = append(definitions, keyDefinition(key)+" PRIMARY KEY")
	}
	t.id = rand.Text()
	return t.exec(ctx, fmt.Sprintf("CREATE TABLE %s (%s) ENGINE=InnoDB COMMENT='ingest:%s'",
		t.table(), strings.Join(definitions, ", "), t.id))
}

// identify adds an id to the comment of a table that someone else created. A
// user who may not alter the table does without, and so do all jobs after that one.
func (t *tx) identify(ctx context.Context, table *database.Table) error {
	marks, err := t.Marks(ctx, table)
	if err != nil || len(marks) > 0 {
		return err
	}
	id := rand.Text()
	comment := strings.TrimSpace(t.comment + " ingest:" + id)
	err = t.exec(ctx, fmt.Sprintf("ALTER TABLE %s COMMENT=%s", t.table(), appendText(nil, []byte(comment))))
	if is(err, noPrivilege) {
		return nil
	}
	t.id = id
	return err
}

func (t *tx) Commit(ctx context.Context) error { return t.exec(ctx, "COMMIT") }

func (t *tx) End(ctx context.Context) {
	if t.exec(ctx, "ROLLBACK", "DO RELEASE_ALL_LOCKS()") != nil {
		// Only hanging up frees the locks now.
		t.hangUp()
	}
	t.conn.Close()
}

// hangUp closes the connection, where Close would keep it for the next transaction.
func (t *tx) hangUp() { _ = t.conn.Raw(func(any) error { return driver.ErrBadConn }) }

// WidenStatement repeats NOT NULL, since MODIFY replaces the column's whole definition.
func (s *server) WidenStatement(c database.Column, sqlType string) string {
	statement := fmt.Sprintf("ALTER TABLE %s MODIFY %s %s", s.table(), quote(c.Name), sqlType)
	if c.NotNull {
		statement += " NOT NULL"
	}
	if c.HasDefault {
		statement += " /* and its DEFAULT or AUTO_INCREMENT */"
	}
	return statement
}
