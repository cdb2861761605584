package spark

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

func (g *generator) refuse(key, format string, args ...any) {
	err := g.Job.Blame(g.place(key), failure.Permanentf(format, args...))
	if !slices.ContainsFunc(g.refusals, func(other error) bool { return other.Error() == err.Error() }) {
		g.refusals = append(g.refusals, err)
	}
}

func (g *generator) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(g.Differences, text) {
		g.Differences = append(g.Differences, text)
	}
}

var (
	starInList  = regexp.MustCompile(`(?i)(select|,|\.)\s*\*`)
	starInValue = regexp.MustCompile(`(?i)(\bdistinct|\b(struct|array|hash|xxhash64|concat|coalesce)\s*\()\s*(\w+\.)?\*`)
)

// place returns where a key, as the short forms spell it, stands in the job file.
func (g *generator) place(key string) string {
	section, rest, _ := strings.Cut(key, ".")
	switch section {
	case "source":
		section = g.Stream.Key
	case "watermark":
		section = g.Stream.WatermarkKey
	case "dedupe":
		section = g.Stream.DedupeKey
	case "query", "output_mode", "sink":
		section = g.Output.KeyOf(section)
	}
	return strings.TrimSuffix(section+"."+rest, ".")
}

func (g *generator) written(key string) []job.Part { return g.Job.Written(g.place(key)) }

// checkShape refuses what only our engine runs.
func (g *generator) checkShape() {
	const remedy = "; run this job without --engine spark"
	j := g.Job
	switch {
	case len(j.Sources) > 1:
		g.refuse("sources", "a job for Spark has one source, and this has %d"+remedy, len(j.Sources))
	case len(j.Outputs) > 1:
		g.refuse("outputs", "a job for Spark has one output, and this has %d"+remedy, len(j.Outputs))
	case len(j.Views) > 0:
		g.refuse("views", "a job for Spark has no views; write them as WITH in the query")
	case !g.Plan.IsSimple():
		g.refuse("query", "a query for Spark has no join of streams, window function over a stream, UNION of streams "+
			"or second aggregate"+remedy)
	}
	for _, key := range j.KeysWithVariables() {
		if slices.ContainsFunc(j.Written(key), func(p job.Part) bool { return strings.HasPrefix(p.Variable, "file:") }) {
			g.refuse(key, "Spark's program reads no secret from a file; take %s from an environment variable", key)
		}
	}
	table := g.Tables[""]
	for _, entry := range g.Stream.Dedupe {
		isEventTime := strings.EqualFold(entry, g.Stream.Watermark.Column)
		if !isEventTime && schema.Index(slices.Concat(table.Data, table.Metadata), entry) < 0 {
			g.refuse("dedupe", "Spark's dedupe takes only columns, and %s is an expression"+remedy, entry)
		}
	}
}

func (g *generator) checkJob() {
	j, p := g.Job, g.Plan
	if w := g.Stream.Watermark; w != nil && w.IdleTimeout != nil {
		g.refuse("watermark.idle_timeout", "Spark has no idle_timeout: only rows move its watermark; remove the key")
	}
	if p.ClosesGroups() && p.Aggregate.Period.Unit != nil {
		g.refuse("query", "Spark cannot close local days or other calendar units in append mode; group by window(…), or set output_mode: update")
	}
	if w := g.Stream.Watermark; w != nil && w.EmitAfter != "" {
		if _, _, err := p.OverlapColumn(); err != nil {
			g.refuse("watermark.emit_after", "on Spark, emit_after cannot work: %v; select window.start", err)
		} else if !p.ClosesGroups() || p.CheckRebuild() != nil {
			g.refuse("watermark.emit_after", "on Spark, emit_after works only for windows that the watermark closes, without dedupe or sessions; remove it")
		}
	}
	if g.Output.Sink.Type == "kafka" {
		g.refuse("sink.type", "Spark cannot write a kafka sink exactly once; write to delta, postgres or mysql")
	}
	coversDedupe := !slices.ContainsFunc(g.Stream.Dedupe, func(name string) bool { return !slices.Contains(g.Key, name) })
	if len(g.Key) > 0 && p.Aggregate == nil && !coversDedupe {
		g.refuse("sink.key", "Spark's dedupe loses the order of records, so the later row of a sink key cannot win; remove dedupe or the key")
	}
	if len(g.metadata("")) > 0 && starInValue.MatchString(g.Output.Query) {
		g.refuse("query", "on Spark, a * in DISTINCT or in a call would also take in %s; name the columns", g.metadata("")[0])
	}
	for name, lookup := range j.Lookups {
		if lookup.Type == "files" && lookup.Refresh != nil {
			g.refuse("lookups."+name+".refresh", "Spark cannot refresh a files lookup; keep it in a Delta table, or remove refresh")
		}
	}
}

func (r *reading) checkSource() {
	for _, rule := range []struct {
		broken   bool
		key, why string
	}{
		{r.Type == "rate" || r.Type == "socket", "type", "a " + r.Type + " source is for trying things out; use kafka, files or delta"},
		{r.Format == "avro" || r.Format == "protobuf" || r.Format == "binary", "format", "it reads json, csv, parquet and text; land " + r.Format + " in a Delta table with ingest first"},
		{r.Type == "files" && strings.HasPrefix(r.Output.Sink.Path, strings.TrimSuffix(r.Path, "/")+"/"), "path", "it would read the job's own table, which lies under it; move the table"},
		{r.SchemaRegistry != nil, "schema_registry", "it has no client for a schema registry"},
		{r.DecimalSeparator == ",", "decimal_separator", "it reads only a decimal point; declare the column STRING, and convert it in the query"},
		{r.Quote != nil && *r.Quote != `"`, "quote", "it is given only the usual quotes"},
		{r.Comment != "", "comment", "it takes no header from a comment"},
		{r.ShortRows == "fill", "short_rows", "it takes a short row for a malformed one"},
		{r.BlankRows != "", "blank_rows", "it has its own rule for blank rows"},
		{r.OnDamagedFile == "reject", "on_damaged_file", "it has no rejects table to put a file in"},
		{len(r.Folders) > 0, "folders", "it reads all of path; narrow that instead"},
		{r.Type == "files" && r.Start != "" && r.Start != "earliest", "start", "it reads every file"},
		{r.TotalRows == "skip", "total_rows", "it cannot find a row of totals; filter it out with WHERE"},
		{r.Format != "csv" && r.Encoding != "" && !strings.EqualFold(r.Encoding, "utf-8"), "encoding", "it reads " + r.Format + " only as UTF-8"},
		{r.SASL != nil && r.SASL.Mechanism == "aws_msk_iam", "sasl.mechanism", "it cannot log in with aws_msk_iam; use scram-sha-512"},
	} {
		if rule.broken {
			r.refuse(r.section+"."+rule.key, "Spark cannot honour %s.%s: %s", r.section, rule.key, rule.why)
		}
	}
}

// ignoredKeys do nothing on Spark.
var ignoredKeys = []string{
	"source.report_offsets_to", "source.ordered_names", "sink.target_file_size", "sink.auto_vacuum",
	"rejects.path", "rejects.max_ratio", "rejects.max_late_ratio", "rejects.keep_record", "parallelism", "memory_limit",
}

func (g *generator) noteDifferences() {
	j, own := g.Job, g.Differences
	g.Differences = nil
	isDatabase := g.Output.Sink.Type == "postgres" || g.Output.Sink.Type == "mysql"
	for _, difference := range []struct {
		applies bool
		text    string
	}{
		{true, "Spark drops late and malformed rows without keeping them: there is no rejects table, and no share of bad rows stops the job."},
		{true, "An error in an expression stops the job, where ingest rejects the one record."},
		{g.Stream.Source.Type != "delta" && decode.FormatOf(g.Stream.Source) != "parquet",
			"Spark's parsers are stricter. Numbers in quotes, loosely spelled times and JSON over several lines are malformed."},
		{decode.FormatOf(g.Stream.Source) == "csv", "CSV columns go by position, a header must match the schema, and the delimiter is not guessed."},
		{g.Stream.Source.Type == "files", "Folders such as day=2025-03-01 give no value to a column."},
		{g.Stream.Watermark != nil, "Rows without an event time or past max_future are dropped uncounted. Other rows can move the watermark past the clock."},
		{g.Stream.Watermark != nil && g.Stream.Source.MaxRecordsPerBatch > 0,
			"A partition with a backlog does not hold the watermark back, so max_records_per_batch can make rows late."},
		{len(g.Stream.Dedupe) > 0, "Of duplicates within one batch, dedupe keeps any one."},
		{g.Plan.Aggregate != nil, "first, last and collect_list do not follow the order of records."},
		{slices.Contains(lookupTypes(j), "delta"), "A Delta lookup is read again for every batch."},
		{isDatabase, "Rows reach the database through Spark's driver, which needs the Python package " + drivers[g.Output.Sink.Type] + ". The table's columns are not changed."},
		{strings.HasPrefix(g.Output.Sink.Path, "s3://"), "On S3, Spark's commits can overwrite those of other writers. Let nothing else write the table."},
	} {
		if difference.applies {
			g.note("%s", difference.text)
		}
	}
	if ignored := slices.DeleteFunc(slices.Clone(ignoredKeys), func(key string) bool { return g.written(key) == nil }); len(ignored) > 0 {
		g.note("These keys do nothing: %s.", strings.Join(ignored, ", "))
	}
	for _, key := range j.KeysWithVariables() {
		isIgnored := slices.ContainsFunc(ignoredKeys, func(ignored string) bool { return g.place(ignored) == key })
		if !g.live[key] && !isIgnored {
			g.note("The variable in %q shaped this program. Export it again when that changes.", key)
		}
	}
	g.Differences = append(g.Differences, own...)
}

var drivers = map[string]string{"postgres": "psycopg", "mysql": "PyMySQL"}

func lookupTypes(j *job.Job) (types []string) {
	for _, lookup := range j.Lookups {
		types = append(types, lookup.Type)
	}
	return types
}
