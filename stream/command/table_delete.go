package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/table"
)

func newTableDeleteCommand() *cobra.Command {
	var options table.DeleteOptions
	run := func(command *cobra.Command, t *table.Table) error {
		if options.Where == "" {
			return failure.Permanentf("say which rows to delete with --where; --where true deletes them all")
		}
		done, err := t.Delete(command.Context(), options)
		if err != nil {
			return err
		}
		out := command.OutOrStdout()
		rows := words.Count(done.Rows, "row")
		files := words.Count(int64(done.Files), "file")
		switch {
		case done.Rows == 0:
			_, err = fmt.Fprintf(out, "no row of version %d meets the condition; nothing was deleted\n", done.Version)
		case options.DryRun:
			_, err = fmt.Fprintf(out, "would delete %s from %s\n", rows, files)
		default:
			_, err = fmt.Fprintf(out, "deleted %s from %s, as version %d\nearlier versions hold them until a vacuum\n",
				rows, files, done.Version)
		}
		return err
	}
	command := tableCommand("delete", "Delete the rows that meet a condition", run)
	command.Flags().StringVar(&options.Where, "where", "", "the condition, in Spark SQL with times in UTC")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "count the rows, and delete nothing")
	return command
}
