package admin

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/column"
)

// Skew is how far a source's events are out of order. Package stream describes its fields.
type Skew struct {
	Events                 int64
	Partitions             []PartitionSkew
	Delays                 []DelayCost
	DelayMs, RecommendedMs int64
	DropsLateRows          bool
}

// PartitionSkew is one partition's disorder. Files count as one partition without a name.
type PartitionSkew struct {
	Name            string `json:"name"`
	Events          int64  `json:"events"`
	LatestEventTime string `json:"latestEventTime"`
	MaxDisorderMs   int64  `json:"maxDisorderMs"`
	// Histogram[i] counts the events whose disorder Delays[i] covers, and the delay before it does not.
	Histogram []int64 `json:"histogram"`

	latest int64
}

// DelayCost is what one watermark delay would do.
type DelayCost struct {
	DelayMs int64 `json:"delayMs"`
	// Behind counts the events whose disorder is more than the delay. Dropped counts those whose
	// window would have closed, with a batch for each record; larger batches drop fewer.
	Behind  int64 `json:"behind"`
	Dropped int64 `json:"dropped"`
	// StateRows and StateBytes estimate the state, supposing that groups are spread evenly over time.
	StateRows  int64 `json:"stateRows"`
	StateBytes int64 `json:"stateBytes"`
}

const day = 24 * time.Hour

var roundDelays = []time.Duration{
	0, time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour,
	day, 2 * day, 7 * day, 14 * day, 31 * day, 92 * day, 366 * day, 36500 * day,
}

// survey is a Skew being measured.
type survey struct {
	*pipeline.Pipeline
	source *pipeline.Source
	// outputs are those that read the source.
	outputs []*pipeline.Output
	// delays are in microseconds. lateUpTo[i] counts the events that are late with delays[i], and with no longer one.
	delays, lateUpTo []int64
	partitions       map[string]*PartitionSkew
	current          *PartitionSkew
	times            operator.EventTimes
}

// MeasureSkew reads about so many records, from a source's oldest, and measures their disorder.
// name may be empty if one source alone has a watermark. It writes nothing. log may be nil.
func MeasureSkew(ctx context.Context, j *job.Job, name string, records int, log *slog.Logger) (Skew, error) {
	index, err := chooseTimedSource(j, name)
	if err != nil {
		return Skew{}, err
	}
	p, err := pipeline.Open(ctx, j, log)
	if err != nil {
		return Skew{}, err
	}
	defer p.Close()
	s := &survey{Pipeline: p, source: p.Sources[index], partitions: map[string]*PartitionSkew{}}
	if !s.source.CanReplay() {
		return Skew{}, failure.Permanentf("a %s source has no past to measure", s.source.Type)
	}
	s.outputs = slices.DeleteFunc(slices.Clone(p.Outputs), func(o *pipeline.Output) bool { return !o.Reads(s.source) })
	s.delays = []int64{record.FloorToMillis(s.source.Watermark.Delay.Microseconds())}
	for _, delay := range roundDelays {
		s.delays = append(s.delays, delay.Microseconds())
	}
	slices.Sort(s.delays)
	s.delays = slices.Compact(s.delays)
	s.lateUpTo = make([]int64, len(s.delays))
	engine, err := s.measure(ctx, records)
	if err != nil {
		return Skew{}, err
	}
	return s.report(engine), nil
}

func chooseTimedSource(j *job.Job, name string) (int, error) {
	var all, timed []string
	for _, s := range j.Sources {
		all = append(all, s.Name)
		if s.Watermark != nil && (name == "" || name == s.Name) {
			timed = append(timed, s.Name)
		}
	}
	switch {
	case name != "" && !slices.Contains(all, name):
		return 0, failure.Permanentf("the job has no source named %s%s", name, suggest.Hint(name, all))
	case len(timed) == 0:
		return 0, failure.Permanentf("the job names no event time; add a watermark to the source, " +
			"with its column and any delay, and measure again")
	case len(timed) > 1:
		return 0, failure.Permanentf("several sources have a watermark; choose one with --source: %s",
			strings.Join(timed, ", "))
	}
	return slices.Index(all, timed[0]), nil
}

// measure returns an engine with the state of the outputs, had nothing been freed.
func (s *survey) measure(ctx context.Context, records int) (*pipeline.Engine, error) {
	clock := *s.outputs[0]
	clock.Sources, clock.Plan = []*pipeline.Source{s.source}, clock.Plan.UpToWatermark(s.source.Name)
	if len(s.outputs) > 1 || clock.Plan == nil {
		var mistakes []error
		clock.Plan, mistakes = s.Catalog.UpToWatermark(s.source.Name)
		if clock.Plan == nil {
			return nil, job.Combine(mistakes)
		}
	}
	takers := slices.Repeat([]pipeline.RowTaker{pipeline.DiscardRows}, 1+len(s.outputs))
	takers[0] = s.observe
	options := pipeline.EngineOptions{
		Outputs: append([]*pipeline.Output{&clock}, s.outputs...), Workers: 1, Replay: &pipeline.AllOfTime,
	}
	engine, err := s.BeginReplay(ctx, options, state.Beginning, takers...)
	if err != nil {
		return nil, err
	}
	tally := engine.NewTally()
	if err := feedSample(ctx, engine, s.source, fromEarliest, records, tally, s.enter); err != nil {
		return nil, err
	}
	s.times = tally.Nodes[engine.Watermarks(0, nil)[0].Index].Times
	if s.times.Count == 0 {
		return nil, cmp.Or(tally.CheckFirstBatch(0), tally.CheckRatios(0),
			failure.Permanentf("%s holds no event to measure", s.source.Describe()))
	}
	return engine, nil
}

func (s *survey) enter(block *source.Block) {
	s.current = s.partitions[block.Partition]
	if s.current == nil {
		s.current = &PartitionSkew{
			Name: block.Partition, Histogram: make([]int64, len(s.delays)), latest: state.Beginning,
		}
	}
}

// lateFrom returns the least watermark at which an event is late for any output.
func (s *survey) lateFrom(t int64) int64 {
	least := state.Never
	for _, o := range s.outputs {
		if o.Plan.ClosesState() {
			least = min(least, o.Plan.LateFrom(t))
		}
	}
	return least
}

func (s *survey) observe(columns []*column.Vector, rows int) error {
	p := s.current
	s.partitions[p.Name], p.Events = p, p.Events+int64(rows)
	for _, t := range columns[0].Ints[:rows] {
		p.latest = max(p.latest, t)
		if p.latest == t {
			p.Histogram[0]++
			continue
		}
		covering, _ := slices.BinarySearch(s.delays, p.latest-t)
		p.Histogram[min(covering, len(s.delays)-1)]++
		p.MaxDisorderMs = max(p.MaxDisorderMs, (p.latest-t+999)/1000)
		if late := s.lateFrom(t); late <= p.latest {
			safe, _ := slices.BinarySearch(s.delays, p.latest-late+1)
			s.lateUpTo[safe-1]++
		}
	}
	return nil
}

func (s *survey) report(engine *pipeline.Engine) Skew {
	skew := Skew{
		Events: s.times.Count, DelayMs: s.source.Watermark.Delay.Milliseconds(),
		DropsLateRows: slices.ContainsFunc(s.outputs, func(o *pipeline.Output) bool { return o.Plan.ClosesState() }),
	}
	behind := skew.Events
	for i, delay := range s.delays {
		for _, p := range s.partitions {
			behind -= p.Histogram[i]
		}
		cost := DelayCost{DelayMs: delay / 1000, Behind: behind}
		for _, n := range s.lateUpTo[i:] {
			cost.Dropped += n
		}
		cost.StateRows, cost.StateBytes = s.stateHeld(engine, delay)
		skew.Delays = append(skew.Delays, cost)
	}
	enough := slices.IndexFunc(skew.Delays, func(c DelayCost) bool {
		isRound := slices.Contains(roundDelays, time.Duration(c.DelayMs)*time.Millisecond)
		return c.Behind == 0 && c.Dropped == 0 && isRound
	})
	if enough < 0 {
		enough = len(skew.Delays) - 1
	}
	skew.RecommendedMs = skew.Delays[enough].DelayMs
	own := slices.IndexFunc(skew.Delays, func(c DelayCost) bool { return c.DelayMs == skew.DelayMs })
	shown := max(min(enough+2, len(s.delays)), own+1)
	skew.Delays = skew.Delays[:shown]
	for _, name := range slices.SortedFunc(maps.Keys(s.partitions), comparePartitions) {
		p := *s.partitions[name]
		p.LatestEventTime = progress.FormatMicros(p.latest)
		p.Histogram = p.Histogram[:shown]
		skew.Partitions = append(skew.Partitions, p)
	}
	return skew
}

// stateHeld scales each state by the share of the sample's time that is open at once.
func (s *survey) stateHeld(engine *pipeline.Engine, delay int64) (rows, bytes int64) {
	for _, node := range engine.Graph().Stateful() {
		held := node.Plan.HeldFor(node.Original, s.times.Latest)
		share := 1.0
		if held != plan.Forever {
			open := float64(delay) + float64(held)
			if node.Kind() == plan.KindDedupe {
				open = float64(2 * delay)
			}
			share = min(open/float64(max(s.times.Latest-s.times.Earliest+1, held)), 1)
		}
		for _, table := range engine.Tables(node) {
			if table.IsDetail {
				continue
			}
			counts := table.Count(state.Beginning)
			rows += int64(math.Ceil(share * float64(counts.Held)))
			bytes += int64(share * float64(counts.Bytes))
		}
	}
	return rows, bytes
}
