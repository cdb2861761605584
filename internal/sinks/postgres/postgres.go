// Package postgres is the sink for PostgreSQL. A batch is one transaction: a
// binary COPY into a temporary table, one INSERT from it, and the job's mark.
//
// Nothing outlives a transaction on the server, neither a setting, a lock nor a
// prepared statement, so that PgBouncer may hand each to another connection.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/spec"
)

type server struct {
	config *pgx.ConnConfig
	conn   *pgx.Conn
	// schema is empty until the search path has been asked, if sink.table names none.
	schema, name string
	isChecked    bool
}

// Open connects, checks the job's output against the table, if there is one, and writes nothing.
func Open(ctx context.Context, config sink.Config) (sink.Sink, error) {
	s := &server{}
	var err error
	if s.schema, s.name, err = database.SplitName(config.Settings.Table); err != nil {
		return nil, err
	}
	for _, name := range []string{s.schema, s.name} {
		if err := checkName(name); err != nil {
			return nil, failure.Settingf("table", "%w", err)
		}
	}
	if s.config, err = parseURL(config.Settings.URL); err != nil {
		return nil, err
	}
	return database.Open(ctx, config, s)
}

// accepted matches a URL, or libpq's "host=… dbname=…".
var accepted = regexp.MustCompile(`^(postgres(ql)?://|[a-z_]+\s*=)`)

// parseURL never repeats the driver's complaint, which may quote the password.
func parseURL(setting spec.Secret) (*pgx.ConnConfig, error) {
	url, err := database.CleanURL(setting)
	if err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(url)
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failure.Settingf("url", "a file that the url names cannot be read: %w", unreadable)
	}
	if err != nil || !accepted.MatchString(url) {
		return nil, failure.Settingf("url", "the url is not valid; "+
			"write it as postgres://user:password@host:5432/database?sslmode=verify-full, "+
			"with any %% in the password as %%25, and check its options and the files that they name")
	}
	// Of several hosts, the driver then takes the primary.
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		return checkWritable(conn.Exec(ctx, showReadOnly))
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, database.ConnectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "ingest")
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

// A commit must be durable before the checkpoint records it, so synchronous_commit cannot be off.
var beginStatements = fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL TimeZone = 'UTC';
	SET LOCAL lock_timeout = %d;
	SET LOCAL idle_in_transaction_session_timeout = %d;
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
	`+showReadOnly,
	database.LockTimeout.Milliseconds(), database.IdleTimeout.Milliseconds())

func (s *server) Begin(ctx context.Context) (database.Tx, error) {
	// A connection that has been idle may be dead, which is no failure yet.
	if s.conn != nil && s.begin(ctx) == nil {
		return &tx{server: s}, nil
	}
	s.Close(ctx)
	var err error
	if s.conn, err = pgx.ConnectConfig(ctx, s.config); err != nil {
		return nil, err
	}
	return &tx{server: s}, s.begin(ctx)
}

func (s *server) begin(ctx context.Context) error {
	// Behind a pooler, this is where a client waits for its turn.
	ctx, cancel := context.WithTimeout(ctx, database.IdleTimeout)
	defer cancel()
	// A pooler may hand each transaction to another server.
	return checkWritable(s.conn.PgConn().Exec(ctx, beginStatements))
}

const showReadOnly = "SHOW transaction_read_only"

// checkWritable reads the answers to statements that end with showReadOnly.
func checkWritable(answers *pgconn.MultiResultReader) error {
	results, err := answers.ReadAll()
	if err != nil {
		return err
	}
	if string(results[len(results)-1].Rows[0][0]) == "on" {
		return database.ErrReadOnly
	}
	return nil
}

// exec runs statements that have no parameters.
func (s *server) exec(ctx context.Context, statements ...string) error {
	return s.conn.PgConn().Exec(ctx, strings.Join(statements, ";\n")).Close()
}

func (s *server) Close(ctx context.Context) {
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(ctx, database.ConnectTimeout)
		defer cancel()
		s.conn.Close(ctx)
		s.conn = nil
	}
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func list(columns []database.Column) string {
	return strings.Join(database.Names(columns, quote), ", ")
}

func (s *server) table() string { return quote(s.schema) + "." + quote(s.name) }
func (s *server) marks() string { return quote(s.schema) + "." + quote(database.MarksTable) }

const longestName = 63

// checkName refuses what Postgres would change without a word.
func checkName(name string) error {
	if len(name) > longestName || strings.ContainsRune(name, 0) {
		return fmt.Errorf("a name in Postgres has at most %d bytes and no NUL; choose another", longestName)
	}
	return nil
}
