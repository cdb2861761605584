package sinktest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/sinks"
)

var (
	everySink = []string{"delta", "postgres", "mysql", "kafka", "files", "console"}
	withMarks = []string{"delta", "postgres", "mysql", "kafka", "files"}
	tables    = []string{"delta", "postgres", "mysql"}
	// Delta's staged files are its data files, which it does not read again.
	withStagedRows = []string{"postgres", "mysql", "kafka", "files", "console"}
)

var clauses = []struct {
	name  string
	types []string
	check func(*testing.T, Target)
}{
	{"rows show once they are published", everySink, publishShowsRows},
	{"an aborted batch leaves nothing", everySink, abortLeavesNothing},
	{"the next run publishes what was staged", everySink, anotherRunPublishes},
	{"staging runs beside publishing", everySink, stagingOverlaps},
	{"a missing staged file needs a person", everySink, missingFile},
	{"a damaged staged file publishes nothing", withStagedRows, damagedFile},
	{"a batch that an earlier release staged publishes", []string{"postgres", "mysql", "kafka"}, releasedBatch},
	{"a batch without rows moves the mark", withMarks, emptyBatch},
	{"another mark fences", withMarks, otherMarkFences},
	{"of two attempts at a batch one wins", withMarks, oneAttemptWins},
	{"jobs that share a sink see each other", withMarks, sharedSink},
	{"a receipt finds a sink that was made again", withMarks, recreatedSink},
	{"upserts go by key", tables, upserts},
	{"deletes go by key", tables, deletes},
	{"a history's rows share keys", tables, revisions},
	{"rows are fetched by key", tables, fetches},
	{"every type is a key, and is fetched as it was written", tables, everyType},
	{"many keys are fetched and deleted at once", tables, manyKeys},
	{"a deleted row is a tombstone", []string{"kafka"}, tombstones},
	{"a deleted row is shown", []string{"console"}, shownDeletes},
	{"a table may be all key", tables, onlyKeyColumns},
	{"a replacement is the whole content", tables, replacements},
	{"a backfill replaces its span alone", tables, backfills},
}

// Run checks every clause that holds for a type of sink, each on a new target.
func Run(t *testing.T, sinkType string, newTarget func(*testing.T) Target) {
	for _, clause := range clauses {
		if slices.Contains(clause.types, sinkType) {
			t.Run(clause.name, func(t *testing.T) {
				target := newTarget(t)
				target.Config.Type = sinkType
				clause.check(t, target)
			})
		}
	}
}

const pairs = "k STRING, n BIGINT"

func pair(k string, n int) string { return fmt.Sprintf(`{"k": %q, "n": %d}`, k, n) }

func (j *Job) wantState(want sinks.Mark, wantOthers ...string) {
	j.t.Helper()
	mark, others, err := j.Sink().Inspect(j.t.Context(), j.Receipt)
	if err != nil || mark != want || !slices.Equal(others, wantOthers) {
		j.t.Errorf("Inspect gives %v, %q, %v; want %v, %q", mark, others, err, want, wantOthers)
	}
}

// twin returns a second run of the job, with a sink of its own.
func (j *Job) twin() *Job {
	twin := *j
	twin.sink = nil
	j.t.Cleanup(twin.close)
	return &twin
}

func (j *Job) stagedFiles(target Target) []string {
	j.t.Helper()
	names, err := filepath.Glob(filepath.Join(cmp.Or(target.StagedIn, j.Staging), "*.*"))
	j.must(err)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(filepath.Base(name), ".") })
}

func publishShowsRows(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs)
	b := j.Stage(sinks.Append, pair("a", 1), pair("a", 1), `{}`)
	WantLines(t, target.Rows())
	j.wantState(sinks.Mark{})
	for range 2 {
		j.must(j.Publish(b))
		WantLines(t, target.Rows(), "a|1", "a|1", "NULL|NULL")
	}
	j.Write(sinks.Append, pair("b", 2))
	WantLines(t, target.Rows(), "a|1", "a|1", "NULL|NULL", "b|2")
}

func abortLeavesNothing(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs)
	j.Stage(sinks.Append, pair("finished", 1)).stager.Abort(t.Context())
	unfinished, err := j.Sink().Stage(t.Context(), sinks.Mark{Generation: 1, Attempt: 1}, sinks.Append)
	j.must(err)
	j.must(unfinished.Write(t.Context(), j.Record(pair("unfinished", 1))))
	unfinished.Abort(t.Context())
	WantLines(t, j.stagedFiles(target))
	j.Write(sinks.Append, pair("kept", 1))
	WantLines(t, target.Rows(), "kept|1")
}

func anotherRunPublishes(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs)
	b := j.Stage(sinks.Append, pair("a", 1), pair("b", 2))
	j.SetColumns("n BIGINT, extra DATE, k STRING")
	j.MergeSchema = true
	j.must(j.Open())
	j.must(j.Publish(b))
	WantLines(t, target.Rows(), "a|1", "b|2")
}

func stagingOverlaps(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs)
	opened, b := j.Sink(), j.Stage(sinks.Append, pair("a", 0))
	for n := 1; n <= 3; n++ {
		published := make(chan error)
		go func(b Batch) {
			_, err := opened.Publish(t.Context(), b.Previous, b.Mark, b.Staged)
			published <- err
		}(b)
		j.Mark = b.Mark
		b = j.Stage(sinks.Append, pair("a", n))
		j.must(<-published)
	}
	WantLines(t, target.Rows(), "a|0", "a|1", "a|2")
}

func missingFile(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs)
	b := j.Stage(sinks.Append, pair("a", 1))
	j.must(os.Remove(j.stagedFiles(target)[0]))
	j.must(j.Open())
	WantRefusal(t, j.Publish(b), "ingest reset")
	WantLines(t, target.Rows())
}

func damagedFile(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs)
	var rows, want []string
	for n := range 20_000 {
		k := fmt.Sprintf("%040d", n)
		rows = append(rows, pair(k, n))
		want = append(want, fmt.Sprintf("%s|%d", k, n))
	}
	b := j.Stage(sinks.Append, rows...)
	name := j.stagedFiles(target)[0]
	whole, err := os.ReadFile(name)
	j.must(err)
	j.must(os.WriteFile(name, whole[:len(whole)-10], 0o644))
	WantRefusal(t, j.Publish(b), "damaged", "ingest reset")
	WantLines(t, target.Rows())
	j.must(os.WriteFile(name, whole, 0o644))
	j.must(j.Publish(b))
	WantLines(t, target.Rows(), want...)
}

func emptyBatch(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs)
	b := j.Stage(sinks.Append)
	j.must(j.Publish(b))
	j.must(j.Open())
	j.wantState(b.Mark)
	WantLines(t, target.Rows())
}

func otherMarkFences(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs)
	first := j.Stage(sinks.Append, pair("first", 1))
	rival := j.Stage(sinks.Append, pair("rival", 1))
	j.must(j.Publish(first))
	j.must(j.Open())
	j.must(j.Publish(first))
	j.Write(sinks.Append, pair("second", 2))
	ahead := j.Stage(sinks.Append, pair("ahead", 3))
	ahead.Previous.Attempt ^= 1
	for _, b := range []Batch{rival, first, ahead} {
		if err := j.Publish(b); !errors.Is(err, sinks.ErrFenced) {
			t.Errorf("publishing %v after %v gives %v; want it fenced", b.Mark, b.Previous, err)
		}
	}
	j.wantState(j.Mark)
	WantLines(t, target.Rows(), "first|1", "second|2")
}

func oneAttemptWins(t *testing.T, target Target) {
	runs := []*Job{NewJob(t, target.Config, pairs)}
	runs = append(runs, runs[0].twin())
	var want []string
	for round := range 3 {
		batches := []Batch{runs[0].Stage(sinks.Append, pair("0", round)), runs[1].Stage(sinks.Append, pair("1", round))}
		outcomes := make([]error, len(runs))
		var racing sync.WaitGroup
		for i, run := range runs {
			racing.Go(func() { outcomes[i] = run.Publish(batches[i]) })
		}
		racing.Wait()
		// Any other error leaves the outcome unknown, and trying again settles it.
		for i, run := range runs {
			if outcomes[i] != nil && !errors.Is(outcomes[i], sinks.ErrFenced) {
				outcomes[i] = run.Publish(batches[i])
			}
		}
		winner := slices.Index(outcomes, nil)
		if winner < 0 || !errors.Is(outcomes[1-winner], sinks.ErrFenced) {
			t.Fatalf("the attempts ended with %v; want one published and one fenced", outcomes)
		}
		runs[1-winner].Mark = runs[winner].Mark
		want = append(want, fmt.Sprintf("%d|%d", winner, round))
	}
	WantLines(t, target.Rows(), want...)
}

func sharedSink(t *testing.T, target Target) {
	one := NewJob(t, target.Config, pairs)
	other := one.twin()
	other.Job = `The "other" job's`
	first := one.Stage(sinks.Append, pair("one", 1))
	second := other.Stage(sinks.Append, pair("other", 1))
	published := make(chan error)
	go func() { published <- other.Publish(second) }()
	one.must(errors.Join(one.Publish(first), <-published))
	one.wantState(first.Mark, other.Job)
	other.wantState(second.Mark, one.Job)
	WantLines(t, target.Rows(), "one|1", "other|1")
}

func recreatedSink(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs)
	j.Write(sinks.Append, pair("old", 1))
	wantNoticed := func() {
		j.must(j.Open())
		_, _, err := j.Sink().Inspect(t.Context(), j.Receipt)
		WantRefusal(t, err, "ingest reset")
	}
	target.Drop()
	wantNoticed()
	newcomer := NewJob(t, target.Config, pairs)
	newcomer.Job = "newcomer"
	newcomer.wantState(sinks.Mark{})
	newcomer.Write(sinks.Append, pair("new", 1))
	wantNoticed()
	// With a new checkpoint the job starts over: its old mark went with the old sink.
	afresh := NewJob(t, target.Config, pairs)
	afresh.wantState(sinks.Mark{}, "newcomer")
	afresh.Write(sinks.Append, pair("afresh", 1))
	WantLines(t, target.Rows(), "new|1", "afresh|1")
}

func upserts(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs, "k")
	j.Write(sinks.Upsert, pair("a", 1), `{"n": 1}`, pair("A", 1), pair("a ", 1), pair("á", 1), pair("", 1),
		pair("a", 2), `{"n": 2}`)
	WantLines(t, target.Rows(), "a|2", "NULL|2", "A|1", "a |1", "á|1", "|1")
	j.Write(sinks.Upsert, `{"n": 3}`, `{"k": "a"}`, pair("b", 1))
	WantLines(t, target.Rows(), "a|NULL", "NULL|3", "A|1", "a |1", "á|1", "|1", "b|1")
}

func onlyKeyColumns(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs, "n", "k")
	for range 2 {
		j.Write(sinks.Upsert, pair("1", 11), pair("11", 1), pair("1", 11), `{"n": 1}`, `{"k": "1"}`, `{}`)
		WantLines(t, target.Rows(), "1|11", "11|1", "NULL|1", "1|NULL", "NULL|NULL")
	}
}

func replacements(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs, "k")
	j.Write(sinks.Replace, pair("a", 1), pair("b", 1))
	b := j.Stage(sinks.Replace, pair("b", 2), pair("c", 1), pair("b", 3))
	WantLines(t, target.Rows(), "a|1", "b|1")
	j.must(j.Publish(b))
	WantLines(t, target.Rows(), "b|3", "c|1")
	j.Write(sinks.Replace)
	WantLines(t, target.Rows())
}

func backfills(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs+", at TIMESTAMP, day DATE, window STRUCT<start: TIMESTAMP>", "k")
	at := func(k string, n int, micros int64) string {
		moment := time.UnixMicro(micros).UTC()
		return fmt.Sprintf(`{"k": %q, "n": %d, "at": %q, "day": %q, "window": {"start": %[3]q}}`, k, n,
			moment.Format(time.RFC3339Nano), moment.Format(time.DateOnly))
	}
	const day, microsPerDay = 20_000, 86_400_000_000
	const from, to = day * microsPerDay, (day + 1) * microsPerDay
	for n, span := range []struct {
		column   []string
		from, to int64
	}{{[]string{"at"}, from, to}, {[]string{"day"}, day, day + 1}, {[]string{"window", "start"}, from, to}} {
		j.Write(sinks.Replace, at("before", 0, from-1), at("first", 0, from), at("last", 0, to-1), at("after", 0, to),
			pair("timeless", 0))
		backfill := func(ending error) error {
			return j.twin().Sink().Backfill(t.Context(), span.column, span.from, span.to,
				func(write func(arrow.RecordBatch) error) error {
					defer j.Write(sinks.Upsert, at("beside", n, to))
					return cmp.Or(write(j.Record(at("first", 1, from), at("new", 1, from+1), at("new", 2, from+1))),
						ending)
				})
		}
		untouched := []string{"before|0", "after|0", "timeless|0", fmt.Sprint("beside|", n)}
		if err := backfill(os.ErrClosed); !errors.Is(err, os.ErrClosed) {
			t.Fatal(err)
		}
		WantLines(t, target.Rows(), append(untouched, "first|0", "last|0")...)
		j.must(backfill(nil))
		WantLines(t, target.Rows(), append(untouched, "first|1", "new|2")...)
		j.wantState(j.Mark)
	}
	err := j.twin().Sink().Backfill(t.Context(), []string{"at"}, from, to,
		func(write func(arrow.RecordBatch) error) error {
			j.Write(sinks.Upsert, at("meanwhile", 3, from))
			return write(j.Record(at("first", 3, from)))
		})
	WantRefusal(t, err, "written or deleted meanwhile")
	WantLines(t, target.Rows(), "before|0", "after|0", "timeless|0", "beside|2", "first|1", "new|2", "meanwhile|3")
	err = j.twin().Sink().Backfill(t.Context(), []string{"at"}, from, to,
		func(write func(arrow.RecordBatch) error) error {
			j.resets++
			j.Write(sinks.Replace)
			return write(j.Record(at("stale", 1, from)))
		})
	WantRefusal(t, err, "reset meanwhile")
	WantLines(t, target.Rows())
}
