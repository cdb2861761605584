package operator

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
)

// ErrAborted is what a worker gets once [Engine.Abort] has ended the batch.
var ErrAborted = errors.New("the batch was abandoned")

// yieldsBeforeSleep lasts a few hundred microseconds, about as long as a block takes.
const yieldsBeforeSleep = 2000

// turnstile lets blocks through one at a time, in the order of their numbers.
type turnstile struct {
	mu    sync.Mutex
	moved sync.Cond
	next  atomic.Int64
	// passed holds later blocks that had nothing to do here.
	passed  map[int64]bool
	aborted bool
}

func newTurnstile() *turnstile {
	t := &turnstile{passed: map[int64]bool{}}
	t.moved.L = &t.mu
	return t
}

func newTurnstiles(n int) []*turnstile {
	all := make([]*turnstile, n)
	for i := range all {
		all[i] = newTurnstile()
	}
	return all
}

func (t *turnstile) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.next.Store(0)
}

// wait returns once it is the block's turn, which lasts until it passes.
func (t *turnstile) wait(block int64) error {
	// The block just ahead is about to pass, and waking a sleeping core takes longer than that.
	for range yieldsBeforeSleep {
		if t.next.Load() != block-1 {
			break
		}
		runtime.Gosched()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.next.Load() != block && !t.aborted {
		t.moved.Wait()
	}
	if t.aborted {
		return ErrAborted
	}
	return nil
}

// pass gives up the block's turn, whether it has come or not. Calling it again does nothing.
func (t *turnstile) pass(block int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.next.Load()
	if block > next {
		t.passed[block] = true
	}
	if block != next {
		return
	}
	for next++; t.passed[next]; next++ {
		delete(t.passed, next)
	}
	t.next.Store(next)
	t.moved.Broadcast()
}

func (t *turnstile) abort() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.aborted = true
	t.moved.Broadcast()
}
