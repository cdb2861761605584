package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

func newCheckCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "check JOB", Short: "Find a job's problems, and show its plan and some output", Args: oneJobFile, ValidArgsFunction: completeJobFile,
		Long: "Check a job file, connect to its source, sink and checkpoint, and try the query on some input.\n\n" +
			"It lists every problem with its line and exits 2, or else exits 0. It writes nothing.",
		Example: "  ingest check job.yaml",
		RunE: func(command *cobra.Command, args []string) error {
			review, problems := stream.Check(command.Context(), args[0], newLog(os.Stderr))
			if asJSON {
				return cmp.Or(problems, printJSONLine(os.Stdout, review))
			}
			if printReview(os.Stdout, review); problems == nil {
				fmt.Println("No problems found.")
			}
			return problems
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the plan, columns and sample as JSON")
	return command
}

func printReview(out io.Writer, review stream.Review) {
	if len(review.Plan) == 0 {
		return
	}
	fmt.Fprintln(out, "Plan")
	for _, line := range review.Plan {
		printParagraph(out, line)
	}
	fmt.Fprintln(out, "\nOutput")
	var columns [][]string
	var names []string
	for _, column := range review.Columns {
		columns, names = append(columns, []string{column.Name, column.Type}), append(names, column.Name)
	}
	printTable(out, "  ", columns)
	if sample := review.Sample; sample != nil {
		fmt.Fprintf(out, "\nSample: %s gave %s\n", words.Count(sample.Counts.Read, "record"), words.Count(sample.Counts.Written, "row"))
		if len(sample.Rows) > 0 {
			printTable(out, "  ", append([][]string{names}, sample.Rows...))
		}
		if aside := describeSetAside(sample.Counts); aside != "" {
			fmt.Fprintf(out, "\nSet aside from the sample: %s\n", aside)
			printRejected(out, sample.Rejected)
		}
	}
	fmt.Fprintln(out)
	printFacts(out, [][]string{{"Sink", review.Sink}, {"Checkpoint", review.Checkpoint}})
}

// printFacts prints the names and values whose value is not empty.
func printFacts(out io.Writer, facts [][]string) {
	var known [][]string
	for _, fact := range facts {
		if fact[1] != "" {
			known = append(known, fact)
		}
	}
	printTable(out, "", known)
}
