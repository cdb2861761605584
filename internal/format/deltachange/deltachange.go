// Package deltachange tells what a commit that removes rows from a Delta table did to them: in counts
// (deltachange.go), as the rows that leave and come (sides.go), and as the net change to each key (net.go).
package deltachange

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/txlog"
)

// Change is a commit that removes rows. It may put most of them back in new files.
type Change struct {
	Version   int64
	Operation string
	// Added and Removed leave out the files that only rearrange rows. Removed has no statistics before FindStats.
	Added, Removed []*txlog.Add

	info json.RawMessage
}

// Of returns nil for a commit that removes no rows.
func Of(commit *txlog.Commit) *Change {
	c := &Change{Version: commit.Version, Operation: commit.Operation(), info: commit.Info}
	for _, file := range commit.Removes() {
		if file.DataChange {
			c.Removed = append(c.Removed, &txlog.Add{
				Path: file.Path, PartitionValues: file.PartitionValues, Size: file.Size,
				DeletionVector: file.DeletionVector,
			})
		}
	}
	if len(c.Removed) == 0 {
		return nil
	}
	c.Added = slices.DeleteFunc(commit.Adds(), func(file *txlog.Add) bool { return !file.DataChange })
	return c
}

func (c *Change) parameter(name string) string {
	return gjson.GetBytes(c.info, "operationParameters."+name).String()
}

// Range returns the condition of an overwrite of some rows, such as a backfill. It is empty for other changes.
func (c *Change) Range() string {
	predicate := c.parameter("predicate")
	if c.Operation != "WRITE" || predicate == "[]" {
		return ""
	}
	return predicate
}

// ReplacesAll reports whether the table was written anew.
func (c *Change) ReplacesAll() bool {
	return c.parameter("outputMode") == "Complete" || c.parameter("mode") == "Overwrite" && c.Range() == ""
}

// ByJob reports whether an ingest job or its backfill made the change.
func (c *Change) ByJob() bool {
	byIngest := gjson.GetBytes(c.info, "engineInfo").Str == "ingest"
	return byIngest && (c.parameter("queryId") != "" || c.Range() != "")
}

// Inserted returns how many new rows the commit holds at least.
func (c *Change) Inserted(ctx context.Context, log *txlog.Log, folder *datafile.Folder) (int64, error) {
	if len(c.Added) == 0 || c.Operation == "DELETE" || c.Operation == "UPDATE" {
		return 0, nil
	}
	// Spark and delta-rs say what a MERGE inserted.
	for _, name := range []string{"numTargetRowsInserted", "num_target_rows_inserted"} {
		if metric := gjson.GetBytes(c.info, "operationMetrics."+name); metric.Exists() {
			return metric.Int(), nil
		}
	}
	growth, err := c.Growth(ctx, log, folder)
	return max(growth, 0), err
}

// Growth returns how many more rows the table has after the commit than before.
func (c *Change) Growth(ctx context.Context, log *txlog.Log, folder *datafile.Folder) (int64, error) {
	if err := c.FindStats(ctx, log); err != nil {
		return 0, err
	}
	added, err := Rows(ctx, folder, c.Added)
	if err != nil {
		return 0, err
	}
	removed, err := Rows(ctx, folder, c.Removed)
	return added - removed, err
}

// FindStats completes Removed from the version before, if the log still has that.
func (c *Change) FindStats(ctx context.Context, log *txlog.Log) error {
	before, err := log.At(ctx, c.Version-1)
	if failure.IsPermanent(err) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	indexes := make(map[string]int, len(c.Removed))
	for i, file := range c.Removed {
		indexes[file.Path] = i
	}
	for file := range before.Files() {
		if i, removed := indexes[file.Path]; removed {
			c.Removed[i] = file
		}
	}
	return nil
}

// Rows counts the live rows of files. It opens only those that have no statistics.
func Rows(ctx context.Context, folder *datafile.Folder, files []*txlog.Add) (int64, error) {
	var total int64
	var uncounted []*txlog.Add
	for _, file := range files {
		rows, known := deltaschema.Rows(file.Stats)
		if !known {
			uncounted = append(uncounted, file)
		}
		total += rows
		if file.DeletionVector != nil {
			total -= file.DeletionVector.Cardinality
		}
	}
	for file, err := range folder.OpenEach(ctx, uncounted) {
		if err != nil {
			return 0, err
		}
		total += file.Rows()
	}
	return total, nil
}
