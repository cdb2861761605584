package rig

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// SharedLogged returns a server of the given type, postgres or mysql, that keeps the log which Debezium follows.
func SharedLogged(t testing.TB, serverType string) *DatabaseServer {
	t.Helper()
	configure, options := configurePostgres, []string{"--wal_level=logical"}
	if serverType == "mysql" {
		// Small files, so that positions pass from one to the next.
		configure = configureMySQL
		options = []string{"--log-bin=binlog", "--max-binlog-size=1M", "--sync-binlog=0"}
	}
	return sharedDatabase(t, "logged "+serverType, func(t testing.TB, s *DatabaseServer, dir string) {
		configure(t, s, dir)
		plain := s.command
		s.command = func() *exec.Cmd {
			cmd := plain()
			cmd.Args = append(cmd.Args, options...)
			return cmd
		}
	})
}

// Debezium is a real Kafka Connect with one connector.
type Debezium struct {
	*Process

	worker, connector string
}

// The offsets are saved seldom, so that a crash makes the connector send changes again.
const connectProperties = `
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.replace.null.with.default=false
offset.flush.interval.ms=4000
plugin.discovery=service_load
`

// StartDebezium follows a database's tables into the topics prefix.TABLE. Each of settings is "key=value".
func StartDebezium(t testing.TB, k *Kafka, db *Database, prefix string, settings ...string) *Debezium {
	t.Helper()
	dir := t.TempDir()
	connector := append([]string{
		"name=" + prefix, "topic.prefix=" + prefix, "skipped.operations=none", "poll.interval.ms=20",
		"database.hostname=127.0.0.1", "database.port=" + portOf(db.Address),
		"database.user=" + DatabaseUser, "database.password=" + DatabasePassword,
		"transforms=route", "transforms.route.type=org.apache.kafka.connect.transforms.RegexRouter",
		`transforms.route.regex=([^.]+)[.][^.]+[.](.+)`, "transforms.route.replacement=$1.$2",
	}, settings...)
	if db.Type == "postgres" {
		connector = append(connector, "connector.class=io.debezium.connector.postgresql.PostgresConnector",
			"plugin.name=pgoutput", "database.dbname="+db.Name, "slot.name="+db.Name)
	} else {
		connector = append(connector, "connector.class=io.debezium.connector.mysql.MySqlConnector",
			"database.include.list="+db.Name, "database.server.id=77", "include.schema.changes=false",
			"schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory",
			"schema.history.internal.file.filename="+filepath.Join(dir, "history"))
	}
	worker := fmt.Sprintf("%sbootstrap.servers=%s\nlisteners=http://%s\noffset.storage.file.filename=%s\n",
		connectProperties, k.Address, FreeAddress(t), filepath.Join(dir, "offsets"))
	d := &Debezium{
		worker:    WriteFile(t, filepath.Join(dir, "worker.properties"), worker),
		connector: WriteFile(t, filepath.Join(dir, "connector.properties"), strings.Join(connector, "\n")),
	}
	d.start(t)
	return d
}

func (d *Debezium) start(t testing.TB) {
	t.Helper()
	d.Process = Start(t, tethered(t, "java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", filepath.Join(Tool(t, "debezium"), "*"),
		"org.apache.kafka.connect.cli.ConnectStandalone", d.worker, d.connector))
}

// Crash kills the connector, and starts it again.
func (d *Debezium) Crash(t testing.TB) {
	t.Helper()
	d.Stop(syscall.SIGKILL)
	d.start(t)
}
