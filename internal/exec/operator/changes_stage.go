package operator

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
)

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
	return &changesStage{base: b, changes: s, program: compilePresent(s.step.Sequence, s.step.DeleteWhen)}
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
	if !one.deletes() || one.isMove() {
		one.origin = block.AppendOrigin(one.origin, int(c.records[row]))
	}
	outcome := s.changes.apply(one)
	if moves := s.changes.moves; moves != nil && len(moves.released) > 0 {
		outcome.lacks = moves.release(one).lacks
	}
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
