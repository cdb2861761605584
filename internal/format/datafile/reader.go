package datafile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// ErrDamaged means that a file is not the size that the log gives it.
var ErrDamaged = errors.New("it is damaged")

// File is an open data file. It is safe for concurrent use.
type File struct {
	folder  *Folder
	add     *txlog.Add
	parquet *parquetio.File
	deleted *Positions
}

// Chunk is some live rows of a file. It is lent until the next one is read.
type Chunk struct {
	Columns []*column.Vector
	Rows    int

	first int64
	// kept gives each row's place after first, if any rows were deleted.
	kept []int32
}

// Position returns the place of a row in its file, from 0.
func (c Chunk) Position(row int) int64 {
	if c.kept != nil {
		row = int(c.kept[row])
	}
	return c.first + int64(row)
}

// Open reads a file's footer and deletion vector. A missing file is a permanent fs.ErrNotExist.
func (f *Folder) Open(ctx context.Context, add *txlog.Add) (*File, error) {
	file := &File{folder: f, add: add}
	store, name, err := f.locate(ctx, add.Path)
	if err == nil {
		file.parquet, err = parquetio.Open(storage.ReaderAt(ctx, store, name), add.Size)
	}
	if err == nil {
		file.deleted, err = f.readDeletionVector(ctx, add.DeletionVector)
	}
	return file, file.explain(err)
}

// Check returns an error unless a file, and its deletion vector, are still there and whole.
func (f *Folder) Check(ctx context.Context, add *txlog.Add) error {
	store, name, err := f.locate(ctx, add.Path)
	var object storage.Object
	if err == nil {
		object, err = store.Stat(ctx, name)
	}
	if err == nil && object.Size != add.Size {
		err = failure.Permanentf("%w: it has %d bytes, and was written with %d", ErrDamaged, object.Size, add.Size)
	}
	if err == nil && add.DeletionVector != nil {
		_, err = f.readDeletionVector(ctx, add.DeletionVector)
	}
	return (&File{folder: f, add: add}).explain(err)
}

// CheckSize is Check for a file in the table's folder that the log does not name.
func (f *Folder) CheckSize(ctx context.Context, name string, size int64) error {
	return f.Check(ctx, &txlog.Add{Path: escape(name, inURI), Size: size})
}

// Read yields the live rows of some files, in order. See [File.Read].
func (f *Folder) Read(ctx context.Context, wanted []schema.Field, files ...*txlog.Add) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		for file, err := range f.OpenEach(ctx, files) {
			if err != nil {
				yield(Chunk{}, err)
				return
			}
			for chunk, err := range file.Read(wanted) {
				if err == nil {
					err = ctx.Err()
				}
				if !yield(chunk, err) || err != nil {
					return
				}
			}
		}
	}
}

// Name returns the file's path or URL.
func (file *File) Name() string {
	name, relative := Decode(file.add.Path)
	if relative {
		return storage.Join(file.folder.String(), name)
	}
	return name
}

func (file *File) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return failure.Permanentf("a file of the table is gone, perhaps to a vacuum: %w", err)
	default:
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
}

// Rows counts the file's rows, deleted ones included.
func (file *File) Rows() (rows int64) {
	for group := range file.parquet.RowGroups() {
		rows += file.parquet.RowsIn(group)
	}
	return rows
}

// Deleted returns the rows that no longer count. Do not change the set.
func (file *File) Deleted() *Positions { return file.deleted }

// Read yields the file's live rows. The wanted columns are the table's,
// partition columns included, and their structs may lack fields.
func (file *File) Read(wanted []schema.Field) iter.Seq2[Chunk, error] {
	if file.deleted.IsEmpty() {
		return file.ReadStored(wanted)
	}
	return selected(file.ReadStored(wanted), file.deleted, false)
}

// ReadStored is Read for all rows, deleted or not.
func (file *File) ReadStored(wanted []schema.Field) iter.Seq2[Chunk, error] {
	return file.read(wanted, file.parquet.Read)
}

// ReadAt is Read for the rows at some positions, deleted or not. It decodes little else.
func (file *File) ReadAt(wanted []schema.Field, rows *Positions) iter.Seq2[Chunk, error] {
	positions := make([]int64, 0, rows.GetCardinality())
	for each := rows.Iterator(); each.HasNext(); {
		positions = append(positions, int64(each.Next()))
	}
	around := file.read(wanted, func(stored []schema.Field) iter.Seq2[parquetio.Chunk, error] {
		return file.parquet.ReadAround(stored, positions)
	})
	return selected(around, rows, true)
}

// selected keeps the rows that are in a set, or else those that are not.
func selected(chunks iter.Seq2[Chunk, error], rows *Positions, areIn bool) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		var selection Selection
		contains := rising(rows)
		for chunk, err := range chunks {
			if err == nil {
				chunk = selection.Of(chunk, func(row int) bool { return contains(chunk.Position(row)) == areIn })
			}
			if (err != nil || chunk.Rows > 0) && !yield(chunk, err) {
				return
			}
		}
	}
}

// rising returns a test of a set that is quick, for positions that never fall.
func rising(rows *Positions) (contains func(position int64) bool) {
	each, next := rows.Iterator(), int64(-1)
	return func(position int64) bool {
		for next < position {
			next = math.MaxInt64
			if each.HasNext() {
				next = int64(min(each.Next(), math.MaxInt64))
			}
		}
		return next == position
	}
}

func (file *File) read(
	wanted []schema.Field, source func(stored []schema.Field) iter.Seq2[parquetio.Chunk, error],
) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		constants, stored, err := file.splitColumns(wanted)
		if err != nil {
			yield(Chunk{}, file.explain(err))
			return
		}
		columns := make([]*column.Vector, len(wanted))
		for read, err := range source(file.folder.ToRead(stored)) {
			if err != nil {
				yield(Chunk{}, file.explain(err))
				return
			}
			for i, field := range wanted {
				columns[i] = constants[i]
				if constants[i] == nil {
					columns[i] = relabel(read.Columns[0], field.Type)
					read.Columns = read.Columns[1:]
				} else {
					repeatFirst(constants[i], read.Rows)
				}
			}
			chunk := Chunk{Columns: columns, Rows: read.Rows, first: read.First}
			file.fillRowIDs(wanted, chunk)
			if !yield(chunk, nil) {
				return
			}
		}
	}
}

// splitColumns returns the value of each wanted partition column, in its place, and the other columns.
func (file *File) splitColumns(wanted []schema.Field) (constants []*column.Vector, stored []schema.Field, err error) {
	layout := file.folder.Layout
	constants = make([]*column.Vector, len(wanted))
	for i, field := range wanted {
		// The file decides, since a stream reads files from before a change of partitioning.
		text, isPartition := file.add.PartitionValues[layout.Physical[schema.Index(layout.Fields, field.Name)].Name]
		if !isPartition {
			stored = append(stored, field)
			continue
		}
		if constants[i], err = file.folder.partitionValue(field, text); err != nil {
			return nil, nil, err
		}
	}
	return constants, stored, nil
}

// partitionValue returns a vector of one row.
func (f *Folder) partitionValue(field schema.Field, text string) (*column.Vector, error) {
	v := column.New(field.Type)
	name := schema.QuoteName(field.Name)
	switch {
	case text == "":
		v.AppendNull()
	case !deltaschema.AppendValue(v, text):
		return nil, failure.Permanentf("its value %q for the partition column %s is not a %s", text, name, field.Type)
	case field.Type.Kind != schema.Timestamp || datetime.HasZone([]byte(text)):
	case f.PartitionZone == nil:
		return nil, failure.Settingf("partition_timezone", "its time %q for the partition column %s names no zone, "+
			"and the log does not record the writer's; set partition_timezone to that zone: "+
			"the session's for Spark, and UTC for delta-rs", text, name)
	default:
		v.Ints[0], _ = datetime.ParseTimestamp([]byte(text), f.PartitionZone) // It has just been read in UTC.
	}
	return v, nil
}

// repeatFirst makes v, whose rows are all alike, the given length, which is not 0.
func repeatFirst(v *column.Vector, rows int) {
	v.Truncate(min(v.Len, rows))
	for v.Len < rows {
		before := *v
		v.AppendRange(&before, 0, min(v.Len, rows-v.Len))
	}
}

// relabel gives a vector that was read under physical names the logical ones.
func relabel(v *column.Vector, t schema.Type) *column.Vector {
	v.Type = t
	for i, child := range v.Children {
		relabel(child, t.Fields[i].Type)
	}
	return v
}

// Selection copies some rows of chunks, and reuses its memory. The zero Selection is ready.
type Selection struct {
	rows, kept []int32
	columns    []*column.Vector
}

// Of returns the rows of chunk for which keep is true. The result is lent until the next call.
func (s *Selection) Of(chunk Chunk, keep func(row int) bool) Chunk {
	s.rows, s.kept = s.rows[:0], s.kept[:0]
	for row := range chunk.Rows {
		if keep(row) {
			s.rows, s.kept = append(s.rows, int32(row)), append(s.kept, int32(chunk.Position(row)-chunk.first))
		}
	}
	if len(s.rows) == chunk.Rows {
		return chunk
	}
	for i, v := range chunk.Columns {
		if i == len(s.columns) {
			s.columns = append(s.columns, column.New(v.Type))
		}
		s.columns[i].Reset()
		s.columns[i].AppendRows(v, s.rows)
	}
	return Chunk{Columns: s.columns, Rows: len(s.rows), first: chunk.first, kept: s.kept}
}
