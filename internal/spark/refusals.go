package spark

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

func (g *generator) refuse(key, format string, args ...any) {
	err := g.Job.Blame(g.place(key), failure.Permanentf(format, args...))
	if !slices.ContainsFunc(g.refusals, func(other error) bool { return other.Error() == err.Error() }) {
		g.refusals = append(g.refusals, err)
	}
}

var (
	starInList  = regexp.MustCompile(`(?i)(select|,|\.)\s*\*`)
	starInValue = regexp.MustCompile(
		`(?i)(\bdistinct|\b(struct|array|hash|xxhash64|concat|coalesce)\s*\()\s*(\w+\.)?\*`)
)

// checkShape refuses what only our engine runs.
func (g *generator) checkShape() {
	const remedy = "; run this job without --engine spark"
	j := g.Job
	changing := slices.IndexFunc(j.Sources, func(s *job.Source) bool { return s.Changes != nil })
	switch {
	case changing >= 0:
		g.refuse(j.Sources[changing].Key+".changes", "Spark's program does not apply changes"+remedy)
	case len(j.Functions) > 0:
		g.refuse("functions", "Spark's program has none of the job's own functions"+remedy)
	case g.Output.Sink.Function != "" || j.Sources[0].Function != "" ||
		len(j.Extensions.Functions)+len(j.Extensions.Aggregates) > 0:
		g.refuse("name", "Spark's program cannot call a sink in Python, or what a Go program adds"+remedy)
	case g.Output.Sink.Type == "files":
		g.refuse("sink.type", "Spark's program has no files sink"+remedy)
	case g.Plan.Deletes:
		g.refuse("query", "rows can leave this query's answer, and Spark would leave them in the sink"+remedy)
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
		if slices.ContainsFunc(j.Written(key), isFromFile) {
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

func isFromFile(p job.Part) bool { return strings.HasPrefix(p.Variable, "file:") }

const otherCloud = "its program is given only the connector for S3"

func isOtherCloud(path string) bool { return storage.IsCloud(path) && !storage.IsS3(path) }

func (g *generator) checkJob() {
	p := g.Plan
	if isOtherCloud(g.Output.Sink.Path) {
		g.refuse("sink.path", "Spark cannot write there: "+otherCloud)
	} else if isOtherCloud(g.Job.Checkpoint) {
		g.refuse("checkpoint", "Spark cannot keep its checkpoint there: "+otherCloud)
	}
	if g.Stream.Watermark != nil {
		g.checkWatermark()
	}
	if p.ClosesGroups() && p.Aggregate.Period.Unit != nil {
		g.refuse("query", "Spark cannot close local days or other calendar units in append mode; "+
			"group by window(…), or set output_mode: update")
	}
	if g.Output.Sink.Type == "kafka" {
		g.refuse("sink.type", "Spark cannot write a kafka sink exactly once; write to delta, postgres or mysql")
	}
	isOutsideKey := func(name string) bool { return !slices.Contains(g.Key, name) }
	if len(g.Key) > 0 && p.Aggregate == nil && slices.ContainsFunc(g.Stream.Dedupe, isOutsideKey) {
		g.refuse("sink.key", "Spark's dedupe loses the order of records, so the later row of a sink key cannot win; "+
			"remove dedupe or the key")
	}
	metadata := g.metadata("")
	if len(metadata) > 0 && starInValue.MatchString(g.Output.Query) {
		g.refuse("query", "on Spark, a * in DISTINCT or in a call would also take in %s; name the columns", metadata[0])
	}
	for name, lookup := range g.Job.Lookups {
		if lookup.Type == "files" && lookup.Refresh != nil {
			g.refuse("lookups."+name+".refresh",
				"Spark cannot refresh a files lookup; keep it in a Delta table, or remove refresh")
		}
	}
}

func (g *generator) checkWatermark() {
	w, p := g.Stream.Watermark, g.Plan
	if w.IdleTimeout != nil {
		g.refuse("watermark.idle_timeout", "Spark has no idle_timeout: only rows move its watermark; remove the key")
	}
	if w.EmitAfter == "" {
		return
	}
	_, _, err := p.OverlapColumn()
	switch {
	case err != nil:
		g.refuse("watermark.emit_after", "on Spark, emit_after cannot work: %v; select window.start", err)
	case !p.ClosesGroups() || p.CheckRebuild() != nil:
		g.refuse("watermark.emit_after", "on Spark, emit_after works only for windows that the watermark closes, "+
			"without dedupe or sessions; remove it")
	}
}

// checkSource refuses the keys of the source, or of a lookup, that Spark's readers have no option for.
func (r *reading) checkSource() {
	refuseIf := func(isBroken bool, key, why string) {
		if isBroken {
			r.refuse(r.section+"."+key, "Spark cannot honour %s: %s", r.place(r.section+"."+key), why)
		}
	}
	refuseIf(r.Type == "rate" || r.Type == "socket",
		"type", "a "+r.Type+" source is for trying things out; use kafka, files or delta")
	refuseIf(slices.Contains([]string{"avro", "protobuf", "binary"}, r.Format),
		"format", "it reads json, csv, parquet and text; land "+r.Format+" in a Delta table with ingest first")
	refuseIf(isOtherCloud(r.Path), "path", otherCloud)
	refuseIf(r.SchemaRegistry != nil, "schema_registry", "it has no client for a schema registry")
	refuseIf(r.Format != "csv" && r.Encoding != "" && !strings.EqualFold(r.Encoding, "utf-8"),
		"encoding", "it reads "+r.Format+" only as UTF-8")

	refuseIf(r.DecimalSeparator == ",",
		"decimal_separator", "it reads only a decimal point; declare the column STRING, and convert it in the query")
	refuseIf(r.Quote != nil && *r.Quote != `"`, "quote", "it is given only the usual quotes")
	refuseIf(r.Comment != "", "comment", "it takes no header from a comment")
	refuseIf(r.ShortRows == "fill", "short_rows", "it takes a short row for a malformed one")
	refuseIf(r.BlankRows != "", "blank_rows", "it has its own rule for blank rows")
	refuseIf(r.TotalRows == "skip", "total_rows", "it cannot find a row of totals; filter it out with WHERE")

	refuseIf(r.OnDamagedFile == "reject", "on_damaged_file", "it has no rejects table to put a file in")
	refuseIf(len(r.Folders) > 0, "folders", "it reads all of path; narrow that instead")
	refuseIf(r.Type == "files" && r.Start != "" && r.Start != "earliest", "start", "it reads every file")
	for _, own := range r.Stream.Own {
		refuseIf(r.Type == "files" && sparkWouldList(r.Path, own),
			"path", "it would read the job's own table or file "+own+", which lies under it; move that")
	}

	zone := r.Job.Timezone.String()
	refuseIf(r.PartitionTimezone != nil && r.PartitionTimezone.String() != zone,
		"partition_timezone", "it reads partition times in the job's timezone, which is "+zone)
	if r.SASL != nil {
		refuseIf(r.SASL.Mechanism == "aws_msk_iam" || r.SASL.Mechanism == "oauthbearer",
			"sasl.mechanism", "it cannot log in with "+r.SASL.Mechanism+"; use plain, scram-sha-256 or scram-sha-512")
	}
}

// sparkWouldList reports whether a place lies under a path, which may have wildcards, and has no name that hides it.
func sparkWouldList(pattern, place string) bool {
	wanted, names := strings.Split(strings.TrimSuffix(pattern, "/"), "/"), strings.Split(place, "/")
	if len(names) < len(wanted) {
		return false
	}
	for i, glob := range wanted {
		matches, _ := path.Match(glob, names[i]) // A name that is no valid glob stands for itself.
		if !matches && glob != names[i] {
			return false
		}
	}
	isHidden := func(name string) bool {
		return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
	}
	return !slices.ContainsFunc(names[len(wanted):], isHidden)
}
