package operator

import (
	"fmt"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
)

// Reason says why a record is rejected. The values are those of the rejects table.
type Reason string

// The reasons.
const (
	Malformed Reason = "malformed"
	Future    Reason = "future"
	Late      Reason = "late"
	Error     Reason = "error"
)

// Reject is a record of the block that adds nothing to the result.
type Reject struct {
	Record int
	Reason Reason
	Detail string
}

// Outcome accounts for one block.
type Outcome struct {
	// Rejects holds no record twice.
	Rejects    []Reject
	Duplicates int
	Times      EventTimes
	// Timed counts the records that went on from the watermark.
	Timed int
}

// EventTimes sums up the event times that reached the watermark.
type EventTimes struct {
	Count            int64
	Earliest, Latest int64
	Sum              float64
}

// Add takes in other's times.
func (t *EventTimes) Add(other EventTimes) {
	if t.Count == 0 {
		*t = other
	} else if other.Count > 0 {
		*t = EventTimes{t.Count + other.Count, min(t.Earliest, other.Earliest), max(t.Latest, other.Latest), t.Sum + other.Sum}
	}
}

// Worker is one goroutine's stages and scratch space.
type Worker struct {
	engine   *Engine
	first    stage
	input    chunk
	sequence int64
	outcome  Outcome
}

// Process runs the batch's block with the given number. columns follow the
// plan's Source, and records gives each row's record. The outcome is lent until the next call.
func (w *Worker) Process(sequence int64, columns []*column.Vector, records []int32) (*Outcome, error) {
	w.sequence = sequence
	w.outcome = Outcome{Rejects: w.outcome.Rejects[:0]}
	if len(records) > 0 {
		for i, id := range w.engine.plan.Source.IDs {
			w.input.columns[id] = columns[i]
		}
		w.input.rows, w.input.records = len(records), records
		if err := w.first.push(&w.input); err != nil {
			return nil, err
		}
	}
	for _, t := range w.engine.turnstiles {
		t.pass(sequence)
	}
	return &w.outcome, nil
}

// reject sets aside the record of a row that failed. The caller drops all of that record's
// rows, and goes through a chunk in order. A row without a record stops the job.
func (w *Worker) reject(c *chunk, row int, detail string) error {
	if c.records == nil {
		return failure.Settingf("query", "%s\nThis is in a lookup or after the aggregate, so there is no record to reject. "+
			"Guard the expression, as with try_divide, try_cast or CASE; the job then goes on from its checkpoint", detail)
	}
	record, rejects := int(c.records[row]), w.outcome.Rejects
	if len(rejects) == 0 || rejects[len(rejects)-1].Record != record {
		w.outcome.Rejects = append(w.outcome.Rejects, Reject{record, Error, detail})
	}
	return nil
}

// withoutRejected appends the rows of c whose records are not among those rejected since the list had the given length.
func (w *Worker) withoutRejected(rows []int32, c *chunk, since int) []int32 {
	rejects := w.outcome.Rejects[since:]
	for row, record := range c.records {
		for len(rejects) > 0 && rejects[0].Record < int(record) {
			rejects = rejects[1:]
		}
		if len(rejects) == 0 || rejects[0].Record != int(record) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// dropped is a row that a stage leaves out, which costs its record only if it has no other.
type dropped struct {
	row    int
	reason Reason
	// end is when a late row's last window closed.
	end int64
}

// rejectWhole rejects each record that lost all of its rows.
func (w *Worker) rejectWhole(c *chunk, rows []dropped) {
	for i := 0; c.records != nil && i < len(rows); i++ {
		row := rows[i].row
		last := i + c.recordEnd(row) - row - 1
		startsRecord := row == 0 || c.records[row-1] != c.records[row]
		if !startsRecord || last >= len(rows) || rows[last].row != row+last-i {
			continue
		}
		detail := "the window's time is null or out of range, so the record is in no window"
		if rows[i].reason == Late {
			detail = fmt.Sprintf("its window ended at %s, and the watermark had reached %s; a longer watermark.delay would keep it",
				formatTime(rows[i].end), formatTime(w.engine.batch.Previous))
		}
		w.outcome.Rejects = append(w.outcome.Rejects, Reject{int(c.records[row]), rows[i].reason, detail})
	}
}
