//go:build integration

package whole

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

// TestSoakChaos has twenty parts of a hundred kills. Each has a job and data of its own, so a run that was cut
// short goes on with, say, -run 'SoakChaos/(19|20)'.
func TestSoakChaos(t *testing.T) {
	for part := 1; part <= 20; part++ {
		t.Run(fmt.Sprintf("%02d", part), func(t *testing.T) {
			c := newChaos(t)
			c.run(100, []server{c.kafka, c.minio, c.database.DatabaseServer}[part%3])
			c.check()
		})
	}
}

// moreOutputs gives the payments example a topic, a keyed table, and a table on the small disk.
const moreOutputs = `outputs:
  copies:
    query: SELECT id, store FROM orders
    sink: {type: kafka, brokers: "${KAFKA_BROKERS}", topic: "${COPIES}"}
  totals:
    query: SELECT store, count(*) AS orders, sum(amount) AS revenue FROM orders GROUP BY store
    output_mode: update
    sink: {type: delta, path: "${BUCKET}/totals", key: [store]}
  local:
    query: SELECT * FROM payments
    sink: {type: delta, path: "${DISK}/payments"}
`

const spilledState = `memory_limit: 64KB
state_dir: ${DISK}/state
rejects: {max_ratio: 1}
`

// chaos is a pipeline that reaches its servers over a bad network.
type chaos struct {
	*example
	disk    *rig.SmallDisk
	copies  sinktest.Topic
	faults  map[string]*rig.Faults
	detours []string
	running *rig.Process
	// batches and unfinished are sums over the runs that have ended.
	batches, unfinished int
}

func newChaos(t *testing.T) *chaos {
	// A killed broker keeps only what it has flushed, and only a replica would have the rest.
	c := &chaos{example: newExample(t, "payments", "flush.messages=1"), disk: rig.NewSmallDisk(t)}
	c.copies = sinktest.NewTopic(t, c.kafka.Address)
	c.kafka.CreateTopic(t, c.copies.Name, 2, "flush.messages=1")
	rig.WriteFile(t, c.job, strings.Replace(readFile(t, c.job), "outputs:\n", moreOutputs, 1)+spilledState)

	s3, postgres := rig.FreeAddress(t), rig.FreeAddress(t)
	c.faults = map[string]*rig.Faults{
		"Kafka":    rig.FaultyRelay(t, c.kafka.RelayAddress, c.kafka.RelayTarget, 300),
		"S3":       rig.FaultyRelay(t, s3, strings.TrimPrefix(c.minio.Endpoint, "http://"), 300),
		"Postgres": rig.FaultyRelay(t, postgres, c.database.Address, 300),
	}
	c.detours = []string{"KAFKA_BROKERS=" + c.kafka.RelayAddress, "AWS_ENDPOINT_URL=http://" + s3,
		"DATABASE_URL=" + strings.Replace(c.database.URL, c.database.Address, postgres, 1)}
	return c
}

func (c *chaos) command(flags ...string) *exec.Cmd {
	cmd := c.disk.Enter(c.t, c.example.command(flags...))
	cmd.Env = append(cmd.Env, "COPIES="+c.copies.Name, "BUCKET="+c.bucket, "DISK="+c.disk.Dir)
	return cmd
}

func (c *chaos) start() {
	cmd := c.command()
	cmd.Env = append(cmd.Env, c.detours...)
	c.running = rig.Start(c.t, cmd)
}

func (c *chaos) count(ended *rig.Process) {
	c.batches += batchesOf(ended)
	c.unfinished += strings.Count(ended.Log(), "finishing a batch")
}

func (c *chaos) run(kills int, crashing server) {
	events := make([]func(), kills)
	copy(events, []func(){c.freeze, c.freeze, c.fillDisk, c.fillDisk, func() { c.crash(crashing) }})
	rand.Shuffle(kills, func(i, j int) { events[i], events[j] = events[j], events[i] })
	stopTrading := c.trade()
	for _, event := range events {
		c.start()
		if event != nil {
			event()
		}
		c.kill()
	}
	stopTrading()
	rig.MustRun(c.t, c.command("--available-now", "--finalize"))
	c.t.Logf("%d kills among %d batches; %d runs found a batch decided and not committed; %v", kills, c.batches,
		c.unfinished, c.faults)
}

// kill meets a run as it starts and recovers, or in a later batch.
func (c *chaos) kill() {
	if rand.IntN(3) == 0 {
		awaitAnotherBatch(c.t, c.running)
	}
	time.Sleep(rand.N(300 * time.Millisecond))
	if exit := c.running.Stop(syscall.SIGKILL); exit != -1 {
		c.t.Fatalf("the job ended by itself, with %d:\n%s", exit, c.running.Log())
	}
	c.count(c.running)
}

// freeze stops a run anywhere in a batch, and wakes it once its replacement is at work.
func (c *chaos) freeze() {
	frozen := c.running
	awaitAnotherBatch(c.t, frozen)
	time.Sleep(rand.N(200 * time.Millisecond))
	frozen.Signal(syscall.SIGSTOP)
	c.start()
	awaitAnotherBatch(c.t, c.running)
	frozen.Signal(syscall.SIGCONT)
	frozen.Await(c.t, "the woken run's end", frozen.Exited)
	if exit := frozen.Wait(); exit != 3 {
		c.t.Fatalf("the woken run ended with %d:\n%s", exit, frozen.Log())
	}
	c.count(frozen)
	awaitAnotherBatch(c.t, c.running)
}

func (c *chaos) fillDisk() {
	awaitAnotherBatch(c.t, c.running)
	time.Sleep(rand.N(200 * time.Millisecond))
	free := c.disk.Fill(c.t)
	c.running.Await(c.t, "a full disk", func() bool { return strings.Contains(c.running.Log(), "no space left") })
	free()
	awaitAnotherBatch(c.t, c.running)
}

func (c *chaos) crash(s server) {
	awaitAnotherBatch(c.t, c.running)
	time.Sleep(rand.N(200 * time.Millisecond))
	s.Kill()
	s.Start(c.t)
	awaitAnotherBatch(c.t, c.running)
}

func (c *chaos) check() {
	c.dumpTopics()
	c.wantPayments()
	c.wantTable("totals", "SELECT store, count(*) AS orders, sum(amount) AS revenue FROM sent GROUP BY store")

	var copies []string
	for _, message := range c.copies.Messages() {
		copies = append(copies, string(message.Value))
	}
	slices.Sort(copies)
	c.want("copies", "SELECT id, store FROM sent", copies)

	local := c.t.TempDir()
	rig.Must(c.t, os.CopyFS(local, os.DirFS(filepath.Join(c.disk.Outside, "payments"))))
	c.want("local", "SELECT id AS order_id, ts, amount FROM payments", rig.DeltaRS.Read(c.t, local, ""))
}
