package randomjob

import (
	"fmt"
	"slices"
)

// need is what a reader asks of the column ts. Each is more than the one before.
type need int

const (
	anyTime need = iota
	eventTimeOrNull
	eventTime
)

// relation is a step, as SQL and as the model.
type relation struct {
	// from can stand in FROM, before an alias.
	from string
	rows func(*evaluation) []row
	time need
	// window is set if there is a column w, which closes as ts does.
	window *windows
	// isUniqueByKey says that no two rows have the same k.
	isUniqueByKey bool
	traits
}

// traits are what a step inherits from its inputs.
type traits struct {
	// reads has a source's name for each use. direct are those that no step has held yet,
	// and lagged those that came directly to a step which lags.
	reads, direct, lagged []string
	views                 []string
	// isHeld says that some rows have been held by a step, so that the next one may lag.
	isHeld bool
	// slides says that records fall in several windows.
	// isObscure says that the model cannot tell what a late record counts in.
	slides, isObscure bool
	departs           bool
	// patience bounds how far the watermark is past a row's time when the row is written.
	patience int64
	// holds counts the steps with state, and groupings the aggregates among them, but for sessions.
	joins, holds, groupings int
}

func (t traits) with(other traits) traits {
	return traits{
		reads: slices.Concat(t.reads, other.reads), direct: slices.Concat(t.direct, other.direct),
		lagged: slices.Concat(t.lagged, other.lagged), isHeld: t.isHeld || other.isHeld,
		slides: t.slides || other.slides, isObscure: t.isObscure || other.isObscure,
		views:   slices.Concat(t.views, other.views),
		departs: t.departs || other.departs, patience: max(t.patience, other.patience), joins: t.joins + other.joins,
		holds: t.holds + other.holds, groupings: t.groupings + other.groupings,
	}
}

// held returns the traits after a step that keeps rows for some seconds.
func (t traits) held(seconds int64) traits {
	if t.isHeld {
		t.lagged = slices.Concat(t.lagged, t.direct)
	}
	t.holds++
	t.direct, t.isHeld, t.patience = nil, true, t.patience+2*seconds*second+second
	return t
}

// heldIn is held for a step that waits for windows.
func (t traits) heldIn(w windows) traits {
	if w.slide < w.length && len(t.direct) > 0 {
		t.slides, t.isObscure = true, t.isObscure || t.isHeld
	}
	return t.held(w.length)
}

func (t traits) isReadTwice(source string) bool {
	return slices.Contains(t.reads[slices.Index(t.reads, source)+1:], source)
}

// latenessIsKnown is false where the rejects do not tell the model which step a record was late for.
func (t traits) latenessIsKnown() bool {
	return !t.isObscure && !slices.ContainsFunc(t.lagged, t.isReadTwice)
}

// latenessIsWhole reports whether a late record is missing from all of the query.
func (t traits) latenessIsWhole() bool {
	return !t.slides && !slices.ContainsFunc(t.reads, t.isReadTwice)
}

// step draws a relation of about so many steps, some of them followed by a filter.
func (d *drawing) step(steps int, wanted need) relation {
	shared := slices.DeleteFunc(slices.Clone(d.named), func(r relation) bool { return r.time < wanted || r.joins > 1 })
	var r relation
	switch kind := d.IntN(13); {
	case steps <= 0:
		r = d.source()
	case len(shared) > 0 && d.oneIn(3):
		r = pick(d, shared...)
	case d.Updates && !d.Closing && d.oneIn(2):
		r = d.timelessStep(steps, wanted)
	case kind < 5:
		r = d.join(steps-1, wanted)
	case kind < 9:
		r = d.over(d.step(steps-1, eventTime))
	case kind < 11:
		r = d.aggregate(d.step(steps-1, eventTimeOrNull), d.windows())
	case kind < 12:
		r = pick(d, d.sessions, d.minutes)(d.step(steps-1, eventTime))
	default:
		r = d.union(d.step(steps-1, wanted), d.step(d.IntN(steps), wanted))
	}
	if d.oneIn(6) {
		return d.filter(r)
	}
	return r
}

// define makes r the result of a query, as a view, a common table or a subquery.
func (d *drawing) define(r relation, query string) relation {
	switch d.IntN(3) {
	case 0:
		r.from = fmt.Sprint("view", len(d.job.Views))
		r.views = append(slices.Clone(r.views), r.from)
		d.job.Views, d.named = append(d.job.Views, View{r.from, query}), append(d.named, r)
	case 1:
		r.from = "(WITH t AS (" + query + ") SELECT * FROM t)"
	default:
		r.from = "(" + query + ")"
	}
	return r
}

func (d *drawing) source() relation {
	name := pick(d, sourceNames...)
	r := relation{from: name, time: eventTime, traits: traits{reads: []string{name}, direct: []string{name}}}
	r.rows = func(e *evaluation) (rows []row) {
		source := e.job.Sources[slices.IndexFunc(e.job.Sources, func(s Source) bool { return s.Name == name })]
		for _, record := range slices.Concat(source.Files...) {
			rows = append(rows, row{
				id: record.ID, ts: number(record.Time), k: record.key, v: record.value, record: record.ID,
			})
		}
		return rows
	}
	return r
}

type condition struct {
	sql   string
	holds func(row) bool
}

var filters = []condition{
	{"v >= 0", func(r row) bool { return r.v >= 0 }},
	{"v IS NULL OR v < 2", func(r row) bool { return r.v < 2 }},
	{"k <> 2", func(r row) bool { return r.k != null && r.k != 2 }},
	{"k IS NULL OR k = 1", func(r row) bool { return r.k <= 1 }},
	{"unix_seconds(ts) % 4 > 0", func(r row) bool { return r.ts != null && r.ts/second%4 > 0 }},
}

func (d *drawing) filter(in relation) relation {
	out, chosen := in, pick(d, filters...)
	if d.Updates && d.oneIn(3) {
		chosen = pick(d, volatileFilters...)
	}
	out.rows = func(e *evaluation) []row {
		return slices.DeleteFunc(in.rows(e), func(r row) bool { return !chosen.holds(r) })
	}
	return d.define(out, "SELECT * FROM "+in.from+" WHERE "+chosen.sql)
}

func (d *drawing) union(first, second relation) relation {
	out := relation{time: min(first.time, second.time), traits: first.with(second.traits)}
	out.rows = func(e *evaluation) []row {
		rows := second.rows(e)
		for i := range rows {
			rows[i].id = "u(" + rows[i].id + ")"
		}
		others := first.rows(e)
		for i := range others {
			others[i].id += "'"
		}
		return append(others, rows...)
	}
	return d.define(out, "SELECT concat(id, chr(39)) AS id, ts, k, v FROM "+first.from+
		" UNION ALL SELECT concat('u(', id, ')'), ts, k, v FROM "+second.from)
}

// windowed is the SQL that gives each row of in its windows, as w.
func windowed(in relation, w windows) string {
	return "(SELECT concat(id, '@', unix_seconds(w.start)) AS id, ts, k, v, w FROM " +
		"(SELECT id, ts, k, v, " + w.call("ts") + " AS w FROM " + in.from + "))"
}

// windowed is the model of the same.
func (e *evaluation) windowed(in relation, w windows, lags bool) []row {
	rows := e.spread(in.rows(e), w, lags)
	for i := range rows {
		rows[i].id += fmt.Sprint("@", rows[i].start/second)
	}
	return rows
}
