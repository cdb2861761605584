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
	other        keyEntry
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

// noteDelete takes the version out of a live entry, unless the row only moves to another key.
func (f *filler) noteDelete(c *change, e *keyEntry) {
	if f.step.Unchanged == nil {
		e.clear()
		return
	}
	f.pointAtSink(&e.version, c.key)
	f.deleted.set(&e.version)
	f.deletedAt = append(f.deletedAt[:0], c.order...)
	if e.set(hasMoved, len(c.oldKey) > 0); !e.has(hasMoved) {
		e.clear()
	}
}

// pointAtSink turns a version that a mirror no longer has into one that lacks all which its sink holds.
func (f *filler) pointAtSink(v *version, key []byte) {
	if len(v.row) > 0 || f.step.InSink == nil {
		return
	}
	for range f.step.Kept {
		v.row, v.missing = append(v.row, rowcode.Null), append(v.missing, 1)
	}
	v.sinkKey = append(v.sinkKey, key...)
}

// fill completes c as far as earlier versions allow. It names a column whose value is nowhere.
func (f *filler) fill(c *change, e *keyEntry) (lacks string) {
	if c.deletes() {
		return ""
	}
	isMoved := len(c.oldKey) > 0 && !bytes.Equal(c.oldKey, c.key)
	if isMoved {
		f.takeMoved(c.oldKey)
	}
	if len(c.missing) == 0 {
		return ""
	}
	earlier := &f.other.version
	switch isUnknown := e.flags == 0 && len(e.order) == 0; {
	case isMoved && !e.has(isLive):
	case !e.has(isLive) && len(c.order) > 0 && bytes.Equal(c.order, f.deletedAt):
		// Without Kafka's headers, only their place in the log ties the halves of a change of key.
		earlier = &f.deleted
	case e.has(isLive) || isUnknown:
		earlier.set(&e.version)
		f.pointAtSink(earlier, c.key)
	default:
		earlier.clear()
	}
	return f.merge(&c.version, earlier)
}

// takeMoved puts the last version of a row's old key in f.other, and lets the old key forget it.
func (f *filler) takeMoved(oldKey []byte) {
	old := &f.other
	f.changes.load(oldKey, old)
	if old.has(isLive) {
		f.pointAtSink(&old.version, oldKey)
	}
	if old.has(hasMoved) {
		left := *old
		left.version = version{}
		left.set(hasMoved, false)
		f.changes.store(oldKey, &left)
	}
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
	if v.sinkKey = append(v.sinkKey[:0], earlier.sinkKey...); !slices.Contains(v.missing, 1) {
		v.missing, v.sinkKey = v.missing[:0], v.sinkKey[:0]
	}
	return ""
}

// fetch returns what the sink holds under the given keys of the source, as versions by those keys.
func (f *filler) fetch(keys [][]byte) (map[string]*version, error) {
	node := f.changes.node
	asked, keyIDs := newEmptyChunk(node.Plan, node.Plan.Root.Output), columnIDs(f.step.Keys)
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
