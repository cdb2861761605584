package operator

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
)

// moves brings together the two halves of a change of key: a delete, and a create that may lack values which
// only the deleted row has. They may be in different partitions, so either may be read first, by any number of
// batches. If the create is, it waits with the new key's later changes, and the row keeps its old key meanwhile.
type moves struct {
	changes *changes
	// halves has the one that came first, under the old key and the place in the log that both have.
	halves *state.Map
	// waiting has, under a new key and a serial number, the changes that wait.
	waiting *state.Map
	// unfilled lists the halves of this batch that a mirror must complete while its sink still has the row.
	unfilled *signed.Deltas
	// released are the keys whose changes can now be applied.
	released [][]byte
}

// The first byte of an entry of moves.halves.
const (
	// deletedHalf is followed by the row's last version.
	deletedHalf byte = iota
	// waitingHalf is followed by the new key.
	waitingHalf
	// wholeHalf is a create that needed nothing.
	wholeHalf
)

func newMoves(s *changes) *moves {
	return &moves{changes: s, halves: s.addMap(".moves"), waiting: s.addMap(".waiting"), unfilled: s.newDeltas("moves")}
}

func (c *change) isMove() bool {
	return len(c.oldKey) > 0 && (c.deletes() || !bytes.Equal(c.oldKey, c.key))
}

// noteDelete offers the last version of a row that moves, which is empty if it was never seen.
func (m *moves) noteDelete(c *change, last *version) {
	half, found := m.halves.Get(c.key, c.order)
	switch {
	case found && half[0] == deletedHalf: // The connector has sent it again.
		return
	case found && half[0] == wholeHalf:
		m.halves.Delete(c.key, c.order)
		return
	case found:
		m.released = append(m.released, slices.Clone(half[1:]))
	}
	m.putVersion(c.key, c.order, last)
	if len(last.missing) > 0 {
		m.unfilled.Add(c.key, c.order, 1)
	}
}

func (m *moves) putVersion(key, order []byte, v *version) {
	m.halves.Put(key, order, appendParts([]byte{deletedHalf}, v.parts()))
}

// versionAt fills in the version that a delete has offered, if one has.
func (m *moves) versionAt(key, order []byte, into *version) (found bool) {
	half, found := m.halves.Get(key, order)
	if !found || half[0] != deletedHalf {
		return false
	}
	readParts(half[1:], into.parts())
	return true
}

// takeVersion fills in the version that the create c follows, and reports whether c can go on.
func (m *moves) takeVersion(c *change, into *version) (isReady bool) {
	switch {
	case m.versionAt(c.oldKey, c.order, into):
		m.halves.Delete(c.oldKey, c.order)
	case len(c.missing) == 0:
		m.halves.Put(c.oldKey, c.order, []byte{wholeHalf})
	default:
		m.halves.Put(c.oldKey, c.order, append([]byte{waitingHalf}, c.key...))
		return false
	}
	return true
}

func (c *change) parts() []*[]byte {
	return append(c.version.parts(), &c.order, &c.start, &c.oldKey)
}

// wait queues a change behind those of its key that wait already.
func (m *moves) wait(c *change) {
	encoded := binary.AppendVarint([]byte{byte(slices.Index(changeKinds, c.kind))}, c.time)
	signed.Enqueue(m.waiting, c.key, appendParts(encoded, c.parts()))
}

// release applies the changes that no longer wait. They count as cause's record from now on.
func (m *moves) release(cause *change) (outcome outcomeOfChange) {
	s, origin := m.changes, slices.Clone(cause.origin)
	for ; len(m.released) > 0; m.released = m.released[1:] {
		key := m.released[0]
		queued := slices.Collect(signed.Entries(m.waiting, key, nil))
		for _, one := range queued {
			m.waiting.Delete(key, one.Subkey)
		}
		s.load(key, &s.entry)
		s.entry.set(isWaiting, false)
		s.store(key, &s.entry)
		for _, one := range queued {
			time, width := binary.Varint(one.Value[1:])
			c := change{kind: changeKinds[one.Value[0]], key: key, time: time, origin: origin}
			readParts(one.Value[1+width:], c.parts())
			outcome.lacks = cmp.Or(outcome.lacks, s.apply(&c).lacks)
		}
	}
	return outcome
}

// fillFromSink completes the deleted halves whose create is still to come.
func (m *moves) fillFromSink() error {
	return m.unfilled.Drain(func(run []signed.Delta) error {
		versions := make([]version, len(run))
		var sinkKeys [][]byte
		for i, one := range run {
			if m.versionAt(one.Key, one.Row, &versions[i]) {
				sinkKeys = append(sinkKeys, versions[i].sinkKey)
			}
		}
		held, err := m.changes.filler.fetch(sinkKeys)
		for i, one := range run {
			v := &versions[i]
			if err != nil || len(v.missing) == 0 {
				continue
			}
			if earlier := held[string(v.sinkKey)]; earlier != nil {
				m.changes.filler.merge(v, earlier)
			} else {
				v.clear()
			}
			m.putVersion(one.Key, one.Row, v)
		}
		return cmp.Or(err, m.changes.settle())
	})
}
