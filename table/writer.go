package table

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// WriteOptions say how a Writer writes. The zero value suits an unpartitioned table.
type WriteOptions struct {
	// PartitionBy names the partition columns of a new table. If it is set, those of an existing one must be the same.
	PartitionBy []string
	// Properties are set on the table, beside those that it has.
	Properties map[string]string
	// MergeSchema adds the columns and struct fields that the table lacks, and widens its narrower types.
	MergeSchema bool
	// OverwriteSchema lets a Replace of every row give the table the rows' own
	// columns, and PartitionBy, if it has other ones. Its properties stay.
	OverwriteSchema bool
	// Key names the columns that identify a row. Nulls compare equal.
	Key []string
	// SharedKeys says that rows may share a key, as with Revise, so that Replace keeps them all.
	SharedKeys bool
	// RewritesFiles makes a write copy a file without its replaced rows, even if
	// the table's delta.enableDeletionVectors would let it mark them instead.
	RewritesFiles bool
	// IndexDir, if set, is a local folder for indexes of the table's files by Key. They
	// spare a merge from reading the key's columns. It is a cache, and may be lost or shared.
	IndexDir string
	// Compression is snappy (the default), zstd, gzip or none.
	Compression string
	// TargetFileSize is the size in bytes at which a file is closed. The default is 128 MiB.
	TargetFileSize int64
	// Zone is the time zone of the table's constraints and generated columns. The default is UTC.
	Zone *time.Location
}

func (o WriteOptions) format() datafile.Format {
	return datafile.Format{Compression: o.Compression, TargetSize: o.TargetFileSize}
}

// Writer writes rows of one schema to a table, which its first commit creates
// if need be. One batch may be written while another is being published.
type Writer struct {
	log     *txlog.Log
	fields  []schema.Field
	options WriteOptions

	mu sync.Mutex
	// target serves for as long as the table's protocol and metadata are those of planned.
	target  target
	planned definition
	// fresh holds when each batch that this writer staged, and has not yet tried to publish, began.
	fresh map[string]time.Time
	// lastStamp is the modification time that the last commit gave its files.
	lastStamp int64
	probed    atomic.Bool
	indexes   indexes
}

// target is where rows go.
type target struct {
	definition
	folder *datafile.Folder
	// key holds the indexes of the key's columns.
	key []int
}

// NewWriter checks that rows of the given schema can be written to the table, and writes nothing.
//
// Columns are matched by name, in any case. One that the table has and the rows lack is
// null, or its default or generated value. A type may be narrower than the table's.
func (t *Table) NewWriter(ctx context.Context, rows *arrow.Schema, options WriteOptions) (*Writer, error) {
	fields, err := schema.FromArrow(rows.Fields())
	if err != nil {
		return nil, failure.Permanent(err)
	}
	if err := parquetio.CheckCompression(options.Compression); err != nil {
		return nil, failure.Settingf("compression", "%w", err)
	}
	if _, err := indexesOf(options.Key, fields, "the output"); err != nil {
		return nil, failure.Settingf("key", "key: %w", err)
	}
	options.Zone = cmp.Or(options.Zone, time.UTC)
	w := &Writer{log: t.log, fields: fields, options: options, fresh: map[string]time.Time{}}
	if _, err := t.log.Refresh(ctx); err != nil {
		return nil, err
	}
	to, _, err := w.prepare(ctx)
	if err != nil {
		return nil, err
	}
	if len(to.widened) > 0 && !reflect.DeepEqual(to.Protocol, t.log.Head().Protocol()) {
		t.logger.Warn("the next commit widens a column, and readers without Delta's type widening will then "+
			"refuse the table", "table", t.log.String(), "column", to.widened[0].String())
	}
	return w, nil
}

// prepare returns the target and rules for a batch, going by the newest snapshot seen.
func (w *Writer) prepare(ctx context.Context) (target, *rules, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	head := w.log.Head()
	current := definition{Protocol: head.Protocol(), Metadata: head.Metadata()}
	if w.target.folder == nil || !reflect.DeepEqual(current, w.planned) {
		to, err := w.newTarget(ctx, head, w.fields, w.options)
		if err != nil {
			return to, nil, err
		}
		w.target, w.planned = to, current
	}
	r, err := newRules(w.target.folder.Layout, w.target.Metadata.Configuration, w.fields, w.options.Zone)
	if err == nil {
		err = r.checkWidenings(w.target.widened)
	}
	return w.target, r, w.explain(err)
}

func (w *Writer) newTarget(
	ctx context.Context, s *txlog.Snapshot, fields []schema.Field, options WriteOptions,
) (to target, err error) {
	to.definition, err = define(s, fields, options)
	if err == nil && len(options.Key) > 0 {
		err = to.checkRewrites()
	}
	if err != nil {
		return to, w.explain(err)
	}
	if to.folder, err = datafile.NewFolder(ctx, w.log.Location(), to.Protocol, to.Metadata); err != nil {
		return to, err
	}
	if err := to.folder.CheckHiddenNames(to.hasChangeFeed()); err != nil {
		return to, w.explain(err)
	}
	to.key, err = indexesOf(options.Key, to.folder.Fields, "the table")
	return to, err
}

// probe refuses a store on which no commit would be safe, before any file goes there.
func (w *Writer) probe(ctx context.Context, to target) error {
	if w.probed.Load() || !storage.IsCloud(w.log.Location()) {
		return nil
	}
	err := storage.ProbeConditionalWrites(ctx, to.folder.Store)
	w.probed.Store(err == nil)
	return err
}

// columnsOf views rows as vectors, if they have the writer's schema.
func (w *Writer) columnsOf(rows arrow.RecordBatch) ([]*column.Vector, error) {
	hasType := func(field schema.Field, values arrow.Array) bool {
		t, err := schema.TypeFromArrow(values.DataType())
		return err == nil && t.Equal(field.Type)
	}
	if !slices.EqualFunc(w.fields, rows.Columns(), hasType) {
		return nil, failure.Permanentf("the rows are not of the writer's schema, which is %s", schema.DDL(w.fields))
	}
	return column.FromRecord(w.fields, rows), nil
}

func (w *Writer) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing to %s: %w", w.log, err)
}

// Write commits rows as one version of the table.
func (w *Writer) Write(ctx context.Context, change Change, rows ...arrow.RecordBatch) (*txlog.Snapshot, error) {
	batch, err := w.Begin(ctx, change)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		err = batch.Write(ctx, rows[i])
	}
	var staged []byte
	if err == nil {
		staged, err = batch.Stage(ctx)
	}
	if err != nil {
		batch.Abort(ctx)
		return nil, err
	}
	return w.Publish(ctx, staged, nil)
}
