package rate_test

import (
	"encoding/json"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/connector/rate"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

type row struct {
	Timestamp time.Time
	Value     int
}

func TestValuesCountOnAcrossRestartsAndChangesOfRate(t *testing.T) {
	reader := sourcetest.New(t, rate.Open, spec.Source{RowsPerSecond: 10_000})
	reader.Bounded = true
	lines := reader.Next().Rows
	atFirstRate := len(lines)
	if !reader.Next().Empty || atFirstRate < 10_000 {
		t.Fatalf("a bounded run goes on after %d rows", atFirstRate)
	}
	reader.Settings.RowsPerSecond = 20_000
	for len(lines) < atFirstRate+2 {
		reader.Restart()
		lines = append(lines, reader.Next().Rows...)
	}
	var due time.Time
	for n, line := range lines {
		var got row
		err := json.Unmarshal([]byte(line), &got)
		if err != nil || got.Value != n || n > 0 && !got.Timestamp.Equal(due) {
			t.Fatalf("row %d is %s, and was due at %s", n, line, due)
		}
		due = got.Timestamp.Add(50 * time.Microsecond)
		if n < atFirstRate {
			due = got.Timestamp.Add(100 * time.Microsecond)
		}
	}
}
