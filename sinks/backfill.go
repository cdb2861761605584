package sinks

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
)

// Backfill replaces, in one transaction, the rows whose column (or field within
// it) is in [from, to) by those that fill writes. The bounds are microseconds,
// or days for a date. The job's mark stays as it is. If that goes on to
// another generation meanwhile, or the range gains or loses rows, nothing is replaced.
func (s *Sink) Backfill(
	ctx context.Context, column []string, from, to int64, fill func(write func(arrow.RecordBatch) error) error,
) error {
	backfiller, err := s.backfiller()
	if err != nil {
		return err
	}
	replacement, err := backfiller.Backfill(ctx, sink.Span{Column: column, From: from, To: to})
	if err != nil {
		return err
	}
	defer replacement.Abort(ctx)
	if err := fill(func(rows arrow.RecordBatch) error { return replacement.Write(ctx, rows) }); err != nil {
		return err
	}
	return replacement.Commit(ctx)
}

// Contents describe the rows that a replacement would remove.
type Contents struct {
	// Rows are in the range. Total counts all the sink's rows, and Undated those whose time is null.
	Rows, Total, Undated int64
	// Sum adds up a column over the range, if HasSum says that the sink has the column.
	Sum    int64
	HasSum bool
	// Edited counts the rows of the range that others have deleted or changed, as far as the sink's history shows.
	// It is an estimate once their files are vacuumed. EditedBefore counts those of them that a backfill has
	// covered since.
	Edited, EditedBefore int64
	// HasHistory is false if the sink keeps none, or has cleaned some of it up.
	HasHistory bool
}

// Count describes the rows that [Sink.Backfill] would remove, or with no column all rows.
// sum names a BIGINT column to add up, or is empty.
func (s *Sink) Count(ctx context.Context, column []string, from, to int64, sum string) (Contents, error) {
	backfiller, err := s.backfiller()
	if err != nil {
		return Contents{}, err
	}
	contents, err := backfiller.Count(ctx, sink.Span{Column: column, From: from, To: to}, sum)
	return Contents(contents), err
}

func (s *Sink) backfiller() (sink.Backfiller, error) {
	backfiller, ok := s.opened.(sink.Backfiller)
	if !ok {
		return nil, failure.Settingf("type",
			"this sink cannot replace rows; backfill works with delta, postgres and mysql")
	}
	return backfiller, nil
}
