package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/report/failure"
)

// Status is where a job stands. Times are in UTC, and absent where there is none.
type Status struct {
	Name       string `json:"name"`
	Source     string `json:"source"`
	Sink       string `json:"sink"`
	Checkpoint string `json:"checkpoint"`
	// BatchID is -1 before the first batch.
	BatchID    int64           `json:"batchId"`
	Generation int64           `json:"generation"`
	LastBatch  string          `json:"lastBatch,omitempty"`
	Position   json.RawMessage `json:"position,omitempty"`
	// Lag is nil if the source cannot be asked.
	Lag *Lag `json:"lag,omitempty"`

	Watermark       string `json:"watermark,omitempty"`
	LatestEventTime string `json:"latestEventTime,omitempty"`
	// HeldBy is what keeps the watermark from moving: "backlog", "clock" or "input". HoldingPartition goes with the first.
	HeldBy           string      `json:"heldBy,omitempty"`
	HoldingPartition string      `json:"holdingPartition,omitempty"`
	NextWindowEnd    string      `json:"nextWindowEnd,omitempty"`
	Partitions       []Partition `json:"partitions,omitempty"`

	State []StateProgress `json:"state"`
	// Rows adds up the generation's batches.
	Rows          Rows       `json:"rows"`
	RecentBatches []Progress `json:"recentBatches"`
	// Problems are what stops the job, and Findings explain in words why the output is as it is.
	Problems []string `json:"problems"`
	Findings []string `json:"findings"`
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
	// query lacks its source and plan if the job cannot be planned.
	*query
	Status
	checkpoint *checkpoint.Checkpoint
	last       *decided
	now        time.Time
	// limit is what the watermark will be in the next batch, and why.
	limit bound
}

// Status reads the checkpoint, and asks the source and the sink. It writes nothing, and works whether
// or not the job runs. It fails only if the checkpoint cannot be read. log may be nil.
func (j *Job) Status(ctx context.Context, log *slog.Logger) (_ Status, err error) {
	settings := j.settings
	s := &inquiry{query: &query{job: settings}, now: time.Now()}
	if s.checkpoint, err = openCheckpoint(ctx, settings); err != nil {
		return Status{}, err
	}
	if s.last, err = latest(ctx, s.checkpoint); err != nil {
		return Status{}, err
	}
	if err := s.readCheckpoint(ctx); err != nil {
		return Status{}, err
	}
	if q, err := openQuery(ctx, settings, cmp.Or(log, slog.Default())); s.isSound(err) {
		s.query = q
		defer func() { q.source.Close() }()
		if s.isSound(s.checkFit(s.last)) {
			s.isSound(s.measureLag(ctx))
			s.isSound(s.inspectSink(ctx, s.checkpoint, s.last))
		}
	}
	s.Findings = s.explain()
	return s.Status, nil
}

func (s *inquiry) isSound(err error) bool {
	if err != nil {
		s.Problems = append(s.Problems, err.Error())
	}
	return err == nil
}

func optionalTime(micros int64) string {
	if micros == operator.Beginning || micros == operator.Never {
		return ""
	}
	return formatMicros(micros)
}

func (s *inquiry) readCheckpoint(ctx context.Context) error {
	j, last, c := s.job, s.last, &s.last.Clock
	s.Status = Status{
		Name: j.Name, Source: describeSource(j.Source), Sink: describeSink(j.Sink), Checkpoint: j.Checkpoint,
		BatchID: last.ID, Generation: last.Generation, LastBatch: last.Progress.Timestamp, Position: sparkOffset(last.End),
		Watermark: optionalTime(c.Watermark), LatestEventTime: optionalTime(c.Latest), NextWindowEnd: optionalTime(c.NextClose),
		State: append([]StateProgress{}, last.Progress.StateOperators...), Rows: last.Totals, RecentBatches: []Progress{}, Problems: []string{},
	}
	s.limit = c.next(j.Watermark, nil, s.now, false)
	switch {
	case j.Watermark == nil || !last.exists():
	case s.limit.partition != "":
		s.HeldBy, s.HoldingPartition = "backlog", s.limit.partition
	case s.limit.byClock:
		s.HeldBy = "clock"
	default:
		s.HeldBy = "input"
	}
	reports, err := s.checkpoint.Reports(ctx)
	if err != nil {
		return err
	}
	for _, content := range reports {
		var r report
		if err := json.Unmarshal(content, &r); err != nil {
			return failure.Permanent(err)
		}
		if r.Progress.ID == last.QueryID && r.Progress.Sources != nil {
			s.RecentBatches = append(s.RecentBatches, r.Progress)
		}
	}
	failed, err := s.checkpoint.LastFailure(ctx)
	if failed != nil && (len(s.RecentBatches) == 0 || formatTime(failed.Time) >= s.RecentBatches[len(s.RecentBatches)-1].finishedAt()) {
		s.Problems = append(s.Problems, fmt.Sprintf("The newest run failed at %s, and has committed nothing since: %s", formatTime(failed.Time), failed.Message))
	}
	return err
}

func (s *inquiry) measureLag(ctx context.Context) error {
	if !canReplay(s.job.Source) {
		return nil
	}
	isKafka := s.job.Source.Type == "kafka"
	input, err := s.peek(ctx, withBatchLimits(s.job.Source, 0, 1), s.checkpoint, s.last, isKafka)
	if err != nil {
		return err
	}
	defer release(input)
	if !isKafka {
		if s.Lag = (&Lag{Files: input.Backlog, Bytes: input.Work + input.WorkAfter}); !input.Empty {
			s.Lag.Files++
		}
		return nil
	}
	s.Lag = &Lag{Records: input.Work}
	positions, ends := offsetsOf(s.last.End), offsetsOf(input.End)
	for _, name := range slices.SortedFunc(maps.Keys(positions), comparePartitions) {
		p := Partition{Name: name, Offset: positions[name], Lag: max(ends[name]-positions[name], 0)}
		if latest, known := s.last.Clock.Partitions[name]; known {
			p.LatestEventTime = formatMicros(latest)
		}
		s.Partitions = append(s.Partitions, p)
	}
	return nil
}

// offsetsOf returns a Kafka position by the partitions' names.
func offsetsOf(position json.RawMessage) map[string]int64 {
	var topics map[string]map[string]int64
	_ = json.Unmarshal(sparkOffset(position), &topics) // A new job has none.
	offsets := map[string]int64{}
	for topic, partitions := range topics {
		for id, offset := range partitions {
			offsets[topic+"-"+id] = offset
		}
	}
	return offsets
}

// comparePartitions puts orders-2 before orders-10.
func comparePartitions(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
