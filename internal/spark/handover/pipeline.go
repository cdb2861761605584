package handover

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spark"
)

// Spark's state and positions for a pipeline do not translate, so one goes to Spark only before it has read anything,
// and comes back only by a reset.

// planPipeline returns the batch that hands a pipeline to Spark, or nil if Spark has it.
func (h *handover) planPipeline(ctx context.Context) (_ *publish.Batch, err error) {
	if h.last, err = pipeline.Latest(ctx, h.Pipeline.Job, h.Checkpoint); err != nil {
		return nil, err
	}
	if err := h.Pipeline.CheckFit(h.last, false); err != nil {
		return nil, err
	}
	if h.last.IsWithSpark() {
		if added := slices.Index(h.last.IsAdded, true); added >= 0 {
			return nil, failure.Permanentf("the output %s is new, and the others have run on Spark; "+
				"give it a job of its own, or start all anew with ingest reset", h.Targets[added].Output.Name)
		}
		h.spark = h.last.Spark
		return nil, nil
	}
	if !h.last.Exists() {
		if isClaimed, err := h.isClaimedBySpark(ctx); err != nil || isClaimed {
			h.spark = &record.SparkGeneration{Handover: spark.Handover{FirstMark: spark.ClaimedFirstMark}}
			return nil, err
		}
	}
	return h.beginPipeline(ctx)
}

// isClaimedBySpark reports whether an exported program has begun the job by itself.
func (h *handover) isClaimedBySpark(ctx context.Context) (bool, error) {
	for _, t := range h.Targets {
		mark, _, err := t.Sink.Inspect(ctx, nil)
		if err != nil || sparkAt(&h.last.Decided, mark) != nil {
			return err == nil, h.Pipeline.BlameSink(t.Output, err)
		}
	}
	return false, nil
}

func (h *handover) beginPipeline(ctx context.Context) (*publish.Batch, error) {
	next := record.Record{Sources: slices.Clone(h.last.Sources)}
	hasMoved := func(s record.Source) bool {
		return s.End != nil || cmp.Or(s.Start, pipeline.Earliest) != pipeline.Earliest
	}
	isUnread := !slices.ContainsFunc(next.Sources, hasMoved)
	generation := h.last.Generation + 1
	for i, t := range h.Targets {
		old := h.last.Outputs[i]
		if !isUnread || !old.IsFresh {
			return nil, failure.Permanentf("the job has run on ingest's own engine, and only one source into one " +
				"output, without joins or changes, can be handed to Spark. " +
				"Leave it where it is, or start it anew with ingest reset and then run it on Spark")
		}
		if h.last.IsAdded[i] {
			if err := h.CheckUnclaimed(ctx, t); err != nil {
				return nil, err
			}
		}
	}
	for _, old := range h.last.Outputs {
		o := record.NewOutput(old.ID, generation)
		o.Name, o.Place = old.Name, old.Place
		next.Outputs = append(next.Outputs, o)
	}
	b := h.NewBatch(h.last.ID+1, next, time.Now())
	b.QueryID, b.Reset = uuid.NewString(), true
	b.Progress = progress.Progress{
		ID: b.QueryID, Name: h.Pipeline.Job.Name, BatchID: b.ID, Timestamp: progress.FormatTime(b.Started),
	}
	b.Spark = &record.SparkGeneration{Attempt: b.Attempt,
		Handover: spark.Handover{Generation: generation, FirstMark: b.ID + 1}}
	return b, nil
}

// pipelineToSpark needs the lease.
func (h *handover) pipelineToSpark(ctx context.Context) error {
	b, err := h.planPipeline(ctx)
	if err != nil {
		return err
	}
	// Spark writes only after the batch that hands over has committed, and then the marks are past that batch's.
	commit, err := record.ReportOf(ctx, h.Checkpoint, &h.last.Decided)
	if err == nil && (b != nil || commit == nil) {
		err = h.Recover(ctx, h.last)
	}
	if err == nil && b != nil {
		h.spark, err = b.Spark, h.Conclude(ctx, b)
	}
	if err != nil {
		return err
	}
	saved, err := h.sparkCheckpoint(ctx)
	if err != nil {
		return err
	}
	return saved.Admit(ctx, h.spark.Handover)
}
