package rig

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// Reader is a program that reads Delta tables.
//
// Whichever one reads them, rows come back as sorted lines of JSON that can be
// compared as text: {"id":1,"at":"2025-03-01 10:00:00","amount":12.5}. Times are
// in UTC, numbers have no trailing zeros, bytes are hex and maps are sorted pairs.
type Reader string

// The readers. PyArrow is delta-rs's other way to read, with file skipping of its own.
const (
	Ourselves Reader = "ingest"
	DeltaRS   Reader = "delta-rs"
	PyArrow   Reader = "PyArrow"
	DuckDB    Reader = "DuckDB"
	Spark     Reader = "Spark"
)

// Read returns the rows that meet an SQL condition, or all of them, from a table in a folder or on the [SharedMinIO].
func (r Reader) Read(t testing.TB, table, where string) []string {
	t.Helper()
	if r != Ourselves {
		return mustAsk(t, request{Action: string(r), Table: table, SQL: where})
	}
	cat := Ingest(t, "table", "cat", table, "--format", "parquet", "--where", where)
	cat.Env = append(cat.Env, "AWS_ENDPOINT_URL="+s3Endpoint())
	return ReadParquet(t, WriteFile(t, filepath.Join(t.TempDir(), "rows.parquet"), MustRun(t, cat)))
}

// ReadParquet returns the rows of a local file, as a [Reader] does.
func ReadParquet(t testing.TB, path string) []string {
	t.Helper()
	return mustAsk(t, request{Action: "Parquet", Table: path})
}

// ParquetColumns returns the names and Arrow types of a local file's columns.
func ParquetColumns(t testing.TB, path string) []string {
	t.Helper()
	return mustAsk(t, request{Action: "Parquet columns", Table: path})
}

// QueryDuckDB returns the rows of a query, as a [Reader] does. It can reach the [SharedMinIO].
func QueryDuckDB(t testing.TB, sql string) []string {
	t.Helper()
	return mustAsk(t, request{Action: "query DuckDB", SQL: sql})
}

// RunSpark runs a statement. It can reach local tables only.
func RunSpark(t testing.TB, sql string) {
	t.Helper()
	mustAsk(t, request{Action: "run Spark", SQL: sql})
}

// QuerySpark is RunSpark that returns rows, as a [Reader] does.
func QuerySpark(t testing.TB, sql string) []string {
	t.Helper()
	return mustAsk(t, request{Action: "query Spark", SQL: sql})
}

// CreateInSpark creates a local table. Unlike Spark's SQL, it takes columns that are GENERATED ALWAYS AS something.
func CreateInSpark(t testing.TB, table, columns, clauses string) {
	t.Helper()
	mustAsk(t, request{Action: "create in Spark", Table: table, SQL: columns + ";" + clauses})
}

// ReadFeed returns a table's whole change data feed as delta-rs reads it, without the commits' times.
func ReadFeed(t testing.TB, table string) []string {
	t.Helper()
	return mustAsk(t, request{Action: "feed", Table: table})
}

// FilesToRead counts the files of a local table that delta-rs cannot rule out for a value of a text column.
func FilesToRead(t testing.TB, table, column, value string) int {
	t.Helper()
	return len(mustAsk(t, request{Action: "files to read", Table: table, SQL: column + "=" + value}))
}

// Change is something that delta-rs can do to a table.
type Change string

// The changes, and what each takes as its SQL.
const (
	// Append takes a DuckDB query. It creates the table if need be.
	Append Change = "append"
	// Merge takes a DuckDB query, whose first column is the key.
	Merge Change = "merge"
	// Delete takes a condition.
	Delete     Change = "delete"
	Compact    Change = "compact"
	Checkpoint Change = "checkpoint"
)

// Try has delta-rs make the change. It may lose to another writer.
func (c Change) Try(t testing.TB, table, sql string) error {
	t.Helper()
	_, err := ask(t, request{Action: string(c), Table: table, SQL: sql})
	return err
}

// Apply has delta-rs make the change, which must succeed.
func (c Change) Apply(t testing.TB, table, sql string) {
	t.Helper()
	mustAsk(t, request{Action: string(c), Table: table, SQL: sql})
}

type request struct {
	Action   string `json:"action"`
	Table    string `json:"table"`
	SQL      string `json:"sql"`
	Endpoint string `json:"endpoint"`
}

// engines is the run's one engines.py, which takes a request at a time and ends when its input does.
var engines struct {
	sync.Mutex
	requests *json.Encoder
	answers  *json.Decoder
	log      string
}

func startEngines(t testing.TB) {
	t.Helper()
	run := wholeRun{t}
	scratch := run.TempDir()
	log, err := os.Create(filepath.Join(scratch, "log"))
	Must(t, err)
	defer log.Close()
	cmd := Python(run, "engines.py", scratch)
	cmd.Stderr = log
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	Must(t, cmp.Or(inErr, outErr, cmd.Start()))
	run.Cleanup(func() {
		in.Close()
		_ = cmd.Wait() // Every answer has been checked.
	})
	engines.requests, engines.answers, engines.log = json.NewEncoder(in), json.NewDecoder(out), log.Name()
}

func ask(t testing.TB, r request) (rows []string, refusal error) {
	t.Helper()
	r.Endpoint = s3Endpoint()
	engines.Lock()
	defer engines.Unlock()
	if engines.requests == nil {
		startEngines(t)
	}
	var answer struct {
		Rows  []string
		Error string
	}
	if err := cmp.Or(engines.requests.Encode(r), engines.answers.Decode(&answer)); err != nil {
		log, _ := os.ReadFile(engines.log)
		engines.requests = nil
		t.Fatalf("engines.py ended during %+v: %v\n%s", r, err, log)
	}
	if answer.Error != "" {
		return nil, errors.New(answer.Error)
	}
	return answer.Rows, nil
}

func mustAsk(t testing.TB, r request) []string {
	t.Helper()
	rows, err := ask(t, r)
	if err != nil {
		t.Fatalf("%s %s %s:\n%v", r.Action, r.Table, r.SQL, err)
	}
	return rows
}

// s3Endpoint is that of the shared MinIO, or else a local port where nothing listens.
func s3Endpoint() string {
	sharedMinIO.Lock()
	defer sharedMinIO.Unlock()
	if sharedMinIO.MinIO == nil {
		return "http://127.0.0.1:1"
	}
	return sharedMinIO.Endpoint
}
