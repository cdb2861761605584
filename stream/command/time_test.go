package command

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/stream"
)

func TestARowDated2099DoesNotMakeTheOthersLate(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.send(event("10:00:01", "a", 1), `{"ts":"2099-01-01T00:00:00Z","k":"a","v":100}`,
		`{"ts":1740823200000,"k":"a","v":100}`)
	if got := w.counts(runJob...); got != (stream.Rows{Read: 3, Future: 2}) {
		t.Errorf("counts %+v", got)
	}
	w.send(event("10:00:02", "a", 2))
	w.succeed(finalizeJob...)
	w.wantRows("out", minute("10:00", "a", 2, 3))
	var details []string
	for _, reject := range w.rejectRows() {
		details = append(details, reject.Reason+": "+reject.Detail)
	}
	wantMentions(t, strings.Join(details, "\n"), "future: the event time ts is 2099-01-01",
		"milliseconds read as seconds")
}

func datedEvent(at time.Time) string {
	return fmt.Sprintf(`{"ts":%q,"k":"a","v":1}`, at.UTC().Format(time.RFC3339))
}

func TestTheWatermarkStaysBehindTheClock(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "delay: 10 seconds", "delay: 1 hour\n  max_future: 3 days")
	w.send(datedEvent(time.Now()), datedEvent(time.Now().Add(48*time.Hour)))
	if got := w.counts(runJob...); got != (stream.Rows{Read: 2}) {
		t.Errorf("an event two days ahead closed today's window, or was rejected: %+v", got)
	}
	wantMentions(t, w.succeed("status", "job.yaml").stdout, "The clock holds it back")
	w.send(datedEvent(time.Now()))
	if got := w.counts(finalizeJob...); got.Late != 0 || got.Written < 2 {
		t.Errorf("counts %+v", got)
	}
}

func TestSilenceHoldsAWindowUnlessThereIsAnIdleTimeout(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.send(event("10:00:01", "a", 1), event("10:00:02", "a", 2))
	w.succeed(runJob...)
	before := w.fingerprint("out/_delta_log") + w.fingerprint(minuteCheckpoint+"/offsets")
	w.succeed(runJob...)
	w.wantRows("out")
	if w.fingerprint("out/_delta_log")+w.fingerprint(minuteCheckpoint+"/offsets") != before {
		t.Error("a run without input wrote a batch")
	}
	wantMentions(t, w.succeed("status", "job.yaml").stdout,
		"no window has closed", "ends at 2025-03-01T10:01:00.000Z", "an event dated 2025-03-01T10:01:10.000Z or later",
		"idle_timeout")

	w.edit("delay: 10 seconds", "delay: 10 seconds\n  idle_timeout: 1 hour")
	w.succeed(runJob...)
	w.wantRows("out")

	// The silence is counted across runs.
	w.edit("1 hour", "1ms")
	w.succeed(runJob...)
	w.succeed(runJob...)
	w.wantRows("out", minute("10:00", "a", 2, 3))
}

func TestAnAlwaysOnJobClosesAQuietWindow(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "delay: 10 seconds", "delay: 10 seconds\n  idle_timeout: 50ms")
	w.send(event("10:00:01", "a", 1), event("10:00:02", "a", 2))
	w.inBackground("run", "job.yaml").untilLogged("written=1")
	w.wantRows("out", minute("10:00", "a", 2, 3))
}

func TestLocalDaysOverClockChanges(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		key, first string
		want       []string
	}{
		{"to_date(ts)", "2025-03-28T23:00:00Z", []string{`{"day":"2025-03-29","n":24}`, `{"day":"2025-03-30","n":23}`}},
		{"date_trunc('day', ts)", "2025-10-24T22:00:00Z",
			[]string{`{"day":"2025-10-24T22:00:00.000000Z","n":24}`, `{"day":"2025-10-25T22:00:00.000000Z","n":25}`}},
	} {
		w := newMinuteJob(t, minuteQuery, "  SELECT "+test.key+" AS day, count(*) AS n FROM source GROUP BY 1\n",
			"trigger:", "timezone: Europe/Berlin\ntrigger:")
		first, _ := time.Parse(time.RFC3339, test.first)
		var hourly []string
		for hour := range 52 {
			hourly = append(hourly, datedEvent(first.Add(time.Duration(hour)*time.Hour)))
		}
		w.send(hourly[:30]...)
		w.succeed(runJob...)
		w.wantRows("out", test.want[0])
		w.send(hourly[30:]...)
		w.succeed(runJob...)
		w.wantRows("out", test.want...)
		w.send(hourly[40])
		if w.counts(runJob...).Late != 1 {
			t.Error("a row of a closed day was not late")
		}
	}
}

func TestRowsForFinalizedWindowsAreLate(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.send(event("10:00:01", "a", 1), event("10:01:05", "a", 2))
	w.succeed(finalizeJob...)
	w.send(event("10:01:59", "a", 4), event("10:02:00", "a", 8))
	if got := w.counts(finalizeJob...); got != (stream.Rows{Read: 2, Late: 1, Written: 1}) {
		t.Errorf("counts %+v", got)
	}
	w.wantRows("out", minute("10:00", "a", 1, 1), minute("10:01", "a", 1, 2), minute("10:02", "a", 1, 8))
	w.refuse([]string{"run", "job.yaml", "--finalize"}, "--available-now")
}

func TestEmitAfterWithholdsEarlierWindows(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"append", "update"} {
		w := newMinuteJob(t, "delay: 10 seconds", "delay: 10 seconds\n  emit_after: 2025-03-01T10:01:00Z", "trigger:",
			"output_mode: "+mode+"\ntrigger:")
		w.send(event("10:00:59", "a", 1), event("10:01:00", "a", 2))
		w.succeed(finalizeJob...)
		w.wantRows("out", minute("10:01", "a", 1, 2))
	}
}

func TestAWatermarkExpressionComputesTheEventTime(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "ts TIMESTAMP", "at STRUCT<millis BIGINT>", "column: ts",
		"column: ts\n  expression: timestamp_millis(at.millis)")
	w.send(`{"at":{"millis":1740823201000},"k":"a","v":1}`, `{"at":{"millis":1740823290000},"k":"a","v":2}`)
	w.succeed(runJob...)
	w.wantRows("out", minute("10:00", "a", 1, 1))
}

func TestDedupeCountsWhatItDrops(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "query:", "dedupe: [k]\nquery:")
	w.send(event("10:00:01", "a", 1), event("10:00:02", "a", 2), event("10:00:30", "b", 4))
	if got := w.counts(runJob...); got != (stream.Rows{Read: 3, Duplicate: 1}) {
		t.Errorf("counts %+v", got)
	}
	// By now a is forgotten, b is remembered, and 10:00:20 is late.
	w.send(event("10:00:20", "c", 8), event("10:00:31", "a", 16), event("10:00:32", "b", 32))
	if got := w.counts(finalizeJob...); got != (stream.Rows{Read: 3, Duplicate: 1, Late: 1, Written: 2}) {
		t.Errorf("counts %+v", got)
	}
	w.wantRows("out", minute("10:00", "a", 2, 17), minute("10:00", "b", 1, 4))
}

func TestALookupIsReadAgainOnlyWithRefresh(t *testing.T) {
	t.Parallel()
	for refresh, second := range map[string]string{"": "old", "    refresh: 0s\n": "new"} {
		w := newMinuteJob(t, minuteQuery, "  SELECT v, label FROM source JOIN labels USING (k)\n",
			"sink:", "lookups:\n  labels:\n    type: files\n    path: labels.csv\n    schema: k STRING, label "+
				"STRING\n"+refresh+"sink:")
		w.write("labels.csv", "k,label\na,old\n")
		w.send(event("10:00:01", "a", 1))
		running := w.inBackground("run", "job.yaml")
		running.untilLogged("batch=0")
		w.write("labels.csv", "k,label\na,new\n")
		w.send(event("10:00:02", "a", 2))
		running.untilLogged("batch=1")
		w.wantRows("out", `{"v":1,"label":"old"}`, strings.Replace(`{"v":2,"label":"?"}`, "?", second, 1))
	}
}

func TestEachUnitOfEpochTime(t *testing.T) {
	t.Parallel()
	for format, number := range map[string]string{"epoch_seconds": "1740823201.5", "epoch_millis": "1740823201500",
		"epoch_micros": "1740823201500000"} {
		w := newMinuteJob(t, "format: json", "format: json\n  timestamp_format: "+format, minuteQuery,
			"  SELECT ts FROM source\n")
		w.send(`{"ts":` + number + `}`)
		w.succeed(runJob...)
		w.wantRows("out", `{"ts":"2025-03-01T10:00:01.500000Z"}`)
	}
}

func TestDedupeOnAnExpression(t *testing.T) {
	t.Parallel()
	w := newRowJob(t, "query:", `dedupe: ["get_json_object(k, '$.id')"]`+"\nquery:")
	events := []string{event("10:00:00", `{"id":1}`, 1), event("10:00:01", `{"id": 1}`, 2),
		event("10:00:02", `{"id":2}`, 4)}
	w.send(events[0])
	w.succeed(runJob...)
	w.send(events[1:]...)
	w.succeed(runJob...)
	w.succeed(hours(10, 11)...)
	w.wantRows("out", stored(events[0], events[2])...)
}

func TestADayInEachRowsOwnZoneCloses(t *testing.T) {
	t.Parallel()
	const days = "  SELECT to_date(from_utc_timestamp(ts, k)) AS day, sum(v) AS total FROM source GROUP BY ALL\n"
	at := func(day int, zone string, v int) string {
		return fmt.Sprintf(`{"ts":"2025-03-%02dT23:00:00Z","k":%q,"v":%d}`, day, zone, v)
	}
	w := newMinuteJob(t, minuteQuery, days)
	w.send(at(1, "America/Los_Angeles", 1), at(1, "Asia/Tokyo", 2))
	w.send(at(5, "UTC", 4))
	w.succeed(runJob...)
	w.wantRows("out", `{"day":"2025-03-01","total":1}`, `{"day":"2025-03-02","total":2}`)
}
