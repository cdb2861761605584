package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/storage"
)

// StateFile refers to one stream of state.
type StateFile struct {
	// Owner names the operator whose state it is.
	Owner  string `json:"owner"`
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	CRC32C uint32 `json:"crc32c"`
	// Rows and Expiry are the owner's notes on the content: how many entries it
	// has, and the watermark at which the last of them is freed.
	Rows   int64 `json:"rows"`
	Expiry int64 `json:"expiry"`
	// Note is the owner's too. A file that has one is read in place, and not with [Checkpoint.ReadState].
	Note string `json:"note,omitempty"`
}

// digest sums up the bytes that pass through it.
type digest struct {
	size int64
	crc  uint32
}

func (d *digest) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	d.crc = crc32.Update(d.crc, castagnoli, p)
	return len(p), nil
}

const stateBlockSize = 256 << 10

// WriteState takes what write produces as owner's state for an attempt at a batch. The file
// can be read after [Batch.StoreState], and counts for nothing until a decided batch lists it.
// Several owners may write at once.
func (r *Run) WriteState(
	ctx context.Context, batch *Batch, owner string, write func(io.Writer) error,
) (StateFile, error) {
	name := fmt.Sprintf("%s-%016x-%s", numbered("", batch.ID), batch.Attempt, owner)
	upload, err := r.c.store.Create(ctx, stateFolder+name)
	if err != nil {
		return StateFile{}, err
	}
	var sum digest
	stored := io.MultiWriter(upload, &sum)
	compressed := s2.NewWriter(stored, s2.WriterConcurrency(1), s2.WriterBlockSize(stateBlockSize))
	if err := cmp.Or(write(compressed), compressed.Close()); err != nil {
		upload.Abort()
		return StateFile{}, err
	}
	r.AddState(batch, upload)
	return StateFile{Owner: owner, Name: name, Size: sum.size, CRC32C: sum.crc}, nil
}

// StateStore returns the folder of state files, for an owner that has a format of its own. A file's name must begin
// with the ID of the first batch that lists it, in 20 digits, and a hyphen.
func (r *Run) StateStore() storage.Store {
	return storage.Sub(r.c.store, strings.TrimSuffix(stateFolder, "/"))
}

// AddState has a batch store a file that was written to the [Run.StateStore].
func (r *Run) AddState(batch *Batch, upload storage.Upload) {
	r.writing.Lock()
	defer r.writing.Unlock()
	batch.unstored = append(batch.unstored, upload)
}

// DamagedState returns the error for a file of the [Run.StateStore] that cannot be used.
func (r *Run) DamagedState(name, how string) error { return r.c.damaged(stateFolder+name, how) }

// StoreState makes the files from [Run.WriteState] durable. [Run.Decide] does
// so too; calling this first lets the wait overlap with other work.
func (b *Batch) StoreState() error {
	var storing errgroup.Group
	for _, upload := range b.unstored {
		storing.Go(upload.Commit)
	}
	b.unstored = nil
	return storing.Wait()
}

// DiscardState drops the files from [Run.WriteState] that are not yet stored.
func (b *Batch) DiscardState() {
	for _, upload := range b.unstored {
		upload.Abort()
	}
	b.unstored = nil
}

// ReadState passes a state file to read. Each block is checked before read
// sees it, and the whole afterwards: on an error, discard what was read.
func (c *Checkpoint) ReadState(ctx context.Context, file StateFile, read func(io.Reader) error) error {
	name := stateFolder + file.Name
	object, err := c.store.Open(ctx, name, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return c.damaged(name, "it is missing")
	} else if err != nil {
		return err
	}
	defer object.Close()
	var sum digest
	stored := &faultRecorder{reader: io.TeeReader(object, &sum)}
	readErr := read(s2.NewReader(stored, s2.ReaderMaxBlockSize(stateBlockSize)))
	_, _ = io.Copy(io.Discard, stored) // The recorder keeps the error.
	switch {
	case stored.err != nil:
		return stored.err
	case sum != digest{file.Size, file.CRC32C}:
		return c.damaged(name, "its checksum does not match")
	default:
		return readErr
	}
}

// faultRecorder tells a failed download, which is worth a retry, from bad content.
type faultRecorder struct {
	reader io.Reader
	err    error
}

func (f *faultRecorder) Read(p []byte) (int, error) {
	n, err := f.reader.Read(p)
	if err != nil && err != io.EOF {
		f.err = err
	}
	return n, err
}
