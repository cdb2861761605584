//go:build integration

package whole

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
)

var ageBatches = flag.Int("batches", 100_000, "how many batches TestSoakNothingGrowsWithAge runs")

const (
	ordersInABatch = 10
	customers      = 1000
)

// agingJob keeps each customer's last paid order in a keyed table.
const agingJob = `name: aging
sources:
  orders:
    {type: kafka, brokers: [%[1]q], topics: [%[2]s], format: json, max_records_per_batch: %[4]d,
     schema: "id BIGINT, ts TIMESTAMP, customer INT", watermark: {column: ts, delay: 1 minute}}
  payments:
    {type: kafka, brokers: [%[1]q], topics: [%[3]s], format: json, max_records_per_batch: %[4]d,
     schema: "id BIGINT, ts TIMESTAMP", watermark: {column: ts, delay: 1 minute}}
outputs:
  last_paid:
    query: |
      SELECT o.customer, o.id FROM orders o JOIN payments p
      ON p.id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL 10 MINUTES
    sink: {type: delta, path: last_paid, key: [customer], deletion_vectors: true}
checkpoint: checkpoint
`

// vitals holds a figure for each thing that must not grow.
type vitals map[string]float64

func (v vitals) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		parts = append(parts, fmt.Sprintf("%.3g %s", v[name], name))
	}
	return strings.Join(parts, ", ")
}

// TestSoakNothingGrowsWithAge compares the last tenth of a long run with its second tenth.
func TestSoakNothingGrowsWithAge(t *testing.T) {
	kafka, dir := rig.SharedKafka(t), t.TempDir()
	orders := kafka.NewTopic(t, 1)
	payments := kafka.NewTopic(t, 1)
	count := *ageBatches * ordersInABatch
	producePaidOrders(t, kafka, orders, payments, count)
	job := rig.WriteFile(t, filepath.Join(dir, "job.yaml"),
		fmt.Sprintf(agingJob, kafka.Address, orders, payments, ordersInABatch))

	cmd := rig.Ingest(t, "run", job, "--available-now", "--json")
	out, err := cmd.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, cmd.Start())
	run := agingRun{t: t, dir: dir, process: fmt.Sprint("/proc/", cmd.Process.Pid), reports: bufio.NewScanner(out)}
	var tenths []vitals
	for tenth := range 10 {
		// The run must outlast the last look at it.
		tenths = append(tenths, run.medianOver(*ageBatches/10-20))
		t.Logf("tenth %d: %s", tenth+1, tenths[tenth])
	}
	for run.reports.Scan() {
	}
	rig.Must(t, cmd.Wait())

	for name, early := range tenths[1] {
		if late := tenths[9][name]; late > 1.5*early {
			t.Errorf("%s went from %.4g to %.4g", name, early, late)
		}
	}
	var want []string
	for id := count - customers; id < count; id++ {
		want = append(want, fmt.Sprintf(`{"customer":%d,"id":%d}`, id%customers, id))
	}
	slices.Sort(want)
	wantSame(t, "last_paid", want, rig.QueryDuckDB(t, "FROM delta_scan('"+dir+"/last_paid')"))
}

func producePaidOrders(t *testing.T, kafka *rig.Kafka, orders, payments string, count int) {
	var records []*kgo.Record
	for id := range count {
		second := 1_700_000_000 + id
		order := fmt.Appendf(nil, `{"id":%d,"ts":%d,"customer":%d}`, id, second, id%customers)
		payment := fmt.Appendf(nil, `{"id":%d,"ts":%d}`, id, second+30)
		records = append(records, &kgo.Record{Topic: orders, Value: order},
			&kgo.Record{Topic: payments, Value: payment})
	}
	// The broker's own batches are as small as those of a live producer.
	producer := kafka.Client(t, kgo.ProducerBatchMaxBytes(4<<10))
	rig.Must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
}

type agingRun struct {
	t            *testing.T
	dir, process string
	reports      *bufio.Scanner
}

// medianOver looks at the run 21 times over so many batches, since most figures go up and down with upkeep.
func (r *agingRun) medianOver(batches int) vitals {
	const looks = 21
	seen := map[string][]float64{}
	for range looks {
		for name, figure := range r.look(batches / looks) {
			seen[name] = append(seen[name], figure)
		}
	}
	medians := vitals{}
	for name, figures := range seen {
		slices.Sort(figures)
		medians[name] = figures[looks/2]
	}
	return medians
}

func (r *agingRun) skip(batches int) {
	for range batches {
		if !r.reports.Scan() {
			r.t.Fatal("the run ended early")
		}
	}
}

func (r *agingRun) look(batches int) vitals {
	// The first reports have waited in the pipe since the last look.
	waiting := batches / 3
	r.skip(waiting)
	batches -= waiting
	began := time.Now()
	cpuBefore := r.field("stat", userTicks) + r.field("stat", systemTicks)
	r.skip(batches)
	took := time.Since(began)
	cpu := r.field("stat", userTicks) + r.field("stat", systemTicks) - cpuBefore
	var table struct{ NumFiles float64 }
	shown := rig.MustRun(r.t, rig.Ingest(r.t, "table", "show", "--json", filepath.Join(r.dir, "last_paid")))
	rig.Must(r.t, json.Unmarshal([]byte(shown), &table))
	return vitals{
		"ms a batch":        took.Seconds() * 1000 / float64(batches),
		"ms of CPU a batch": cpu * 10 / float64(batches),
		"MB":                r.field("statm", residentPages) * float64(os.Getpagesize()) / (1 << 20),
		"open files":        countFiles(filepath.Join(r.process, "fd")),
		"checkpoint files":  countFiles(filepath.Join(r.dir, "checkpoint")),
		"live files":        table.NumFiles,
	}
}

// Fields of a process's files in /proc. A tick is 10 ms.
const userTicks, systemTicks, residentPages = 13, 14, 1

func (r *agingRun) field(file string, index int) float64 {
	number, err := strconv.ParseFloat(strings.Fields(readFile(r.t, filepath.Join(r.process, file)))[index], 64)
	rig.Must(r.t, err)
	return number
}

// countFiles passes over those that go while it counts.
func countFiles(dir string) (count float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			count++
		}
		return nil
	})
	return count
}
