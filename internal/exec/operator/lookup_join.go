package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/keytable"
)

type lookupJoinStage struct {
	base
	step                 *plan.LookupJoin
	keyProgram           *expr.Program
	condition            *expr.Program
	static, staticOutput []int

	keys    keytable.Keys
	spooled spooledMatches
	// found holds each row's matches by key.
	found [][]int32
	// pairs holds the candidates of a run for the condition: rows left of the chunk and right of the table.
	pairs       chunk
	left, right []int32
}

func newLookupJoinStage(b base, step *plan.LookupJoin) *lookupJoinStage {
	s := &lookupJoinStage{
		base: b, step: step, keyProgram: expr.Compile(step.Keys...), pairs: newChunk(len(b.out.columns)),
		static: distinct(step.Static.Output), staticOutput: common(step.Static.Output, b.node.Output),
	}
	s.spooled.rows = new(newEmptyChunk(b.node.Plan, s.static))
	if step.Condition != nil {
		s.condition = expr.Compile(step.Condition)
	}
	return s
}

func (s *lookupJoinStage) push(c *chunk) error {
	c, keyColumns, err := s.eval(s.keyProgram, c)
	if err != nil || c.rows == 0 {
		return err
	}
	table := s.worker.engine.joins[s.step]
	s.keys.Encode(keyColumns, c.rows)
	if table.spool != nil {
		if err := s.spooled.fetch(table.spool, s.static, &s.keys, c.rows); err != nil {
			return err
		}
		table = &s.spooled.joinTable
	}
	s.found = resized(s.found, c.rows)
	for row := range c.rows {
		s.found[row] = table.find(&s.keys, row)
	}
	return s.inRuns(c, table.rowBytes,
		func(row int) int { return max(1, len(s.found[row])) },
		func(start, end int) error { return s.joinRun(c, table, start, end) })
}

func (s *lookupJoinStage) joinRun(c *chunk, table *joinTable, start, end int) error {
	since := s.rejected()
	if s.condition != nil {
		if err := s.applyCondition(c, table, start, end); err != nil {
			return err
		}
	}
	rejects := s.worker.outcome.Rejects[since:]
	s.selection, s.left = s.selection[:0], s.left[:0]
	partners, nulls := s.left, int32(table.rows.rows)
	for row := start; row < end; row++ {
		matches, kind := s.found[row], s.step.Kind
		isOwn := func(r Reject) bool { return r.Record == int(c.records[row]) }
		switch {
		case slices.ContainsFunc(rejects, isOwn):
		case len(matches) == 0 && (kind == sql.LeftJoin || kind == sql.AntiJoin),
			len(matches) > 0 && kind == sql.SemiJoin:
			s.selection = append(s.selection, int32(row))
			partners = append(partners, nulls)
		case kind != sql.AntiJoin:
			for _, match := range matches {
				s.selection = append(s.selection, int32(row))
				partners = append(partners, match)
			}
		}
	}
	s.left = partners
	if len(partners) == 0 {
		return nil
	}
	s.repeat(c, end)
	s.out.gatherColumns(table.rows, s.staticOutput, partners)
	return s.next.push(&s.out)
}

// applyCondition narrows s.found, for the rows of a run, to the matches that meet the condition.
func (s *lookupJoinStage) applyCondition(c *chunk, table *joinTable, start, end int) error {
	s.left, s.right = s.left[:0], s.right[:0]
	for row := start; row < end; row++ {
		for _, match := range s.found[row] {
			s.left = append(s.left, int32(row))
			s.right = append(s.right, match)
		}
	}
	if len(s.left) == 0 {
		return nil
	}
	s.pairs.gather(c, s.inputs, s.left)
	s.pairs.gatherColumns(table.rows, s.static, s.right)
	results, failures := s.condition.Eval(expr.Input{Columns: s.pairs.columns, Rows: s.pairs.rows, Now: s.now()})
	if err := s.condition.Interruption(); err != nil {
		return err
	}
	for _, failed := range failures {
		if err := s.reject(&s.pairs, int(failed.Row), Error, failed.Err.Error()); err != nil {
			return err
		}
	}
	pair := 0
	for row := start; row < end; row++ {
		kept := s.right[pair:pair]
		for _, match := range s.found[row] {
			if results[0].IsTrue(pair) {
				kept = append(kept, match)
			}
			pair++
		}
		s.found[row] = kept
	}
	return nil
}
