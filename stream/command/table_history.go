package command

import (
	"encoding/json"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

// commitSummary uses the names of Spark's DESCRIBE HISTORY where that has them.
type commitSummary struct {
	Version             int64           `json:"version"`
	Timestamp           time.Time       `json:"timestamp"`
	Operation           string          `json:"operation"`
	OperationParameters json.RawMessage `json:"operationParameters,omitempty"`
	EngineInfo          string          `json:"engineInfo,omitempty"`
	NumAddedFiles       int             `json:"numAddedFiles"`
	NumRemovedFiles     int             `json:"numRemovedFiles"`
	NumAddedBytes       int64           `json:"numAddedBytes"`
}

func summarizeCommit(commit *txlog.Commit) commitSummary {
	summary := commitSummary{
		Version: commit.Version, Timestamp: commit.Time, Operation: commit.Operation(),
		NumRemovedFiles:     len(commit.Removes()),
		OperationParameters: json.RawMessage(gjson.GetBytes(commit.Info, "operationParameters").Raw),
		EngineInfo:          gjson.GetBytes(commit.Info, "engineInfo").Str,
	}
	for _, file := range commit.Adds() {
		summary.NumAddedFiles++
		summary.NumAddedBytes += file.Size
	}
	return summary
}

func newTableHistoryCommand() *cobra.Command {
	var asJSON bool
	var limit uint64
	run := func(command *cobra.Command, t *table.Table) error {
		w := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		if !asJSON {
			fmt.Fprintln(w, "version\ttime\toperation\tadded\tremoved\tparameters")
		}
		var printed uint64
		for commit, err := range t.Log().History(command.Context()) {
			if err != nil {
				return err
			}
			if s := summarizeCommit(commit); asJSON {
				err = printJSONLine(command.OutOrStdout(), s)
			} else {
				_, err = fmt.Fprintf(w, "%d\t%s\t%s\t%d\t%d\t%s\n",
					s.Version, s.Timestamp.Format("2006-01-02T15:04:05.000Z"), printable(s.Operation),
					s.NumAddedFiles, s.NumRemovedFiles, printable(string(s.OperationParameters)))
			}
			if err != nil {
				return err
			}
			printed++
			if printed == limit {
				break
			}
		}
		return w.Flush()
	}
	command := tableCommand("history", "List a table's commits, newest first", run)
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each commit")
	command.Flags().Uint64Var(&limit, "limit", 0, "print at most this many commits")
	return command
}
