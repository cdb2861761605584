package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql" // The driver "mysql".
	_ "github.com/jackc/pgx/v5/stdlib" // The driver "pgx".
)

// connect gives sessions in UTC in which double quotes enclose a name.
func (s *DatabaseServer) connect(t testing.TB, name string) *sql.DB {
	t.Helper()
	driver := "pgx"
	source := s.url(cmp.Or(name, "postgres")) + "?default_query_exec_mode=simple_protocol&sslmode=disable&timezone=UTC"
	if s.Type == "mysql" {
		const options = "multiStatements=true&time_zone='%2B00:00'&sql_mode='ANSI_QUOTES,STRICT_ALL_TABLES'"
		driver = "mysql"
		source = fmt.Sprintf("%s:%s@tcp(%s)/%s?%s", DatabaseUser, DatabasePassword, s.Address, name, options)
	}
	db, err := sql.Open(driver, source)
	Must(t, err)
	db.SetMaxIdleConns(0) // One that is kept would be dead after a Kill.
	return db
}

// Database is a database of one test's own.
type Database struct {
	*DatabaseServer
	*sql.DB
	Name string
	// URL is for a job file.
	URL string
}

// NewDatabase creates an empty database.
func (s *DatabaseServer) NewDatabase(t testing.TB) *Database {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text()[:10])
	admin := &Database{DB: s.connect(t, "")}
	defer admin.Close()
	admin.Run(t, "CREATE DATABASE "+name)
	db := &Database{DatabaseServer: s, DB: s.connect(t, name), Name: name, URL: s.url(name)}
	t.Cleanup(func() { db.Close() })
	return db
}

// Run runs statements that must succeed.
func (d *Database) Run(t testing.TB, statements string) {
	t.Helper()
	if _, err := d.ExecContext(context.WithoutCancel(t.Context()), statements); err != nil {
		t.Fatalf("%s: %v", statements, err)
	}
}

// Cells returns a query's rows as text, with nil for a null.
func (d *Database) Cells(t testing.TB, query string) (table [][]*string) {
	t.Helper()
	rows, err := d.QueryContext(t.Context(), query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		cells := make([]*string, len(names))
		targets := make([]any, len(names))
		for i := range cells {
			targets[i] = &cells[i]
		}
		table, err = append(table, cells), rows.Scan(targets...)
	}
	if err = cmp.Or(err, rows.Err()); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return table
}

// Lines returns a query's rows, sorted, with | between the cells and NULL for a null.
func (d *Database) Lines(t testing.TB, query string) (lines []string) {
	t.Helper()
	for _, row := range d.Cells(t, query) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = *cmp.Or(cell, new("NULL"))
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	slices.Sort(lines)
	return lines
}

// HasTable reports whether a table of exactly this name, which holds no quote, exists.
func (d *Database) HasTable(t testing.TB, name string) bool {
	t.Helper()
	return len(d.Cells(t, fmt.Sprintf(
		"SELECT 1 FROM information_schema.tables WHERE table_name = '%s' AND table_schema IN ('public', '%s')",
		name, d.Name))) > 0
}
