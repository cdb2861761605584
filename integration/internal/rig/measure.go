package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Usage is what a program took from its start to its exit.
type Usage struct {
	// Seconds are of the clock, and CPU is in seconds too.
	Seconds, CPU, PeakMB float64
}

func (u Usage) String() string {
	return fmt.Sprintf("%.3f s (%.2f s of CPU), %.0f MB", u.Seconds, u.CPU, u.PeakMB)
}

// Meter changes cmd to run as the child of a small process that measures it.
// Call the result once cmd has ended.
func Meter(t testing.TB, cmd *exec.Cmd) func() Usage {
	t.Helper()
	figures := filepath.Join(t.TempDir(), "usage.json")
	meter := Python(t, "measure.py", slices.Concat([]string{figures, cmd.Path}, cmd.Args[1:])...)
	cmd.Path, cmd.Args = meter.Path, meter.Args
	return func() (usage Usage) {
		t.Helper()
		content, err := os.ReadFile(figures)
		Must(t, err)
		Must(t, json.Unmarshal(content, &usage))
		return usage
	}
}

// Measure runs cmd, and fails the test unless it exits 0.
func Measure(t testing.TB, cmd *exec.Cmd) Usage {
	t.Helper()
	usage := Meter(t, cmd)
	MustRun(t, cmd)
	return usage()
}

// Median returns the median of each figure.
func Median(runs []Usage) Usage {
	var seconds, cpu, peaks []float64
	for _, run := range runs {
		seconds = append(seconds, run.Seconds)
		cpu = append(cpu, run.CPU)
		peaks = append(peaks, run.PeakMB)
	}
	middle := func(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[len(figures)/2] }
	return Usage{middle(seconds), middle(cpu), middle(peaks)}
}
