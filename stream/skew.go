package stream

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
)

// Skew is how far a source's events are out of order. An event's disorder is how
// far its time is behind the latest that came before it in its partition.
type Skew struct {
	// Events counts the records that have a usable time and that the query's early conditions keep.
	Events     int64           `json:"events"`
	Partitions []PartitionSkew `json:"partitions"`
	// Delays are the delays worth weighing, ascending. The job's own is among them.
	Delays []DelayCost `json:"delays"`
	// DelayMs is the job's delay, and RecommendedMs the shortest round one that covers all of the disorder.
	DelayMs       int64 `json:"delayMs"`
	RecommendedMs int64 `json:"recommendedMs"`
	// DropsLateRows is false for a query that the watermark frees nothing of.
	DropsLateRows bool `json:"dropsLateRows"`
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
	time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 7 * day, 14 * day, 31 * day, 92 * day, 366 * day, 36500 * day,
}

// survey is a Skew being measured.
type survey struct {
	*query
	// delays are in microseconds. lateUpTo[i] counts the events that are late with delays[i], and not with a longer one.
	delays, lateUpTo []int64
	partitions       map[string]*PartitionSkew
	current          *PartitionSkew
	times            operator.EventTimes
}

// Skew reads about so many records, from the source's oldest, and measures their disorder. It writes nothing. log may be nil.
func (j *Job) Skew(ctx context.Context, records int, log *slog.Logger) (Skew, error) {
	if j.settings.Watermark == nil {
		return Skew{}, failure.Permanentf("the job names no event time; add a watermark with its column and any delay, and measure again")
	} else if !canReplay(j.settings.Source) {
		return Skew{}, failure.Permanentf("a %s source has no past to measure", j.settings.Source.Type)
	}
	q, err := openQuery(ctx, j.settings, cmp.Or(log, slog.Default()))
	if err != nil {
		return Skew{}, err
	}
	defer func() { q.source.Close() }()
	s := &survey{query: q, partitions: map[string]*PartitionSkew{}, delays: []int64{floorToMillis(q.job.Watermark.Delay.Microseconds())}}
	for _, delay := range roundDelays {
		s.delays = append(s.delays, delay.Microseconds())
	}
	slices.Sort(s.delays)
	s.delays = slices.Compact(s.delays)
	s.lateUpTo = make([]int64, len(s.delays))
	states, err := s.measure(ctx, records)
	if err != nil {
		return Skew{}, err
	}
	return s.report(states), nil
}

// measure returns the state of the job's query, had nothing been freed.
func (s *survey) measure(ctx context.Context, records int) ([]*operator.State, error) {
	timed := *s.query
	timed.plan = s.plan.UpToWatermark()
	clock, err := timed.beginReplay(ctx, 1, allOfTime, operator.Beginning, s.observe)
	if err != nil {
		return nil, err
	}
	whole, err := s.beginReplay(ctx, 1, allOfTime, operator.Beginning, func([]*column.Vector, int) error { return nil })
	if err != nil {
		return nil, err
	}
	var t tally
	err = s.eachSampledBlock(ctx, nil, fromEarliest(), records, func(sequence int64, block *source.Block, reader source.Reader) error {
		s.current = cmp.Or(s.partitions[block.Partition], &PartitionSkew{Name: block.Partition, Histogram: make([]int64, len(s.delays)), latest: operator.Beginning})
		if _, err := s.process(clock.Workers()[0], sequence, block, reader, &t); err != nil {
			return err
		}
		_, err := whole.Workers()[0].Process(sequence, block.Columns, block.Records)
		return s.job.Blame("", err)
	})
	if s.times = t.times; err == nil && t.times.Count == 0 {
		err = cmp.Or(t.checkRatios(s.job, true), failure.Permanentf("%s holds no event to measure", describeSource(s.job.Source)))
	}
	return whole.States(), err
}

func (s *survey) observe(columns []*column.Vector, rows int) error {
	p := s.current
	s.partitions[p.Name], p.Events = p, p.Events+int64(rows)
	for _, t := range columns[0].Ints[:rows] {
		if p.latest = max(p.latest, t); p.latest == t {
			p.Histogram[0]++
			continue
		}
		covering, _ := slices.BinarySearch(s.delays, p.latest-t)
		p.Histogram[min(covering, len(s.delays)-1)]++
		p.MaxDisorderMs = max(p.MaxDisorderMs, (p.latest-t+999)/1000)
		if safe, _ := slices.BinarySearch(s.delays, p.latest-s.plan.LateFrom(t)+1); safe > 0 {
			s.lateUpTo[safe-1]++
		}
	}
	return nil
}

func (s *survey) report(states []*operator.State) Skew {
	skew := Skew{Events: s.times.Count, DelayMs: s.job.Watermark.Delay.Milliseconds(), DropsLateRows: s.plan.ClosesState()}
	behind := skew.Events
	for i, delay := range s.delays {
		for _, p := range s.partitions {
			behind -= p.Histogram[i]
		}
		cost := DelayCost{DelayMs: delay / 1000, Behind: behind}
		for _, n := range s.lateUpTo[i:] {
			if skew.DropsLateRows {
				cost.Dropped += n
			}
		}
		cost.StateRows, cost.StateBytes = s.stateHeld(states, delay)
		skew.Delays = append(skew.Delays, cost)
	}
	enough := slices.IndexFunc(skew.Delays, func(c DelayCost) bool {
		return c.Behind == 0 && c.Dropped == 0 && slices.Contains(roundDelays, time.Duration(c.DelayMs)*time.Millisecond)
	})
	if enough < 0 {
		enough = len(skew.Delays) - 1
	}
	skew.RecommendedMs = skew.Delays[enough].DelayMs
	shown := max(min(enough+2, len(s.delays)), 1+slices.IndexFunc(skew.Delays, func(c DelayCost) bool { return c.DelayMs == skew.DelayMs }))
	skew.Delays = skew.Delays[:shown]
	for _, name := range slices.SortedFunc(maps.Keys(s.partitions), comparePartitions) {
		p := *s.partitions[name]
		p.LatestEventTime, p.Histogram = formatMicros(p.latest), p.Histogram[:shown]
		skew.Partitions = append(skew.Partitions, p)
	}
	return skew
}

// stateHeld scales each state by the share of the sample's time that is open at once.
func (s *survey) stateHeld(states []*operator.State, delay int64) (rows, bytes int64) {
	for _, state := range states {
		open, span := float64(2*delay), float64(s.times.Latest-s.times.Earliest+1)
		if state.Name == "aggregate" {
			if period := s.plan.Aggregate.Period; period == nil || !period.Closes || s.job.OutputMode == spec.Complete {
				open = math.Inf(1)
			} else {
				length := float64(s.plan.PeriodLength(s.times.Latest))
				open, span = float64(delay)+length, max(span, length)
			}
		}
		counts, share := state.Count(), min(open/span, 1)
		rows, bytes = rows+int64(math.Ceil(share*float64(counts.Held))), bytes+int64(share*float64(counts.Bytes))
	}
	return rows, bytes
}
