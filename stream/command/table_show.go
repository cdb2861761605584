package command

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

// tableSummary uses the names of Spark's DESCRIBE DETAIL where that has them.
type tableSummary struct {
	Location    string `json:"location"`
	ID          string `json:"id"`
	Version     int64  `json:"version"`
	NumFiles    int    `json:"numFiles"`
	SizeInBytes int64  `json:"sizeInBytes"`
	// NumRecords is null if a file has no statistics.
	NumRecords       *int64            `json:"numRecords"`
	Columns          []columnSummary   `json:"columns"`
	PartitionColumns []string          `json:"partitionColumns"`
	Properties       map[string]string `json:"properties"`
	txlog.Protocol
	Jobs []jobSummary `json:"jobs"`
}

type columnSummary struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
}

type jobSummary struct {
	Name       string `json:"name"`
	Generation int64  `json:"generation"`
	Batch      int64  `json:"batch"`
}

func newTableShowCommand() *cobra.Command {
	var at versionFlags
	var asJSON bool
	run := func(command *cobra.Command, t *table.Table) error {
		snapshot, err := at.snapshot(command, t.Log())
		if err != nil {
			return err
		}
		summary, err := summarizeTable(t.Log(), snapshot)
		if err != nil {
			return err
		}
		if asJSON {
			return printJSONLine(command.OutOrStdout(), summary)
		}
		return summary.print(command.OutOrStdout())
	}
	command := tableCommand("show", "Describe a table: its version, size, columns and jobs", run)
	at.addTo(command, "describe")
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func summarizeTable(log *txlog.Log, s *txlog.Snapshot) (*tableSummary, error) {
	if err := s.CheckRead(); err != nil {
		return nil, err
	}
	metadata := s.Metadata()
	fields, err := deltaschema.Parse(metadata.SchemaString)
	if err != nil {
		return nil, failure.Permanentf("%s: %w", log, err)
	}
	summary := &tableSummary{
		Location: log.String(), ID: metadata.ID, Version: s.Version(), NumFiles: s.FileCount(), NumRecords: new(int64),
		Protocol:         s.Protocol(),
		PartitionColumns: append([]string{}, metadata.PartitionColumns...), Properties: map[string]string{},
		Jobs: []jobSummary{},
	}
	maps.Copy(summary.Properties, metadata.Configuration)
	for _, field := range fields {
		summary.Columns = append(summary.Columns, columnSummary{field.Name, field.Type.String(), !field.NotNull})
	}
	for _, stream := range s.Streams() {
		summary.Jobs = append(summary.Jobs, jobSummary{stream, s.Mark(stream).Generation, s.Mark(stream).Batch})
	}
	for file := range s.Files() {
		summary.SizeInBytes += file.Size
		rows, known := deltaschema.Rows(file.Stats)
		if file.DeletionVector != nil {
			rows -= file.DeletionVector.Cardinality
		}
		if known && summary.NumRecords != nil {
			*summary.NumRecords += rows
		} else {
			summary.NumRecords = nil
		}
	}
	return summary, nil
}

func (s *tableSummary) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	section := func(title string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(w, "%s\t%s\n", title, printable(line))
			title = ""
		}
	}
	rows := "unknown"
	if s.NumRecords != nil {
		rows = fmt.Sprint(*s.NumRecords)
	}
	section("Table", s.Location)
	section("Id", s.ID)
	section("Version", fmt.Sprint(s.Version))
	section("Rows", rows)
	section("Files", fmt.Sprintf("%d (%s)", s.NumFiles, units.BytesSize(float64(s.SizeInBytes))))
	var columns, properties, jobs []string
	for _, c := range s.Columns {
		declared := c.Name + " " + c.Type
		if !c.Nullable {
			declared += " NOT NULL"
		}
		columns = append(columns, declared)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		properties = append(properties, name+" = "+s.Properties[name])
	}
	for _, job := range s.Jobs {
		jobs = append(jobs, fmt.Sprintf("%s, at batch %d of generation %d", job.Name, job.Batch, job.Generation))
	}
	section("Columns", columns...)
	section("Partitioned by", s.PartitionColumns...)
	versions := fmt.Sprintf("reader %d, writer %d", s.MinReaderVersion, s.MinWriterVersion)
	section("Protocol", strings.Join(append([]string{versions}, s.WriterFeatures...), ", "))
	section("Properties", properties...)
	section("Jobs", jobs...)
	return w.Flush()
}
