package files

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/value/column"
)

const batchVersion = 1

// batch is a staged batch, as the checkpoint records it.
type batch struct {
	Version int          `json:"filesVersion"`
	Format  format       `json:"format"`
	Files   []stagedFile `json:"files"`
}

type stagedFile struct {
	// Staged is the name of its rows in the checkpoint, and Size theirs. Name is its own, in the sink's folder.
	Staged string `json:"staged"`
	Size   int64  `json:"size"`
	Name   string `json:"name"`
}

type stager struct {
	*files
	mark   sink.Mark
	router *datafile.Router
}

func (f *files) Stage(_ context.Context, mark sink.Mark, mode sink.Mode) (sink.Stager, error) {
	if mode != sink.Append {
		return nil, errOnlyAppends
	}
	staged := datafile.Format{TargetSize: int64(f.Settings.TargetFileSize)}
	if as := formatOf(f.Settings); as.Name == parquet {
		staged.Compression = as.Compression
	}
	return &stager{files: f, mark: mark, router: f.staging.NewRouter(staged, sink.StagingPrefix(mark))}, nil
}

func (s *stager) Write(ctx context.Context, rows arrow.RecordBatch) error {
	_, err := s.router.Write(ctx, column.FromRecord(s.Columns, rows), int(rows.NumRows()))
	return err
}

func (s *stager) Delete(context.Context, arrow.RecordBatch) error { return errOnlyAppends }

func (s *stager) Finish(ctx context.Context) (json.RawMessage, error) {
	partitions, err := s.router.Close(ctx)
	if err != nil {
		return nil, err
	}
	b := batch{Version: batchVersion, Format: formatOf(s.Settings)}
	for i, file := range slices.Concat(partitions...) {
		folder, err := s.staging.WholePartitionFolder(file.PartitionValues)
		if err != nil {
			return nil, err
		}
		// A job's names rise from batch to batch, which suits a reader with ordered_names.
		name := fmt.Sprintf("%spart-%010d-%05d-%016x%s", folder, s.mark.Batch, i, s.mark.Attempt, b.Format.extension())
		b.Files = append(b.Files, stagedFile{Staged: file.Path, Size: file.Size, Name: name})
	}
	return json.Marshal(b)
}

func (s *stager) Abort(ctx context.Context) { s.router.Abort(ctx) }
