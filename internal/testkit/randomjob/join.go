package randomjob

import (
	"fmt"
	"slices"
	"strings"
)

// pairing is a part of a join's condition, over the sides l and r.
type pairing struct {
	sql   string
	holds func(l, r row) bool
}

var (
	keyPairings = []pairing{
		{"l.k = r.k", func(l, r row) bool { return l.k == r.k && l.k != null }},
		{"r.k = l.k", func(l, r row) bool { return l.k == r.k && l.k != null }},
		{"l.k <=> r.k", func(l, r row) bool { return l.k == r.k }},
		{"l.k + 1 = r.k", func(l, r row) bool { return l.k.plus(1) == r.k && l.k != null }},
	}
	furtherPairings = []pairing{
		{"l.v <= r.v", func(l, r row) bool { return l.v <= r.v && l.v != null }},
		{"l.v > 0", func(l, _ row) bool { return l.v > 0 }},
		{"r.v > 0", func(_, r row) bool { return r.v > 0 }},
		{"(l.v IS NULL OR r.v > 0)", func(l, r row) bool { return l.v == null || r.v > 0 }},
		{"l.id <> r.id", func(l, r row) bool { return l.id != r.id }},
		{"l.v IS NOT DISTINCT FROM r.v", func(l, r row) bool { return l.v == r.v }},
	}
)

type join struct {
	kind  string
	sides [2]relation
	// from and rows are those of the sides, with windows if the join compares them.
	from       [2]string
	rows       func(e *evaluation, side relation) []row
	conditions []pairing
	// isBounded says that each side's rows are freed.
	isBounded bool
	traits
}

func (j *join) keepsLeft() bool  { return j.kind == "LEFT" || j.kind == "FULL" || j.kind == "ANTI" }
func (j *join) keepsRight() bool { return j.kind == "RIGHT" || j.kind == "FULL" }
func (j *join) onlyLeft() bool   { return j.kind == "SEMI" || j.kind == "ANTI" }

func (d *drawing) join(steps int, wanted need) relation {
	j := &join{kind: pick(d, "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"), isBounded: true}
	if j.kind == "FULL" && wanted == eventTime {
		j.kind = "LEFT"
	}
	first, need := d.IntN(steps+1), max(wanted, eventTimeOrNull)
	j.sides = [2]relation{d.step(first, need), d.step(steps-first, need)}
	if d.Closing && d.oneIn(2) {
		// A window's row is revised after it has been joined, and may outlive the join's bound.
		side := d.IntN(2)
		j.sides[side] = d.aggregate(j.sides[side], d.windows())
	}
	mayGrow := wanted == anyTime && (j.kind == "INNER" || j.kind == "SEMI")
	switch kind := d.IntN(10); {
	case kind < 3:
		d.boundByWindows(j)
	case kind < 6 && mayGrow:
		d.boundInPart(j)
	default:
		d.boundByRange(j)
	}
	// Without a key, a chain of joins has too many rows.
	if j.joins > 0 || !d.oneIn(8) {
		j.conditions = append(j.conditions, pick(d, keyPairings...))
	}
	for range pick(d, 0, 0, 1, 1, 2) {
		j.conditions = append(j.conditions, pick(d, furtherPairings...))
	}
	j.joins++
	j.departs = j.departs || j.kind == "ANTI" || slices.ContainsFunc(j.conditions, j.misleadsSpark)
	d.Shuffle(len(j.conditions), func(a, b int) { j.conditions[a], j.conditions[b] = j.conditions[b], j.conditions[a] })
	return d.selectFrom(j, wanted)
}

// misleadsSpark reports whether a condition makes Structured Streaming 4.1 contradict its own batch query.
func (j *join) misleadsSpark(p pairing) bool {
	// It matches null keys where no filter can remove them first.
	if j.kind == "FULL" && strings.Contains(p.sql, ".k") && !strings.Contains(p.sql, "<=>") {
		return true
	}
	// It takes the constant for a bound in time, and so never writes that side's unmatched rows.
	return p.sql == "l.v > 0" && j.keepsLeft() || p.sql == "r.v > 0" && j.keepsRight()
}

// takeSides notes the sides as they are. A row is late by its own time.
func (j *join) takeSides() {
	j.from, j.traits = [2]string{j.sides[0].from, j.sides[1].from}, j.sides[0].with(j.sides[1].traits)
	lags := j.isHeld
	j.rows = func(e *evaluation, side relation) []row { return e.punctual(side.rows(e), lags) }
}

func (d *drawing) boundByWindows(j *join) {
	w, isOfAggregates := d.windows(), d.oneIn(3)
	if isOfAggregates {
		j.sides = [2]relation{d.aggregate(j.sides[0], w), d.aggregate(j.sides[1], w)}
	}
	j.takeSides()
	if lags := j.isHeld; !isOfAggregates {
		j.from = [2]string{windowed(j.sides[0], w), windowed(j.sides[1], w)}
		j.rows = func(e *evaluation, side relation) []row { return e.windowed(side, w, lags) }
	}
	sql := pick(d, "l.w = r.w", "l.w = r.w", "r.w = l.w", "l.w.start = r.w.start", "l.w.end = r.w.end")
	j.conditions = append(j.conditions, pairing{sql, func(l, r row) bool { return l.start == r.start }})
	j.traits = j.heldIn(w)
	j.departs = j.departs || len(sql) > len("l.w = r.w")
}

// boundInPart draws a join that keeps the rows of one side, or of both, for good.
func (d *drawing) boundInPart(j *join) {
	j.takeSides()
	j.isBounded, j.departs = false, true
	if d.oneIn(2) {
		j.conditions = append(j.conditions, d.limit(j, pick(d, "<", ">="), d.Int64N(7)-3))
	} else {
		j.conditions = append(j.conditions, keyPairings[0])
		j.rows = func(e *evaluation, side relation) []row { return side.rows(e) }
	}
	// A partner may come at any time.
	j.traits = j.held(1_000_000)
}

func (d *drawing) boundByRange(j *join) {
	j.takeSides()
	least := pick[int64](d, -8, -3, 0, 0, 0, 2)
	if d.Closing {
		// A bound that lies wholly before or after a row frees one side the soonest.
		least = pick[int64](d, least, -15, 8)
	}
	most := least + pick[int64](d, 0, 3, 5, 12)
	between := func(l, r row) bool { return compares(l, r, ">=", least) && compares(l, r, "<=", most) }
	switch kind := d.IntN(8); {
	case least == most && kind < 4:
		j.conditions = append(j.conditions, pairing{"r.ts = " + d.moved("l.ts", least), between})
		j.departs = j.departs || least != 0
	case kind < 2:
		sql := "r.ts BETWEEN " + d.moved("l.ts", least) + " AND " + d.moved("l.ts", most)
		j.conditions = append(j.conditions, pairing{sql, between})
	case kind < 3:
		sql := "l.ts BETWEEN " + d.moved("r.ts", -most) + " AND " + d.moved("r.ts", -least)
		j.conditions = append(j.conditions, pairing{sql, between})
	default:
		j.conditions = append(j.conditions, d.limit(j, pick(d, ">", ">="), least), d.limit(j, pick(d, "<", "<="), most))
	}
	j.traits = j.held(max(most, -least) + 1)
}

// compares reports whether r.ts - l.ts stands in a relation to some seconds.
func compares(l, r row, op string, seconds int64) bool {
	if l.ts == null || r.ts == null {
		return false
	}
	excess := int64(r.ts-l.ts) - seconds*second
	return excess == 0 && len(op) == 2 || excess < 0 && op[0] == '<' || excess > 0 && op[0] == '>'
}

// limit draws one of the ways to write what compares computes.
func (d *drawing) limit(j *join, op string, seconds int64) pairing {
	flipped := strings.NewReplacer("<", ">", ">", "<").Replace(op)
	spellings := []string{
		"r.ts " + op + " " + d.moved("l.ts", seconds),
		d.moved("l.ts", seconds) + " " + flipped + " r.ts",
		d.moved("r.ts", -seconds) + " " + op + " l.ts",
		d.moved("r.ts", 1) + " " + op + " " + d.moved("l.ts", seconds+1),
	}
	if d.oneIn(4) {
		// Spark finds no bound in these.
		j.departs = true
		spellings = []string{
			fmt.Sprintf("r.ts - l.ts %s INTERVAL %d SECONDS", op, seconds),
			fmt.Sprintf("r.ts %s timestampadd(SECOND, %d, l.ts)", op, seconds),
			fmt.Sprintf("unix_micros(r.ts) - unix_micros(l.ts) %s %d", op, seconds*second),
			fmt.Sprintf("NOT (r.ts %s %s)", negations[op], d.moved("l.ts", seconds)),
		}
	}
	return pairing{pick(d, spellings...), func(l, r row) bool { return compares(l, r, op, seconds) }}
}

var negations = map[string]string{"<": ">=", "<=": ">", ">": "<=", ">=": "<"}

func (d *drawing) moved(time string, seconds int64) string {
	switch {
	case seconds == 0:
		return time
	case seconds < 0:
		return fmt.Sprintf("%s - INTERVAL %d SECONDS", time, -seconds)
	default:
		return fmt.Sprintf(pick(d, "%s + INTERVAL %d SECONDS", "INTERVAL '%[2]d' SECOND + %[1]s"), time, seconds)
	}
}

// clauses returns the join's FROM, and its WHERE if it has one.
func (d *drawing) clauses(j *join) string {
	var parts []string
	for _, condition := range j.conditions {
		parts = append(parts, condition.sql)
	}
	all, left, right := strings.Join(parts, " AND "), j.from[0]+" l", j.from[1]+" r"
	switch {
	case j.kind == "INNER" && d.oneIn(4):
		return left + ", " + right + " WHERE " + all
	case j.kind == "INNER" && len(parts) > 1 && d.oneIn(3):
		return left + " JOIN " + right + " ON " + parts[0] + " WHERE " + strings.Join(parts[1:], " AND ")
	case j.onlyLeft() && d.oneIn(2):
		j.departs = true
		word := map[string]string{"SEMI": "EXISTS", "ANTI": "NOT EXISTS"}[j.kind]
		return left + " WHERE " + word + " (SELECT 1 FROM " + right + " WHERE " + all + ")"
	case j.onlyLeft():
		return left + " LEFT " + j.kind + " JOIN " + right + " ON " + all
	default:
		return left + " " + j.kind + " JOIN " + right + " ON " + all
	}
}

// selectFrom takes each of ts, k and v from either side.
func (d *drawing) selectFrom(j *join, wanted need) relation {
	ts := d.IntN(2)
	k := d.IntN(2)
	v := d.IntN(2)
	mayBeMissing := [2]bool{j.keepsRight(), j.keepsLeft() && !j.onlyLeft()}
	if wanted == eventTime && mayBeMissing[ts] {
		ts = 1 - ts
	}
	id := "concat('(', nvl(l.id, '-'), '+', nvl(r.id, '-'), ')')"
	if j.onlyLeft() {
		ts, k, v, id = 0, 0, 0, "l.id"
	}
	from := d.clauses(j)
	out := relation{time: j.sides[ts].time, traits: j.traits}
	switch {
	case !j.isBounded:
		out.time = anyTime
	case mayBeMissing[ts]:
		out.time = eventTimeOrNull
	}
	out.rows = func(e *evaluation) (rows []row) {
		for _, pair := range j.pairs(j.rows(e, j.sides[0]), j.rows(e, j.sides[1])) {
			r := row{id: pair[0].id, ts: pair[ts].ts, k: pair[k].k, v: pair[v].v}
			if !j.onlyLeft() {
				r.id = "(" + pair[0].id + "+" + pair[1].id + ")"
			}
			rows = append(rows, r)
		}
		return rows
	}
	const names = "lr"
	return d.define(out, fmt.Sprintf("SELECT %s AS id, %c.ts, %c.k, %c.v FROM %s",
		id, names[ts], names[k], names[v], from))
}

// pairs is the nested loop.
func (j *join) pairs(left, right []row) (pairs [][2]row) {
	missing := row{id: "-", ts: null, k: null, v: null}
	isMatched := make([]bool, len(right))
	for _, l := range left {
		found := false
		for i, r := range right {
			if slices.ContainsFunc(j.conditions, func(p pairing) bool { return !p.holds(l, r) }) {
				continue
			}
			found, isMatched[i] = true, true
			if !j.onlyLeft() {
				pairs = append(pairs, [2]row{l, r})
			}
		}
		if found && j.kind == "SEMI" || !found && j.keepsLeft() {
			pairs = append(pairs, [2]row{l, missing})
		}
	}
	for i, r := range right {
		if !isMatched[i] && j.keepsRight() {
			pairs = append(pairs, [2]row{missing, r})
		}
	}
	return pairs
}
