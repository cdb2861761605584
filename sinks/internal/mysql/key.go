package mysql

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/sinks/internal/database"
)

// keyColumn is a hash of the key's columns. An index on those themselves would
// let nulls repeat, ignore trailing spaces and limit the length of text.
// Its comment lists the columns as JSON.
const keyColumn = "_ingest_key"

// keyDefinition declares keyColumn, but for its index.
func keyDefinition(key []database.Column) string {
	var parts []string
	for _, c := range key {
		value := quote(c.Name)
		switch {
		case c.Class == database.Float:
			value += " + 0e0" // As text, a float has only six digits.
		case isZoned(c):
			value = fmt.Sprintf("CAST(%s AT TIME ZONE '+00:00' AS DATETIME(6))", value)
		}
		parts = append(parts, fmt.Sprintf("IFNULL(SHA2(%s, 256), '-')", value))
	}
	// Strings always marshal.
	names, _ := json.Marshal(database.Names(key, func(name string) string { return name }))
	return fmt.Sprintf("%s binary(32) AS (UNHEX(SHA2(CONCAT(%s), 256))) STORED INVISIBLE COMMENT %s",
		keyColumn, strings.Join(parts, ", "), appendText(nil, names))
}

// isZoned reports whether a column's text depends on the session's time zone.
func isZoned(c database.Column) bool { return strings.HasPrefix(c.Type, "timestamp") }

func (s *server) KeyStatement(table *database.Table, key []database.Column) string {
	var drop string
	if slices.ContainsFunc(table.Columns, func(c database.Column) bool { return c.Name == keyColumn }) {
		drop = "DROP COLUMN " + keyColumn + ", "
	}
	return fmt.Sprintf("ALTER TABLE %s %sADD %s UNIQUE", s.table(), drop, keyDefinition(key))
}

// hashedKey describes the index on keyColumn, from that column's comment and expression.
func hashedKey(columns []database.Column, comment, expression string) database.Unique {
	unique := database.Unique{Columns: hashedColumns(comment), NullsEqual: true}
	for _, c := range columns {
		isInUTC := strings.Contains(strings.ToLower(expression), strings.ToLower(quote(c.Name))+" at time zone")
		if isZoned(c) && !isInUTC && slices.Contains(unique.Columns, c.Name) {
			unique.Flaw = "depends on the time zone of the session that writes, so one key may have two rows"
		}
	}
	return unique
}

// hashedColumns reads the comment of keyColumn. Any other text names no columns.
func hashedColumns(comment string) []string {
	var names []string
	if json.Unmarshal([]byte(comment), &names) != nil {
		return nil
	}
	return names
}
