package txlog

import (
	"io"
	"reflect"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// v2Action is a row of a checkpoint in the V2 form. One row has only the checkpoint's version.
type v2Action struct {
	action
	Checkpoint *checkpointMetadata `json:"checkpointMetadata,omitempty"`
	Sidecar    *sidecar            `json:"sidecar,omitempty"`
}

type checkpointMetadata struct {
	Version int64 `json:"version"`
}

var classicShape, v2Shape = shapeOf(reflect.TypeFor[action]()), shapeOf(reflect.TypeFor[v2Action]())

// checkpointWriter writes actions as the rows of a checkpoint.
type checkpointWriter struct {
	file    *parquetio.Writer
	shape   *shape
	vectors []*column.Vector
	// add is the place of that column, and parsed what it has beyond the fields of an Add.
	add    int
	parsed []schema.Field
}

func newCheckpointWriter(out io.Writer, isV2 bool, parsed []schema.Field) (*checkpointWriter, error) {
	rowShape := &classicShape
	if isV2 {
		rowShape = &v2Shape
	}
	fields, add := rowShape.withAddFields(parsed...)
	file, err := parquetio.NewWriter(out, fields, "snappy")
	return &checkpointWriter{file: file, shape: rowShape, vectors: column.NewAll(fields), add: add, parsed: parsed}, err
}

func (w *checkpointWriter) writeVersion(version int64) {
	w.shape.writeMembers(w.vectors, reflect.ValueOf(v2Action{Checkpoint: &checkpointMetadata{version}}))
}

func (w *checkpointWriter) write(a action) error {
	const chunkRows = 1024
	if w.shape == &v2Shape {
		w.shape.writeMembers(w.vectors, reflect.ValueOf(v2Action{action: a}))
	} else {
		w.shape.writeMembers(w.vectors, reflect.ValueOf(a))
	}
	if a.Add != nil {
		ownFields := len(w.shape.members[w.add].members)
		appendParsed(w.vectors[w.add].Children[ownFields:], a.Add)
	}
	if w.vectors[0].Len < chunkRows {
		return nil
	}
	return w.flush()
}

func (w *checkpointWriter) writeRemove(file *Remove) error {
	remove := *file
	remove.DataChange = false
	return w.write(action{Remove: &remove})
}

// writeTombstones copies the packs if they have this checkpoint's columns, so that its cost hardly grows with them.
func (w *checkpointWriter) writeTombstones(t tombstones) error {
	canCopy := w.shape == &classicShape && len(w.parsed) == 0
	toEncode := t.all()
	if canCopy {
		toEncode = values(t.loose)
	}
	for removed := range toEncode {
		if err := w.writeRemove(removed); err != nil {
			return err
		}
	}
	if err := w.flush(); err != nil || !canCopy {
		return err
	}
	for _, p := range t.packs {
		if err := w.file.Copy(p.open()); err != nil {
			return err
		}
	}
	return nil
}

func (w *checkpointWriter) flush() error {
	defer column.ResetAll(w.vectors)
	return w.file.Write(w.vectors, 0, w.vectors[0].Len)
}

func (w *checkpointWriter) close() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.file.Close()
}

func appendParsed(vectors []*column.Vector, file *Add) {
	if len(vectors) > 0 {
		deltaschema.AppendParsedStats(vectors[0], file.Stats)
	}
	if len(vectors) > 1 {
		partition := vectors[1]
		for i, v := range partition.Children {
			text := file.PartitionValues[partition.Type.Fields[i].Name]
			if text == "" || !deltaschema.AppendValue(v, text) {
				v.AppendNull()
			}
		}
		partition.CloseStruct()
	}
}
