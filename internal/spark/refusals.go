package spark

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

func (g *generator) refuse(key, format string, args ...any) {
	err := g.Job.Blame(key, failure.Permanentf(format, args...))
	if !slices.ContainsFunc(g.refusals, func(other error) bool { return other.Error() == err.Error() }) {
		g.refusals = append(g.refusals, err)
	}
}

var (
	starInList  = regexp.MustCompile(`(?i)(select|,|\.)\s*\*`)
	starInValue = regexp.MustCompile(
		`(?i)(\bdistinct|\b(struct|array|hash|xxhash64|concat|coalesce)\s*\()\s*(\w+\.)?\*`)
)

const remedy = "; run this job without --engine spark"

// checkJob refuses what only our engine runs, in all but the outputs.
func (g *generator) checkJob() {
	j := g.Job
	if len(j.Extensions.Functions)+len(j.Extensions.Aggregates) > 0 {
		g.refuse("name", "Spark's program cannot call what a Go program adds"+remedy)
	}
	if isOtherCloud(j.Checkpoint) && j.Written("checkpoint") != nil {
		g.refuse("checkpoint", "Spark cannot keep its checkpoint there: "+otherCloud)
	}
	for _, key := range j.KeysWithVariables() {
		if slices.ContainsFunc(j.Written(key), isFromFile) {
			g.refuse(key, "Spark's program reads no secret from a file; take %s from an environment variable", key)
		}
	}
	for _, s := range j.Sources {
		if s.IsLookup {
			g.refuse(s.Key+".changes", "Spark cannot follow the changes of a lookup; mirror it into a Delta table")
		}
		g.checkTiming(s.Timing, slices.Concat(g.Tables[s.Name].Data, g.Tables[s.Name].Metadata))
	}
	for _, view := range j.Views {
		g.checkTiming(view.Timing, nil)
	}
	for name, lookup := range j.Lookups {
		if lookup.Type == "files" && lookup.Refresh != nil {
			g.refuse("lookups."+name+".refresh",
				"Spark cannot refresh a files lookup; keep it in a Delta table, or remove refresh")
		}
	}
}

var plainName = regexp.MustCompile(`^\w+$`)

// checkTiming takes the columns of a source, and none for a view.
func (g *generator) checkTiming(t spec.Timing, columns []schema.Field) {
	if t.Watermark == nil {
		return
	}
	if t.Watermark.IdleTimeout != nil {
		g.refuse(t.WatermarkKey+".idle_timeout",
			"Spark has no idle_timeout: only rows move its watermark; remove the key")
	}
	for _, entry := range t.Dedupe {
		if !plainName.MatchString(entry) && schema.Index(columns, entry) < 0 {
			g.refuse(t.DedupeKey, "Spark's dedupe takes only columns, and %s is an expression"+remedy, entry)
		}
	}
	if t.Watermark.EmitAfter == "" {
		return
	}
	key, p := t.WatermarkKey+".emit_after", g.Queries[0].Plan
	switch _, _, err := p.OverlapColumn(); {
	case !g.IsPlain() || !p.ClosesGroups() || p.CheckRebuild() != nil:
		g.refuse(key, "on Spark, emit_after works only for one output of windows that the watermark closes, "+
			"without dedupe or sessions; remove it")
	case err != nil:
		g.refuse(key, "on Spark, emit_after cannot work: %v; select window.start", err)
	}
}

func isFromFile(p job.Part) bool { return strings.HasPrefix(p.Variable, "file:") }

const otherCloud = "its program is given only the connector for S3"

func isOtherCloud(path string) bool { return storage.IsCloud(path) && !storage.IsS3(path) }

// checkSteps refuses a query that Structured Streaming has no steps for, and a sink that it cannot write.
func (q *querying) checkSteps() {
	q.checkSink()
	hasChanges := func(s *job.Source) bool { return s.Changes != nil && !s.IsLookup }
	if at := slices.IndexFunc(q.sources(), hasChanges); at >= 0 {
		q.checkMirror(q.sources()[at])
		return
	}
	for _, node := range q.Plan.Stateful {
		if why := q.whyNot(node); why != "" {
			q.refuse(q.Output.QueryKey, "%s", why)
			return
		}
	}
	if q.Plan.SelectsBySessionBounds() {
		q.refuse(q.Output.QueryKey, "Spark would test the bounds of each record's own session_window, before "+
			"sessions merge, and so lose records; filter the table afterwards, or run this job without --engine spark")
	}
	if q.Plan.Deletes {
		q.refuse(q.Output.QueryKey, rowsCanLeave)
	}
	for _, s := range q.sources() {
		isOutsideKey := func(name string) bool { return !slices.Contains(q.Key, name) }
		if len(q.Key) > 0 && q.Plan.Aggregate == nil && slices.ContainsFunc(s.Dedupe, isOutsideKey) {
			q.refuse(q.sinkKey("key"), "Spark's dedupe loses the order of records, so the later row of a sink key "+
				"cannot win; remove dedupe or the key")
		}
		if metadata := q.metadata(s.Name); len(metadata) > 0 && starInValue.MatchString(q.Output.Query) {
			q.refuse(q.Output.QueryKey,
				"on Spark, a * in DISTINCT or in a call would also take in %s; name the columns",
				metadata[0])
		}
	}
}

const rowsCanLeave = "rows can leave this query's answer, and Spark would leave them in the sink" + remedy

// whyNot returns nothing for a stateful step that Spark has too.
func (q *querying) whyNot(node *plan.Node) string {
	switch step := node.Step.(type) {
	case *plan.Over:
		return "Spark runs no window function over a stream" + remedy
	case *plan.Process:
		return "Spark's program cannot call what a Go program adds" + remedy
	case *plan.StreamJoin:
		switch {
		case step.Kind == sql.AntiJoin:
			return "Spark has no anti join of streams, and no NOT EXISTS; use LEFT JOIN, and keep the rows " +
				"without a match"
		case q.Output.Mode != spec.Append:
			return "Spark joins streams only in append mode" + remedy
		case len(q.Key) > 0:
			return "Spark's join loses the order of records, so the later row of a sink key cannot win; remove the key"
		}
	case *plan.Aggregate:
		if node.Kind() != plan.KindAggregate {
			return "Spark aggregates the result of an aggregate only in append mode" + remedy
		} else if step.Closes() && step.Period.Unit != nil {
			return "Spark cannot close local days or other calendar units in append mode; " +
				"group by window(…), or set output_mode: update"
		}
	}
	return ""
}

func (q *querying) checkSink() {
	switch s := q.Output.Sink; {
	case s.Type == "kafka":
		q.refuse(q.sinkKey("type"), "Spark cannot write a kafka sink exactly once; write to delta, postgres or mysql")
	case s.Type == "files" || s.Function != "":
		q.refuse(q.sinkKey("type"), "Spark's program has no %s sink"+remedy, s.Type)
	case isOtherCloud(s.Path):
		q.refuse(q.sinkKey("path"), "Spark cannot write there: "+otherCloud)
	}
}

// checkSource refuses the keys of the source, or of a lookup, that Spark's readers have no option for.
func (r *reading) checkSource() {
	refuseIf := func(isBroken bool, key, why string) {
		if isBroken {
			r.refuse(r.section+"."+key, "Spark cannot honour %s: %s", r.section+"."+key, why)
		}
	}
	refuseIf(r.Type == "rate" || r.Type == "socket",
		"type", "a "+r.Type+" source is for trying things out; use kafka, files or delta")
	refuseIf(r.Function != "", "type", "it cannot call what a Go program adds")
	refuseIf(r.Format == "binary" || r.Format == "protobuf" && r.Type == "files",
		"format", "it has no such reader; land "+r.Format+" in a Delta table with ingest first")
	refuseIf(isOtherCloud(r.Path), "path", otherCloud)
	refuseIf(r.SchemaRegistry != nil && r.Format == "protobuf", "schema_registry",
		"it cannot compile a registry's Protobuf; land it in a Delta table with ingest first")
	refuseIf(r.SchemaRegistry != nil && r.Format == "avro" && r.TopicPattern != "", "topic_pattern",
		"it asks the registry only for the subjects of topics; name them")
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
	for _, own := range r.Own {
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
	wanted := strings.Split(strings.TrimSuffix(pattern, "/"), "/")
	names := strings.Split(place, "/")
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
