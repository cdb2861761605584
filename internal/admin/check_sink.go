package admin

import (
	"context"
	"errors"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spark/handover"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/table"
)

// checkKeys is all that can be known of the sinks without them.
func (c *checking) checkKeys() {
	for _, o := range c.planned() {
		_, err := o.Key()
		if c.passes(o.KeyOf("sink"), err) {
			c.review.Outputs[o.Index].Sink = o.Describe() + ": " + o.DescribeMode()
		}
	}
}

func (c *checking) checkSinks(ctx context.Context) {
	for _, o := range c.Outputs {
		key := o.KeyOf("sink")
		switch {
		case c.checkpoint == nil || c.Job.HasMistakeIn(key) || o.Sink.Type == "":
		case o.Plan == nil:
			c.passes(key, c.reachSink(ctx, o))
		case c.passes(key, inspectSink(ctx, c.Pipeline, c.checkpoint, o, c.last)):
			c.review.Outputs[o.Index].Sink = o.Describe() + ": " + o.DescribeMode()
		}
	}
}

// reachSink connects and logs in, where the output's columns are not known.
func (c *checking) reachSink(ctx context.Context, o *pipeline.Output) error {
	if o.Sink.Type == "delta" {
		t, err := table.Open(ctx, storage.WithSettings(o.Sink.Path, o.Sink.S3), c.Log)
		if err == nil {
			_, err = t.Log().Refresh(ctx)
		}
		return err
	}
	loose := *o.Output
	s := &loose.Sink
	s.Key = []string{}
	s.MessageKey = nil
	s.MessageValue = nil
	s.MessageHeaders = ""
	s.MessageTimestamp = ""
	s.Format, s.SchemaRegistry, s.Message, s.PartitionBy = "", nil, "", nil
	err := inspectSink(ctx, c.Pipeline, c.checkpoint, &pipeline.Output{Output: &loose, Plan: &plan.Plan{}}, nil)
	if setting, ok := errors.AsType[*failure.SettingError](err); ok && setting.Key == "table" {
		return nil // A database's table may only be missing the columns.
	}
	return err
}

// inspectSink fails as a run would at its start. Without last, it leaves out the marks.
func inspectSink(
	ctx context.Context, p *pipeline.Pipeline, c *checkpoint.Checkpoint, o *pipeline.Output, last *pipeline.Aligned,
) error {
	target, err := publish.OpenTarget(ctx, p, c, o, false)
	if err != nil {
		return err
	}
	defer target.Sink.Close(ctx)
	if last == nil {
		return nil
	}
	publisher := &publish.Publisher{Pipeline: p, Checkpoint: c}
	commit, err := record.ReportOf(ctx, c, &last.Decided)
	switch {
	case err != nil:
	case last.IsAdded[o.Index]:
		err = publisher.CheckUnclaimed(ctx, target)
	default:
		err = publisher.CheckMarks(ctx, target, &last.Outputs[o.Index], commit)
	}
	if err == nil || handover.IsWrittenBySpark(ctx, target, &last.Decided) {
		return nil
	}
	// A running job moves its mark, but only after the checkpoint.
	if newest, readErr := record.Latest(ctx, c); readErr == nil && !newest.Is(&last.Decided) {
		return nil
	}
	return err
}
