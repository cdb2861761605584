package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"time"
)

// Failure is an error that a run met.
type Failure struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}

type failureRecord struct {
	Failure
	Run int64 `json:"run"`
}

// NoteFailure replaces the last failure. Nothing but [Checkpoint.LastFailure] reads it.
func (r *Run) NoteFailure(ctx context.Context, message string) error {
	return putRecord(ctx, r.c, failureFile, failureRecord{Failure{time.Now().UTC(), message}, r.number})
}

// LastFailure returns the last failure of the newest run, or nil if it has had none.
func (c *Checkpoint) LastFailure(ctx context.Context) (*Failure, error) {
	found, err := readRecord[failureRecord](ctx, c, failureFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	newest, err := c.highest(ctx, runsFolder, "")
	if err != nil || newest != found.Run {
		return nil, err
	}
	return &found.Failure, nil
}
