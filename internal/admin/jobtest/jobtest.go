// Package jobtest runs the tests in a job file. Each is a real run of the job in a temporary folder, with
// stand-ins for its sources and sinks, so that it needs no server, credential or checkpoint.
package jobtest

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"lakehouse.example/ingest/internal/driver"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/extension"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
)

// Result is how one test went. Package stream describes the fields.
type Result struct {
	Name, Place string
	Differences []Difference
	Rejected    []progress.Rejected
}

// Difference is how an output differs from what a test expects.
type Difference struct {
	Output              string
	Missing, Unexpected []string
}

// Run runs the tests of a job file. An error is a mistake in the job or in a test, and no failed expectation.
func Run(ctx context.Context, path string, extensions extension.Set, log *slog.Logger) (results []Result, err error) {
	j, mistakes := job.LoadPartly(path, true)
	if len(mistakes) > 0 {
		return nil, job.Combine(mistakes)
	}
	j.Extensions = extensions
	if len(j.Tests) == 0 {
		return nil, failure.Permanentf("%s has no tests; add some under the key tests, each with a name, "+
			"given and expect", path)
	}
	for _, test := range j.Tests {
		result, err := run(ctx, j, test, log)
		if err != nil {
			return results, j.Blame(test.Key, err)
		}
		results = append(results, result)
	}
	return results, nil
}

// trial is one test under way.
type trial struct {
	job.Test
	// job has the stand-ins, and folder all that it writes.
	job    *job.Job
	folder string
	log    *slog.Logger
	// step is the index of the one that is being run.
	step  int
	sinks map[string]*heldRows
}

func run(ctx context.Context, j *job.Job, test job.Test, log *slog.Logger) (Result, error) {
	result := Result{Name: test.Name, Place: j.PlaceOf(test.Key)}
	folder, err := os.MkdirTemp("", "ingest-test-")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(folder)
	t := &trial{Test: test, folder: folder, log: log, sinks: map[string]*heldRows{}}
	if err := t.standIn(ctx, j); err != nil {
		return result, err
	}
	options := driver.Options{AvailableNow: true, Log: log}
	options.Observer.Batch = func(batch progress.Progress) {
		result.Rejected = append(result.Rejected, batch.Rejected...)
	}
	for t.step = range test.Steps {
		options.Finalize = t.step == len(test.Steps)-1
		if err := driver.Run(ctx, t.job, options); err != nil {
			return result, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(test.Expect)) {
		difference, err := t.compare(ctx, name)
		if err != nil {
			return result, j.Blame(test.Expect[name].Key, err)
		}
		if len(difference.Missing)+len(difference.Unexpected) > 0 {
			result.Differences = append(result.Differences, difference)
		}
	}
	return result, nil
}

// standIn makes t.job a copy of j that reaches nothing outside the test's folder but the files of lookups.
func (t *trial) standIn(ctx context.Context, j *job.Job) error {
	own := *j
	t.job, own.Catalog, own.S3 = &own, nil, nil
	own.Checkpoint = filepath.Join(t.folder, "checkpoint")
	own.StateDir = filepath.Join(t.folder, "state")
	own.Rejects.Path = filepath.Join(t.folder, "rejects")
	if err := t.standInForInput(ctx, j); err != nil {
		return err
	}
	own.Outputs = nil
	for _, o := range j.Outputs {
		output, held := *o, &heldRows{}
		output.StandIn, t.sinks[o.Name] = held.take, held
		own.Outputs = append(own.Outputs, &output)
	}
	p, err := pipeline.Open(ctx, t.job, t.log)
	if err != nil {
		return err
	}
	defer p.Close()
	for _, o := range p.Outputs {
		if err := t.sinks[o.Name].follow(o); err != nil {
			return p.BlameSink(o, err)
		}
	}
	return nil
}
