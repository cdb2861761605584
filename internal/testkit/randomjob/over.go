package randomjob

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// order is an ORDER BY.
type order struct {
	sql     string
	compare func(a, b row) int
	// isTotal says that no two rows are level.
	isTotal bool
	// position places a row for a RANGE, whose offsets are written by unit. It is nil if there can be none.
	position func(row) number
	unit     string
}

var (
	byTime = order{
		sql: "ts", compare: func(a, b row) int { return cmp.Compare(a.ts, b.ts) },
		position: func(r row) number { return r.ts }, unit: "INTERVAL %d SECONDS",
	}
	byWindow = order{sql: "w", compare: func(a, b row) int { return cmp.Compare(a.start, b.start) }}
	orders   = []order{
		byTime,
		{
			sql: "ts DESC", compare: func(a, b row) int { return cmp.Compare(b.ts, a.ts) },
			position: func(r row) number { return -r.ts }, unit: byTime.unit,
		},
		{
			sql: "v", compare: func(a, b row) int { return cmp.Compare(a.v, b.v) },
			position: func(r row) number { return scaled(r.v, second) }, unit: "%d",
		},
		{
			sql: "v DESC", compare: func(a, b row) int { return cmp.Compare(b.v, a.v) },
			position: func(r row) number { return scaled(r.v, -second) }, unit: "%d",
		},
		{sql: "v DESC NULLS FIRST", compare: func(a, b row) int {
			return cmp.Compare(scaled(a.v, -1), scaled(b.v, -1))
		}},
	}
)

func scaled(n, factor number) number {
	if n == null {
		return null
	}
	return n * factor
}

func (o order) thenByID() order {
	return order{sql: o.sql + ", id", isTotal: true, compare: func(a, b row) int {
		return cmp.Or(o.compare(a, b), strings.Compare(a.id, b.id))
	}}
}

// over is the window functions of one SELECT.
type over struct {
	from      string
	rows      func(*evaluation) []row
	partition []string
	order     order
	// isRunning says that a partition has no end, so that calls may only look back.
	isRunning, byKey bool
	// isTimeless says that no window divides the rows, and that calls may look anywhere.
	isTimeless bool
	calls      []call
	// top, if positive, is the most that the first call may give.
	top number
	traits
}

func (d *drawing) over(in relation) relation { return d.overIn(d.partitioning(in)) }

// overIn draws the rest of a step whose partitions in time are chosen.
func (d *drawing) overIn(o *over) relation {
	o.byKey = !d.oneIn(4)
	if o.byKey {
		o.partition = append(o.partition, "k")
	}
	if d.oneIn(2) {
		o.order = o.order.thenByID()
	}
	if d.oneIn(4) {
		o.top, o.calls = pick[number](d, 1, 2, 3, 7), []call{d.ranking(o)}
	}
	for len(o.calls) == 0 || len(o.calls) < 4 && d.oneIn(2) {
		o.calls = append(o.calls, d.call(o))
	}
	// The first call may give the next step its v.
	replacesValue := d.oneIn(3)
	out := relation{time: eventTime, traits: o.traits}
	out.departs = true
	out.isUniqueByKey = o.isTimeless && o.top == 1 && o.calls[0].sql == "row_number()"
	out.rows = func(e *evaluation) (rows []row) {
		for _, partition := range groups(o.rows(e), !o.isRunning && !o.isTimeless, o.byKey) {
			rows = append(rows, o.compute(partition, replacesValue)...)
		}
		return rows
	}
	return d.define(out, d.selectOver(o, replacesValue))
}

func (d *drawing) partitioning(in relation) *over {
	o := &over{from: in.from, rows: in.rows, order: pick(d, orders...), partition: []string{"w"}}
	switch kind := d.IntN(8); {
	case in.window != nil && kind < 3:
		o.partition[0], o.traits = pick(d, "w", "w.start", "w.end"), in.heldIn(*in.window)
	case in.window != nil && kind < 5:
		o.isRunning, o.partition, o.order, o.traits = true, nil, byWindow, in.heldIn(*in.window)
		o.order.sql = pick(d, "w", "w.start", "w.end", "window_time(w)")
	case kind < 3:
		w := d.windows()
		o.from, o.traits = windowed(in, w), in.heldIn(w)
		o.rows = func(e *evaluation) []row { return e.windowed(in, w, in.isHeld) }
	case kind < 4:
		w := wholeMinutes
		o.partition[0], o.traits = "date_trunc('minute', ts)", in.heldIn(w)
		o.rows = func(e *evaluation) []row { return e.spread(in.rows(e), w, in.isHeld) }
	default:
		o.isRunning, o.partition, o.order, o.traits = true, nil, byTime, in.held(0)
		o.rows = func(e *evaluation) []row { return e.punctual(in.rows(e), in.isHeld) }
	}
	return o
}

func (d *drawing) selectOver(o *over, replacesValue bool) string {
	window := "ORDER BY " + o.order.sql
	if len(o.partition) > 0 {
		window = "PARTITION BY " + strings.Join(o.partition, ", ") + " " + window
	}
	var items, named, shownCalls []string
	for i, c := range o.calls {
		spec := "(" + window + c.frame + ")"
		if d.oneIn(4) {
			named = append(named, fmt.Sprintf("win%d AS %s", i, spec))
			spec = fmt.Sprint("win", i)
		}
		items = append(items, fmt.Sprintf(cmp.Or(c.around, "%s")+" AS x%d", c.sql+" OVER "+spec, i))
		shownCalls = append(shownCalls, shown(fmt.Sprint("x", i)))
	}
	inner := "SELECT id, ts, k, v, " + strings.Join(items, ", ") + " FROM " + o.from
	where := ""
	if len(named) > 0 {
		inner += " WINDOW " + strings.Join(named, ", ")
	}
	top := pick(d, fmt.Sprint("x0 <= ", o.top), fmt.Sprint("x0 < ", o.top+1), fmt.Sprint(o.top, " >= x0"))
	switch {
	case o.top == 0:
	case d.ForSpark || d.oneIn(2):
		where = " WHERE " + top
	default:
		inner += " QUALIFY " + top
	}
	value := "v"
	if replacesValue {
		value = "bigint(x0) AS v"
	}
	return fmt.Sprintf("SELECT concat_ws('/', id, %s) AS id, ts, k, %s FROM (%s)%s",
		strings.Join(shownCalls, ", "), value, inner, where)
}

func (o *over) compute(partition []row, replacesValue bool) (rows []row) {
	slices.SortFunc(partition, o.order.compare)
	for i, r := range partition {
		at := place{partition, i, o.order}
		first := o.calls[0].value(at)
		if o.top > 0 && first > o.top {
			continue
		}
		for _, c := range o.calls {
			r.id += "/" + c.value(at).String()
		}
		if replacesValue {
			r.v = first
		}
		r.record = ""
		rows = append(rows, r)
	}
	return rows
}
