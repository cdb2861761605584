package command

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/stream"
)

type resetFlags struct {
	output, start              string
	keep, truncate, force, yes bool
}

func newResetCommand() *cobra.Command {
	var flags resetFlags
	command := jobCommand("reset", "Start a job anew, with no state", flags.run)
	command.Long = "Start a new generation of a job, or of one of its outputs: drop its state and watermark,\n" +
		"and choose where it reads from next.\n\n" +
		"It says what it will do and asks first. It is safe to kill and to repeat."
	command.Example = "  ingest reset job.yaml --start earliest --truncate-output\n" +
		"  ingest reset job.yaml --start 2025-03-01T00:00:00Z --keep-output --yes\n" +
		"  ingest reset job.yaml --output new_one --start earliest"
	set := command.Flags()
	set.StringVar(&flags.output, "output", "", "reset only the output `NAME`; the others keep their state and rows")
	completeFromJob(command, "output", outputNames)
	set.StringVar(&flags.start, "start", "",
		"read from `WHERE`: earliest, latest, current, a time, Kafka offsets as JSON, or a Delta version "+
			"(default: where a new job would)")
	completeFlag(command, "start", "earliest", "latest", "current")
	set.BoolVar(&flags.keep, "keep-output", false, "keep the rows that the sink holds")
	set.BoolVar(&flags.truncate, "truncate-output", false, "delete every row of the sink")
	set.BoolVar(&flags.force, "force", false, "go on even if rows would be lost for good, or replaced by partial ones")
	set.BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	return command
}

func (f *resetFlags) run(command *cobra.Command, job *stream.Job) error {
	// An output that has written nothing needs no word on its rows, and no question.
	isNew := !f.keep && !f.truncate
	if f.keep && f.truncate || isNew && f.output == "" {
		return failure.Permanentf("say what becomes of the rows already written: " +
			"give either --keep-output or --truncate-output")
	}
	tuneCollector(job)
	err := job.Reset(command.Context(), stream.ResetOptions{
		Output: f.output, Start: f.start, TruncateOutput: f.truncate, OnlyIfNew: isNew, Force: f.force,
		Log: newLog(os.Stderr),
		Confirm: func(steps []string) error {
			printSteps(os.Stderr, "The reset", steps)
			if f.yes || isNew {
				return nil
			}
			return confirm()
		},
	})
	if err == nil {
		fmt.Fprintln(os.Stderr, "Done. Start the job with ingest run.")
	}
	return err
}

func printSteps(out io.Writer, subject string, steps []string) {
	fmt.Fprintf(out, "%s will:\n", subject)
	for _, step := range steps {
		fmt.Fprintf(out, "  - %s\n", step)
	}
}

func confirm() error {
	fmt.Fprint(os.Stderr, "Go on? [y/N] ")
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return failure.Permanentf("nothing was changed; answer y, or add --yes")
	}
	return nil
}
