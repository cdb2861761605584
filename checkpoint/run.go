package checkpoint

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
)

// ErrDecided means that an earlier run decided the batch first. Its batch
// stands: read it with [Checkpoint.Latest], and publish it.
var ErrDecided = errors.New("an earlier run's attempt at this batch landed first")

// Run is the right to write to a checkpoint, until a newer run begins.
type Run struct {
	c      *Checkpoint
	number int64
	// writing guards a batch's list of state files.
	writing sync.Mutex
}

type runRecord struct {
	Started time.Time `json:"started"`
	// Token lets a run recognise its own write after a lost reply.
	Token string `json:"token"`
}

// BeginRun takes the job over from any earlier run, creating the checkpoint if need be.
func (c *Checkpoint) BeginRun(ctx context.Context) (*Run, error) {
	if err := storage.ProbeConditionalWrites(ctx, c.store); err != nil {
		return nil, err
	}
	if err := c.writeMetadata(ctx); err != nil {
		return nil, err
	}
	record := runRecord{Started: time.Now().UTC(), Token: rand.Text()}
	for {
		last, err := c.highest(ctx, runsFolder, "")
		if err != nil {
			return nil, err
		}
		run := &Run{c: c, number: max(last, 0) + 1}
		if won, err := createRecord(ctx, c, numbered(runsFolder, run.number), record); err != nil {
			return nil, err
		} else if won {
			return run, nil
		}
	}
}

// writeMetadata comes before any other file. An older release then refuses the whole
// checkpoint, where its reset would take a newer batch for a damaged one.
func (c *Checkpoint) writeMetadata(ctx context.Context) error {
	if c.exists && c.format == formatVersion {
		return nil
	}
	var isOurs bool
	var err error
	if c.exists || c.repair {
		err = putRecord(ctx, c, metadataFile, metadata{Job: c.job})
	} else {
		isOurs, err = createRecord(ctx, c, metadataFile, metadata{Job: c.job})
	}
	if err != nil {
		return err
	}
	if isOurs {
		c.exists, c.format = true, formatVersion
		return nil
	}
	return c.checkMetadata(ctx)
}

func putRecord[T any](ctx context.Context, c *Checkpoint, name string, body T) error {
	content, err := seal(body)
	if err != nil {
		return err
	}
	return c.store.Put(ctx, name, content)
}

// createRecord writes a file unless it exists, and reports whether the file is ours.
func createRecord[T any](ctx context.Context, c *Checkpoint, name string, body T) (won bool, err error) {
	content, err := seal(body)
	if err != nil {
		return false, err
	}
	putErr := c.store.PutIfAbsent(ctx, name, content)
	if putErr == nil {
		return true, nil
	}
	// The write may have landed whatever the reply said.
	found, err := c.store.Read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) && errors.Is(putErr, fs.ErrExist) {
		return false, nil // Somebody else's, and already pruned.
	} else if err != nil {
		return false, fmt.Errorf("writing %s to the checkpoint: %w", name, putErr)
	}
	return bytes.Equal(found, content), nil
}

// Check fails if a newer run has begun. Call it before publishing or deleting.
func (r *Run) Check(ctx context.Context) error {
	newest, err := r.c.highest(ctx, runsFolder, numbered(runsFolder, r.number))
	if err == nil && newest > r.number {
		return fmt.Errorf("%w (run %d; this is run %d)", failure.ErrTakenOver, newest, r.number)
	}
	return err
}

// Decide makes batch the job's next, for good. After an error other than
// [ErrDecided] it may still have done so: keep the batch's files.
func (r *Run) Decide(ctx context.Context, batch *Batch) error {
	if err := batch.StoreState(); err != nil {
		return err
	}
	won, err := createRecord(ctx, r.c, numbered(offsetFolder, batch.ID), batch)
	if err == nil && !won {
		return ErrDecided
	}
	return err
}

// Commit records that batch is in the sinks.
func (r *Run) Commit(ctx context.Context, batch *Batch, report json.RawMessage) error {
	return putRecord(ctx, r.c, numbered(commitFolder, batch.ID), commit{Attempt: batch.Attempt, Report: report})
}
