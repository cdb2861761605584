package postgres

import (
	"context"
	"fmt"

	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/sinks/sink"
)

// spanSQL returns a row's time, the condition that it is in the span, and the arguments of both.
func spanSQL(span *database.Span) (value, within string, arguments []any) {
	if span == nil {
		return "TRUE", "TRUE", nil
	}
	value = quote(span.Column)
	arguments = []any{span.From, span.To}
	if len(span.Path) > 0 {
		value = `(` + value + `::jsonb #>> $3::text[]) COLLATE "C"`
		arguments = append(arguments, span.Path)
	}
	return value, fmt.Sprintf("%s >= $1 AND %[1]s < $2", value), arguments
}

// Delete does not truncate, which would show an empty table to readers that began earlier.
func (t *tx) Delete(ctx context.Context, span *database.Span) error {
	_, within, arguments := spanSQL(span)
	_, err := t.conn.Exec(ctx, "DELETE FROM "+t.table()+" WHERE "+within, arguments...)
	return err
}

func (t *tx) Count(ctx context.Context, span *database.Span, sum string) (c sink.Contents, err error) {
	value, within, arguments := spanSQL(span)
	summed := "0"
	if sum != "" {
		summed = quote(sum) + "::numeric"
	}
	query := fmt.Sprintf(`SELECT count(*), count(*) - count(%s), count(*) FILTER (WHERE %s),
		coalesce(sum(%s) FILTER (WHERE %[2]s), 0)::bigint FROM %[4]s`, value, within, summed, t.table())
	err = t.conn.QueryRow(ctx, query, arguments...).Scan(&c.Total, &c.Undated, &c.Rows, &c.Sum)
	return c, err
}
