package stream

import (
	"context"
	"log/slog"

	"lakehouse.example/ingest/internal/admin/jobtest"
)

// TestResult is how one of a job's tests went.
type TestResult struct {
	Name string `json:"name"`
	// Place is the test's file and line.
	Place string `json:"place"`
	// Differences is empty if the test passed.
	Differences []TestDifference `json:"differences,omitempty"`
	// Rejected are the first of the given records that the job rejected, which may explain a difference.
	Rejected []Rejected `json:"rejected,omitempty"`
}

// TestDifference is how an output differs from what a test expects. Rows are written as in the test.
type TestDifference struct {
	Output     string   `json:"output"`
	Missing    []string `json:"missing,omitempty"`
	Unexpected []string `json:"unexpected,omitempty"`
}

// Test runs the tests in a job file, with no server, credential or checkpoint. An error is a mistake in
// the job or in a test, and no failed expectation. log may be nil.
func Test(ctx context.Context, path string, log *slog.Logger) ([]TestResult, error) {
	return Extensions{}.Test(ctx, path, log)
}

// Test is the package's [Test], for a job that may name the extensions.
func (e Extensions) Test(ctx context.Context, path string, log *slog.Logger) ([]TestResult, error) {
	added, err := e.internal()
	if err != nil {
		return nil, err
	}
	results, err := jobtest.Run(ctx, path, added, log)
	return each(results, func(r jobtest.Result) TestResult {
		return TestResult{
			Name: r.Name, Place: r.Place, Rejected: newRejected(r.Rejected),
			Differences: each(r.Differences, func(d jobtest.Difference) TestDifference { return TestDifference(d) }),
		}
	}), err
}
