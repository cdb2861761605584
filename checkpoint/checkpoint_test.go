package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func begin(t *testing.T, store storage.Store) (context.Context, *Run) {
	t.Helper()
	ctx := storagetest.Serve(t.Context(), store)
	c, err := Open(ctx, "s3://c", "job")
	must(t, err)
	run, err := c.BeginRun(ctx)
	must(t, err)
	return ctx, run
}

func TestOneAttemptDecidesABatchAndTheNewerRunOwnsTheJob(t *testing.T) {
	store := storage.NewMemory()
	ctx, older := begin(t, store)
	_, newer := begin(t, store)
	must(t, older.Decide(ctx, &Batch{Attempt: 1}))
	if err := newer.Decide(ctx, &Batch{Attempt: 2}); !errors.Is(err, ErrDecided) {
		t.Errorf("the second attempt gave %v", err)
	}
	if latest, err := newer.c.Latest(ctx); err != nil || latest.Attempt != 1 {
		t.Errorf("latest %+v, %v", latest, err)
	}
	must(t, newer.Check(ctx))
	if !errors.Is(older.Check(ctx), failure.ErrTakenOver) {
		t.Error("the older run still owns the job")
	}
}

func TestAWriteWhoseReplyIsLostIsRecognised(t *testing.T) {
	ctx, run := begin(t, storagetest.Faulty(storage.NewMemory(), func(call storagetest.Call) storagetest.Fault {
		if call.Op == storagetest.PutIfAbsent && !strings.Contains(call.Name, ".probe") {
			return storagetest.LandThenFail
		}
		return storagetest.None
	}))
	must(t, run.Decide(ctx, &Batch{Attempt: 1}))
	if run.number != 1 {
		t.Errorf("the first run is number %d", run.number)
	}
}

func TestABatchWhoseStateCannotBeStoredIsNotDecided(t *testing.T) {
	ctx, run := begin(t, storagetest.Faulty(storage.NewMemory(), func(call storagetest.Call) storagetest.Fault {
		if strings.Contains(call.Name, stateFolder) {
			return storagetest.Fail
		}
		return storagetest.None
	}))
	batch := &Batch{Attempt: 1}
	_, err := run.WriteState(ctx, batch, "owner", func(io.Writer) error { return nil })
	must(t, err)
	if run.Decide(ctx, batch) == nil {
		t.Error("deciding succeeded")
	}
	if next, err := run.c.NextID(ctx); err != nil || next != 0 {
		t.Errorf("the next batch is %d, %v", next, err)
	}
}

func TestPruningKeepsWhatIsNamedAndBoundsTheRest(t *testing.T) {
	store := storage.NewMemory()
	var first StateFile
	for id := range int64(200) {
		ctx, run := begin(t, store)
		batch := &Batch{ID: id}
		file, err := run.WriteState(ctx, batch, "owner",
			func(w io.Writer) error { _, err := w.Write([]byte{byte(id)}); return err })
		must(t, err)
		if id == 0 {
			first = file
		}
		batch.State = []StateFile{first, file}
		must(t, errors.Join(run.Decide(ctx, batch), run.Commit(ctx, batch, []byte("{}")), run.Prune(ctx, batch)))
		must(t, run.c.ReadState(ctx, first, func(io.Reader) error { return nil }))
	}
	files := 0
	for range store.List(t.Context(), "", "") {
		files++
	}
	if want := 1 + 3*historyLength + 2; files != want {
		t.Errorf("%d files, want %d", files, want)
	}
}

func TestAnotherJobsOrANewerCheckpointIsRefused(t *testing.T) {
	store := storage.NewMemory()
	ctx, _ := begin(t, store)
	if _, err := Open(ctx, "s3://c", "other"); !failure.IsPermanent(err) ||
		!strings.Contains(err.Error(), `belongs to the job "job"`) {
		t.Errorf("another job got %v", err)
	}
	content, err := store.Read(ctx, "c/metadata")
	must(t, errors.Join(err,
		store.Put(ctx, "c/metadata", bytes.Replace(content, []byte(`"format":2`), []byte(`"format":3`), 1))))
	if _, err := Open(ctx, "s3://c", "job"); !failure.IsPermanent(err) ||
		!strings.Contains(err.Error(), "upgrade ingest") {
		t.Errorf("a newer format gave %v", err)
	}
}
