package rate_test

import (
	"testing"

	"lakehouse.example/ingest/internal/connector/rate"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func TestReadingAgainGivesTheSameRows(t *testing.T) {
	d := sourcetest.New(t, rate.Open, spec.Source{RowsPerSecond: 5})
	d.Again().CatchesUp()
	rows := d.Next().Rows
	d.Again().CatchesUp(rows...)
}
