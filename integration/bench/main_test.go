//go:build integration

// Package bench measures the binary beside its peers. Answers that differ fail
// a benchmark; a missed target is only reported. docs/performance.md has the method.
package bench

import (
	"os"
	"slices"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func median[T any](all []T, figure func(T) float64) float64 { return quantile(all, 0.5, figure) }

func quantile[T any](all []T, q float64, figure func(T) float64) float64 {
	figures := make([]float64, len(all))
	for i, one := range all {
		figures[i] = figure(one)
	}
	slices.Sort(figures)
	return figures[int(q*float64(len(figures)))]
}
