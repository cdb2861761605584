// Package extension is the contract between a job and code that is not ingest's own: what a Go program
// adds, and how a call into any such code is made safe. Package python runs Python's.
package extension

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Set is what a Go program adds. The zero Set adds nothing.
type Set struct {
	plan.Code
	// Sources and Sinks are those of type go, by the name in their key function.
	Sources map[string]OpenSource
	Sinks   map[string]OpenSink
}

// OpenSource opens a source with its section of the job file.
type OpenSource = func(spec.Source, source.Env) (source.Source, error)

// OpenSink returns the way into a sink, given its options.
type OpenSink = func(ctx context.Context, options map[string]string) (Deliver, error)

// Deliver hands a sink one batch. It may be called again with the same number and the same rows.
type Deliver = func(ctx context.Context, batch int64, rows arrow.Table) error

// RaisedError is a fault that some row of a call has caused. Any other error is no row's.
type RaisedError struct{ Err error }

func (e *RaisedError) Error() string { return e.Err.Error() }
func (e *RaisedError) Unwrap() error { return e.Err }

// Compute returns a function's value for each row, and the rows that failed.
type Compute = func(args arrow.RecordBatch) (*column.Vector, []expr.RowError, error)

// NewCall returns the Call of a function. If compute raises an error, it is called
// on each half of the rows, and so on, until the rows that cause it are found.
func NewCall(
	f *expr.OwnFunction, compute Compute,
) func([]*column.Vector, int) (*column.Vector, []expr.RowError, error) {
	return func(args []*column.Vector, rows int) (*column.Vector, []expr.RowError, error) {
		fields := make([]schema.Field, len(args))
		for i, arg := range args {
			fields[i] = schema.Field{Name: fmt.Sprint("arg", i), Type: arg.Type}
			if !f.TakesAny {
				fields[i].Name = f.Params[i].Name
			}
		}
		h := halving{name: f.Name, compute: compute, results: column.New(f.Returns)}
		if err := h.add(column.ToRecord(schema.ToArrow(fields), args, rows)); err != nil {
			return nil, nil, fmt.Errorf("the function %s: %w", f.Name, err)
		}
		return h.results, h.failures, nil
	}
}

type halving struct {
	name     string
	compute  Compute
	results  *column.Vector
	failures []expr.RowError
}

func (h *halving) add(args arrow.RecordBatch) error {
	rows := args.NumRows()
	results, failures, err := h.compute(args)
	if _, isRaised := errors.AsType[*RaisedError](err); isRaised && rows > 1 {
		if err := h.add(args.NewSlice(0, rows/2)); err != nil {
			return err
		}
		return h.add(args.NewSlice(rows/2, rows))
	} else if isRaised {
		h.fail(0, err)
		h.results.AppendNull()
		return nil
	} else if err != nil {
		return err
	}
	for _, failed := range failures {
		h.fail(failed.Row, failed.Err)
	}
	h.results.AppendRange(results, 0, int(rows))
	return nil
}

// fail notes the error of a row, counted from the next that will be added.
func (h *halving) fail(row int32, err error) {
	h.failures = append(h.failures, expr.RowError{
		Row: int32(h.results.Len) + row, Err: fmt.Errorf("the function %s: %w", h.name, err),
	})
}
