package command

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

type backfillFlags struct {
	output, from, to string
	folders          []string
	force, yes       bool
	parallelism      int
}

func newBackfillCommand() *cobra.Command {
	var flags backfillFlags
	command := jobCommand("backfill", "Recompute a range of event time, and replace it in the sink", flags.run)
	command.Use += " --from TIME --to TIME"
	command.Long = "Recompute the whole, closed windows (or the rows) of a range of event time from the source,\n" +
		"and replace them in the sink in one commit. The job may run meanwhile.\n\n" +
		"It shows how many rows it removes and puts back, and loses none unless told to.\n" +
		"Times are in the job's zone unless they name one. It is safe to kill and to repeat."
	command.Example = "  ingest backfill job.yaml --from 2025-03-01 --to 2025-03-02"
	set := command.Flags()
	set.StringVar(&flags.from, "from", "", "the `TIME` at which the range starts")
	set.StringVar(&flags.to, "to", "", "the `TIME` before which it ends")
	set.StringVar(&flags.output, "output", "", "the `NAME` of the output, if the job has several")
	completeFromJob(command, "output", outputNames)
	set.StringArrayVar(&flags.folders, "folders", nil,
		"read only the folders that match `GLOB` under a files source's path; may be repeated")
	set.BoolVarP(&flags.yes, "yes", "y", false, "accept fewer rows than before, or rows that others have deleted")
	set.BoolVar(&flags.force, "force", false, "go on even if rows would be lost for good, or doubled")
	addParallelismFlag(command, &flags.parallelism)
	return command
}

func (f *backfillFlags) run(command *cobra.Command, job *stream.Job) error {
	if f.from == "" || f.to == "" {
		return failure.Permanentf("give the range with --from and --to, as in --from 2025-03-01 --to 2025-03-02")
	}
	if err := checkParallelism(command, f.parallelism); err != nil {
		return err
	}
	tuneCollector(job)
	screen := newScreen(true)
	rows, leftOut, err := job.Backfill(command.Context(), stream.BackfillOptions{
		Output: f.output, From: f.from, To: f.to, Folders: f.folders, Force: f.force, Parallelism: f.parallelism,
		Log: newLog(screen), Reading: screen.showProgress,
		Confirm: func(steps []string) error {
			printSteps(screen, "The backfill", steps)
			return nil
		},
		Ask: func(questions []string) error {
			for _, question := range questions {
				fmt.Fprintf(screen, "Note that %s.\n", question)
			}
			if f.yes {
				return nil
			}
			return confirm()
		},
	})
	screen.close()
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Done: read %s, and replaced the range with %s.\n",
		words.Count(rows.Read, "record"), words.Count(rows.Written, "row"))
	if bad := progress.Bad(progress.Rows(rows)); bad > 0 {
		fmt.Fprintf(os.Stderr, "Left out %s of the range that a run also rejects:\n", words.Count(bad, "record"))
		printRejected(os.Stderr, leftOut)
	}
	return nil
}
