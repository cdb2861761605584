package command

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

type testFlags struct{ json bool }

func newTestCommand() *cobra.Command {
	var flags testFlags
	command := manyJobsCommand("test", "Run the tests in a job file", flags.run)
	command.Long = "Run the job over each test's given rows, and compare its outputs with the expected ones.\n\n" +
		"It needs no server, credential or checkpoint. It exits 1 with a diff if a test fails."
	command.Example = "  ingest test job.yaml\n  ingest test jobs/*.yaml"
	command.Flags().BoolVar(&flags.json, "json", false, "print each test's result as a line of JSON")
	return command
}

func (f *testFlags) run(command *cobra.Command, path string) error {
	// A test's few rows would set off the warnings about a source's shape.
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	results, err := extensions.Test(command.Context(), path, log)
	failed := 0
	for _, result := range results {
		failed += min(len(result.Differences), 1)
		if !f.json {
			printTestResult(os.Stdout, result)
		} else if err := printJSONLine(os.Stdout, result); err != nil {
			return err
		}
	}
	if err == nil && failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, words.Count(int64(len(results)), "test"))
	}
	return err
}

func printTestResult(out io.Writer, result stream.TestResult) {
	if len(result.Differences) == 0 {
		fmt.Fprintln(out, "ok  ", printable(result.Name))
		return
	}
	fmt.Fprintf(out, "FAIL %s (%s)\n", printable(result.Name), printable(result.Place))
	for _, d := range result.Differences {
		fmt.Fprintf(out, "  %s: - expected and missing, + there and not expected\n", printable(d.Output))
		printDiffering(out, "-", d.Missing)
		printDiffering(out, "+", d.Unexpected)
	}
	if len(result.Rejected) > 0 {
		fmt.Fprintln(out, "  The job rejected:")
		printRejected(out, result.Rejected)
	}
}

func printDiffering(out io.Writer, sign string, rows []string) {
	const shown = 20
	for _, row := range rows[:min(len(rows), shown)] {
		fmt.Fprintf(out, "    %s %s\n", sign, printable(row))
	}
	if len(rows) > shown {
		fmt.Fprintf(out, "    %s and %d more\n", sign, len(rows)-shown)
	}
}
