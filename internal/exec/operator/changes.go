package operator

import (
	"bytes"
	"cmp"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spec"
)

// changes applies a changing source's records to its keys in the source's order. When it is advanced it
// passes on what the batch as a whole made of each key, so a version that was replaced is never computed with.
type changes struct {
	signedStep
	step *plan.Changes
	keys *state.Map
	// touched lists the keys that the batch has changed, and doomed those that a truncate is about to.
	touched, doomed *signed.Deltas
	// history is nil unless every version is wanted.
	history *history
	// filler and moves are nil unless a change may leave values out.
	filler *filler
	moves  *moves

	// entry and encoded are scratch space.
	entry   keyEntry
	encoded []byte
}

// change is one record.
type change struct {
	// kind is a value of spec.ChangeType.
	kind string
	key  []byte
	// order is the sequence, or else the place in the database's log. It is empty if there is neither.
	order []byte
	// time is the commit's, or state.Beginning.
	time int64
	// start is the sequence as a value.
	start []byte
	version
	// oldKey is set on both halves of a change of key.
	oldKey []byte
	origin []byte
}

func (c *change) deletes() bool { return c.kind != spec.Upserted && c.kind != spec.Snapshotted }

func newChanges(base signedStep, step *plan.Changes) *changes {
	s := &changes{signedStep: base, step: step}
	s.turnstiles, s.keys = newTurnstiles(1), s.addMap("")
	s.touched, s.doomed = s.newDeltas("touched"), s.newDeltas("doomed")
	if step.Unchanged != nil {
		s.filler, s.moves = newFiller(s), newMoves(s)
	}
	if step.History != nil {
		s.history = newHistory(s)
	}
	return s
}

func (s *changes) load(key []byte, into *keyEntry) {
	value, _ := s.keys.Get(key, nil)
	into.decode(value)
}

func (s *changes) store(key []byte, e *keyEntry) {
	s.encoded = e.append(s.encoded[:0])
	s.keys.Put(key, nil, s.encoded)
}

// isStale reports whether a key has had a later change than c.
func (s *changes) isStale(c *change, e *keyEntry) bool {
	if len(c.order) == 0 || bytes.Compare(c.order, e.order) >= 0 {
		return false
	}
	// A log that was begun anew has lower places, but later times.
	return s.step.Sequence != nil || c.time <= e.time
}

// outcomeOfChange says what became of a record.
type outcomeOfChange struct {
	isRepeat bool
	// lacks names a column whose unchanged value is not to be had. The row then counts as absent.
	lacks string
}

func (s *changes) apply(c *change) (outcome outcomeOfChange) {
	e := &s.entry
	s.load(c.key, e)
	if e.has(isWaiting) {
		s.moves.wait(c)
		return outcome
	}
	followsDelete := e.has(sawDelete)
	e.set(sawDelete, c.kind == spec.Deleted && s.step.IsOrderedByLog())
	if c.kind == spec.Tombstoned && followsDelete || s.isStale(c, e) {
		if e.has(sawDelete) != followsDelete {
			s.store(c.key, e)
		}
		if s.history != nil && s.step.Sequence != nil {
			return outcomeOfChange{isRepeat: !s.history.add(c, e)}
		}
		return outcomeOfChange{isRepeat: c.kind != spec.Tombstoned}
	}
	if s.filler != nil && !s.complete(c, e, &outcome) {
		return outcome
	}
	if s.history != nil {
		outcome.isRepeat = !s.history.add(c, e)
	} else if !e.has(isTouched) {
		s.touched.Add(c.key, nil, 1)
		e.set(isTouched, true)
		e.set(wasLive, e.has(isLive))
		e.before = append(e.before[:0], e.row...)
	}
	s.replace(c, e)
	s.store(c.key, e)
	return outcome
}

// complete gives a change the values that it leaves out, and reports whether it can be applied now.
func (s *changes) complete(c *change, e *keyEntry, outcome *outcomeOfChange) (isReady bool) {
	if c.deletes() {
		s.filler.noteDelete(c, e)
		return true
	}
	outcome.lacks, isReady = s.filler.fill(c, e)
	if outcome.lacks != "" {
		c.kind = spec.Deleted
	}
	if !isReady {
		s.moves.wait(c)
		e.set(isWaiting, true)
		s.store(c.key, e)
	}
	return isReady
}

// replace makes c the key's last change.
func (s *changes) replace(c *change, e *keyEntry) {
	if c.kind != spec.Snapshotted || s.step.Sequence != nil {
		if len(c.order) > 0 {
			e.order = append(e.order[:0], c.order...)
		}
		e.time = max(e.time, c.time)
	}
	e.origin = e.origin[:0]
	e.version.set(&c.version)
	if c.deletes() {
		e.clear()
	} else if s.history == nil {
		e.origin = append(e.origin, c.origin...)
	}
	e.set(isLive, !c.deletes())
}

// truncate applies c to every key.
func (s *changes) truncate(c *change) error {
	listed := 0
	for key := range s.keys.Keys() {
		s.doomed.Add(key, nil, 1)
		listed++
		if listed%chunkRows != 0 {
			continue
		}
		if err := s.doomed.Settle(); err != nil {
			return err
		}
	}
	return s.doomed.Drain(func(run []signed.Delta) error {
		for _, one := range run {
			s.load(one.Key, &s.entry)
			if s.entry.has(isLive) {
				c.key = one.Key
				s.apply(c)
			}
		}
		return s.settleAll()
	})
}

func (s *changes) settleAll() error {
	if err := s.touched.Settle(); err != nil {
		return err
	}
	if s.moves == nil {
		return s.settle()
	}
	return cmp.Or(s.moves.unfilled.Settle(), s.settle())
}
