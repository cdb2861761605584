package delta_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/sinks/delta"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

var pair = deltatest.Pair

// run is one run of a job that writes pairs.
type run struct {
	*deltatest.Table
	sink    sink.Sink
	mode    sink.Mode
	mark    sink.Mark
	receipt json.RawMessage
}

func start(t *testing.T, settings spec.Sink) *run {
	r := &run{Table: deltatest.New(t), mode: sink.Append}
	settings.Path = deltatest.Location
	if settings.Key != nil {
		r.mode = sink.Upsert
	}
	columns, err := sql.ParseSchema(deltatest.Pairs)
	r.Must(err)
	r.sink, err = delta.Open(r.Ctx, sink.Config{Job: "job", Settings: settings, Columns: columns, Log: r.Logger})
	r.Must(err)
	t.Cleanup(func() { r.sink.Close(t.Context()) })
	return r
}

func (r *run) try(rows ...string) error {
	next := sink.Mark{Generation: 1, Batch: r.mark.Batch + 1, Attempt: 1}
	stager, err := r.sink.Stage(r.Ctx, next, r.mode)
	r.Must(err)
	r.Must(stager.Write(r.Ctx, r.Record(rows...)))
	staged, err := stager.Finish(r.Ctx)
	r.Must(err)
	if r.receipt, err = r.sink.Publish(r.Ctx, r.mark, next, staged); err == nil {
		r.mark = next
	}
	return err
}

// each publishes a batch for each of count rows.
func (r *run) each(k string, count int) (rows []string) {
	for n := range count {
		rows = append(rows, pair(k, n))
		r.Must(r.try(rows[n]))
	}
	return rows
}

func TestASteadyBatchMakesThreeCalls(t *testing.T) {
	r := start(t, spec.Sink{PartitionBy: []string{"k"}, AutoCompact: true})
	r.each("a", 2)
	var calls []storagetest.Op
	r.Intercept(func(call storagetest.Call) storagetest.Fault {
		calls = append(calls, call.Op)
		return storagetest.None
	})
	r.each("a", 1)
	// The read shows that the table is still the one that was last seen.
	want := []storagetest.Op{storagetest.Create, storagetest.ReadAt, storagetest.PutIfAbsent}
	if !slices.Equal(calls, want) {
		t.Errorf("calls: %v", calls)
	}
}

func TestAStalledCompactionHoldsUpNoBatch(t *testing.T) {
	r := start(t, spec.Sink{AutoCompact: true})
	stalled, resume := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() {
		close(stalled)
		<-resume
	})
	r.Intercept(func(call storagetest.Call) storagetest.Fault {
		if call.Op == storagetest.Create && strings.Contains(call.Name, "part-ingest-") {
			stall()
		}
		return storagetest.None
	})
	rows := r.each("a", 10)
	<-stalled
	rows = append(rows, r.each("b", 30)...)
	close(resume)
	r.sink.Close(r.Ctx)
	r.Holds(rows...)
	if r.Latest().FileCount() > 2 {
		t.Errorf("the run ended with %d files", r.Latest().FileCount())
	}
}

func TestALogCheckpointThatFailsOnceIsWrittenLater(t *testing.T) {
	r := start(t, spec.Sink{})
	failed := make(chan struct{})
	var tries atomic.Int64
	r.Intercept(func(call storagetest.Call) storagetest.Fault {
		if call.Op == storagetest.Create && strings.HasSuffix(call.Name, ".checkpoint.parquet") && tries.Add(1) == 1 {
			close(failed)
			return storagetest.Fail
		}
		return storagetest.None
	})
	rows := r.each("a", 11)
	<-failed
	for !strings.Contains(r.Logged(), "log checkpoint failed") {
		rows = append(rows, r.each("b", 1)...)
	}
	rows = append(rows, r.each("c", 1)...)
	r.sink.Close(r.Ctx)
	r.Must(r.Folder.Delete(r.Ctx, deltatest.CommitName(0)))
	r.Holds(rows...)
}

func TestMergesIntoAHotFileDoNotStarveCompaction(t *testing.T) {
	r := start(t, spec.Sink{Key: []string{"k"}, AutoCompact: true})
	var rows []string
	for n := range 300 {
		rows = append(rows, pair(strings.Repeat("k", n), n))
		r.Must(r.try(pair("hot", n), rows[n]))
	}
	r.sink.Close(r.Ctx)
	r.Holds(append(rows, pair("hot", 299))...)
	if r.Latest().FileCount() > 30 || r.Logged() != "" {
		t.Errorf("%d files\n%s", r.Latest().FileCount(), r.Logged())
	}
}

func TestAnEndedContextCutsUpkeepShort(t *testing.T) {
	r := start(t, spec.Sink{AutoCompact: true})
	rows := r.each("a", 25)
	ended, end := context.WithCancel(r.Ctx)
	end()
	r.sink.Close(ended)
	r.Holds(rows...)
	if r.Logged() != "" {
		t.Error(r.Logged())
	}
}

func TestARestoreIsNoticedBehindACheckpoint(t *testing.T) {
	r := start(t, spec.Sink{})
	r.each("a", 2)
	receipt, other := r.receipt, r.Other()
	_, err := other.Restore(other.Ctx, 0)
	other.Must(err)
	deltatest.WantRefusal(t, r.try(pair("b", 0)), "version 2", "RESTORE", "ingest reset")

	other.Append(pair("c", 0))
	other.Must(other.Log().Checkpoint(other.Ctx))
	columns, _ := sql.ParseSchema(deltatest.Pairs)
	next, err := delta.Open(r.Ctx,
		sink.Config{Job: "job", Settings: spec.Sink{Path: deltatest.Location}, Columns: columns})
	r.Must(err)
	_, err = next.Inspect(r.Ctx, receipt)
	deltatest.WantRefusal(t, err, "version 2", "RESTORE")
}

func TestAWriterThatOverwritesOurCommitIsNoticed(t *testing.T) {
	r := start(t, spec.Sink{})
	r.each("a", 2)
	r.Must(r.Folder.Put(r.Ctx, deltatest.CommitName(1), []byte(`{"commitInfo":{"operation":"WRITE"}}`)))
	if err := r.try(pair("b", 0)); !errors.As(err, new(*sink.FencedError)) {
		t.Errorf("got %v", err)
	}
}
