package admin

import (
	"context"
	"slices"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/admin/repair"
	"lakehouse.example/ingest/internal/connector/files"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/report/progress"
)

func repairSource(p *pipeline.Pipeline, s *pipeline.Source, workers int) *repair.Source {
	return &repair.Source{
		Settings: s.Source.Source, Zone: p.Job.Timezone, Watermark: s.Watermark, Dedupe: s.Dedupe,
		Dating: p.DatingOf(s), Open: p.Opener(s.Source.Source), Workers: workers,
		Functions: p.Catalog.Functions,
	}
}

// historyOf returns what the checkpoint says of an output's reading of a source, up to last.
func historyOf(
	ctx context.Context, c *checkpoint.Checkpoint, last *pipeline.Aligned, o *pipeline.Output, s *pipeline.Source,
) (repair.History, error) {
	output, entry := &last.Outputs[o.Index], &last.Sources[s.Index]
	own := output.Lineage[entry.ID]
	h := repair.History{
		Batch: last.ID, Lineage: own, Rejected: progress.Rejects(output.Totals), Late: output.Totals.Late,
		Partial: output.Generation > 1 && !own.Truncated,
	}
	if !last.Exists() || last.MovedFrom[s.Index] != "" {
		h.Partial = true
		return h, nil
	}
	h.Position = repair.Position{Read: entry.Read, End: entry.End}
	h.Latest = output.Clock.Input(record.SourceClock(entry.ID)).Partitions
	position, err := last.PositionOf(ctx, c, s)
	h.Seen = files.Renamed(position.Seen)
	return h, err
}

// recentBatches returns the batches of an output that the checkpoint still describes, up to last and oldest first.
func recentBatches(
	ctx context.Context, c *checkpoint.Checkpoint, last *pipeline.Aligned, o *pipeline.Output, s *pipeline.Source,
) ([]repair.Batch, error) {
	reports, err := record.Reports(ctx, c)
	if err != nil {
		return nil, err
	}
	var batches []repair.Batch
	id, read := last.ID, last.Sources[s.Index].Read
	for _, report := range slices.Backward(reports) {
		p := report.Progress
		if p.BatchID > last.ID {
			continue
		}
		// A report of format 1 names neither its source nor its output.
		from := slices.IndexFunc(p.Sources, func(own progress.SourceProgress) bool {
			return own.Name == s.Name || own.Name == ""
		})
		if p.BatchID != id || p.ID != last.QueryID || from < 0 {
			break
		}
		records := p.Sources[from].NumInputRows
		batches = append(batches, repair.Batch{
			Position: repair.Position{Read: read, End: p.Sources[from].EndOffset},
			Records:  records, Watermark: reportedWatermark(p, o.Name),
		})
		id, read = id-1, read-records
	}
	slices.Reverse(batches)
	return batches, nil
}

func reportedWatermark(p progress.Progress, output string) int64 {
	text := p.EventTime.Watermark
	for _, own := range p.Outputs {
		if own.Name == output {
			text = own.Watermark
		}
	}
	// As in Spark, a report may show no watermark as 1970.
	watermark, err := time.Parse(time.RFC3339, text)
	if err != nil || watermark.UnixMicro() == 0 {
		return state.Beginning
	}
	return watermark.UnixMicro()
}
