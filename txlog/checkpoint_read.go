package txlog

import (
	"bufio"
	"context"
	"iter"
	"net/url"
	"path"
	"reflect"
	"strings"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

const parsedStats = "stats_parsed"

var entryShape = shapeOf(reflect.TypeFor[entry]())

// readCheckpoint reads a classic, multi-part or V2 checkpoint. Damage is a permanent error.
func (l *Log) readCheckpoint(ctx context.Context, files checkpointFiles) (*Snapshot, error) {
	s, partitions := emptySnapshot(l.String()), partitionPool{}
	s.version = files[0].version
	var objects []storage.Object
	for _, file := range files {
		objects = append(objects, file.Object)
	}
	for i := 0; i < len(objects); i++ {
		for e, err := range l.checkpointEntries(ctx, objects[i]) {
			if err != nil {
				return nil, err
			}
			if e.Sidecar != nil && i < len(files) {
				name, err := url.PathUnescape(path.Base(e.Sidecar.Path))
				if err != nil {
					return nil, failure.Permanent(err)
				}
				objects = append(objects, storage.Object{Name: "_sidecars/" + name, Size: e.Sidecar.SizeInBytes})
			}
			s.apply(partitions.share(e.action))
			s.tombstones.tidy()
		}
	}
	if !s.isDefined() {
		return nil, failure.Permanentf("it has no protocol or no metadata")
	}
	return s, nil
}

func (l *Log) checkpointEntries(ctx context.Context, object storage.Object) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		if strings.HasSuffix(object.Name, ".json") {
			body, err := l.store.Open(ctx, object.Name, 0)
			if err != nil {
				yield(entry{}, err)
				return
			}
			defer body.Close()
			parseEntries(bufio.NewReader(body))(yield)
			return
		}
		file, err := parquetio.Open(storage.ReaderAt(ctx, l.store, object.Name), object.Size)
		if err != nil {
			yield(entry{}, err)
			return
		}
		parquetEntries(file)(yield)
	}
}

func parquetEntries(file *parquetio.File) iter.Seq2[entry, error] {
	var extra []schema.Field
	if t, ok := file.TypeOf("add", parsedStats); ok {
		extra = append(extra, schema.Field{Name: parsedStats, Type: t})
	}
	fields, add := entryShape.withAddFields(extra...)
	return func(yield func(entry, error) bool) {
		for chunk, err := range file.Read(fields) {
			if err != nil {
				yield(entry{}, err)
				return
			}
			stats := chunk.Columns[add].Children[len(fields[add].Type.Fields)-1]
			for row := range chunk.Rows {
				var e entry
				entryShape.readMembers(reflect.ValueOf(&e).Elem(), chunk.Columns, row)
				if e.Add != nil && e.Add.Stats == "" && extra != nil && !stats.IsNull(row) {
					e.Add.Stats = string(render.AppendJSON(nil, stats, row))
				}
				if !yield(e, failure.Permanent(e.validate())) {
					return
				}
			}
		}
	}
}
