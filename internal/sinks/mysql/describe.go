package mysql

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/database"
)

const (
	thisTable   = ` table_schema = DATABASE() AND table_name = ?`
	serverQuery = `
		SELECT @@max_allowed_packet,
			IFNULL((SELECT IFNULL(engine, 'a view') FROM information_schema.tables WHERE` + thisTable + `), '')`
	// A partitioned table refuses a row that fits no partition, and the older row formats one with many long values.
	tableQuery = `
		SELECT IFNULL(engine, 'a view'), table_comment,
			IFNULL(create_options LIKE '%partitioned%' OR row_format <> 'Dynamic', FALSE)
			OR EXISTS (
				SELECT 1 FROM information_schema.table_constraints c
				WHERE c.table_schema = t.table_schema AND c.table_name = t.table_name
					AND constraint_type IN ('CHECK', 'FOREIGN KEY'))
			OR EXISTS (
				SELECT 1 FROM information_schema.triggers
				WHERE event_object_schema = t.table_schema AND event_object_table = t.table_name)
		FROM information_schema.tables t WHERE` + thisTable
	columnsQuery = `
		SELECT column_name, data_type, column_type,
			IFNULL(numeric_precision, 0), COALESCE(numeric_scale, datetime_precision, 0),
			IFNULL(character_maximum_length, 0), IFNULL(character_octet_length, 0), IFNULL(collation_name, ''),
			is_nullable = 'NO', column_default IS NOT NULL OR extra LIKE '%auto_increment%',
			IFNULL(generation_expression, ''), column_comment
		FROM information_schema.columns WHERE` + thisTable + ` ORDER BY ordinal_position`
	// An index on a prefix or an expression has a part without a name.
	indexesQuery = `
		SELECT index_name, non_unique = 0, IF(sub_part IS NULL, IFNULL(column_name, ''), ''), column_name IS NULL,
			IF(seq_in_index = 1, IFNULL(column_name, ''), '')
		FROM information_schema.statistics WHERE` + thisTable
)

// exactCollation is the one that tells any two texts apart. utf8mb4_bin ignores trailing spaces.
const exactCollation = "utf8mb4_0900_bin"

// idInComment finds a table's id. MySQL has none of its own that outlasts an ALTER and not a DROP.
var idInComment = regexp.MustCompile(`ingest:([A-Z2-7]{26})`)

func (t *tx) Describe(ctx context.Context) (*database.Table, error) {
	table := &database.Table{Limits: database.Limits{RowBytesSetting: "raise the server's max_allowed_packet"}}
	var engine, marksEngine string
	err := t.conn.QueryRowContext(ctx, serverQuery, database.MarksTable).Scan(&t.largestPacket, &marksEngine)
	if err != nil {
		return nil, err
	}
	table.MarksExist = marksEngine != ""
	if table.MarksExist && marksEngine != "InnoDB" {
		return nil, lacksTransactions(database.MarksTable, marksEngine)
	}
	// Escapes may double a row, and the rest of its statement needs room too.
	table.Limits.RowBytes = t.largestPacket/2 - min(t.largestPacket/4, 256<<10)
	err = t.each(ctx, tableQuery, func(row *sql.Rows) error {
		table.Exists = true
		return row.Scan(&engine, &t.comment, &table.HasRules)
	})
	if err != nil || !table.Exists {
		return table, err
	}
	if engine != "InnoDB" {
		return nil, lacksTransactions(t.table(), engine)
	}
	if match := idInComment.FindStringSubmatch(t.comment); match != nil {
		table.ID, t.id = match[1], match[1]
	}
	details, err := t.describeColumns(ctx, table)
	if err != nil {
		return nil, err
	}
	return table, t.describeIndexes(ctx, table, details)
}

func lacksTransactions(table, engine string) error {
	return failure.Settingf("table", "%s is %s, but exactly once needs the transactions of a table with ENGINE=InnoDB",
		table, engine)
}

// columnDetails are what an index needs to know of a column.
type columnDetails struct{ collation, expression, comment string }

func (t *tx) describeColumns(ctx context.Context, table *database.Table) (map[string]columnDetails, error) {
	byName := map[string]columnDetails{}
	return byName, t.each(ctx, columnsQuery, func(row *sql.Rows) error {
		var d declaration
		var details columnDetails
		var name string
		var notNull, hasDefault bool
		err := row.Scan(&name, &d.dataType, &d.columnType, &d.digits, &d.scale, &d.chars, &d.bytes,
			&details.collation, &notNull, &hasDefault, &details.expression, &details.comment)
		c := d.column()
		c.Name, c.NotNull, c.HasDefault, c.Generated = name, notNull, hasDefault, details.expression != ""
		c.Charset, _, _ = strings.Cut(details.collation, "_")
		lacksCharacters := details.collation != "" && !strings.HasPrefix(details.collation, "utf8mb4_")
		if lacksCharacters {
			c.MaxBytes = 0
		}
		mayRefuse := lacksCharacters || c.Generated && name != keyColumn ||
			c.Class == database.Decimal && d.isUnsigned()
		table.HasRules = table.HasRules || mayRefuse
		table.Columns, byName[name] = append(table.Columns, c), details
		return err
	})
}

func (t *tx) describeIndexes(ctx context.Context, table *database.Table, columns map[string]columnDetails) error {
	uniques := map[string][]string{}
	var leaders []string
	err := t.each(ctx, indexesQuery, func(row *sql.Rows) error {
		var index, part, leader string
		var isUnique, isExpression bool
		err := row.Scan(&index, &isUnique, &part, &isExpression, &leader)
		leaders = append(leaders, leader)
		table.HasRules = table.HasRules || isExpression
		if isUnique {
			uniques[index] = append(uniques[index], part)
		}
		return err
	})
	t.hashed = nil
	if hash := columns[keyColumn]; hash.expression != "" && slices.Contains(leaders, keyColumn) {
		key := hashedKey(table.Columns, hash.comment, hash.expression)
		if key.Flaw == "" && !lacksFraction(table.Columns, key.Columns, hash.expression) {
			t.hashed = key.Columns
		}
	}
	for i, c := range table.Columns {
		table.Columns[i].LeadsIndex = slices.Contains(leaders, c.Name) || slices.Contains(t.hashed, c.Name)
	}
	isLoose := func(name string) bool {
		return columns[name].collation != "" && columns[name].collation != exactCollation
	}
	for _, parts := range uniques {
		unique := database.Unique{Columns: parts, Loose: slices.ContainsFunc(parts, isLoose)}
		if slices.Equal(parts, []string{keyColumn}) && columns[keyColumn].expression != "" {
			unique = hashedKey(table.Columns, columns[keyColumn].comment, columns[keyColumn].expression)
		} else if slices.Contains(parts, "") {
			unique.Columns = nil
		}
		table.Uniques = append(table.Uniques, unique)
	}
	return err
}
