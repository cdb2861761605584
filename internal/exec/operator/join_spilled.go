package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/value/column"
)

// A side that has spilled takes new rows into its pages as ever. Its older rows stay in the files, where a search
// goes on when its chain has ended, so no key's rows need to be in memory whole.

// spilledPartners is a worker's way to the other side's rows in files.
type spilledPartners struct {
	finder *state.Finder
	// rows are those of the pairs under way. Their places are as if they were one more page.
	rows  *state.Rows
	bytes int
	pages []*column.Vector
}

// seekSpilled pairs rows in their order, each with its partners from the newest back. found are the searches in memory.
func (s *joinStage) seekSpilled(c *chunk, rows []int32, found []search, most int) error {
	finder := s.spilled.finder
	finder.Begin()
	for _, row := range rows {
		finder.Ask(0, s.keys.At(row))
	}
	for question, row := range rows {
		if len(found) > 0 && found[0].row == row {
			if err := s.pairAlongChain(c, &found[0], most); err != nil {
				return err
			}
			found = found[1:]
		}
		isDone := s.isAnyEnough() && len(s.mine) > 0 && s.mine[len(s.mine)-1] == row
		if isDone || !finder.Descend(question) {
			continue
		}
		if err := s.pairWithStored(c, row, most); err != nil {
			return err
		}
	}
	return finder.Err()
}

func (s *joinStage) pairWithStored(c *chunk, row int32, most int) error {
	stored, keep := &s.spilled, s.join.step.Sides[1-s.index].Keep
	for e := stored.finder.Next(); e != nil; e = stored.finder.Next() {
		if s.isOutOfReach(row, e.Expiry, keep) {
			continue
		}
		if len(s.mine) == most || stored.bytes >= chunkBytes {
			if err := s.writePairs(c, true); err != nil {
				return err
			}
		}
		if stored.rows.Len() == 0 {
			stored.bytes = 0
		}
		at := column.Place{Vector: int32(len(s.other.pages)), Row: int32(stored.rows.Len())}
		s.mine = append(s.mine, row)
		s.theirs = append(s.theirs, at)
		stored.bytes += len(e.Value)
		if err := s.other.table.AppendEntry(stored.rows, e); err != nil || s.isAnyEnough() {
			return err
		}
	}
	return nil
}

// gatherTheirs fills some columns of out with the other side's rows.
func (s *joinStage) gatherTheirs(out *chunk, ids []int, places []column.Place) {
	other, stored := s.other, &s.spilled
	if stored.rows.Len() == 0 {
		other.gather(out, ids, places)
		return
	}
	for _, id := range ids {
		stored.pages = append(append(stored.pages[:0], other.columns[id]...), other.storedColumn(stored.rows, id))
		out.emptyOf(id, other.plan.Types[id]).AppendPlaces(stored.pages, places)
	}
	clear(stored.pages)
}

func (r *joinRows) storedColumn(rows *state.Rows, id int) *column.Vector {
	return rows.Columns[1+slices.Index(r.ids, id)]
}

// noteStoredMatch writes a row from the files anew, if this is its first partner.
func (r *joinRows) noteStoredMatch(rows *state.Rows, row int) {
	isMatched, arrival := rows.Columns[0], rows.Starts.Ints[row]
	if isMatched.IsTrue(row) || r.amended[arrival] {
		return
	}
	if r.amended == nil {
		r.amended = map[int64]bool{}
	}
	r.amended[arrival], isMatched.Ints[row] = true, 1
	r.table.Amend(rows, row)
}

func (j *streamJoin) advanceSpilled(next stage) error {
	out := newChunk(j.node.Plan.Width())
	for i, side := range j.sides {
		if !side.notesMatches {
			continue
		}
		var all []int32
		err := side.table.Decode(j.finalEntries(i), func(rows *state.Rows) error {
			all = appendSequence(all[:0], 0, rows.Len())
			for _, id := range side.output {
				out.emptyOf(id, j.node.Plan.Types[id]).AppendRows(side.storedColumn(rows, id), all)
			}
			j.fillWithNulls(&out, 1-i, rows.Len())
			return next.push(&out)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// finalEntries is finalRows for a side that has spilled, and notes matches.
func (j *streamJoin) finalEntries(index int) state.Entries {
	table := j.sides[index].table
	if j.step.KeepsUnmatched(index) {
		return table.Sorted(table.Due(j.watermark), func(e *state.Entry, rank *state.Rank) bool {
			rank.Time, rank.Bytes = e.Expiry, append(rank.Bytes, e.Subkey...)
			return state.FirstInt(e) == 0
		})
	}
	// A row changes only when it comes and at its first match.
	return table.Sorted(table.Changed(state.Beginning, state.Never), func(e *state.Entry, rank *state.Rank) bool {
		rank.Bytes = append(rank.Bytes, e.Subkey...)
		return state.FirstInt(e) == 1
	})
}
