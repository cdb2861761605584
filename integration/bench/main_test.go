//go:build integration

// Package bench measures the binary beside its peers. Answers that differ fail
// a benchmark; a missed target is only reported. docs/performance.md has the method.
package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

type measurement struct {
	Seconds, CPU, PeakMB float64
	Output               string
}

func measure(t *testing.T, cmd *exec.Cmd) (m measurement) {
	t.Helper()
	wrapped := rig.Python(t, "measure.py", append([]string{cmd.Path}, cmd.Args[1:]...)...)
	wrapped.Env, wrapped.Dir = cmd.Env, cmd.Dir
	must(t, json.Unmarshal([]byte(rig.MustRun(t, wrapped)), &m))
	return m
}

// alternate runs the contestants in turn, so that a slow spell of the machine falls on all
// of them, and returns their medians. Quick ones get more than three rounds.
func alternate(contestants ...func() measurement) []measurement {
	const fewestRounds, mostRounds, enough = 3, 9, 20 * time.Second
	results := make([][]measurement, len(contestants))
	for round, began := 0, time.Now(); round < fewestRounds || round%2 == 0 || round < mostRounds && time.Since(began) < enough; round++ {
		for i, run := range contestants {
			results[i] = append(results[i], run())
		}
	}
	medians := make([]measurement, len(contestants))
	for i, all := range results {
		medians[i] = measurement{
			Seconds: median(all, func(m measurement) float64 { return m.Seconds }),
			CPU:     median(all, func(m measurement) float64 { return m.CPU }),
			PeakMB:  median(all, func(m measurement) float64 { return m.PeakMB }),
		}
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

func (m measurement) String() string {
	return fmt.Sprintf("%.3f s (%.2f s of CPU), %.0f MB", m.Seconds, m.CPU, m.PeakMB)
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

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
