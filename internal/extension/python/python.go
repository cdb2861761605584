// Package python runs a job's Python functions and sinks in worker processes, over Arrow IPC.
// It starts one for each caller that finds none free, replaces those that die or hang, and ends them all.
package python

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"lakehouse.example/ingest/internal/extension"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// loadingTime is how long an interpreter may take to start, or a module to be imported.
const loadingTime = 10 * time.Minute

// Pool is a job's workers. Any number of goroutines may use it.
type Pool struct {
	// Interpreter is a program's name or path, and Folder where it runs.
	Interpreter, Folder string
	Zone                *time.Location
	Log                 *slog.Logger

	mu   sync.Mutex
	idle []*process
	// ctx ends the calls of functions, which the engine makes without one.
	ctx      context.Context
	declared int
}

// UseContext gives the calls of functions their context from now on.
func (p *Pool) UseContext(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ctx = ctx
}

func (p *Pool) context() context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.ctx, context.Background())
}

// Close ends the workers. None may be in a call.
func (p *Pool) Close() {
	// An exit handler may have something to send.
	const patience = 5 * time.Second
	var all sync.WaitGroup
	for _, worker := range p.idle {
		all.Go(func() { worker.stop(patience) })
	}
	all.Wait()
	p.idle = nil
}

func (p *Pool) take(ctx context.Context) (*process, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		worker := p.idle[last]
		p.idle = p.idle[:last]
		return worker, nil
	}
	p.mu.Unlock()
	worker, err := start(p.Interpreter, p.Folder, p.Log)
	if err != nil {
		return nil, failure.Permanentf("cannot start Python: %w. Install it with pyarrow, "+
			"or name its interpreter with the key python", err)
	}
	if _, err := worker.exchange(ctx, nil, nil, loadingTime); err != nil {
		ending := worker.stop(time.Second)
		if !worker.command.ProcessState.Exited() {
			return nil, &deathError{ending}
		}
		return nil, failure.Permanentf("%s ended with %s%s. It must be Python 3.9 or later, with pyarrow; "+
			"name another interpreter with the key python", p.Interpreter, ending, worker.printed.lastWords())
	}
	return worker, nil
}

func (p *Pool) release(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, worker)
}

// deathError says that a worker ended in a call.
type deathError struct{ ending string }

func (e *deathError) Error() string { return "Python ended with " + e.ending }

// Function is one that the workers load when they first need it.
type Function struct {
	pool *Pool
	load request
	// returns is VOID for a sink.
	returns schema.Type
	timeout time.Duration
}

// Declare names a function. returns is VOID for a sink's. A call that gets no further within timeout is ended.
func (p *Pool) Declare(name spec.PythonName, returns schema.Type, timeout time.Duration) *Function {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.declared++
	load := request{Op: "load", ID: p.declared, Module: name.Module, Function: name.Function, Zone: p.Zone.String()}
	return &Function{pool: p, load: load, returns: returns, timeout: timeout}
}

// Check fails, with Python's own words, unless the function can be loaded.
func (f *Function) Check(ctx context.Context) error {
	_, err := f.call(ctx, nil, nil)
	return err
}

// call asks a worker, and another if that one dies, as one may for reasons of its own. asked may be nil.
func (f *Function) call(ctx context.Context, asked *request, body []byte) (answer *reply, err error) {
	const attempts = 3
	for range attempts {
		answer, err = f.try(ctx, asked, body)
		if _, hasDied := errors.AsType[*deathError](err); !hasDied || ctx.Err() != nil {
			return answer, cmp.Or(ctx.Err(), err)
		}
		f.pool.Log.Warn("a Python worker has died", "function", f.load.Function, "error", err)
		// Whatever killed it may have killed the idle ones too.
		f.pool.discardIdle()
	}
	return nil, fmt.Errorf("%w, %d times in a row", err, attempts)
}

func (p *Pool) discardIdle() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, worker := range idle {
		worker.stop(time.Second)
	}
}

func (f *Function) try(ctx context.Context, asked *request, body []byte) (*reply, error) {
	worker, err := f.pool.take(ctx)
	if err != nil {
		return nil, err
	}
	answer, patience := &reply{}, loadingTime
	if !worker.isLoaded[f.load.ID] {
		answer, err = worker.exchange(ctx, &f.load, f.describeResult(), patience)
		worker.isLoaded[f.load.ID] = err == nil && answer.Failure == ""
	}
	if worker.isLoaded[f.load.ID] && asked != nil {
		asked.ID, patience = f.load.ID, f.timeout
		answer, err = worker.exchange(ctx, asked, body, patience)
	}
	switch {
	case errors.Is(err, errHangs):
		worker.stop(0)
		const hung = "the Python worker got no further for %s, and was ended; raise timeout if it needs longer"
		return nil, fmt.Errorf(hung, patience)
	case errors.Is(err, errTooLarge):
		worker.stop(0)
		return nil, &extension.RaisedError{Err: err}
	case err != nil:
		return nil, &deathError{worker.stop(time.Second) + worker.printed.lastWords()}
	}
	defer f.pool.release(worker)
	if !worker.isLoaded[f.load.ID] && answer.Failure == raised {
		return nil, failure.Permanentf("cannot load %s from %s: %s", f.load.Function, f.load.Module, answer.Message)
	}
	return answer, f.errorOf(answer)
}

func (f *Function) errorOf(answer *reply) error {
	switch answer.Failure {
	case raised:
		return &extension.RaisedError{Err: errors.New(answer.Message)}
	case passing:
		return errors.New(answer.Message)
	case wrong:
		return failure.Permanentf("%s. Return %s, or correct returns", answer.Message, f.returns)
	default:
		return nil
	}
}

func (f *Function) describeResult() []byte {
	if f.returns.Kind == schema.Null {
		return nil
	}
	encoded, _ := encode(schema.ToArrow([]schema.Field{{Name: "value", Type: f.returns}})) // No rows, no error.
	return encoded
}

func encode(columns *arrow.Schema, records ...arrow.RecordBatch) ([]byte, error) {
	var encoded bytes.Buffer
	stream := ipc.NewWriter(&encoded, ipc.WithSchema(columns))
	for _, record := range records {
		if err := stream.Write(record); err != nil {
			return nil, err
		}
	}
	err := stream.Close()
	return encoded.Bytes(), err
}

// Compute returns the way to call the function on each row's values, or on whole arrays.
func (f *Function) Compute(isVectorized bool) extension.Compute {
	op := "values"
	if isVectorized {
		op = "arrays"
	}
	return func(args arrow.RecordBatch) (*column.Vector, []expr.RowError, error) {
		body, err := encode(args.Schema(), args)
		if err != nil {
			return nil, nil, err
		}
		answer, err := f.call(f.pool.context(), &request{Op: op}, body)
		if err != nil {
			return nil, nil, err
		}
		var failures []expr.RowError
		for _, failed := range answer.Failed {
			failures = append(failures, expr.RowError{Row: failed.Row, Err: errors.New(failed.Message)})
		}
		results, err := f.decode(answer.body, args.NumRows())
		return results, failures, err
	}
}

func (f *Function) decode(body []byte, rows int64) (*column.Vector, error) {
	stream, err := ipc.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if !stream.Next() || stream.RecordBatch().NumRows() != rows {
		return nil, cmp.Or(stream.Err(), errors.New("the worker's reply lacks rows"))
	}
	results := column.FromArrow(f.returns, stream.RecordBatch().Column(0))
	if err := results.CheckValues(); err != nil {
		return nil, &extension.RaisedError{Err: err}
	}
	return results, nil
}

// Deliver is an extension.Deliver. An exception that cannot pass needs a person, since no row is to blame.
func (f *Function) Deliver(ctx context.Context, batch int64, rows arrow.Table) error {
	var records []arrow.RecordBatch
	for reader := array.NewTableReader(rows, 0); reader.Next(); {
		reader.RecordBatch().Retain()
		records = append(records, reader.RecordBatch())
	}
	body, err := encode(rows.Schema(), records...)
	if err == nil {
		_, err = f.call(ctx, &request{Op: "write", Batch: batch}, body)
	}
	if _, isRaised := errors.AsType[*extension.RaisedError](err); isRaised {
		return failure.Permanentf("%s, given batch %d: %w. Mend it, and the next run hands it that batch again",
			f.load.Function, batch, err)
	} else if err != nil {
		return fmt.Errorf("%s, given batch %d: %w", f.load.Function, batch, err)
	}
	return nil
}
