package operator

import (
	"bytes"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
)

// filler completes the changes in which a database left out the large values that stayed the same. It takes them
// from the row's last version. A mirror has that only if it is of the same batch, and otherwise asks its sink.
type filler struct {
	changes      *changes
	step         *plan.Changes
	fresh, older *decoded
	earlier      version
	// deleted is the version that the last delete removed, and deletedAt that delete's place in the log.
	deleted   version
	deletedAt []byte
}

func newFiller(s *changes) *filler {
	p, kept := s.node.Plan, s.step.Kept
	return &filler{changes: s, step: s.step, fresh: newDecoded(p, kept), older: newDecoded(p, kept)}
}

func describeLack(name string) string {
	return fmt.Sprintf("the change leaves out the unchanged value of %s, and the job has no earlier row to take it "+
		"from; send a snapshot of the row, or give its table REPLICA IDENTITY FULL", name)
}

// noteDelete keeps the version that a delete removes, in case the row only moves to another key.
func (f *filler) noteDelete(c *change, e *keyEntry) {
	f.lastOf(&f.deleted, c.key, e)
	f.deletedAt = append(f.deletedAt[:0], c.order...)
	if c.isMove() && (e.has(isLive) || e.isUnknown() || !bytes.Equal(c.order, e.order)) {
		f.changes.moves.noteDelete(c, &f.deleted)
	}
}

// lastOf fills in a key's last version, which is empty if it has none.
func (f *filler) lastOf(v *version, key []byte, e *keyEntry) {
	v.set(&e.version)
	// A table that was loaded before the job began may have a row that the job has never seen.
	if e.has(isLive) || e.isUnknown() {
		f.pointAtSink(v, key)
	}
}

// pointAtSink turns a version that a mirror no longer has into one that lacks all which its sink holds.
func (f *filler) pointAtSink(v *version, key []byte) {
	if len(v.row) > 0 || f.step.InSink == nil {
		return
	}
	for range f.step.Kept {
		v.row = append(v.row, rowcode.Null)
		v.missing = append(v.missing, 1)
	}
	v.sinkKey = append(v.sinkKey, key...)
}

// fill completes an upsert as far as earlier versions allow. It names a column whose value is nowhere.
// isReady is false if the change must wait for the other half of a move.
func (f *filler) fill(c *change, e *keyEntry) (lacks string, isReady bool) {
	earlier := &f.earlier
	switch {
	case c.isMove() && !e.has(isLive):
		if !f.changes.moves.takeVersion(c, earlier) {
			return "", false
		}
	case len(c.missing) == 0:
	case !e.has(isLive) && len(c.order) > 0 && bytes.Equal(c.order, f.deletedAt):
		// Without Kafka's headers, only their place in the log ties the halves of a move.
		earlier = &f.deleted
	default:
		f.lastOf(earlier, c.key, e)
	}
	if len(c.missing) == 0 {
		return "", true
	}
	return f.merge(&c.version, earlier), true
}

// merge gives v the values that it lacks and earlier has.
func (f *filler) merge(v, earlier *version) (lacks string) {
	if len(earlier.row) == 0 {
		return f.step.Names[slices.Index(v.missing, 1)]
	}
	f.fresh.clear()
	f.older.clear()
	f.fresh.add(v.row)
	f.older.add(earlier.row)
	v.row = v.row[:0]
	for i := range f.step.Kept {
		from := f.fresh
		switch {
		case !v.lacks(i):
		case !earlier.lacks(i):
			from, v.missing[i] = f.older, 0
		case f.step.InSink[i] < 0:
			return f.step.Names[i]
		}
		v.row = rowcode.AppendValue(v.row, from.vectors[i], 0)
	}
	v.sinkKey = append(v.sinkKey[:0], earlier.sinkKey...)
	if !slices.Contains(v.missing, 1) {
		v.missing, v.sinkKey = v.missing[:0], v.sinkKey[:0]
	}
	return ""
}

// fetch returns what the sink holds under the given keys of the source, as versions by those keys.
func (f *filler) fetch(keys [][]byte) (map[string]*version, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	slices.SortFunc(keys, bytes.Compare)
	keys = slices.CompactFunc(keys, bytes.Equal)
	node := f.changes.node
	asked := newEmptyChunk(node.Plan, node.Plan.Root.Output)
	keyIDs := columnIDs(f.step.Keys)
	keyVectors := asked.vectorsOf(nil, keyIDs)
	for _, key := range keys {
		column.AppendRowFromKey(keyVectors, key)
	}
	columns := asked.vectorsOf(nil, node.Plan.Root.Output)
	for _, v := range columns {
		v.AppendNulls(len(keys) - v.Len)
	}
	found, held := map[string]*version{}, newChunk(node.Plan.Width())
	take := func(columns []*column.Vector, rows int) error {
		for i, id := range node.Plan.Root.Output {
			held.columns[id] = columns[i]
		}
		keyVectors = held.vectorsOf(keyVectors, keyIDs)
		for row := range rows {
			found[string(column.AppendRowKey(nil, keyVectors, row))] = f.versionInSink(columns, row)
		}
		return nil
	}
	return found, f.changes.engine.batch.Outputs[node.Outputs[0]].fetch(columns, len(keys), take)
}

func (f *filler) versionInSink(columns []*column.Vector, row int) *version {
	v := &version{}
	for _, index := range f.step.InSink {
		if index < 0 {
			v.row = append(v.row, rowcode.Null)
		} else {
			v.row = rowcode.AppendValue(v.row, columns[index], row)
		}
	}
	return v
}

func (o *Output) fetch(keys []*column.Vector, rows int, take func([]*column.Vector, int) error) error {
	if o.Fetch == nil {
		return nil
	}
	return o.Fetch(keys, rows, take)
}
