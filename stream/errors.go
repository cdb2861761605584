package stream

import (
	"errors"
	"fmt"
	"runtime/debug"

	"lakehouse.example/ingest/internal/report/failure"
)

// An error that is none of these may pass, as an outage does. Tell them apart with [errors.Is].
var (
	// ErrPermanent marks an error that needs a person, such as a mistake in the job. The command exits 2 for it.
	ErrPermanent = failure.ErrPermanent
	// ErrTakenOver means that a newer run of the same job has started. The command exits 3 for it.
	ErrTakenOver = failure.ErrTakenOver
	// ErrInterrupted ends a bounded run that was stopped before it had read all of its input.
	ErrInterrupted = failure.ErrInterrupted
)

// Permanent marks an error of a [Source] or a [Sink] as one that no retry can mend. Any other is retried.
func Permanent(err error) error { return failure.Permanent(err) }

// Temporary marks an error of a [Function] or a [Keyed] as no row's fault, so that the batch is tried again.
func Temporary(err error) error {
	if err == nil {
		return nil
	}
	return temporaryError{err}
}

type temporaryError struct{ error }

func (e temporaryError) Unwrap() error { return e.error }

func isTemporary(err error) bool {
	_, ok := errors.AsType[temporaryError](err)
	return ok
}

// guarded returns a panic in a program's code as an error, with where it was.
func guarded(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return run()
}
