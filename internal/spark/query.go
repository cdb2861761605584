package spark

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// querying writes all that one output has to itself.
type querying struct {
	*generator
	Query
	// number ends the names of its functions.
	number code
}

func (q *querying) sources() (sources []*job.Source) {
	for _, s := range q.Job.Sources {
		if slices.Contains(q.Plan.Sources(), s.Name) {
			sources = append(sources, s)
		}
	}
	return sources
}

// views returns those that the query reads, each after the ones that it reads itself.
func (q *querying) views() (views []*job.View) {
	for _, name := range q.Plan.Views {
		views = append(views,
			q.Job.Views[slices.IndexFunc(q.Job.Views, func(v *job.View) bool { return v.Name == name })])
	}
	return views
}

// changing returns the source that a mirror follows, or nil.
func (q *querying) changing() *job.Source {
	if sources := q.sources(); len(sources) == 1 && sources[0].Changes != nil {
		return sources[0]
	}
	return nil
}

func (g *generator) sqlOf(s job.SQL) code { return cmp.Or(g.text(s.QueryKey), literal(s.Query)) }

// output defines the functions of an output, and returns its entry in OUTPUTS.
func (q *querying) output(ctx context.Context) code {
	var columns, settings dict
	for _, column := range q.Plan.Columns {
		columns.set(column.Name, literal(typeName(column.Type)))
	}
	if sink := q.Output.Sink; sink.Type == "delta" {
		settings.set("spark.sql.parquet.compression.codec", q.text(q.sinkKey("compression")))
		settings.set("spark.databricks.delta.skipRecordingEmptyCommits", `"false"`)
		settings.set("spark.databricks.delta.autoCompact.enabled", literal(fmt.Sprint(sink.AutoCompact)))
	}
	folder, key := "/outputs/"+url.PathEscape(q.Output.Name), q.Key
	if q.IsPlain() {
		folder = ""
	}
	if q.Output.Mode == spec.Complete {
		key = nil
	}
	fields := []code{
		"name=" + literal(q.Output.Name), "folder=" + literal(folder), "mode=" + literal(string(q.Output.Mode)),
		"columns=" + columns.at(2), "key=" + enclosed("[", literals(key), "]", 2), "settings=" + settings.at(2),
		"sink=" + q.sink(), "build=build_" + q.number,
	}
	q.defineQuery()
	q.defineBuild(ctx)
	if q.changing() != nil {
		fields = append(fields, "mirror=mirror_"+q.number)
		q.defineMirror(q.changing())
	} else if !q.Plan.IsSimple() {
		fields = append(fields, "needs_trial=True")
	}
	return enclosed("Output(", fields, ")", 1)
}

// defineQuery writes the function that answers the query, once its sources are views.
func (q *querying) defineQuery() {
	var b body
	for _, view := range q.views() {
		b.add("events = spark.sql(%s)", q.sqlOf(view.SQL))
		q.addTiming(&b, view.Timing)
		b.add("events.createOrReplaceTempView(%s)", literal(quoted(view.Name)))
	}
	b.add("result = spark.sql(%s)", q.sqlOf(q.Output.SQL))
	names := schema.Names(q.Plan.Columns)
	if q.readsMetadata() && starInList.MatchString(q.Output.Query) {
		b.add("# A * leaves out the record's metadata.")
		b.add("return result.select(*map(quoted, %s))", enclosed("[", literals(names), "]", 1))
	} else {
		b.add("return result.toDF%s", enclosed("(", literals(names), ")", 1))
	}
	q.define(codef("query_%s(spark: SparkSession) -> DataFrame", q.number), b)
}

func (q *querying) readsMetadata() bool {
	return slices.ContainsFunc(q.sources(), func(s *job.Source) bool { return len(q.metadata(s.Name)) > 0 })
}

func (q *querying) defineBuild(ctx context.Context) {
	var b body
	b.add("define_tables(spark)")
	closes := q.IsPlain() && q.Plan.ClosesGroups() && q.Plan.CheckRebuild() == nil
	for _, s := range q.sources() {
		b.add("events = %s(spark, handover)", q.defineSource(ctx, s))
		q.addTiming(&b, s.Timing)
		if closes {
			q.skipClosed(&b, s.Watermark)
		}
		if s.Changes == nil {
			b.add("events.createOrReplaceTempView(%s)", literal(quoted(s.Name)))
		}
	}
	column, lead, _ := q.Plan.OverlapColumn()
	switch {
	case q.changing() != nil:
		q.addChanges(&b, q.changing())
	case closes && column != nil:
		b.add("result = query_%s(spark)", q.number)
		b.add("if open_from is not None:\n        result = result.where(F.unix_micros(F.col(%s)) >= open_from + %s)",
			literal(dotted(column...)), number(lead))
		b.add("return result")
	default:
		b.add("return query_%s(spark)", q.number)
	}
	q.define(codef("build_%s(spark: SparkSession, handover: Handover) -> DataFrame", q.number), b)
}

func (g *generator) addTiming(b *body, t spec.Timing) {
	if w, key := t.Watermark, t.WatermarkKey+"."; w != nil {
		if w.Expression != "" {
			b.add("events = events.withColumn(%s, F.expr(%s))", literal(w.Column), g.text(key+"expression"))
		}
		b.add("moment = F.col(%s)", literal(quoted(w.Column)))
		b.add(`events = events.where(moment <= F.current_timestamp() + F.lit(%s).cast("interval"))`,
			g.duration(key+"max_future", *w.MaxFuture))
		b.add("events = events.withWatermark(%s, %s)", literal(quoted(w.Column)), g.duration(key+"delay", *w.Delay))
	}
	if len(t.Dedupe) > 0 {
		b.add("events = events.dropDuplicatesWithinWatermark(%s)", enclosed("[", literals(t.Dedupe), "]", 1))
	}
}

func (q *querying) skipClosed(b *body, w *spec.Watermark) {
	b.add("# The groups before this time are closed, and in the sink already.")
	if w.EmitAfter == "" {
		b.add("open_from = handover.open_from")
	} else {
		b.add("open_from = %s if handover.open_from is None else max(%[1]s, handover.open_from)",
			number(q.Plan.OpenFrom(q.EmitAfter)))
	}
	b.add("if open_from is not None:\n        events = events.where(F.unix_micros(moment) >= open_from)")
}
