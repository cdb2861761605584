package monitor

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// partGauges collects the gauges of each source, output and stateful step, as they stand at a scrape.
type partGauges struct{ monitor *Monitor }

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	sourceBacklog = describe("source_backlog", "Records or files that waited after the last batch.", "source")
	sourceWaiting = describe("source_waiting", "1 while it waits for a source that it is joined to.", "source")
	nullColumns   = describe("source_null_columns", "Columns that used to be filled, and have turned null.", "source")
	newFields     = describe("source_new_fields", "Fields that have appeared, and that the schema lacks.", "source")
	outputGap     = describe("output_watermark_gap_seconds",
		"How far an output's watermark is behind the clock; NaN while it has none.", "output")
	stateRows   = describe("state_rows", "Rows held after the last batch, by all steps of a kind.", "operator")
	stateBytes  = describe("state_bytes", "Memory taken after the last batch, by all steps of a kind.", "operator")
	stepRows    = describe("step_state_rows", "Rows that one step held after the last batch.", "operator", "step")
	stepBytes   = describe("step_state_bytes", "Memory that one step took after the last batch.", "operator", "step")
	stepDisk    = describe("step_state_disk_bytes", "What one step had in state_dir.", "operator", "step")
	stepStored  = describe("step_state_checkpoint_bytes", "What one step had in the checkpoint.", "operator", "step")
	stepSpilled = describe("step_state_spilled", "1 while a step reads its state from files.", "operator", "step")
)

// Describe implements [prometheus.Collector].
func (partGauges) Describe(out chan<- *prometheus.Desc) {
	all := []*prometheus.Desc{
		sourceBacklog, sourceWaiting, nullColumns, newFields, outputGap, stateRows, stateBytes, stepRows, stepBytes,
		stepDisk, stepStored, stepSpilled,
	}
	for _, desc := range all {
		out <- desc
	}
}

// series has one label or two.
type series struct {
	desc          *prometheus.Desc
	first, second string
}

// Collect implements [prometheus.Collector].
func (g partGauges) Collect(out chan<- prometheus.Metric) {
	for s, value := range read(g.monitor, g.values) {
		labels := []string{s.first}
		if s.second != "" {
			labels = append(labels, s.second)
		}
		out <- prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, value, labels...)
	}
}

// values adds up what shares a series, such as two steps of one kind.
func (g partGauges) values(now time.Time) map[series]float64 {
	s, values := &g.monitor.standing, map[series]float64{}
	for _, from := range s.sources {
		values[series{desc: sourceBacklog, first: from.Name}] = float64(from.Backlog)
		values[series{desc: sourceWaiting, first: from.Name}] = oneIf(from.WaitsFor != "")
		values[series{desc: nullColumns, first: from.Name}] = float64(len(from.NullColumns))
		values[series{desc: newFields, first: from.Name}] = float64(len(from.NewFields))
	}
	for _, to := range s.outputs {
		values[series{desc: outputGap, first: to.Name}] = gapOf(to.Watermark, now)
	}
	for _, state := range s.states {
		kind, step := state.OperatorName, cmp.Or(state.ID, state.OperatorName)
		values[series{desc: stateRows, first: kind}] += float64(state.NumRowsTotal)
		values[series{desc: stateBytes, first: kind}] += float64(state.MemoryUsedBytes)
		values[series{stepRows, kind, step}] += float64(state.NumRowsTotal)
		values[series{stepBytes, kind, step}] += float64(state.MemoryUsedBytes)
		values[series{stepDisk, kind, step}] += float64(state.DiskUsedBytes)
		values[series{stepStored, kind, step}] += float64(state.CheckpointBytes)
		values[series{stepSpilled, kind, step}] = oneIf(state.IsSpilled)
	}
	return values
}
