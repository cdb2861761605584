package files

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/storage"
)

// filesAtOnce bounds the uploads, each of which holds some parts in memory.
const filesAtOnce = 4

func (f *files) Publish(
	ctx context.Context, previous, next sink.Mark, description json.RawMessage,
) (json.RawMessage, error) {
	var b batch
	if json.Unmarshal(description, &b) != nil || b.Version != batchVersion {
		return nil, failure.Permanentf("the checkpoint's last batch was staged for another type of sink, " +
			"or by a newer ingest; change that back, or run `ingest reset`")
	}
	latest, err := f.marks.latest(ctx)
	if err != nil {
		return nil, err
	}
	isRepeat := latest.Mark == next
	if latest.Mark == previous {
		if latest, err = f.claim(ctx, latest, next, b); err != nil {
			return nil, err
		}
	}
	if latest.Mark != next {
		return nil, &sink.FencedError{Found: latest.Mark, Expected: previous}
	}
	if latest.isDone {
		return sink.Receipt(next), nil
	}
	if isRepeat {
		f.removeAbandoned(ctx)
	}
	err = eachFile(b, func(file stagedFile) error { return f.place(ctx, b.Format, file, isRepeat) })
	if err != nil {
		return nil, err
	}
	return sink.Receipt(next), f.marks.finish(ctx, latest)
}

// claim first sees that the whole batch can be published, since no file can be taken back.
func (f *files) claim(ctx context.Context, latest claim, next sink.Mark, b batch) (claim, error) {
	if !f.isProbed && storage.IsRemote(f.store) {
		if err := storage.ProbeConditionalWrites(ctx, f.marks.store); err != nil {
			return claim{}, err
		}
		f.isProbed = true
	}
	err := eachFile(b, func(file stagedFile) error {
		object, err := f.Staging.Stat(ctx, file.Staged)
		if err == nil && object.Size != file.Size {
			err = parquetio.ErrDamaged
		}
		return f.explain(file, err)
	})
	if err != nil {
		return claim{}, err
	}
	return f.marks.claimAfter(ctx, latest, next)
}

func eachFile(b batch, do func(stagedFile) error) error {
	var all errgroup.Group
	all.SetLimit(filesAtOnce)
	for _, file := range b.Files {
		all.Go(func() error { return do(file) })
	}
	return all.Wait()
}

// removeAbandoned deletes the hidden files that a killed run was writing. Another job's may be in use.
func (f *files) removeAbandoned(ctx context.Context) {
	before := time.Now()
	if others, err := f.marks.otherJobs(ctx); err != nil || len(others) > 0 {
		before = before.Add(-time.Hour)
	}
	if err := storage.RemoveAbandoned(f.store, before); err != nil {
		f.Log.Warn("could not delete the hidden files that an earlier run left", "error", err)
	}
}

// place puts a file in the folder, unless an earlier try has.
func (f *files) place(ctx context.Context, as format, file stagedFile, mayExist bool) error {
	if mayExist {
		if _, err := f.store.Stat(ctx, file.Name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	staged, err := parquetio.Open(storage.ReaderAt(ctx, f.Staging, file.Staged), file.Size)
	if err != nil {
		return f.explain(file, err)
	}
	upload, err := f.store.Create(ctx, file.Name)
	if err != nil {
		return err
	}
	defer upload.Abort()
	if as.Name == parquet {
		err = staged.CopyTo(upload)
	} else {
		err = as.write(upload, staged)
	}
	if err != nil {
		return f.explain(file, err)
	}
	return upload.Commit()
}

func (f *files) explain(file stagedFile, err error) error {
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, parquetio.ErrDamaged) {
		return err
	}
	return failure.Permanentf("%s/%s, which holds rows of a batch that is not yet published, is missing or "+
		"damaged (%w); put back a good copy, or run `ingest reset` to start the job over", f.Staging, file.Staged, err)
}
