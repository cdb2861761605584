package console

import (
	"bufio"
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/value/column"
)

// print reads the file twice: once for its checksum and the columns' widths, and once to show it.
func (c *console) print(ctx context.Context, id int64, b batch) error {
	var widths []int
	err := c.eachLine(ctx, b, func(cells []string) {
		if widths == nil {
			widths = make([]int, len(cells))
		}
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	})
	if err != nil {
		return err
	}
	dashes := make([]string, len(widths))
	for i, width := range widths {
		dashes[i] = strings.Repeat("-", width+2)
	}
	rule := "+" + strings.Join(dashes, "+") + "+"
	out := bufio.NewWriter(c.Console)
	if c.Title != "" {
		fmt.Fprintln(out, c.Title)
	}
	fmt.Fprintf(out, "Batch: %d\n%s\n", id, rule)
	isHeader := true
	err = c.eachLine(ctx, b, func(cells []string) {
		for i, cell := range cells {
			fmt.Fprintf(out, "| %s%s ", cell, strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)))
		}
		fmt.Fprintln(out, "|")
		if isHeader {
			fmt.Fprintln(out, rule)
		}
		isHeader = false
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, rule)
	if b.Rows < b.Total {
		fmt.Fprintf(out, "showing %d of %d rows\n", b.Rows, b.Total)
	}
	fmt.Fprintln(out)
	return out.Flush()
}

// eachLine visits the columns' names and then each row.
func (c *console) eachLine(ctx context.Context, b batch, visit func(cells []string)) error {
	file, err := b.Open(ctx, c.Staging)
	if err != nil {
		return err
	}
	defer file.Close()
	cells := make([]string, len(file.Columns))
	for i, field := range file.Columns {
		cells[i] = printable(field.Name)
	}
	visit(cells)
	return file.Each(func(columns []*column.Vector, rows int) error {
		for row := range rows {
			for i, values := range columns {
				cells[i] = string(values.BytesAt(row))
			}
			visit(cells)
		}
		return nil
	})
}

// printable quotes text that would break a line of the table or steer the terminal.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}
