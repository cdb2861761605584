package stream

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spark"
	"lakehouse.example/ingest/sinks"
)

// takeBack returns nil if Spark is not the sink's writer. Otherwise it takes the job from Spark, and returns errStale.
func (s *session) takeBack(ctx context.Context) (err error) {
	if s.last.exists() && s.last.Spark == nil {
		return nil
	}
	h := s.newHandover(s.checkpoint, s.publisher.output, s.mode)
	if err := h.look(ctx); err != nil {
		return err
	}
	if h.tenure == nil && !h.last.isWithSpark() {
		return nil
	}
	// A job that cannot come back must not be stopped.
	if h.tenure != nil {
		if _, err := h.planBack(ctx); err != nil {
			return err
		}
	}
	if s.run.lease == nil {
		if s.run.lease, err = s.checkpoint.BeginRun(ctx); err != nil {
			return s.job.Blame(checkpointKey(s.job), err)
		}
	}
	h.lease = s.run.lease
	if err := h.settle(ctx); err != nil {
		return err
	}
	if h.tenure == nil {
		return errStale
	}
	b, err := h.planBack(ctx)
	if err != nil {
		return err
	}
	if err := h.conclude(ctx, b); err != nil {
		return h.staleIfOvertaken(ctx, err)
	}
	s.log.Info("took the job back from Spark", "batch", b.ID, "reads_from", string(sparkOffset(b.End)))
	return errStale
}

// planBack returns the batch that takes the job from Spark as of the sink's mark.
func (h *handover) planBack(ctx context.Context) (*batch, error) {
	position, closed := h.last.Reread.From, h.last.closed()
	written := h.found.Batch - h.tenure.FirstMark
	if written >= 0 {
		if err := h.checkMovable(); err != nil {
			return nil, failure.Permanentf("the job has run on Spark, and cannot be handed back: %w. "+
				"Run it with --engine spark, or start it anew with ingest reset", err)
		}
		var err error
		if position, closed, err = h.rereadOfSpark(ctx, written); err != nil {
			return nil, err
		}
	}
	if position != nil {
		var err error
		if position, err = h.resolve(ctx, record{End: position}, "ingest's own engine"); err != nil {
			return nil, err
		}
	}
	b := h.begin(position, closed)
	b.Spark, b.Reset = h.tenure, written < 0 && h.last.Reset
	return b, nil
}

// rereadOfSpark returns where the groups begin that Spark's batch left open, and the watermark that it ran with.
func (h *handover) rereadOfSpark(ctx context.Context, id int64) (position json.RawMessage, closed int64, err error) {
	saved, err := h.sparkCheckpoint(ctx)
	if err != nil {
		return nil, 0, err
	}
	planned, err := saved.Planned(ctx)
	if err != nil {
		return nil, 0, err
	}
	if !slices.Contains(planned, id) {
		return nil, 0, h.disagreement(fmt.Errorf("the sink holds Spark's batch %d, which its checkpoint %s lacks", id, saved))
	}
	if newest := slices.Max(planned); newest > id+1 {
		if mark, _, err := h.output.Inspect(ctx, h.receipt); err == nil && mark != h.found {
			return nil, 0, errStale
		}
		return nil, 0, h.disagreement(fmt.Errorf("the sink holds Spark's batch %d, but its checkpoint %s is at batch %d", id, saved, newest))
	}
	last, err := saved.Batch(ctx, id)
	if err != nil {
		return nil, 0, err
	}
	closed = max(last.Watermark, h.last.closed())
	if h.plan.Aggregate == nil {
		return kafkaPosition(last.End), closed, nil
	}
	position, err = h.searchSpark(ctx, saved, planned[:slices.Index(planned, id)], last, h.plan.OpenFrom(closed))
	return position, closed, err
}

// searchSpark goes back through the batches before later, to one whose records are all before openFrom.
func (h *handover) searchSpark(ctx context.Context, saved spark.Checkpoint, ids []int64, later spark.Batch, openFrom int64) (json.RawMessage, error) {
	for _, id := range slices.Backward(ids) {
		if openFrom == operator.Beginning {
			break
		}
		earlier, err := saved.Batch(ctx, id)
		if err != nil {
			return nil, err
		}
		if h.latestBefore(later.Watermark) < openFrom {
			return kafkaPosition(earlier.End), nil
		}
		later = earlier
	}
	if from := h.last.Reread.From; from != nil {
		return from, nil
	}
	offsets, err := saved.FirstOffsets(ctx)
	return kafkaPosition(offsets), err
}

// latestBefore bounds the event times of the batches before one that Spark ran with the given watermark.
func (h *handover) latestBefore(watermark int64) int64 {
	const cutToMillis = 999
	return watermark + max(h.tenure.Delay, h.delay()) + cutToMillis
}

// kafkaPosition undoes sparkOffset.
func kafkaPosition(offsets json.RawMessage) json.RawMessage {
	return fmt.Appendf(nil, `{"offsets":%s}`, offsets)
}

// rebuilds reports whether the batch after r reads again what Spark had in its state.
func (r *record) rebuilds(p *plan.Plan) bool { return r.Spark != nil && !r.Reset && p.Aggregate != nil }

// withheld returns the watermark up to which the batch after r must not write groups, because Spark has.
func (r *record) withheld(p *plan.Plan) int64 {
	if !r.rebuilds(p) || !p.ClosesGroups() {
		return operator.Beginning
	}
	return r.closed()
}

// isWrittenBySpark reports whether the sink's mark is Spark's.
func (p *publisher) isWrittenBySpark(ctx context.Context, last *decided) bool {
	mark, _, err := p.output.Inspect(ctx, last.Output.Receipt)
	return err == nil && tenureAt(last, mark) != nil
}

// checkCurrentIsKnown fails if Spark has read on from the position that the checkpoint has.
func checkCurrentIsKnown(last *decided, found sinks.Mark) error {
	if last.Spark.owns(found) && (found != last.outputMark() || last.End == nil) {
		return failure.Permanentf("--start current needs the position of Spark's last batch, which the checkpoint lacks. " +
			"For a kafka source, let ingest run --engine spark write one more batch; otherwise choose earliest or latest")
	}
	return nil
}
