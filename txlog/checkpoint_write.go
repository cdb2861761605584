package txlog

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/value/schema"
)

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
	if err := l.lock(ctx); err != nil {
		return nil, err
	}
	defer l.unlock()
	pruned := l.Head().clone()
	pruned.tombstones.expire(time.Now().Add(-retention).UnixMilli())
	l.head.Store(pruned)
	return pruned, pruned.CheckWrite()
}

// liveActions yields all of s but its tombstones. No file in it is a change to the table's rows.
func (s *Snapshot) liveActions() iter.Seq[action] {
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
	}
}

func (s *Snapshot) writeCheckpoint(out io.Writer) (rows int64, err error) {
	parsed, err := s.parsedFields()
	if err != nil {
		return 0, err
	}
	isV2 := s.protocol.Supports("v2Checkpoint") && strings.EqualFold(s.metadata.Configuration[checkpointPolicy], "v2")
	w, err := newCheckpointWriter(out, isV2, parsed)
	if err != nil {
		return 0, err
	}
	if isV2 {
		w.writeVersion(s.version)
	}
	for a := range s.liveActions() {
		if err := w.write(a); err != nil {
			return 0, err
		}
	}
	if err := w.writeTombstones(s.tombstones); err != nil {
		return 0, err
	}
	err = w.close()
	return w.file.Rows(), err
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
