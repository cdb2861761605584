//go:build integration

package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/stream"
)

// joinWorkload is orders and their payments, one for each and within the hour, in files that cover the same times.
type joinWorkload struct {
	workload
	joinInput
}

type joinInput struct {
	orders, perSecond, files int
	// isBare leaves the records four fields.
	isBare bool
}

func newJoinWorkload(t *testing.T, input joinInput) joinWorkload {
	w := joinWorkload{workload{output: t.TempDir()}, input}
	name := fmt.Sprint("join-", w.orders, "-", w.perSecond, "-", w.isBare)
	w.folder = dataFolder(t, name, func(folder string) { w.write(t, folder) })
	return w
}

func (w joinWorkload) write(t *testing.T, folder string) {
	random := rand.New(rand.NewPCG(3, 4))
	first := time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)
	at := func(tick int) string {
		since := time.Duration(tick) * time.Second / time.Duration(w.perSecond)
		return first.Add(since).Format("2006-01-02T15:04:05.000Z")
	}
	// A tick is the time between two orders.
	type payment struct{ order, tick int }
	payments := make([]payment, w.orders)
	for i := range payments {
		payments[i] = payment{i, i + random.IntN(3600*w.perSecond)}
	}
	slices.SortFunc(payments, func(a, b payment) int { return a.tick - b.tick })
	orders := filepath.Join(folder, "orders")
	paid := filepath.Join(folder, "payments")
	rig.Must(t, errors.Join(os.Mkdir(orders, 0o755), os.Mkdir(paid, 0o755)))
	writeFiles(t, orders, w.files, w.orders, func(line []byte, n int) []byte {
		return fmt.Appendf(line, `{"id":%d,"ts":"%s","store":"store-%d","customer":"customer-%d"%s}`+"\n",
			n, at(n), random.IntN(1000), random.IntN(1_000_000), w.otherFields(random))
	})
	firstOfFile := func(number int) int {
		if number == w.files {
			return len(payments)
		}
		return sort.Search(len(payments), func(n int) bool { return payments[n].tick >= w.orders*number/w.files })
	}
	writeFilesFrom(t, paid, w.files, firstOfFile, func(line []byte, n int) []byte {
		return fmt.Appendf(line, `{"order_id":%d,"ts":"%s","amount":%d.%02d,"method":"card"%s}`+"\n",
			payments[n].order, at(payments[n].tick), random.IntN(500), random.IntN(100), w.otherFields(random))
	})
}

// otherFields brings a record to the ten fields and about 200 bytes of the other benchmarks, or else adds none.
func (w joinWorkload) otherFields(random *rand.Rand) string {
	if w.isBare {
		return ""
	}
	return fmt.Sprintf(`,"quantity":%d,"country":"DE","device":"android","page":"/products/%d",`+
		`"promoted":false,"currency":"EUR"`, 1+random.IntN(9), random.IntN(50_000))
}

const paidOrders = "SELECT o.id, o.ts, o.store, p.ts AS paid_at, p.amount FROM orders o JOIN payments p " +
	"ON p.order_id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL 1 HOUR"

// ours notes in mostHeld the most rows that the join held after any batch.
func (w joinWorkload) ours(t *testing.T, mostHeld *int64) func() rig.Usage {
	source := func(name, schema string) string {
		return fmt.Sprintf("{type: files, path: %q, format: json, schema: %q, max_files_per_batch: 2, "+
			"watermark: {column: ts, delay: 10 seconds}}", filepath.Join(w.folder, name), schema)
	}
	job := rig.WriteFile(t, filepath.Join(w.output, "job.yaml"), fmt.Sprintf(
		"name: bench\nsources:\n  orders: %s\n  payments: %s\nquery: %q\nsink: {type: delta, path: table}\n",
		source("orders", "id BIGINT, ts TIMESTAMP, store STRING, customer STRING"),
		source("payments", "order_id BIGINT, ts TIMESTAMP, amount DECIMAL(10,2), method STRING"), paidOrders))
	return func() rig.Usage {
		rig.Must(t, os.RemoveAll(w.table()))
		cmd := rig.Ingest(t, "run", job, "--available-now", "--json")
		usage := rig.Meter(t, cmd)
		for line := range strings.Lines(rig.MustRun(t, cmd)) {
			var batch stream.Progress
			rig.Must(t, json.Unmarshal([]byte(line), &batch))
			*mostHeld = max(*mostHeld, batch.StateOperators[0].NumRowsTotal)
		}
		return usage()
	}
}

func (w joinWorkload) race(t *testing.T) {
	read := func(name, columns string) string {
		return fmt.Sprintf("%s AS (FROM read_json('%s/%[1]s/*.json', format = 'newline_delimited', columns = %[3]s))",
			name, w.folder, columns)
	}
	query := fmt.Sprintf("WITH %s, %s %s",
		read("orders", "{id: 'BIGINT', ts: 'TIMESTAMP', store: 'VARCHAR', customer: 'VARCHAR'}"),
		read("payments", "{order_id: 'BIGINT', ts: 'TIMESTAMP', amount: 'DECIMAL(10,2)', method: 'VARCHAR'}"),
		paidOrders)
	var held int64
	results := rig.Alternate(w.ours(t, &held), w.timeDuckDB(t, query))
	w.checkAnswer(t, "FROM '"+w.output+"/peer.parquet'")
	t.Logf("ingest %s, holding up to %d rows; DuckDB %s", results[0], held, results[1])
	t.Logf("times DuckDB's speed: %s", rig.AtLeast(results[1].Seconds/results[0].Seconds, 1.5))
}

func TestBenchJoin(t *testing.T) {
	input := joinInput{orders: totalEvents, perSecond: 100, files: 100}
	long := newJoinWorkload(t, input)
	t.Run("28 hours", long.race)
	t.Run("four fields", func(t *testing.T) {
		bare := input
		bare.isBare = true
		newJoinWorkload(t, bare).race(t)
	})
	// The hour that the join must keep is then most of the input.
	t.Run("83 minutes", func(t *testing.T) {
		newJoinWorkload(t, joinInput{orders: totalEvents, perSecond: 2000, files: filesOfInput}).race(t)
	})
	t.Run("ten times the input", func(t *testing.T) {
		var heldShort, heldLong int64
		short := newJoinWorkload(t,
			joinInput{orders: input.orders / 10, perSecond: input.perSecond, files: input.files / 10})
		results := rig.Alternate(short.ours(t, &heldShort), long.ours(t, &heldLong))
		t.Logf("a million orders %s, %d rows; ten million %s, %d rows", results[0], heldShort, results[1], heldLong)
		t.Logf("state grows by %s, memory by %s",
			rig.AtMost(float64(heldLong)/float64(heldShort), 1.2), rig.AtMost(results[1].PeakMB/results[0].PeakMB, 1.2))
	})
}
