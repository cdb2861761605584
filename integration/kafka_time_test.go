//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// newHourlyJob counts records by the hour of the day.
func newHourlyJob(t *testing.T, partitions int32, moreWatermark string) *topicJob {
	j := newTopicJob(t, partitions)
	j.source["schema"] = "ts TIMESTAMP"
	j.rest = "watermark: {column: ts, delay: 1 minute" + moreWatermark + "}\n" +
		"query: SELECT hour(window.start) AS hour, count(*) AS n FROM source GROUP BY window(ts, '1 hour')\n"
	return j
}

// spreadOver returns so many records an hour, in order, for the first hours of a day.
func spreadOver(hours, each int) (records []string) {
	midnight := time.Date(2024, 3, 9, 0, 0, 0, 0, time.UTC)
	for n := range hours * each {
		records = append(records, fmt.Sprintf(`{"ts":%d}`, midnight.Unix()+int64(n*3600/each)))
	}
	return records
}

func hourlyCounts(hours, each int) (rows []string) {
	for hour := range hours {
		rows = append(rows, fmt.Sprintf(`{"hour":%d,"n":%d}`, hour, each))
	}
	return rows
}

func TestKafkaBackfillOverUnevenPartitions(t *testing.T) {
	j := newHourlyJob(t, 3, "")
	j.source["max_records_per_batch"] = "1000"
	j.produce(0, spreadOver(24, 4200)...)
	j.produce(1, spreadOver(24, 4)...)
	// The last record of this one is hours ahead of the others when its batch is read.
	j.produce(2, spreadOver(24, 1)...)
	j.run("--finalize")
	j.wantRows(hourlyCounts(24, 4205)...)
}

func TestKafkaEmptyPartitionAndBadClock(t *testing.T) {
	j := newHourlyJob(t, 3, "")
	j.produce(0, `{"ts":"2099-01-01T00:00:00Z"}`)
	j.produce(0, spreadOver(3, 2)...)
	j.produce(2, spreadOver(3, 1)...)
	j.run()
	j.wantRows(hourlyCounts(2, 3)...)
	position := fmt.Sprintf(`"topic":%q,"partition":0,"offset":0`, j.topic)
	if rejects := j.rows("table/_checkpoints/orders/rejects"); len(rejects) != 1 ||
		!strings.Contains(rejects[0], `"future"`) || !strings.Contains(rejects[0], position) {
		t.Errorf("the rejects are %v", rejects)
	}
}

func TestKafkaSilenceClosesAWindowOnlyWithIdleTimeout(t *testing.T) {
	j := newHourlyJob(t, 2, "")
	j.produce(0, spreadOver(1, 2)...)
	j.run()
	j.wantRows()
	j.rest = strings.Replace(j.rest, "1 minute", "1 minute, idle_timeout: 200ms", 1)
	j.awaitRows(j.start(), hourlyCounts(1, 2)...)
}

func TestKafkaStallIsNotTakenForIdle(t *testing.T) {
	j := newHourlyJob(t, 2, ", idle_timeout: 200ms")
	j.source["max_records_per_batch"] = "100"
	j.produce(0, spreadOver(24, 100)...)
	j.produce(1, spreadOver(24, 10)...)
	running := j.start()
	j.awaitBatches(running, 2)
	thaw := j.Freeze()
	time.Sleep(time.Second) // The stall itself, which outlasts idle_timeout.
	thaw()
	j.awaitRows(running, hourlyCounts(24, 110)...)
}
