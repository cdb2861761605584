package randomjob

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// place is a row in its sorted partition.
type place struct {
	rows  []row
	index int
	order order
}

// before counts the rows that come before this one's peers, and upTo those and the peers.
func (p place) before() int {
	return slices.IndexFunc(p.rows, func(r row) bool { return p.order.compare(r, p.rows[p.index]) == 0 })
}

func (p place) upTo() int {
	end := p.index
	for end < len(p.rows) && p.order.compare(p.rows[end], p.rows[p.index]) == 0 {
		end++
	}
	return end
}

// call is a window function. around, if set, is the SQL that makes a whole number of it.
type call struct {
	sql, frame, around string
	value              func(place) number
}

const thousandths = "bigint(%s * 1000)"

func (d *drawing) ranking(o *over) call {
	all := []call{
		{sql: "rank()", value: func(p place) number { return number(p.before() + 1) }},
		{sql: "dense_rank()", value: func(p place) number {
			isLevel := func(a, b row) bool { return p.order.compare(a, b) == 0 }
			return number(len(slices.CompactFunc(slices.Clone(p.rows[:p.index+1]), isLevel)))
		}},
	}
	if o.order.isTotal {
		all = append(all, call{sql: "row_number()", value: func(p place) number { return number(p.index + 1) }})
	}
	return pick(d, all...)
}

// call draws a function whose value does not depend on the order of rows that are level.
func (d *drawing) call(o *over) call {
	switch kind := d.IntN(10); {
	case kind < 1:
		return d.ranking(o)
	case kind < 2 && !o.isRunning:
		return d.share(o)
	case kind < 4 && o.order.isTotal:
		return d.neighbour(o)
	case kind < 7 && o.order.isTotal:
		return d.framed(o, d.picker())
	default:
		return d.framed(o, pick(d, folds...))
	}
}

func (d *drawing) share(o *over) call {
	all := []call{
		{sql: "percent_rank()", around: thousandths, value: func(p place) number {
			return number(float64(p.before()) / float64(max(len(p.rows)-1, 1)) * 1000)
		}},
		{sql: "cume_dist()", around: thousandths, value: func(p place) number {
			return number(float64(p.upTo()) / float64(len(p.rows)) * 1000)
		}},
	}
	if o.order.isTotal {
		all = append(all, call{sql: "ntile(3)", value: func(p place) number {
			// Dealing the rows out like cards gives each tile its size.
			var tiles []number
			for i := range p.rows {
				tiles = append(tiles, number(i%3+1))
			}
			slices.Sort(tiles)
			return tiles[p.index]
		}})
	}
	return pick(d, all...)
}

func (d *drawing) nullTreatment() (sql string, skipsNulls bool) {
	if d.oneIn(3) {
		return " IGNORE NULLS", true
	}
	return "", false
}

func nth(all []number, index int, otherwise number) number {
	if index < 0 || index >= len(all) {
		return otherwise
	}
	return all[index]
}

func (d *drawing) neighbour(o *over) call {
	offset, otherwise := 1+d.IntN(3), pick(d, null, 99)
	treatment, skipsNulls := d.nullTreatment()
	arguments := fmt.Sprintf("(v, %d, %s)%s", offset, otherwise, treatment)
	if o.isRunning || d.oneIn(2) {
		return call{sql: "lag" + arguments, value: func(p place) number {
			earlier := values(p.rows[:p.index], skipsNulls)
			return nth(earlier, len(earlier)-offset, otherwise)
		}}
	}
	return call{sql: "lead" + arguments, value: func(p place) number {
		return nth(values(p.rows[p.index+1:], skipsNulls), offset-1, otherwise)
	}}
}

// fold is a function of a frame.
type fold struct {
	sql, around string
	of          func([]row) number
}

func sorted(rows []row) []number { return slices.Sorted(slices.Values(values(rows, true))) }

var folds = []fold{
	{sql: "sum(v)", of: sum},
	{sql: "count(*)", of: func(rows []row) number { return number(len(rows)) }},
	{sql: "count(v)", of: func(rows []row) number { return number(len(sorted(rows))) }},
	{sql: "min(v)", of: func(rows []row) number { return nth(sorted(rows), 0, null) }},
	{sql: "max(v)", of: func(rows []row) number { return nth(sorted(rows), len(sorted(rows))-1, null) }},
	{sql: "collect_set(v)", around: "size(%s)", of: func(rows []row) number {
		return number(len(slices.Compact(sorted(rows))))
	}},
	{sql: "avg(v)", around: thousandths, of: func(rows []row) number {
		if sum(rows) == null {
			return null
		}
		return number(float64(sum(rows)) / float64(len(sorted(rows))) * 1000)
	}},
}

func (d *drawing) picker() fold {
	treatment, skipsNulls := d.nullTreatment()
	n := 1 + d.IntN(3)
	return pick(d,
		fold{sql: "first_value(v)" + treatment, of: func(rows []row) number {
			return nth(values(rows, skipsNulls), 0, null)
		}},
		fold{sql: "last_value(v)" + treatment, of: func(rows []row) number {
			all := values(rows, skipsNulls)
			return nth(all, len(all)-1, null)
		}},
		fold{sql: fmt.Sprintf("nth_value(v, %d)%s", n, treatment), of: func(rows []row) number {
			return nth(values(rows, skipsNulls), n-1, null)
		}})
}

// A frame's bounds are offsets from the current row.
const unbounded = math.MaxInt32

type frame struct {
	byRows     bool
	start, end int
}

func (d *drawing) framed(o *over, f fold) call {
	c := call{sql: f.sql, around: f.around}
	bounds := frame{start: -unbounded}
	if !d.oneIn(4) {
		bounds = d.frame(o)
		word, unit := "RANGE", o.order.unit
		if bounds.byRows {
			word, unit = "ROWS", "%d"
		}
		c.frame = fmt.Sprintf(" %s BETWEEN %s AND %s", word, boundSQL(bounds.start, unit), boundSQL(bounds.end, unit))
	}
	c.value = func(p place) number {
		var rows []row
		for i, r := range p.rows {
			if bounds.side(p, i, bounds.start) >= 0 && bounds.side(p, i, bounds.end) <= 0 {
				rows = append(rows, r)
			}
		}
		return f.of(rows)
	}
	return c
}

func (d *drawing) frame(o *over) frame {
	f := frame{byRows: o.order.isTotal && !d.oneIn(4), start: pick(d, -unbounded, 0), end: pick(d, 0, unbounded)}
	if f.byRows || o.order.position != nil {
		f.start = pick(d, -unbounded, -7, -2, -1, 0, 1)
		f.end = pick(d, -2, -1, 0, 0, 1, 3, unbounded)
	}
	if o.isRunning {
		f.end = min(f.end, 0)
	}
	f.start = min(f.start, f.end)
	return f
}

func boundSQL(offset int, unit string) string {
	distance := fmt.Sprintf(cmp.Or(unit, "%d"), max(offset, -offset))
	direction := " FOLLOWING"
	if offset < 0 {
		direction = " PRECEDING"
	}
	switch offset {
	case 0:
		return "CURRENT ROW"
	case unbounded, -unbounded:
		return "UNBOUNDED" + direction
	default:
		return distance + direction
	}
}

// side tells whether a row of the partition lies before a bound, on it or after it.
func (f frame) side(p place, other, bound int) int {
	own, theirs := p.rows[p.index], p.rows[other]
	switch {
	case bound == unbounded || bound == -unbounded:
		return -bound
	case f.byRows:
		return other - p.index - bound
	case bound == 0 || p.order.position(own) == null || p.order.position(theirs) == null:
		return p.order.compare(theirs, own)
	default:
		return cmp.Compare(p.order.position(theirs), p.order.position(own)+number(bound)*second)
	}
}
