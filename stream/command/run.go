package command

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/monitor"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

type runFlags struct {
	availableNow, finalize, sourceMoved, json bool
	parallelism                               int
	listen                                    string
	engine                                    engineFlags
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	command := jobCommand("run", "Run a job", flags.run)
	command.Long = "Run a job, going on from its checkpoint.\n\n" +
		"The first SIGINT or SIGTERM ends the run after the current batch. " +
		"A second ends it at once, which is also safe."
	command.Example = "  ingest run job.yaml --listen 9464\n  ingest run job.yaml --available-now --finalize"
	set := command.Flags()
	set.BoolVar(&flags.availableNow, "available-now", false, "process the input that is there, then exit")
	set.BoolVar(&flags.finalize, "finalize", false,
		"end a bounded run by closing every open window; later rows for them are late")
	set.BoolVar(&flags.sourceMoved, "source-moved", false,
		"go on from a source's new path, once it has shown that it holds the same input")
	set.BoolVar(&flags.json, "json", false, "print each batch's progress as JSON on standard output")
	set.StringVar(&flags.listen, "listen", "",
		"serve metrics, health and a monitor page at `ADDR`; without a host, on 127.0.0.1")
	addParallelismFlag(command, &flags.parallelism)
	flags.engine.addTo(command)
	return command
}

func (f *runFlags) run(command *cobra.Command, job *stream.Job) error {
	if err := checkParallelism(command, f.parallelism); err != nil {
		return err
	}
	tuneCollector(job)
	screen := newScreen(f.availableNow || job.Bounded())
	r := &reporter{log: newLog(screen), quiet: screen.bar != nil}
	options := stream.RunOptions{
		AvailableNow: f.availableNow, Finalize: f.finalize, SourceMoved: f.sourceMoved, Parallelism: f.parallelism,
		Stop: stopOnSignal(r.log), Log: r.log, Observer: stream.Observer{Batch: r.batch, Reading: screen.showProgress},
	}
	if f.json {
		// The reports have standard output to themselves, so a console sink prints beside the logs.
		r.json, options.Console = os.Stdout, screen
	}
	if f.listen != "" {
		m := monitor.New(job, version())
		address, stop, err := m.Listen(command.Context(), f.listen)
		if err != nil {
			return err
		}
		defer stop()
		options.Observer = m.Observe(options.Observer)
		r.log.Info("serving metrics and the monitor page", "url", "http://"+address)
	}
	err := f.engine.run(command.Context(), job, options, screen)
	screen.close()
	if err == nil && r.quiet {
		r.printSummary(os.Stderr, time.Since(screen.started), f.finalize)
	}
	return err
}

// reporter tells of a run's batches.
type reporter struct {
	log *slog.Logger
	// quiet leaves the batches to a progress bar and a summary.
	quiet bool
	// json may be nil.
	json io.Writer

	batches int64
	rows    stream.Rows
	last    stream.Progress
	// rejected holds the first record for each reason.
	rejected []stream.Rejected
}

func (r *reporter) batch(p stream.Progress) {
	r.batches, r.rows, r.last = r.batches+1, r.rows.Plus(p.Rows), p
	for _, rejected := range p.Rejected {
		isAlike := func(known stream.Rejected) bool { return known.Reason == rejected.Reason }
		if !slices.ContainsFunc(r.rejected, isAlike) {
			r.rejected = append(r.rejected, rejected)
		}
	}
	if !r.quiet {
		logBatch(r.log, p)
	}
	if r.json != nil {
		_ = printJSONLine(r.json, p) // A report that cannot be written is no reason to stop.
	}
}

func (r *reporter) printSummary(out io.Writer, took time.Duration, finalized bool) {
	if r.batches == 0 {
		fmt.Fprintln(out, "Nothing new to read.")
		return
	}
	speed := int64(float64(r.rows.Read) / took.Seconds())
	fmt.Fprintf(out, "Read %s in %s and %s (%s/s). Wrote %s to %s.\n",
		words.Count(r.rows.Read, "record"), words.Count(r.batches, "batch"), took.Round(time.Millisecond),
		words.Number(speed), words.Count(r.rows.Written, "row"), r.last.Sink.Description)
	if aside := describeSetAside(r.rows); aside != "" {
		fmt.Fprintf(out, "Set aside: %s.\n", aside)
		printRejected(out, r.rejected)
	}
	if finalized || r.last.EventTime.Watermark == "" {
		return
	}
	for _, state := range r.last.StateOperators {
		noun := map[string]string{"aggregate": "group", "join": "joined row", "over": "row"}[state.OperatorName]
		if noun != "" && state.NumRowsTotal > 0 {
			fmt.Fprintf(out, "Still open, for the next run: %s. If the input has ended, add --finalize.\n",
				words.Count(state.NumRowsTotal, noun))
		}
	}
}

func logBatch(log *slog.Logger, p stream.Progress) {
	attributes := []slog.Attr{
		slog.String("job", p.Name), slog.Int64("batch", p.BatchID),
		slog.Int64("read", p.Rows.Read), slog.Int64("written", p.Rows.Written),
	}
	attributes = append(attributes, setAside(p.Rows)...)
	backlog := int64(0)
	for _, source := range p.Sources {
		backlog += source.Backlog
	}
	if backlog > 0 {
		attributes = append(attributes, slog.Int64("backlog", backlog))
	}
	if p.EventTime.Watermark != "" {
		attributes = append(attributes, slog.String("watermark", p.EventTime.Watermark))
	}
	attributes = append(attributes, slog.Int64("ms", p.BatchDuration))
	level := slog.LevelInfo
	if len(p.Rejected) > 0 {
		first := p.Rejected[0]
		level = slog.LevelWarn
		attributes = append(attributes, slog.String("first_reject", first.Position+": "+first.Detail))
	}
	log.LogAttrs(context.Background(), level, "batch committed", attributes...)
}
