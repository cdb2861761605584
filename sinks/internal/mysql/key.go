package mysql

import (
	"encoding/json"
	"fmt"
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
		if c.Class == database.Float {
			value += " + 0e0" // As text, a float has only six digits.
		}
		parts = append(parts, fmt.Sprintf("IFNULL(SHA2(%s, 256), '-')", value))
	}
	names, _ := json.Marshal(database.Names(key, func(name string) string { return name })) // Strings always marshal.
	return fmt.Sprintf("%s binary(32) AS (UNHEX(SHA2(CONCAT(%s), 256))) STORED INVISIBLE COMMENT %s",
		keyColumn, strings.Join(parts, ", "), appendText(nil, names))
}

func (s *server) KeyStatement(key []database.Column) string {
	return fmt.Sprintf("ALTER TABLE %s ADD %s UNIQUE", s.table(), keyDefinition(key))
}

// hashedColumns reads the comment of keyColumn. Any other text names no columns.
func hashedColumns(comment string) []string {
	var names []string
	if json.Unmarshal([]byte(comment), &names) != nil {
		return nil
	}
	return names
}
