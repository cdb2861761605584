package mysql

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/sinks/staged"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// statementSize is about how much text one statement holds.
const statementSize = 512 << 10

func (t *tx) largestStatement() int { return min(statementSize, t.largestPacket/2) }

// Insert sends rows in order, so that the later of two with one key wins.
func (t *tx) Insert(ctx context.Context, layout *database.Layout, rows *staged.Reader, _ bool) error {
	names := strings.Join(database.Names(layout.Columns, quote), ", ")
	head := fmt.Sprintf("INSERT INTO %s (%s) VALUES ", t.table(), names)
	tail := onDuplicateKey(layout)
	var e encoder
	for i := range layout.Columns {
		e.isKey = append(e.isKey, slices.Contains(layout.Key, i))
	}
	var values, tuple []byte
	flush := func() error {
		statement := head + string(values[1:]) + tail
		values = values[:0]
		return t.exec(ctx, statement)
	}
	err := rows.Each(func(columns []*column.Vector, count int) error {
		for row := range count {
			tuple = e.appendTuple(tuple[:0], columns, row)
			if len(values) > 0 && len(values)+len(tuple) > t.largestStatement() {
				if err := flush(); err != nil {
					return err
				}
			}
			values = append(append(values, ','), tuple...)
		}
		return nil
	})
	if err != nil || len(values) == 0 {
		return err
	}
	return flush()
}

// onDuplicateKey replaces the row with the same key. The clause also fires for
// another unique index, and for keys that only a collation takes for equal. That
// would lose a row, so it is made to fail, by a subquery that has one row too many.
func onDuplicateKey(layout *database.Layout) string {
	if len(layout.Key) == 0 || layout.SharedKeys {
		return ""
	}
	var same, updates []string
	for i, c := range layout.Columns {
		name := quote(c.Name)
		switch {
		case !slices.Contains(layout.Key, i):
			updates = append(updates, fmt.Sprintf(", %s = VALUES(%[1]s)", name))
		case c.Class == database.Text:
			same = append(same, fmt.Sprintf("CAST(%s AS BINARY) <=> CAST(VALUES(%[1]s) AS BINARY)", name))
		default:
			same = append(same, fmt.Sprintf("%s <=> VALUES(%[1]s)", name))
		}
	}
	// The subquery is in the condition: as a result it would make the value text, and a float would lose digits.
	const clause = " ON DUPLICATE KEY UPDATE %s = IF(IF(%s, 1, (SELECT NULL UNION ALL SELECT NULL)), %[1]s, %[1]s)%[3]s"
	return fmt.Sprintf(clause, quote(layout.KeyColumns()[0].Name), strings.Join(same, " AND "),
		strings.Join(updates, ""))
}

// encoder writes rows as SQL literals.
type encoder struct {
	isKey []bool
	json  []byte
}

func (e *encoder) appendTuple(out []byte, columns []*column.Vector, row int) []byte {
	out = append(out, '(')
	for i, v := range columns {
		out = append(e.appendLiteral(out, v, row, e.isKey[i]), ',')
	}
	return append(out[:len(out)-1], ')')
}

func (e *encoder) appendLiteral(out []byte, v *column.Vector, row int, isKey bool) []byte {
	switch kind := v.Type.Kind; {
	case v.IsNull(row):
		return append(out, "NULL"...)
	case kind.IsFloating():
		value := v.Floats[row]
		if isKey {
			value = column.NormalizeFloat(value)
		}
		return strconv.AppendFloat(out, value, 'e', -1, 64)
	case kind == schema.String:
		return appendText(out, v.BytesAt(row))
	case kind == schema.Binary:
		return append(hex.AppendEncode(append(out, "x'"...), v.BytesAt(row)), '\'')
	case kind >= schema.Date && kind <= schema.Time:
		return append(render.AppendText(append(out, '\''), v, row, time.UTC), '\'')
	case database.IsJSON(v.Type):
		e.json = render.AppendJSON(e.json[:0], v, row)
		return appendText(out, e.json)
	default:
		return render.AppendText(out, v, row, time.UTC)
	}
}

// appendText quotes UTF-8 for a session with the character set and the sql_mode that Begin sets.
func appendText(out, text []byte) []byte {
	out = append(out, '\'')
	for _, c := range text {
		switch c {
		case '\'', '\\':
			out = append(out, c, c)
		case 0:
			out = append(out, '\\', '0')
		default:
			out = append(out, c)
		}
	}
	return append(out, '\'')
}
