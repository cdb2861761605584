package operator

import (
	"bytes"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
)

// changeEmitter passes on the rows of a changing source. Each stands as a record of its own, so
// that one which fails a later expression is left out, both when it comes and when it is taken back.
type changeEmitter struct {
	changes *changes
	next    stage
	// gone has whole rows if they are signed, and otherwise only keys.
	gone, come *decoded
	goneKeys   []*column.Vector
	// origins follows come. It is empty for a row that was passed on before.
	origins [][]byte
}

func (s *changes) newEmitter(next stage, ids []int) *changeEmitter {
	p := s.node.Plan
	e := &changeEmitter{changes: s, next: next, gone: newDecoded(p, ids), come: newDecoded(p, ids)}
	e.goneKeys = e.gone.vectorsOf(nil, columnIDs(s.step.Keys))
	return e
}

func (e *changeEmitter) addRow(row, origin []byte) {
	e.come.add(row)
	e.origins = append(e.origins, slices.Clone(origin))
}

func (e *changeEmitter) deleteKey(key []byte) {
	column.AppendRowFromKey(e.goneKeys, key)
	e.gone.rows++
}

func (e *changeEmitter) flushIfFull() error {
	if e.gone.isFull() || e.come.isFull() {
		return e.flush()
	}
	return nil
}

func (e *changeEmitter) flush() error {
	if err := e.changes.settle(); err != nil {
		return err
	}
	for _, v := range e.gone.vectors {
		v.AppendNulls(e.gone.rows - v.Len)
	}
	tail := e.changes.engine.tail
	since := len(tail.outcome.Rejects)
	if err := e.push(e.gone, true); err != nil {
		return err
	}
	tail.outcome.Rejects = tail.outcome.Rejects[:since]
	if err := e.push(e.come, false); err != nil {
		return err
	}
	e.blame(since)
	e.origins = e.origins[:0]
	return nil
}

func (e *changeEmitter) push(rows *decoded, retracts bool) error {
	defer rows.clear()
	rows.records = appendSequence(rows.records[:0], 0, rows.rows)
	return e.changes.engine.tail.pushSigned(e.next, &rows.chunk, retracts)
}

// blame turns the last rejects, which name rows of e.come, into ones that name the outcome's origins.
func (e *changeEmitter) blame(since int) {
	outcome := &e.changes.engine.tail.outcome
	rejects := outcome.Rejects[since:]
	slices.SortStableFunc(rejects, func(a, b Reject) int { return a.Record - b.Record })
	outcome.Rejects = outcome.Rejects[:since]
	last := -1
	for _, reject := range rejects {
		origin := e.origins[reject.Record]
		if len(origin) == 0 {
			continue
		}
		if reject.Record != last {
			last, outcome.Origins = reject.Record, append(outcome.Origins, origin)
		}
		reject.Record = len(outcome.Origins) - 1
		outcome.Rejects = append(outcome.Rejects, reject)
	}
}

func (s *changes) advance(next stage, settled func()) error {
	if s.filler != nil {
		s.filler.deletedAt = nil
		if err := s.moves.fillFromSink(); err != nil {
			return err
		}
	}
	if s.history != nil {
		return s.finish(s.history.advance(next), settled)
	}
	to := s.newEmitter(next, s.step.Kept)
	return s.finish(s.touched.Drain(func(run []signed.Delta) error { return s.emitRun(to, run) }), settled)
}

func (s *changes) emitRun(to *changeEmitter, run []signed.Delta) error {
	var waiting []signed.Delta
	var sinkKeys [][]byte
	for _, one := range run {
		e := &s.entry
		s.load(one.Key, e)
		if len(e.missing) > 0 {
			waiting = append(waiting, one)
			sinkKeys = append(sinkKeys, slices.Clone(e.sinkKey))
		} else if err := s.emitKey(to, one.Key, e); err != nil {
			return err
		}
	}
	if len(waiting) > 0 {
		if err := s.emitFromSink(to, waiting, sinkKeys); err != nil {
			return err
		}
	}
	return to.flush()
}

// emitFromSink is emitKey for the keys whose rows lack values that the sink has under sinkKeys.
func (s *changes) emitFromSink(to *changeEmitter, waiting []signed.Delta, sinkKeys [][]byte) error {
	held, err := s.filler.fetch(sinkKeys)
	if err != nil {
		return err
	}
	for _, one := range waiting {
		e := &s.entry
		s.load(one.Key, e)
		if earlier := held[string(e.sinkKey)]; earlier != nil {
			s.filler.merge(&e.version, earlier)
		} else {
			s.rejectUnfilled(e)
		}
		if err := s.emitKey(to, one.Key, e); err != nil {
			return err
		}
	}
	return nil
}

func (s *changes) rejectUnfilled(e *keyEntry) {
	outcome := &s.engine.tail.outcome
	detail := describeLack(s.step.Names[slices.Index(e.missing, 1)])
	outcome.Rejects = append(outcome.Rejects, Reject{len(outcome.Origins), Malformed, detail, s.node})
	outcome.Origins = append(outcome.Origins, slices.Clone(e.origin))
	e.set(isLive, false)
	e.clear()
}

// emitKey passes on what the batch made of a key, and leaves of its entry what later batches need.
func (s *changes) emitKey(to *changeEmitter, key []byte, e *keyEntry) error {
	isSame := s.step.KeepsRows && e.has(wasLive) && e.has(isLive) && bytes.Equal(e.before, e.row)
	switch {
	case isSame:
	case s.node.Flow == plan.Signed && e.has(wasLive):
		to.gone.add(e.before)
	case s.node.Flow == plan.Upserts && !e.has(isLive):
		to.deleteKey(key)
	}
	if e.has(isLive) && !isSame {
		to.addRow(e.row, e.origin)
	}
	e.set(isTouched|wasLive, false)
	e.before, e.origin = e.before[:0], e.origin[:0]
	if !s.step.KeepsRows {
		e.clear()
	}
	if len(e.order) > 0 || e.has(isWaiting) || e.has(isLive) && (s.step.KeepsRows || s.step.IsOrderedByLog()) {
		s.store(key, e)
	} else {
		s.keys.Delete(key, nil)
	}
	return to.flushIfFull()
}
