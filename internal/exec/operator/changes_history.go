package operator

import (
	"bytes"
	"encoding/binary"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
	"lakehouse.example/ingest/internal/value/schema"
)

// history keeps the versions of each key in the order of their starts. A version ends where the next
// begins. The sink tells versions apart only by their start, so those with one start are written together.
//
// With a sequence, a version may come between any two, and all are kept. Otherwise only the last start's are.
type history struct {
	changes *changes
	// versions has, under a key, its starts in sorting form, each followed by a serial number.
	versions *state.Map
	time     *column.Vector
}

// storedVersion is an entry of history.versions. Checkpoints hold its encoding.
type storedVersion struct {
	subkey []byte
	// start is a value. row is empty for a delete, and origin once the version has been passed on.
	start, row, origin []byte
}

const serialSize = 4

func (v *storedVersion) order() []byte { return v.subkey[:len(v.subkey)-serialSize] }

func newHistory(s *changes) *history {
	return &history{changes: s, versions: s.addMap(".versions"), time: column.New(schema.Of(schema.Timestamp))}
}

func decodeVersion(subkey, value []byte) storedVersion {
	v := storedVersion{subkey: slices.Clone(subkey)}
	rest := slices.Clone(value)
	v.start, rest = cutPart(rest)
	v.row, rest = cutPart(rest)
	v.origin, _ = cutPart(rest)
	return v
}

func (h *history) put(key []byte, v *storedVersion) {
	h.versions.Put(key, v.subkey, appendPart(appendPart(appendPart(nil, v.start), v.row), v.origin))
}

// startingAt returns the versions with one start, and the next one if there is any.
func (h *history) startingAt(key, order []byte) (group []storedVersion, next *storedVersion) {
	for subkey, value := range h.versions.Ascend(key, order) {
		v := decodeVersion(subkey, value)
		if !bytes.Equal(v.order(), order) {
			return group, &v
		}
		group = append(group, v)
	}
	return group, nil
}

// before returns the last version under a subkey less than the given one, or nil. Given nil, it returns the last.
func (h *history) before(key, subkey []byte) *storedVersion {
	for own, value := range h.versions.Descend(key, subkey) {
		return new(decodeVersion(own, value))
	}
	return nil
}

// add notes a change to a key whose entry was e, and reports whether it was new.
func (h *history) add(c *change, e *keyEntry) (isNew bool) {
	added := storedVersion{origin: c.origin}
	if !c.deletes() {
		added.row = c.row
	}
	order, mayBeRepeat := c.order, true
	added.start = c.start
	if h.changes.step.Sequence == nil {
		if h.saysNothingNew(c, e) {
			return c.deletes()
		}
		order, added.start = h.startByTime(c)
		mayBeRepeat = len(c.order) > 0 && bytes.Equal(c.order, e.order)
	}
	group, _ := h.startingAt(c.key, order)
	if h.undoesDelete(c, group) {
		return true
	}
	serial := uint32(0)
	if len(group) > 0 {
		serial = binary.BigEndian.Uint32(group[len(group)-1].subkey[len(order):]) + 1
	}
	// A repeat among equal starts takes the last place, so that the later wins and the versions stay as many.
	same := slices.IndexFunc(group, func(v storedVersion) bool { return bytes.Equal(v.row, added.row) })
	isRepeat := mayBeRepeat && same >= 0
	if isRepeat && same == len(group)-1 {
		return false
	}
	if isRepeat {
		h.versions.Delete(c.key, group[same].subkey)
		added.origin = group[same].origin
	}
	added.subkey = binary.BigEndian.AppendUint32(slices.Clone(order), serial)
	h.put(c.key, &added)
	h.changes.touched.Add(c.key, order, 1)
	if earlier := h.before(c.key, order); earlier != nil && len(group) == 0 {
		h.changes.touched.Add(c.key, earlier.order(), 1)
	}
	return !isRepeat
}

func (*history) saysNothingNew(c *change, e *keyEntry) bool {
	if c.deletes() {
		return !e.has(isLive)
	}
	return c.kind == spec.Snapshotted && e.has(isLive) && bytes.Equal(c.row, e.row)
}

// startByTime returns the commit time, or the last start if clocks make that later, so that no versions overlap.
func (h *history) startByTime(c *change) (order, start []byte) {
	h.time.Reset()
	h.time.AppendInt(c.time)
	order = rowcode.Order{}.Append(nil, h.time, 0)
	start = rowcode.AppendValue(nil, h.time, 0)
	if last := h.before(c.key, nil); last != nil && bytes.Compare(last.order(), order) > 0 {
		return last.order(), last.start
	}
	return order, start
}

// undoesDelete drops a delete that the same commit follows with the same row. That is
// how a Delta table without change files shows the other rows of a file that it rewrote.
func (h *history) undoesDelete(c *change, group []storedVersion) bool {
	if !h.changes.step.Settings.HasFormat(spec.DeltaChanges) || c.deletes() || len(group) == 0 {
		return false
	}
	last := group[len(group)-1]
	earlier := h.before(c.key, last.subkey)
	if len(last.row) > 0 || earlier == nil || !bytes.Equal(earlier.row, c.row) {
		return false
	}
	h.versions.Delete(c.key, last.subkey)
	return true
}

func (h *history) advance(next stage) error {
	step := h.changes.step
	to := h.changes.newEmitter(next, append(slices.Clone(step.Kept), step.History.StartID, step.History.EndID))
	return h.changes.touched.Drain(func(run []signed.Delta) error {
		for _, one := range run {
			h.emitGroup(to, one.Key, one.Row)
			if err := to.flushIfFull(); err != nil {
				return err
			}
		}
		return to.flush()
	})
}

// emitGroup replaces the versions of a key that have one start.
func (h *history) emitGroup(to *changeEmitter, key, order []byte) {
	group, next := h.startingAt(key, order)
	// Even a start that is new to the job may be in a table that it has written before a reset.
	if slices.ContainsFunc(group, func(v storedVersion) bool { return len(v.row) > 0 }) {
		to.deleteKey(key)
		rowcode.ReadValue(to.gone.columns[h.changes.step.History.StartID], group[0].start)
	}
	for i, v := range group {
		end := []byte{rowcode.Null}
		if i+1 < len(group) {
			end = group[i+1].start
		} else if next != nil {
			end = next.start
		}
		if len(v.row) > 0 {
			to.addRow(slices.Concat(v.row, v.start, end), v.origin)
		}
		switch {
		case next != nil && h.changes.step.Sequence == nil:
			h.versions.Delete(key, v.subkey)
		case len(v.origin) > 0:
			v.origin = nil
			h.put(key, &v)
		}
	}
}
