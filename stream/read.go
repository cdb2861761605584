package stream

import (
	"context"
	"sync"
	"sync/atomic"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
)

// lock is a mutex whose wait ends with a context.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l lock) release() { <-l }

// reading is the workers' pass over one range.
type reading struct {
	*query
	input   *source.Range
	rejects *rejectWriter
	meter   *meter
	// claiming guards claimed, and makes block numbers follow the source's order.
	claiming lock
	claimed  int64
}

// read runs a range through the engine on all of its workers, and adds to total.
func (q *query) read(ctx context.Context, engine *operator.Engine, input *source.Range, total *tally, rejects *rejectWriter, m *meter) error {
	if input.Empty {
		return nil
	}
	m.begin(input)
	r := &reading{query: q, input: input, rejects: rejects, meter: m, claiming: newLock()}
	// Uploads that rejects begin outlive the workers, so they get the batch's own context.
	working, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	tallies := make([]tally, len(engine.Workers()))
	var workers sync.WaitGroup
	for i, worker := range engine.Workers() {
		workers.Go(func() {
			if err := r.work(ctx, working, worker, &tallies[i]); err != nil {
				fail(err)
				engine.Abort()
			}
		})
	}
	workers.Wait()
	for i := range tallies {
		total.add(&tallies[i])
	}
	return context.Cause(working)
}

func (r *reading) work(ctx, working context.Context, worker *operator.Worker, t *tally) error {
	reader := r.input.NewReader()
	for {
		sequence, found, err := r.claim(working, reader)
		if err != nil || !found {
			return r.job.Blame("source", err)
		}
		block, err := reader.Decode(working)
		if err != nil {
			return r.job.Blame("source", err)
		}
		rejected, err := r.process(worker, sequence, block, reader, t)
		if err == nil && len(rejected) > 0 {
			err = r.rejects.add(ctx, reader, rejected)
		}
		if err != nil {
			return err
		}
		r.meter.advance(block)
	}
}

// process runs a block through a worker, accounts for it, and returns its rejects.
func (q *query) process(worker *operator.Worker, sequence int64, block *source.Block, reader source.Reader, t *tally) ([]operator.Reject, error) {
	outcome, err := worker.Process(sequence, block.Columns, block.Records)
	if err != nil {
		return nil, q.job.Blame("", err)
	}
	rejected := rejectsOf(block, outcome)
	t.addBlock(block, outcome)
	t.addRejects(q.job, sequence, reader, rejected)
	return rejected, nil
}

func (r *reading) claim(ctx context.Context, reader source.Reader) (sequence int64, found bool, err error) {
	if err := r.claiming.acquire(ctx); err != nil {
		return 0, false, err
	}
	defer r.claiming.release()
	if ctx.Err() != nil {
		return 0, false, context.Cause(ctx)
	}
	if found, err = reader.Claim(ctx); found {
		r.claimed++
	}
	return r.claimed - 1, found, err
}

// meter follows a session's way through its input, for a progress bar.
type meter struct {
	report        func(records, done, total int64)
	hadInput      bool
	records, done atomic.Int64
	// rangeEnd is what done will be after the current range.
	rangeEnd, total int64
}

func (m *meter) begin(input *source.Range) {
	m.hadInput = true
	m.done.Store(m.rangeEnd)
	m.rangeEnd += input.Work
	m.total = m.rangeEnd + input.WorkAfter
}

func (m *meter) advance(block *source.Block) {
	if m.report != nil {
		m.report(m.records.Add(int64(block.Read)), min(m.done.Add(block.Work), m.rangeEnd), m.total)
	}
}
