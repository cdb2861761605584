package command

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// gridPageRows is how many rows are held to find the widths. Columns may widen from one page to the next.
const gridPageRows = 1000

// grid prints rows in aligned columns, with numbers to the right and times in UTC.
type grid struct {
	out    io.Writer
	fields []schema.Field
	widths []int
	page   [][]string
	headed bool
}

func newGrid(out io.Writer, fields []schema.Field) *grid {
	g := &grid{out: out, fields: fields, widths: make([]int, len(fields))}
	g.add(schema.Names(fields))
	return g
}

func (g *grid) Write(columns []*column.Vector, start, end int) error {
	for row := start; row < end; row++ {
		cells := make([]string, len(columns))
		for i, v := range columns {
			switch {
			case v.IsNull(row):
				cells[i] = "NULL"
			case v.Type.Kind == schema.Binary && !utf8.Valid(v.BytesAt(row)):
				cells[i] = fmt.Sprintf("[% X]", v.BytesAt(row))
			default:
				cells[i] = string(render.AppendText(nil, v, row, time.UTC))
			}
		}
		g.add(cells)
		if len(g.page) == gridPageRows {
			if err := g.Close(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *grid) add(cells []string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
		g.widths[i] = max(g.widths[i], utf8.RuneCountInString(cells[i]))
	}
	g.page = append(g.page, cells)
}

// printable keeps a table's text from breaking the line, or from giving the terminal orders.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) || !utf8.ValidString(text) {
		return strconv.Quote(text)
	}
	return text
}

// Close prints the rows that are held.
func (g *grid) Close() error {
	var text strings.Builder
	for _, cells := range g.page {
		text.WriteString(g.line(cells))
		if !g.headed {
			for i, width := range g.widths {
				cells[i] = strings.Repeat("-", width)
			}
			text.WriteString(g.line(cells))
			g.headed = true
		}
	}
	g.page = g.page[:0]
	_, err := io.WriteString(g.out, text.String())
	return err
}

func (g *grid) line(cells []string) string {
	padded := make([]string, len(cells))
	for i, cell := range cells {
		padding := strings.Repeat(" ", g.widths[i]-utf8.RuneCountInString(cell))
		padded[i] = cell + padding
		if g.fields[i].Type.Kind.IsNumeric() {
			padded[i] = padding + cell
		}
	}
	return strings.TrimRight(strings.Join(padded, "  "), " ") + "\n"
}
