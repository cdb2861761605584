package operator

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/keytable"
)

// dedupe remembers each key until the watermark passes its first time plus the delay.
type dedupe struct {
	engine     *Engine
	shards     []*dedupeShard
	turnstiles []*turnstile
}

type dedupeShard struct {
	account
	keys keytable.Table
	// expiries may have passed: forgotten keys stay until they are most of the table.
	expiries []int64
	changed  []int32
}

func newDedupe(e *Engine, shards int) *dedupe {
	d := &dedupe{engine: e, turnstiles: newTurnstiles(shards)}
	for range shards {
		d.shards = append(d.shards, &dedupeShard{})
	}
	return d
}

func (s *dedupeShard) size() int { return s.keys.Bytes() + 8*cap(s.expiries) + 4*cap(s.changed) }

// admit remembers a key unless it is remembered past the watermark already, and reports whether it did.
func (s *dedupeShard) admit(key []byte, hash uint64, expiry, watermark int64) (id int32, admitted bool) {
	id = s.keys.Intern(key, hash)
	switch {
	case int(id) == len(s.expiries):
		s.expiries = append(s.expiries, expiry)
	case s.expiries[id] <= watermark:
		s.expiries[id] = expiry
	default:
		return id, false
	}
	return id, true
}

func (s *dedupeShard) live(watermark int64) (n int) {
	for _, expiry := range s.expiries {
		if expiry > watermark {
			n++
		}
	}
	return n
}

func (d *dedupe) count(watermark int64) (c Counts) {
	for _, s := range d.shards {
		c.Held += int64(s.live(watermark))
		for _, id := range s.changed {
			if s.expiries[id] > watermark {
				c.Changed++
			}
		}
	}
	c.Bytes = d.engine.memory.parts[dedupePart].Load()
	return c
}

func (d *dedupe) save(w *stateWriter, snapshot bool, watermark int64) error {
	for _, s := range d.shards {
		ids := s.changed
		if snapshot {
			ids = appendSequence(nil, 0, len(s.expiries))
		}
		for _, id := range ids {
			if s.expiries[id] <= watermark {
				continue
			}
			w.add(s.keys.Key(id), 0, s.expiries[id])
			if err := w.flushIfFull(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *dedupe) load(rows *stateRows, watermark int64) error {
	for row, expiry := range rows.expiries.Ints {
		if expiry > watermark {
			key := rows.keys.BytesAt(row)
			hash := keytable.Hash(key)
			d.shards[keytable.Shard(hash, len(d.shards))].admit(key, hash, expiry, watermark)
		}
	}
	for _, s := range d.shards {
		if err := s.settle(&d.engine.memory, dedupePart, s.size()); err != nil {
			return err
		}
	}
	return nil
}

func (d *dedupe) end(watermark int64) {
	for i, s := range d.shards {
		s.changed = s.changed[:0]
		if 2*s.live(watermark) >= len(s.expiries) {
			continue
		}
		kept := &dedupeShard{account: s.account}
		for id, expiry := range s.expiries {
			if key := s.keys.Key(int32(id)); expiry > watermark {
				kept.admit(key, keytable.Hash(key), expiry, watermark)
			}
		}
		kept.shrink(&d.engine.memory, dedupePart, kept.size())
		d.shards[i] = kept
	}
}

// dedupeStage comes before any step that gives a record several rows.
type dedupeStage struct {
	base
	delay   int64
	program *expr.Program
	keys    keytable.Keys
	shards  []int32
	byShard partition
	first   []bool
}

func newDedupeStage(b base, step *plan.Dedupe) *dedupeStage {
	return &dedupeStage{base: b, delay: step.Delay.Microseconds(), program: expr.Compile(append(slices.Clone(step.Keys), step.Time)...)}
}

func (s *dedupeStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	d, w, previous := s.worker.engine.dedupe, s.worker, s.batch().Previous
	times := values[len(values)-1].Ints
	s.keys.Encode(values[:len(values)-1], c.rows)
	s.selection, s.shards = s.selection[:0], s.shards[:0]
	for row, t := range times[:c.rows] {
		if t > previous {
			s.selection, s.shards = append(s.selection, int32(row)), append(s.shards, int32(keytable.Shard(s.keys.Hashes[row], len(d.shards))))
			continue
		}
		w.outcome.Rejects = append(w.outcome.Rejects, Reject{int(c.records[row]), Late, fmt.Sprintf(
			"its time is %s, and the watermark had reached %s, so dedupe cannot tell whether it is new; a longer watermark.delay would keep it",
			formatTime(t), formatTime(previous))})
	}
	s.byShard.sort(s.selection, s.shards, len(d.shards))
	s.first = resized(s.first, c.rows)
	for i, turn := range d.turnstiles {
		if err := turn.wait(w.sequence); err != nil {
			return err
		}
		shard := d.shards[i]
		for _, row := range s.byShard.part(i) {
			watermark := previous
			if w.engine.options.Replay != nil {
				watermark = times[row] - s.delay - 1 // The most that a stream's could have been.
			}
			var id int32
			if id, s.first[row] = shard.admit(s.keys.At(row), s.keys.Hashes[row], times[row]+s.delay, watermark); s.first[row] {
				shard.changed = append(shard.changed, id)
			}
		}
		if err := shard.settle(&w.engine.memory, dedupePart, shard.size()); err != nil {
			return err
		}
		turn.pass(w.sequence)
	}
	timely := len(s.selection)
	s.selection = slices.DeleteFunc(s.selection, func(row int32) bool { return !s.first[row] })
	w.outcome.Duplicates += timely - len(s.selection)
	return s.forward(c, s.selection)
}
