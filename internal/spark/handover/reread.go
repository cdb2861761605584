package handover

import (
	"context"
	"encoding/json"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/sinks"
)

// RereadAfter returns the Reread of a batch whose record is otherwise complete. start is where its range
// began. Only a Kafka job with an aggregate needs one.
func RereadAfter(p *pipeline.Pipeline, last, next *record.Record, start json.RawMessage) record.Reread {
	own := p.Outputs[0].Plan
	if own.Aggregate == nil || checkMovable(p) != nil {
		return record.Reread{}
	}
	before := last.Reread
	if last.Outputs[0].IsFresh {
		before = record.Reread{From: start}
	}
	clock := &next.Outputs[0].Clock
	return before.After(next.Sources[0].End, latestOf(next), own.OpenFrom(clock.Watermark))
}

func latestOf(r *record.Record) int64 {
	return r.Outputs[0].Clock.Input(record.SourceClock(r.Sources[0].ID)).Latest
}

// Rebuilds reports whether the batch after r reads again what Spark had in its state.
func Rebuilds(r *record.Record, p *plan.Plan) bool {
	return r.Spark != nil && !r.Reset && p.Aggregate != nil
}

// Withheld returns the watermark up to which the batch after r must not write groups, because Spark has.
func Withheld(r *record.Record, p *plan.Plan) int64 {
	if !Rebuilds(r, p) || !p.ClosesGroups() {
		return state.Beginning
	}
	return closedBy(r)
}

// IsWrittenBySpark reports whether the mark of an output's sink is Spark's.
func IsWrittenBySpark(ctx context.Context, t *publish.Target, last *record.Decided) bool {
	mark, _, err := t.Sink.Inspect(ctx, last.Outputs[t.Output.Index].Delivery.Receipt)
	isOfPipeline := last.IsWithSpark() && len(last.Outputs) > 1 && mark.Generation == last.Generation
	return err == nil && (isOfPipeline || sparkAt(last, mark) != nil)
}

// CheckCurrentIsKnown fails if Spark has read on from the position that the checkpoint has.
func CheckCurrentIsKnown(last *record.Record, found sinks.Mark) error {
	isPastIt := last.Spark.Owns(found) && (found != last.Outputs[0].Delivery.Final() || last.Sources[0].End == nil)
	if isPastIt || last.Spark != nil && len(last.Outputs) > 1 {
		return failure.Permanentf("--start current needs the position of Spark's last batch, " +
			"which the checkpoint lacks. For a kafka source, let ingest run --engine spark write one more batch; " +
			"otherwise choose earliest or latest")
	}
	return nil
}
