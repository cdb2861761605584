package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/failure"
	"lakehouse.example/ingest/stream"
)

type runFlags struct {
	availableNow, finalize, json bool
	parallelism                  int
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "run JOB",
		Short: "Run a job",
		Long: "Run a job, going on from its checkpoint.\n\n" +
			"The first SIGINT or SIGTERM ends the run after the current batch. A second ends it at once, which is also safe.",
		Example: "  ingest run job.yaml\n  ingest run job.yaml --available-now --finalize",
		Args:    cobra.ExactArgs(1),
		RunE:    func(command *cobra.Command, args []string) error { return flags.run(command, args[0]) },
	}
	set := command.Flags()
	set.BoolVar(&flags.availableNow, "available-now", false, "process the input that is there, then exit")
	set.BoolVar(&flags.finalize, "finalize", false, "end a bounded run by closing every open window; later rows for them are late")
	set.IntVar(&flags.parallelism, "parallelism", 0, "use `N` workers (default: the job's, or all cores)")
	set.BoolVar(&flags.json, "json", false, "print each batch's progress as JSON on standard output")
	return command
}

func (f *runFlags) run(command *cobra.Command, path string) error {
	if command.Flags().Changed("parallelism") && f.parallelism < 1 {
		return failure.Permanentf("--parallelism must be at least 1")
	}
	job, err := stream.Load(path)
	if err != nil {
		return err
	}
	limitHeap(job)
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	reports := json.NewEncoder(os.Stdout)
	return job.Run(command.Context(), stream.RunOptions{
		AvailableNow: f.availableNow, Finalize: f.finalize, Parallelism: f.parallelism, Stop: stopOnSignal(log), Log: log,
		Observer: stream.Observer{Batch: func(p stream.Progress) {
			logBatch(log, p)
			if f.json {
				_ = reports.Encode(p) // A reader that has gone away is no reason to stop.
			}
		}},
	})
}

// limitHeap makes the collector work harder near memory_limit, so that garbage does not get the process killed first.
func limitHeap(job *stream.Job) {
	const workingRoom = 128 << 20
	if _, set := os.LookupEnv("GOMEMLIMIT"); !set {
		limit := job.MemoryLimit()
		debug.SetMemoryLimit(max(limit+limit/8, workingRoom))
	}
}

func logBatch(log *slog.Logger, p stream.Progress) {
	rows := p.Rows
	attributes := []slog.Attr{slog.String("job", p.Name), slog.Int64("batch", p.BatchID), slog.Int64("read", rows.Read), slog.Int64("written", rows.Written)}
	for _, count := range []slog.Attr{
		slog.Int64("malformed", rows.Malformed), slog.Int64("future", rows.Future), slog.Int64("error", rows.Error), slog.Int64("late", rows.Late),
		slog.Int64("duplicate", rows.Duplicate), slog.Int64("tombstone", rows.Tombstone), slog.Int64("backlog", p.Sources[0].Backlog),
	} {
		if count.Value.Int64() > 0 {
			attributes = append(attributes, count)
		}
	}
	if p.EventTime.Watermark != "" {
		attributes = append(attributes, slog.String("watermark", p.EventTime.Watermark))
	}
	attributes = append(attributes, slog.Int64("ms", p.BatchDuration))
	level := slog.LevelInfo
	if len(p.Rejected) > 0 {
		first := p.Rejected[0]
		level, attributes = slog.LevelWarn, append(attributes, slog.String("first_reject", first.Position+": "+first.Detail))
	}
	log.LogAttrs(context.Background(), level, "batch committed", attributes...)
}
