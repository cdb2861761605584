// Package spilltest has the tests that check a job's rows also run with so little memory that all state spills.
//
// One test in three does so, chosen by its name. With INGEST_TEST_SPILL=all they all do, as in make soak, and with
// INGEST_TEST_SPILL=none none does.
package spilltest

import (
	"fmt"
	"hash/crc32"
	"os"
	"testing"
)

// Keys returns lines for the end of a test's job file, which may be none.
func Keys(t testing.TB) string {
	const share = 3
	which := os.Getenv("INGEST_TEST_SPILL")
	if which == "none" || which != "all" && crc32.ChecksumIEEE([]byte(t.Name()))%share != 0 {
		return ""
	}
	t.Log("all state spills")
	return fmt.Sprintf("\nmemory_limit: 1\nstate_dir: %q\n", t.TempDir())
}
