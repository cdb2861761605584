package record

import (
	"encoding/json"
	"time"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec/lineage"
	"lakehouse.example/ingest/sinks"
)

// Format 1 had one source and one output, which get the first id.
const firstID = 1

// format1 is what a record of format 1 has that is now elsewhere.
type format1 struct {
	Source  Place           `json:"source"`
	Start   string          `json:"start"`
	End     json.RawMessage `json:"end"`
	Output  Delivery        `json:"output"`
	Lineage lineage.Lineage `json:"lineage"`
	Meaning struct {
		Dedupe []string `json:"dedupe"`
		plan.StateSchema
	} `json:"meaning"`
	Clock struct {
		Clock
		InputClock
		Behind    []string  `json:"behind"`
		LastInput time.Time `json:"last_input"`
	} `json:"clock"`
}

// upgrade fills in a record that was read from format 1.
func (d *Decided) upgrade() error {
	var old format1
	if err := json.Unmarshal(d.Content, &old); err != nil {
		return err
	}
	d.Sources = []Source{{
		ID: firstID, Name: job.ShortSource, Place: old.Source, Start: old.Start, End: old.End, Read: d.Totals.Read,
		Behind: old.Clock.Behind, LastInput: old.Clock.LastInput,
	}}
	sink := d.Progress.Sink.Description
	output := Output{
		ID: firstID, Name: job.ShortOutput, Place: Place{sink, sink}, Generation: d.Generation, IsFresh: d.Reset,
		Clock: old.Clock.Clock, Totals: d.Totals, Lineage: map[int]lineage.Lineage{firstID: old.Lineage},
		Delivery: old.Output,
	}
	input := old.Clock.InputClock
	input.Key, input.Gave = SourceClock(firstID), output.Clock.Watermark
	output.Clock.Inputs = []InputClock{input}
	if input.Latest != state.Beginning {
		d.Horizons = map[string]int64{input.Key: input.Latest}
	}
	mark := sinks.Mark{Generation: d.Generation, Batch: d.ID, Attempt: d.Attempt}
	output.Delivery.Mark, d.Rejects.Mark = mark, mark

	// The owners of its state files were named after the kinds.
	if keys := old.Meaning.Dedupe; len(keys) > 0 {
		dedupe := plan.StateSchema{Kind: plan.KindDedupe, Sources: []int{firstID}, Keys: keys}
		output.Steps = append(output.Steps, Step{plan.KindDedupe, dedupe})
	}
	if aggregate := old.Meaning.StateSchema; aggregate.Mode != "" {
		aggregate.Kind, aggregate.Sources = plan.KindAggregate, []int{firstID}
		output.Steps = append(output.Steps, Step{plan.KindAggregate, aggregate})
	}
	d.Outputs = []Output{output}
	return nil
}

func parseReport(content json.RawMessage) (*Report, error) {
	var either struct {
		Report
		Format1Receipt json.RawMessage `json:"receipt"`
	}
	if err := json.Unmarshal(content, &either); err != nil {
		return nil, failure.Permanent(err)
	}
	if either.Format1Receipt != nil {
		either.Receipts = map[int]json.RawMessage{firstID: either.Format1Receipt}
	}
	return &either.Report, nil
}
