package stream_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// The model follows docs/time.md a record at a time. Its times are seconds.

const (
	noWatermark = math.MinInt64 / 2
	// distinctIDs is how many values the column that dedupe looks at takes.
	distinctIDs = 40
)

type event struct {
	id, time int64
	key      *string
	value    *int64
	tags     []string
}

// shape is a query, as the model understands it.
type shape struct {
	mode string
	// A window has a length, a session a gap, and some aggregates neither.
	length, slide, offset, gap int64
	// longGaps doubles the gap after an even value.
	longGaps           bool
	aggregates, keyed  bool
	dedupes, explodes  bool
	delay, filterBelow int64
	filters            bool
}

// group holds every row that went into it, in source order.
type group struct {
	start, end int64
	key        string
	rows       []event
	changed    bool
}

type model struct {
	shape
	latest, previous, watermark int64
	groups                      []*group
	remembered                  map[int64]int64
	// table holds the output by its key, and rejected the reason for each rejected id.
	table      map[string]string
	rejected   map[int64]string
	duplicates int64
}

func newModel(s shape) *model {
	return &model{shape: s, latest: noWatermark, watermark: noWatermark, remembered: map[int64]int64{},
		table: map[string]string{}, rejected: map[int64]string{}}
}

func (m *model) closes() bool { return m.mode != "complete" && m.length+m.gap > 0 }

// run is an available_now run with a batch for each file.
func (m *model) run(files [][]event) {
	for _, file := range files {
		m.batch(file, m.latest-m.delay)
	}
	if (m.closes() || m.dedupes) && m.latest-m.delay > m.watermark {
		m.batch(nil, m.latest-m.delay)
	}
}

func (m *model) finalize() {
	if m.closes() {
		m.batch(nil, math.MaxInt64)
	}
}

func (m *model) batch(events []event, watermark int64) {
	m.previous, m.watermark = m.watermark, max(m.watermark, watermark)
	for _, e := range events {
		m.take(e)
	}
	maps.DeleteFunc(m.remembered, func(_, expiry int64) bool { return expiry <= m.watermark })
	if m.mode == "complete" {
		clear(m.table)
	}
	for _, g := range m.groups {
		if m.mode == "complete" || m.mode == "update" && g.changed || m.mode == "append" && g.end <= m.watermark {
			m.write(fmt.Sprint(g.start, g.key), g.String())
		}
		g.changed = false
	}
	m.groups = slices.DeleteFunc(m.groups, func(g *group) bool { return m.closes() && g.end <= m.watermark })
}

func (m *model) write(key, row string) {
	if m.mode != "update" || !m.aggregates {
		key = fmt.Sprint(len(m.table))
	}
	m.table[key] = row
}

func (m *model) take(e event) {
	kept := !m.filters || e.value != nil && *e.value >= m.filterBelow
	// Spark moves both the condition and "the list is not empty" before the watermark, but not before dedupe.
	if !m.dedupes && (!kept || m.explodes && len(e.tags) == 0) {
		return
	}
	m.latest = max(m.latest, e.time)
	if m.dedupes && !m.isFirst(e) || !kept {
		return
	}
	keys := []string{"-"}
	if m.explodes {
		keys = e.tags
	} else if m.keyed {
		keys = []string{text(e.key)}
	}
	for _, key := range keys {
		if !m.aggregates {
			m.write("", fmt.Sprint(e.id, " ", key))
		} else if !m.add(e, key) {
			m.rejected[e.id] = "late"
		}
	}
}

func (m *model) isFirst(e event) bool {
	_, known := m.remembered[e.id%distinctIDs]
	switch {
	case e.time <= m.previous:
		m.rejected[e.id] = "late"
	case known:
		m.duplicates++
	default:
		m.remembered[e.id%distinctIDs] = e.time + m.delay
		return true
	}
	return false
}

// add reports whether any of the event's groups was still open.
func (m *model) add(e event, key string) (added bool) {
	if m.gap > 0 {
		return m.addToSession(e, key)
	}
	starts := []int64{0}
	if m.length > 0 {
		starts = nil
		for start := e.time - m.length + 1; start <= e.time; start++ {
			if (start-m.offset)%m.slide == 0 && (!m.closes() || start+m.length > m.previous) {
				starts = append(starts, start)
			}
		}
	}
	for _, start := range starts {
		at := slices.IndexFunc(m.groups, func(g *group) bool { return g.start == start && g.key == key })
		if at < 0 {
			at = len(m.groups)
			m.groups = append(m.groups, &group{start: start, end: start + m.length, key: key})
		}
		m.groups[at].rows, m.groups[at].changed = append(m.groups[at].rows, e), true
	}
	return len(starts) > 0
}

func (m *model) addToSession(e event, key string) bool {
	session := &group{start: e.time, end: e.time + m.gap, key: key, rows: []event{e}}
	if m.longGaps && e.value != nil && *e.value%2 == 0 {
		session.end += m.gap
	}
	if m.closes() && session.end <= m.previous {
		return false
	}
	own := *session
	m.groups = slices.DeleteFunc(m.groups, func(g *group) bool {
		touches := g.key == key && g.start <= own.end && own.start <= g.end
		if touches {
			session.start = min(session.start, g.start)
			session.end = max(session.end, g.end)
			session.rows = append(session.rows, g.rows...)
		}
		return touches
	})
	slices.SortStableFunc(session.rows, func(a, b event) int { return int(a.id - b.id) })
	m.groups = append(m.groups, session)
	return true
}

func text[T string | int64](value *T) string {
	if value == nil {
		return "null"
	}
	return fmt.Sprint(*value)
}

// String gives the columns of the query that shape.query writes.
func (g *group) String() string {
	var values []int64
	var sum, least, odd *int64
	var ids []string
	for _, e := range g.rows {
		ids = append(ids, fmt.Sprint(e.id))
		if e.value != nil {
			values = append(values, *e.value)
			sum, least = plus(sum, *e.value), new(slices.Min(values))
		}
		if e.value != nil && *e.value%2 != 0 {
			odd = plus(odd, *e.value)
		}
	}
	distinct := len(slices.Compact(slices.Sorted(slices.Values(values))))
	return strings.TrimSpace(fmt.Sprintln(g.start, g.end, g.key, len(g.rows), len(values), text(sum), text(least),
		text(odd), distinct,
		text(g.rows[0].value), text(g.rows[len(g.rows)-1].value), strings.Join(slices.Sorted(slices.Values(ids)), ",")))
}

func plus(sum *int64, value int64) *int64 {
	if sum != nil {
		value += *sum
	}
	return &value
}
