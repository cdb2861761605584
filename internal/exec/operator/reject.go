package operator

import (
	"fmt"

	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/report/failure"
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

// Reject is a record of the block that a node leaves out, for all the outputs that it feeds.
type Reject struct {
	Record int
	Reason Reason
	Detail string
	Node   *graph.Node
}

// rejected returns the length of the block's list of rejects.
func (b *base) rejected() int { return len(b.worker.outcome.Rejects) }

// reject sets aside the record of a row that failed. The caller drops all of that record's
// rows, and goes through a chunk in order. A row without a record stops the job.
func (b *base) reject(c *chunk, row int, reason Reason, detail string) error {
	if b.node.Plan.RunsOnce {
		return failure.Permanentf("%s", detail)
	}
	if c.records == nil {
		return failure.Settingf(b.node.Plan.Key, "%s\nThis is in a lookup, or after an aggregate, "+
			"a join of streams or a window function, so there is no record to reject. Guard the expression, "+
			"as with try_divide, try_cast or CASE; the job then goes on from its checkpoint", detail)
	}
	outcome, record := &b.worker.outcome, int(c.records[row])
	last := len(outcome.Rejects) - 1
	if last < 0 || outcome.Rejects[last].Record != record || outcome.Rejects[last].Node != b.node {
		outcome.Rejects = append(outcome.Rejects, Reject{record, reason, detail, b.node})
	}
	return nil
}

// rejectLate is reject for a row that came after the watermark had passed it. Its record's other rows go on.
func (b *base) rejectLate(c *chunk, row int, detail string) error {
	if c.records == nil {
		// Each step's watermark lags so that this cannot happen.
		return failure.Permanentf("a row that one step had held back was late for the next, and would be lost: %s. "+
			"This is a fault in ingest; nothing of the batch was committed", detail)
	}
	return b.reject(c, row, Late, detail+"; a longer watermark.delay would keep it")
}

// unrejected appends the rows of c whose records are not among those rejected since the list had the given length.
func (b *base) unrejected(rows []int32, c *chunk, since int) []int32 {
	rejects := b.worker.outcome.Rejects[since:]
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

// dropped is a row that falls in no open window.
type dropped struct {
	row    int
	reason Reason
	// end is when a late row's last window closed.
	end int64
}

// rejectDropped rejects each record that lost all of its rows, or one with an event time of its own.
// watermark is the one that closed their windows.
func (b *base) rejectDropped(c *chunk, rows []dropped, watermark int64) error {
	return b.rejectDroppedAs(c, rows, func(end int64) string {
		return fmt.Sprintf("its window ended at %s, and the watermark had reached %s",
			formatTime(end), formatTime(watermark))
	})
}

// rejectDroppedAs is rejectDropped with other words for a late row.
func (b *base) rejectDroppedAs(c *chunk, rows []dropped, describeLate func(end int64) string) error {
	for i, d := range rows {
		var err error
		switch isWhole := c.records != nil && losesAllRows(c, rows[i:]); {
		case d.reason == Late && (isWhole || b.node.TimesEachRow || c.records == nil):
			err = b.rejectLate(c, d.row, describeLate(d.end))
		case isWhole:
			err = b.reject(c, d.row, d.reason, "the window's time is null or out of range, "+
				"so the record is in no window")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// losesAllRows reports whether rows begins with all the rows of a record.
func losesAllRows(c *chunk, rows []dropped) bool {
	first := rows[0].row
	if first > 0 && c.records[first-1] == c.records[first] {
		return false
	}
	count := c.recordEnd(first) - first
	return count <= len(rows) && rows[count-1].row == first+count-1
}
