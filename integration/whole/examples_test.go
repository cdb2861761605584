//go:build integration

package whole

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

func TestTheMedallionExampleSurvivesKills(t *testing.T) { checkMedallion(t, 6) }
func TestThePaymentsExampleSurvivesKills(t *testing.T)  { checkPayments(t, 6) }
func TestSoakTheMedallionExample(t *testing.T)          { checkMedallion(t, 100) }
func TestSoakThePaymentsExample(t *testing.T)           { checkPayments(t, 100) }

// sentOrders is DuckDB's reading of the table order_messages.
const sentOrders = `sent AS (
	SELECT DISTINCT body->>'id' AS id, (body->>'ts')::TIMESTAMPTZ AS ts, body->>'store' AS store,
		(body->>'amount')::DECIMAL(12,2) AS amount
	FROM (SELECT TRY_CAST(decode(value) AS JSON) AS body FROM order_messages) WHERE body IS NOT NULL
)`

func checkMedallion(t *testing.T, kills int) {
	e := newExample(t, "medallion")
	e.runAmongKills(kills)
	e.tables += ", " + sentOrders + `,
	orders AS (SELECT id, ts, lower(trim(store)) AS store, amount FROM sent WHERE amount > 0),
	minutes AS (
		SELECT date_trunc('minute', ts) AS "minute", store, count(*) AS orders, sum(amount) AS revenue
		FROM orders GROUP BY ALL
	)`
	e.wantTable("orders/raw", "FROM order_messages")
	e.wantTable("orders/clean", "FROM orders")
	e.wantTable("orders/by-minute", "FROM minutes")
	e.wantTable("orders/by-hour", `SELECT date_trunc('hour', ts) AS "hour", store, count(*) AS orders,
		sum(amount) AS revenue, max(minutes.revenue) AS best_minute
		FROM orders JOIN minutes USING (store) WHERE minutes."minute" = date_trunc('minute', ts) GROUP BY ALL`)
	e.wantPostgres("daily_sales", "day, store, orders, revenue", `SELECT ts::DATE::TIMESTAMP AS "day", store,
		count(*) AS orders, sum(amount) AS revenue FROM orders GROUP BY ALL`)
}

func checkPayments(t *testing.T, kills int) {
	e := newExample(t, "payments")
	e.runAmongKills(kills)
	e.wantPayments()
}

func (e *example) wantPayments() {
	e.tables += ", " + sentOrders + `,
	payments AS (
		SELECT body->>'order_id' AS id, (body->>'ts')::TIMESTAMPTZ AS ts, (body->>'amount')::DECIMAL(12,2) AS amount
		FROM (SELECT decode(value)::JSON AS body FROM payment_messages)
	),
	paid AS (
		SELECT id, store, o.ts AS ordered_at, p.ts AS paid_at, p.amount FROM sent o JOIN payments p USING (id)
		WHERE epoch(p.ts) - epoch(o.ts) BETWEEN 0 AND 1800
	)`
	e.wantTable("paid-orders", "FROM paid")
	e.wantPostgres("unpaid_orders", "id, store, ordered_at, amount",
		"SELECT id, store, ts AS ordered_at, amount FROM sent WHERE id NOT IN (SELECT id FROM paid)")
}

// example is a job of the examples folder on the real servers.
type example struct {
	t           *testing.T
	kafka       *rig.Kafka
	minio       *rig.MinIO
	database    *rig.Database
	shop        *shop
	bucket, job string
	// tables is a WITH clause for DuckDB, which begins with all that the topics hold.
	tables string
}

func newExample(t *testing.T, name string, topicSettings ...string) *example {
	e := &example{t: t, kafka: rig.SharedKafka(t), minio: rig.SharedMinIO(t)}
	e.database, e.bucket = rig.SharedPostgres(t).NewDatabase(t), e.minio.NewBucket(t)
	e.shop = newShop(e.kafka.NewTopic(t, shopPartitions, topicSettings...),
		e.kafka.NewTopic(t, shopPartitions, topicSettings...))
	// With no pause between batches, a kill meets one that is under way.
	local := strings.NewReplacer("s3://lake", e.bucket, "trigger: 1 second", "trigger: 0s",
		"[orders]", "["+e.shop.orders+"]", "[card-payments]", "["+e.shop.payments+"]")
	job := local.Replace(readFile(t, rig.Root("examples", name, "job.yaml")))
	e.job = rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), job)
	return e
}

func (e *example) command(flags ...string) *exec.Cmd {
	cmd := e.minio.Reach(rig.Ingest(e.t, append([]string{"run", e.job}, flags...)...))
	cmd.Dir = filepath.Dir(e.job)
	cmd.Env = append(cmd.Env, "KAFKA_BROKERS="+e.kafka.Address, "DATABASE_URL="+e.database.URL)
	return cmd
}

// trade feeds the topics until stop is called.
func (e *example) trade() (stop func()) {
	t, producer := e.t, e.kafka.Client(e.t)
	// An hour has ended by then, so that the kills meet every output's rows.
	rig.Must(t, e.shop.trade(t.Context(), producer, 2400))
	trading, stopTrading := context.WithCancel(t.Context())
	traded := make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && trading.Err() == nil; time.Sleep(25 * time.Millisecond) {
			err = e.shop.trade(t.Context(), producer, 4)
		}
		traded <- err
	}()
	return func() {
		stopTrading()
		rig.Must(t, <-traded)
	}
}

// runAmongKills kills the job at random moments while the shop trades, and then lets it finish the topics.
func (e *example) runAmongKills(kills int) {
	t, stopTrading := e.t, e.trade()
	batches, unfinished := 0, 0
	for range kills {
		running := rig.Start(t, e.command())
		if rand.IntN(4) > 0 {
			running.Await(t, "a batch", func() bool { return batchesOf(running) > 0 })
		}
		time.Sleep(rand.N(500 * time.Millisecond))
		if exit := running.Stop(syscall.SIGKILL); exit != -1 {
			t.Fatalf("the job ended by itself, with %d:\n%s", exit, running.Log())
		}
		batches += batchesOf(running)
		unfinished += strings.Count(running.Log(), "finishing a batch")
	}
	stopTrading()
	rig.MustRun(t, e.command("--available-now", "--finalize"))
	t.Logf("%d kills among %d batches; %d runs found a batch decided and not committed", kills, batches, unfinished)
	e.dumpTopics()
}

func (e *example) dumpTopics() {
	e.tables = fmt.Sprintf("WITH order_messages AS (%s), payment_messages AS (%s)",
		e.dump(e.shop.orders), e.dump(e.shop.payments))
}

// dump saves what a topic holds, and returns DuckDB's query of that.
func (e *example) dump(name string) string {
	topic := sinktest.NewTopic(e.t, e.kafka.Address)
	topic.Name = name
	var lines strings.Builder
	messages := topic.Messages()
	for _, m := range messages {
		fmt.Fprintf(&lines, "%d,%d,%x\n", m.Partition, m.Offset, m.Value)
	}
	e.t.Logf("%s holds %d records", name, len(messages))
	path := rig.WriteFile(e.t, filepath.Join(e.t.TempDir(), "topic.csv"), lines.String())
	return "SELECT kafka_partition, kafka_offset, unhex(value) AS value FROM read_csv('" + path +
		"', header = false, columns = {kafka_partition: 'INT', kafka_offset: 'BIGINT', value: 'VARCHAR'})"
}

func (e *example) wantTable(table, query string) {
	e.t.Helper()
	e.want(table, query, rig.DeltaRS.Read(e.t, e.bucket+"/"+table, ""))
}

// wantPostgres passes the table's rows through DuckDB, so that both sides are spelled alike.
func (e *example) wantPostgres(table, columns, query string) {
	e.t.Helper()
	lines := e.database.Lines(e.t, "SELECT "+columns+" FROM "+table)
	header := strings.ReplaceAll(columns, ", ", "|")
	path := rig.WriteFile(e.t, filepath.Join(e.t.TempDir(), "table.csv"), header+"\n"+strings.Join(lines, "\n"))
	e.want(table, query, rig.QueryDuckDB(e.t, "FROM read_csv('"+path+"', header = true, delim = '|')"))
}

func (e *example) want(table, query string, got []string) {
	e.t.Helper()
	wantSame(e.t, table, rig.QueryDuckDB(e.t, e.tables+" "+query), got)
	e.t.Logf("%s holds %d rows", table, len(got))
}
