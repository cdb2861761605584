package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"

	"lakehouse.example/ingest/internal/report/failure"
)

// ProbeConditionalWrites checks that store refuses to create an object twice,
// which some S3-compatible servers do not. It leaves nothing behind, and asks a bucket only once.
func ProbeConditionalWrites(ctx context.Context, store Store) error {
	home := bucketOf(store)
	_, local := store.(disk)
	if local || home != nil && home.probed.Load() {
		return nil
	}
	name := ".probe-" + rand.Text()
	// A retry inside the client may find the first attempt's object.
	if err := store.PutIfAbsent(ctx, name, []byte("first")); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	err := store.PutIfAbsent(ctx, name, []byte("second"))
	_ = store.Delete(ctx, name) // Readers skip a hidden name that is left.
	switch {
	case err == nil:
		return failure.Permanentf("the server behind %s ignores If-None-Match, so two writers could overwrite "+
			"each other's commits; use a server with conditional writes, such as Amazon S3 or a current MinIO", store)
	case errors.Is(err, fs.ErrExist):
		if home != nil {
			home.probed.Store(true)
		}
		return nil
	default:
		return err
	}
}

// IsRemote reports whether each call to a store is a round trip over a network.
func IsRemote(store Store) bool { return bucketOf(store) != nil }

// bucketOf returns the bucket that a store is part of, or nil.
func bucketOf(store Store) *bucket {
	if folder, ok := store.(sub); ok {
		return bucketOf(folder.parent)
	}
	home, _ := store.(*bucket)
	return home
}
