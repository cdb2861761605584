package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
)

// Checkpoint reads one job's checkpoint. Writing takes a [Run].
type Checkpoint struct {
	store    storage.Store
	location string
	job      string
	// exists says that the metadata is there and sound, and repair that it is damaged.
	exists, repair bool
	// format is that of the metadata.
	format int
}

type metadata struct {
	Job string `json:"job"`
}

// Batch is a decided batch.
type Batch struct {
	// ID counts from 0, and keeps counting from one generation to the next.
	ID int64 `json:"id"`
	// Generation counts from 1, and grows with each reset.
	Generation int64 `json:"generation"`
	// Attempt is random. It tells apart two tries at one batch.
	Attempt int64 `json:"attempt"`
	// State lists, oldest first, every file that the state after this batch needs.
	State []StateFile `json:"state,omitempty"`
	// Content is what the driver needs to publish the batch and go on after it.
	Content json.RawMessage `json:"content"`

	// unstored are state files that are written, and not yet durable.
	unstored []storage.Upload
}

// Open opens the checkpoint of the named job. It writes nothing, and a
// checkpoint that does not exist yet is empty.
func Open(ctx context.Context, location, job string) (*Checkpoint, error) {
	store, err := storage.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{store: store, location: location, job: job}
	// Damaged metadata is written again: the sinks' marks also hold the job's name.
	err = c.checkMetadata(ctx)
	c.repair = errors.Is(err, errDamaged)
	if err != nil && !c.repair && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return c, nil
}

func (c *Checkpoint) checkMetadata(ctx context.Context) error {
	found, format, err := readVersioned[metadata](ctx, c, metadataFile)
	if err != nil {
		return err
	}
	if found.Job != c.job {
		return failure.Permanentf("the checkpoint %s belongs to the job %q, not %q; "+
			"change the name back, or give this job a checkpoint of its own", c.store, found.Job, c.job)
	}
	c.exists, c.format = true, format
	return nil
}

// Latest returns the newest decided batch, or nil if there is none.
func (c *Checkpoint) Latest(ctx context.Context) (*Batch, error) {
	vanished := int64(-1)
	for {
		id, err := c.highest(ctx, offsetFolder, "")
		if err != nil || id < 0 {
			return nil, err
		}
		name := numbered(offsetFolder, id)
		batch, err := readRecord[Batch](ctx, c, name)
		switch {
		case errors.Is(err, fs.ErrNotExist) && id != vanished:
			vanished = id // A running job pruned it between the two calls.
		case err != nil:
			return nil, err
		case batch.ID != id:
			return nil, c.damaged(name, "it holds another batch")
		default:
			return &batch, nil
		}
	}
}

// NextID returns an ID above that of every batch, damaged or not.
func (c *Checkpoint) NextID(ctx context.Context) (int64, error) {
	id, err := c.highest(ctx, offsetFolder, "")
	return id + 1, err
}

type commit struct {
	Attempt int64           `json:"attempt"`
	Report  json.RawMessage `json:"report"`
}

// Report returns what [Run.Commit] stored for a batch, or nil if the batch must
// still be published. A damaged commit counts as none: publishing is safe to repeat.
func (c *Checkpoint) Report(ctx context.Context, batch *Batch) (json.RawMessage, error) {
	found, err := readRecord[commit](ctx, c, numbered(commitFolder, batch.ID))
	isAnothers := err == nil && found.Attempt != batch.Attempt
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) || isAnothers {
		return nil, nil
	}
	return found.Report, err
}

// Reports returns the reports that are kept, oldest first. It passes over damaged ones.
func (c *Checkpoint) Reports(ctx context.Context) (reports []json.RawMessage, err error) {
	for object, err := range c.store.List(ctx, commitFolder, "") {
		if err != nil {
			return nil, err
		}
		found, err := readRecord[commit](ctx, c, object.Name)
		if err == nil {
			reports = append(reports, found.Report)
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errDamaged) {
			return nil, err
		}
	}
	return reports, nil
}

// Staging returns the location for staged output. A name there starts with its
// batch's ID in 20 digits and a hyphen, and is removed after the batch commits.
func (c *Checkpoint) Staging() string { return storage.Join(c.location, "staged") }
