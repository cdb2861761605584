package spark

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/schema"
)

// Query is a job that has been planned.
type Query struct {
	Job *job.Job
	// Stream and Output are the job's only ones.
	Stream *job.Source
	Output *job.Output
	Plan   *plan.Plan
	// Tables holds the columns of each lookup, and those of the source under "".
	Tables map[string]plan.Table
	// Key names the columns by which an output row replaces another.
	Key []string
	// EmitAfter is watermark.emit_after in microseconds, if the job has one.
	EmitAfter int64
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
	Query
	Program
	refusals []error
	// live holds the keys whose variables the program expands when it runs.
	live map[string]bool
	// connectors names the formats that need a jar, and buckets holds the settings of each place that may be on S3.
	connectors map[string]bool
	buckets    []code
}

// Generate writes a job's program. Its error is permanent, and names each key that Spark cannot honour.
func Generate(q Query) (*Program, error) {
	g := &generator{Query: q, live: map[string]bool{}, connectors: map[string]bool{}}
	g.checkShape()
	if len(g.refusals) > 0 {
		return nil, job.Combine(g.refusals)
	}
	g.checkJob()
	readers, build := g.readers(), g.build()
	if len(g.refusals) > 0 {
		return nil, job.Combine(g.refusals)
	}
	sinkSettings, sinkParts := g.sink()
	body := []string{g.settings(sinkSettings), strings.Join(readers, "\n\n\n"), build}
	for _, name := range append(sinkParts, "run") {
		body = append(body, part(name))
	}
	text := strings.Join(body, "\n\n\n")
	text = strings.Join(slices.Concat([]string{part("base")}, helpersFor(text), []string{text}), "\n\n\n")
	g.noteDifferences()
	g.Text = g.header() + "\n" + importsFor(text) + "\n\n" + text + "\n"
	return &g.Program, nil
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
	"kafka": "org.apache.spark:spark-sql-kafka-0-10_2.13:VERSION",
}

func (g *generator) settings(sink body) string {
	j := g.Job
	var lines body
	lines.add("NAME = %s", g.text("name"))
	lines.add("FOLDER = %s", literal(j.Folder()))
	lines.add("QUERY = %s", g.query())
	lines.add("OUTPUT_MODE = %s", literal(string(g.Output.Mode)))
	var columns, connectors, startup, session dict
	for _, column := range g.Plan.Columns {
		columns.set(column.Name, literal(typeName(column.Type)))
	}
	lines.add("COLUMNS = %s", columns.at(0))
	lines.add("TRIGGER = %s", g.trigger())
	lines = append(lines, sink...)
	lines.add("CHECKPOINT = %s", g.checkpoint())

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
	if g.Output.Sink.Type == "delta" {
		session.set("spark.sql.parquet.compression.codec", g.text("sink.compression"))
		session.set("spark.databricks.delta.skipRecordingEmptyCommits", `"false"`)
		session.set("spark.databricks.delta.autoCompact.enabled", literal(fmt.Sprint(g.Output.Sink.AutoCompact)))
	}
	lines.add("CONNECTORS: dict[str, str] = %s", connectors.at(0))
	lines.add("STARTUP: dict[str, str] = %s", startup.at(0))
	lines.add("SETTINGS = %s", append(session, g.buckets...).at(0))
	return string(join(lines, "\n"))
}

func (g *generator) query() code { return cmp.Or(g.text("query"), literal(g.Output.Query)) }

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
		return `TABLE + "/_checkpoints/" + urllib.parse.quote(NAME, safe="$&+:=@")`
	}
	return g.location("checkpoint", g.Job.Checkpoint, "")
}

func (g *generator) build() string {
	j := g.Job
	var b body
	for i, name := range slices.Sorted(maps.Keys(j.Lookups)) {
		b.add("read_lookup_%s(spark).createOrReplaceTempView(%s)", number(i+1), literal(quoted(name)))
	}
	b.add("events = read_source(spark, tenure)")
	closes := g.Plan.ClosesGroups() && g.Plan.CheckRebuild() == nil
	if w := g.Stream.Watermark; w != nil {
		if w.Expression != "" {
			b.add("events = events.withColumn(%s, F.expr(%s))", literal(w.Column), g.text("watermark.expression"))
		}
		b.add("time = F.col(%s)", literal(quoted(w.Column)))
		b.add("events = events.where(time <= F.current_timestamp() + F.lit(%s).cast(\"interval\"))",
			g.duration("watermark.max_future", *w.MaxFuture))
		b.add("events = events.withWatermark(%s, %s)",
			literal(quoted(w.Column)), g.duration("watermark.delay", *w.Delay))
	}
	if len(g.Stream.Dedupe) > 0 {
		b.add("events = events.dropDuplicatesWithinWatermark(%s)", enclosed("[", literals(g.Stream.Dedupe), "]", 1))
	}
	if closes {
		b.add("# The groups before this time are closed, and in the sink already.")
		if g.Stream.Watermark.EmitAfter == "" {
			b.add("open_from = tenure.open_from")
		} else {
			b.add("open_from = %s if tenure.open_from is None else max(%[1]s, tenure.open_from)",
				number(g.Plan.OpenFrom(g.EmitAfter)))
		}
		b.add("if open_from is not None:\n        events = events.where(F.unix_micros(time) >= open_from)")
	}
	b.add("events.createOrReplaceTempView(%s)", literal(quoted(g.Stream.Name)))
	if len(g.metadata("")) > 0 && starInList.MatchString(g.Output.Query) {
		b.add("result = spark.sql(QUERY).select(*map(quoted, COLUMNS))  # A * leaves out the record's metadata.")
	} else {
		b.add("result = spark.sql(QUERY).toDF(*COLUMNS)")
	}
	column, lead, _ := g.Plan.OverlapColumn()
	if closes && column != nil {
		b.add("if open_from is not None:\n        result = result.where(F.unix_micros(F.col(%s)) >= open_from + %s)",
			literal(dotted(column...)), number(lead))
	}
	b.add("return result")
	return b.under("build(spark: SparkSession, tenure: Tenure) -> DataFrame")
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
