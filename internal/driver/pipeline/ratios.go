package pipeline

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
)

// SmallestJudged is the fewest records of which a share says anything.
const SmallestJudged = 100

const notCommitted = "\nNothing of this batch was committed. "

// CheckFirstBatch stops a job if an output's first batch had no sound record.
func (t *Tally) CheckFirstBatch(output int) error {
	p, o, rows := t.engine.Pipeline, t.engine.Outputs[output], t.Rows(output)
	bad := rows.Malformed + rows.Future + rows.Error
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
	limits, bad := p.Job.Rejects, rows.Malformed+rows.Future+rows.Error
	if ratio := p.Job.MaxRejectRatio(p.ReadsChanges(o)); passes(bad, ratio) {
		return p.Job.Blame("rejects.max_ratio", failure.Permanentf(
			"%s%d of the batch's %d records were rejected, which is past rejects.max_ratio (%v)%s"+notCommitted+
				"Correct the job or the input, or raise rejects.max_ratio to send such records to the rejects table",
			p.PrefixOf(o), bad, rows.Read, ratio, t.DescribeRejects(output, BadReasons...)))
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

// ReadsChanges reports whether a source or a lookup of the output has changes.
func (p *Pipeline) ReadsChanges(o *Output) bool {
	isChanging := func(scan *plan.Scan) bool { return p.Job.Lookups[scan.Lookup].Changes != nil }
	return slices.ContainsFunc(o.Sources, func(s *Source) bool { return s.Changes != nil }) ||
		slices.ContainsFunc(o.Plan.Lookups, isChanging)
}

// DescribeRejects gives, on lines of their own, the count and the first record for each of the reasons.
func (t *Tally) DescribeRejects(output int, reasons ...operator.Reason) (text string) {
	for _, first := range t.Examples(output, 1, reasons...) {
		count := t.rejected[output][operator.Reason(first.Reason)].count
		text += fmt.Sprintf("\n  %d %s; the first at %s: %s", count, first.Reason, first.Position, first.Detail)
		if first.Record != "" {
			text += "\n    " + first.Record
		}
	}
	return text
}
