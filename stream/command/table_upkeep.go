package command

import (
	"errors"
	"fmt"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

func newTableOptimizeCommand() *cobra.Command {
	var target string
	var clusterBy []string
	var options compaction.Options
	run := func(command *cobra.Command, t *table.Table) (err error) {
		options.TargetFileSize, err = units.RAMInBytes(target)
		if err != nil || options.TargetFileSize < 1 {
			return failure.Permanentf("--target-file-size %q is not a size; write it as in 128MB", target)
		}
		ctx, log := command.Context(), t.Log()
		options.Clustering = compaction.ClusterBy(clusterBy...)
		result, err := compaction.Optimize(ctx, log, options)
		if err != nil {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "merged %d files (%s) into %d (%s)\n",
			result.FilesRemoved, units.BytesSize(float64(result.BytesRemoved)),
			result.FilesAdded, units.BytesSize(float64(result.BytesAdded)))
		if result.Conflicts > 0 {
			fmt.Fprintf(command.OutOrStdout(), "left %d groups of files that another writer changed meanwhile; "+
				"run it again for those\n", result.Conflicts)
		}
		if err := log.Checkpoint(ctx); err != nil {
			return err
		}
		_, err = log.Clean(ctx)
		return err
	}
	command := tableCommand("optimize", "Merge a table's small files, and checkpoint its log", run)
	command.Flags().StringVar(&target, "target-file-size", "128MB", "the size of the merged files")
	command.Flags().StringVar(&options.Compression, "compression", "snappy", "snappy, zstd, gzip or none")
	completeFlag(command, "compression", "snappy", "zstd", "gzip", "none")
	command.Flags().StringSliceVar(&clusterBy, "cluster-by", nil,
		"give each file its own range of these columns, so that readers skip most files")
	return command
}

func newTableVacuumCommand() *cobra.Command {
	var retain string
	var options compaction.VacuumOptions
	run := func(command *cobra.Command, t *table.Table) error {
		if command.Flags().Changed("retain") {
			retention, err := job.ParseDuration(retain)
			if err != nil {
				return failure.Permanentf("--retain: %w", err)
			}
			options.Retention = &retention
		}
		result, err := compaction.Vacuum(command.Context(), t.Log(), options)
		if errors.Is(err, compaction.ErrShortRetention) {
			return fmt.Errorf("%w; add --force if there are none", err)
		} else if err != nil {
			return err
		}
		verb := "deleted"
		if options.DryRun {
			verb = "would delete"
			for _, name := range result.Files {
				fmt.Fprintln(command.OutOrStdout(), printable(name))
			}
		}
		_, err = fmt.Fprintf(command.OutOrStdout(), "%s %d files (%s)\n", verb, len(result.Files),
			units.BytesSize(float64(result.Bytes)))
		return err
	}
	command := tableCommand("vacuum", "Delete the files that no recent version needs", run)
	command.Flags().StringVar(&retain, "retain", "",
		"keep what versions of this age need, as in \"7 days\" (default: the table's own retention)")
	command.Flags().BoolVar(&options.Force, "force", false, "allow a --retain shorter than the table's own")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "list the files, and delete nothing")
	return command
}

func newTableRestoreCommand() *cobra.Command {
	var at versionFlags
	run := func(command *cobra.Command, t *table.Table) error {
		if !at.given(command) {
			return failure.Permanentf("say what to restore with --version or --timestamp; " +
				"ingest table history lists the versions")
		}
		earlier, err := at.snapshot(command, t.Log())
		if err != nil {
			return err
		}
		before, err := t.Log().Refresh(command.Context())
		if err != nil {
			return err
		}
		restored, err := t.Restore(command.Context(), earlier.Version())
		if err != nil {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "restored version %d as version %d\n", earlier.Version(), restored.Version())
		fmt.Fprintf(command.OutOrStdout(), "it has %s in place of %s; --version %d brings those back until a vacuum\n",
			describeRows(t.Log(), restored), describeRows(t.Log(), before), before.Version())
		for _, stream := range restored.Streams() {
			fmt.Fprintf(command.OutOrStdout(), "the job %s will not write here again before `ingest reset`\n",
				printable(stream))
		}
		return nil
	}
	command := tableCommand("restore", "Put back an earlier version, as a new commit", run)
	at.addTo(command, "restore")
	return command
}

func describeRows(log *txlog.Log, s *txlog.Snapshot) string {
	summary, err := summarizeTable(log, s)
	if err != nil || summary.NumRecords == nil {
		return "the rows of " + words.Count(int64(s.FileCount()), "file")
	}
	return words.Count(*summary.NumRecords, "row")
}
