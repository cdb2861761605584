package command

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

type skewFlags struct {
	source  string
	records int
	json    bool
}

func newSkewCommand() *cobra.Command {
	var flags skewFlags
	command := jobCommand("skew", "Measure how far events are out of order, and recommend a delay", flags.run)
	command.Long = "Read a source from its oldest record, and show how far each partition's events are out of " +
		"order,\n" +
		"and what each watermark delay would drop and hold. It writes nothing."
	command.Example = "  ingest skew job.yaml\n  ingest skew job.yaml --source orders --records 50000000"
	set := command.Flags()
	set.StringVar(&flags.source, "source", "", "the `NAME` of the source, if several have a watermark")
	completeFromJob(command, "source", sourceNames)
	set.IntVar(&flags.records, "records", 5_000_000, "read about `N` records")
	set.BoolVar(&flags.json, "json", false, "print one JSON object")
	return command
}

func (f *skewFlags) run(command *cobra.Command, job *stream.Job) error {
	if f.records < 1 {
		return failure.Permanentf("--records must be at least 1")
	}
	tuneCollector(job)
	skew, err := job.SkewOf(command.Context(), f.source, f.records, newLog(os.Stderr))
	switch {
	case err != nil:
		return err
	case f.json:
		return printJSONLine(os.Stdout, skew)
	}
	printSkew(os.Stdout, skew)
	return nil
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
	fmt.Fprintf(out, "\nRecommended: delay: %s, which covers all %s measured.\n", delayText(skew.RecommendedMs),
		words.Count(skew.Events, "event"))
	coversNearlyAll := func(c stream.DelayCost) bool { return c.Behind*1000 <= skew.Events }
	nearly := skew.Delays[slices.IndexFunc(skew.Delays, coversNearlyAll)]
	if nearly.DelayMs < skew.RecommendedMs && nearly.Behind > 0 {
		fmt.Fprintf(out, "For earlier results, %s covers all but %s. A late record goes to the rejects table.\n",
			delayText(nearly.DelayMs), words.Number(nearly.Behind))
	}
	if !skew.DropsLateRows {
		fmt.Fprintln(out, "This query closes no window, so it drops no row whatever the delay.")
	}
}

func printHistogram(out io.Writer, p stream.PartitionSkew, delays []stream.DelayCost) {
	const width = 30
	fmt.Fprintf(out, "%s: %s, at most %s out of order, the latest dated %s\n",
		printable(cmp.Or(p.Name, "All input")), words.Count(p.Events, "event"),
		time.Duration(p.MaxDisorderMs)*time.Millisecond, p.LatestEventTime)
	var rows [][]string
	tallest, left := slices.Max(p.Histogram), p.Events
	for i := 0; left > 0; i++ {
		label, n := "up to "+delayText(delays[i].DelayMs), p.Histogram[i]
		if i == 0 {
			label = "in order"
		}
		bar := strings.Repeat("#", int((n*width+tallest-1)/tallest))
		rows, left = append(rows, []string{label, words.Number(n), bar}), left-n
	}
	printTable(out, "  ", rows)
	fmt.Fprintln(out)
}
