// Package pipeline is a job that has been planned: its open sources, the plan of each output, how these
// fit a checkpoint, and the engine that reads a range through them. The driver and the
// administrative commands both work on it. It writes nothing.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/datetime"
)

// Pipeline is a job with its plans. Sources and Outputs are in the job file's order.
type Pipeline struct {
	Job     *job.Job
	Log     *slog.Logger
	Catalog *plan.Catalog
	Sources []*Source
	Outputs []*Output
	// Console is where a console sink prints. It may be nil.
	Console io.Writer

	code ownCode
}

// Source is one of the job's.
type Source struct {
	*job.Source
	Index int
	Table plan.Table
	// Input is nil until the source has been opened.
	Input source.Source
}

// Output is one of the job's.
type Output struct {
	*job.Output
	Index int
	// Plan is nil if the query has a mistake.
	Plan *plan.Plan
	// Sources are those that it reads.
	Sources []*Source
	// EmitAfter is the latest emit_after of its watermarks, or plan.NoTime.
	EmitAfter int64
}

// New returns a pipeline of which nothing is open or planned yet. log may be nil.
func New(j *job.Job, log *slog.Logger) *Pipeline {
	p := &Pipeline{Job: j, Log: cmp.Or(log, slog.Default())}
	for i, s := range j.Sources {
		p.Sources = append(p.Sources, &Source{Source: s, Index: i, Table: plan.Table{Unknown: true}})
	}
	for i, o := range j.Outputs {
		p.Outputs = append(p.Outputs, &Output{Output: o, Index: i})
	}
	p.declareCode()
	return p
}

// Open reads the schemas and plans every output. Close it when done.
func Open(ctx context.Context, j *job.Job, log *slog.Logger) (*Pipeline, error) {
	p, lookups := New(j, log), map[string]plan.Table{}
	for _, name := range slices.Sorted(maps.Keys(j.Lookups)) {
		var err error
		if lookups[name], err = p.TableOf(ctx, j.Lookups[name].Source); err != nil {
			return nil, j.Blame("lookups."+name, err)
		}
	}
	for _, s := range p.Sources {
		if err := p.OpenSource(ctx, s, s.Source.Source); err != nil {
			p.Close()
			return nil, err
		}
	}
	if mistakes := append(p.Plan(lookups), p.LoadPython(ctx)...); len(mistakes) > 0 {
		p.Close()
		return nil, job.Combine(mistakes)
	}
	return p, nil
}

// Close closes the sources, and ends Python.
func (p *Pipeline) Close() {
	p.code.workers.Close()
	for _, s := range p.Sources {
		if s.Input != nil {
			s.Input.Close()
		}
	}
}

// Plan plans each output over the sources' tables, and lists the mistakes, each once and with its line.
func (p *Pipeline) Plan(lookups map[string]plan.Table) (mistakes []error) {
	note := func(found []error) {
		for _, mistake := range found {
			mistake = p.Job.Blame("", mistake)
			isSame := func(known error) bool { return known.Error() == mistake.Error() }
			if !slices.ContainsFunc(mistakes, isSame) {
				mistakes = append(mistakes, mistake)
			}
		}
	}
	p.Catalog = p.NewCatalog(lookups)
	note(p.FunctionMistakes(p.Catalog))
	if len(mistakes) > 0 {
		return mistakes
	}
	for _, o := range p.Outputs {
		note(p.planOutput(o))
	}
	// A view that nothing reads yet may still be wrong.
	for _, view := range p.Job.Views {
		note(p.Catalog.Mistakes(view.Name))
	}
	if len(mistakes) == 0 {
		note(p.unusedSettings())
		note(p.continuousMistakes())
	}
	return mistakes
}

// NewCatalog returns the tables that queries may name.
func (p *Pipeline) NewCatalog(lookups map[string]plan.Table) *plan.Catalog {
	catalog := &plan.Catalog{Zone: p.Job.Timezone, Lookups: lookups, Code: p.code.Code}
	for _, s := range p.Sources {
		catalog.Sources = append(catalog.Sources, plan.Source{
			Name: s.Name, Table: s.Table, Timing: s.Timing, Changes: s.Changes, Key: s.Key, IsLookup: s.IsLookup,
		})
	}
	for _, v := range p.Job.Views {
		catalog.Views = append(catalog.Views, plan.View{
			Name: v.Name, SQL: v.Query, Key: v.QueryKey, Timing: v.Timing, Process: v.Process,
		})
	}
	return catalog
}

// QueryOf returns what an output asks of the planner.
func QueryOf(o *job.Output) plan.Query {
	sink := plan.Sink{Key: o.KeyOf("sink"), History: o.Sink.History}
	switch o.Sink.Type {
	case "delta", "postgres", "mysql":
		sink.KeyName = "key"
		sink.KeyColumns = o.Sink.Key
		sink.IsTable = true
		sink.CanFetch = o.StandIn == nil
	case "kafka":
		sink.KeyName, sink.KeyColumns = "message_key", o.Sink.MessageKey
	case "console", "python", "go":
	default:
		sink.OnlyAdds = true
	}
	return plan.Query{SQL: o.Query, Key: o.QueryKey, Mode: o.Mode, ModeKey: o.KeyOf("output_mode"), Sink: sink}
}

func (p *Pipeline) planOutput(o *Output) []error {
	built, mistakes := p.Catalog.Build(QueryOf(o.Output))
	if built == nil {
		return mistakes
	}
	o.EmitAfter = plan.NoTime
	for _, clock := range built.Clocks {
		if clock.Settings.EmitAfter == "" {
			continue
		}
		after, err := ParseTime(p.Job, clock.Settings.EmitAfter)
		if err != nil {
			return []error{p.Job.Blame(clock.Key+".emit_after", err)}
		}
		o.EmitAfter = max(o.EmitAfter, after)
	}
	read := built.Sources()
	o.Plan = built
	o.Sources = slices.DeleteFunc(slices.Clone(p.Sources),
		func(s *Source) bool { return !slices.Contains(read, s.Name) })
	return nil
}

// unusedSettings refuses a source that nothing reads, and an emit_after that withholds nothing.
func (p *Pipeline) unusedSettings() (mistakes []error) {
	if slices.ContainsFunc(p.Outputs, func(o *Output) bool { return o.Plan == nil }) {
		return nil
	}
	for _, s := range p.Sources {
		if !slices.ContainsFunc(p.Outputs, func(o *Output) bool { return o.Reads(s) }) {
			mistakes = append(mistakes, failure.Settingf(s.Key, "no output reads the source %s; "+
				"name it in a query, or remove it", s.Name))
		}
	}
	withholds := map[string]bool{}
	for _, o := range p.Outputs {
		for _, clock := range o.Plan.Clocks {
			if clock.Settings.EmitAfter != "" {
				withholds[clock.Key] = withholds[clock.Key] || o.Plan.CanWithhold()
			}
		}
	}
	for key, isUsed := range withholds {
		if !isUsed {
			mistakes = append(mistakes, &failure.SettingError{Key: key + ".emit_after", Err: errNothingToWithhold})
		}
	}
	return mistakes
}

var errNothingToWithhold = failure.Permanent(errors.New("emit_after withholds windows, and the query " +
	"groups by none; remove it, or filter with WHERE"))

// Reads reports whether records of a source count in the output.
func (o *Output) Reads(s *Source) bool { return slices.Contains(o.Sources, s) }

// Source returns the named source, which the job must have.
func (p *Pipeline) Source(name string) *Source {
	return p.Sources[slices.IndexFunc(p.Sources, func(s *Source) bool { return s.Name == name })]
}

// ChooseOutput returns the named output, or given "" the only one.
func (p *Pipeline) ChooseOutput(name string) (*Output, error) {
	var names []string
	for _, o := range p.Outputs {
		if o.Name == name || name == "" && len(p.Outputs) == 1 {
			return o, nil
		}
		names = append(names, o.Name)
	}
	if name == "" {
		return nil, failure.Permanentf("the job has several outputs; choose one with --output: %s",
			strings.Join(names, ", "))
	}
	return nil, failure.Permanentf("the job has no output named %s%s", name, suggest.Hint(name, names))
}

// IsSingle reports whether the job has one source and one output.
func (p *Pipeline) IsSingle() bool { return len(p.Sources) == 1 && len(p.Outputs) == 1 }

// ParseTime reads a time that a person wrote, in the job's zone unless it names one.
func ParseTime(j *job.Job, text string) (int64, error) {
	micros, ok := datetime.ParseTimestamp([]byte(text), j.Timezone)
	if !ok {
		return 0, failure.Permanentf("%q is not a time; write it as in 2025-03-01 or 2025-03-01T10:00:00Z", text)
	}
	return micros, nil
}

// CheckpointLocation returns the checkpoint's place with the settings that reach it.
func CheckpointLocation(j *job.Job) string {
	return storage.WithSettings(j.Checkpoint, j.S3For(j.Checkpoint))
}

// OpenCheckpoint opens a job's checkpoint.
func OpenCheckpoint(ctx context.Context, j *job.Job) (*checkpoint.Checkpoint, error) {
	c, err := checkpoint.Open(ctx, CheckpointLocation(j), j.Name)
	return c, j.Blame(j.CheckpointKey(), err)
}
