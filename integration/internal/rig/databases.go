package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// The user of every database server, who may do anything there.
const (
	DatabaseUser     = "ingest"
	DatabasePassword = "database-test-secret"
)

// DatabaseServer is a real Postgres, MySQL or PgBouncer. Each offers TLS.
type DatabaseServer struct {
	// Type is the sink's: postgres or mysql.
	Type    string
	Address string
	Certificates

	command func() *exec.Cmd
	process *Process
}

var sharedDatabases = struct {
	sync.Mutex
	byName map[string]*DatabaseServer
}{byName: map[string]*DatabaseServer{}}

// SharedPostgres returns the run's Postgres, which the first caller starts.
func SharedPostgres(t testing.TB) *DatabaseServer {
	t.Helper()
	return sharedDatabase(t, "postgres", configurePostgres)
}

// SharedMySQL returns the run's MySQL, which the first caller starts.
func SharedMySQL(t testing.TB) *DatabaseServer {
	t.Helper()
	return sharedDatabase(t, "mysql", configureMySQL)
}

// SharedPgBouncer returns a pooler in transaction mode in front of SharedPostgres.
func SharedPgBouncer(t testing.TB) *DatabaseServer {
	t.Helper()
	behind := SharedPostgres(t)
	return sharedDatabase(t, "pgbouncer", func(t testing.TB, s *DatabaseServer, dir string) {
		configurePgBouncer(t, s, dir, behind)
	})
}

func sharedDatabase(t testing.TB, name string, configure func(testing.TB, *DatabaseServer, string)) *DatabaseServer {
	t.Helper()
	sharedDatabases.Lock()
	defer sharedDatabases.Unlock()
	s := sharedDatabases.byName[name]
	if s == nil {
		run := wholeRun{t}
		s = &DatabaseServer{Address: FreeAddress(t), Certificates: NewCertificates(run)}
		dir := run.TempDir()
		handOver(t, dir, filepath.Dir(s.KeyFile), s.KeyFile)
		configure(run, s, dir)
		sharedDatabases.byName[name] = s
	}
	s.Start(t)
	return s
}

// nobody runs the servers when the tests run as root, which the servers refuse to be.
const nobody = 65534

// handOver makes paths private to the user who runs the servers.
func handOver(t testing.TB, paths ...string) {
	t.Helper()
	for _, path := range paths {
		err := os.Chmod(path, 0o700)
		if err == nil && os.Geteuid() == 0 {
			err = os.Chown(path, nobody, nobody)
		}
		Must(t, err)
	}
}

func unprivileged(cmd *exec.Cmd, dir string) *exec.Cmd {
	cmd.Dir = dir
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address) // FreeAddress made it.
	return port
}

// The servers do not sync their files: tests kill processes, never the machine.
func configurePostgres(t testing.TB, s *DatabaseServer, dir string) {
	t.Helper()
	s.Type = "postgres"
	bin := Tool(t, "postgres", "bin")
	password := WriteFile(t, filepath.Join(dir, "password"), DatabasePassword)
	MustRun(t, unprivileged(Command(t, filepath.Join(bin, "initdb"), "--pgdata=data", "--no-sync", "--encoding=UTF8",
		"--locale=C",
		"--auth=scram-sha-256", "--username="+DatabaseUser, "--pwfile="+password), dir))
	s.command = postgresCommand(t, s, dir)
}

func postgresCommand(t testing.TB, s *DatabaseServer, dir string) func() *exec.Cmd {
	return func() *exec.Cmd {
		return unprivileged(tethered(t, Tool(t, "postgres", "bin", "postgres"), "-D", "data",
			"--listen_addresses=127.0.0.1", "--port="+portOf(s.Address), "--unix_socket_directories=",
			"--fsync=off", "--timezone=Asia/Kathmandu", "--dynamic_shared_memory_type=mmap",
			"--ssl=on", "--ssl_cert_file="+s.CertFile, "--ssl_key_file="+s.KeyFile), dir)
	}
}

// NewStandby starts a standby of a Postgres, which ends with the test and never hears of a later change.
func (s *DatabaseServer) NewStandby(t testing.TB) *DatabaseServer {
	t.Helper()
	standby := &DatabaseServer{Type: s.Type, Address: FreeAddress(t), Certificates: s.Certificates}
	dir := wholeRun{t}.TempDir()
	handOver(t, dir)
	MustRun(t, unprivileged(Command(t, Tool(t, "postgres", "bin", "pg_basebackup"),
		"--dbname="+s.url("postgres"), "--pgdata=data", "--checkpoint=fast", "--no-sync", "--no-manifest"), dir))
	WriteFile(t, filepath.Join(dir, "data", "standby.signal"), "")
	standby.command = postgresCommand(t, standby, dir)
	standby.Start(t)
	t.Cleanup(func() { standby.process.Stop(syscall.SIGQUIT) })
	return standby
}

func configureMySQL(t testing.TB, s *DatabaseServer, dir string) {
	t.Helper()
	s.Type = "mysql"
	mysqld := Tool(t, "mysql", "bin", "mysqld")
	options := []string{
		"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--skip-log-bin",
		"--performance-schema=OFF",
		"--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--innodb-flush-log-at-trx-commit=2",
		"--innodb-use-native-aio=OFF",
		"--ssl-cert=" + s.CertFile, "--ssl-key=" + s.KeyFile, "--ssl-ca=" + s.CAFile,
	}
	user := WriteFile(t, filepath.Join(dir, "user.sql"), fmt.Sprintf(
		"CREATE USER %s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n",
		DatabaseUser, DatabasePassword))
	MustRun(t, unprivileged(Command(t, mysqld, append(options, "--initialize", "--init-file="+user)...), dir))
	// A zone and a mode that the sink must not depend on.
	options = append(options, "--default-time-zone=+05:45", "--sql-mode=NO_BACKSLASH_ESCAPES",
		"--bind-address=127.0.0.1", "--port="+portOf(s.Address), "--socket="+filepath.Join(dir, "socket"),
		"--mysqlx=OFF", "--skip-name-resolve")
	s.command = func() *exec.Cmd { return unprivileged(tethered(t, mysqld, options...), dir) }
}

// pgBouncerSettings hand each transaction the next connection, wiped, so that nothing can lean on a session.
const pgBouncerSettings = `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
server_round_robin = 1
server_reset_query = DISCARD ALL
server_reset_query_always = 1
server_login_retry = 1
server_idle_timeout = 5
client_tls_sslmode = allow
client_tls_cert_file = %s
client_tls_key_file = %s
`

func configurePgBouncer(t testing.TB, s *DatabaseServer, dir string, behind *DatabaseServer) {
	t.Helper()
	s.Type = "postgres"
	WriteFile(t, filepath.Join(dir, "users"), fmt.Sprintf("%q %q\n", DatabaseUser, DatabasePassword))
	WriteFile(t, filepath.Join(dir, "settings.ini"),
		fmt.Sprintf(pgBouncerSettings, portOf(behind.Address), portOf(s.Address), s.CertFile, s.KeyFile))
	program := Tool(t, "pgbouncer", "usr", "sbin", "pgbouncer")
	libraries, _ := filepath.Glob(Root(".tools", "pgbouncer", "usr", "lib", "*-linux-*")) // The pattern is valid.
	s.command = func() *exec.Cmd {
		cmd := unprivileged(tethered(t, program, "settings.ini"), dir)
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
		return cmd
	}
}

// Start starts the server, with its old address and data, unless it is running.
func (s *DatabaseServer) Start(t testing.TB) {
	t.Helper()
	if s.process != nil && !s.process.Exited() {
		return
	}
	s.process = Start(wholeRun{t}, s.command())
	admin := s.connect(t, "")
	defer admin.Close()
	// Postgres will not start until the backends of a killed one have noticed.
	for attempts := 100; attempts > 0; attempts-- {
		s.process.Await(t, "a database", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			return s.process.Exited() || admin.PingContext(ctx) == nil
		})
		if !s.process.Exited() {
			return
		} else if !strings.Contains(s.process.Log(), "still in use") {
			break
		}
		time.Sleep(100 * time.Millisecond)
		s.process = Start(wholeRun{t}, s.command())
	}
	t.Fatalf("the server did not start:\n%s", s.process.Log())
}

// Kill ends the server as a crash would. A test that calls it cannot be a parallel one.
func (s *DatabaseServer) Kill() { s.process.Stop(syscall.SIGKILL) }

func (s *DatabaseServer) url(name string) string {
	return fmt.Sprintf("%s://%s:%s@%s/%s", s.Type, DatabaseUser, DatabasePassword, s.Address, name)
}
