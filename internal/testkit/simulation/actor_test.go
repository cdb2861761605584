package simulation

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"lakehouse.example/ingest/internal/storage"
)

var (
	errInjected = errors.New("injected fault")
	errCrashed  = errors.New("the process is dead")
)

// actor is a process. It is also that process's view of the storage, in which each call waits for the scheduler.
type actor struct {
	scheduler *scheduler
	// purpose is for the trace.
	name, purpose string
	// edit, reset and finalizes tell the model what this actor's batches mean. Upkeep has no edit, and a run no reset.
	edit      *edit
	reset     *reset
	finalizes bool
	// beganAfter is the last batch that had been decided by then.
	beganAfter int64

	cancel context.CancelFunc
	stop   chan struct{}
	// pausedUntil is a step.
	pausedUntil          int
	dead, stopped, ended bool
	err                  error
}

// call is a request that has left an actor.
type call struct {
	actor    *actor
	op, name string
	writes   bool
	// land applies it to the storage, and reply takes what the actor hears.
	land  func(context.Context) error
	reply chan error
}

// isCommit reports whether the call writes to a table's log.
func (c *call) isCommit() bool { return c.writes && strings.Contains(c.name, "_delta_log/") }

func (a *actor) request(ctx context.Context, op, name string, writes bool, land func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c := &call{actor: a, op: op, name: name, writes: writes, land: land, reply: make(chan error, 1)}
	a.scheduler.submit(c)
	return <-c.reply
}

func query[T any](
	ctx context.Context, a *actor, op, name string, read func(context.Context) (T, error),
) (result T, err error) {
	err = a.request(ctx, op, name, false, func(ctx context.Context) (err error) {
		result, err = read(ctx)
		return err
	})
	return result, err
}

func (a *actor) String() string { return "s3://" }

func (a *actor) Read(ctx context.Context, name string) ([]byte, error) {
	return query(ctx, a, "read", name, func(ctx context.Context) ([]byte, error) {
		return a.scheduler.store.Read(ctx, name)
	})
}

func (a *actor) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	return query(ctx, a, "open", name, func(ctx context.Context) (io.ReadCloser, error) {
		return a.scheduler.store.Open(ctx, name, offset)
	})
}

func (a *actor) ReadAt(ctx context.Context, name string, p []byte, offset int64) (int, error) {
	return query(ctx, a, "range", name, func(ctx context.Context) (int, error) {
		return a.scheduler.store.ReadAt(ctx, name, p, offset)
	})
}

func (a *actor) Stat(ctx context.Context, name string) (storage.Object, error) {
	return query(ctx, a, "stat", name, func(ctx context.Context) (storage.Object, error) {
		return a.scheduler.store.Stat(ctx, name)
	})
}

func (a *actor) List(ctx context.Context, prefix, after string) iter.Seq2[storage.Object, error] {
	return func(yield func(storage.Object, error) bool) {
		objects, err := query(ctx, a, "list", prefix, func(ctx context.Context) (objects []storage.Object, _ error) {
			for object := range a.scheduler.store.List(ctx, prefix, after) {
				objects = append(objects, object)
			}
			return objects, nil
		})
		if err != nil {
			yield(storage.Object{}, err)
			return
		}
		for _, object := range objects {
			if !yield(object, nil) {
				return
			}
		}
	}
}

func (a *actor) Put(ctx context.Context, name string, data []byte) error {
	data = bytes.Clone(data) // The write may land after the call has returned.
	return a.request(ctx, "put", name, true, func(ctx context.Context) error {
		return a.scheduler.store.Put(ctx, name, data)
	})
}

func (a *actor) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	data = bytes.Clone(data)
	return a.request(ctx, "create", name, true, func(ctx context.Context) error {
		err := a.scheduler.store.PutIfAbsent(ctx, name, data)
		if err == nil {
			a.scheduler.judge.created(a, name, data)
		}
		return err
	})
}

func (a *actor) Delete(ctx context.Context, names ...string) error {
	return a.request(ctx, "delete", strings.Join(names, " "), true, func(ctx context.Context) error {
		return a.scheduler.store.Delete(ctx, names...)
	})
}

func (a *actor) Create(ctx context.Context, name string) (storage.Upload, error) {
	return &upload{commit: func(data []byte) error { return a.Put(ctx, name, data) }}, nil
}

type upload struct {
	bytes.Buffer
	commit func([]byte) error
}

func (u *upload) Commit() error { return u.commit(u.Bytes()) }
func (u *upload) Abort()        {}
