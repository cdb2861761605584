package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/exactjson"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// keysPerStatement is small, since MySQL tests each row that it finds against every alternative of an OR.
const keysPerStatement = 250

// CheckDelete also works before the table exists, since MySQL looks at the user's rights first.
func (t *tx) CheckDelete(ctx context.Context, _ *database.Table) error {
	err := t.exec(ctx, "EXPLAIN DELETE FROM "+t.table()+" WHERE FALSE")
	if is(err, noSuchTable) {
		return nil
	}
	if !is(err, noPrivilege) {
		return err
	}
	var schemaName, account string
	if err := t.conn.QueryRowContext(ctx, "SELECT DATABASE(), CURRENT_USER()").Scan(&schemaName, &account); err != nil {
		return err
	}
	at := strings.LastIndexByte(account, '@')
	return failure.Settingf("url", "%s. Run:\n  GRANT DELETE ON %s.%s TO %s@%s",
		database.NeedsDelete, quote(schemaName), t.table(), quote(account[:at]), quote(account[at+1:]))
}

func (t *tx) DeleteKeys(ctx context.Context, keys database.Keys) error {
	return t.eachCondition(keys, func(condition string) error {
		return t.exec(ctx, "DELETE FROM "+t.table()+" WHERE "+condition)
	})
}

func (t *tx) Select(ctx context.Context, keys database.Keys, into *database.Selection) error {
	values := make([]string, len(into.Columns))
	for i, c := range into.Columns {
		values[i] = quote(c.Name)
		if c.Class != database.Binary {
			values[i] = "CAST(" + withAllDigits(c, values[i]) + " AS CHAR)"
		}
	}
	head := fmt.Sprintf("SELECT %s FROM %s WHERE ", strings.Join(values, ", "), t.table())
	return t.eachCondition(keys, func(condition string) error { return t.readRows(ctx, head+condition, into) })
}

func (t *tx) readRows(ctx context.Context, query string, into *database.Selection) error {
	rows, err := t.conn.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	cells := make([]sql.NullString, len(into.Columns))
	targets := make([]any, len(into.Columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, v := range into.Next() {
			if err := readCell(v, cells[i]); err != nil {
				return into.Unreadable(i, err)
			}
		}
	}
	return rows.Err()
}

func readCell(v *column.Vector, cell sql.NullString) error {
	switch {
	case !cell.Valid:
		v.AppendNull()
	case v.Type.Kind == schema.Binary:
		v.AppendString(cell.String)
	case v.Type.Kind == schema.Boolean:
		v.AppendBool(cell.String != "0")
	default:
		return exactjson.AppendBare(v, cell.String)
	}
	return nil
}

// eachCondition visits conditions that together find the rows with some keys, through an index.
func (t *tx) eachCondition(keys database.Keys, visit func(condition string) error) error {
	isHashed := len(t.hashed) == len(keys.Columns) &&
		!slices.ContainsFunc(keys.Columns, func(c database.Column) bool { return !slices.Contains(t.hashed, c.Name) })
	var alternatives []string
	size := 0
	flush := func() error {
		condition := strings.Join(alternatives, " OR ")
		if isHashed {
			condition = keyColumn + " IN (" + strings.Join(alternatives, ", ") + ")"
		}
		alternatives, size = alternatives[:0], 0
		return visit(condition)
	}
	err := keys.Each(func(columns []*column.Vector, rows int) error {
		for row := range rows {
			alternative := t.alternative(keys.Columns, columns, row, isHashed)
			isFull := len(alternatives) == keysPerStatement || size+len(alternative) > t.largestStatement()
			if len(alternatives) > 0 && isFull {
				if err := flush(); err != nil {
					return err
				}
			}
			alternatives, size = append(alternatives, alternative), size+len(alternative)
		}
		return nil
	})
	if err != nil || len(alternatives) == 0 {
		return err
	}
	return flush()
}

// alternative returns the hash of a key, or else the condition that a row has it.
func (t *tx) alternative(key []database.Column, columns []*column.Vector, row int, isHashed bool) string {
	var e encoder
	parts := make([]string, len(key))
	for i, c := range key {
		literal := string(e.appendLiteral(nil, columns[i], row, true))
		switch stored := asStored(c, literal); {
		case isHashed && isZoned(c):
			parts[slices.Index(t.hashed, c.Name)] = withFraction(c, stored, stored)
		case isHashed:
			parts[slices.Index(t.hashed, c.Name)] = stored
		case c.Charset != "":
			parts[i] = fmt.Sprintf("%s <=> %s AND CAST(%[1]s AS BINARY) <=> CAST(%[3]s AS BINARY)",
				quote(c.Name), literal, stored)
		default:
			parts[i] = quote(c.Name) + " <=> " + stored
		}
	}
	if isHashed {
		return hashOf(parts)
	}
	return strings.Join(parts, " AND ")
}

// asStored gives a literal the type of a column, and so the text that the column's value has in a hash.
func asStored(c database.Column, literal string) string {
	var as string
	switch {
	case c.Charset != "":
		return fmt.Sprintf("CONVERT(%s USING %s)", literal, c.Charset)
	case c.Class == database.Integer:
		as = "SIGNED"
	case c.Class == database.Binary:
		return literal
	case c.Class == database.Decimal:
		as = fmt.Sprintf("DECIMAL(%d,%d)", c.Digits, c.Scale)
	case c.Class == database.Float || c.Class == database.Double:
		as = "DOUBLE"
	case isZoned(c):
		as = "DATETIME(6)"
	default:
		as = c.Type
	}
	return fmt.Sprintf("CAST(%s AS %s)", literal, as)
}
