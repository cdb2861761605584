package main

import (
	"io"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/stream"
)

// jobCommand returns a command whose one argument is a job file.
func jobCommand(name, short string, run func(*cobra.Command, *stream.Job) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " JOB", Short: short, Args: oneJobFile, ValidArgsFunction: completeJobFile,
		RunE: func(command *cobra.Command, args []string) error {
			job, err := stream.Load(args[0])
			if err != nil {
				return err
			}
			return run(command, job)
		},
	}
}

func oneJobFile(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return failure.Permanentf("give one job file, as in %s job.yaml; ingest init writes one", command.CommandPath())
	}
	return nil
}

var completeJobFile = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)

func newLog(out io.Writer) *slog.Logger { return slog.New(slog.NewTextHandler(out, nil)) }

func addParallelismFlag(command *cobra.Command, workers *int) {
	command.Flags().IntVar(workers, "parallelism", 0, "use `N` workers (default: the job's, or all cores)")
}

func checkParallelism(command *cobra.Command, workers int) error {
	if command.Flags().Changed("parallelism") && workers < 1 {
		return failure.Permanentf("--parallelism must be at least 1")
	}
	return nil
}

// tuneCollector collects early, which is cheap since state holds no pointers, and
// harder still near memory_limit, so that garbage does not get the process killed first.
func tuneCollector(job *stream.Job) {
	const garbagePercent, workingRoom = 50, 128 << 20
	if _, set := os.LookupEnv("GOGC"); !set {
		debug.SetGCPercent(garbagePercent)
	}
	if _, set := os.LookupEnv("GOMEMLIMIT"); !set {
		limit := job.MemoryLimit()
		debug.SetMemoryLimit(max(limit+limit/8, workingRoom))
	}
}
