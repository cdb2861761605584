// Package failure sorts errors by what the user should do about them.
//
// An error without a mark is taken as passing (an outage, a full disk): an
// always-on job retries it and a bounded run exits 1.
package failure

import (
	"errors"
	"fmt"
)

// ErrTakenOver means that a newer run of the same job has started. It is exit 3.
var ErrTakenOver = errors.New("another run of this job took over")

// ErrPermanent is what errors.Is finds in an error that needs a person.
var ErrPermanent = errors.New("the error needs a person")

type permanent struct{ error }

func (permanent) Is(target error) bool { return target == ErrPermanent }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks err as one that no retry can mend. It is exit 2. Nil stays nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// Permanentf is Permanent(fmt.Errorf(format, args...)).
func Permanentf(format string, args ...any) error {
	return permanent{fmt.Errorf(format, args...)}
}

// IsPermanent reports whether err needs a person.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanent](err)
	return ok
}

// SettingError blames one key of the job file, so that its line can be shown.
type SettingError struct {
	// Key is dotted, and relative to the section that its reporter was given: "sasl.password".
	Key string
	Err error
}

func (e *SettingError) Error() string { return e.Err.Error() }
func (e *SettingError) Unwrap() error { return e.Err }

// Settingf returns a permanent error about the job-file key.
func Settingf(key, format string, args ...any) error {
	return permanent{&SettingError{Key: key, Err: fmt.Errorf(format, args...)}}
}

// ErrInterrupted ends a bounded run that was told to stop.
var ErrInterrupted = errors.New("the run was interrupted before it had read all of its input; run it again to go on")
