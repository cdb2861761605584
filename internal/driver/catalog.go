package driver

import (
	"cmp"
	"context"
	"log/slog"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spec"
)

// RunWithCatalog is Run, and meanwhile keeps the job's catalog current if it has one.
// A catalog that is down holds no batch back, but fails the run if it is still behind at the end.
func RunWithCatalog(ctx context.Context, j *job.Job, options Options) error {
	if j.Catalog == nil {
		return Run(ctx, j, options)
	}
	var sinks []spec.Sink
	for _, output := range j.Outputs {
		sinks = append(sinks, output.Sink)
	}
	keeper := j.Catalog.Keep(ctx, sinks, cmp.Or(options.Log, slog.Default()))
	observe := options.Observer.Batch
	options.Observer.Batch = func(batch progress.Progress) {
		keeper.Committed()
		if observe != nil {
			observe(batch)
		}
	}
	err := Run(ctx, j, options)
	return cmp.Or(err, keeper.Close(ctx))
}
