package database

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/sinks/staged"
	"lakehouse.example/ingest/internal/storage"
)

// The deadlines that a Server sets itself.
const (
	ConnectTimeout = 10 * time.Second
	// IdleTimeout is how long the database waits for a silent process that holds its locks.
	IdleTimeout = 30 * time.Second
	// LockTimeout outlasts IdleTimeout, so that a new run gets past a paused one.
	LockTimeout = 60 * time.Second
)

const readTimeout = 30 * time.Second

// timeFor returns the deadline of a transaction that writes so many rows.
func timeFor(rows int64) time.Duration { return 5*time.Minute + time.Duration(rows)*time.Millisecond }

// RefusedError means that the database will never take some row of a batch as the table stands.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

type database struct {
	sink.Config
	server Server
	// inUse is held for each transaction.
	inUse sync.Mutex
	// known is the table as it was last seen.
	known atomic.Pointer[Table]
}

type serverKey struct{}

// WithServer returns a context in which Open asks connect for a table's server, so that a test can put a model there.
func WithServer(ctx context.Context, connect func(table string) Server) context.Context {
	return context.WithValue(ctx, serverKey{}, connect)
}

// Open checks the job's output against the server's table, if there is one, and writes nothing.
func Open(ctx context.Context, config sink.Config, server Server) (sink.Sink, error) {
	if connect, ok := ctx.Value(serverKey{}).(func(string) Server); ok {
		server = connect(config.Settings.Table)
	}
	d := &database{Config: config, server: server}
	err := d.transact(ctx, readTimeout, func(ctx context.Context, tx Tx) error {
		table, err := d.describe(ctx, tx)
		if err != nil {
			return err
		}
		layout, err := d.fit(table, d.Columns, d.Settings.Key, d.Settings.History)
		if err != nil && table.Exists && d.OverwriteSchema {
			return fmt.Errorf("%w\nA reset deletes only rows. "+
				"To have the table made anew for this query, drop it and run the reset again", err)
		}
		if err != nil {
			return err
		}
		d.warnOfScans(table, layout)
		if d.Deletes {
			return tx.CheckDelete(ctx, table)
		}
		return nil
	})
	if err != nil {
		server.Close(ctx)
		return nil, err
	}
	return d, nil
}

// transact runs work in a transaction, which is rolled back unless work commits it.
func (d *database) transact(ctx context.Context, limit time.Duration, work func(context.Context, Tx) error) error {
	d.inUse.Lock()
	defer d.inUse.Unlock()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	const attempts = 3
	for attempt := 1; ; attempt++ {
		tx, err := d.server.Begin(ctx)
		if err == nil {
			err = work(ctx, tx)
			tx.End(ctx)
		}
		if attempt == attempts || !d.server.LostRace(err) {
			return d.server.Explain(err)
		}
	}
}

func (d *database) describe(ctx context.Context, tx Tx) (*Table, error) {
	table, err := tx.Describe(ctx)
	if err == nil {
		d.known.Store(table)
	}
	return table, err
}

func (d *database) lock(ctx context.Context, tx Tx) (*Table, error) {
	if err := tx.Lock(ctx); err != nil {
		return nil, err
	}
	return d.describe(ctx, tx)
}

func marksOf(ctx context.Context, tx Tx, table *Table) (map[string]sink.Mark, error) {
	if !table.Exists || !table.MarksExist {
		return nil, nil
	}
	return tx.Marks(ctx, table)
}

func (d *database) Inspect(ctx context.Context, since json.RawMessage) (state sink.State, err error) {
	err = d.transact(ctx, readTimeout, func(ctx context.Context, tx Tx) error {
		table, err := d.describe(ctx, tx)
		if err != nil {
			return err
		}
		marks, err := marksOf(ctx, tx, table)
		state.Mark = marks[d.Job]
		delete(marks, d.Job)
		state.OtherJobs = slices.Sorted(maps.Keys(marks))
		return err
	})
	if err != nil {
		return sink.State{}, err
	}
	return state, sink.CheckReceipt(since, state.Mark, "the table "+d.Settings.Table)
}

func (d *database) Publish(
	ctx context.Context, previous, next sink.Mark, description json.RawMessage,
) (json.RawMessage, error) {
	b, err := staged.Decode[batch](description)
	if err != nil {
		return nil, err
	}
	err = d.transact(ctx, timeFor(b.changes()), func(ctx context.Context, tx Tx) error {
		table, err := d.lock(ctx, tx)
		if err != nil {
			return err
		}
		marks, err := marksOf(ctx, tx, table)
		switch found := marks[d.Job]; {
		case err != nil || found == next:
			return err
		case found != previous:
			return &sink.FencedError{Found: found, Expected: previous}
		}
		if err := d.apply(ctx, tx, table, change{batch: b, store: d.Staging}); err != nil {
			return err
		}
		if err := tx.SetMark(ctx, d.Job, next); err != nil {
			return err
		}
		return tx.Commit(ctx)
	})
	if refusal, ok := errors.AsType[*RefusedError](err); ok {
		return nil, failure.Permanentf("%w.\nThis batch is already decided, so an edit to the query does not change "+
			"its rows. Change the table to take them and run the job again, or start over with `ingest reset`", refusal)
	}
	if err != nil {
		return nil, err
	}
	return sink.Receipt(next), nil
}

// change is staged rows on their way into the table.
type change struct {
	batch
	store storage.Store
	// span limits what a batch in the Replace mode removes.
	span *Span
}

func (d *database) apply(ctx context.Context, tx Tx, table *Table, c change) error {
	rows, err := c.Open(ctx, c.store)
	if err != nil {
		return err
	}
	defer rows.Close()
	layout, err := d.fit(table, rows.Columns, c.Key, c.SharedKeys)
	if err != nil {
		return err
	}
	if err := tx.Prepare(ctx, table, layout); err != nil {
		return err
	}
	if c.Mode == sink.Replace {
		if err := tx.Delete(ctx, c.span); err != nil {
			return err
		}
	}
	if c.Deleted != nil {
		if err := deleteKeys(ctx, tx, layout, c); err != nil {
			return err
		}
	}
	if c.Rows == 0 {
		return nil
	}
	// Two texts may be read as one value, as those of a uuid in either letter case are.
	isParsed := slices.ContainsFunc(layout.Key, func(i int) bool {
		return layout.Columns[i].Parses(rows.Columns[i].Type)
	})
	return tx.Insert(ctx, layout, rows, isParsed || !c.DistinctKeys)
}

func deleteKeys(ctx context.Context, tx Tx, layout *Layout, c change) error {
	keys, err := c.Deleted.Open(ctx, c.store)
	if err != nil {
		return err
	}
	defer keys.Close()
	return tx.DeleteKeys(ctx, Keys{Columns: layout.KeyColumns(), Fields: keys.Columns, Each: keys.Each})
}

func (d *database) Close(ctx context.Context) { d.server.Close(ctx) }
