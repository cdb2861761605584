package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

func newSkewCommand() *cobra.Command {
	var records int
	var asJSON bool
	command := jobCommand("skew", "Measure how far events are out of order, and recommend a delay", func(command *cobra.Command, job *stream.Job) error {
		if records < 1 {
			return failure.Permanentf("--records must be at least 1")
		}
		tuneCollector(job)
		skew, err := job.Skew(command.Context(), records, newLog(os.Stderr))
		switch {
		case err != nil:
			return err
		case asJSON:
			return printJSONLine(os.Stdout, skew)
		}
		printSkew(os.Stdout, skew)
		return nil
	})
	command.Long = "Read the source from its oldest record, and show how far each partition's events are out of order,\n" +
		"and what each watermark delay would drop and hold. It writes nothing."
	command.Example = "  ingest skew job.yaml\n  ingest skew job.yaml --records 50000000"
	command.Flags().IntVar(&records, "records", 5_000_000, "read about `N` records")
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func delayText(millis int64) string { return words.Duration(time.Duration(millis) * time.Millisecond) }

func shareText(part, whole int64) string {
	if part == 0 {
		return "0"
	}
	return fmt.Sprintf("%s (%.3g%%)", words.Number(part), 100*float64(part)/float64(whole))
}

func printSkew(out io.Writer, skew stream.Skew) {
	for _, p := range skew.Partitions {
		printHistogram(out, p, skew.Delays)
	}
	rows := [][]string{{"delay", "events further behind", "dropped at most", "state held, about"}}
	for _, cost := range skew.Delays {
		var notes []string
		if cost.DelayMs == skew.DelayMs {
			notes = append(notes, "the job's")
		}
		if cost.DelayMs == skew.RecommendedMs {
			notes = append(notes, "recommended")
		}
		rows = append(rows, []string{
			delayText(cost.DelayMs), shareText(cost.Behind, skew.Events), shareText(cost.Dropped, skew.Events),
			words.Count(cost.StateRows, "row") + ", " + words.Size(cost.StateBytes), strings.Join(notes, ", "),
		})
	}
	fmt.Fprintln(out, "What each delay would do")
	printTable(out, "  ", rows)
	fmt.Fprintf(out, "\nRecommended: delay: %s, which covers all %s measured.\n", delayText(skew.RecommendedMs), words.Count(skew.Events, "event"))
	nearly := skew.Delays[slices.IndexFunc(skew.Delays, func(c stream.DelayCost) bool { return c.Behind*1000 <= skew.Events })]
	if nearly.DelayMs < skew.RecommendedMs && nearly.Behind > 0 {
		fmt.Fprintf(out, "For earlier results, %s covers all but %s. A late record goes to the rejects table.\n", delayText(nearly.DelayMs), words.Number(nearly.Behind))
	}
	if !skew.DropsLateRows {
		fmt.Fprintln(out, "This query closes no window, so it drops no row whatever the delay.")
	}
}

func printHistogram(out io.Writer, p stream.PartitionSkew, delays []stream.DelayCost) {
	const width = 30
	fmt.Fprintf(out, "%s: %s, at most %s out of order, the latest dated %s\n",
		printable(cmp.Or(p.Name, "All input")), words.Count(p.Events, "event"), time.Duration(p.MaxDisorderMs)*time.Millisecond, p.LatestEventTime)
	var rows [][]string
	tallest, left := slices.Max(p.Histogram), p.Events
	for i := 0; left > 0; i++ {
		label, n := "up to "+delayText(delays[i].DelayMs), p.Histogram[i]
		if i == 0 {
			label = "in order"
		}
		rows, left = append(rows, []string{label, words.Number(n), strings.Repeat("#", int((n*width+tallest-1)/tallest))}), left-n
	}
	printTable(out, "  ", rows)
	fmt.Fprintln(out)
}
