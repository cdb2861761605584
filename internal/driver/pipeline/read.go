package pipeline

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"lakehouse.example/ingest/internal/connector/source"
)

// Reading says where a pass over input goes, besides through the engine.
type Reading struct {
	Tally *Tally
	// Rejects and Meter may be nil.
	Rejects      *RejectWriter
	Meter        *Meter
	IsContinuous bool
}

// pass is the workers' way through one range.
type pass struct {
	Reading
	input *source.Range
	// claiming guards claimed, and makes block numbers follow the source's order.
	claiming *semaphore.Weighted
	claimed  int64
}

// Read runs a range of a source through the engine on all of its workers. The source must give the engine's Wanted.
func (e *Engine) Read(ctx context.Context, s *Source, input *source.Range, to Reading) error {
	if input.Empty {
		// An aggregate of a lookup that has no rows still has one.
		return e.ApplyLookup(s, to.Tally)
	}
	started := time.Now()
	to.Meter.begin(input)
	p := &pass{Reading: to, input: input, claiming: semaphore.NewWeighted(1)}
	// Uploads that rejects begin outlive the workers, so they get the batch's own context.
	working, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	feeders := e.Feeders(s)
	var workers sync.WaitGroup
	for _, f := range feeders[:to.workersFor(input, len(feeders))] {
		workers.Go(func() {
			if err := p.work(ctx, working, f); err != nil {
				fail(err)
				e.Abort()
			}
		})
	}
	workers.Wait()
	to.Tally.Add(feeders...)
	to.Tally.Sources[s.Index].Took += time.Since(started)
	if err := context.Cause(working); err != nil {
		return err
	}
	return e.ApplyLookup(s, to.Tally)
}

// workersFor gives a continuous run's small range one worker, since waking another would take longer than the work.
func (r Reading) workersFor(input *source.Range, most int) int {
	const littleWork = 1000
	if r.IsContinuous && input.Work > 0 && input.Work < littleWork {
		return 1
	}
	return most
}

func (p *pass) work(ctx, working context.Context, f *Feeder) error {
	reader := p.input.NewReader()
	for {
		sequence, found, err := p.claim(working, reader)
		if err != nil || !found {
			return f.blame(err)
		}
		block, err := reader.Decode(working)
		if err != nil {
			return f.blame(err)
		}
		if err := f.Feed(working, sequence, block, reader); err != nil {
			return err
		}
		if err := p.Rejects.add(ctx, f, reader); err != nil {
			return err
		}
		p.Meter.advance(block)
	}
}

func (p *pass) claim(ctx context.Context, reader source.Reader) (sequence int64, found bool, err error) {
	if err := p.claiming.Acquire(ctx, 1); err != nil {
		return 0, false, err
	}
	defer p.claiming.Release(1)
	found, err = reader.Claim(ctx)
	if found {
		p.claimed++
	}
	return p.claimed - 1, found, err
}

// Meter follows the way through the input, for a progress bar. With several sources the units are mixed.
type Meter struct {
	// Report may be nil.
	Report        func(records, done, total int64)
	records, done atomic.Int64
	// rangeEnd is what done will be after the current range.
	rangeEnd, total int64
}

// Expect takes the ranges of the next batch.
func (m *Meter) Expect(inputs ...*source.Range) {
	m.total = m.rangeEnd
	for _, input := range inputs {
		m.total += input.Work + input.WorkAfter
	}
}

func (m *Meter) begin(input *source.Range) {
	if m != nil {
		m.done.Store(m.rangeEnd)
		m.rangeEnd += input.Work
		m.total = max(m.total, m.rangeEnd+input.WorkAfter)
	}
}

func (m *Meter) advance(block *source.Block) {
	if m != nil && m.Report != nil {
		m.Report(m.records.Add(int64(block.Read)), min(m.done.Add(block.Work), m.rangeEnd), m.total)
	}
}
