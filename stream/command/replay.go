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

type replayFlags struct {
	reasons      []string
	dryRun, json bool
}

func newReplayCommand() *cobra.Command {
	var flags replayFlags
	command := jobCommand("replay", "Feed rejected records to a job again, once it is mended", flags.run)
	command.Long = "Feed the records in the rejects table to the job again, each only to the output that " +
		"rejected it.\n\n" +
		"It is one batch, which moves no watermark. It is exactly once, and safe to kill and to repeat.\n" +
		"If there is anything to feed, a run of the job that is under way exits 3."
	command.Example = "  ingest replay job.yaml --dry-run\n  ingest replay job.yaml --reason malformed"
	set := command.Flags()
	set.StringSliceVar(&flags.reasons, "reason", nil,
		"feed only the rejects with this `REASON`: malformed, error or future")
	completeFlag(command, "reason", "malformed", "error", "future")
	set.BoolVar(&flags.dryRun, "dry-run", false, "count the records, and change nothing")
	set.BoolVar(&flags.json, "json", false, "print the counts as a line of JSON")
	return command
}

func (f *replayFlags) run(command *cobra.Command, job *stream.Job) error {
	tuneCollector(job)
	options := stream.ReplayOptions{Reasons: f.reasons, DryRun: f.dryRun, Log: newLog(os.Stderr)}
	replayed, err := job.Replay(command.Context(), options)
	switch {
	case err != nil:
		return err
	case f.json:
		return printJSONLine(os.Stdout, replayed)
	case replayed.Records == 0:
		fmt.Println("Nothing to replay.")
	case f.dryRun:
		fmt.Printf("Would replay %s.\n", words.Count(replayed.Records, "record"))
	default:
		fmt.Printf("Replayed %s.\n", words.Count(replayed.Records, "record"))
	}
	for _, o := range replayed.Outputs {
		printOutputReplayed(os.Stdout, o, command.Flags().Arg(0), len(replayed.Outputs) > 1)
	}
	if replayed.NotKept > 0 {
		fmt.Printf("%s cannot be replayed, since not all of the bytes were kept; ingest backfill reads the "+
			"source again.\n",
			words.Count(replayed.NotKept, "record"))
	}
	if replayed.Strays > 0 {
		fmt.Printf("Left alone %s of a source or an output that the job no longer has under that name.\n",
			words.Count(replayed.Strays, "reject"))
	}
	return nil
}

func printOutputReplayed(out io.Writer, o stream.OutputReplayed, path string, hasOthers bool) {
	name, flag := "The output", ""
	if hasOthers {
		name = "The output " + printable(o.Name)
		flag = " --output " + printable(o.Name)
	}
	if hasOthers && o.Records > 0 {
		fmt.Fprintf(out, "  %s for %s\n", words.Count(o.Records, "record"), printable(o.Name))
	}
	if o.Bad > 0 {
		fmt.Fprintf(out, "%s rejected %s again.\n", name, words.Count(o.Bad, "record"))
	}
	if o.Late > 0 {
		fmt.Fprintf(out, "%s cannot take %s, too late for the watermark. To write what they belong to anew, run:\n"+
			"  ingest backfill %s%s --from %s --to %s\n", name, words.Count(o.Late, "record"),
			printable(path), flag, cmp.Or(o.From, "TIME"), cmp.Or(o.To, "TIME"))
	}
	printRejected(out, o.Examples)
}
