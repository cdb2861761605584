//go:build integration

package whole

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestKillsAndServerRestartsLoseAndDoubleNothing(t *testing.T) { soak(t, 30, 1) }

func TestSoakFiveHundredKills(t *testing.T) { soak(t, 500, 4) }

// server is a real one that can crash and come back with its data.
type server interface {
	Kill()
	Start(testing.TB)
}

// soak runs three always-on jobs from one topic while it is fed. It kills a job
// at random moments, and each server so many times while the jobs run on.
func soak(t *testing.T, kills, restarts int) {
	kafka := rig.SharedKafka(t)
	minio := rig.SharedMinIO(t)
	postgres := rig.SharedPostgres(t)
	// A killed broker keeps only what it has flushed, and only a replica would have the rest.
	topic := kafka.NewTopic(t, 3, "flush.messages=1")
	bucket := minio.NewBucket(t)
	database := postgres.NewDatabase(t)
	const windows = "query: SELECT unix_seconds(window.start) AS w, k, count(*) AS n, sum(id) AS total FROM source " +
		"GROUP BY window(ts, '10 seconds'), k\n"
	var jobs []string
	for name, rest := range map[string]string{
		"windows": windows + "sink: {type: delta, path: \"" + bucket + "/windows\"}\n",
		"rows":    "query: SELECT id FROM source\nsink: {type: delta, path: \"" + bucket + "/rows\"}\n",
		"upserts": windows + fmt.Sprintf("output_mode: update\nsink: {type: postgres, url: %q, table: totals, key: "+
			"[w, k]}\n", database.URL),
	} {
		jobs = append(jobs, rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), fmt.Sprintf(`name: %s
source: {type: kafka, brokers: [%q], topics: [%s], format: json, schema: "id BIGINT, ts TIMESTAMP, k STRING"}
watermark: {column: ts, delay: 1 minute}
checkpoint: %s/checkpoints/%[1]s
rejects: {max_ratio: 1}
trigger: 0s
`, name, kafka.Address, topic, bucket)+rest))
	}
	slices.Sort(jobs)
	ingest := func(job string, flags ...string) *exec.Cmd {
		return minio.Reach(rig.Ingest(t, append([]string{"run", job}, flags...)...))
	}
	feeding, stopFeeding := context.WithCancel(t.Context())
	defer stopFeeding()
	fed, producer := make(chan int), kafka.Client(t)
	go func() { fed <- feed(feeding, t, producer, topic) }()

	running := make([]*rig.Process, len(jobs))
	for i, job := range jobs {
		running[i] = rig.Start(t, ingest(job))
	}
	random := rand.New(rand.NewPCG(3, 4))
	servers := slices.Repeat([]server{minio, postgres, kafka}, restarts)
	batches := 0
	for kill := range kills {
		if due := (kill + 1) * (len(servers) + 1) / kills; due > kill*(len(servers)+1)/kills && due <= len(servers) {
			servers[due-1].Kill()
			servers[due-1].Start(t)
			for _, p := range running {
				awaitAnotherBatch(t, p)
			}
		}
		victim := random.IntN(len(jobs))
		if random.IntN(3) > 0 {
			awaitAnotherBatch(t, running[victim])
		}
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		if exit := running[victim].Stop(syscall.SIGKILL); exit != -1 {
			t.Fatalf("a job ended by itself, with %d:\n%s", exit, running[victim].Log())
		}
		batches += batchesOf(running[victim])
		running[victim] = rig.Start(t, ingest(jobs[victim]))
	}
	stopFeeding()
	records := <-fed
	for i, job := range jobs {
		running[i].Stop(syscall.SIGKILL)
		rig.MustRun(t, ingest(job, "--available-now", "--finalize"))
	}
	t.Logf("%d kills and %d restarts of servers, among %d batches of %d records", kills, len(servers), batches, records)
	checkSoak(t, records, bucket, database)
}

func batchesOf(p *rig.Process) int { return strings.Count(p.Log(), "batch committed") }

func awaitAnotherBatch(t *testing.T, p *rig.Process) {
	t.Helper()
	before := batchesOf(p)
	p.Await(t, "another batch", func() bool { return batchesOf(p) > before })
}

// The record with an id is ten to a second of event time, and every 37th is broken.
func soakSecond(id int) int { return 1_700_000_000 + id/10 }
func isBroken(id int) bool  { return id%37 == 36 }

// feed returns how many records it produced. Each is acknowledged exactly once, also across a restart of the broker.
func feed(feeding context.Context, t *testing.T, producer *kgo.Client, topic string) (id int) {
	for ; feeding.Err() == nil; time.Sleep(20 * time.Millisecond) {
		var records []*kgo.Record
		for range 12 {
			value := fmt.Sprintf(`{"id":%d,"ts":%d,"k":"k%d"}`, id, soakSecond(id), id%5)
			if isBroken(id) {
				value = fmt.Sprint("broken ", id)
			}
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(id % 3), Value: []byte(value)})
			id++
		}
		if err := producer.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
			t.Error("feeding:", err)
			break
		}
	}
	return id
}

func checkSoak(t *testing.T, records int, bucket string, database *rig.Database) {
	type totals struct{ n, sum int }
	groups := map[string]totals{}
	var rows, rejects, windows []string
	for id := range records {
		if isBroken(id) {
			rejects = append(rejects, fmt.Sprintf(`{"record":"broken %d"}`, id))
			continue
		}
		group := fmt.Sprintf(`"w":%d,"k":"k%d"`, soakSecond(id)/10*10, id%5)
		rows = append(rows, fmt.Sprintf(`{"id":%d}`, id))
		groups[group] = totals{groups[group].n + 1, groups[group].sum + id}
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		windows = append(windows, fmt.Sprintf(`{%s,"n":%d,"total":%d}`, group, groups[group].n, groups[group].sum))
	}
	slices.Sort(rows)
	slices.Sort(rejects)
	wantSame(t, "rows", rows, rig.DeltaRS.Read(t, bucket+"/rows", ""))
	wantSame(t, "windows", windows, rig.DeltaRS.Read(t, bucket+"/windows", ""))
	wantSame(t, "Postgres", windows, slices.Sorted(slices.Values(database.Lines(t,
		"SELECT row_to_json(t)::text FROM (SELECT w, k, n, total FROM totals) t"))))
	for _, job := range []string{"rows", "windows", "upserts"} {
		wantSame(t, "rejects of "+job, rejects, rig.QueryDuckDB(t,
			"SELECT decode(record) AS record FROM delta_scan('"+bucket+"/checkpoints/"+job+"/rejects')"))
	}
}
