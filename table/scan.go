package table

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// ScanOptions choose what to read. The zero value reads everything in the latest version.
type ScanOptions struct {
	// Snapshot is the version to read, from [txlog.Log.At].
	Snapshot *txlog.Snapshot
	// Columns names the columns to read, in order.
	Columns []string
	// Where is a condition in Spark SQL, with times in UTC. Files are skipped
	// where their partition or statistics rule it out.
	Where string
}

// Scan is a planned read of one version.
type Scan struct {
	folder *datafile.Folder
	files  []*txlog.Add
	schema *arrow.Schema
	// read are the indexes of the schema's columns, and then of any others that the condition needs.
	read  []int
	where *condition
}

// Scan plans a read. It opens no data file.
func (t *Table) Scan(ctx context.Context, options ScanOptions) (_ *Scan, err error) {
	snapshot, s := options.Snapshot, new(Scan)
	if snapshot == nil {
		if snapshot, err = t.log.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	if s.folder, err = datafile.FolderOf(ctx, t.log, snapshot); err != nil {
		return nil, err
	}
	if options.Columns == nil {
		options.Columns = schema.Names(s.folder.Fields)
	}
	if s.read, err = indexesOf(options.Columns, s.folder.Fields, "the table"); err != nil {
		return nil, err
	}
	s.schema = schema.ToArrow(deltaschema.Plain(deltaschema.Pick(s.folder.Fields, s.read)))
	if options.Where != "" {
		if s.where, err = newCondition(options.Where, s.folder.Layout); err != nil {
			return nil, err
		}
		for _, index := range s.where.columns() {
			if !slices.Contains(s.read, index) {
				s.read = append(s.read, index)
			}
		}
	}
	for file := range snapshot.Files() {
		if s.where == nil || s.where.mayMatch(file) {
			s.files = append(s.files, file)
		}
	}
	slices.SortStableFunc(s.files, func(a, b *txlog.Add) int {
		return cmp.Compare(a.ModificationTime, b.ModificationTime)
	})
	return s, nil
}

func indexesOf(names []string, fields []schema.Field, owner string) ([]int, error) {
	indexes := make([]int, len(names))
	for i, name := range names {
		indexes[i] = schema.Index(fields, name)
		if indexes[i] < 0 {
			return nil, failure.Permanentf("%s has no column %q%s", owner, name,
				suggest.Hint(name, schema.Names(fields)))
		}
	}
	return indexes, nil
}

// Schema returns the schema of the batches. Every field is nullable.
func (s *Scan) Schema() *arrow.Schema { return s.schema }

// Batches yields the rows, oldest file first, and stops after an error.
// Each batch is lent until the next is asked for: copy what must last longer.
func (s *Scan) Batches(ctx context.Context) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		var selection datafile.Selection
		var matches matcher
		if s.where != nil {
			matches = s.where.matcher()
		}
		for chunk, err := range s.folder.Read(ctx, deltaschema.Pick(s.folder.Fields, s.read), s.files...) {
			if err == nil && matches != nil {
				var match func(int) bool
				if match, err = matches(spread(chunk.Columns, s.read), chunk.Rows); err == nil {
					chunk = selection.Of(chunk, match)
				}
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if chunk.Rows == 0 {
				continue
			}
			if !yield(column.ToRecord(s.schema, chunk.Columns[:s.schema.NumFields()], chunk.Rows), nil) {
				return
			}
		}
	}
}

// spread puts vectors at their indexes among the table's columns.
func spread(vectors []*column.Vector, indexes []int) []*column.Vector {
	var all []*column.Vector
	for i, index := range indexes {
		all = append(all, make([]*column.Vector, max(0, index+1-len(all)))...)
		all[index] = vectors[i]
	}
	return all
}
