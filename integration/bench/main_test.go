//go:build integration

// Package bench measures the binary beside its peers. Answers that differ fail
// a benchmark; a missed target is only reported. docs/performance.md has the method.
package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// alternate runs the contestants in turn, so that a slow spell of the machine falls on all
// of them, and returns their medians. Quick ones get more than three rounds.
func alternate(contestants ...func() rig.Usage) []rig.Usage {
	const fewestRounds, mostRounds, enough = 3, 9, 20 * time.Second
	results := make([][]rig.Usage, len(contestants))
	began := time.Now()
	needsMore := func(round int) bool {
		return round < fewestRounds || round%2 == 0 || round < mostRounds && time.Since(began) < enough
	}
	for round := 0; needsMore(round); round++ {
		for i, run := range contestants {
			results[i] = append(results[i], run())
		}
	}
	medians := make([]rig.Usage, len(contestants))
	for i, all := range results {
		medians[i] = rig.Median(all)
	}
	return medians
}

func median[T any](all []T, figure func(T) float64) float64 { return quantile(all, 0.5, figure) }

func quantile[T any](all []T, q float64, figure func(T) float64) float64 {
	figures := make([]float64, len(all))
	for i, one := range all {
		figures[i] = figure(one)
	}
	slices.Sort(figures)
	return figures[int(q*float64(len(figures)))]
}

func atLeast(figure, target float64) string {
	return verdict(figure, figure >= target, "at least", target)
}
func atMost(figure, target float64) string {
	return verdict(figure, figure <= target, "at most", target)
}

func verdict(figure float64, holds bool, relation string, target float64) string {
	if holds {
		return fmt.Sprintf("%.3g (target %s %g)", figure, relation, target)
	}
	return fmt.Sprintf("%.3g (MISSES the target of %s %g)", figure, relation, target)
}
