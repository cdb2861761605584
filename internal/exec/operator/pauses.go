package operator

import (
	"sync"

	"lakehouse.example/ingest/internal/exec/state"
)

// pauses finds moments at which no worker is in any step, so that state can spill. When the budget is spent, the next
// block that is ahead of all others waits for those to finish, and spills. The blocks after it wait for that.
type pauses struct {
	// finished is passed by each block when it is done, and resumed once it may start.
	finished, resumed *turnstile

	mu *sync.Mutex
	// furthest is the highest number of a block that has come, and spiller that of the last to spill, or -1.
	furthest, spiller int64
	isSpilling        bool
}

func newPauses() pauses {
	return pauses{finished: newTurnstile(), resumed: newTurnstile(), mu: new(sync.Mutex)}
}

func (p *pauses) reset() { p.furthest, p.spiller, p.isSpilling = -1, -1, false }

// admit returns once a block may start.
func (p *pauses) admit(block int64, budget *state.Budget) error {
	p.mu.Lock()
	spills := block > p.furthest && !p.isSpilling && budget.IsSpent()
	if spills {
		p.spiller, p.isSpilling = block, true
	}
	waits := p.isSpilling && block > p.spiller
	p.furthest = max(p.furthest, block)
	p.mu.Unlock()

	var err error
	if spills {
		err = p.spill(block, budget)
	} else if waits {
		err = p.resumed.wait(block)
	}
	if err == nil {
		p.resumed.pass(block)
	}
	return err
}

func (p *pauses) spill(block int64, budget *state.Budget) error {
	if err := p.finished.wait(block); err != nil {
		return err
	}
	if err := budget.Relieve(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isSpilling = false
	return nil
}

// relievingStage is the way into a step for rows that another gives out of its state. Those may be any number, and
// come on one goroutine, so state can spill before each chunk.
type relievingStage struct {
	stage
	budget *state.Budget
	part   *state.Part
}

func (s *relievingStage) push(c *chunk) error {
	if err := s.budget.Relieve(); err != nil {
		return err
	}
	s.part.Pin()
	defer s.part.Unpin()
	return s.stage.push(c)
}
