package admin

import (
	"context"
	"fmt"

	"lakehouse.example/ingest/internal/admin/repair"
	"lakehouse.example/ingest/internal/connector/files"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/storage"
)

// surveyed is what a backfill knows of one source.
type surveyed struct {
	source  *repair.Source
	history repair.History
	// survey is nil for a source without an event time of its own. Only its loss is known.
	survey *repair.Survey
	loss   repair.Loss
	// notes is where the checkpoint says which of its spans were dated anew.
	notes storage.Store
}

// margin returns how far outside the span the records lie that can count in its rows, or plan.Forever.
func (b *backfill) margin() int64 {
	if b.plan.IsSimple() && !b.plan.HasSessions() {
		return 0
	}
	return b.plan.Margin(b.span)
}

func (b *backfill) surveySources(ctx context.Context) error {
	for _, s := range b.output.Sources {
		input, err := b.surveySource(ctx, s)
		if err != nil {
			return b.Job.Blame(s.Key, err)
		}
		b.inputs = append(b.inputs, input)
	}
	return nil
}

func (b *backfill) surveySource(ctx context.Context, s *pipeline.Source) (input *surveyed, err error) {
	input = &surveyed{source: repairSource(b.Pipeline, s, b.workers())}
	input.source.Reading = b.options.Reading
	if input.history, err = historyOf(ctx, b.checkpoint, b.last, b.output, s); err != nil {
		return nil, err
	}
	if len(s.Dedupe) > 0 && input.history.End != nil {
		if input.history.Recent, err = recentBatches(ctx, b.checkpoint, b.last, b.output, s); err != nil {
			return nil, err
		}
	}
	if settings := &input.source.Settings; s.Type == "files" {
		if len(b.options.Folders) > 0 {
			settings.Folders = b.options.Folders
		}
		isChosen := func(name string) bool { return files.IsInFolders(settings.Folders, name) }
		input.history = input.history.Within(isChosen)
	}
	if s.Watermark == nil {
		input.loss, err = input.source.Loss(ctx, input.history)
		return input, err
	}
	request := repair.Request{Span: repair.Span{Start: b.span.Start, End: b.span.End}, History: input.history}
	if margin := b.margin(); margin == plan.Forever {
		request.NeedsOutside = true
	} else {
		request.Span = repair.Span{Start: b.span.Start - margin, End: b.span.End + margin}
	}
	location := fmt.Sprintf("%s/redated/%d-%d", b.Job.Checkpoint, b.entry.ID, b.last.Sources[s.Index].ID)
	if input.notes, err = storage.Open(ctx, storage.WithSettings(location, b.Job.S3For(location))); err != nil {
		return nil, err
	}
	if request.Redated, err = repair.ReadRedated(ctx, input.notes); err != nil {
		return nil, err
	}
	input.survey, err = input.source.Survey(ctx, request)
	return input, err
}

func (b *backfill) noteRedated(ctx context.Context) error {
	for _, input := range b.inputs {
		if input.survey == nil {
			continue
		}
		if err := input.survey.NoteRedated(ctx, input.notes, b.last.ID); err != nil {
			return err
		}
	}
	return nil
}
