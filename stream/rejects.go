package stream

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func field(name string, kind schema.Kind) schema.Field {
	return schema.Field{Name: name, Type: schema.Of(kind)}
}

// rejectsColumns is a stored format.
var rejectsColumns = []schema.Field{
	field("batch_id", schema.Long),
	field("reason", schema.String),
	field("detail", schema.String),
	{Name: "position", Type: schema.StructOf(
		field("topic", schema.String), field("partition", schema.Int), field("offset", schema.Long),
		field("file", schema.String), field("line", schema.Long))},
	field("record", schema.Binary),
	field("rejected_at", schema.Timestamp),
}

var rejectsSchema = schema.ToArrow(rejectsColumns)

// rejectsOf lists a block's rejected records in order.
func rejectsOf(block *source.Block, outcome *operator.Outcome) []operator.Reject {
	rejects := outcome.Rejects
	for _, malformed := range block.Malformed {
		rejects = append(rejects, operator.Reject{Record: malformed.Record, Reason: operator.Malformed, Detail: malformed.Detail})
	}
	slices.SortFunc(rejects, func(a, b operator.Reject) int { return cmp.Compare(a.Record, b.Record) })
	return rejects
}

func detailOf(j *job.Job, reject operator.Reject) string {
	const longest = 2000
	detail := j.Redact(reject.Detail)
	if len(detail) > longest {
		detail = detail[:longest] + "…"
	}
	return strings.ToValidUTF8(detail, "\uFFFD")
}

// rejectWriter turns a batch's rejected records into rows. A nil one discards them.
type rejectWriter struct {
	job     *job.Job
	batch   int64
	at      int64
	to      *staging
	writing lock
	columns []*column.Vector
}

func newRejectWriter(j *job.Job, batch int64, at time.Time, to *staging) *rejectWriter {
	return &rejectWriter{job: j, batch: batch, at: at.UnixMicro(), to: to, writing: newLock(), columns: column.NewAll(rejectsColumns)}
}

func (w *rejectWriter) add(ctx context.Context, reader source.Reader, rejects []operator.Reject) error {
	const flushBytes = 1 << 20
	if w == nil {
		return nil
	}
	if err := w.writing.acquire(ctx); err != nil {
		return err
	}
	defer w.writing.release()
	batch, reason, detail, position, record, at := w.columns[0], w.columns[1], w.columns[2], w.columns[3], w.columns[4], w.columns[5]
	for _, reject := range rejects {
		place, content := reader.Record(reject.Record)
		batch.AppendInt(w.batch)
		reason.AppendString(string(reject.Reason))
		detail.AppendString(detailOf(w.job, reject))
		appendPosition(position, place)
		if w.job.Rejects.KeepRecord {
			record.AppendBytes(content)
		} else {
			record.AppendNull()
		}
		at.AppendInt(w.at)
	}
	if column.SizeOf(w.columns) < flushBytes {
		return nil
	}
	return w.flush(ctx)
}

func appendPosition(v *column.Vector, p source.Position) {
	topic, partition, offset, file, line := v.Children[0], v.Children[1], v.Children[2], v.Children[3], v.Children[4]
	if p.Topic != "" {
		topic.AppendString(p.Topic)
		partition.AppendInt(int64(p.Partition))
		offset.AppendInt(p.Offset)
	}
	if p.File != "" {
		file.AppendString(strings.ToValidUTF8(p.File, "\uFFFD"))
	}
	if p.Line > 0 {
		line.AppendInt(p.Line)
	} else if p.Topic == "" {
		offset.AppendInt(p.Offset)
	}
	v.CloseStruct()
	for _, child := range v.Children {
		child.AppendNulls(v.Len - child.Len)
	}
}

func (w *rejectWriter) flush(ctx context.Context) error {
	rows := w.columns[0].Len
	if rows == 0 {
		return nil
	}
	defer column.ResetAll(w.columns)
	return w.job.Blame("rejects", w.to.write(ctx, w.columns, rows))
}
