package handover

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spark"
)

// TakeBack returns nil if Spark is not the sink's writer. Otherwise it takes the job from Spark, and
// returns publish.ErrStale. It may give the publisher its lease.
func TakeBack(ctx context.Context, p *publish.Publisher, last *pipeline.Aligned) error {
	switch {
	case last.Spark == nil && (last.Exists() || !isPlain(p.Pipeline)):
		return nil
	case !isPlain(p.Pipeline) || len(last.Removed) > 0 || last.IsAdded[0] && last.Exists():
		return failure.Permanentf("the job has run on Spark, and only one source into one output, without joins or " +
			"changes, can be handed back. Leave it on Spark, or start it anew with ingest reset")
	}
	h := newHandover(p)
	// A look takes the sink's mark as it is, which the run must not.
	defer func(before publish.Target) { *h.target = before }(*h.target)
	if err := h.look(ctx); err != nil {
		return err
	}
	if h.spark == nil && !h.last.IsWithSpark() {
		return nil
	}
	// A job that cannot come back must not be stopped.
	if h.spark != nil {
		if _, err := h.planBack(ctx); err != nil {
			return err
		}
	}
	if err := h.TakeOver(ctx); err != nil {
		return err
	}
	if err := h.settle(ctx); err != nil {
		return err
	}
	if h.spark == nil {
		return publish.ErrStale
	}
	b, err := h.planBack(ctx)
	if err != nil {
		return err
	}
	if err := h.Conclude(ctx, b); err != nil {
		return h.staleIfOvertaken(ctx, err)
	}
	p.Pipeline.Log.Info("took the job back from Spark", "batch", b.ID,
		"reads_from", string(progress.SparkOffset(b.Sources[0].End)))
	return publish.ErrStale
}

// planBack returns the batch that takes the job from Spark as of the sink's mark.
func (h *handover) planBack(ctx context.Context) (*publish.Batch, error) {
	position, closed := h.last.Reread.From, closedBy(&h.last.Record)
	written := h.found.Batch - h.spark.FirstMark
	if written >= 0 {
		if err := checkMovable(h.Pipeline); err != nil {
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
		if position, err = h.resolve(ctx, pipeline.Position{End: position}, "ingest's own engine"); err != nil {
			return nil, err
		}
	}
	b := h.begin(position, closed, written < 0 && h.last.Outputs[0].IsFresh)
	b.Spark = h.spark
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
		return nil, 0, h.Disagreement(h.target.Output,
			fmt.Errorf("the sink holds Spark's batch %d, which its checkpoint %s lacks", id, saved))
	}
	if newest := slices.Max(planned); newest > id+1 {
		if mark, _, err := h.target.Sink.Inspect(ctx, h.target.Receipt); err == nil && mark != h.found {
			return nil, 0, publish.ErrStale
		}
		return nil, 0, h.Disagreement(h.target.Output,
			fmt.Errorf("the sink holds Spark's batch %d, but its checkpoint %s is at batch %d", id, saved, newest))
	}
	last, err := saved.Batch(ctx, id)
	if err != nil {
		return nil, 0, err
	}
	closed = max(last.Watermark, closedBy(&h.last.Record))
	if h.plan.Aggregate == nil {
		return kafkaPosition(last.End), closed, nil
	}
	position, err = h.searchSpark(ctx, saved, planned[:slices.Index(planned, id)], last, h.plan.OpenFrom(closed))
	return position, closed, err
}

// searchSpark goes back through the batches before later, to one whose records are all before openFrom.
func (h *handover) searchSpark(
	ctx context.Context, saved spark.Checkpoint, ids []int64, later spark.Batch, openFrom int64,
) (json.RawMessage, error) {
	for _, id := range slices.Backward(ids) {
		if openFrom == state.Beginning {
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
	return watermark + max(h.spark.Delay, h.delay()) + cutToMillis
}

// kafkaPosition undoes progress.SparkOffset.
func kafkaPosition(offsets json.RawMessage) json.RawMessage {
	return fmt.Appendf(nil, `{"offsets":%s}`, offsets)
}
