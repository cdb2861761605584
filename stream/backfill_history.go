package stream

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/admin/repair"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/spec/lineage"
)

func (q *query) dating() lineage.Dating {
	return lineage.DatingOf(q.job.Source, q.job.Watermark, q.job.Timezone, q.job.Redact)
}

func (q *query) repairSource(workers int) *repair.Source {
	return &repair.Source{
		Settings: q.job.Source, Zone: q.job.Timezone, Watermark: q.job.Watermark, Dedupe: q.job.Dedupe,
		Dating: q.dating(), Open: sourceOpeners[q.job.Source.Type], Workers: workers,
	}
}

// historyOf returns what the checkpoint says of the reading that ended with last.
func (q *query) historyOf(ctx context.Context, c *checkpoint.Checkpoint, last *decided) (repair.History, error) {
	h := repair.History{
		Batch: last.ID, Lineage: last.Lineage, Rejected: last.Totals.rejected(), Late: last.Totals.Late,
		Partial: last.Generation > 1 && !last.Lineage.Truncated,
	}
	if !last.exists() || !q.hasSourceOf(last) {
		h.Partial = true
		return h, nil
	}
	h.Position, h.Latest = repair.Position{Read: last.Totals.Read, End: last.End}, last.Clock.Partitions
	var err error
	h.Seen, err = readSeen(ctx, c, last.State)
	return h, err
}

// recentBatches returns the batches up to last that the checkpoint still describes, oldest first.
func recentBatches(ctx context.Context, c *checkpoint.Checkpoint, last *decided) ([]repair.Batch, error) {
	reports, err := c.Reports(ctx)
	if err != nil {
		return nil, err
	}
	var batches []repair.Batch
	id, read := last.ID, last.Totals.Read
	for _, content := range slices.Backward(reports) {
		var r report
		if json.Unmarshal(content, &r) != nil || r.Progress.BatchID > last.ID {
			continue
		}
		p := r.Progress
		if p.BatchID != id || p.ID != last.QueryID || len(p.Sources) == 0 {
			break
		}
		batch := repair.Batch{
			Position: repair.Position{Read: read, End: p.Sources[0].EndOffset},
			Records:  p.NumInputRows, Watermark: operator.Beginning,
		}
		// A report shows no watermark as 1970.
		if watermark, err := time.Parse(time.RFC3339, p.EventTime.Watermark); err == nil && watermark.UnixMicro() != 0 {
			batch.Watermark = watermark.UnixMicro()
		}
		batches, id, read = append(batches, batch), id-1, read-p.NumInputRows
	}
	slices.Reverse(batches)
	return batches, nil
}
