//go:build integration

package sinks

import (
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

func (j *job) stop(running *rig.Process) {
	j.t.Helper()
	if exit := running.Stop(syscall.SIGTERM); exit != 0 {
		j.t.Errorf("exit %d:\n%s", exit, running.Log())
	}
	j.wantNoPassword(running.Log())
}

// insertTotals makes rows that show a batch that is written twice, and one that is counted twice.
func (j *job) insertTotals() {
	j.query, j.mode = totals, "update"
	if j.sink["type"] != "kafka" {
		j.sink["key"] = "[]"
	}
}

func TestKilledJustAfterTheCommit(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, j *job, db *rig.Database) {
		p := newProxy(t, db)
		j.insertTotals()
		j.sink["url"] = p.url
		j.run(pair("a", 1))
		running := j.start()
		p.fault.Store(&commitFault{reachesServer: true, meanwhile: func() { running.Stop(syscall.SIGKILL) }})
		j.arrive(pair("a", 2))
		running.Wait()
		j.wantRows("a|1", "a|3")
		j.arrive(pair("a", 4))
		j.ends(0, recovering)
		j.wantRows("a|1", "a|3", "a|7")
	})
}

func TestTheConnectionIsLostDuringTheCommit(t *testing.T) {
	for name, reachesServer := range map[string]bool{"it landed": true, "it did not": false} {
		t.Run(name, func(t *testing.T) {
			onEveryDatabase(t, func(t *testing.T, j *job, db *rig.Database) {
				p, fault := newProxy(t, db), &commitFault{reachesServer: reachesServer, meanwhile: func() {}}
				j.insertTotals()
				j.sink["url"] = p.url
				p.fault.Store(fault)
				j.arrive(pair("a", 1))
				j.ends(1, "writing to")
				if landed := len(j.Rows()) > 0; landed != reachesServer {
					t.Errorf("the rows landed: %t", landed)
				}
				j.run()

				p.fault.Store(fault)
				j.arrive(pair("a", 2))
				j.arrive(pair("a", 4))
				running := j.start()
				j.awaitLog(running, "retry_in")
				j.awaitBatches(running, 2)
				j.stop(running)
				j.wantRows("a|1", "a|3", "a|7")
			})
		})
	}
}

// restartable is a shared server that a test may crash.
type restartable interface {
	Kill()
	Start(testing.TB)
}

// ridesOutRestart crashes the server while the job has a backlog, and starts it once the job has complained.
func (j *job) ridesOutRestart(server restartable) {
	const files = 40
	var want []string
	j.insertTotals()
	for n := 1; n <= files; n++ {
		want = append(want, fmt.Sprint("a|", n))
	}
	for range files - 1 {
		j.arrive(pair("a", 1))
	}
	running := j.start()
	j.awaitBatches(running, 1)
	server.Kill()
	j.arrive(pair("a", 1))
	j.awaitLog(running, "retry_in")
	server.Start(j.t)
	j.awaitBatches(running, files)
	j.stop(running)
	j.wantRows(want...)
}

func TestAnAlwaysOnJobRidesOutADatabaseRestart(t *testing.T) {
	onEveryDatabase(t, func(_ *testing.T, j *job, db *rig.Database) { j.ridesOutRestart(db.DatabaseServer) })
}

func TestSoakAnAlwaysOnJobRidesOutABrokerRestart(t *testing.T) {
	newJob(t, kafka.newTarget(t)).ridesOutRestart(rig.SharedKafka(t))
}

func TestAConnectionThatDiedWhileIdleIsReplacedWithoutAFailure(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		j.arrive(pair("a", 1))
		running := j.start()
		j.awaitBatches(running, 1)
		sessions := db.Lines(t, either(db,
			"SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'ingest'",
			"SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()"))
		if len(sessions) != 1 {
			t.Fatalf("the job has the sessions %q; want one", sessions)
		}
		db.Run(t, fmt.Sprintf(either(db, "SELECT pg_terminate_backend(%s, 60000)", "KILL %s"), sessions[0]))
		j.arrive(pair("b", 2))
		j.awaitBatches(running, 2)
		j.stop(running)
		j.wantRows("a|1", "b|2")
		if strings.Contains(running.Log(), "retry_in") {
			t.Errorf("the job failed:\n%s", running.Log())
		}
	})
}

// jobsFor returns a job for each type of sink at an address, and the setting that holds it.
func jobsFor(t *testing.T, address string) map[*job]string {
	jobs := map[*job]string{}
	for setting, sinkTypes := range map[string][]string{"sink.url": {"postgres", "mysql"}, "brokers": {"kafka"}} {
		for _, sinkType := range sinkTypes {
			var target sinktest.Target
			target.Config.Type, target.Config.Table = sinkType, "result"
			target.Config.URL = sinkType + "://user:some-secret@" + address + "/db"
			target.Config.Brokers, target.Config.Topic = []string{address}, "result"
			jobs[newJob(t, target)] = setting
		}
	}
	return jobs
}

func TestAnAddressWhereNothingListensIsNamed(t *testing.T) {
	address := rig.FreeAddress(t)
	for j, setting := range jobsFor(t, address) {
		j.ends(1, "no answer", address, setting)
	}
}

func TestAServerThatNeverAnswersIsGivenUp(t *testing.T) {
	t.Parallel()
	address := listen(t, func(client net.Conn) { _, _ = io.Copy(io.Discard, client) })
	runs := map[*rig.Process]string{}
	for j, setting := range jobsFor(t, address) {
		runs[rig.Start(t, rig.Ingest(t, "run", j.file(), "--available-now"))] = setting
	}
	for running, setting := range runs {
		running.Await(t, "the end", running.Exited)
		log := running.Log()
		if running.Wait() != 1 || !strings.Contains(log, "no answer") || !strings.Contains(log, setting) {
			t.Errorf("exit %d, want 1 and a message about %s:\n%s", running.Wait(), setting, log)
		}
	}
}

// The job waits out the whole deadline of a transaction, which is minutes.
func TestSoakACommitThatIsNeverAnsweredIsGivenUp(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		t.Parallel()
		p := newProxy(t, db)
		j.sink["url"], j.patience = p.url, 10*time.Minute
		p.fault.Store(&commitFault{meanwhile: func() { <-t.Context().Done() }})
		j.arrive(pair("a", 1))
		j.ends(1, "deadline")
		j.run()
		j.wantRows("a|1")
	})
}

func TestSoakAJobBehindPgBouncerRidesOutAPostgresRestart(t *testing.T) {
	newJob(t, pgBouncer.newTarget(t)).ridesOutRestart(rig.SharedPostgres(t))
}

// The database ends the silent session, which frees its locks.
func TestSoakANewRunGetsPastOneThatIsPausedInItsTransaction(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, j *job, db *rig.Database) {
		p, paused := newProxy(t, db), make(chan struct{})
		j.insertTotals()
		j.run(pair("a", 1))
		j.sink["url"], j.patience = p.url, 2*time.Minute
		older := j.start()
		p.fault.Store(&commitFault{meanwhile: func() {
			older.Signal(syscall.SIGSTOP)
			close(paused)
			<-t.Context().Done()
		}})
		j.arrive(pair("a", 2))
		<-paused
		j.run(pair("a", 4))
		j.wantRows("a|1", "a|3", "a|7")
	})
}
