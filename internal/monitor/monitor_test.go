package monitor

import (
	"context"
	"errors"
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/stream"
)

// bench is a monitor whose run and status the test plays, on a clock that starts at 2000-01-01 00:00:00.
type bench struct {
	*testing.T
	stream.Observer
	monitor *Monitor
	status  stream.Status
	// asked counts the statuses, which hang while isFrozen.
	asked    int
	isFrozen bool
}

func onBench(t *testing.T, test func(*bench)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, status: stream.Status{BatchID: -1}}
		b.monitor = newMonitor(settings{job: "shop", interval: time.Second, askStatus: b.askStatus})
		b.Observer = b.monitor.Observe(stream.Observer{
			Batch: func(stream.Progress) {}, Reading: func(_, _, _ int64) {},
		})
		b.Health(nil)
		test(b)
	})
}

func (b *bench) askStatus(ctx context.Context, _ *slog.Logger) (stream.Status, error) {
	b.asked++
	if b.isFrozen {
		<-ctx.Done()
	}
	return b.status, ctx.Err()
}

func report(batch, read int64) stream.Progress {
	rows := stream.Rows{Read: read, Written: read}
	return stream.Progress{
		BatchID: batch, Timestamp: progress.FormatTime(time.Now()), Rows: rows,
		Sources: []stream.SourceProgress{{Name: "orders", Description: "kafka[orders]", NumInputRows: read}},
		Outputs: []stream.OutputProgress{{Name: "sales", Rows: rows}},
	}
}

func (b *bench) commit(p stream.Progress) {
	b.Health(nil)
	b.Begin(p.BatchID)
	b.Batch(p)
}

// idle lets time pass in which the sources answer.
func (b *bench) idle(d time.Duration) {
	for range d / time.Second {
		time.Sleep(time.Second)
		b.Health(nil)
	}
}

var tag = regexp.MustCompile(`<[^>]*>`)

func (b *bench) get(route string) string {
	response := httptest.NewRecorder()
	request := httptest.NewRequestWithContext(b.Context(), http.MethodGet, route, nil)
	b.monitor.routes(b.Context()).ServeHTTP(response, request)
	return response.Body.String()
}

// want checks a route's text. A mention that starts with ! must be absent.
func (b *bench) want(route string, mentions ...string) {
	b.Helper()
	text := html.UnescapeString(strings.Join(strings.Fields(tag.ReplaceAllString(b.get(route), " ")), " "))
	for _, mention := range mentions {
		words, isUnwanted := strings.CutPrefix(mention, "!")
		if strings.Contains(text, words) == isUnwanted {
			b.Errorf("%s fails %q:\n%.3000s", route, mention, text)
		}
	}
}

func TestAFrozenSinkShowsBeforeItsErrorAndStaysListed(t *testing.T) {
	onBench(t, func(b *bench) {
		b.commit(report(0, 5))
		b.want("/", "shop running", "Lag 0 records", "Past outages None")
		b.idle(10 * time.Second)
		b.Begin(1)
		b.isFrozen = true
		time.Sleep(4 * time.Second)
		b.want("/", "shop stalled", "Since 2000-01-01 00:00:10", "Batch 1 makes no progress", "Lag unknown")
		b.want("/metrics", `ingest_stalled_seconds{name="shop"} 5`)

		b.Health(errors.New("timed out"))
		b.Retry(1, 8*time.Second)
		b.want("/", "shop retrying", "Since 2000-01-01 00:00:10", "Try 1 failed. The next is in 8 seconds. timed out")
		time.Sleep(11 * time.Second)
		b.Health(nil)
		b.Begin(1)
		b.want("/readyz", "retrying after: timed out")
		b.want("/", "Try 2 has been under way for 3 seconds")
		b.Health(errors.New("refused"))
		b.commit(report(1, 5))
		b.want("/readyz", "ok")
		b.want("/", "shop running", "00:00:10, for 16 seconds: 2 tries failed refused It began with: timed out")
	})
}

func TestAStallThatEndsWithoutAnErrorStaysListed(t *testing.T) {
	onBench(t, func(b *bench) {
		b.Begin(0)
		for range 20 {
			time.Sleep(time.Second)
			b.Reading(1, 1, 100)
		}
		b.want("/", "shop running")
		time.Sleep(20 * time.Second)
		b.Batch(report(0, 5))
		time.Sleep(15 * time.Second)
		b.want("/", "00:00:20, for 20 seconds: stalled Batch 0", "shop stalled", "The look for new input does not end")
	})
}

func TestALongTriggerIsNoStall(t *testing.T) {
	onBench(t, func(b *bench) {
		b.monitor.health.interval = time.Hour
		time.Sleep(time.Hour)
		b.want("/", "shop running")
	})
}

func TestStatusIsAskedForSparingly(t *testing.T) {
	onBench(t, func(b *bench) {
		wantAsked := func(when string, least, most int) {
			if b.asked < least || b.asked > most {
				b.Errorf("%s, it asked %d times", when, b.asked)
			}
			b.asked = 0
		}
		fiveMinutes := func(step func(i int64)) {
			for i := range int64(60) {
				step(i)
				b.idle(5 * time.Second)
			}
		}
		fiveMinutes(func(int64) { b.get("/readyz") })
		wantAsked("with nobody looking", 0, 0)
		fiveMinutes(func(int64) { b.get("/metrics") })
		wantAsked("for scrapes", 1, 1)
		fiveMinutes(func(int64) { b.get("/") })
		wantAsked("for the page of an idle job", 3, 3)
		fiveMinutes(func(i int64) { b.commit(report(i, 1)); b.get("/") })
		wantAsked("for the page of a busy job", 20, 25)
	})
}

func TestTotalsCountEachBatchOnce(t *testing.T) {
	onBench(t, func(b *bench) {
		// An earlier run decided batch 7, and this one publishes it.
		b.status = stream.Status{BatchID: 7, LastBatch: "1999-12-31T23:59:00.000Z", Rows: stream.Rows{Read: 100}}
		b.want("/", "Records read 100 ", "They include batch 7")
		b.Batch(report(7, 10))
		b.commit(report(8, 1))
		b.want("/", "Records read 101 ", "!not yet in every sink")

		b.status.BatchID, b.status.Rows.Read = 9, 151
		b.idle(idleGap)
		b.want("/", "Records read 101 ", "after batch 9, which is not yet in every sink")
		b.commit(report(9, 50))
		b.want("/", "Records read 151 ", "!not yet in every sink")
	})
}

func TestRejectsOutlastBatchesAndFloodsOfAnotherReason(t *testing.T) {
	onBench(t, func(b *bench) {
		first := report(0, 1)
		first.Rejected = []stream.Rejected{{Reason: "malformed", Position: "a.json:3", Detail: "no brace"}}
		b.commit(first)
		for batch := range int64(200) {
			p := report(batch+1, 1)
			p.Rejected = []stream.Rejected{{Reason: "late", Position: fmt.Sprint("b.json:", batch, ";")}}
			b.commit(p)
		}
		b.want("/", "malformed at a.json:3 no brace", "b.json:199;", "b.json:180;", "!b.json:179;")
	})
}

func TestChartsRunOverRealTime(t *testing.T) {
	onBench(t, func(b *bench) {
		p := report(0, 3)
		p.Outputs[0].Watermark = progress.FormatTime(time.Now())
		b.commit(p)
		b.idle(100 * time.Second)
		b.commit(report(1, 1))
		b.want("/", "In the last minute 1 ")
		p.BatchID, p.Rows = 2, stream.Rows{}
		b.commit(p)
		b.idle(100 * time.Second)
		b.want("/", "In the last minute 0 ", "Records read in each 5 seconds", " 4 3 2 1 0 ")
		b.want("/?span=1h", "Records read in each minute")

		all := b.monitor.page(time.Now(), "5m").Charts
		read, gap := make([]float64, slotsShown), all[len(all)-1].series[0]
		read[19], read[39] = 3, 1
		if !slices.Equal(all[0].series[0], read) || gap[19] != 5 || gap[slotsShown-1] != 200 {
			b.Errorf("read %v, and the gap is %v", all[0].series[0], gap)
		}
	})
}

func TestAWatermarkIsShownOnlyWhereThereIsOne(t *testing.T) {
	onBench(t, func(b *bench) {
		b.commit(report(0, 1))
		b.want("/?paused", "paused, as of 2000-01-01 00:00:00", "!not set", "!Watermark behind", "!none yet")
		p := report(1, 1)
		p.EventTime.Watermark = "1970-01-01T00:00:00.000Z"
		p.Steps = []stream.Step{{Name: "watermark", Outputs: []string{"sales"}}}
		b.commit(p)
		b.want("/", "Watermark not set yet", "!1970")
		if strings.Contains(b.get("/?paused"), "<script") {
			b.Error("a paused page refreshes itself")
		}
	})
}

func TestASourceThatWaitsIsMarked(t *testing.T) {
	onBench(t, func(b *bench) {
		p := report(0, 1)
		p.Sources[0].WaitsFor, p.Sources[0].Backlog = "payments", 1200
		p.Sources = append(p.Sources, stream.SourceProgress{Name: "payments", Description: "delta[p]", Backlog: 3})
		p.Steps = []stream.Step{{Name: "read", Detail: "orders: id INT", Rows: 1}}
		b.commit(p)
		b.want("/", "read orders id INT 1 row waits for payments", "Lag 1,200 records", "Lag 3 files")
		b.want("/metrics", `ingest_source_waiting{name="shop",source="orders"} 1`,
			`ingest_source_lag{name="shop"} 1203`)
	})
}

func TestAReportOfSparksGetsNames(t *testing.T) {
	onBench(t, func(b *bench) {
		p := report(0, 2)
		p.Sources[0].Name, p.Outputs = "", nil
		p.StateOperators = []stream.StateProgress{{OperatorName: "dedupe", NumRowsTotal: 4}}
		b.commit(p)
		b.want("/metrics", `ingest_source_records_total{name="shop",source="source"} 2`,
			`outcome="written",output="output"} 2`, `operator="dedupe",step="dedupe"} 4`)
	})
}
