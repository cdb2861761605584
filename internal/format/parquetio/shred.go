package parquetio

import (
	"slices"

	"lakehouse.example/ingest/internal/value/column"
)

// ended marks an entry that a null or an empty list stopped short of the leaf.
const ended = -1

// entries are a leaf's values in the making: for each, its levels so far and
// its row in the vector that the route has reached.
type entries struct {
	rows     []int32
	def, rep []byte
}

func (e *entries) reset() { e.rows, e.def, e.rep = e.rows[:0], e.def[:0], e.rep[:0] }

func (e *entries) add(row int32, def, rep byte) {
	e.rows = append(e.rows, row)
	e.def = append(e.def, def)
	e.rep = append(e.rep, rep)
}

// appendRepeated appends n copies of a level.
func appendRepeated(levels []byte, level byte, n int) []byte {
	start := len(levels)
	levels = append(levels, make([]byte, n)...)
	added := levels[start:]
	if level != 0 && n > 0 {
		added[0] = level
		for filled := 1; filled < n; filled *= 2 {
			copy(added[filled:], added[:filled])
		}
	}
	return levels
}

// shred adds the levels of rows start to end to the page, and returns the values that are not null.
func (l *leafWriter) shred(vectors []*column.Vector, start, end int) (values *column.Vector, from, to int) {
	if l.maxRep == 0 {
		v := vectors[l.steps[0].child]
		for _, step := range l.steps[1:] {
			v = v.Children[step.child]
		}
		// A field is null wherever its struct is, so the leaf speaks for the whole route.
		if !slices.Contains(v.Nulls[min(start, len(v.Nulls)):min(end, len(v.Nulls))], true) {
			l.def = appendRepeated(l.def, l.maxDef, end-start)
			return v, start, end
		}
	}
	l.entries.reset()
	for row := start; row < end; row++ {
		l.entries.add(int32(row), 0, 0)
	}
	var v *column.Vector
	var depth byte
	for _, step := range l.steps {
		v = vectors[step.child]
		vectors = v.Children
		if step.optional {
			l.entries.define(v)
		}
		if depth == 0 && (step.repeated || len(vectors) == 0) {
			l.total.Nulls += l.entries.countEnded()
		}
		if step.repeated {
			depth++
			l.spare.expand(&l.entries, v, depth)
			l.entries, l.spare = l.spare, l.entries
		}
	}
	l.def = append(l.def, l.entries.def...)
	if l.maxRep > 0 {
		l.rep = append(l.rep, l.entries.rep...)
	}
	present := slices.DeleteFunc(l.entries.rows, func(row int32) bool { return row == ended })
	l.chunk.Statistics.NullCount += int64(len(l.entries.def) - len(present))
	l.gathered.Reset()
	l.gathered.AppendRows(v, present)
	return l.gathered, 0, len(present)
}

// define ends the entries that are null in v, and raises the level of the rest.
func (e *entries) define(v *column.Vector) {
	for i, row := range e.rows {
		switch {
		case row == ended:
		case v.IsNull(int(row)):
			e.rows[i] = ended
		default:
			e.def[i]++
		}
	}
}

func (e *entries) countEnded() (count int64) {
	for _, row := range e.rows {
		if row == ended {
			count++
		}
	}
	return count
}

// expand fills e with an entry for each element of from's lists.
func (e *entries) expand(from *entries, lists *column.Vector, depth byte) {
	e.reset()
	for i, row := range from.rows {
		def, rep := from.def[i], from.rep[i]
		if row == ended || lists.Offsets[row] == lists.Offsets[row+1] {
			e.add(ended, def, rep)
			continue
		}
		for element := lists.Offsets[row]; element < lists.Offsets[row+1]; element++ {
			e.add(element, def+1, rep)
			rep = depth
		}
	}
}
