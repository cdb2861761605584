// This program is the whole ingest command, with one processor of its own.
package main

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakehouse.example/ingest/stream"
	"lakehouse.example/ingest/stream/command"
)

const patience = 10 * time.Minute

// sensor is what is kept of one, until its last silence has been reported.
type sensor struct {
	// Readings ascend. They may still come out of order, so only a timer can tell a silence.
	Readings []time.Time
}

func onReadings(key *stream.Key[sensor], rows arrow.RecordBatch) error {
	if key.State == nil {
		key.State = &sensor{}
	}
	for _, micros := range rows.Column(1).(*array.Timestamp).TimestampValues() {
		at := micros.ToTime(arrow.Microsecond)
		key.State.Readings = append(key.State.Readings, at)
		key.SetTimer(at.Add(patience))
	}
	slices.SortFunc(key.State.Readings, time.Time.Compare)
	return nil
}

func onTimer(key *stream.Key[sensor], at time.Time) error {
	since, readings := at.Add(-patience), key.State.Readings
	heard := slices.IndexFunc(readings, func(t time.Time) bool { return t.After(since) })
	switch {
	case heard < 0:
		heard, key.State = len(readings), nil
	case !readings[heard].After(at):
		return nil
	default:
		key.State.Readings = readings[heard:]
	}
	key.Out().Field(0).(*array.TimestampBuilder).AppendTime(since)
	key.Out().Field(1).(*array.Int64Builder).Append(int64(heard))
	return nil
}

func main() {
	silence := stream.Keyed[sensor]{Columns: "since TIMESTAMP, readings BIGINT", OnRows: onReadings, OnTimer: onTimer}
	command.Main(stream.Extensions{Processors: map[string]stream.Processor{"silence": silence}})
}
