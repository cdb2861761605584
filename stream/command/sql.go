package command

import (
	"bufio"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/admin/adhoc"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
)

func newSQLCommand() *cobra.Command {
	var format, zoneName string
	run := func(command *cobra.Command, args []string) error {
		zone, err := datetime.LoadZone(zoneName)
		if err != nil {
			return failure.Permanentf("--timezone: %w", err)
		}
		text := args[0]
		if text == "-" {
			read, err := io.ReadAll(command.InOrStdin())
			if err != nil {
				return err
			}
			text = string(read)
		}
		query, err := adhoc.Prepare(command.Context(), text, zone, newLog(command.ErrOrStderr()))
		if err != nil {
			return err
		}
		out := bufio.NewWriterSize(command.OutOrStdout(), 64<<10)
		return errors.Join(printAnswer(command, query, out, format), out.Flush())
	}
	command := &cobra.Command{
		Use:   "sql QUERY",
		Short: "Run a query once, over Delta tables and files",
		Long: "Run a query once, over Delta tables and files.\n\n" +
			"A table is delta.`PATH`, json.`PATH`, csv.`PATH` or parquet.`PATH`. A Delta table may be followed by\n" +
			"VERSION AS OF n or TIMESTAMP AS OF time. With - for QUERY, it is read from standard input.",
		Example: "  ingest sql 'SELECT store, sum(amount) FROM delta.`lake/orders` GROUP BY store ORDER BY 2 DESC'",
		Args:    cobra.ExactArgs(1),
		RunE:    run,
	}
	command.Flags().StringVar(&format, "format", "table", "table, jsonl, csv or parquet")
	completeFlag(command, "format", printFormats...)
	command.Flags().StringVar(&zoneName, "timezone", "UTC", "the zone in which the query reads and cuts times")
	return command
}

func printAnswer(command *cobra.Command, query *adhoc.Query, out io.Writer, format string) error {
	if format == "parquet" {
		if err := query.CheckStorable(); err != nil {
			return err
		}
	}
	printer, err := newRowPrinter(out, query.Columns(), format)
	if err != nil {
		return err
	}
	write := func(columns []*column.Vector, rows int) error { return printer.Write(columns, 0, rows) }
	if err := query.Run(command.Context(), write); err != nil {
		return err
	}
	return printer.Close()
}
