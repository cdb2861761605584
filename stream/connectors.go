package stream

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/connector/callback"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/extension"
	"lakehouse.example/ingest/internal/spec"
)

// OpenSource opens a source of type go, given its key options. A run opens it anew after any error, and
// commands such as check open it too.
type OpenSource func(ctx context.Context, options map[string]string) (Source, error)

// Source is a stream of a program's own. Its rows are counted exactly once, if a position always stands for
// the same place. Its methods are called one at a time.
type Source interface {
	// Schema returns the columns of its rows.
	Schema() *arrow.Schema
	// Read passes to emit the rows of one batch, which follow the position after, and returns the position
	// after those. A new job starts after "". With no rows to give, it returns soon, and a bounded run then ends.
	//
	// The batch may be lost in a crash, so Read must not give up rows that the job may ask for again.
	// emit copies them into memory, so Read decides how large a batch is.
	Read(ctx context.Context, after string, emit func(arrow.RecordBatch) error) (next string, err error)
	Close() error
}

func (open OpenSource) internal(string) (extension.OpenSource, error) {
	if open == nil {
		return nil, errors.New("it is nil")
	}
	return func(settings spec.Source, _ source.Env) (source.Source, error) {
		openReader := func(ctx context.Context) (callback.Reader, error) { return open(ctx, settings.Options) }
		return callback.New(openReader), nil
	}, nil
}

// OpenSink returns a sink of type go, given its key options. A run calls it anew after any error, and
// commands such as check call it too, so it should write nothing.
type OpenSink func(ctx context.Context, options map[string]string) (Sink, error)

// Sink takes a job's batches, in order, as Spark's foreachBatch does. It is at least once: after an error or a
// crash it gets the last batch again, with the same number and the same rows. Numbers only grow, so a sink that
// stores the last one with its rows is exactly once.
//
// Where rows can leave the answer, they have a last column _deleted, and a deleted row has at least its key.
type Sink func(ctx context.Context, batch int64, rows arrow.Table) error

func (open OpenSink) internal(string) (extension.OpenSink, error) {
	if open == nil {
		return nil, errors.New("it is nil")
	}
	return func(ctx context.Context, options map[string]string) (extension.Deliver, error) {
		return open(ctx, options)
	}, nil
}
