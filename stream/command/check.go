package command

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

type checkFlags struct{ offline, json bool }

func newCheckCommand() *cobra.Command {
	var flags checkFlags
	command := manyJobsCommand("check", "Find a job's problems, and show its plan and some output", flags.run)
	command.Long = "Check job files, connect to their sources, sinks and checkpoints, and try the queries on some " +
		"input.\n\n" +
		"It lists every problem with its line and exits 2, or else exits 0. It writes nothing."
	command.Example = "  ingest check job.yaml\n  ingest check --offline jobs/*.yaml"
	set := command.Flags()
	set.BoolVar(&flags.offline, "offline", false, "reach no server, and need no credential, as for a pull request")
	set.BoolVar(&flags.json, "json", false, "print each job's plan, columns and sample as a line of JSON")
	return command
}

func (f *checkFlags) run(command *cobra.Command, path string) error {
	check := extensions.Check
	if f.offline {
		check = extensions.CheckOffline
	}
	review, problems := check(command.Context(), path, newLog(os.Stderr))
	if f.json {
		return cmp.Or(problems, printJSONLine(os.Stdout, review))
	}
	printReview(os.Stdout, review)
	if problems == nil {
		fmt.Println("No problems found.")
	}
	return problems
}

func printReview(out io.Writer, review stream.Review) {
	var facts [][]string
	for _, o := range review.Outputs {
		if len(o.Plan) == 0 {
			continue
		}
		of := ""
		if len(review.Outputs) > 1 {
			of = " of " + printable(o.Name)
		}
		printOutputReview(out, o, of)
		facts = append(facts, []string{"Sink" + of, o.Sink})
	}
	printFacts(out, append(facts, []string{"Checkpoint", review.Checkpoint}))
	printNotes(out, "Warnings", review.Warnings)
}

// printOutputReview ends its titles with of.
func printOutputReview(out io.Writer, review stream.OutputReview, of string) {
	fmt.Fprintln(out, "Plan"+of)
	for _, line := range review.Plan {
		printParagraph(out, line)
	}
	fmt.Fprintln(out, "\nOutput"+of)
	var columns [][]string
	var names []string
	for _, column := range review.Columns {
		columns = append(columns, []string{column.Name, column.Type})
		names = append(names, column.Name)
	}
	printTable(out, "  ", columns)
	if sample := review.Sample; sample != nil {
		fmt.Fprintf(out, "\nSample%s: %s gave %s\n",
			of, words.Count(sample.Counts.Read, "record"), words.Count(sample.Counts.Written, "row"))
		if len(sample.Rows) > 0 {
			printTable(out, "  ", append([][]string{names}, sample.Rows...))
		}
		if aside := describeSetAside(sample.Counts); aside != "" {
			fmt.Fprintf(out, "\nSet aside from the sample: %s\n", aside)
			printRejected(out, sample.Rejected)
		}
	}
	fmt.Fprintln(out)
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
