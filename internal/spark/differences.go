package spark

import (
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

func (g *generator) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(g.Differences, text) {
		g.Differences = append(g.Differences, text)
	}
}

func (g *generator) noteIf(applies bool, text string) {
	if applies {
		g.note("%s", text)
	}
}

// ignoredKeys do nothing on Spark.
func (g *generator) ignoredKeys() []string {
	keys := []string{
		"rejects.path", "rejects.max_ratio", "rejects.max_late_ratio", "rejects.keep_record", "parallelism",
		"memory_limit", "state_dir", "python",
	}
	for _, s := range g.Job.Sources {
		keys = append(keys, s.Key+".report_offsets_to", s.Key+".ordered_names")
	}
	for _, o := range g.Job.Outputs {
		for _, name := range []string{"target_file_size", "auto_vacuum", "cluster_by", "deletion_vectors"} {
			keys = append(keys, o.KeyOf("sink")+"."+name)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return g.Job.Written(key) == nil })
}

// noteDifferences puts the general ones before those that were noted on the way.
func (g *generator) noteDifferences() {
	own := g.Differences
	g.Differences = nil
	g.note("Spark drops late and malformed rows without keeping them: there is no rejects table, " +
		"and no share of bad rows stops the job.")
	g.note("An error in an expression stops the job, where ingest rejects the one record.")
	g.noteIf(len(g.Queries) > 1, "Each output is a query of its own, which reads its sources for itself.")
	for _, s := range g.Job.Sources {
		g.noteReading(s.Source)
		g.noteTiming(s)
	}
	for _, q := range g.Queries {
		g.noteQuery(q)
	}
	g.noteKeys()
	g.Differences = append(g.Differences, own...)
}

func (g *generator) noteReading(s spec.Source) {
	format := decode.FormatOf(s)
	g.noteIf(s.Type != "delta" && (format == "json" || format == "csv"), "Spark's parsers are stricter. "+
		"Numbers in quotes, loosely spelled times and JSON over several lines are malformed.")
	g.note("Text that is not UTF-8 is neither rejected nor always repaired.")
	g.noteIf(format == "csv", "CSV columns go by position, a header must match the schema, and the delimiter is "+
		"not guessed. A row of empty cells is kept, and a title or a repeated header is not skipped.")
	g.noteIf(s.Type == "files", "Folders such as day=2025-03-01 give no value to a column.")
	g.noteIf(s.Type == "delta" && s.PartitionTimezone == nil && g.Job.Timezone.String() != "UTC",
		"A partition time that names no zone is read in the job's timezone, where ingest asks for partition_timezone.")
}

func (g *generator) noteTiming(s *job.Source) {
	hasWatermark := s.Watermark != nil
	g.noteIf(hasWatermark, "Rows without an event time or past max_future are dropped uncounted. "+
		"Other rows can move the watermark past the clock.")
	g.noteIf(hasWatermark && s.MaxRecordsPerBatch > 0,
		"A partition with a backlog does not hold the watermark back, so max_records_per_batch can make rows late.")
	g.noteIf(len(s.Dedupe) > 0, "Of duplicates within one batch, dedupe keeps any one.")
	g.noteIf(s.Changes != nil && s.Changes.SequenceBy != "", "Of two changes with one key and sequence, either wins.")
}

func (g *generator) noteQuery(q Query) {
	g.noteIf(q.Plan.Aggregate != nil, "first, last and collect_list do not follow the order of records.")
	g.noteIf(slices.Contains(lookupTypes(g.Job), "delta"), "A Delta lookup is read again for every batch.")
	driver := drivers[q.Output.Sink.Type]
	g.noteIf(driver != "", "Rows reach the database through Spark's driver, which needs the Python package "+
		driver+". The table's columns are not changed.")
	g.noteIf(storage.IsS3(q.Output.Sink.Path),
		"On S3, Spark's commits can overwrite those of other writers. Let nothing else write the table.")
	hasFile := q.Output.QueryFile != "" ||
		slices.ContainsFunc(g.Job.Views, func(view *job.View) bool { return view.QueryFile != "" })
	g.noteIf(hasFile, "The program holds a copy of query_file. Export it again when that changes.")
}

func (g *generator) noteKeys() {
	ignored := g.ignoredKeys()
	g.noteIf(len(ignored) > 0, "These keys do nothing: "+strings.Join(ignored, ", ")+".")
	for _, key := range g.Job.KeysWithVariables() {
		if !g.live[key] && !slices.Contains(ignored, key) {
			g.note("The variable in %q shaped this program. Export it again when that changes.", key)
		}
	}
}

var drivers = map[string]string{"postgres": "psycopg", "mysql": "PyMySQL"}

func lookupTypes(j *job.Job) (types []string) {
	for _, lookup := range j.Lookups {
		types = append(types, lookup.Type)
	}
	return types
}
