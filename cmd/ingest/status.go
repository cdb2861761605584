package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

func newStatusCommand() *cobra.Command {
	var asJSON bool
	command := jobCommand("status", "Say where a job stands, and why its output is as it is", func(command *cobra.Command, job *stream.Job) error {
		status, err := job.Status(command.Context(), newLog(os.Stderr))
		switch {
		case err != nil:
			return err
		case asJSON:
			return printJSONLine(os.Stdout, status)
		}
		printStatus(os.Stdout, status)
		return nil
	})
	command.Long = "Show a job's position, lag, watermark, state and recent batches, and explain them in words.\n\n" +
		"It writes nothing, and works whether or not the job is running. It exits 0 if it could read the checkpoint."
	command.Example = "  ingest status job.yaml\n  ingest status job.yaml --json | jq .lag"
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func printStatus(out io.Writer, s stream.Status) {
	facts := [][]string{{"Job", s.Name}, {"Source", s.Source}, {"Sink", s.Sink}, {"Checkpoint", s.Checkpoint}}
	if s.BatchID >= 0 {
		facts = append(facts, [][]string{
			{"Last batch", fmt.Sprintf("%d of generation %d, at %s", s.BatchID, s.Generation, s.LastBatch)},
			{"Rows", strings.TrimSuffix(fmt.Sprintf("%s read, %s written, %s", words.Number(s.Rows.Read), words.Number(s.Rows.Written), describeSetAside(s.Rows)), ", ")},
			{"Latest event", s.LatestEventTime}, {"Watermark", s.Watermark}, {"Next window end", s.NextWindowEnd},
		}...)
	}
	if len(s.Partitions) == 0 {
		facts = append(facts, []string{"Position", string(s.Position)})
	}
	if s.Lag != nil && *s.Lag == (stream.Lag{}) {
		facts = append(facts, []string{"Lag", "none"})
	} else if s.Lag != nil {
		facts = append(facts, []string{"Lag", s.Lag.String()})
	}
	for _, state := range s.State {
		facts = append(facts, []string{"State", fmt.Sprintf("%s: %s, %s", state.OperatorName, words.Count(state.NumRowsTotal, "row"), words.Size(state.MemoryUsedBytes))})
	}
	printFacts(out, facts)
	printPartitions(out, s.Partitions)
	printBatches(out, s.RecentBatches)
	printNotes(out, "Problems", s.Problems)
	printNotes(out, "In words", s.Findings)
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
			strconv.FormatInt(b.BatchID, 10), b.Timestamp, words.Number(b.BatchDuration), words.Number(b.Rows.Read), words.Number(b.Rows.Written), describeSetAside(b.Rows),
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
