package files

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// columnsOfNewest returns the schema that the newest Parquet or Avro file carries, and the columns that its
// folders name. A damaged file gives way to the next, if the job rejects those.
func (s *files) columnsOfNewest(ctx context.Context) ([]schema.Field, error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	for passedOver := map[string]bool{}; ; {
		newest, err := s.newestBut(ctx, passedOver)
		if err != nil {
			return nil, err
		}
		fields, err := s.columnsOf(ctx, newest)
		if err == nil {
			return decode.WithFolders(fields, decode.FoldersOf(newest.Name)), nil
		}
		if !isDamage(err) || !s.rejectsDamaged() {
			return nil, explain(s.folder.path(newest.Name), err)
		}
		passedOver[newest.Name] = true
	}
}

func (s *files) newestBut(ctx context.Context, passedOver map[string]bool) (newest storage.Object, err error) {
	for object, err := range s.folder.list(ctx, "") {
		if err != nil {
			return newest, err
		}
		if !object.Modified.Before(newest.Modified) && !passedOver[object.Name] {
			newest = object
		}
	}
	if newest.Name == "" {
		return newest, failure.Settingf("schema",
			"%s has no file to take the columns from; add one, or declare them in schema", s.settings.Path)
	}
	return newest, nil
}

func (s *files) columnsOf(ctx context.Context, object storage.Object) (fields []schema.Field, err error) {
	if s.format.Name == decode.Avro {
		err = s.folder.withContent(ctx, &file{Object: object}, func(content io.Reader) error {
			container, err := avro.OpenContainer(content, avro.Target{})
			if err == nil {
				s.avroReader, s.avroModified = container.Schema, object.Modified
				fields, err = s.format.ColumnsOfAvro(container.Schema)
			}
			return err
		})
		return fields, err
	}
	parquet, err := s.folder.openParquet(ctx, &file{Object: object})
	if err != nil {
		return nil, err
	}
	return parquet.Fields()
}

// openParquet also gives a small file its checksum.
func (f *folder) openParquet(ctx context.Context, file *file) (*parquetio.File, error) {
	if file.Size > largestAsWhole {
		return parquetio.Open(storage.ReaderAt(ctx, f.store, file.Name), file.Size)
	}
	whole, err := f.store.Read(ctx, file.Name)
	if err != nil {
		return nil, err
	}
	file.checksum = checksumOfBytes(whole)
	return parquetio.Open(bytes.NewReader(whole), int64(len(whole)))
}

// cutParquet sends a file's rows as columns, or as JSON where each needs a record's treatment.
func (f *feed) cutParquet(ctx context.Context, file *file) error {
	parquet, err := f.source.folder.openParquet(ctx, file)
	if err == nil && file.Size > largestAsWhole && !f.source.settings.OrderedNames {
		file.checksum, err = f.source.checksumOf(ctx, file.Object)
	}
	if err != nil {
		return err
	}
	// A column with no Spark type matters only if whole rows are needed.
	stored, err := parquet.Fields()
	fields, asColumns := f.batch.FromTyped(stored)
	if err != nil && !asColumns {
		return err
	}
	f.source.format.WarnOfDropped(file.path, stored)
	file.noLines = true
	file.schema = stored
	file.names = schema.Names(stored)
	file.fields = fields
	file.undeclared = f.source.format.Undeclared(stored)
	line, rows := int64(1), int64(0)
	for group := range parquet.RowGroups() {
		rows += parquet.RowsIn(group)
	}
	for chunk, err := range parquet.Read(fields) {
		if err != nil {
			return err
		}
		p := newPiece(file, line)
		file.unsent = file.Size * int64(chunk.Rows) / rows
		line += int64(chunk.Rows)
		p.takeChunk(f.batch, fields, chunk, asColumns)
		if err := file.send(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// takeChunk keeps the columns even of rows that go through JSON, since Narrow starts from them.
func (p *piece) takeChunk(batch *decode.Batch, fields []schema.Field, chunk parquetio.Chunk, asColumns bool) {
	p.copyColumns(fields, chunk)
	if asColumns {
		p.rows = chunk.Rows
		return
	}
	p.renderRows(fields, chunk)
	p.notText = findNotText(batch, fields, chunk)
}

func (p *piece) copyColumns(fields []schema.Field, chunk parquetio.Chunk) {
	sameType := func(v *column.Vector, field schema.Field) bool { return v.Type.Equal(field.Type) }
	if !slices.EqualFunc(p.columns, fields, sameType) {
		p.columns = column.NewAll(fields)
	}
	for i, v := range p.columns {
		v.Reset()
		v.AppendRange(chunk.Columns[i], 0, chunk.Rows)
	}
}

func (p *piece) renderRows(fields []schema.Field, chunk parquetio.Chunk) {
	for row := range chunk.Rows {
		p.data = append(render.AppendJSONRow(p.data, fields, chunk.Columns, row), '\n')
	}
	for line := range bytes.Lines(p.data) {
		p.records = append(p.records, line[:len(line)-1])
	}
}

// findNotText returns the rows whose JSON has replaced bytes that the job would use.
func findNotText(batch *decode.Batch, fields []schema.Field, chunk parquetio.Chunk) (faults map[int]error) {
	for i, v := range chunk.Columns {
		if !batch.Uses(fields[i].Name) || v.IsValidText(0, chunk.Rows) {
			continue
		}
		if faults == nil {
			faults = map[int]error{}
		}
		for row := range chunk.Rows {
			faults[row] = cmp.Or(faults[row], source.CheckText(fields[i:i+1], chunk.Columns[i:i+1], row, row+1))
		}
	}
	return faults
}
