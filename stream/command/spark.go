package command

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/stream"
)

// engineFlags choose what runs a job.
type engineFlags struct {
	name      string
	sparkConf []string
}

func (f *engineFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.name, "engine", "ingest",
		"run on `ENGINE`: ingest, or spark through spark-submit or the server in SPARK_REMOTE")
	completeFlag(command, "engine", "ingest", "spark")
	command.Flags().StringArrayVar(&f.sparkConf, "spark-conf", nil,
		"give Spark the setting `KEY=VALUE`; may be repeated")
}

// run runs the job on the chosen engine. Spark's own messages go to output.
func (f *engineFlags) run(ctx context.Context, job *stream.Job, options stream.RunOptions, output io.Writer) error {
	for _, setting := range f.sparkConf {
		if !strings.Contains(setting, "=") {
			return failure.Permanentf("--spark-conf takes KEY=VALUE, as in --spark-conf spark.master=spark://host:7077")
		}
	}
	switch {
	case f.name == "spark":
		return job.RunOnSpark(ctx, stream.SparkOptions{RunOptions: options, Conf: f.sparkConf, Output: output})
	case f.name != "ingest":
		return failure.Permanentf("--engine is ingest or spark, not %q", f.name)
	case len(f.sparkConf) > 0:
		return failure.Permanentf("--spark-conf needs --engine spark")
	default:
		return job.Run(ctx, options)
	}
}
