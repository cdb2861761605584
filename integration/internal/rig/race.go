package rig

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Alternate runs the contestants in turn, so that a slow spell of the machine falls on all
// of them, and returns their medians. Quick ones get more than three rounds.
func Alternate(contestants ...func() Usage) []Usage {
	const fewestRounds, mostRounds, enough = 3, 9, 20 * time.Second
	results := make([][]Usage, len(contestants))
	began := time.Now()
	needsMore := func(round int) bool {
		return round < fewestRounds || round%2 == 0 || round < mostRounds && time.Since(began) < enough
	}
	for round := 0; needsMore(round); round++ {
		for i, run := range contestants {
			results[i] = append(results[i], run())
		}
	}
	medians := make([]Usage, len(contestants))
	for i, all := range results {
		medians[i] = Median(all)
	}
	return medians
}

// The engines that [TimePeer] takes.
const (
	PeerDuckDB     = "DuckDB"
	PeerClickHouse = "ClickHouse"
)

// TimePeer runs a statement in another engine.
func TimePeer(t testing.TB, engine, statement string) Usage {
	t.Helper()
	python := Tool(t, "peers", "bin", "python")
	script := Root("integration", "scripts", "time_peer.py")
	return MeasureWithin(t, Command(t, python, script, engine, statement))
}

// MeasureWithin is [Measure] for a program that prints the seconds that count.
func MeasureWithin(t testing.TB, cmd *exec.Cmd) Usage {
	t.Helper()
	whole := Meter(t, cmd)
	seconds, err := strconv.ParseFloat(strings.TrimSpace(MustRun(t, cmd)), 64)
	Must(t, err)
	usage := whole()
	usage.Seconds = seconds
	return usage
}

// AtLeast shows a figure beside its target.
func AtLeast(figure, target float64) string {
	return verdict(figure, figure >= target, "at least", target)
}

// AtMost is AtLeast for a figure that should be low.
func AtMost(figure, target float64) string {
	return verdict(figure, figure <= target, "at most", target)
}

func verdict(figure float64, holds bool, relation string, target float64) string {
	if holds {
		return fmt.Sprintf("%.3g (target %s %g)", figure, relation, target)
	}
	return fmt.Sprintf("%.3g (MISSES the target of %s %g)", figure, relation, target)
}
