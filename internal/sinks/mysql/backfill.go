package mysql

import (
	"context"
	"fmt"
	"strings"

	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/value/render"
)

// spanSQL returns a row's time, and the condition that it is in the span.
func spanSQL(span *database.Span) (value, within string) {
	if span == nil {
		return "TRUE", "TRUE"
	}
	value = quote(span.Column)
	from := strings.TrimSuffix(span.From, "Z")
	to := strings.TrimSuffix(span.To, "Z")
	if len(span.Path) > 0 {
		path := []byte("$")
		for _, name := range span.Path {
			path = render.AppendJSONString(append(path, '.'), []byte(name))
		}
		value = fmt.Sprintf("JSON_UNQUOTE(JSON_EXTRACT(%s, %s))", value, appendText(nil, path))
		from, to = span.From, span.To
	}
	return value, fmt.Sprintf("%s >= %s AND %[1]s < %[3]s",
		value, appendText(nil, []byte(from)), appendText(nil, []byte(to)))
}

func (t *tx) Delete(ctx context.Context, span *database.Span) error {
	_, within := spanSQL(span)
	return t.exec(ctx, "DELETE FROM "+t.table()+" WHERE "+within)
}

func (t *tx) Count(ctx context.Context, span *database.Span, sum string) (c sink.Contents, err error) {
	value, within := spanSQL(span)
	summed := "0"
	if sum != "" {
		summed = quote(sum)
	}
	query := fmt.Sprintf(`SELECT COUNT(*), COUNT(*) - COUNT(%s), COUNT(IF(%s, 1, NULL)),
		CAST(COALESCE(SUM(IF(%[2]s, %[3]s, 0)), 0) AS SIGNED) FROM %s`, value, within, summed, t.table())
	err = t.conn.QueryRowContext(ctx, query).Scan(&c.Total, &c.Undated, &c.Rows, &c.Sum)
	return c, err
}
