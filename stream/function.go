package stream

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakehouse.example/ingest/internal/extension"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Function is a scalar function for a job's SQL.
type Function struct {
	// Params names and types the arguments as SQL does: "gross DECIMAL(12,2), rate DOUBLE". Calls are cast to them.
	Params string
	// Returns is the SQL type of the result.
	Returns string
	// Call appends a value to out for each row of args, which are lent for the call and may be null. It runs on
	// several goroutines at once.
	//
	// An error or a panic rejects the records that cause it, which are found by calling again on halves of
	// the rows. One that is marked [Temporary] retries the batch instead.
	Call func(args arrow.RecordBatch, out array.Builder) error
	// Deterministic lets Call be repeated for a row, and so be the key of a join.
	Deterministic bool
}

func parseSignature(params, returns string) (fields []schema.Field, result schema.Type, err error) {
	if strings.TrimSpace(params) != "" {
		if fields, err = sql.ParseSchema(params); err != nil {
			return nil, result, fmt.Errorf("its Params: %w", err)
		}
	}
	if result, err = sql.ParseType(returns); err != nil {
		return nil, result, fmt.Errorf("its Returns: %w", err)
	}
	return fields, result, nil
}

func (f Function) internal(name string) (own *expr.OwnFunction, err error) {
	own = &expr.OwnFunction{Name: name, IsDeterministic: f.Deterministic}
	if own.Params, own.Returns, err = parseSignature(f.Params, f.Returns); err != nil {
		return nil, err
	}
	if f.Call == nil {
		return nil, errors.New("it has no Call")
	}
	own.Call = extension.NewCall(own, func(args arrow.RecordBatch) (*column.Vector, []expr.RowError, error) {
		out := array.NewBuilder(memory.DefaultAllocator, own.Returns.Arrow())
		switch err := guarded(func() error { return f.Call(args, out) }); {
		case isTemporary(err):
			return nil, nil, err
		case err != nil:
			return nil, nil, &extension.RaisedError{Err: err}
		case int64(out.Len()) != args.NumRows():
			return nil, nil, failure.Permanentf("it appended %d values for %d rows", out.Len(), args.NumRows())
		}
		results := column.FromArrow(own.Returns, out.NewArray())
		if err := results.CheckValues(); err != nil {
			return nil, nil, &extension.RaisedError{Err: err}
		}
		return results, nil, nil
	})
	return own, nil
}
