package command

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func renamedEvent(clock string, value int) string {
	return strings.Replace(event(clock, "a", value), `"v"`, `"total"`, 1)
}

func TestARenamedFieldIsNoticed(t *testing.T) {
	t.Parallel()
	w := newRowJob(t)
	w.send(slices.Repeat([]string{event("10:00:00", "a", 1)}, 20_000)...)
	w.send(slices.Repeat([]string{renamedEvent("10:00:01", 2)}, 200)...)
	// The sample of the oldest records ends before the new ones.
	wantMentions(t, w.succeed("check", "job.yaml").stdout, "the column v", "null in the newest records", "total")

	w.edit("format: json", "format: json\n  max_files_per_batch: 1")
	wantMentions(t, w.succeed(runJob...).stderr, "has turned null", "column=v", "total")
	if source := w.status().Sources[0]; !slices.Equal(source.NullColumns, []string{"v"}) ||
		!slices.Equal(source.NewFields, []string{"total"}) {
		t.Errorf("status has %+v", source)
	}
	wantMentions(t, w.succeed("check", "job.yaml").stdout, "the column v")

	w.send(event("10:00:02", "a", 1))
	w.succeed(runJob...)
	if null := w.status().Sources[0].NullColumns; len(null) > 0 {
		t.Errorf("%v is filled again, and still shown", null)
	}
}

func TestCheckSamplesTheNewestRecordsOfATopic(t *testing.T) {
	t.Parallel()
	w := newRowJob(t)
	topic := w.readFromTopic(1)
	var records []*kgo.Record
	for i := range 11_000 {
		value := event("10:00:00", "a", 1)
		if i >= 10_900 {
			value = renamedEvent("10:00:01", 2)
		}
		records = append(records, &kgo.Record{Value: []byte(value)})
	}
	w.mustDo(topic.client.ProduceSync(t.Context(), records...).FirstErr())
	wantMentions(t, w.succeed("check", "job.yaml").stdout, "the column v", "null in the newest records")
}

func TestALookupThatIsGoneForAMomentKeepsItsRows(t *testing.T) {
	t.Parallel()
	w := newRowJob(t, "FROM source", "FROM source LEFT SEMI JOIN known USING (k)",
		"trigger:", "lookups: {known: {type: files, path: known.csv, schema: k STRING, refresh: 0s}}\ntrigger:")
	w.write("known.csv", "k\na\n")
	events := []string{event("10:00:00", "a", 1), event("10:00:01", "a", 2), event("10:00:02", "b", 4)}
	w.send(events[0])
	running := w.inBackground("run", "job.yaml")
	running.untilLogged("batch=0")
	w.mustDo(os.Remove(w.path("known.csv")))
	w.send(events[1])
	running.untilLogged("batch=1")
	wantMentions(t, running.log(), "goes on with its last rows")
	w.write("known.csv", "k\nb\n")
	w.send(events[2])
	running.untilLogged("batch=2")
	w.wantRows("out", stored(events...)...)
}

func TestASourceMovesOnlyWhenToldAndOnlyWithItsInput(t *testing.T) {
	t.Parallel()
	w := halfwayJob(t)
	w.mustDo(os.CopyFS(w.path("copy"), os.DirFS(w.path("in"))))
	w.write("other/0.json", event("10:00:00", "other", 1))
	moved := append(slices.Clone(finalizeJob), "--source-moved")

	w.edit("path: in", "path: other")
	w.refuseUnchanged(moved, "other")
	w.edit("path: other", "path: copy")
	w.refuseUnchanged(finalizeJob, "--source-moved")
	w.succeed(moved...)
	w.succeed(finalizeJob...)
	w.wantRows("out", halfwayRows...)
	w.succeed(resetJob("--truncate-output")...)
}

func TestStatusListsFilesThatChangedAfterTheyWereRead(t *testing.T) {
	t.Parallel()
	w := newRowJob(t)
	w.write("in/day.json", event("10:00:00", "a", 1)+"\n")
	w.succeed(runJob...)
	w.write("in/day.json", event("10:00:00", "a", 1)+"\n"+event("10:00:01", "a", 2)+"\n")
	wantMentions(t, w.succeed("status", "job.yaml").stdout, "1 file changed after being read", "day.json")
	wantMentions(t, w.succeed(runJob...).stderr, "day.json")
	if again := w.succeed(runJob...).stderr; strings.Contains(again, "day.json") {
		t.Errorf("the warning came twice:\n%s", again)
	}
	wantMentions(t, w.succeed("status", "job.yaml").stdout, "day.json")
}

func TestEpochSecondsReadAsMillisAreNotDated1970(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "format: json", "format: json\n  timestamp_format: epoch_millis")
	w.send(`{"ts":1740823200,"k":"a","v":1}`)
	w.refuse(runJob, "epoch_seconds")
}
