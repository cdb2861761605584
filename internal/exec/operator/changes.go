package operator

import (
	"bytes"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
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
	filler  *filler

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
	s.filler = newFiller(s)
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
	if outcome.lacks = s.filler.fill(c, e); outcome.lacks != "" {
		c.kind, c.oldKey = spec.Deleted, nil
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

// replace makes c the key's last change.
func (s *changes) replace(c *change, e *keyEntry) {
	if c.kind != spec.Snapshotted || s.step.Sequence != nil {
		if len(c.order) > 0 {
			e.order = append(e.order[:0], c.order...)
		}
		e.time = max(e.time, c.time)
	}
	e.origin = e.origin[:0]
	switch {
	case !c.deletes():
		e.version.set(&c.version)
		e.set(hasMoved, false)
		if s.history == nil {
			e.origin = append(e.origin, c.origin...)
		}
	case e.has(isLive):
		s.filler.noteDelete(c, e)
	}
	e.set(isLive, !c.deletes())
}

// truncate applies c to every key.
func (s *changes) truncate(c *change) error {
	listed := 0
	for key := range s.keys.Keys() {
		s.doomed.Add(key, nil, 1)
		if listed++; listed%chunkRows != 0 {
			continue
		}
		if err := s.doomed.Settle(); err != nil {
			return err
		}
	}
	return s.doomed.Drain(func(run []signed.Delta) error {
		for _, one := range run {
			if s.load(one.Key, &s.entry); s.entry.has(isLive) {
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
	return s.settle()
}

// changesStage reads a worker's records as changes.
type changesStage struct {
	base
	changes *changes
	program *expr.Program
	// These are a chunk's columns. Those that the step lacks are nil.
	keys, kept                         []*column.Vector
	sequence, deleteWhen               *column.Vector
	kind, position, time, left, oldKey *column.Vector
	change                             change
}

func (s *changes) newStage(b base, _ int) stage {
	nodes := slices.DeleteFunc([]*expr.Node{s.step.Sequence, s.step.DeleteWhen},
		func(n *expr.Node) bool { return n == nil })
	return &changesStage{base: b, changes: s, program: expr.Compile(nodes...)}
}

func (s *changesStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	s.findColumns(c, values)
	turn := s.changes.turnstiles[0]
	if err := s.waitFor(turn); err != nil {
		return err
	}
	for row := range c.rows {
		if err := s.applyRow(c, row); err != nil {
			return err
		}
	}
	if err := s.changes.settleAll(); err != nil {
		return err
	}
	s.leave(turn, c)
	return nil
}

func (s *changesStage) findColumns(c *chunk, values []*column.Vector) {
	step := s.changes.step
	s.keys, s.kept = c.vectorsOf(s.keys, columnIDs(step.Keys)), c.vectorsOf(s.kept, step.Kept)
	if step.Sequence != nil {
		s.sequence, values = values[0], values[1:]
	}
	if step.DeleteWhen != nil {
		s.deleteWhen = values[0]
	}
	metadata := func(n *expr.Node) *column.Vector {
		if n == nil {
			return nil
		}
		id, _ := n.ColumnID()
		return c.columns[id]
	}
	s.kind, s.position, s.time = metadata(step.Type), metadata(step.Position), metadata(step.Time)
	s.left, s.oldKey = metadata(step.Unchanged), metadata(step.OldKey)
}

func (s *changesStage) applyRow(c *chunk, row int) error {
	one := &s.change
	if fault := s.read(one, row); fault != "" {
		return s.reject(c, row, Malformed, fault)
	}
	if one.kind == spec.Truncated {
		return s.changes.truncate(one)
	}
	block := s.worker.blocks[s.node.Edges[0].From.Index]
	if _, isUnsound := slices.BinarySearch(block.Unsound, c.records[row]); isUnsound {
		one.kind = spec.Deleted
	}
	one.origin = one.origin[:0]
	if !one.deletes() {
		one.origin = block.AppendOrigin(one.origin, int(c.records[row]))
	}
	outcome := s.changes.apply(one)
	if outcome.isRepeat {
		s.worker.outcome.Nodes[s.node.Index].Duplicates++
	}
	if outcome.lacks != "" {
		return s.reject(c, row, Malformed, describeLack(outcome.lacks))
	}
	return nil
}

func isSet(v *column.Vector, row int) bool { return v != nil && !v.IsNull(row) }

// read fills in a change from a row, or else says why it cannot be applied.
func (s *changesStage) read(c *change, row int) (fault string) {
	step := s.changes.step
	c.kind, c.time, c.order = s.kindAt(row), state.Beginning, c.order[:0]
	if isSet(s.time, row) {
		c.time = s.time.Ints[row]
	}
	switch {
	case isSet(s.sequence, row):
		c.order = rowcode.Order{}.Append(c.order, s.sequence, row)
		c.start = rowcode.AppendValue(c.start[:0], s.sequence, row)
	case s.sequence != nil && c.kind != spec.Truncated:
		return fmt.Sprintf("the change has no sequence, since %s is null, so it cannot be told from an older one; "+
			"correct the record, or changes.sequence_by", step.Sequence)
	case s.sequence == nil && isSet(s.position, row):
		c.order = append(c.order, s.position.BytesAt(row)...)
	}
	if step.History != nil && s.sequence == nil && c.time == state.Beginning && c.kind != spec.Tombstoned {
		return "the change has no commit time (Debezium's source.ts_ms), which a history needs; " +
			"keep that field in the records, or set changes.sequence_by"
	}
	c.oldKey = c.oldKey[:0]
	if c.kind == spec.Truncated {
		c.key = nil
		return ""
	}
	for i, key := range s.keys {
		if key.IsNull(row) {
			return fmt.Sprintf("the change has no key, since %s is null, so its row cannot be found; "+
				"correct the record, or changes.key", step.Settings.Key[i])
		}
	}
	c.key = column.AppendRowKey(c.key[:0], s.keys, row)
	if isSet(s.oldKey, row) {
		c.oldKey = column.AppendRowKey(c.oldKey, s.oldKey.Children, row)
	}
	c.row, c.missing, c.sinkKey = rowcode.Append(c.row[:0], s.kept, row), s.missingAt(c.missing[:0], row), c.sinkKey[:0]
	return ""
}

var changeKinds = []string{spec.Upserted, spec.Snapshotted, spec.Deleted, spec.Tombstoned, spec.Truncated}

func (s *changesStage) kindAt(row int) string {
	if s.deleteWhen != nil && s.deleteWhen.IsTrue(row) {
		return spec.Deleted
	}
	if s.kind != nil {
		for _, kind := range changeKinds {
			if string(s.kind.BytesAt(row)) == kind {
				return kind
			}
		}
	}
	return spec.Upserted
}

// missingAt appends a version's missing for a row.
func (s *changesStage) missingAt(missing []byte, row int) []byte {
	if !isSet(s.left, row) {
		return missing
	}
	names := s.changes.step.Names
	start, end := s.left.Span(row)
	for element := start; element < end; element++ {
		if i := slices.Index(names, string(s.left.Children[0].BytesAt(element))); i >= 0 {
			missing = append(missing, make([]byte, len(names)-len(missing))...)
			missing[i] = 1
		}
	}
	return missing
}
