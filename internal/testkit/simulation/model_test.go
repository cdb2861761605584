package simulation

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// Times in the model are seconds.
const (
	windowLength = 60
	noWatermark  = math.MinInt64 / 2
)

type group struct {
	start int64
	key   string
}

type totals struct{ n, sum int64 }

// row is a row of the output.
type row struct {
	W     int64  `parquet:"w,optional"`
	K     string `parquet:"k,optional"`
	N     int64  `parquet:"n,optional"`
	Total int64  `parquet:"total,optional"`
}

func (r row) String() string { return fmt.Sprint(r.W, " ", r.K, " ", r.N, " ", r.Total) }

// outcome is what the tables hold once a batch is published.
type outcome struct {
	rows, rejects []string
	// truncates says that the batch also deletes other writers' rows.
	truncates bool
}

// model is an unbroken run over the batches that were decided, a record at a time.
type model struct {
	*scenario
	filesRead         int
	latest, watermark int64
	// horizon is the latest event that the generation has missed. It writes no window that starts by then.
	horizon int64
	groups  map[group]totals
	rows    []row
	rejects []string
	// outcomes starts with the one before any batch.
	outcomes []outcome
}

func newModel(s *scenario) *model {
	m := &model{scenario: s}
	m.reset(0, false)
	return m
}

func (m *model) reset(filesRead int, truncate bool) {
	m.filesRead, m.latest, m.watermark, m.groups = filesRead, noWatermark, noWatermark, map[group]totals{}
	m.horizon = noWatermark
	for _, r := range slices.Concat(m.files[:filesRead]...) {
		if !r.broken && !r.future {
			m.horizon = max(m.horizon, r.time)
		}
	}
	if truncate {
		m.rows = nil
	}
	m.note(truncate)
}

func (m *model) note(truncates bool) {
	o := outcome{rejects: slices.Sorted(slices.Values(m.rejects)), truncates: truncates}
	for _, r := range m.rows {
		o.rows = append(o.rows, r.String())
	}
	slices.Sort(o.rows)
	m.outcomes = append(m.outcomes, o)
}

// batch reads the files up to filesRead, as the job stood in e. Only
// the batch's own watermark tells the last one of --finalize from the one before.
func (m *model) batch(id int64, filesRead int, e edit, finalizing bool, watermark int64) {
	previous := m.watermark
	m.watermark = max(previous, m.latest-e.delay)
	if finalizing && filesRead == m.filesRead && watermark > m.watermark {
		for g := range m.groups {
			m.watermark = max(m.watermark, g.start+windowLength)
		}
	}
	changed := map[group]bool{}
	for ; m.filesRead < filesRead; m.filesRead++ {
		for i, r := range m.files[m.filesRead] {
			if reason := m.add(r, e, previous, changed); reason != "" {
				m.rejects = append(m.rejects, describeReject(id, reason, fileName(m.filesRead), int64(i+1)))
			}
		}
	}
	m.emit(e, changed)
	m.note(false)
}

func describeReject(batch int64, reason, file string, line int64) string {
	return fmt.Sprintf("batch %d: %s %s:%d", batch, reason, file, line)
}

// add returns why the record is rejected, if it is.
func (m *model) add(r record, e edit, previous int64, changed map[group]bool) string {
	switch {
	case r.broken:
		return "malformed"
	case r.value == e.filtered:
		return ""
	case r.future:
		return "future"
	}
	m.latest = max(m.latest, r.time)
	g := group{r.time - r.time%windowLength, r.key}
	switch {
	case m.mode == passThrough:
		m.rows = append(m.rows, row{r.time, r.key, 1, r.value * e.factor})
	case m.mode != complete && g.start+windowLength <= previous:
		return "late"
	default:
		m.groups[g], changed[g] = totals{m.groups[g].n + 1, m.groups[g].sum + r.value}, true
	}
	return ""
}

func (m *model) emit(e edit, changed map[group]bool) {
	if m.mode == complete {
		m.rows = nil
	}
	for g, t := range m.groups {
		if g.start <= m.horizon {
			continue
		}
		if m.mode == update && changed[g] {
			m.rows = slices.DeleteFunc(m.rows, func(old row) bool { return old.W == g.start && old.K == g.key })
		} else if m.mode == update || m.mode == appendWindows && g.start+windowLength > m.watermark {
			continue
		}
		m.rows = append(m.rows, row{g.start, g.key, t.n, t.sum * e.factor})
	}
	maps.DeleteFunc(m.groups, func(g group, _ totals) bool { return m.mode != complete && g.start+windowLength <= m.watermark })
}
