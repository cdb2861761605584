package pipeline

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func field(name string, kind schema.Kind) schema.Field {
	return schema.Field{Name: name, Type: schema.Of(kind)}
}

// RejectsColumns are those of the rejects table, a stored format.
var RejectsColumns = []schema.Field{
	field("batch_id", schema.Long),
	field("reason", schema.String),
	field("detail", schema.String),
	{Name: "position", Type: schema.StructOf(
		field("topic", schema.String), field("partition", schema.Int), field("offset", schema.Long),
		field("file", schema.String), field("line", schema.Long))},
	field("record", schema.Binary),
	field("rejected_at", schema.Timestamp),
	field("source", schema.String),
	field("output", schema.String),
}

func detailOf(j *job.Job, detail string) string {
	const longest = 2000
	detail = j.Redact(detail)
	if len(detail) > longest {
		detail = detail[:longest] + "…"
	}
	return strings.ToValidUTF8(detail, "\uFFFD")
}

// RejectWriter turns a batch's rejected records into rows, one for each record and output.
type RejectWriter struct {
	job     *job.Job
	batch   int64
	at      int64
	write   RowTaker
	writing *semaphore.Weighted
	columns []*column.Vector
}

// NewRejectWriter returns the writer for a batch. Flush it after the last block.
func NewRejectWriter(j *job.Job, batch int64, at time.Time, write RowTaker) *RejectWriter {
	return &RejectWriter{
		job: j, batch: batch, at: at.UnixMicro(), write: write, writing: semaphore.NewWeighted(1),
		columns: column.NewAll(RejectsColumns),
	}
}

// add takes the rejects of a feeder's last block. A nil writer discards them.
func (w *RejectWriter) add(ctx context.Context, f *Feeder, reader recorder) error {
	const flushBytes = 1 << 20
	if w == nil || len(f.rejects) == 0 {
		return nil
	}
	if err := w.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.writing.Release(1)
	batch, reason, detail, position := w.columns[0], w.columns[1], w.columns[2], w.columns[3]
	record, at, source, output := w.columns[4], w.columns[5], w.columns[6], w.columns[7]
	for _, reject := range f.rejects {
		place, content := reader.Record(reject.Record)
		batch.AppendInt(w.batch)
		reason.AppendString(string(reject.Reason))
		detail.AppendString(detailOf(w.job, reject.Detail))
		appendPosition(position, place)
		if w.job.Rejects.KeepRecord {
			record.AppendBytes(content)
		} else {
			record.AppendNull()
		}
		at.AppendInt(w.at)
		source.AppendString(f.source.Name)
		output.AppendString(f.engine.Outputs[reject.output].Name)
		if column.SizeOf(w.columns) < flushBytes {
			continue
		}
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func appendPosition(v *column.Vector, p source.Position) {
	topic := v.Children[0]
	partition := v.Children[1]
	offset := v.Children[2]
	file := v.Children[3]
	line := v.Children[4]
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

// Flush writes the rows that wait.
func (w *RejectWriter) Flush() error {
	rows := w.columns[0].Len
	if rows == 0 {
		return nil
	}
	defer column.ResetAll(w.columns)
	return w.job.Blame("rejects", w.write(w.columns, rows))
}
