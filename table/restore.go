package table

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/txlog"
)

// Restore commits a new version with the rows, schema and properties of an
// earlier one, and returns it. It fails if vacuum has taken a file that it needs.
// The marks of streams stay as they are.
func (t *Table) Restore(ctx context.Context, version int64) (*txlog.Snapshot, error) {
	base, err := t.log.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	earlier, err := t.log.At(ctx, version)
	if err != nil {
		return nil, err
	}
	folder, err := datafile.FolderOf(ctx, t.log, earlier)
	if err != nil {
		return nil, err
	}
	for plans := 1; ; plans++ {
		tx := restoration(base, earlier)
		for _, file := range tx.Add {
			if err := folder.Check(ctx, file); err != nil {
				return nil, fmt.Errorf("cannot restore version %d of %s: %w", version, t.log, err)
			}
		}
		after, err := t.log.Commit(ctx, base, tx)
		if !errors.Is(err, txlog.ErrConflict) || plans == mostPlans {
			return after, err
		}
		base = t.log.Head()
	}
}

func restoration(base, earlier *txlog.Snapshot) txlog.Transaction {
	tx := txlog.Transaction{
		Operation:  txlog.OperationRestore,
		Parameters: map[string]string{"version": strconv.FormatInt(earlier.Version(), 10)}, Reads: anyFile,
	}
	d := definition{Metadata: earlier.Metadata()}
	// Column ids are never used twice, and commits that had timestamps go on having them.
	for _, name := range []string{
		deltaschema.MappingMaxID, "delta.enableInCommitTimestamps",
		"delta.inCommitTimestampEnablementVersion", "delta.inCommitTimestampEnablementTimestamp",
	} {
		if value, set := base.Metadata().Configuration[name]; set {
			d.setProperty(name, value)
		}
	}
	if !reflect.DeepEqual(d.Metadata, base.Metadata()) {
		tx.Metadata = &d.Metadata
	}
	for file := range earlier.Files() {
		if !base.Has(file) {
			tx.Add = append(tx.Add, file)
		}
	}
	for file := range base.Files() {
		if !earlier.Has(file) {
			tx.Remove = append(tx.Remove, file)
		}
	}
	return tx
}
