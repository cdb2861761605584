package command

import (
	"bufio"
	"errors"
	"io"
	"math"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/format/rowfile"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/table"
)

var printFormats = []string{"table", "jsonl", "csv", "parquet"}

func newTableCatCommand() *cobra.Command {
	var at versionFlags
	var options table.ScanOptions
	var format string
	var limit uint64
	cat := func(command *cobra.Command, t *table.Table) (err error) {
		if !command.Flags().Changed("limit") {
			limit = math.MaxUint64
		}
		if options.Snapshot, err = at.snapshot(command, t.Log()); err != nil {
			return err
		}
		scan, err := t.Scan(command.Context(), options)
		if err != nil {
			return err
		}
		out := bufio.NewWriterSize(command.OutOrStdout(), 64<<10)
		return errors.Join(printRows(command, scan, out, format, limit), out.Flush())
	}
	command := tableCommand("cat", "Print a table's rows", cat)
	at.addTo(command, "read")
	command.Flags().StringVar(&format, "format", "table", "table, jsonl, csv or parquet")
	completeFlag(command, "format", printFormats...)
	command.Flags().Uint64Var(&limit, "limit", 0, "print at most this many rows")
	command.Flags().StringSliceVar(&options.Columns, "columns", nil, "print only these columns")
	command.Flags().StringVar(&options.Where, "where", "", "print only the rows that meet this condition in Spark SQL")
	return command
}

func newRowPrinter(out io.Writer, fields []schema.Field, format string) (rowfile.Writer, error) {
	switch format {
	case "table":
		return newGrid(out, fields), nil
	case "jsonl":
		return rowfile.NewJSON(out, fields), nil
	case "csv":
		return rowfile.NewCSV(out, fields)
	case "parquet":
		writer, err := parquetio.NewWriter(out, fields, "snappy")
		return writer, failure.Permanent(err)
	default:
		hint := suggest.Hint(format, printFormats)
		return nil, failure.Permanentf("unknown --format %q%s", format, hint)
	}
}

func printRows(command *cobra.Command, scan *table.Scan, out io.Writer, format string, limit uint64) error {
	fields, err := schema.FromArrow(scan.Schema().Fields())
	if err != nil {
		return err
	}
	printer, err := newRowPrinter(out, fields, format)
	if err != nil {
		return err
	}
	for batch, err := range scan.Batches(command.Context()) {
		if err != nil {
			return err
		}
		rows := min(uint64(batch.NumRows()), limit)
		if err := printer.Write(column.FromRecord(fields, batch), 0, int(rows)); err != nil {
			return err
		}
		limit -= rows
		if limit == 0 {
			break
		}
	}
	return printer.Close()
}
