package pipeline

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/extension"
	"lakehouse.example/ingest/internal/extension/python"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// ownCode is the job's functions beside those that its program adds.
type ownCode struct {
	plan.Code
	workers *python.Pool
	// inPython goes by the places of the functions in the job file.
	inPython map[string]*python.Function
	mistakes []error
}

func (p *Pipeline) declareCode() {
	j := p.Job
	p.code = ownCode{
		Code: j.Extensions.Code, inPython: map[string]*python.Function{},
		workers: &python.Pool{Interpreter: j.Python, Folder: j.Folder(), Zone: j.Timezone, Log: p.Log},
	}
	p.code.Functions = map[string]*expr.OwnFunction{}
	maps.Copy(p.code.Functions, j.Extensions.Functions)
	for _, name := range j.FunctionNames() {
		key := "functions." + name
		f, err := p.declare(strings.ToLower(name), key, j.Functions[name])
		if err != nil {
			p.code.mistakes = append(p.code.mistakes, j.Blame("", err))
			continue
		}
		p.code.Functions[f.Name] = f
	}
}

func (p *Pipeline) declare(name, key string, settings *spec.Function) (f *expr.OwnFunction, err error) {
	if plan.IsReserved(name) || p.code.Functions[name] != nil || p.code.Aggregates[name] != nil {
		return nil, failure.Settingf(key, "SQL or this program has its own %s, which cannot be replaced; "+
			"rename the function", name)
	}
	f = &expr.OwnFunction{Name: name, IsDeterministic: settings.Deterministic}
	if strings.TrimSpace(settings.Params) != "" {
		if f.Params, err = sql.ParseSchema(settings.Params); err != nil {
			return nil, failure.Settingf(key+".params", "%w", err)
		}
	}
	if settings.Returns != "" {
		if f.Returns, err = sql.ParseType(settings.Returns); err != nil {
			return nil, failure.Settingf(key+".returns", "%w", err)
		}
	}
	if settings.Python == "" {
		if f.Body, err = sql.ParseExpr(settings.SQL); err != nil {
			return nil, failure.Settingf(key+".sql", "%w", err)
		}
		return f, nil
	}
	if f.Returns.Contains(schema.Null) || f.Returns.Contains(schema.YearMonthInterval) {
		return nil, failure.Settingf(key+".returns", "Python cannot return %s; choose another type", f.Returns)
	}
	own := p.code.workers.Declare(settings.Name, f.Returns, settings.Timeout)
	f.TakesAny, f.Call = f.Params == nil, extension.NewCall(f, own.Compute(settings.Vectorized))
	p.code.inPython[key+".python"] = own
	return f, nil
}

// FunctionMistakes lists what is wrong with the job's functions, without starting Python.
func (p *Pipeline) FunctionMistakes(catalog *plan.Catalog) []error {
	if len(p.code.mistakes) > 0 {
		return p.code.mistakes
	}
	return catalog.FunctionMistakes(func(name string) string {
		names := p.Job.FunctionNames()
		written := slices.IndexFunc(names, func(own string) bool { return strings.EqualFold(own, name) })
		return "functions." + names[written] + ".sql"
	})
}

// LoadPython lists the job's functions that cannot be loaded, with Python's own words.
func (p *Pipeline) LoadPython(ctx context.Context) (mistakes []error) {
	for _, key := range slices.Sorted(maps.Keys(p.code.inPython)) {
		err := p.code.inPython[key].Check(ctx)
		isSame := func(known error) bool { return strings.HasSuffix(known.Error(), err.Error()) }
		if err != nil && !slices.ContainsFunc(mistakes, isSame) {
			mistakes = append(mistakes, p.Job.Blame(key, err))
		}
	}
	return mistakes
}

// Opener returns what opens a source with the given settings, or nil if its type is none.
func (p *Pipeline) Opener(settings spec.Source) extension.OpenSource {
	if settings.Type != "go" {
		return openers[settings.Type]
	}
	if open := p.Job.Extensions.Sources[strings.ToLower(settings.Function)]; open != nil {
		return open
	}
	return func(spec.Source, source.Env) (source.Source, error) {
		return nil, notAdded("source", settings.Function, maps.Keys(p.Job.Extensions.Sources))
	}
}

func notAdded(kind, name string, known iter.Seq[string]) error {
	return failure.Settingf("function", "this program has no %s named %s%s. A Go program adds one in stream.Extensions",
		kind, name, suggest.Hint(name, slices.Sorted(known)))
}

// deliverer returns the code that takes an output's batches, or nil if its sink is one of ours.
func (p *Pipeline) deliverer(ctx context.Context, o *Output) (extension.Deliver, error) {
	switch settings := o.Sink; {
	case o.StandIn != nil:
		return o.StandIn, nil
	case settings.Type == "python":
		own := p.code.workers.Declare(settings.PythonName, schema.Type{}, settings.Timeout)
		if err := own.Check(ctx); err != nil {
			return nil, p.Job.Blame(o.KeyOf("sink.function"), err)
		}
		return own.Deliver, nil
	case settings.Type != "go":
		return nil, nil
	}
	open := p.Job.Extensions.Sinks[strings.ToLower(o.Sink.Function)]
	if open == nil {
		return nil, notAdded("sink", o.Sink.Function, maps.Keys(p.Job.Extensions.Sinks))
	}
	deliver, err := open(ctx, o.Sink.Options)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, batch int64, rows arrow.Table) error {
		if err := deliver(ctx, batch, rows); err != nil {
			return fmt.Errorf("the sink %s, given batch %d: %w", o.Sink.Function, batch, err)
		}
		return nil
	}, nil
}

// isCode reports whether a sink is the user's own code.
func isCode(s spec.Sink) bool { return s.Type == "python" || s.Type == "go" }
