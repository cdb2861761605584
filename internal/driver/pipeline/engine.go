package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/exec/state/lsm"

	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/value/column"
)

// Engine runs some of a pipeline's outputs.
type Engine struct {
	*operator.Engine
	Pipeline *Pipeline
	// Outputs are the first of the graph's. After them come probes, which only look at a source's event times.
	Outputs []*Output
	// Cohorts follows Outputs. Those with the same may share state, and so must run in the same batches.
	Cohorts []string
	Probes  []*plan.Plan
	lookups lookups

	placeNames placeNames
}

// EngineOptions say what an engine runs, and how.
type EngineOptions struct {
	Outputs []*Output
	Workers int
	// Replay is set for one batch over history, which withholds nothing.
	Replay *operator.Replay
	// Apart holds, by their Index, something that differs for outputs that must not share state. It may be nil.
	Apart []int64
	// Storage takes state. It may be nil for an engine that runs no batch.
	Storage lsm.Storage
}

// NewEngine returns an engine that goes on after last, with its state still empty.
func (p *Pipeline) NewEngine(last *Aligned, options EngineOptions) *Engine {
	e := &Engine{Pipeline: p, Outputs: options.Outputs}
	var outputs []graph.Output
	for _, o := range options.Outputs {
		output := graph.Output{Plan: o.Plan, Cohort: p.cohortOf(o, last), IsOrdered: o.mindsOrder()}
		if options.Apart != nil {
			output.Cohort += fmt.Sprint(options.Apart[o.Index])
		}
		output.States, _ = p.States(o, last)
		if options.Replay == nil {
			output.Withheld = o.Withholding(last.Outputs[o.Index].Horizon)
		}
		outputs = append(outputs, output)
		e.Cohorts = append(e.Cohorts, output.Cohort)
	}
	if options.Replay == nil {
		e.Probes = p.probesFor(options.Outputs)
	}
	for _, probe := range e.Probes {
		outputs = append(outputs, graph.Output{Plan: probe})
	}
	var reserved []string
	for _, o := range p.Outputs {
		for _, step := range last.Outputs[o.Index].Steps {
			if !slices.Contains(options.Outputs, o) {
				reserved = append(reserved, step.ID)
			}
		}
	}
	e.Engine = operator.New(graph.Build(outputs, reserved), operator.Options{
		Workers: options.Workers, MemoryLimit: StateLimit(p.Job), Storage: options.Storage, Replay: options.Replay,
	})
	return e
}

// Withholding returns what the output's steps do not write. horizon may be nil.
func (o *Output) Withholding(horizon *int64) map[*plan.Node]plan.Withheld {
	if horizon == nil {
		return o.Plan.Withholding(o.EmitAfter, plan.NoTime)
	}
	return o.Plan.Withholding(o.EmitAfter, *horizon)
}

// cohortOf is equal for outputs that have the same watermark now, and whose clocks will see the same rows.
func (p *Pipeline) cohortOf(o *Output, last *Aligned) string {
	var parts []string
	for node, identity := range o.Plan.Identities() {
		if _, isClock := node.Step.(*plan.Watermark); isClock {
			parts = append(parts, identity.Digest)
		}
	}
	for _, s := range o.Sources {
		parts = append(parts, s.Name)
	}
	clock := last.Outputs[o.Index].Clock
	for _, input := range clock.Inputs {
		text, _ := json.Marshal(input) // It holds only numbers and text.
		parts = append(parts, string(text))
	}
	slices.Sort(parts)
	return fmt.Sprint(slices.Compact(parts), clock.Watermark, clock.HadInput, o.Plan.ClosesState())
}

// probesFor returns a plan for each source of which every output's conditions hide some event times.
// An output that is added later must know how far those have reached.
func (p *Pipeline) probesFor(outputs []*Output) (probes []*plan.Plan) {
	for _, s := range p.Sources {
		isRead, isSeen := false, false
		for _, o := range outputs {
			seesAll := func(clock *plan.Clock) bool { return clock.Name == s.Name && clock.SeesAll }
			isRead = isRead || o.Reads(s)
			isSeen = isSeen || slices.ContainsFunc(o.Plan.Clocks, seesAll)
		}
		if s.Watermark == nil || !isRead || isSeen {
			continue
		}
		if probe, _ := p.Catalog.UpToWatermark(s.Name); probe != nil {
			probes = append(probes, probe)
		}
	}
	return probes
}

// RowTaker takes an output's rows, which are lent for the call.
type RowTaker = func(columns []*column.Vector, rows int) error

// DiscardRows is the RowTaker that takes nothing.
func DiscardRows([]*column.Vector, int) error { return nil }

// Begin reads the lookups that are due, and starts a batch. outputs follows the engine's.
func (e *Engine) Begin(ctx context.Context, now time.Time, outputs []operator.Output) error {
	if err := e.RefreshLookups(ctx, now); err != nil {
		return err
	}
	e.placeNames.all = nil
	e.Pipeline.code.workers.UseContext(ctx)
	for range e.Probes {
		outputs = append(outputs, operator.Output{Write: DiscardRows})
	}
	return e.Pipeline.Job.Blame("", e.Engine.Begin(operator.Batch{Now: now.UnixMicro(), Outputs: outputs}))
}

// BeginReplay returns an engine without state, in a batch for which no record is late. take follows the outputs.
func (p *Pipeline) BeginReplay(
	ctx context.Context, options EngineOptions, watermark int64, take ...RowTaker,
) (*Engine, error) {
	options.Storage = p.NewStateFiles(ctx)
	e := p.NewEngine(Align(p.Job, record.BeforeFirst()), options)
	var outputs []operator.Output
	for _, write := range take {
		outputs = append(outputs,
			operator.Output{Runs: true, Previous: state.Beginning, Watermark: watermark, Write: write})
	}
	return e, e.Begin(ctx, time.Now(), outputs)
}

// AllOfTime is the replay that passes over no event.
var AllOfTime = operator.Replay{From: state.Beginning, To: state.Never}

// Advance is the operator's, and accounts for the rows.
func (e *Engine) Advance(node *graph.Node, t *Tally, settled func()) error {
	outcome, err := e.Engine.Advance(node, settled)
	if err != nil {
		return e.Pipeline.Job.Blame("", err)
	}
	t.addAdvance(node, outcome)
	return nil
}

// AdvanceAll ends a replay.
func (e *Engine) AdvanceAll(t *Tally) error {
	for _, node := range e.Graph().Stateful() {
		if err := e.Advance(node, t, func() {}); err != nil {
			return err
		}
	}
	return nil
}

// ApplyLookup takes the changes that were read of a source to the joins with it, if it is a lookup.
func (e *Engine) ApplyLookup(s *Source, t *Tally) error {
	for _, node := range e.Graph().Stateful() {
		if !s.IsLookup || !node.Reaches(s.Name) || !node.IsLookup && node.Kind() != plan.KindLookup {
			continue
		}
		outcome, err := e.AdvanceLookup(node)
		if err != nil {
			return e.Pipeline.Job.Blame("", err)
		}
		t.addAdvance(node, outcome)
	}
	return nil
}

// StepsOf returns what a record keeps of the stateful steps of one of the engine's outputs.
func (e *Engine) StepsOf(index int, last *Aligned) (steps []record.Step) {
	o := e.Outputs[index]
	states, _ := e.Pipeline.States(o, last)
	for _, node := range o.Plan.Stateful {
		id := e.Graph().Outputs[index][node].State.ID
		if !slices.ContainsFunc(steps, func(known record.Step) bool { return known.ID == id }) {
			steps = append(steps, record.Step{ID: id, StateSchema: states[node].Schema})
		}
	}
	return steps
}

// NamesOf returns those of the outputs that a node feeds.
func (e *Engine) NamesOf(node *graph.Node) (names []string) {
	for _, index := range node.Outputs {
		if index < len(e.Outputs) {
			names = append(names, e.Outputs[index].Name)
		}
	}
	return names
}

// Describe returns the graph for people, and the node behind each step. It leaves out steps that do nothing.
func (e *Engine) Describe() (steps []progress.Step, nodes []*graph.Node) {
	const longest = 300
	shownAs := map[*graph.Node]int{}
	for _, node := range e.Graph().Nodes {
		step := progress.Step{Outputs: e.NamesOf(node)}
		if len(step.Outputs) == 0 {
			continue
		}
		for _, edge := range node.Edges {
			step.Inputs = append(step.Inputs, shownAs[edge.From])
		}
		step.Name, step.Detail = node.Plan.Describe(node.Original)
		if node.Step == nil {
			o := e.Outputs[node.Outputs[0]]
			step.Name, step.Detail = "write", o.Name+": "+o.Describe()
		}
		if node.State != nil {
			step.StateID, step.Keeps = node.State.ID, e.Pipeline.Job.Redact(node.Plan.DescribeState(node.Original))
		}
		if step.Detail == "" && node.State == nil {
			shownAs[node] = step.Inputs[0]
			continue
		}
		step.Detail = e.Pipeline.Job.Redact(step.Detail)
		if len(step.Detail) > longest {
			step.Detail = strings.ToValidUTF8(step.Detail[:longest], "") + "…"
		}
		shownAs[node] = len(steps)
		steps = append(steps, step)
		nodes = append(nodes, node)
	}
	return steps, nodes
}
