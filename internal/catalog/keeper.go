package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/txlog"
)

// keeperPause is the least time between two looks at the tables.
const keeperPause = 5 * time.Second

// Keeper keeps the entries of a running job's tables current, beside its batches.
type Keeper struct {
	catalog *Catalog
	log     *slog.Logger
	tables  []*keptTable

	due    chan struct{}
	cancel context.CancelFunc
	done   chan struct{}
}

type keptTable struct {
	sink spec.Sink
	log  *txlog.Log
	// schema is the one that the catalog was last given.
	schema string
}

// Keep starts to look after the sinks that name a table. Its first look mends what an earlier run left undone.
func (c *Catalog) Keep(ctx context.Context, sinks []spec.Sink, log *slog.Logger) *Keeper {
	k := &Keeper{catalog: c, log: log, due: make(chan struct{}, 1), done: make(chan struct{})}
	for _, sink := range sinks {
		if sink.Type == "delta" && sink.Table != "" {
			k.tables = append(k.tables, &keptTable{sink: sink})
		}
	}
	ctx, k.cancel = context.WithCancel(ctx)
	k.Committed()
	go k.run(ctx)
	return k
}

// Committed says that a table may have changed.
func (k *Keeper) Committed() {
	select {
	case k.due <- struct{}{}:
	default:
	}
}

func (k *Keeper) run(ctx context.Context) {
	defer close(k.done)
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.due:
		}
		if err := k.look(ctx); err != nil && ctx.Err() == nil {
			k.log.Warn("the catalog is behind a table, and will be tried again", "error", err)
			k.Committed()
		}
		select {
		case <-ctx.Done():
		case <-time.After(keeperPause):
		}
	}
}

// Close looks a last time. Its error says which entry is not as it should be.
func (k *Keeper) Close(ctx context.Context) error {
	k.cancel()
	<-k.done
	return k.look(ctx)
}

func (k *Keeper) look(ctx context.Context) error {
	var failures []error
	for _, table := range k.tables {
		if err := k.update(ctx, table); err != nil {
			failures = append(failures, fmt.Errorf("the rows are in %s, but its entry %s is not current: %w",
				table.sink.Path, table.sink.Table, err))
		}
	}
	return errors.Join(failures...)
}

func (k *Keeper) update(ctx context.Context, table *keptTable) (err error) {
	if table.log == nil {
		table.log, err = txlog.Open(ctx, storage.WithSettings(table.sink.Path, table.sink.S3), k.log)
		if err != nil {
			return err
		}
	}
	head, err := table.log.Refresh(ctx)
	if err != nil {
		return err
	}
	// A table that does not exist yet has no schema.
	metadata := head.Metadata()
	if metadata.SchemaString == table.schema {
		return nil
	}
	columns := definition{metadata.SchemaString, metadata.PartitionColumns}
	err = k.catalog.update(ctx, table.sink.Table, table.sink.Path, columns)
	if errors.Is(err, errFixedColumns) {
		k.log.Warn("the catalog keeps a table's old columns; readers that take them from its log see the new ones",
			"table", table.sink.Table, "cause", err)
		err = nil
	}
	if err == nil {
		table.schema = metadata.SchemaString
	}
	return err
}
