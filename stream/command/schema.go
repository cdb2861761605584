package command

import (
	"os"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/job"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the job file's JSON Schema, for editors", Args: cobra.NoArgs,
		Example: "  ingest schema > job.schema.json\n\n" +
			"Then start each job file with:\n  # yaml-language-server: $schema=job.schema.json",
		RunE: func(*cobra.Command, []string) error {
			_, err := os.Stdout.Write(job.JSONSchema())
			return err
		},
	}
}
