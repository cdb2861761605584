package operator

import (
	"errors"
	"sync"
)

// ErrAborted is what a worker gets once [Engine.Abort] has ended the batch.
var ErrAborted = errors.New("the batch was abandoned")

// turnstile lets blocks through one at a time, in the order of their numbers.
type turnstile struct {
	mu    sync.Mutex
	moved sync.Cond
	next  int64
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
	t.next = 0
}

// wait returns once it is the block's turn, which lasts until it passes.
func (t *turnstile) wait(block int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.next != block && !t.aborted {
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
	if block > t.next {
		t.passed[block] = true
	}
	if block != t.next {
		return
	}
	for t.next++; t.passed[t.next]; t.next++ {
		delete(t.passed, t.next)
	}
	t.moved.Broadcast()
}

func (t *turnstile) abort() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.aborted = true
	t.moved.Broadcast()
}
