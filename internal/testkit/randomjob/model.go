package randomjob

import (
	"fmt"
	"math"
	"slices"
)

// number is a BIGINT or a time.
type number int64

// null sorts first, as in SQL.
const null number = math.MinInt64

func (n number) String() string {
	if n == null {
		return "null"
	}
	return fmt.Sprint(int64(n))
}

func (n number) plus(other number) number {
	if n == null || other == null {
		return null
	}
	return n + other
}

type row struct {
	id       string
	ts, k, v number
	// start and end are those of the column w, if there is one.
	start, end number
	// record is the id of the record, until a step has held the row.
	record string
}

// History is what became of the records in a run of one query.
type History struct {
	// Watermarks holds, by each record's id, that of the batch before its own. It lacks those that had none.
	Watermarks map[string]int64
	Rejected   map[string]bool
}

// Line is a row of an answer.
type Line struct {
	Text string
	// Due is a watermark at which the row has surely been written.
	Due int64
}

// Answer is what the model makes of a query.
type Answer struct {
	Lines []Line
	// Late holds the records that may be rejected.
	Late map[string]bool
}

// Texts returns the lines, sorted.
func (a Answer) Texts() (texts []string) {
	for _, line := range a.Lines {
		texts = append(texts, line.Text)
	}
	slices.Sort(texts)
	return texts
}

type evaluation struct {
	History
	job          *Job
	onlyRejected bool
	late         map[string]bool
}

// WithoutLate answers a query over the rows that were not late.
func (j *Job) WithoutLate(q Query, history History) Answer {
	return (&evaluation{History: history, job: j}).answer(q)
}

// WithoutRejected answers a query as if only rejected records were late. It differs from WithoutLate
// if a record was lost without a word. One that a condition removes anyway need not be rejected.
func (j *Job) WithoutRejected(q Query, history History) Answer {
	return (&evaluation{History: history, job: j, onlyRejected: true}).answer(q)
}

func (e *evaluation) answer(q Query) Answer {
	e.late = map[string]bool{}
	answer := Answer{Late: e.late}
	for _, r := range q.result.rows(e) {
		line := Line{Text: fmt.Sprint(r.id, " ", r.ts, " ", r.k, " ", r.v), Due: math.MaxInt64}
		if r.ts != null {
			line.Due = int64(r.ts) + q.result.patience
		}
		answer.Lines = append(answer.Lines, line)
	}
	return answer
}

// isLate reports whether a step drops a row that closes at a time. The last row of its record closes at last.
// A step that lags behind another may take some rows that are past the watermark.
func (e *evaluation) isLate(r row, closes, last number, lags bool) bool {
	watermark, known := e.Watermarks[r.record]
	if !known || int64(closes) > watermark {
		return false
	}
	if int64(last) > watermark {
		return true
	}
	e.late[r.record] = true
	return e.Rejected[r.record] || !e.onlyRejected && !lags
}

// punctual returns the rows whose own time is not late.
func (e *evaluation) punctual(rows []row, lags bool) []row {
	return slices.DeleteFunc(rows, func(r row) bool { return e.isLate(r, r.ts, r.ts, lags) })
}

// windows are those of window(), in seconds.
type windows struct{ length, slide int64 }

func (w windows) call(time string) string {
	if w.slide == w.length {
		return fmt.Sprintf("window(%s, '%d seconds')", time, w.length)
	}
	return fmt.Sprintf("window(%s, '%d seconds', '%d seconds')", time, w.length, w.slide)
}

// spread returns a row for each window of each row, but those that are late.
func (e *evaluation) spread(rows []row, w windows, lags bool) (all []row) {
	length := number(w.length * second)
	slide := number(w.slide * second)
	for _, r := range rows {
		if r.ts == null {
			continue
		}
		last := r.ts - r.ts%slide
		for r.start = last; r.start+length > r.ts; r.start -= slide {
			r.end = r.start + length
			if !e.isLate(r, r.end, last+length, lags) {
				all = append(all, r)
			}
		}
	}
	return all
}

// groups splits rows by their window, their key, both or neither.
func groups(rows []row, byWindow, byKey bool) map[[2]number][]row {
	all := map[[2]number][]row{}
	for _, r := range rows {
		var key [2]number
		if byWindow {
			key[0] = r.start
		}
		if byKey {
			key[1] = r.k
		}
		all[key] = append(all[key], r)
	}
	return all
}

// values returns the rows' v, without nulls if skipsNulls.
func values(rows []row, skipsNulls bool) (all []number) {
	for _, r := range rows {
		if r.v != null || !skipsNulls {
			all = append(all, r.v)
		}
	}
	return all
}

func sum(rows []row) number {
	all := values(rows, true)
	if len(all) == 0 {
		return null
	}
	var total number
	for _, value := range all {
		total += value
	}
	return total
}
