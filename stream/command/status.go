package command

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

type statusFlags struct{ json bool }

func newStatusCommand() *cobra.Command {
	var flags statusFlags
	command := manyJobsCommand("status", "Say where a job stands, and why its output is as it is", flags.run)
	command.Long = "Show a job's position, lag, watermark, state and recent batches, and explain them in words.\n\n" +
		"It writes nothing, and works whether or not the job is running. It exits 0 if it could read the checkpoint."
	command.Example = "  ingest status job.yaml\n  ingest status jobs/*.yaml --json | jq .lag"
	command.Flags().BoolVar(&flags.json, "json", false, "print a line of JSON for each job")
	return command
}

func (f *statusFlags) run(command *cobra.Command, path string) error {
	job, err := extensions.Load(path)
	if err != nil {
		return err
	}
	status, err := job.Status(command.Context(), newLog(os.Stderr))
	switch {
	case err != nil:
		return err
	case f.json:
		return printJSONLine(os.Stdout, status)
	}
	printStatus(os.Stdout, status)
	return nil
}

func printStatus(out io.Writer, s stream.Status) {
	var lastBatch string
	if s.BatchID >= 0 {
		lastBatch = fmt.Sprintf("%d of generation %d, at %s", s.BatchID, s.Generation, s.LastBatch)
	}
	facts := [][]string{{"Job", s.Name}, {"Checkpoint", s.Checkpoint}, {"Last batch", lastBatch}}
	isSingle := len(s.Sources) == 1 && len(s.Outputs) == 1
	if isSingle {
		facts = slices.Concat(facts, sourceFacts(s.Sources[0]), outputFacts(s.Outputs[0], s))
	}
	printFacts(out, facts)
	for _, source := range s.Sources {
		if !isSingle {
			fmt.Fprintf(out, "\nSource %s\n", printable(source.Name))
			printFacts(out, indented(sourceFacts(source)))
		}
		printPartitions(out, source.Partitions)
	}
	for _, o := range s.Outputs {
		if !isSingle {
			fmt.Fprintf(out, "\nOutput %s\n", printable(o.Name))
			printFacts(out, indented(outputFacts(o, s)))
		}
	}
	printBatches(out, s.RecentBatches)
	printNotes(out, "Problems", s.Problems)
	printNotes(out, "In words", s.Findings)
}

func indented(facts [][]string) [][]string {
	for _, fact := range facts {
		fact[0] = "  " + fact[0]
	}
	return facts
}

func sourceFacts(s stream.SourceStatus) [][]string {
	facts := [][]string{{"Source", s.Source}}
	if len(s.Partitions) == 0 {
		facts = append(facts, []string{"Position", string(s.Position)})
	}
	if s.Lag != nil && *s.Lag == (stream.Lag{}) {
		facts = append(facts, []string{"Lag", "none"})
	} else if s.Lag != nil {
		facts = append(facts, []string{"Lag", s.Lag.String()})
	}
	return facts
}

func outputFacts(o stream.OutputStatus, job stream.Status) [][]string {
	facts := [][]string{{"Sink", o.Sink}}
	if job.BatchID < 0 {
		return facts
	}
	rows := fmt.Sprintf("%s read, %s written, %s",
		words.Number(o.Rows.Read), words.Number(o.Rows.Written), describeSetAside(o.Rows))
	facts = append(facts, [][]string{
		{"Rows", strings.TrimSuffix(rows, ", ")},
		{"Latest event", o.LatestEventTime}, {"Watermark", o.Watermark}, {"Next window end", o.NextWindowEnd},
	}...)
	if len(job.Sources) > 1 {
		facts = append(facts, []string{"Held back by", o.HoldingSource})
	}
	for _, state := range job.State {
		if len(job.Outputs) == 1 || slices.Contains(strings.Split(state.Outputs, ","), o.Name) {
			size := words.Count(state.NumRowsTotal, "row") + ", " + describePlaces(state)
			facts = append(facts, []string{"State", state.OperatorName + ": " + size})
		}
	}
	return facts
}

func describePlaces(state stream.StateProgress) string {
	places := fmt.Sprintf("%s in memory, %s on disk, %s in the checkpoint",
		words.Size(state.MemoryUsedBytes), words.Size(state.DiskUsedBytes), words.Size(state.CheckpointBytes))
	if state.IsSpilled {
		places += "; read from files"
	}
	return places
}

func printPartitions(out io.Writer, partitions []stream.Partition) {
	rows := [][]string{{"partition", "offset", "lag", "latest event"}}
	for _, p := range partitions {
		rows = append(rows, []string{p.Name, strconv.FormatInt(p.Offset, 10), words.Number(p.Lag), p.LatestEventTime})
	}
	if len(partitions) > 0 {
		fmt.Fprintln(out, "\nPartitions")
		printTable(out, "  ", rows)
	}
}

func printBatches(out io.Writer, batches []stream.Progress) {
	const shown = 5
	rows := [][]string{{"batch", "started", "ms", "read", "written", "set aside"}}
	for _, b := range batches[max(0, len(batches)-shown):] {
		rows = append(rows, []string{
			strconv.FormatInt(b.BatchID, 10), b.Timestamp, words.Number(b.BatchDuration),
			words.Number(b.Rows.Read), words.Number(b.Rows.Written), describeSetAside(b.Rows),
		})
	}
	if len(batches) > 0 {
		fmt.Fprintln(out, "\nRecent batches")
		printTable(out, "  ", rows)
	}
}

func printNotes(out io.Writer, title string, notes []string) {
	if len(notes) > 0 {
		fmt.Fprintf(out, "\n%s\n", title)
	}
	for _, note := range notes {
		printParagraph(out, note)
	}
}
