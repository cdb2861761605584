package randomjob

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The ways in which a source's records change its rows.
const (
	onlyGrows = ""
	// bySequence sends changes in any order, and some twice.
	bySequence = "{key: [id], sequence_by: version, delete_when: gone}"
	// byLog sends Debezium's events, and at times goes back as a restarted connector does.
	byLog = "{format: debezium, key: [id]}"
)

// changes draws inserts, updates and deletes of a few rows.
func (d *drawing) changes(name string) Source {
	s := Source{
		Name: name, Schema: "id STRING, ts TIMESTAMP, k " + keyTypes[name] + ", v BIGINT",
		Changes: pick(d, bySequence, byLog), Files: make([][]Record, d.MostFiles-d.IntN(d.MostFiles/2+1)),
	}
	var log []Record
	rows, last := pick(d, 3, 8, 20), map[string]Record{}
	for range 10 * len(s.Files) {
		r := Record{
			ID: fmt.Sprint(name, d.IntN(rows)), Time: (1_700_000_000 + d.Int64N(40)) * second,
			key: pick(d, null, 1, 1, 2, 2, 3), value: pick(d, null, -2, -1, 0, 1, 1, 2, 3),
		}
		if earlier, isUpdate := last[r.ID]; isUpdate {
			r.Time = pick(d, r.Time, earlier.Time)
			r.key = pick(d, r.key, earlier.key)
		}
		r.changes, r.version, r.deletes = s.Changes, len(log)+1, d.oneIn(4)
		r.truncates = s.Changes == byLog && d.oneIn(60)
		log, last[r.ID] = append(log, r), r
	}
	if s.Changes == bySequence {
		s.Schema += ", version INT, gone BOOLEAN"
	}
	for i, r := range d.deliver(log, s.Changes) {
		file := min(i/10, len(s.Files)-1)
		s.Files[file] = append(s.Files[file], r)
	}
	return s
}

func (d *drawing) deliver(log []Record, changes string) (sent []Record) {
	for i, r := range log {
		sent = append(sent, r)
		switch {
		case !d.oneIn(12):
		case changes == byLog:
			sent = append(sent, log[max(i-d.IntN(12), 0):i+1]...)
		default:
			other := d.IntN(len(sent))
			sent = append(sent, sent[d.IntN(len(sent))])
			sent[other], sent[len(sent)-2] = sent[len(sent)-2], sent[other]
		}
	}
	return sent
}

// changeJSON is Record.JSON for a source with changes.
func (r Record) changeJSON(padding string) string {
	fields := fmt.Sprintf(`"id":%q,"ts":%q,"k":%s,"v":%s`,
		r.ID, time.UnixMicro(r.Time).UTC().Format(time.RFC3339Nano), r.key, r.value)
	if r.changes == bySequence {
		return fmt.Sprintf(`{%s,"version":%d,"gone":%t,"padding":%q}`+"\n", fields, r.version, r.deletes, padding)
	}
	event := `"op":"u","after":{` + fields + "}"
	switch {
	case r.truncates:
		event = `"op":"t"`
	case r.deletes:
		event = fmt.Sprintf(`"op":"d","before":{"id":%q}`, r.ID)
	}
	return fmt.Sprintf(`{%s,"source":{"connector":"postgresql","lsn":%d,"padding":%q}}`+"\n", event, r.version, padding)
}

// currentRows returns the rows that a source's first records leave.
func (s *Source) currentRows(read int, rejected map[string]bool) []Record {
	records := slices.Concat(s.Files...)[:read]
	if s.Changes == onlyGrows {
		return slices.DeleteFunc(records, func(r Record) bool { return rejected[r.ID] })
	}
	slices.SortFunc(records, func(a, b Record) int { return a.version - b.version })
	rows := map[string]Record{}
	for _, r := range records {
		switch {
		case r.truncates:
			clear(rows)
		case r.deletes:
			delete(rows, r.ID)
		default:
			rows[r.ID] = r
		}
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b Record) int { return strings.Compare(a.ID, b.ID) })
}

// After answers a query as a batch, over so many records of each source, but for those that were rejected.
func (j *Job) After(q Query, read map[string]int64, rejected map[string]bool) Answer {
	current := &Job{}
	for _, s := range j.Sources {
		s.Files = [][]Record{s.currentRows(int(read[s.Name]), rejected)}
		current.Sources = append(current.Sources, s)
	}
	return current.WithoutLate(q, History{})
}

// updateQuery makes a query one for update mode.
func (d *drawing) updateQuery(q *Query) {
	q.SQL = strings.Replace(q.SQL, "SELECT ", "SELECT id, k, ", 1)
	q.key = pick(d, "id", "id", "line")
	if q.result.isUniqueByKey && !d.oneIn(4) {
		q.key = pick(d, "k", "k", "k, id")
	}
}

// mustChange reports whether a query's key would be one that never deletes, if its source only grew.
func (q Query) mustChange() bool {
	t := q.result.traits
	return len(t.reads) == 1 && t.groupings == 1 && t.holds == 1 && !strings.HasPrefix(q.key, "k")
}

// timelessStep draws a step that append mode would refuse, since nothing closes it.
func (d *drawing) timelessStep(steps int, wanted need) relation {
	switch kind := d.IntN(3); {
	case kind == 0:
		return d.totals(d.step(steps-1, eventTime))
	case kind == 1 && wanted == anyTime:
		j := &join{kind: pick(d, "INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")}
		first := d.IntN(steps)
		j.sides = [2]relation{d.step(first, anyTime), d.step(steps-1-first, anyTime)}
		j.takeSides()
		j.traits, j.conditions = j.held(0), []pairing{pick(d, keyPairings...)}
		j.joins++
		if d.oneIn(2) {
			j.conditions = append(j.conditions, pick(d, furtherPairings...))
		}
		return d.selectFrom(j, wanted)
	default:
		in := d.step(steps-1, eventTime)
		return d.overIn(&over{
			from: in.from, rows: in.rows, order: pick(d, orders...), traits: in.held(0), isTimeless: true,
		})
	}
}

// total is an aggregate call whose value is a whole number.
type total struct {
	sql   string
	value func(group []row) number
}

func distinctValues(group []row) []number {
	return slices.Compact(slices.Sorted(slices.Values(values(group, true))))
}

// overValues is null for a group without any.
func overValues(compute func(all []number) number) func([]row) number {
	return func(group []row) number {
		all := slices.Sorted(slices.Values(values(group, true)))
		if len(all) == 0 {
			return null
		}
		return compute(all)
	}
}

func addUp(all []number) (sum number) {
	for _, value := range all {
		sum += value
	}
	return sum
}

var totals = []total{
	{"sum(v)", sum},
	{"count(v)", func(group []row) number { return number(len(values(group, true))) }},
	{"count(DISTINCT v)", func(group []row) number { return number(len(distinctValues(group))) }},
	{"bigint(size(collect_set(v)))", func(group []row) number { return number(len(distinctValues(group))) }},
	{"sum(DISTINCT v)", overValues(func(all []number) number { return addUp(slices.Compact(all)) })},
	{"min(v)", overValues(slices.Min)},
	{"max(v)", overValues(slices.Max)},
	{"max_by(v + 1, v)", overValues(func(all []number) number { return slices.Max(all) + 1 })},
	{"bigint(2 * median(v))", overValues(func(all []number) number { return all[len(all)/2] + all[(len(all)-1)/2] })},
	{"bigint(round(sum(v / 10) * 10))", sum},
	{"bigint(round(avg(decimal(v)) * count(v)))", sum},
	{"bigint(round(var_pop(v) * count(v) * count(v)))", overValues(func(all []number) number {
		var squares number
		for _, value := range all {
			squares += value * value
		}
		return number(len(all))*squares - addUp(all)*addUp(all)
	})},
	{"min(v) FILTER (WHERE v > 0)", func(group []row) number {
		return overValues(slices.Min)(slices.DeleteFunc(slices.Clone(group), func(r row) bool { return r.v <= 0 }))
	}},
}

// totals groups by k alone, or by nothing. It reads no id, so that its input has equal rows.
func (d *drawing) totals(in relation) relation {
	out := relation{time: eventTime, traits: in.held(0), isUniqueByKey: true}
	out.groupings++
	first := pick(d, totals...)
	second := pick(d, totals...)
	byKey := !d.oneIn(5) || len(in.reads) == 1
	const fallback = 1_700_000_000_000_000
	out.rows = func(e *evaluation) (rows []row) {
		all := groups(in.rows(e), false, byKey)
		if len(all) == 0 && !byKey {
			all[[2]number{}] = nil
		}
		for key, group := range all {
			r := row{ts: fallback, k: cmp.Or(key[1], 1), v: first.value(group)}
			if byKey {
				r.k = key[1]
			}
			if len(group) > 0 {
				r.ts = slices.MaxFunc(group, func(a, b row) int { return cmp.Compare(a.ts, b.ts) }).ts
			}
			r.id = fmt.Sprintf("t(%s,%d,%s)", r.k, len(group), second.value(group))
			rows = append(rows, r)
		}
		return rows
	}
	key, grouping := "bigint(1)", ""
	if byKey {
		key, grouping = "k", " GROUP BY k"
	}
	return d.define(out, fmt.Sprintf("SELECT concat('t(', %s, ',', count(*), ',', %s, ')') AS id, "+
		"nvl(max(ts), timestamp_micros(%d)) AS ts, %s AS k, %s AS v FROM %s%s",
		shown("bigint("+key+")"), shown(second.sql), int64(fallback), key, first.sql, in.from, grouping))
}

// volatileFilters keep what others do, but may not be trusted to when a row is taken back.
var volatileFilters = []condition{
	{"v >= 0 OR rand() > 1", func(r row) bool { return r.v >= 0 }},
	{"k <> 2 OR now() < TIMESTAMP '2000-01-01'", func(r row) bool { return r.k != null && r.k != 2 }},
}
