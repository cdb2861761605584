package command

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/stream"
)

// jobCommand returns a command whose one argument is a job file.
func jobCommand(name, short string, run func(*cobra.Command, *stream.Job) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " JOB", Short: short, Args: oneJobFile, ValidArgsFunction: completeJobFile,
		RunE: func(command *cobra.Command, args []string) error {
			job, err := extensions.Load(args[0])
			if err != nil {
				return err
			}
			return run(command, job)
		},
	}
}

// manyJobsCommand returns a command that takes one job file or several, and goes on past those that fail.
func manyJobsCommand(name, short string, run func(*cobra.Command, string) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " JOB...", Short: short, ValidArgsFunction: completeJobFile,
		Args: func(command *cobra.Command, args []string) error {
			return oneJobFile(command, args[:min(len(args), 1)])
		},
		RunE: func(command *cobra.Command, paths []string) error {
			asJSON, _ := command.Flags().GetBool("json") // Each such command has the flag.
			var failures []error
			for i, path := range paths {
				if len(paths) > 1 && !asJSON {
					fmt.Printf("%s==> %s\n", strings.Repeat("\n", min(i, 1)), printable(path))
				}
				err := run(command, path)
				if err != nil && len(paths) > 1 && !strings.Contains(err.Error(), path) {
					err = fmt.Errorf("%s: %w", path, err)
				}
				failures = append(failures, err)
			}
			return errors.Join(failures...)
		},
	}
}

func oneJobFile(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return failure.Permanentf("give one job file, as in %s job.yaml; ingest init writes one", command.CommandPath())
	}
	return nil
}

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

// ballast is never touched, and so takes no memory. It counts as live, though, and without it the heap of a job with
// little state is so small that rows would meet a collection many times a second.
var ballast []byte

func ballastFor(job *stream.Job) int {
	if job.Continuous() {
		return 64 << 20
	}
	return 4 << 20
}

// tuneCollector collects early, which is cheap since state holds no pointers, and
// harder still near memory_limit, so that garbage does not get the process killed first.
func tuneCollector(job *stream.Job) {
	const garbagePercent = 50
	if _, set := os.LookupEnv("GOGC"); !set {
		debug.SetGCPercent(garbagePercent)
		ballast = make([]byte, ballastFor(job))
	}
	if _, set := os.LookupEnv("GOMEMLIMIT"); !set {
		debug.SetMemoryLimit(pipeline.HeapLimit(job.MemoryLimit()) + int64(len(ballast)))
	}
}
