package stream

import (
	"context"
	"io"
	"log/slog"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spark/handover"
)

// ExportOptions say what [Job.ExportSpark] does besides.
type ExportOptions struct {
	// HandOver stops any run of the job, and makes Spark its sink's writer.
	HandOver bool
	// Log may be nil.
	Log *slog.Logger
}

// ExportSpark returns the job as a PySpark program, and what Spark will do differently.
func (j *Job) ExportSpark(
	ctx context.Context, options ExportOptions,
) (program string, differences []string, err error) {
	generated, err := handover.Export(ctx, j.settings, options.HandOver, options.Log)
	if err != nil {
		return "", nil, err
	}
	return generated.Text, generated.Differences, nil
}

// SparkOptions change how a job runs on Spark. Parallelism is the number of its shuffle partitions.
type SparkOptions struct {
	RunOptions
	// Conf holds Spark's own settings, each as key=value.
	Conf []string
	// Output takes what Spark prints. It may be nil.
	Output io.Writer
}

// RunOnSpark runs the job on Spark. It hands the job over only once Spark has shown that it can run it,
// and retries nothing.
func (j *Job) RunOnSpark(ctx context.Context, options SparkOptions) error {
	switch {
	case options.Finalize:
		return failure.Permanentf("Spark cannot --finalize: only rows move its watermark. " +
			"Run the last batches without --engine spark")
	case options.SourceMoved:
		return failure.Permanentf("Spark cannot follow a source that has moved. Run one batch without --engine spark")
	}
	j.runs.Add(1)
	defer j.runs.Add(-1)
	return handover.Run(ctx, j.settings, handover.Options{
		AvailableNow: options.AvailableNow, Parallelism: options.Parallelism, Conf: options.Conf, Stop: options.Stop,
		Observer: options.Observer.internal(), Log: options.Log, Output: options.Output,
	})
}
