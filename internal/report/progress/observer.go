package progress

import "time"

// Observer holds functions that a run calls, from any goroutine. Each may be nil.
type Observer struct {
	// Batch is called after each batch commits, in order.
	Batch func(Progress)
	// Reading is called as input is read, with how much is done of what is known to wait, in the sources' own units.
	Reading func(records, done, total int64)
	// Health is called with nil after each look at the sources, and with each error that the run will retry.
	Health func(error)
	// Retry follows such an error. It says how many tries in a row have failed, and how long it is until the next.
	Retry func(failures int, wait time.Duration)
	// Begin is called when a batch has been planned. The one before it may still be on its way to the sinks.
	Begin func(batch int64)
}
