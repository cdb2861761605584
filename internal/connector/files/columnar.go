package files

import (
	"bytes"
	"context"
	"io"
	"slices"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// columnsOfNewest returns the schema that the newest Parquet or Avro file carries, and the columns that its folders name.
func (s *files) columnsOfNewest(ctx context.Context) (fields []schema.Field, err error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	var newest storage.Object
	for object, err := range s.folder.list(ctx, "") {
		if err != nil {
			return nil, err
		}
		if !object.Modified.Before(newest.Modified) {
			newest = object
		}
	}
	if newest.Name == "" {
		return nil, failure.Settingf("schema", "%s has no file to take the columns from; add one, or declare them in schema", s.settings.Path)
	}
	if fields, err = s.columnsOf(ctx, newest); err != nil {
		return nil, explain(s.folder.path(newest.Name), err)
	}
	return decode.WithFolders(fields, decode.FoldersOf(newest.Name)), nil
}

func (s *files) columnsOf(ctx context.Context, object storage.Object) (fields []schema.Field, err error) {
	if s.format.Name == decode.Avro {
		err = s.folder.withContent(ctx, &file{Object: object}, func(content io.Reader) error {
			container, err := avro.OpenContainer(content)
			if err == nil {
				fields = container.Schema.Fields()
			}
			return err
		})
		return fields, err
	}
	parquet, err := s.folder.openParquet(ctx, object)
	if err != nil {
		return nil, err
	}
	return parquet.Fields()
}

type readerAt func(p []byte, offset int64) (int, error)

func (r readerAt) ReadAt(p []byte, offset int64) (int, error) { return r(p, offset) }

func (f *folder) openParquet(ctx context.Context, object storage.Object) (*parquetio.File, error) {
	if object.Size > downloadSize {
		return parquetio.Open(readerAt(func(p []byte, offset int64) (int, error) {
			return f.store.ReadAt(ctx, object.Name, p, offset)
		}), object.Size)
	}
	whole, err := f.store.Read(ctx, object.Name)
	if err != nil {
		return nil, err
	}
	return parquetio.Open(bytes.NewReader(whole), int64(len(whole)))
}

// cutParquet sends a file's rows as columns, or as JSON where each needs a record's treatment.
func (f *feed) cutParquet(ctx context.Context, file *file) error {
	parquet, err := f.source.folder.openParquet(ctx, file.Object)
	if err != nil {
		return err
	}
	// A column with no Spark type matters only if whole rows are needed.
	stored, err := parquet.Fields()
	fields, asColumns := f.batch.FromTyped(stored)
	if err != nil && !asColumns {
		return err
	}
	file.noLines, file.names, file.fields = true, schema.Names(stored), fields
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
		if line += int64(chunk.Rows); asColumns {
			p.copyColumns(fields, chunk)
		} else {
			p.renderRows(fields, chunk)
		}
		if err := file.send(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (p *piece) copyColumns(fields []schema.Field, chunk parquetio.Chunk) {
	if !slices.EqualFunc(p.columns, fields, func(v *column.Vector, field schema.Field) bool { return v.Type.Equal(field.Type) }) {
		p.columns = column.NewAll(fields)
	}
	for i, v := range p.columns {
		v.Reset()
		v.AppendRange(chunk.Columns[i], 0, chunk.Rows)
	}
	p.rows = chunk.Rows
}

func (p *piece) renderRows(fields []schema.Field, chunk parquetio.Chunk) {
	for row := range chunk.Rows {
		p.data = append(render.AppendJSONRow(p.data, fields, chunk.Columns, row), '\n')
	}
	for line := range bytes.Lines(p.data) {
		p.records = append(p.records, line[:len(line)-1])
	}
}
