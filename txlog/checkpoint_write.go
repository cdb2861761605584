package txlog

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"reflect"
	"strings"
	"time"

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

const checkpointPolicy = "delta.checkpointPolicy"

// CheckpointDue reports whether enough commits have followed the last checkpoint for a new one.
func (l *Log) CheckpointDue() bool {
	head := l.Head()
	return head.version-l.checkpointed.Load() >= head.checkpointInterval()
}

// Checkpoint writes the latest snapshot as one Parquet file, so that readers need not replay the commits before it.
func (l *Log) Checkpoint(ctx context.Context) error {
	s, err := l.forgetOldTombstones(ctx)
	if err != nil {
		return err
	}
	upload, err := l.store.Create(ctx, checkpointName(s.version))
	if err != nil {
		return err
	}
	defer upload.Abort()
	rows, err := s.writeCheckpoint(upload)
	if err != nil {
		return err
	}
	if err := upload.Commit(); err != nil {
		return err
	}
	l.checkpointed.Store(s.version)
	hint, err := json.Marshal(pointer{Version: s.version, Size: rows})
	if err != nil {
		return err
	}
	return l.store.Put(ctx, pointerName, hint)
}

// forgetOldTombstones drops from the head what a checkpoint leaves out, so that a long run's memory stays bounded.
func (l *Log) forgetOldTombstones(ctx context.Context) (*Snapshot, error) {
	head, err := l.Refresh(ctx)
	if err == nil {
		err = head.CheckWrite()
	}
	if err != nil {
		return nil, err
	}
	retention, err := head.metadata.FileRetention()
	if err != nil {
		return nil, err
	}
	var expired []string
	cutoff := time.Now().Add(-retention).UnixMilli()
	head.tombstones.Scan(func(id string, removed *Remove) bool {
		if removed.DeletionTimestamp < cutoff {
			expired = append(expired, id)
		}
		return true
	})
	if len(expired) == 0 {
		return head, nil
	}
	if err := l.lock(ctx); err != nil {
		return nil, err
	}
	defer l.unlock()
	pruned := l.Head().clone()
	for _, id := range expired {
		removed, ok := pruned.tombstones.Get(id)
		if ok && removed.DeletionTimestamp < cutoff {
			pruned.tombstones.Delete(id)
		}
	}
	l.head.Store(pruned)
	return pruned, pruned.CheckWrite()
}

// actions yields the whole of s. No file in it is a change to the table's rows.
func (s *Snapshot) actions() iter.Seq[action] {
	return func(yield func(action) bool) {
		more := yield(action{Protocol: s.protocol.stored()}) && yield(action{Metadata: s.metadata.stored()})
		for txn := range values(s.txns) {
			more = more && yield(action{Txn: &txn})
		}
		for d := range values(s.domains) {
			more = more && yield(action{Domain: d})
		}
		var add Add
		for file := range s.Files() {
			add, add.DataChange = *file, false
			more = more && yield(action{Add: &add})
		}
		var remove Remove
		for file := range s.Tombstones() {
			remove, remove.DataChange = *file, false
			more = more && yield(action{Remove: &remove})
		}
	}
}

func (s *Snapshot) writeCheckpoint(out io.Writer) (rows int64, err error) {
	const chunkRows = 1024
	parsed, err := s.parsedFields()
	if err != nil {
		return 0, err
	}
	isV2 := s.protocol.Supports("v2Checkpoint") && strings.EqualFold(s.metadata.Configuration[checkpointPolicy], "v2")
	rowShape, rowOf := &classicShape, func(a action) reflect.Value { return reflect.ValueOf(a) }
	if isV2 {
		rowShape, rowOf = &v2Shape, func(a action) reflect.Value { return reflect.ValueOf(v2Action{action: a}) }
	}
	fields, add := rowShape.withAddFields(parsed...)
	writer, err := parquetio.NewWriter(out, fields, "snappy")
	if err != nil {
		return 0, err
	}
	vectors := column.NewAll(fields)
	flush := func() error {
		defer column.ResetAll(vectors)
		return writer.Write(vectors, 0, vectors[0].Len)
	}
	if isV2 {
		rowShape.writeMembers(vectors, reflect.ValueOf(v2Action{Checkpoint: &checkpointMetadata{s.version}}))
	}
	for a := range s.actions() {
		rowShape.writeMembers(vectors, rowOf(a))
		if a.Add != nil {
			appendParsed(vectors[add].Children[len(rowShape.members[add].members):], a.Add)
		}
		if vectors[0].Len == chunkRows {
			if err := flush(); err != nil {
				return 0, err
			}
		}
	}
	if err := flush(); err != nil {
		return 0, err
	}
	return writer.Rows(), writer.Close()
}

// parsedFields returns the typed copies of statistics and partition values that the table asks for.
func (s *Snapshot) parsedFields() ([]schema.Field, error) {
	if !s.metadata.Enabled("delta.checkpoint.writeStatsAsStruct") {
		return nil, nil
	}
	layout, err := deltaschema.NewLayout(s.metadata.SchemaString, s.metadata.PartitionColumns, s.metadata.Configuration)
	if err != nil {
		return nil, err
	}
	fields := []schema.Field{{Name: parsedStats, Type: layout.ParsedStatsType()}}
	if len(layout.Partitions) > 0 {
		fields = append(fields, schema.Field{
			Name: "partitionValues_parsed",
			Type: schema.StructOf(deltaschema.Pick(layout.Physical, layout.Partitions)...),
		})
	}
	return fields, nil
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
