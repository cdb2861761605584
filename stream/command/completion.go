package command

import (
	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/job"
)

var completeJobFile = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)

// completeFlag offers a flag's values, and no files. The flag must have been added.
func completeFlag(command *cobra.Command, flag string, values ...string) {
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// completeFromJob offers the names that the command's job file has, as far as that can be read without a server.
func completeFromJob(command *cobra.Command, flag string, namesIn func(*job.Job) []string) {
	_ = command.RegisterFlagCompletionFunc(flag,
		func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if len(args) == 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			if loaded, _ := job.LoadPartly(args[0], true); loaded != nil {
				names = namesIn(loaded)
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		})
}

func outputNames(j *job.Job) (names []string) {
	for _, output := range j.Outputs {
		names = append(names, output.Name)
	}
	return names
}

func sourceNames(j *job.Job) (names []string) {
	for _, source := range j.Sources {
		names = append(names, source.Name)
	}
	return names
}
