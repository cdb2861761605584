package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spec"
)

// Status is where a job stands. Package stream describes its fields.
type Status struct {
	Name, Checkpoint    string
	Rejects             string
	BatchID, Generation int64
	LastBatch           string
	Sources             []SourceStatus
	Outputs             []OutputStatus
	Steps               []progress.Step
	State               []progress.StateProgress
	Rows                progress.Rows
	RecentBatches       []progress.Progress
	Problems, Findings  []string
}

// SourceStatus is how far one source has been read.
type SourceStatus struct {
	Name, Source string
	Position     json.RawMessage
	Lag          *Lag
	Partitions   []Partition
	WaitsFor     string

	NullColumns, NewFields, ChangedFiles []string
}

// OutputStatus is where one output stands.
type OutputStatus struct {
	Name, Sink string
	Generation int64
	Rows       progress.Rows

	Watermark, LatestEventTime, NextWindowEnd string
	HeldBy, HoldingSource, HoldingPartition   string
	WithheldUpTo                              string
	IsCatchingUp                              bool
}

// Lag is the input that waits: records for Kafka, and otherwise files and their bytes.
type Lag struct {
	Records int64 `json:"records"`
	Files   int64 `json:"files"`
	Bytes   int64 `json:"bytes"`
}

// Partition is where one Kafka partition stands.
type Partition struct {
	Name            string `json:"name"`
	Offset          int64  `json:"offset"`
	Lag             int64  `json:"lag"`
	LatestEventTime string `json:"latestEventTime,omitempty"`
}

// inquiry is a status being put together.
type inquiry struct {
	Status
	job        *job.Job
	checkpoint *checkpoint.Checkpoint
	last       *pipeline.Aligned
	now        time.Time
	isRunning  bool
	// isPending says that the last batch has no commit.
	isPending bool
	// holders follows the outputs.
	holders []holder
}

// holder is the source or view whose watermark will be an output's in the next batch. It is zero if there is none.
type holder struct {
	record.Bound
	name     string
	settings *spec.Watermark
	clock    record.InputClock
}

// StatusOf reads the checkpoint, and asks the sources and the sinks. It writes nothing, and works whether
// or not the job runs. It fails only if the checkpoint cannot be read. log may be nil.
// isRunning says that the caller itself runs the job, and so knows how that goes.
func StatusOf(ctx context.Context, j *job.Job, log *slog.Logger, isRunning bool) (_ Status, err error) {
	s := &inquiry{job: j, now: time.Now(), isRunning: isRunning}
	if s.checkpoint, err = pipeline.OpenCheckpoint(ctx, j); err != nil {
		return Status{}, err
	}
	if s.last, err = pipeline.Latest(ctx, j, s.checkpoint); err != nil {
		return Status{}, err
	}
	s.readRecord()
	if err := s.readReports(ctx); err != nil {
		return Status{}, err
	}
	p, err := pipeline.Open(ctx, j, log)
	if s.isSound(err) {
		defer p.Close()
		s.ask(ctx, p)
	}
	s.Findings = s.explain()
	return s.Status, nil
}

func (s *inquiry) isSound(err error) bool {
	if err != nil {
		s.Problems = append(s.Problems, s.job.Redact(err.Error()))
	}
	return err == nil
}

func (s *inquiry) ask(ctx context.Context, p *pipeline.Pipeline) {
	if !s.isSound(p.CheckFit(s.last, false)) {
		return
	}
	s.Steps, _ = p.NewEngine(s.last, pipeline.EngineOptions{Outputs: p.Outputs, Workers: 1}).Describe()
	for _, source := range p.Sources {
		s.isSound(s.measureLag(ctx, p, source))
	}
	for _, o := range p.Outputs {
		s.isSound(inspectSink(ctx, p, s.checkpoint, o, s.last))
	}
}

func (s *inquiry) readRecord() {
	j, last := s.job, s.last
	s.Status = Status{
		Name: j.Name, Checkpoint: j.Checkpoint, Rejects: j.Rejects.Path, BatchID: last.ID, Generation: last.Generation,
		LastBatch: last.Progress.Timestamp, State: last.Progress.StateOperators, Rows: last.Totals,
	}
	for i, entry := range last.Sources {
		own := SourceStatus{
			Name: entry.Name, Source: pipeline.DescribeSource(j.Sources[i].Source),
			Position:    progress.SparkOffset(entry.End),
			NullColumns: entry.Shape.NullColumns(), NewFields: entry.Shape.New,
		}
		for _, reported := range last.Progress.Sources {
			if reported.Name == entry.Name {
				own.WaitsFor = reported.WaitsFor
			}
		}
		s.Sources = append(s.Sources, own)
	}
	for i := range last.Outputs {
		s.holders = append(s.holders, s.holderOf(&last.Outputs[i].Clock))
		s.Outputs = append(s.Outputs, s.outputStatus(i))
	}
}

func (s *inquiry) holderOf(clock *record.Clock) (least holder) {
	for _, input := range clock.Inputs {
		own, behind := holder{clock: input}, []string(nil)
		for i, entry := range s.last.Sources {
			if input.Key == record.SourceClock(entry.ID) {
				own.name, own.settings, behind = entry.Name, s.job.Sources[i].Watermark, entry.Behind
			}
		}
		for _, view := range s.job.Views {
			if input.Key == record.ViewClock(view.Name) {
				own.name, own.settings = view.Name, view.Watermark
			}
		}
		if own.settings == nil {
			continue
		}
		own.Bound = input.Next(own.settings, behind, s.now, false)
		if least.settings == nil || own.Watermark < least.Watermark {
			least = own
		}
	}
	return least
}

func (s *inquiry) outputStatus(index int) OutputStatus {
	entry, h := &s.last.Outputs[index], s.holders[index]
	own := OutputStatus{
		Name: entry.Name, Sink: pipeline.DescribeSink(s.job.Outputs[index].Sink), Generation: entry.Generation,
		Rows: entry.Totals, IsCatchingUp: len(entry.CatchUp) > 0, HoldingSource: h.name, HoldingPartition: h.Partition,
		Watermark:     progress.FormatMicros(entry.Clock.Watermark),
		NextWindowEnd: progress.FormatMicros(entry.Clock.NextClose),
	}
	for _, input := range entry.Clock.Inputs {
		own.LatestEventTime = max(own.LatestEventTime, progress.FormatMicros(input.Latest))
	}
	if entry.Horizon != nil {
		own.WithheldUpTo = progress.FormatMicros(*entry.Horizon)
	}
	switch {
	case h.settings == nil:
	case h.Partition != "":
		own.HeldBy = "backlog"
	case h.ByClock:
		own.HeldBy = "clock"
	default:
		own.HeldBy = "input"
	}
	return own
}

func (s *inquiry) readReports(ctx context.Context) error {
	reports, err := record.Reports(ctx, s.checkpoint)
	if err != nil {
		return err
	}
	var finished string
	s.isPending = s.last.Exists()
	for _, report := range reports {
		s.isPending = s.isPending && report.Progress.BatchID < s.last.ID
		if p := report.Progress; p.ID == s.last.QueryID && p.Sources != nil {
			s.RecentBatches = append(s.RecentBatches, p)
			finished = progress.FinishedAt(p)
		}
	}
	if s.isRunning {
		return nil
	}
	failed, err := s.checkpoint.LastFailure(ctx)
	if failed != nil && progress.FormatTime(failed.Time) >= finished {
		s.Problems = append(s.Problems, fmt.Sprintf("The newest run failed at %s, and has committed nothing since: %s",
			progress.FormatTime(failed.Time), failed.Message))
	}
	return err
}

func (s *inquiry) measureLag(ctx context.Context, p *pipeline.Pipeline, from *pipeline.Source) error {
	if !from.CanReplay() {
		return nil
	}
	position, err := s.last.PositionOf(ctx, s.checkpoint, from)
	if err != nil {
		return err
	}
	own, isKafka := &s.Sources[from.Index], from.Type == "kafka"
	how := source.Start{Wanted: from.Wanted(p.Outputs), Unlimited: isKafka}
	input, err := p.Peek(ctx, from, withBatchLimits(from.Source.Source, 0, 1), position, how)
	if err != nil {
		return err
	}
	defer pipeline.Release(input)
	if isKafka {
		own.Lag, own.Partitions = &Lag{Records: input.Work}, s.partitionsOf(&s.last.Sources[from.Index], input.End)
		return nil
	}
	own.Lag = &Lag{Files: input.Backlog, Bytes: input.Work + input.WorkAfter}
	own.ChangedFiles = input.Changed
	if !input.Empty {
		own.Lag.Files++
	}
	return nil
}

func (s *inquiry) partitionsOf(entry *record.Source, end json.RawMessage) (partitions []Partition) {
	ends := parseOffsets(end)
	for topic, offsets := range parseOffsets(entry.End) {
		for id, offset := range offsets {
			p := Partition{Name: topic + "-" + id, Offset: offset, Lag: max(ends[topic][id]-offset, 0)}
			for _, o := range s.last.Outputs {
				if latest, known := o.Clock.Input(record.SourceClock(entry.ID)).Partitions[p.Name]; known {
					p.LatestEventTime = max(p.LatestEventTime, progress.FormatMicros(latest))
				}
			}
			partitions = append(partitions, p)
		}
	}
	slices.SortFunc(partitions, func(a, b Partition) int { return comparePartitions(a.Name, b.Name) })
	return partitions
}

// comparePartitions puts orders-2 before orders-10.
func comparePartitions(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
