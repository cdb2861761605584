package command

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/table"
)

// newRowJob is minuteJob with no aggregate.
func newRowJob(t *testing.T, edits ...string) *workspace {
	t.Helper()
	return newMinuteJob(t, append([]string{minuteQuery, "  SELECT ts, k, v FROM source\n"}, edits...)...)
}

// stored returns events as a table prints them.
func stored(events ...string) (rows []string) {
	for _, e := range events {
		rows = append(rows, strings.Replace(e, `Z"`, `.000000Z"`, 1))
	}
	return rows
}

// hours is the command that backfills from one hour of 2025-03-01 up to another.
func hours(from, to int, flags ...string) []string {
	at := func(hour int) string { return fmt.Sprintf("2025-03-01 %02d:00:00", hour) }
	return append(backfillJob(at(from), at(to)), flags...)
}

// refuseUnchanged is refuse for a command that must leave the table out as it is.
func (w *workspace) refuseUnchanged(args []string, mentions ...string) {
	w.t.Helper()
	before := w.commitCount()
	w.refuse(args, mentions...)
	if w.commitCount() != before {
		w.t.Errorf("ingest %s refused, but made a commit", strings.Join(args, " "))
	}
}

type eventTopic struct {
	*workspace
	cluster *kfake.Cluster
	client  *kgo.Client
}

// readFromTopic makes job.yaml read a topic in place of its folder.
func (w *workspace) readFromTopic(partitions int32, options ...kfake.Opt) eventTopic {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(partitions, "events"))...)
	w.mustDo(err)
	w.t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("events"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	w.mustDo(err)
	w.t.Cleanup(client.Close)
	w.edit("type: files\n  path: in",
		fmt.Sprintf("type: kafka\n  brokers: %q\n  topics: events", cluster.ListenAddrs()[0]))
	return eventTopic{w, cluster, client}
}

// produce gives each record its value as its key.
func (e eventTopic) produce(partition int32, values ...string) {
	for _, value := range values {
		record := &kgo.Record{Partition: partition, Key: []byte(value), Value: []byte(value)}
		e.mustDo(e.client.ProduceSync(e.t.Context(), record).FirstErr())
	}
}

func (e eventTopic) trim(partition int32, before int64) {
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "events", Partition: partition, At: before})
	_, err := kadm.NewClient(e.client).DeleteRecords(e.t.Context(), offsets)
	e.mustDo(err)
}

func TestResetDoesNotDeleteRowsThatRetentionHasTaken(t *testing.T) {
	t.Parallel()
	w := newRowJob(t)
	topic := w.readFromTopic(1)
	events := []string{event("10:00:00", "a", 1), event("11:00:00", "a", 2), event("12:00:00", "a", 3)}
	topic.produce(0, events...)
	w.succeed(runJob...)
	w.edit("topics:", "start: latest\n  topics:")
	w.refuseUnchanged(resetJob("--truncate-output"), "would read 0 of the 3 records", "--start earliest")

	topic.trim(0, 2)
	topic.produce(0, events...) // As many as before, but not the same ones.
	rebuild := resetJob("--truncate-output", "--start", "earliest")
	w.refuseUnchanged(rebuild, "has lost 2 of the 3 records", "remove 3 rows", "puts back 4 rows", "--force")
	w.succeed(resetJob("--keep-output", "--start", "current")...)
	w.refuseUnchanged(rebuild, "has lost 2 of the 3 records", "--force")
	w.succeed(append(rebuild, "--force")...)
	w.succeed(runJob...)
	w.wantRows("out", stored(append(events, events[2])...)...)
}

func TestResetDoesNotDeleteRowsOfFilesThatAreGone(t *testing.T) {
	t.Parallel()
	complete := []string{"trigger:", "output_mode: complete\ntrigger:"}
	for name, c := range map[string]struct {
		edits  []string
		flag   string
		remove string
		says   string
	}{
		"truncated":     {nil, "--truncate-output", "", "a.json"},
		"complete mode": {complete, "--keep-output", "", "a.json"},
		"ordered names": {[]string{"path: in", "path: in\n  ordered_names: true"}, "--truncate-output", "", "1 file"},
		"no checkpoint": {nil, "--truncate-output", minuteCheckpoint, "would lack 1 row"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newMinuteJob(t, c.edits...)
			w.write("in/a.json", event("10:00:00", "a", 1))
			w.write("in/b.json", event("11:00:00", "a", 2))
			w.succeed(finalizeJob...)
			w.mustDo(os.Remove(w.path("in/a.json")))
			if c.remove != "" {
				w.mustDo(os.RemoveAll(w.path(c.remove)))
			}
			w.refuseUnchanged(resetJob(c.flag), "remove 2 rows", "puts back 1 row", c.says, "--force")
		})
	}
}

func TestBackfillRefusesARangeWithAFileMissing(t *testing.T) {
	t.Parallel()
	for name, edits := range map[string][]string{
		"rows": {minuteQuery, "  SELECT ts, v FROM source\n"}, "counts": {"'1 minute'", "'3 hours'"},
		"sums": {"'1 minute'", "'3 hours'", "count(*) AS n, ", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newMinuteJob(t, edits...)
			for hour := range 12 {
				w.write(fmt.Sprintf("in/%02d.json", hour), event(fmt.Sprintf("%02d:30:00", hour), "a", 1))
			}
			w.write("in/straggler.json", event("01:10:00", "a", 1))
			w.succeed(finalizeJob...)
			rows := w.rows("out")
			w.mustDo(os.Remove(w.path("in/straggler.json")))
			w.refuseUnchanged(hours(0, 3, "--yes"), "straggler.json", "--force")
			w.mustDo(os.Remove(w.path("in/04.json")))
			w.refuseUnchanged(hours(3, 6, "--yes"), "has lost 2 of the 13 records", "04.json", "--force")
			if name != "sums" {
				w.succeed(hours(6, 9)...)
			}
			w.wantRows("out", rows...)
		})
	}
}

func TestBackfillRefusesARangeThatWasCompacted(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "'1 minute'", "'1 hour'", "count(*) AS n, ", "")
	topic := w.readFromTopic(1, kfake.BrokerConfigs(map[string]string{"log.cleanup.policy": "compact"}))
	compact := []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}
	_, err := kadm.NewClient(topic.client).AlterTopicConfigs(t.Context(), compact, "events")
	w.mustDo(err)
	twice := event("10:20:00", "a", 2)
	topic.produce(0, event("08:00:00", "a", 1), twice, twice, event("12:00:00", "a", 4), event("13:00:00", "a", 8))
	w.succeed(runJob...)
	topic.cluster.Compact()
	w.refuseUnchanged(hours(10, 11), "has lost 1 of the 5 records", "--force")
}

func TestBackfillJudgesRejectsOverItsRange(t *testing.T) {
	t.Parallel()
	w := newRowJob(t)
	for hour := range 14 {
		w.send(slices.Repeat([]string{event(fmt.Sprintf("%02d:30:00", hour), "a", hour)}, 100)...)
	}
	w.succeed(runJob...)
	w.edit("k, v FROM", "k, CAST(1 / (v - v) AS INT) AS v FROM")
	w.refuseUnchanged(hours(3, 4), "100 of the range's 100 records", "rejects.max_ratio")
	// This fails before the watermark, in two hours of the fourteen.
	w.edit("CAST(1 / (v - v) AS INT) AS v FROM source", "v FROM source WHERE 1 / (v % 10 - 3) <> 0")
	w.refuseUnchanged(hours(3, 5), "100 of the range's 200 records")
	w.succeed(hours(5, 6)...)

	w.edit("1 / (v % 10 - 3) <> 0", "k = 'A'")
	w.refuseUnchanged(hours(3, 4), "remove 100 rows", "put back 0 rows", "would lose 100 rows", "--yes")
	w.succeed(hours(3, 4, "--yes")...)
	if rows := w.rows("out"); len(rows) != 1300 {
		t.Errorf("%d rows are left", len(rows))
	}
}

func TestBackfillNoticesAnEditedEventTime(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string][]string{
		"expression": {"delay:", "expression: ts - INTERVAL 2 HOURS\n  delay:"},
		"timezone":   {"trigger:", "timezone: '+02:00'\ntrigger:"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newRowJob(t)
			var want []string
			send := func(hour int) {
				w.send(strings.Replace(event(fmt.Sprintf("%02d:30:00", hour), "a", hour), "Z", "", 1))
				want = append(want, event(fmt.Sprintf("%02d:30:00", hour-2), "a", hour))
			}
			for hour := 4; hour < 12; hour++ {
				send(hour)
			}
			w.succeed(runJob...)
			w.edit(edit...)
			some := backfillJob("2025-03-01T06:00:00Z", "2025-03-01T09:00:00Z")
			w.refuseUnchanged(some, "event time was edited", "2 records would be lost and 2 doubled")
			send(20)
			w.succeed(runJob...)
			w.succeed(backfillJob("2025-03-01T18:00:00Z", "2025-03-01T19:00:00Z")...)

			named := regexp.MustCompile(`--from (\S+) --to ([^,]+)`).FindStringSubmatch(w.run(some...).stderr)
			if named == nil {
				t.Fatal("the refusal names no range")
			}
			w.succeed(backfillJob(named[1], named[2])...)
			w.wantRows("out", stored(want...)...)
			w.succeed(some...)
			w.wantRows("out", stored(want...)...)
		})
	}
}

func TestBackfillRefusesRowsThatItCannotFind(t *testing.T) {
	t.Parallel()
	w := halfwayJob(t, "path: out", "path: out\n  merge_schema: true")
	w.succeed(finalizeJob...)
	w.edit("'1 minute'", "'90 seconds'")
	w.refuseUnchanged(hours(10, 11), "windows or their event time were edited", "--truncate-output")
	w.edit("'90 seconds'", "'1 minute'", "AS w", "AS start")
	w.refuseUnchanged(hours(10, 11), "3 rows of the sink lack the time", "--truncate-output")
}

// deleteRows deletes as another engine would, in a commit that is not a job's.
func (w *workspace) deleteRows(where string) {
	ctx := w.t.Context()
	out, err := table.Open(ctx, w.path("out"), nil)
	w.mustDo(err)
	scan, err := out.Scan(ctx, table.ScanOptions{})
	w.mustDo(err)
	writer, err := out.NewWriter(ctx, scan.Schema(), table.WriteOptions{})
	w.mustDo(err)
	batch, err := writer.Begin(ctx, table.Change{Mode: table.Replace, Where: where})
	w.mustDo(err)
	staged, err := batch.Stage(ctx)
	w.mustDo(err)
	after, err := writer.Publish(ctx, staged, nil)
	w.mustDo(err)
	commit := fmt.Sprintf("out/_delta_log/%020d.json", after.Version())
	asDelete := strings.NewReplacer(`"WRITE"`, `"DELETE"`, `"mode":"Overwrite",`, "", `"ingest"`, `"other"`)
	w.mustDo(os.WriteFile(w.path(commit), []byte(asDelete.Replace(readFile(w.t, w.path(commit)))), 0o644))
}

func TestBackfillAsksBeforeDeletedRowsComeBack(t *testing.T) {
	t.Parallel()
	w := newRowJob(t)
	events := []string{event("10:00:00", "a", 1), event("10:30:00", "erased", 2), event("12:00:00", "a", 3)}
	w.send(events...)
	w.succeed(runJob...)
	w.deleteRows("k = 'erased'")
	w.succeed(hours(12, 13)...)
	w.refuseUnchanged(hours(10, 11), "others have deleted or changed 1 row", "--yes")
	w.succeed("table", "vacuum", "out", "--retain", "0s", "--force")
	w.refuseUnchanged(hours(10, 11), "others have deleted or changed 1 row")
	w.refuseUnchanged([]string{"reset", "job.yaml", "--truncate-output"}, "undoes what others did to 1 row")

	// The question comes again when the condition that kept the row out is dropped.
	w.edit("FROM source", "FROM source WHERE k <> 'erased'")
	w.succeed(hours(10, 11, "--yes")...)
	w.succeed(hours(10, 11)...)
	w.edit(" WHERE k <> 'erased'", "")
	w.refuseUnchanged(hours(10, 11), "others have deleted")
	asked := w.command(hours(10, 11)...)
	asked.Stdin = strings.NewReader("y\n")
	w.mustDo(asked.Run())
	w.wantRows("out", stored(events...)...)
}

func TestBackfillDropsTheRepeatsThatTheStreamDropped(t *testing.T) {
	t.Parallel()
	// Each batch has what comes in partition 0, and in partition 1.
	batches := [][2][]string{
		{{event("09:00:00", "far", 1), event("10:10:00", "far", 2)}, {event("10:20:00", "crosses", 3)}},
		{{event("10:20:01", "crosses", 4), event("10:40:00", "clock", 5)}, {event("10:30:00", "reused", 6)}},
		{{event("10:50:00", "reused", 7), event("10:10:00", "late", 8)}, {event("10:20:00", "crosses", 3)}},
	}
	want := stored(batches[0][0][0], batches[0][1][0], batches[1][0][1], batches[1][1][0], batches[2][0][0])
	for _, source := range []string{"files", "kafka"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			w := newRowJob(t, "query:", "dedupe: [k]\nquery:")
			send := func(_ int32, events ...string) { w.send(events...) }
			if source == "kafka" {
				send = w.readFromTopic(2).produce
			}
			for _, batch := range batches {
				send(0, batch[0]...)
				send(1, batch[1]...)
				w.succeed(runJob...)
			}
			w.wantRows("out", want...)
			w.succeed(hours(10, 11)...)
			w.wantRows("out", append(stored(batches[2][0][1]), want...)...)
		})
	}
}

func TestBackfillAsksAboutRepeatsOfForgottenBatches(t *testing.T) {
	t.Parallel()
	w := newRowJob(t, "query:", "dedupe: [k]\nquery:")
	w.send(event("10:00:00", "a", 1), event("10:30:00", "a", 2))
	w.succeed(runJob...)
	w.send(event("12:00:00", "b", 3))
	w.succeed(runJob...)
	w.mustDo(os.Remove(w.glob(minuteCheckpoint + "/commits/*")[0])) // As pruning does.
	w.refuseUnchanged(hours(10, 11), "1 record came more than watermark.delay", "--yes")
}

var followedTotals = []string{
	`{"hour":"2025-03-01T10:00:00.000000Z","total":-1}`, `{"hour":"2025-03-01T11:00:00.000000Z","total":-4}`,
}

// backfilledUpstream has a job that sums by the hour a table of which a closed hour and an open one were backfilled.
func backfilledUpstream(t *testing.T, sourceKeys string) *workspace {
	w := newRowJob(t)
	w.send(event("10:00:00", "a", 1), event("10:30:00", "test", 2), event("11:30:00", "a", 4))
	w.succeed(runJob...)
	w.write("follower.yaml", `name: follower
source: {type: delta, path: out, `+sourceKeys+`}
watermark: {column: ts, delay: 0s}
query: SELECT window.start AS hour, sum(v) AS total FROM source GROUP BY window(ts, '1 hour')
sink: {type: delta, path: next}
`)
	w.succeed(runFollower...)
	w.edit("k, v FROM source", "k, -v AS v FROM source WHERE k <> 'test'")
	w.succeed(hours(10, 12, "--yes")...)
	return w
}

func TestAnUpstreamBackfillNamesTheCommandThatFollowsIt(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{"", "skip_change_commits: true"} {
		w := backfilledUpstream(t, keys)
		w.refuse(runFollower, "2025-03-01T10:00:00", "2025-03-01T12:00:00")
		w.shell(regexp.MustCompile(`ingest reset .*`).FindString(w.run(runFollower...).stderr) + " --yes")
		w.succeed(append(runFollower, "--finalize")...)
		w.wantRows("next", followedTotals...)
	}
}

func TestSkippedCommitsLoseNoInsertUnasked(t *testing.T) {
	t.Parallel()
	w := newCopyJob(t, "key: [k]")
	w.copyBatch(keyed("a", 1))
	w.follow("skip_change_commits: true")
	w.succeed(runFollower...)
	w.copyBatch(keyed("a", 2), keyed("new", 1))
	w.copyBatch(keyed("last", 1))
	w.refuse(runFollower, "version 1 of", "inserts 1 row", "on_data_loss: skip")
	w.follow("skip_change_commits: true, on_data_loss: skip")
	w.succeed(runFollower...)
	w.wantRows("next", keyed("a", 1), keyed("last", 1))
}

func TestAFollowerKeepsRowsThatItsUpstreamHasDropped(t *testing.T) {
	t.Parallel()
	w := backfilledUpstream(t, "skip_change_commits: true, on_data_loss: skip")
	w.succeed(append(runFollower, "--finalize")...)
	w.succeed("backfill", "follower.yaml", "--from", "2025-03-01", "--to", "2025-03-02", "--force")
	w.wantRows("next", followedTotals...)
	w.deleteRows("hour(ts) = 10")
	w.refuse([]string{"reset", "follower.yaml", "--truncate-output", "--yes"}, "has lost 2 of the 3 records", "--force")
}
