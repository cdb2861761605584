package spark

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spec"
)

// A mirror streams its source's changes, of which Spark's state lets through only the newest of each key. The query
// runs over each batch of those, and the keys that it gives no row are deleted.

// addChanges ends a mirror's build function.
func (q *querying) addChanges(b *body, s *job.Source) {
	section := s.Key + ".changes."
	sequence := q.text(section + "sequence_by")
	deletes := cmp.Or(q.text(section+"delete_when"), `"false"`)
	if s.Changes.Format == spec.DeltaChanges {
		sequence = `"struct(_commit_version, _change_type <> 'delete')"`
		deletes = `"_change_type = 'delete'"`
		b.add(`events = events.where("_change_type <> 'update_preimage'")`)
	}
	b.add("key = [F.col(quoted(name)) for name in %s]", enclosed("[", literals(s.Changes.Key), "]", 1))
	b.add("events = events.withColumn(DELETED, F.expr(%s).eqNullSafe(True))", deletes)
	b.add("for needed in [*key, F.expr(%s)]:", cmp.Or(sequence, `"0"`))
	b.add(`    refusal = F.raise_error("a change without its key or its sequence cannot be applied")`)
	b.add("    events = events.where(F.when(needed.isNull(), refusal).otherwise(True))")
	if sequence != "" {
		b.add(`newest = F.max_by(F.struct("*"), F.expr(%s)).alias("_ingest_row")`, sequence)
		b.add(`events = events.groupBy(*key).agg(newest).select("_ingest_row.*")`)
	}
	b.add("mirror_%s(spark.createDataFrame([], events.schema)).count()  # It checks the query.", q.number)
	b.add("return events")
}

func (q *querying) defineMirror(s *job.Source) {
	var b body
	b.add("changes = last_of_each_key(batch, %s)", enclosed("[", literals(s.Changes.Key), "]", 1))
	hidden := "DELETED"
	if s.Changes.Format == spec.DeltaChanges {
		hidden += `, "_change_type", "_commit_version", "_commit_timestamp"`
	}
	b.add("changes.where(~F.col(DELETED)).drop(%s).createOrReplaceTempView(%s)", code(hidden), literal(quoted(s.Name)))
	var keys []string
	for i, key := range sweepOf(q.Plan).Keys {
		keys = append(keys, key.String()+" AS "+quoted(q.Key[i]))
	}
	b.add("changed = changes.selectExpr%s", enclosed("(", literals(keys), ")", 1))
	b.add("return with_deletes(query_%s(batch.sparkSession), changed)", q.number)
	q.define(codef("mirror_%s(batch: DataFrame) -> DataFrame", q.number), b)
}

// sweepOf returns the step that passes upserts straight to the sink, or nil.
func sweepOf(p *plan.Plan) *plan.Sweep {
	for node := range p.Root.All() {
		if sweep, isSweep := node.Step.(*plan.Sweep); isSweep {
			return sweep
		}
	}
	return nil
}

func (q *querying) checkMirror(s *job.Source) {
	sweep := sweepOf(q.Plan)
	isComputed := func(key *expr.Node) bool {
		_, isColumn := key.ColumnID()
		return !isColumn
	}
	switch {
	case s.Changes.Format == spec.DebeziumChanges:
		q.refuse(s.Key+".changes.format", "Spark has no reader of Debezium's events; mirror them into a Delta table "+
			"with ingest, and give Spark that table's changes")
	case q.Output.Sink.History:
		q.refuse(q.sinkKey("history"), "Spark's program keeps no history"+remedy)
	case sweep == nil || slices.ContainsFunc(sweep.Keys, isComputed) || len(q.Plan.Stateful) > 1:
		q.refuse(q.Output.QueryKey, "on Spark, a query over changes only selects and filters, into a table whose key "+
			"is the source's"+remedy)
	}
}
