package simulation

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/parquet-go/parquet-go"

	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/txlog"
)

// reader follows one table, as somebody who queries it would.
type reader struct {
	folder string
	store  storage.Store
	log    *txlog.Log
	decode func(content []byte, partition txlog.PartitionValues) ([]string, error)
	// decoded holds the rows of each data file, which never changes.
	decoded map[string][]string
	history *history
	// outcome is the one of the history that the table last equalled.
	outcome int
	// foreignRows counts another writer's rows that should be in the table.
	foreignRows int
}

// check wants the table to be as the model has it after a whole batch, and never to go back.
func (r *reader) check(ctx context.Context) error {
	rows, err := r.rows(ctx)
	if err != nil {
		return err
	}
	own := slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return row == foreignRow.String() })
	foreign := len(rows) - len(own)
	for i, o := range r.history.outcomes[r.outcome:] {
		if i > 0 && o.truncates && foreign == 0 {
			r.foreignRows = 0
		}
		if slices.Equal(own, o.rows) && foreign == r.foreignRows {
			r.outcome += i
			return nil
		}
	}
	return fmt.Errorf("%s holds no whole batch, or lacks some of %d foreign rows:\n  %q\nthe newest batch gives\n  %q",
		r.folder, r.foreignRows, rows, r.history.newest())
}

func (r *reader) rows(ctx context.Context) (rows []string, err error) {
	snapshot, err := r.log.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	for file := range snapshot.Files() {
		if _, err := r.store.Stat(ctx, file.Path); err != nil {
			return nil, fmt.Errorf("version %d needs a file that is gone: %w", snapshot.Version(), err)
		}
		if _, known := r.decoded[file.Path]; !known {
			content, _ := r.store.Read(ctx, file.Path)
			if r.decoded[file.Path], err = r.decode(content, file.PartitionValues); err != nil {
				return nil, err
			}
		}
		rows = append(rows, r.decoded[file.Path]...)
	}
	slices.Sort(rows)
	return rows, nil
}

func decodeOutput(content []byte, partition txlog.PartitionValues) (lines []string, _ error) {
	rows, err := parquet.Read[row](bytes.NewReader(content), int64(len(content)))
	for _, r := range rows {
		if key := partition["k"]; key != "" {
			r.K = key
		}
		lines = append(lines, r.String())
	}
	return lines, err
}

type rejectRow struct {
	Batch    int64     `parquet:"batch_id,optional"`
	Reason   string    `parquet:"reason,optional"`
	Source   string    `parquet:"source,optional"`
	Output   string    `parquet:"output,optional"`
	Position *position `parquet:"position,optional"`
}

type position struct {
	File string `parquet:"file,optional"`
	Line int64  `parquet:"line,optional"`
}

func (r rejectRow) String() string {
	return fmt.Sprintf("batch %d: %s for %s, %s/%s:%d",
		r.Batch, r.Reason, r.Output, r.Source, path.Base(r.Position.File), r.Position.Line)
}

func decodeRejects(content []byte, _ txlog.PartitionValues) (lines []string, _ error) {
	rows, err := parquet.Read[rejectRow](bytes.NewReader(content), int64(len(content)))
	for _, r := range rows {
		lines = append(lines, r.String())
	}
	return lines, err
}
