package mysql

import (
	"context"
	"database/sql"
	"regexp"
	"slices"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/sinks/internal/database"
)

const (
	thisTable    = ` table_schema = DATABASE() AND table_name = ?`
	serverQuery  = `SELECT @@max_allowed_packet, EXISTS (SELECT 1 FROM information_schema.tables WHERE` + thisTable + `)`
	tableQuery   = `SELECT IFNULL(engine, 'a view'), table_comment FROM information_schema.tables WHERE` + thisTable
	rulesQuery   = `SELECT 1 FROM information_schema.table_constraints WHERE` + thisTable + ` AND constraint_type IN ('CHECK', 'FOREIGN KEY')`
	columnsQuery = `
		SELECT column_name, data_type, column_type, IFNULL(numeric_precision, 0), COALESCE(numeric_scale, datetime_precision, 0),
			IFNULL(character_maximum_length, 0), IFNULL(character_octet_length, 0), IFNULL(character_set_name, 'utf8mb4') <> 'utf8mb4',
			is_nullable = 'NO', column_default IS NOT NULL OR extra LIKE '%auto_increment%', IFNULL(generation_expression, '') <> '', column_comment
		FROM information_schema.columns WHERE` + thisTable + ` ORDER BY ordinal_position`
	// An index on a prefix or an expression has a part without a name.
	uniquesQuery = `
		SELECT index_name, IF(sub_part IS NULL, IFNULL(column_name, ''), '')
		FROM information_schema.statistics WHERE` + thisTable + ` AND non_unique = 0`
)

// idInComment finds a table's id. MySQL has none of its own that outlasts an ALTER and not a DROP.
var idInComment = regexp.MustCompile(`ingest:([A-Z2-7]{26})`)

func (t *tx) Describe(ctx context.Context) (*database.Table, error) {
	table := &database.Table{Limits: database.Limits{RowBytesSetting: "raise the server's max_allowed_packet"}}
	if err := t.conn.QueryRowContext(ctx, serverQuery, database.MarksTable).Scan(&t.largestPacket, &table.MarksExist); err != nil {
		return nil, err
	}
	// Escapes may double a row, and the rest of its statement needs room too.
	table.Limits.RowBytes = t.largestPacket/2 - min(t.largestPacket/4, 256<<10)
	var engine string
	err := t.each(ctx, tableQuery, func(row *sql.Rows) error {
		table.Exists = true
		return row.Scan(&engine, &t.comment)
	})
	if err != nil || !table.Exists {
		return table, err
	}
	if engine != "InnoDB" {
		return nil, failure.Settingf("table", "%s is %s, but exactly once needs the transactions of a table with ENGINE=InnoDB", t.table(), engine)
	}
	if match := idInComment.FindStringSubmatch(t.comment); match != nil {
		table.ID, t.id = match[1], match[1]
	}
	err = t.each(ctx, rulesQuery, func(*sql.Rows) error {
		table.HasRules = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	hashed, err := t.describeColumns(ctx, table)
	if err != nil {
		return nil, err
	}
	return table, t.describeUniques(ctx, table, hashed)
}

// describeColumns also returns the columns behind keyColumn, if the table has it.
func (t *tx) describeColumns(ctx context.Context, table *database.Table) (hashed []string, err error) {
	err = t.each(ctx, columnsQuery, func(row *sql.Rows) error {
		var d declaration
		var name, comment string
		var lacksCharacters, notNull, hasDefault, generated bool
		err := row.Scan(&name, &d.dataType, &d.columnType, &d.digits, &d.scale, &d.chars, &d.bytes, &lacksCharacters, &notNull, &hasDefault, &generated, &comment)
		c := d.column()
		c.Name, c.NotNull, c.HasDefault, c.Generated = name, notNull, hasDefault, generated
		if lacksCharacters {
			table.HasRules, c.MaxBytes = true, 0
		}
		if name == keyColumn && generated {
			hashed = hashedColumns(comment)
		}
		table.Columns = append(table.Columns, c)
		return err
	})
	return hashed, err
}

func (t *tx) describeUniques(ctx context.Context, table *database.Table, hashed []string) error {
	indexes := map[string][]string{}
	err := t.each(ctx, uniquesQuery, func(row *sql.Rows) error {
		var index, part string
		err := row.Scan(&index, &part)
		indexes[index] = append(indexes[index], part)
		return err
	})
	for _, parts := range indexes {
		unique := database.Unique{Columns: parts}
		if slices.Equal(parts, []string{keyColumn}) {
			unique = database.Unique{Columns: hashed, NullsEqual: true}
		} else if slices.Contains(parts, "") {
			unique.Columns = nil
		}
		table.Uniques = append(table.Uniques, unique)
	}
	return err
}
