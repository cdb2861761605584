package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"lakehouse.example/ingest/internal/admin"
	"lakehouse.example/ingest/internal/extension"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
)

// Extensions is what a program adds to ingest: its own functions, keyed state, sources and sinks.
// Jobs name them, in any letter case. The zero Extensions adds nothing.
type Extensions struct {
	Functions  map[string]Function
	Aggregates map[string]Aggregate
	Processors map[string]Processor
	Sources    map[string]OpenSource
	Sinks      map[string]OpenSink
}

// Load is the package's [Load], for a job that may name the extensions.
func (e Extensions) Load(path string) (*Job, error) {
	return e.job(func() (*job.Job, error) { return job.Load(path) })
}

func (e Extensions) job(load func() (*job.Job, error)) (*Job, error) {
	added, err := e.internal()
	if err != nil {
		return nil, err
	}
	settings, err := load()
	if err != nil {
		return nil, err
	}
	settings.Extensions = added
	return &Job{settings: settings}, nil
}

// Check is the package's [Check], for a job that may name the extensions.
func (e Extensions) Check(ctx context.Context, path string, log *slog.Logger) (Review, error) {
	return e.check(ctx, path, false, log)
}

// CheckOffline is the package's [CheckOffline], for a job that may name the extensions.
func (e Extensions) CheckOffline(ctx context.Context, path string, log *slog.Logger) (Review, error) {
	return e.check(ctx, path, true, log)
}

func (e Extensions) check(ctx context.Context, path string, offline bool, log *slog.Logger) (Review, error) {
	added, err := e.internal()
	if err != nil {
		return Review{}, err
	}
	review, err := admin.Check(ctx, path, added, offline, log)
	return newReview(review), err
}

func (e Extensions) internal() (added extension.Set, err error) {
	var errs [6]error
	added.Functions, errs[0] = convertAll("function", e.Functions, Function.internal)
	added.Aggregates, errs[1] = convertAll("aggregate", e.Aggregates, Aggregate.internal)
	added.Processors, errs[2] = convertAll("processor", e.Processors, Processor.internal)
	added.Sources, errs[3] = convertAll("source", e.Sources, OpenSource.internal)
	added.Sinks, errs[4] = convertAll("sink", e.Sinks, OpenSink.internal)
	for name := range added.Aggregates {
		if added.Functions[name] != nil {
			errs[5] = fmt.Errorf("the program adds %s both as a function and as an aggregate", name)
		}
	}
	return added, failure.Permanent(errors.Join(errs[:]...))
}

var extensionName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// convertAll returns the internal forms by names in lower case.
func convertAll[Public, Internal any](
	kind string, named map[string]Public, convert func(Public, string) (Internal, error),
) (map[string]Internal, error) {
	all := map[string]Internal{}
	for written, one := range named {
		name := strings.ToLower(written)
		_, isTaken := all[name]
		converted, err := convert(one, name)
		if !extensionName.MatchString(name) || isTaken || plan.IsReserved(name) {
			err = errors.New("its name must be letters, digits and _, differ from others in more than case, " +
				"and not be that of a window or a generator")
		}
		if err != nil {
			return nil, fmt.Errorf("the program's %s %s: %w", kind, written, err)
		}
		all[name] = converted
	}
	return all, nil
}
