package pipeline

import (
	"fmt"

	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/report/words"
)

// SmallestJudged is the fewest records of which a share says anything.
const SmallestJudged = 100

const notCommitted = "\nNothing of this batch was committed. "

// CheckFirstBatch stops a job if an output's first batch had no sound record.
func (t *Tally) CheckFirstBatch(output int) error {
	p, o, rows := t.engine.Pipeline, t.engine.Outputs[output], t.Rows(output)
	bad := progress.Bad(rows)
	if bad == 0 || bad < rows.Read-rows.Tombstone {
		return nil
	}
	return p.Job.Blame(o.Sources[0].Key, failure.Permanentf(
		"%severy record of the job's first batch was rejected (%d of %[2]d)%s"+notCommitted+
			"Check the source's format and schema, the watermark and the query",
		p.PrefixOf(o), bad, t.DescribeRejects(output, BadReasons...)))
}

// CheckRatios stops a job if an output's rejects look like a mistake in the job rather than in a few records.
func (t *Tally) CheckRatios(output int) error {
	p, o, rows := t.engine.Pipeline, t.engine.Outputs[output], t.Rows(output)
	passes := func(n int64, ratio float64) bool {
		return n > 0 && (rows.Read >= SmallestJudged || ratio == 0) && float64(n) > ratio*float64(rows.Read)
	}
	limits, bad := p.Job.Rejects, progress.Bad(rows)
	if err := t.checkChanges(output); err != nil {
		return err
	}
	if passes(bad, limits.MaxRatio) {
		return p.Job.Blame("rejects.max_ratio", failure.Permanentf(
			"%s%d of the batch's %d records were rejected, which is past rejects.max_ratio (%v)%s"+notCommitted+
				"Correct the job or the input, or raise rejects.max_ratio to send such records to the rejects table",
			p.PrefixOf(o), bad, rows.Read, limits.MaxRatio, t.DescribeRejects(output, BadReasons...)))
	}
	if limits.MaxLateRatio != nil && passes(rows.Late, *limits.MaxLateRatio) {
		return p.Job.Blame("rejects.max_late_ratio", failure.Permanentf(
			"%s%d of the batch's %d records were late, which is past rejects.max_late_ratio (%v)%s"+notCommitted+
				"Raise rejects.max_late_ratio to send them to the rejects table; ingest skew suggests a delay for "+
				"the future",
			p.PrefixOf(o), rows.Late, rows.Read, *limits.MaxLateRatio, t.DescribeRejects(output, operator.Late)))
	}
	return nil
}

// checkChanges stops a job at the first change that it cannot apply, unless it has a ratio of its own.
func (t *Tally) checkChanges(output int) error {
	p, lost := t.engine.Pipeline, t.lostChanges[output]
	if lost.count == 0 || p.Job.MaxRejectRatio(true) > 0 {
		return nil
	}
	first := lost.first[0]
	return p.Job.Blame("rejects.max_ratio", failure.Permanentf(
		"%s%s of %s cannot be applied, and a lost change would leave a wrong table%s"+notCommitted+
			"Correct the job or the input, or raise rejects.max_ratio from 0 to send such changes to the rejects table",
		p.PrefixOf(t.engine.Outputs[output]), words.Count(lost.count, "change"), first.Source,
		describeFirst(lost.count, first.Rejected)))
}

// DescribeRejects gives, on lines of their own, the count and the first record for each of the reasons.
func (t *Tally) DescribeRejects(output int, reasons ...operator.Reason) (text string) {
	for _, first := range t.Examples(output, 1, reasons...) {
		text += describeFirst(t.rejected[output][operator.Reason(first.Reason)].count, first)
	}
	return text
}

func describeFirst(count int64, first progress.Rejected) string {
	text := fmt.Sprintf("\n  %d %s; the first at %s: %s", count, first.Reason, first.Position, first.Detail)
	if first.Record != "" {
		text += "\n    " + first.Record
	}
	return text
}
