package pipeline

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/table"
)

// afterDedupe begins the detail of a reject whose record a dedupe had admitted, and so must not judge again.
const afterDedupe = "after dedupe: "

func isAfterDedupe(node *plan.Node) bool {
	for earlier := range node.All() {
		if _, isDedupe := earlier.Step.(*plan.Dedupe); isDedupe && earlier != node {
			return true
		}
	}
	return false
}

// Rejected is what the rejects table holds that no replay has taken.
type Rejected struct {
	progress.Replay
	// records are in the order in which they were first read.
	records map[*Source][]rejectedRecord
}

// rejectedRecord is one that some outputs have rejected in one batch.
type rejectedRecord struct {
	source.Stored
	batch int64
	// outputs holds their indexes, ascending.
	outputs      []int
	passesDedupe bool
}

func (r *rejectedRecord) compare(other *rejectedRecord) int {
	return cmp.Or(cmp.Compare(r.batch, other.batch),
		strings.Compare(r.Topic, other.Topic), cmp.Compare(r.Partition, other.Partition),
		strings.Compare(r.File, other.File), cmp.Compare(r.Offset, other.Offset), cmp.Compare(r.Line, other.Line))
}

// rejectRow is a row of the rejects table.
type rejectRow struct {
	rejectedRecord
	reason, detail, source, output string
	at                             time.Time
	isKept                         bool
}

// FindRejected reads the rejects that came after last's replays for the given reasons. It also counts the late ones.
func (p *Pipeline) FindRejected(ctx context.Context, last *Aligned, reasons []operator.Reason) (*Rejected, error) {
	found := &Rejected{records: map[*Source][]rejectedRecord{}}
	for _, o := range p.Outputs {
		found.Outputs = append(found.Outputs, progress.OutputReplay{Name: o.Name})
	}
	err := p.eachReject(ctx, func(row *rejectRow) error { return p.sortReject(found, last, reasons, row) })
	if err != nil {
		return nil, err
	}
	for s, records := range found.records {
		found.records[s] = mergeOutputs(records)
		if found.records[s], err = p.withoutUndecodable(ctx, found, s); err != nil {
			return nil, p.Job.Blame(s.Key, err)
		}
		for _, record := range found.records[s] {
			found.Records++
			for _, output := range record.outputs {
				found.Outputs[output].Records++
			}
		}
	}
	return found, nil
}

func (p *Pipeline) eachReject(ctx context.Context, visit func(*rejectRow) error) error {
	path := p.Job.Rejects.Path
	rejects, err := table.Open(ctx, storage.WithSettings(path, p.Job.S3For(path)), p.Log)
	if err != nil {
		return p.Job.Blame("rejects", err)
	}
	snapshot, err := rejects.Log().Refresh(ctx)
	if err != nil || !snapshot.Exists() {
		return p.Job.Blame("rejects", err)
	}
	scan, err := rejects.Scan(ctx, table.ScanOptions{Snapshot: snapshot})
	if err != nil {
		return p.Job.Blame("rejects", err)
	}
	for batch, err := range scan.Batches(ctx) {
		if err != nil {
			return p.Job.Blame("rejects", err)
		}
		fields, err := schema.FromArrow(batch.Schema().Fields())
		if err != nil {
			return p.Job.Blame("rejects", failure.Permanent(err))
		}
		rows := int(batch.NumRows())
		columns := source.Project(fields, column.FromRecord(fields, batch), rows, RejectsColumns)
		for row := range rows {
			if err := visit(rejectAt(columns, row)); err != nil {
				return err
			}
		}
	}
	return nil
}

// rejectAt reads a row of RejectsColumns.
func rejectAt(columns []*column.Vector, row int) *rejectRow {
	text := func(v *column.Vector) string {
		if v.IsNull(row) {
			return ""
		}
		return string(v.BytesAt(row))
	}
	number := func(v *column.Vector) int64 {
		if v.IsNull(row) {
			return 0
		}
		return v.Ints[row]
	}
	at := columns[3].Children
	return &rejectRow{
		rejectedRecord: rejectedRecord{batch: number(columns[0]), Stored: source.Stored{
			Position: source.Position{
				Topic: text(at[0]), Partition: int32(number(at[1])), Offset: number(at[2]),
				File: text(at[3]), Line: number(at[4]),
			},
			Bytes: []byte(text(columns[4])),
		}},
		reason: text(columns[1]), detail: text(columns[2]), isKept: !columns[4].IsNull(row),
		at: time.UnixMicro(number(columns[5])), source: text(columns[6]), output: text(columns[7]),
	}
}

// whoRejected returns nil for either that the job no longer has. An early release had one of each, and named none.
func (p *Pipeline) whoRejected(last *Aligned, row *rejectRow) (s *Source, o *Output) {
	const firstID = 1
	for i, own := range p.Sources {
		if own.Name == row.source || row.source == "" && last.Sources[i].ID == firstID {
			s = own
		}
	}
	for i, own := range p.Outputs {
		if own.Name == row.output || row.output == "" && last.Outputs[i].ID == firstID {
			o = own
		}
	}
	return s, o
}

func (p *Pipeline) sortReject(found *Rejected, last *Aligned, reasons []operator.Reason, row *rejectRow) error {
	s, o := p.whoRejected(last, row)
	reason := operator.Reason(row.reason)
	switch {
	case !slices.Contains(reasons, reason) && reason != operator.Late:
	case s == nil || o == nil || !o.Reads(s):
		found.Strays++
	case row.batch < last.Outputs[o.Index].ReplaysFrom[row.reason] || row.batch > last.ID,
		row.at.Before(last.Sources[s.Index].FirstBatch.Truncate(time.Microsecond)):
		// It has been replayed, or the job has begun anew since.
	case reason == operator.Late:
		found.Outputs[o.Index].AddLate(progress.Rejected{
			Reason: row.reason, Detail: row.detail, Position: describePosition(row.Position), Source: s.Name,
			Output: o.Name,
		})
	case !row.isKept:
		found.NotKept++
	default:
		row.outputs = []int{o.Index}
		row.passesDedupe = strings.HasPrefix(row.detail, afterDedupe) || row.output == "" && reason == operator.Error
		found.records[s] = append(found.records[s], row.rejectedRecord)
		return p.checkReplayable(s, o, reason)
	}
	return nil
}

func (p *Pipeline) checkReplayable(s *Source, o *Output, reason operator.Reason) error {
	isOwn := func(scan *plan.Scan) bool { return scan.Source == s.Name }
	first := slices.IndexFunc(o.Plan.Scans, isOwn)
	switch {
	case s.Changes != nil && s.Changes.SequenceBy == "":
		return p.Job.Blame(s.Key+".changes", failure.Permanentf("the changes of %s have no sequence_by, so a "+
			"replayed one could undo a later one; send the rows again, or reset the output", s.Name))
	case reason != operator.Malformed && slices.ContainsFunc(o.Plan.Scans[first+1:], isOwn):
		return p.Job.Blame(o.QueryKey, failure.Permanentf("the output %s reads %s twice, so a record that failed in "+
			"one place has counted in the other; replay with --reason malformed, and backfill the rest", o.Name,
			s.Name))
	default:
		return nil
	}
}

// mergeOutputs sorts rejects, and makes one of those of a record, since outputs may share the steps that it enters.
func mergeOutputs(records []rejectedRecord) (merged []rejectedRecord) {
	slices.SortFunc(records, func(a, b rejectedRecord) int { return cmp.Or(a.compare(&b), a.outputs[0]-b.outputs[0]) })
	for _, record := range records {
		same := len(merged) - 1
		for same >= 0 && merged[same].compare(&record) == 0 && merged[same].passesDedupe != record.passesDedupe {
			same--
		}
		if same < 0 || merged[same].compare(&record) != 0 {
			merged = append(merged, record)
		} else if !slices.Contains(merged[same].outputs, record.outputs[0]) {
			merged[same].outputs = append(merged[same].outputs, record.outputs[0])
		}
	}
	return merged
}
