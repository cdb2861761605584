package command

import (
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"text/tabwriter"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

// setAside returns the counts, other than zero, of the records that added nothing to the output.
func setAside(rows stream.Rows) []slog.Attr {
	return slices.DeleteFunc([]slog.Attr{
		slog.Int64("malformed", rows.Malformed), slog.Int64("future", rows.Future), slog.Int64("error", rows.Error),
		slog.Int64("late", rows.Late), slog.Int64("duplicate", rows.Duplicate), slog.Int64("tombstone", rows.Tombstone),
		slog.Int64("skipped", rows.Skipped),
	}, func(count slog.Attr) bool { return count.Value.Int64() == 0 })
}

func describeSetAside(rows stream.Rows) string {
	var parts []string
	for _, count := range setAside(rows) {
		parts = append(parts, words.Number(count.Value.Int64())+" "+count.Key)
	}
	return strings.Join(parts, ", ")
}

func printRejected(out io.Writer, rejected []stream.Rejected) {
	for _, r := range rejected {
		fmt.Fprintf(out, "  %s, first at %s: %s\n", r.Reason, printable(r.Position), printable(r.Detail))
		if r.Record != "" {
			fmt.Fprintf(out, "    %s\n", r.Record)
		}
	}
}

// printTable aligns rows of cells, each line after indent.
func printTable(out io.Writer, indent string, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		fmt.Fprintln(table, indent+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	table.Flush()
}

// printParagraph keeps the lines of text, and indents them.
func printParagraph(out io.Writer, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintf(out, "  %s\n", printable(strings.TrimSuffix(line, "\n")))
	}
}
