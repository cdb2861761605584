package stream_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/randomjob"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/stream"
)

func TestUpdateModeHoldsTheBatchAnswerAfterEveryBatch(t *testing.T) {
	eachSeed(t, *pipelineDraws, func(t *testing.T, random *rand.Rand) {
		options := randomjob.Options{Queries: pick(random, 1, 1, 2), MostSteps: 3, MostFiles: 6, Updates: true}
		options.Closing = random.IntN(2) == 0
		drawn := randomjob.Draw(random, options)
		text, store := drawn.File("s3://", drawn.Queries...), storage.NewMemory()
		job := loadJob(t, text)
		ctx := storagetest.Serve(t.Context(), store)
		p := &playing{t: t, drawn: drawn, queries: drawn.Queries, read: map[string]int64{}}
		padding := pick(random, 0, 0, 0, 0, 0, 0, 0, 0, 0, manyBlocks)
		for i, files := range drawArrivals(random, drawn) {
			putFiles(ctx, t, store, files, padding)
			run := stream.RunOptions{
				AvailableNow: true, Parallelism: 1 + random.IntN(4), Log: slog.New(slog.DiscardHandler),
			}
			// The next batch is not published until this returns.
			run.Observer.Batch = func(batch stream.Progress) { p.compareAfter(ctx, batch, text) }
			if err := job.Run(ctx, run); err != nil {
				t.Fatalf("%srun %d: %v", text, i, err)
			}
		}
	})
}

// compareAfter holds each output to the batch query over the records that have been read and not rejected.
func (p *playing) compareAfter(ctx context.Context, batch stream.Progress, text string) {
	p.outcomes = map[string]*outcome{}
	for _, q := range p.queries {
		p.outcomes[q.Name] = &outcome{History: randomjob.History{Rejected: map[string]bool{}}}
	}
	p.readRejects(ctx)
	for _, source := range batch.Sources {
		p.read[source.Name] += source.NumInputRows
	}
	for _, q := range p.queries {
		if !q.HasRead(p.read) || p.t.Failed() {
			continue
		}
		want := p.drawn.After(q, p.read, p.outcomes[q.Name].History.Rejected).Texts()
		got := readColumn(ctx, p.t, "s3://out/"+q.Name, "line")
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			p.t.Errorf("%s%s after batch %d (-model +engine):\n%s", text, q.Name, batch.BatchID, diff)
		}
	}
}
