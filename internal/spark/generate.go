package spark

import (
	"context"
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/schema"
)

// Pipeline is a job that has been planned.
type Pipeline struct {
	Job *job.Job
	// Tables holds the columns of each source and lookup.
	Tables  map[string]plan.Table
	Queries []Query
}

// Query is one of its outputs.
type Query struct {
	Output *job.Output
	Plan   *plan.Plan
	// Key names the columns by which an output row replaces another.
	Key []string
	// EmitAfter is watermark.emit_after in microseconds, if the job has one.
	EmitAfter int64
}

// IsPlain reports whether the job is one stream into one sink, with no state but an aggregate's and a dedupe's.
func (p Pipeline) IsPlain() bool {
	return len(p.Job.Sources) == 1 && len(p.Queries) == 1 && p.Queries[0].Plan.IsSimple()
}

// Program is a job in PySpark.
type Program struct {
	Text string
	// Differences are what Spark will do otherwise than our engine.
	Differences []string
	// secrets are the job file's own, as NAME=value, which Text takes from the environment.
	secrets []string
}

type generator struct {
	Pipeline
	Program
	refusals []error
	// live holds the keys whose variables the program expands when it runs.
	live map[string]bool
	// connectors names the formats that need a jar, and buckets holds the settings of each place that may be on S3.
	connectors map[string]bool
	buckets    []code
	// sinkParts are the files in python/ that the sinks need, and functions those that are generated.
	sinkParts, functions []string
	readers              int
}

// Generate writes a job's program. Its error is permanent, and names each key that Spark cannot honour.
func Generate(ctx context.Context, p Pipeline) (*Program, error) {
	g := &generator{Pipeline: p, live: map[string]bool{}, connectors: map[string]bool{}}
	var queries []*querying
	for i, q := range p.Queries {
		queries = append(queries, &querying{generator: g, Query: q, number: number(i + 1)})
		queries[i].checkSteps()
	}
	g.checkJob()
	if len(g.refusals) > 0 {
		return nil, job.Combine(g.refusals)
	}
	g.defineTables(ctx)
	var outputs []code
	for _, q := range queries {
		outputs = append(outputs, q.output(ctx))
	}
	settings := g.settings()
	if len(g.refusals) > 0 {
		return nil, job.Combine(g.refusals)
	}
	var parts []string
	for _, name := range g.sinkParts {
		parts = append(parts, part(name))
	}
	listed := string(codef("OUTPUTS = %s", enclosed("[", outputs, "]", 0)))
	text := strings.Join(slices.Concat(parts, []string{settings}, g.functions, []string{listed, part("run")}), "\n\n\n")
	text = strings.Join(slices.Concat([]string{part("base")}, helpersFor(text), []string{text}), "\n\n\n")
	g.noteDifferences()
	g.Text = g.header() + "\n" + importsFor(text) + "\n\n" + text + "\n"
	return &g.Program, nil
}

// define adds a function to the program.
func (g *generator) define(signature code, statements body) {
	g.functions = append(g.functions, statements.under(string(signature)))
}

func (g *generator) header() string {
	const width = 116
	text := "\"\"\"An ingest job as a PySpark program. " +
		"Run it with spark-submit, or with python where SPARK_REMOTE is set.\"\"\"\n\n" +
		"# What differs from ingest's own engine:\n"
	for _, difference := range g.Differences {
		line := "# -"
		for word := range strings.FieldsSeq(difference) {
			if len(line)+len(word) > width {
				text, line = text+line+"\n", "#  "
			}
			line += " " + word
		}
		text += line + "\n"
	}
	return text
}

// body is the statements of a function.
type body []code

func (b *body) add(format string, args ...code) { *b = append(*b, codef(format, args...)) }

func (b body) under(signature string) string {
	return "def " + signature + ":\n    " + string(join(b, "\n    "))
}

var connectorPackages = map[string]string{
	"delta": "io.delta:delta-spark_4.1_2.13:4.4.1",
	"avro":  "org.apache.spark:spark-avro_2.13:VERSION",
	"kafka": "org.apache.spark:spark-sql-kafka-0-10_2.13:VERSION",
}

func (g *generator) settings() string {
	j := g.Job
	var lines body
	lines.add("NAME = %s", g.text("name"))
	lines.add("FOLDER = %s", literal(j.Folder()))
	lines.add("TRIGGER = %s", g.trigger())
	lines.add("CHECKPOINT = %s", g.checkpoint())

	var connectors, startup, session dict
	for _, name := range slices.Sorted(maps.Keys(g.connectors)) {
		connectors.set(name, literal(connectorPackages[name]))
	}
	if g.connectors["delta"] {
		startup.set("spark.sql.extensions", `"io.delta.sql.DeltaSparkSessionExtension"`)
		startup.set("spark.sql.catalog.spark_catalog", `"org.apache.spark.sql.delta.catalog.DeltaCatalog"`)
	}
	session.set("spark.sql.session.timeZone", literal(j.Timezone.String()))
	session.set("spark.sql.ansi.enabled", `"true"`)
	session.set("spark.sql.variable.substitute", `"false"`)
	session.set("spark.sql.streaming.fileStreamSink.ignoreMetadata", `"true"`)
	session.set("spark.sql.timeType.enabled", `"true"`)
	lines.add("CONNECTORS: dict[str, str] = %s", connectors.at(0))
	lines.add("STARTUP: dict[str, str] = %s", startup.at(0))
	lines.add("SETTINGS = %s", append(session, g.buckets...).at(0))
	return string(join(lines, "\n"))
}

func (g *generator) trigger() code {
	switch trigger := g.Job.Trigger; {
	case trigger.AvailableNow:
		return `"available_now"`
	case trigger.Once:
		return `"once"`
	case trigger.Continuous:
		g.refuse("trigger", "a job for Spark runs in batches; use a trigger such as 0s")
		return ""
	default:
		return g.duration("trigger", trigger.Interval)
	}
}

func (g *generator) checkpoint() code {
	if g.Job.Written("checkpoint") == nil {
		table := g.text(g.Job.Outputs[0].KeyOf("sink") + ".path")
		return codef(`location(%s) + "/_checkpoints/" + urllib.parse.quote(NAME, safe="$&+:=@")`, table)
	}
	return g.location("checkpoint", g.Job.Checkpoint, "")
}

func quoted(name string) string { return schema.QuoteName(name) }

func dotted(path ...string) string {
	names := make([]string, len(path))
	for i, name := range path {
		names[i] = quoted(name)
	}
	return strings.Join(names, ".")
}

// typeName gives STRING for the type of a bare NULL, which Delta cannot store.
func typeName(t schema.Type) string {
	if t.Kind == schema.Null {
		return "STRING"
	}
	return t.String()
}
