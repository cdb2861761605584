// Package handover runs a job on Spark, and moves it between the engines.
//
// A job changes engines by one empty batch, which starts a generation and moves the sink's mark.
// Both engines write only from the mark before, so that batch shuts the old one out, and a crash
// around it is recovered as any other. The new engine reads the open groups' records again, all
// in its first batch so that none is late, and withholds the groups that were closed.
package handover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spark"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/sinks"
)

// sparkAt returns Spark's generation if the sink's mark shows that Spark is its writer, and otherwise nil.
func sparkAt(last *record.Decided, mark sinks.Mark) *record.SparkGeneration {
	g := last.Spark
	if !last.Exists() {
		g = &record.SparkGeneration{Handover: spark.Handover{FirstMark: spark.ClaimedFirstMark}}
	}
	if !g.Owns(mark) {
		return nil
	}
	return g
}

// closedBy returns the watermark up to which groups are closed and in the sink.
func closedBy(r *record.Record) int64 {
	if r.Closed != nil {
		return max(*r.Closed, r.Outputs[0].Clock.Watermark)
	}
	return r.Outputs[0].Clock.Watermark
}

// checkMovable fails unless a job that has read input can go on in the other engine.
func checkMovable(p *pipeline.Pipeline) error {
	o := p.Outputs[0]
	switch {
	case p.Sources[0].Type != "kafka":
		return fmt.Errorf("only a kafka source can be, and this is a %s source", p.Sources[0].Type)
	case o.Mode == spec.Update && o.Plan.Aggregate != nil && o.Sink.Key != nil && len(o.Sink.Key) == 0:
		return errors.New("with key: [], the rebuilt groups would be written a second time")
	}
	if _, _, err := o.Plan.OverlapColumn(); err != nil {
		return err
	}
	return o.Plan.CheckRebuild()
}

// handover moves a job between the engines.
type handover struct {
	*publish.Publisher
	target *publish.Target
	source *pipeline.Source
	plan   *plan.Plan
	last   *pipeline.Aligned
	// found is the sink's mark, and spark is set if that is Spark's.
	found sinks.Mark
	spark *record.SparkGeneration
}

func newHandover(p *publish.Publisher) *handover {
	return &handover{Publisher: p, target: p.Targets[0], source: p.Pipeline.Sources[0], plan: p.Targets[0].Output.Plan}
}

// look reads the checkpoint and then the sink.
func (h *handover) look(ctx context.Context) (err error) {
	if h.last, err = pipeline.Latest(ctx, h.Pipeline.Job, h.Checkpoint); err != nil {
		return err
	}
	if err := h.Pipeline.CheckFit(h.last, false); err != nil {
		return err
	}
	commit, err := record.ReportOf(ctx, h.Checkpoint, &h.last.Decided)
	h.target.Receipt = publish.ReceiptOf(&h.last.Outputs[0], commit)
	if err == nil {
		h.found, _, err = h.target.Sink.Inspect(ctx, h.target.Receipt)
	}
	h.target.Mark, h.spark = h.found, sparkAt(&h.last.Decided, h.found)
	return h.Pipeline.BlameSink(h.target.Output, err)
}

// settle finishes the last batch, unless Spark has written past it. It needs the lease.
func (h *handover) settle(ctx context.Context) error {
	if err := h.look(ctx); err != nil {
		return err
	}
	delivery := &h.last.Outputs[0].Delivery
	isPending := delivery.Staged != nil && h.found == delivery.Previous
	if h.spark != nil && !isPending && h.found != delivery.Final() {
		return nil
	}
	if h.last.IsAdded[0] {
		if err := h.CheckUnclaimed(ctx, h.target); err != nil {
			return err
		}
	}
	if err := h.Recover(ctx, h.last); err != nil {
		return h.staleIfOvertaken(ctx, err)
	}
	return h.look(ctx)
}

// staleIfOvertaken turns a publish that lost to one of Spark's into a reason to begin again.
func (h *handover) staleIfOvertaken(ctx context.Context, err error) error {
	before := h.found
	if errors.Is(err, sinks.ErrFenced) && h.look(ctx) == nil && h.spark != nil && h.found != before {
		return publish.ErrStale
	}
	return err
}

// newRecord returns one with no state, at the given position.
func (h *handover) newRecord(generation int64, position json.RawMessage) record.Record {
	s, old := h.last.Sources[0], h.last.Outputs[0]
	o := record.NewOutput(old.ID, generation)
	o.Name, o.Place, o.Lineage, o.IsFresh = old.Name, old.Place, old.Lineage, false
	states, _ := h.Pipeline.States(h.target.Output, h.last)
	for _, node := range h.plan.Stateful {
		o.Steps = append(o.Steps, record.Step{ID: node.Kind(), StateSchema: states[node].Schema})
	}
	return record.Record{
		Sources: []record.Source{{ID: s.ID, Name: s.Name, Place: s.Place, End: position}}, Outputs: []record.Output{o},
	}
}

// begin returns the batch that starts the next generation. If it isFresh, nothing was read, and it fits any job.
func (h *handover) begin(position json.RawMessage, closed int64, isFresh bool) *publish.Batch {
	id, generation := h.last.ID+1, h.last.Outputs[0].Generation
	if h.found != (sinks.Mark{}) {
		id, generation = max(id, h.found.Batch+1), max(generation, h.found.Generation)+1
	}
	b := h.NewBatch(id, h.newRecord(generation, position), time.Now())
	b.QueryID = uuid.NewString()
	b.Reread = record.Reread{From: position}
	b.Closed = &closed
	b.Reset, b.Outputs[0].IsFresh = isFresh, isFresh
	b.Progress = progress.Progress{
		ID: b.QueryID, Name: h.Pipeline.Job.Name, BatchID: b.ID, Timestamp: progress.FormatTime(b.Started),
		Sources: []progress.SourceProgress{
			{Description: h.source.Describe(), EndOffset: progress.SparkOffset(position)},
		},
	}
	return b
}

// resolve checks that the source still holds all from a position on,
// and returns it with every partition that there is now.
func (h *handover) resolve(ctx context.Context, from pipeline.Position, engine string) (json.RawMessage, error) {
	own := *h.source
	own.Input = nil
	settings := own.Source.Source
	settings.OnDataLoss = ""
	input, err := h.Pipeline.Peek(ctx, &own, settings, from, source.Start{Wanted: h.plan.Scans[0].Fields})
	if own.Input != nil {
		defer own.Input.Close()
	}
	if failure.IsPermanent(err) && from.End != nil {
		return nil, failure.Permanentf("the job cannot be handed to %s, "+
			"which must read the records of its open groups "+
			"again; leave it where it is until they have closed. The source says: %w", engine, err)
	} else if err != nil {
		return nil, err
	}
	pipeline.Release(input)
	return input.Start, nil
}

// rereadFrom returns where Spark must begin, for a job that has run on our engine.
func (h *handover) rereadFrom() (json.RawMessage, error) {
	from, err := h.last.Sources[0].End, checkMovable(h.Pipeline)
	if err == nil && h.plan.Aggregate != nil {
		from = h.last.Reread.From
	}
	switch {
	case err != nil:
	case h.plan.Aggregate != nil && from == nil:
		err = errors.New("its checkpoint does not say where its open groups begin")
	case len(h.last.Outputs[0].CatchUp) > 0:
		err = errors.New("its output is still reading its input again")
	default:
		return from, nil
	}
	return nil, failure.Permanentf("the job has run on ingest's own engine, and cannot be handed to Spark: %w. "+
		"Leave it where it is, or start it anew with ingest reset and then run it on Spark", err)
}

// withholdsOpenWindows reports whether windows that the output has only a part of can still take records.
func (h *handover) withholdsOpenWindows() bool {
	entry := &h.last.Outputs[0]
	if entry.Horizon == nil {
		return false
	}
	for _, withheld := range h.plan.Withholding(plan.NoTime, *entry.Horizon) {
		if max(withheld.EndsBy, withheld.StartsBy) > entry.Clock.Watermark {
			return true
		}
	}
	return false
}

// planToSpark returns the batch that hands the job to Spark.
func (h *handover) planToSpark(ctx context.Context) (b *publish.Batch, err error) {
	last, isKafka := &h.last.Sources[0], h.source.Type == "kafka"
	from := pipeline.Position{End: last.End, Start: last.Start}
	isAtStart := last.End == nil && cmp.Or(last.Start, pipeline.Earliest) == pipeline.Earliest
	isFresh := h.last.Outputs[0].IsFresh && (isKafka || isAtStart)
	if h.withholdsOpenWindows() && h.target.Mode == sinks.Upsert {
		return nil, failure.Permanentf("the job cannot be handed to Spark, which would replace kept rows with " +
			"partial ones: its output began in mid-stream. Leave it where it is until the windows of then have closed")
	}
	if !isFresh {
		if from.End, err = h.rereadFrom(); err != nil {
			return nil, err
		}
	}
	var position json.RawMessage
	if isKafka {
		if position, err = h.resolve(ctx, from, "Spark"); err != nil {
			return nil, err
		}
	}
	closed := closedBy(&h.last.Record)
	b = h.begin(position, closed, isFresh)
	b.Spark = &record.SparkGeneration{Attempt: b.Attempt, Delay: h.delay(), Handover: spark.Handover{
		Generation: b.Generation, FirstMark: b.ID + 1, Offsets: string(progress.SparkOffset(position)),
		Rebuild: !isFresh && h.plan.Aggregate != nil,
	}}
	if openFrom := h.plan.OpenFrom(closed); openFrom != state.Beginning {
		b.Spark.OpenFrom = &openFrom
	}
	return b, nil
}

func (h *handover) delay() int64 {
	if h.source.Watermark == nil {
		return 0
	}
	return h.source.Watermark.Delay.Microseconds()
}

// toSpark takes the job over, and leaves Spark as the sink's writer.
func (h *handover) toSpark(ctx context.Context) error {
	if err := h.TakeOver(ctx); err != nil {
		return err
	}
	// The run that was taken over may land one more batch.
	for {
		err := publish.UnlessTakenOver(ctx, h.Lease, h.tryToSpark(ctx))
		if !errors.Is(err, publish.ErrStale) && !errors.Is(err, checkpoint.ErrDecided) {
			return err
		}
	}
}

func (h *handover) tryToSpark(ctx context.Context) error {
	if !isPlain(h.Pipeline) {
		return h.pipelineToSpark(ctx)
	}
	if err := h.settle(ctx); err != nil {
		return err
	}
	if h.spark == nil {
		b, err := h.planToSpark(ctx)
		if err == nil {
			err = h.Conclude(ctx, b)
		}
		if err != nil {
			return err
		}
		h.last, h.spark = pipeline.Align(h.Pipeline.Job, &b.Decided), b.Spark
		h.Pipeline.Log.Info("handed the job to Spark", "batch", b.ID, "reads_from", b.Spark.Offsets)
	}
	saved, err := h.sparkCheckpoint(ctx)
	if err != nil {
		return err
	}
	return saved.Admit(ctx, h.spark.Handover)
}

func (h *handover) sparkCheckpoint(ctx context.Context) (spark.Checkpoint, error) {
	store, err := storage.Open(ctx, pipeline.CheckpointLocation(h.Pipeline.Job))
	return spark.CheckpointIn(store, h.spark.Generation), err
}
