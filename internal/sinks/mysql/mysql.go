// Package mysql is the sink for MySQL. A batch is one transaction: INSERT … ON
// DUPLICATE KEY UPDATE statements in the order of its rows, and the job's mark.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/sinks/sink"
)

type server struct {
	pool          *sql.DB
	address, name string
	// connectTimeout covers the login too, where the driver's own covers only the dial.
	connectTimeout time.Duration
}

// Open connects, checks the job's output against the table, if there is one, and writes nothing.
func Open(ctx context.Context, config sink.Config) (sink.Sink, error) {
	schemaName, name, err := database.SplitName(config.Settings.Table)
	if err != nil {
		return nil, err
	}
	if err := checkName(name); err != nil {
		return nil, failure.Settingf("table", "%w", err)
	}
	settings, err := parseURL(config.Settings.URL)
	if err != nil {
		return nil, err
	}
	settings.DBName = cmp.Or(schemaName, settings.DBName)
	if settings.DBName == "" {
		return nil, failure.Settingf("url",
			"the url names no database; end it with /name, or write the table as database.table")
	}
	settings.Timeout = cmp.Or(settings.Timeout, database.ConnectTimeout)
	settings.Logger = &driver.NopLogger{}
	settings.InterpolateParams = false // It would take a ? in a name for a parameter.
	settings.MaxAllowedPacket = 0      // Ask the server.
	connector, err := driver.NewConnector(settings)
	if err != nil {
		return nil, errBadURL
	}
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(1)
	pool.SetConnMaxIdleTime(database.IdleTimeout / 2)
	s := &server{pool: pool, address: settings.Addr, name: name, connectTimeout: settings.Timeout}
	return database.Open(ctx, config, s)
}

// With autocommit off, a new transaction follows the one that a CREATE or an ALTER ends.
var sessionStatements = []string{
	fmt.Sprintf(`SET NAMES utf8mb4, autocommit = 0, time_zone = '+00:00', sql_safe_updates = 0,
		sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
		wait_timeout = %.0f, lock_wait_timeout = %.0f, innodb_lock_wait_timeout = %.0[2]f`,
		database.IdleTimeout.Seconds(), database.LockTimeout.Seconds()),
	`SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED`,
}

func (s *server) Begin(ctx context.Context) (database.Tx, error) {
	connecting, cancel := context.WithTimeout(ctx, s.connectTimeout)
	defer cancel()
	conn, err := s.pool.Conn(connecting)
	if err != nil {
		return nil, connectError{err}
	}
	t := &tx{server: s, conn: conn}
	if err := t.begin(connecting); err != nil {
		// The address may lead to another server by the next try.
		t.hangUp()
		return nil, err
	}
	return t, nil
}

func (t *tx) begin(ctx context.Context) error {
	if err := t.exec(ctx, sessionStatements...); err != nil {
		return err
	}
	const query = `SELECT @@read_only OR @@innodb_read_only OR @@transaction_read_only`
	var isReadOnly bool
	if err := t.conn.QueryRowContext(ctx, query).Scan(&isReadOnly); err != nil {
		return err
	}
	if isReadOnly {
		return database.ErrReadOnly
	}
	return nil
}

func (s *server) Close(context.Context) { s.pool.Close() }

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (s *server) table() string { return quote(s.name) }

func checkName(name string) error {
	const longest = 64
	hasBadCharacter := strings.ContainsFunc(name, func(r rune) bool { return r == 0 || r > 0xffff })
	if name == "" || len([]rune(name)) > longest || strings.HasSuffix(name, " ") || hasBadCharacter {
		return fmt.Errorf("a name in MySQL has 1 to %d characters, no NUL or emoji, and no space at its end; "+
			"choose another", longest)
	}
	return nil
}
