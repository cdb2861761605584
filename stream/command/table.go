package command

import (
	"encoding/json"
	"io"
	"time"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

func newTableCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "table",
		Short: "Read and look after any Delta table",
		Long: "Read and look after any Delta table.\n\n" +
			"PATH is a folder, or a URL with s3://, gs://, abfss:// or az://.\n" +
			"S3 is reached through the AWS SDK's usual\n" +
			"settings, such as AWS_ENDPOINT_URL, or through a query: 's3://lake/sales?region=eu-west-1'.",
		Args: noSuchSubcommand,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newTableShowCommand(), newTableHistoryCommand(), newTableCatCommand(),
		newTableOptimizeCommand(), newTableVacuumCommand(), newTableRestoreCommand(), newTableDeleteCommand())
	return command
}

// tableCommand returns a command whose one argument is a table.
func tableCommand(name, short string, run func(*cobra.Command, *table.Table) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " PATH", Short: short, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := table.Open(command.Context(), args[0], newLog(command.ErrOrStderr()))
			if err != nil {
				return err
			}
			return run(command, t)
		},
	}
}

// versionFlags choose a version of a table.
type versionFlags struct {
	version   int64
	timestamp string
}

func (f *versionFlags) addTo(command *cobra.Command, verb string) {
	command.Flags().Int64Var(&f.version, "version", 0, verb+" this version")
	command.Flags().StringVar(&f.timestamp, "timestamp", "",
		verb+" the version that was the latest at this time (UTC unless it names a zone)")
}

func (f *versionFlags) given(command *cobra.Command) bool {
	return command.Flags().Changed("version") || command.Flags().Changed("timestamp")
}

// snapshot returns the chosen version, or the latest.
func (f *versionFlags) snapshot(command *cobra.Command, log *txlog.Log) (*txlog.Snapshot, error) {
	ctx := command.Context()
	if !f.given(command) {
		return log.Refresh(ctx)
	}
	if !command.Flags().Changed("timestamp") {
		return log.At(ctx, f.version)
	}
	if command.Flags().Changed("version") {
		return nil, failure.Permanentf("give --version or --timestamp, not both")
	}
	micros, ok := datetime.ParseTimestamp([]byte(f.timestamp), time.UTC)
	if !ok {
		return nil, failure.Permanentf("--timestamp %q is not a time; write it as in 2024-03-09T10:00:00Z",
			f.timestamp)
	}
	version, err := log.VersionAt(ctx, time.UnixMicro(micros).UTC())
	if err != nil {
		return nil, err
	}
	return log.At(ctx, version)
}

// printJSONLine prints a report on one line.
func printJSONLine[Report any](out io.Writer, report Report) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}
