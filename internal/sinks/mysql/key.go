package mysql

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/sinks/database"
)

// keyColumn is a hash of the key's columns. An index on those themselves would
// let nulls repeat, ignore trailing spaces and limit the length of text.
// Its comment lists the columns as JSON.
const keyColumn = "_ingest_key"

// keyDefinition declares keyColumn, but for its index.
func keyDefinition(key []database.Column) string {
	var parts []string
	for _, c := range key {
		value := withAllDigits(c, quote(c.Name))
		if isZoned(c) {
			value = withFraction(c, fmt.Sprintf("CAST(%s AT TIME ZONE '+00:00' AS DATETIME(6))", value), value)
		}
		parts = append(parts, value)
	}
	// Strings always marshal.
	names, _ := json.Marshal(database.Names(key, func(name string) string { return name }))
	return fmt.Sprintf("%s binary(32) AS (%s) STORED INVISIBLE COMMENT %s",
		keyColumn, hashOf(parts), appendText(nil, names))
}

// hashOf returns the value of keyColumn for those of the key's columns.
func hashOf(values []string) string {
	hashes := make([]string, len(values))
	for i, value := range values {
		hashes[i] = fmt.Sprintf("IFNULL(SHA2(%s, 256), '-')", value)
	}
	return fmt.Sprintf("UNHEX(SHA2(CONCAT(%s), 256))", strings.Join(hashes, ", "))
}

// withAllDigits is for a value that becomes text, where a float has only six digits.
func withAllDigits(c database.Column, value string) string {
	if c.Class == database.Float {
		return value + " + 0e0"
	}
	return value
}

// withFraction returns the text of a zoned column's time. The cast to UTC drops any fraction of a second.
func withFraction(c database.Column, inUTC, value string) string {
	if c.Scale == 0 {
		return inUTC
	}
	return fmt.Sprintf("CONCAT(LEFT(%s, 19), MICROSECOND(%s))", inUTC, value)
}

// lacksFraction reports whether the expression of keyColumn leaves out the fraction of a time in the key.
func lacksFraction(columns []database.Column, key []string, expression string) bool {
	return slices.ContainsFunc(columns, func(c database.Column) bool {
		hasFraction := strings.Contains(strings.ToLower(expression), "microsecond("+strings.ToLower(quote(c.Name)))
		return isZoned(c) && c.Scale > 0 && slices.Contains(key, c.Name) && !hasFraction
	})
}

// isZoned reports whether a column's text depends on the session's time zone.
func isZoned(c database.Column) bool { return strings.HasPrefix(c.Type, "timestamp") }

func (s *server) KeyStatement(table *database.Table, key []database.Column) string {
	return s.addKeyColumn(table, key) + " UNIQUE"
}

func (s *server) IndexStatement(table *database.Table, key []database.Column) string {
	return s.addKeyColumn(table, key) + ", ADD INDEX (" + keyColumn + ")"
}

func (s *server) addKeyColumn(table *database.Table, key []database.Column) string {
	var drop string
	if slices.ContainsFunc(table.Columns, func(c database.Column) bool { return c.Name == keyColumn }) {
		drop = "DROP COLUMN " + keyColumn + ", "
	}
	return fmt.Sprintf("ALTER TABLE %s %sADD %s", s.table(), drop, keyDefinition(key))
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
