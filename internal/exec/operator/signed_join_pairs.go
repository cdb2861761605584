package operator

import (
	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/query/expr"
)

// pairer matches the changes of one side of a signedJoin with the rows that the other side holds.
type pairer struct {
	base
	join      *signedJoin
	condition *expr.Program
	compared  []int
	// rows has each side's decoded rows: the changes of one, and the candidates of the other.
	rows  [2]*decoded
	tried chunk

	own, other *signedSide
	changes    []signed.Delta
	// matches follows changes.
	matches    []int64
	candidates []candidate
	// Change mine[i] and candidate theirs[i] are a pair.
	mine, theirs []int32
}

// candidate is a stored row with the key of the changes from first up to end.
type candidate struct {
	subkey     []byte
	counts     joinCounts
	first, end int
	// gained is how many matches the changes bring it, or take from it.
	gained int64
}

func newPairer(j *signedJoin, next stage) *pairer {
	width := j.node.Plan.Width()
	p := &pairer{base: base{worker: j.engine.tail, node: j.node, next: next, out: newChunk(width)}, join: j}
	if j.step.Condition != nil {
		p.condition, p.compared, p.tried = expr.Compile(j.step.Condition), j.step.Compared(), newChunk(width)
	}
	for i, side := range j.sides {
		p.rows[i] = newDecoded(j.node.Plan, side.Kept)
	}
	return p
}

// pair passes on the pairs that changes of one sign make or end, and updates the other side's
// matches. It returns how many rows each change matches.
func (p *pairer) pair(own, other *signedSide, changes []signed.Delta) ([]int64, error) {
	p.own, p.other, p.changes = own, other, changes
	p.matches = resized(p.matches, len(changes))
	clear(p.matches)
	mine, theirs := p.rows[own.index], p.rows[other.index]
	mine.clear()
	theirs.clear()
	for _, change := range changes {
		mine.add(own.rowOf(change.Row))
	}
	first := 0
	for same := range signed.ByKey(changes) {
		for one := range signed.Entries(other.rows, same[0].Key, nil) {
			theirs.add(other.rowOf(one.Subkey))
			found := candidate{subkey: one.Subkey, counts: decodeJoinCounts(one.Value), first: first}
			found.end = first + len(same)
			p.candidates = append(p.candidates, found)
			if !theirs.isFull() {
				continue
			}
			if err := p.tryCandidates(); err != nil {
				return nil, err
			}
		}
		first += len(same)
	}
	return p.matches, p.tryCandidates()
}

func (p *pairer) tryCandidates() error {
	if err := p.join.settle(); err != nil {
		return err
	}
	own, other := p.rows[p.own.index], p.rows[p.other.index]
	most := rowsFor(own.widest(p.own.Kept) + other.widest(p.other.Kept))
	for i, one := range p.candidates {
		for change := one.first; change < one.end; change++ {
			p.mine = append(p.mine, int32(change))
			p.theirs = append(p.theirs, int32(i))
			if len(p.mine) < most {
				continue
			}
			if err := p.tryPairs(most); err != nil {
				return err
			}
		}
	}
	if err := p.tryPairs(most); err != nil {
		return err
	}
	for _, one := range p.candidates {
		if one.gained != 0 && p.other.alone != nil {
			after := joinCounts{one.counts.copies, one.counts.matches + one.gained}
			p.other.put(p.changes[one.first].Key, one.subkey, after)
			p.join.noteAlone(p.other, p.other.rowOf(one.subkey), one.counts, after)
		}
	}
	p.candidates = p.candidates[:0]
	other.clear()
	if p.other.alone == nil {
		return nil
	}
	return p.other.alone.Settle()
}

// gather fills c with the given columns of pairs.
func (p *pairer) gather(c *chunk, ids []int, mine, theirs []int32) {
	c.gatherColumns(&p.rows[p.own.index].chunk, common(ids, p.own.Kept), mine)
	c.gatherColumns(&p.rows[p.other.index].chunk, common(ids, p.other.Kept), theirs)
	c.rows = len(mine)
}

// tryPairs counts and passes on the pairs that meet the condition, so many at a time, and forgets all.
func (p *pairer) tryPairs(most int) error {
	if err := p.applyCondition(); err != nil {
		return err
	}
	writesPairs := p.join.step.WritesPairs()
	var mine, theirs []int32
	for i, change := range p.mine {
		one, count := &p.candidates[p.theirs[i]], p.changes[change].Count
		p.matches[change], one.gained = p.matches[change]+one.counts.copies, one.gained+count
		for copies := max(count, -count) * one.counts.copies; writesPairs && copies > 0; copies-- {
			mine, theirs = append(mine, change), append(theirs, p.theirs[i])
			if len(mine) < most {
				continue
			}
			if err := p.write(mine, theirs); err != nil {
				return err
			}
			mine, theirs = mine[:0], theirs[:0]
		}
	}
	p.mine, p.theirs = p.mine[:0], p.theirs[:0]
	return p.write(mine, theirs)
}

func (p *pairer) write(mine, theirs []int32) error {
	if len(mine) == 0 {
		return nil
	}
	p.gather(&p.out, p.node.Output, mine, theirs)
	return p.worker.pushSigned(p.next, &p.out, p.changes[0].Count < 0)
}

func (p *pairer) applyCondition() error {
	if p.condition == nil || len(p.mine) == 0 {
		return nil
	}
	p.gather(&p.tried, p.compared, p.mine, p.theirs)
	_, results, err := p.eval(p.condition, &p.tried)
	if err != nil {
		return err
	}
	p.mine, p.theirs = keepPairs(results[0], p.mine, p.theirs)
	return nil
}
