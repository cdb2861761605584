package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"strings"
	"sync/atomic"

	"lakehouse.example/ingest/internal/report/failure"
)

// ProbeConditionalWrites checks that store refuses to create an object twice,
// which some S3-compatible servers do not. It leaves nothing behind, and asks a bucket only once.
func ProbeConditionalWrites(ctx context.Context, store Store) error {
	home := remoteOf(store)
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
		return failure.Permanentf("the server behind %s ignores %s, so two writers could overwrite "+
			"each other's commits; use a server with conditional writes, such as the cloud's own or a current MinIO",
			store, conditionOf(store))
	case errors.Is(err, fs.ErrExist):
		if home != nil {
			home.probed.Store(true)
		}
		return nil
	default:
		return err
	}
}

func conditionOf(store Store) string {
	if strings.HasPrefix(store.String(), "gs://") {
		return "ifGenerationMatch"
	}
	return "If-None-Match"
}

// remote is a part of each store that is a whole bucket.
type remote struct {
	// probed is set once the server has been seen to refuse a second creation.
	probed atomic.Bool
}

func (r *remote) asRemote() *remote { return r }

// IsRemote reports whether each call to a store is a round trip over a network.
func IsRemote(store Store) bool { return remoteOf(store) != nil }

// remoteOf returns nil for a store that is no part of a bucket.
func remoteOf(store Store) *remote {
	switch s := store.(type) {
	case sub:
		return remoteOf(s.parent)
	case interface{ asRemote() *remote }:
		return s.asRemote()
	default:
		return nil
	}
}
