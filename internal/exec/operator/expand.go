package operator

import (
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	chunkBytes = 4 << 20
	// A worker keeps its turn at a stateful step until its block's last chunk. So that the others need not wait
	// while it expands, a run may be this many times as long as a chunk.
	longestExpansion = 16
	// mostRecordBytes bounds the rows that one record may turn into, since they share a chunk.
	mostRecordBytes = 512 << 20
)

// inRuns cuts c into runs of whole records that each expand into a bounded chunk.
// copies tells how many rows a row becomes, each with extra bytes of new columns.
func (b *base) inRuns(c *chunk, extra int, copies func(row int) int, expand func(start, end int) error) error {
	start, rows, bytes := 0, 0, 0
	for row := 0; row < c.rows; {
		end, recordBytes := c.recordEnd(row), 0
		for i := row; i < end; i++ {
			n, size := copies(i), extra
			for _, id := range b.carried {
				size += c.columns[id].RangeSize(i, i+1)
			}
			rows, recordBytes = rows+n, recordBytes+n*size
		}
		bytes += recordBytes
		if rows >= longestExpansion*chunkRows || bytes >= chunkBytes || end == c.rows {
			upTo := end
			if recordBytes > mostRecordBytes {
				upTo = row
				const detail = "explode, a join or windows turn one record into rows that pass the limit of 512 MB; " +
					"select fewer of its columns beside them"
				if err := b.reject(c, row, Error, detail); err != nil {
					return err
				}
			}
			if err := expand(start, upTo); err != nil {
				return err
			}
			start, rows, bytes = end, 0, 0
		}
		row = end
	}
	return nil
}

// repeat fills b.out with the carried columns of the rows in b.selection, for a run that ends at end.
func (b *base) repeat(c *chunk, end int) {
	b.out.gather(c, b.carried, b.selection)
	b.out.more = c.more || end < c.rows
}

// generateStage is explode and its relatives.
type generateStage struct {
	base
	step    *plan.Generate
	program *expr.Program
}

func (s *generateStage) push(c *chunk) error {
	c, results, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	list := results[0]
	const positionSize = 16
	return s.inRuns(c, positionSize, func(row int) int {
		start, end := elements(list, row)
		return max(1, end-start)
	}, func(start, end int) error { return s.expand(c, list, start, end) })
}

func elements(list *column.Vector, row int) (start, end int) {
	if list.IsNull(row) {
		return 0, 0
	}
	return list.Span(row)
}

func (s *generateStage) expand(c *chunk, list *column.Vector, start, end int) error {
	sources, ids := list.Children, s.step.IDs
	if s.step.Inline {
		sources = sources[0].Children
	}
	var positions *column.Vector
	if s.step.Positions {
		positions, ids = s.out.emptyOf(ids[0], schema.Of(schema.Int)), ids[1:]
	}
	for i, id := range ids {
		s.out.emptyLike(id, sources[i])
	}
	s.selection = s.selection[:0]
	for row := start; row < end; row++ {
		first, last := elements(list, row)
		if first == last && s.step.Outer {
			s.selection = append(s.selection, int32(row))
			for _, id := range s.step.IDs {
				s.out.columns[id].AppendNull()
			}
		}
		for position := range last - first {
			s.selection = append(s.selection, int32(row))
			if positions != nil {
				positions.AppendInt(int64(position))
			}
		}
		for i, id := range ids {
			s.out.columns[id].AppendRange(sources[i], first, last)
		}
	}
	if len(s.selection) == 0 {
		return nil
	}
	s.repeat(c, end)
	return s.next.push(&s.out)
}

// windowsStage gives a row for each window, where no aggregate uses panes instead.
type windowsStage struct {
	base
	step    *plan.Windows
	program *expr.Program
	dropped []dropped
}

func (s *windowsStage) push(c *chunk) error {
	c, results, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	times, window := results[0], panes(s.step.Window)
	const windowSize = 16
	most := int((window.Length + window.Slide - 1) / window.Slide)
	return s.inRuns(c, windowSize, func(int) int { return most }, func(start, end int) error {
		bounds := s.out.emptyOf(s.step.ID, plan.WindowType(times.Type))
		s.selection, s.dropped = s.selection[:0], s.dropped[:0]
		for row := start; row < end; row++ {
			t := times.Ints[row]
			if times.IsNull(row) || isExtreme(t) {
				s.dropped = append(s.dropped, dropped{row: row, reason: Malformed})
				continue
			}
			for first := window.lastStart(t); first+window.Length > t; first -= window.Slide {
				s.selection = append(s.selection, int32(row))
				appendWindow(bounds, first, first+window.Length)
			}
		}
		if err := s.rejectDropped(c, s.dropped, state.Beginning); err != nil || len(s.selection) == 0 {
			return err
		}
		s.repeat(c, end)
		return s.next.push(&s.out)
	})
}

func appendWindow(bounds *column.Vector, start, end int64) {
	bounds.Children[0].AppendInt(start)
	bounds.Children[1].AppendInt(end)
	bounds.CloseStruct()
}
