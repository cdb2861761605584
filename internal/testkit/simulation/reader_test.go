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
	store  storage.Store
	log    *txlog.Log
	decode func(content []byte, partition txlog.PartitionValues) ([]string, error)
	// decoded holds the rows of each data file, which never changes.
	decoded map[string][]string
	// outcome is the model's that the table last equalled.
	outcome int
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
	Batch    int64  `parquet:"batch_id,optional"`
	Reason   string `parquet:"reason,optional"`
	Position *struct {
		File string `parquet:"file,optional"`
		Line int64  `parquet:"line,optional"`
	} `parquet:"position,optional"`
}

func decodeRejects(content []byte, _ txlog.PartitionValues) (lines []string, _ error) {
	rows, err := parquet.Read[rejectRow](bytes.NewReader(content), int64(len(content)))
	for _, r := range rows {
		lines = append(lines, describeReject(r.Batch, r.Reason, path.Base(r.Position.File), r.Position.Line))
	}
	return lines, err
}
