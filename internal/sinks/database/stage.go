package database

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/sinks/staged"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// batch is a staged batch, as the checkpoint records it.
type batch struct {
	staged.File
	Mode sink.Mode `json:"mode"`
	Key  []string  `json:"key,omitempty"`
	// DistinctKeys means that no key is there twice, which saves the database a sort.
	DistinctKeys bool `json:"distinctKeys,omitempty"`
	// SharedKeys means that rows may share a key, so that none replaces another.
	SharedKeys bool `json:"sharedKeys,omitempty"`
	// Deleted holds the key's columns of the rows to delete first.
	Deleted *staged.File `json:"deleted,omitempty"`
}

// changes counts the rows that the batch writes or deletes.
func (b batch) changes() int64 {
	if b.Deleted == nil {
		return b.Rows
	}
	return b.Rows + b.Deleted.Rows
}

// mostHashes bounds the memory spent on finding out whether a batch repeats a key.
const mostHashes = 4 << 20

// safeIndexEntry is a size that any index takes. Whether it takes more depends on how well the values compress.
const safeIndexEntry = 640

// stager checks rows against the table and writes them to a staged file.
type stager struct {
	*database
	layout *Layout
	store  storage.Store
	file   *staged.Writer
	mode   sink.Mode
	mark   sink.Mark
	// deleted is nil until a key is deleted.
	deleted *staged.Writer

	keys   keytable.Keys
	hashes []uint64
	// mended counts, by column, the strings that had to be changed.
	mended []int
}

func (d *database) Stage(ctx context.Context, mark sink.Mark, mode sink.Mode) (sink.Stager, error) {
	return d.newStager(ctx, d.Staging, mark, mode)
}

func (d *database) newStager(
	ctx context.Context, store storage.Store, mark sink.Mark, mode sink.Mode,
) (*stager, error) {
	layout, err := d.fit(d.known.Load(), d.Columns, d.keyFor(mode), d.Settings.History)
	if err != nil {
		return nil, err
	}
	file, err := staged.Create(ctx, store, mark, d.Columns)
	if err != nil {
		return nil, err
	}
	mended := make([]int, len(d.Columns))
	return &stager{database: d, layout: layout, store: store, file: file, mode: mode, mark: mark, mended: mended}, nil
}

func (d *database) keyFor(mode sink.Mode) []string {
	if mode == sink.Append {
		return nil
	}
	return d.Settings.Key
}

func (s *stager) Write(_ context.Context, record arrow.RecordBatch) error {
	columns := column.FromRecord(s.Columns, record)
	rows := int(record.NumRows())
	var indexed []*column.Vector
	for i, c := range s.layout.Columns {
		var mended int
		columns[i], mended = storable(columns[i], s.layout.limits.NoNUL)
		s.mended[i] += mended
		if row, why := c.firstMisfit(columns[i], rows); row >= 0 {
			return s.refuse(i, columns[i], row, why, "change the column")
		}
		if c.Indexed {
			indexed = append(indexed, columns[i])
		}
	}
	if row, _ := firstLargerThan(safeIndexEntry, indexed, rows); row >= 0 {
		s.layout.needsTrial = true
	}
	limits := s.layout.limits
	if row, i := firstLargerThan(limits.RowBytes, columns, rows); row >= 0 {
		why := fmt.Sprintf("a row can take only %d bytes", limits.RowBytes)
		return s.refuse(i, columns[i], row, why, limits.RowBytesSetting)
	}
	key := make([]*column.Vector, len(s.layout.Key))
	for i, place := range s.layout.Key {
		key[i] = columns[place]
	}
	if row, i := firstLargerThan(limits.KeyBytes, key, rows); row >= 0 {
		return s.refuse(s.layout.Key[i], key[i], row, fmt.Sprintf("a key can take only %d bytes", limits.KeyBytes), "")
	}
	if len(key) > 0 && len(s.hashes)+rows <= mostHashes {
		s.keys.Encode(key, rows)
		s.hashes = append(s.hashes, s.keys.Hashes...)
	}
	return s.file.Write(columns, rows)
}

func (s *stager) Delete(ctx context.Context, record arrow.RecordBatch) (err error) {
	if len(s.layout.Key) == 0 || s.mode == sink.Replace {
		return failure.Settingf("key", "a row can be deleted only by its key, in the modes upsert and revise")
	}
	keys, count := s.layout.storedKeys(column.FromRecord(s.Columns, record), int(record.NumRows()))
	if count == 0 {
		return nil
	}
	if s.deleted == nil {
		if s.deleted, err = staged.CreateKeys(ctx, s.store, s.mark, s.layout.keyFields(s.Columns)); err != nil {
			return err
		}
	}
	return s.deleted.Write(keys, count)
}

const undecided = "Nothing of this batch was written: change the value or leave its row out in the query"

func (s *stager) refuse(place int, v *column.Vector, row int, why, otherRemedy string) error {
	if otherRemedy != "" {
		otherRemedy = ", or " + otherRemedy
	}
	c := s.layout.Columns[place]
	var widening string
	if statement := s.widenStatement(c, v.Type); statement != "" && why == outOfRange {
		widening = ". To widen the column, run:\n  " + statement
	}
	return failure.Permanentf("column %s (%s) of %s cannot take %s: %s.\n%s%s, and run the job again%s",
		schema.QuoteName(c.Name), c.Type, s.Settings.Table, excerpt(v, row), why, undecided, otherRemedy, widening)
}

func (s *stager) Finish(ctx context.Context) (json.RawMessage, error) {
	b, err := s.seal()
	changesTable := b.Rows > 0 || b.Deleted != nil || len(s.layout.Missing) > 0
	if err == nil && s.layout.needsTrial && changesTable {
		err = s.try(ctx, b)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(b)
}

func (s *stager) seal() (batch, error) {
	for i, count := range s.mended {
		if count > 0 {
			s.Log.Warn("text held NUL or bytes that are not UTF-8, which the database cannot store; "+
				"each is written as U+FFFD", "column", s.Columns[i].Name, "values", count)
		}
	}
	file, err := s.file.Commit()
	if err != nil {
		return batch{}, err
	}
	b := batch{File: file, Mode: s.mode, Key: s.keyFor(s.mode), SharedKeys: s.Settings.History}
	slices.Sort(s.hashes)
	b.DistinctKeys = int64(len(slices.Compact(s.hashes))) == file.Rows
	s.hashes = nil
	if s.deleted != nil || b.SharedKeys {
		b.Version = staged.Changes
	}
	if s.deleted != nil {
		b.Deleted = new(staged.File)
		*b.Deleted, err = s.deleted.Commit()
	}
	return b, err
}

// try writes a batch and rolls it back, so that the table's rules refuse it before it is decided.
func (s *stager) try(ctx context.Context, b batch) error {
	err := s.transact(ctx, timeFor(b.changes()), func(ctx context.Context, tx Tx) error {
		table, err := s.lock(ctx, tx)
		if err != nil {
			return err
		}
		return s.apply(ctx, tx, table, change{batch: b, store: s.store})
	})
	if refusal, ok := errors.AsType[*RefusedError](err); ok {
		return failure.Permanentf("%w.\n%s, or change the table, and run the job again", refusal, undecided)
	}
	return err
}

func (s *stager) Abort(ctx context.Context) {
	s.file.Abort(ctx)
	if s.deleted != nil {
		s.deleted.Abort(ctx)
	}
}
