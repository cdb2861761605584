package command

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/stream"
)

func newExportCommand() *cobra.Command {
	var options stream.ExportOptions
	spark := jobCommand("spark", "Print a job as a PySpark program",
		func(command *cobra.Command, job *stream.Job) error {
			options.Log = newLog(os.Stderr)
			program, differences, err := job.ExportSpark(command.Context(), options)
			if err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "What will differ on Spark:")
			for _, difference := range differences {
				fmt.Fprintln(os.Stderr, "  -", difference)
			}
			_, err = fmt.Print(program)
			return err
		})
	spark.Example = "  ingest export spark job.yaml > job.py\n  ingest export spark job.yaml --hand-over > job.py"
	spark.Flags().BoolVar(&options.HandOver, "hand-over", false,
		"also stop any run of the job, and let the program go on where it ended")
	export := &cobra.Command{
		Use: "export", Short: "Print a job as a program for another engine", Args: noSuchSubcommand,
		RunE: func(*cobra.Command, []string) error {
			return failure.Permanentf("name the engine, as in ingest export spark job.yaml")
		},
	}
	export.AddCommand(spark)
	return export
}
