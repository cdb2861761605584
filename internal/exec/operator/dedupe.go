package operator

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/keytable"
)

// dedupe remembers each key until the watermark passes its first time plus the delay.
type dedupe struct {
	stepBase
	step   *plan.Dedupe
	shards []*dedupeShard
	table  *state.Table
}

type dedupeShard struct {
	state.Ledger
	keys     keytable.Table
	expiries []int64
}

func newDedupe(base stepBase, step *plan.Dedupe, shards int) *dedupe {
	d := &dedupe{stepBase: base, step: step}
	d.turnstiles = newTurnstiles(shards)
	for range shards {
		d.shards = append(d.shards, d.newShard())
	}
	// Only a replay admits a key again before it is freed.
	d.table = d.addTable(d, step.Keys, state.Layout{IsRevised: d.engine.options.Replay != nil})
	return d
}

func (d *dedupe) newShard() *dedupeShard {
	s := &dedupeShard{}
	s.Ledger = state.NewLedger(d.part, func(id int32) int64 { return s.expiries[id] })
	return s
}

func (s *dedupeShard) size() int { return s.keys.Bytes() + 8*cap(s.expiries) }

func (s *dedupeShard) intern(key []byte, hash uint64) int32 {
	id := s.keys.Intern(key, hash)
	if int(id) == len(s.expiries) {
		s.expiries = append(s.expiries, state.Gone)
	}
	return id
}

// admit remembers a key unless it is remembered past the watermark already, and reports whether it did.
func (s *dedupeShard) admit(key []byte, hash uint64, expiry, watermark int64) (id int32, admitted bool) {
	id = s.intern(key, hash)
	switch old := s.expiries[id]; {
	case old > watermark:
		return id, false
	case old == state.Gone:
		s.Add(id, expiry)
	}
	s.expiries[id] = expiry
	return id, true
}

func (*dedupe) begin() {}

func (*dedupe) advance(_ stage, settled func()) error {
	settled()
	return nil
}

func (*dedupe) nextClose(int64) int64 { return state.Never }

func (*dedupe) lastClose() int64 { return state.Beginning }

func (d *dedupe) Count(watermark int64) (counts state.Counts) {
	for _, s := range d.shards {
		counts = counts.Plus(s.Count(watermark))
	}
	return counts
}

func (d *dedupe) Save(w *state.Writer, all bool, watermark int64) error {
	for _, s := range d.shards {
		for ids := range slices.Chunk(s.Open(all, watermark), chunkRows) {
			for _, id := range ids {
				w.Add(s.keys.Key(id), 0, s.expiries[id])
			}
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *dedupe) Load(rows *state.Rows, watermark int64) error {
	for row, expiry := range rows.Expiries.Ints {
		if expiry > watermark {
			key := rows.Keys.BytesAt(row)
			hash := keytable.Hash(key)
			d.shards[keytable.Shard(hash, len(d.shards))].admit(key, hash, expiry, watermark)
		}
	}
	for _, s := range d.shards {
		s.Resize(s.size())
	}
	return nil
}

func (d *dedupe) End(watermark int64) {
	for i, s := range d.shards {
		if isSparse := s.Close(watermark, func(id int32) { s.expiries[id] = state.Gone }); !isSparse {
			continue
		}
		kept := d.newShard()
		for _, id := range s.Open(true, watermark) {
			key := s.keys.Key(id)
			kept.admit(key, keytable.Hash(key), s.expiries[id], watermark)
		}
		kept.Replace(&s.Ledger, kept.size())
		d.shards[i] = kept
	}
}

func (d *dedupe) Reset() {
	for i, s := range d.shards {
		s.Report(0)
		d.shards[i] = d.newShard()
	}
}

type dedupeStage struct {
	base
	dedupe  *dedupe
	program *expr.Program
	keys    keytable.Keys
	shards  []int32
	byShard partition
	isFirst []bool
	finder  *state.Finder
}

func (d *dedupe) newStage(b base, _ int) stage {
	b.next = b.worker.after(b.node)
	program := expr.Compile(append(slices.Clone(d.step.Keys), d.step.Time)...)
	return &dedupeStage{base: b, dedupe: d, program: program, finder: d.table.NewFinder()}
}

func (s *dedupeStage) push(c *chunk) error {
	if s.worker.Restriction.PassesDedupe {
		return s.next.push(c)
	}
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	times := values[len(values)-1].Ints[:c.rows]
	s.keys.Encode(values[:len(values)-1], c.rows)
	if err := s.route(c, times); err != nil {
		return err
	}
	s.isFirst = resized(s.isFirst, c.rows)
	for shard, turn := range s.dedupe.turnstiles {
		if err := s.waitFor(turn); err != nil {
			return err
		}
		if err := s.admit(shard, times); err != nil {
			return err
		}
		s.leave(turn, c)
	}
	timely := len(s.selection)
	s.selection = slices.DeleteFunc(s.selection, func(row int32) bool { return !s.isFirst[row] })
	s.worker.outcome.Nodes[s.node.Index].Duplicates += int64(timely - len(s.selection))
	return s.forward(c, s.selection)
}

// route selects the rows that are not late, and sorts them by shard.
func (s *dedupeStage) route(c *chunk, times []int64) error {
	d := s.dedupe
	s.selection, s.shards = s.selection[:0], s.shards[:0]
	for row, t := range times {
		if t > d.previous {
			s.selection = append(s.selection, int32(row))
			s.shards = append(s.shards, int32(keytable.Shard(s.keys.Hashes[row], len(d.shards))))
			continue
		}
		detail := fmt.Sprintf("its time is %s, and the watermark had reached %s, "+
			"so dedupe cannot tell whether it is new", formatTime(t), formatTime(d.previous))
		if err := s.rejectLate(c, row, detail); err != nil {
			return err
		}
	}
	s.byShard.sort(s.selection, s.shards, len(d.shards))
	return nil
}

func (s *dedupeStage) admit(index int, times []int64) error {
	d := s.dedupe
	shard := d.shards[index]
	delay := d.step.Delay.Microseconds()
	watermark := d.previous
	if d.table.IsSpilled() {
		if err := s.fetch(shard, s.byShard.part(index)); err != nil {
			return err
		}
	}
	for _, row := range s.byShard.part(index) {
		if d.engine.options.Replay != nil {
			watermark = times[row] - delay - 1 // The most that a stream's could have been.
		}
		id, isFirst := shard.admit(s.keys.At(row), s.keys.Hashes[row], times[row]+delay, watermark)
		if isFirst {
			shard.Mark(id)
		}
		s.isFirst[row] = isFirst
	}
	shard.Resize(shard.size())
	return nil
}

// fetch gives a shard those of the rows' keys that it does not have, and the files do.
func (s *dedupeStage) fetch(shard *dedupeShard, rows []int32) error {
	known := shard.keys.Len()
	for _, row := range rows {
		shard.intern(s.keys.At(row), s.keys.Hashes[row])
	}
	return s.finder.Fetch(0, &shard.keys, known, func(stored *state.Rows, ids []int32) error {
		for row, id := range ids {
			shard.expiries[id] = stored.Expiries.Ints[row]
			shard.Add(id, shard.expiries[id])
		}
		return nil
	})
}
