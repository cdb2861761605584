// Package simulation holds only tests. They run the real driver, checkpoint,
// sinks and compaction over storage in memory, on a fake clock.
//
// Every storage call waits for a scheduler, which draws from one seed which call
// goes next and what befalls it, and when runs, resets, edits and other writers begin.
// After each write, the tables must equal a plain model's after some whole batch.
//
// In a third of the schedules all state spills, and state_dir is lost, filled and damaged meanwhile.
//
// TestSchedules runs jobs of one source and one output. TestPipelineSchedules runs jobs of several,
// with unions, joins and shared steps, and adds, removes, renames and resets their outputs.
//
// TestDrawnSchedules has another judge: the answer of the same queries as one batch. That leaves it free to draw any
// queries, also over changes, into every sink that keeps rows, with resets, backfills and replays.
// Models stand in for a database and for Kafka.
//
//	go test ./internal/testkit/simulation -schedules 9000 -pipelines 900 -drawn 900    many seeds
//	go test ./internal/testkit/simulation -run PipelineSchedules -seed 4711 -v  one, with each of its steps
package simulation
