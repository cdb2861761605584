// Package command is the ingest command: its flags and printing, a file for each subcommand.
// A program that calls [Main] is that command, with its own additions.
package command

import (
	"errors"
	"fmt"
	"os"
	"strings"
	_ "time/tzdata" // Containers often have no zone files.

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/stream"
)

// The exit codes besides 0.
const (
	exitFailed      = 1
	exitNeedsPerson = 2
	exitTakenOver   = 3
)

// extensions is what the program adds to every job.
var extensions stream.Extensions

// Main runs the command that the process's arguments name. It returns if that succeeds, and otherwise exits.
func Main(added stream.Extensions) {
	extensions = added
	root := newRootCommand()
	// Whatever fails before a command starts is a mistake in the arguments.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	command, err := root.ExecuteC()
	if err == nil {
		return
	}
	if !started {
		err = failure.Permanentf("%w\nsee %s --help", err, command.CommandPath())
	}
	fmt.Fprintln(os.Stderr, "ingest:", err)
	os.Exit(exitCode(err))
}

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "ingest",
		Short: "Run streaming Spark SQL into Delta Lake and databases, exactly once",
		Example: "  ingest init orders.jsonl -o job.yaml\n  ingest check job.yaml\n" +
			"  ingest run job.yaml --available-now --finalize\n  ingest status job.yaml",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(suggestFlag)
	root.AddCommand(newInitCommand(), newCheckCommand(), newTestCommand(), newRunCommand(), newStatusCommand(),
		newSkewCommand(), newResetCommand(), newBackfillCommand(), newReplayCommand(), newSQLCommand(),
		newTableCommand(),
		newExportCommand(), newSchemaCommand(), newVersionCommand())
	return root
}

func suggestFlag(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	// The flag may well be right for the subcommand that was meant.
	if args := command.Flags().Args(); command.HasSubCommands() && len(args) > 0 {
		return noSuchSubcommand(command, args)
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if nearest, ok := suggest.Nearest(unknown.GetSpecifiedName(), names); ok {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest)
	}
	return err
}

// noSuchSubcommand checks the arguments of a command that only groups others.
func noSuchSubcommand(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, child := range command.Commands() {
		names = append(names, child.Name())
	}
	if nearest, ok := suggest.Nearest(args[0], names); ok {
		return fmt.Errorf("unknown command %q for %q; did you mean %s?", args[0], command.CommandPath(), nearest)
	}
	return fmt.Errorf("unknown command %q for %q, which has %s",
		args[0], command.CommandPath(), strings.Join(names, ", "))
}

func exitCode(err error) int {
	switch {
	case errors.Is(err, failure.ErrTakenOver):
		return exitTakenOver
	case failure.IsPermanent(err):
		return exitNeedsPerson
	default:
		return exitFailed
	}
}
